#include "table/timestamp_text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define DIGITS "0123456789"
#define HOW_TO_WRITE "write it as 2026-01-31 or 2026-01-31T08:30:00Z"

enum {
    US_PER_SECOND = 1000000,
    TM_BASE_YEAR = 1900,
    YEAR_DIGITS = 4,
    YEAR_MAX = 9999,
    SECOND_MAX = 59,
    ZONE_SECONDS_MAX = 24 * 3600 - 1
};

/* It stops at a digit that microseconds can't hold. */
static const char *parse_fraction(const char *text, int64_t *us)
{
    if (*text != '.')
        return text;
    int64_t scale = US_PER_SECOND;
    for (text++; isdigit((unsigned char)*text) && (scale > 1 || *text == '0'); text++)
        *us += (*text - '0') * (scale /= 10);
    return text;
}

static const char *parse_date(const char *text, int64_t *us)
{
    struct tm time = {0};
    *us = 0;
    text = strspn(text, DIGITS) == YEAR_DIGITS ? strptime(text, "%Y-%m-%d", &time) : NULL;
    if (text && (*text == 'T' || *text == ' ')) {
        text = strptime(text + 1, "%H:%M", &time);
        if (text && *text == ':' && (text = strptime(text, ":%S", &time))) {
            const char *fraction = text;
            text = parse_fraction(fraction, us);
            if (text > fraction && isdigit((unsigned char)*text))
                return "it holds microseconds, so give at most six decimals";
        }
        if (text && *text)
            text = strptime(text, "%z", &time);
    }
    struct tm normal = time;
    *us += (timegm(&normal) - time.tm_gmtoff) * US_PER_SECOND;
    bool exists = normal.tm_mday == time.tm_mday && time.tm_sec <= SECOND_MAX &&
                  labs(time.tm_gmtoff) <= ZONE_SECONDS_MAX;
    return text && !*text && exists ? NULL : HOW_TO_WRITE;
}

/* A year, a date without its dashes, and the seconds or milliseconds since 1970. As microseconds, all of them
 * would lie in that year. */
static bool looks_like_another_unit(size_t digits)
{
    return digits == 4 || digits == 8 || digits == 10 || digits == 13;
}

const char *timestamp_text_parse(const char *text, int64_t *us)
{
    const char *digits = text + (*text == '-' || *text == '+');
    size_t count = strspn(digits, DIGITS);
    bool has_unit = strcmp(digits + count, "us") == 0;
    if (count == 0 || (digits[count] && !has_unit))
        return parse_date(text, us);
    if (!has_unit && looks_like_another_unit(count))
        return HOW_TO_WRITE "; a number means microseconds since 1970, and if this one does, put us after it";
    errno = 0;
    *us = strtoll(text, NULL, 10);
    return errno ? HOW_TO_WRITE : NULL;
}

void timestamp_text_write(struct buffer *out, int64_t us)
{
    time_t seconds = us / US_PER_SECOND - (us % US_PER_SECOND < 0);
    int fraction = (int)((us % US_PER_SECOND + US_PER_SECOND) % US_PER_SECOND);
    struct tm time;
    if (!gmtime_r(&seconds, &time) || time.tm_year < -TM_BASE_YEAR ||
        time.tm_year > YEAR_MAX - TM_BASE_YEAR) {
        buffer_printf(out, "%" PRId64, us);
        return;
    }
    buffer_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", time.tm_year + TM_BASE_YEAR, time.tm_mon + 1,
                  time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec);
    if (fraction)
        buffer_printf(out, ".%06d", fraction);
    buffer_printf(out, "Z");
}
