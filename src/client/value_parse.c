/* Values from text, for the types that are no text themselves. */
#include <baton/table.h>
#include <baton/wire_row.h>

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define DIGITS "0123456789"
#define HOW_TO_WRITE "write it as 2026-01-31 or 2026-01-31T08:30:00Z"

enum { US_PER_SECOND = 1000000, YEAR_DIGITS = 4, SECOND_MAX = 59, ZONE_SECONDS_MAX = 24 * 3600 - 1 };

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

static const char *parse_iso_8601(const char *text, int64_t *us)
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

static const char *parse_timestamp(const char *text, int64_t *us)
{
    const char *digits = text + (*text == '-' || *text == '+');
    size_t count = strspn(digits, DIGITS);
    bool has_unit = strcmp(digits + count, "us") == 0;
    if (count == 0 || (digits[count] && !has_unit))
        return parse_iso_8601(text, us);
    if (!has_unit && looks_like_another_unit(count))
        return HOW_TO_WRITE "; a number means microseconds since 1970, and if this one does, put us after it";
    errno = 0;
    *us = strtoll(text, NULL, 10);
    return errno ? HOW_TO_WRITE : NULL;
}

static bool parse_integer(const char *text, baton_value *value)
{
    char *end = NULL;
    errno = 0;
    *value = *text == '-' ? baton_int(strtoll(text, &end, 10)) : baton_uint(strtoull(text, &end, 10));
    return errno == 0 && end != text && !*end;
}

/* The program's own locale may have a decimal comma. glibc allocates nothing for "C". */
static bool parse_real(const char *text, enum baton_type type, baton_value *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end = NULL;
    errno = 0;
    *value =
        baton_real(type == BATON_TYPE_FLOAT32 ? strtof_l(text, &end, plain) : strtod_l(text, &end, plain));
    bool is_in_range = !(errno == ERANGE && (isinf(value->real) || value->real == 0));
    freelocale(plain);
    return is_in_range && end != text && !*end;
}

static bool append_digits(const char *digits, size_t count, int64_t *number)
{
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, digits[i] - '0', number))
            return false;
    return true;
}

/* Zeros at the end count as digits only while there is room for them. */
static bool parse_decimal(const char *text, baton_value *value)
{
    const char *whole = text + (*text == '-' || *text == '+');
    size_t whole_count = strspn(whole, DIGITS);
    const char *fraction = whole + whole_count + (whole[whole_count] == '.');
    size_t scale = strspn(fraction, DIGITS);
    if (whole_count + scale == 0 || fraction[scale])
        return false;
    while (scale > 0 && whole_count + scale > BATON_DECIMAL_DIGITS_MAX && fraction[scale - 1] == '0')
        scale--;
    int64_t digits = 0;
    if (scale > BATON_DECIMAL_DIGITS_MAX || !append_digits(whole, whole_count, &digits) ||
        !append_digits(fraction, scale, &digits))
        return false;
    *value = baton_decimal(*text == '-' ? -digits : digits, (unsigned)scale);
    return true;
}

static bool parse_bool(const char *text, baton_value *value)
{
    static const char *const WORDS[][2] = {{"false", "true"}, {"0", "1"}, {"no", "yes"}, {"f", "t"}};
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        *value = baton_uint(strcasecmp(text, WORDS[i][1]) == 0);
        if (value->natural || strcasecmp(text, WORDS[i][0]) == 0)
            return true;
    }
    return false;
}

const char *baton_value_parse(enum baton_type type, const char *text, baton_value *value)
{
    while (isspace((unsigned char)*text))
        text++;
    *value = baton_int(0);
    if (type == BATON_TYPE_TIMESTAMP)
        return parse_timestamp(text, &value->integer);
    if (type == BATON_TYPE_DATE)
        return parse_timestamp(text, &value->integer) ? "write it as 2026-01-31" : NULL;
    if (type == BATON_TYPE_BOOL)
        return parse_bool(text, value) ? NULL : "write true or false";
    if (type == BATON_TYPE_DECIMAL)
        return parse_decimal(text, value) ? NULL : "write a number of at most 18 digits, such as -19.95";
    if (baton_type_kind(type) == BATON_KIND_REAL)
        return parse_real(text, type, value) ? NULL : "write a number within its range, such as -2.5 or 1e6";
    if (baton_type_kind(type) == BATON_KIND_BYTES)
        return "give it as it is, with baton_bytes()";
    return parse_integer(text, value) ? NULL : "write a whole number within its range, in plain digits";
}

const char *baton_value_parse_bytes(char *text, baton_value *value)
{
    *value = baton_text(text);
    if (strncasecmp(text, "0x", 2) != 0)
        return NULL;
    const char *digits = text + strlen("0x");
    size_t length = strlen(digits);
    if (length % 2 || strspn(digits, DIGITS "abcdefABCDEF") != length)
        return "after 0x come pairs of hex digits";
    for (size_t i = 0; i < length / 2; i++)
        text[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    *value = baton_bytes(text, length / 2);
    return NULL;
}
