#include "import_export/date_text.h"

#include "base/bytes.h"

#include <baton/table.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

enum { TEXT_BYTES_MAX = 64, MONTHS = 12, TM_BASE_YEAR = 1900, YEAR_MIN = 1000, ISO_DATE_LENGTH = 10 };

/* Returns what follows the date, or NULL. A year of two digits is none: its century is anyone's guess. */
static const char *read_date(const char *text, const char *const *formats, struct tm *date)
{
    for (; *formats; formats++) {
        *date = (struct tm){0};
        const char *rest = strptime(text, *formats, date);
        if (rest && date->tm_year + TM_BASE_YEAR >= YEAR_MIN && (!*rest || strchr(" T,", *rest)))
            return rest;
    }
    return NULL;
}

/* It is all rewritten as ISO 8601, so that the library's rules decide what exists. */
static enum date_verdict finish(struct tm date, const char *time, struct moment *moment)
{
    time += strspn(time, " T,");
    moment->has_time = *time;
    char iso[2 * TEXT_BYTES_MAX];
    const char *rest = strptime(time, "%I:%M:%S %p", &date);
    if (!rest) {
        date.tm_sec = 0;
        rest = strptime(time, "%I:%M %p", &date);
    }
    size_t length = strftime(iso, sizeof iso, rest ? "%FT%T" : *time ? "%FT" : "%F", &date);
    snprintf(iso + length, sizeof iso - length, "%s", rest ? rest : time);
    char *zone = strcasestr(iso, " UTC");
    if (zone && !zone[strlen(" UTC")])
        *zone = '\0';
    char *comma = strchr(iso, ',');
    if (comma)
        *comma = '.';
    baton_value value;
    bool is_valid = !baton_value_parse(BATON_TYPE_TIMESTAMP, iso, &value);
    moment->us = value.integer;
    return is_valid ? DATE_OK : DATE_INVALID;
}

enum date_verdict date_text_read(const char *text, enum date_order order, struct moment *moment)
{
    static const char *const CLEAR[] = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d", "%d %b %Y",
                                        "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", NULL};
    static const char *const DAY_FIRST[] = {"%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", NULL};
    static const char *const MONTH_FIRST[] = {"%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", NULL};
    size_t length = strlen(text);
    if (length > TEXT_BYTES_MAX)
        return DATE_INVALID;
    baton_value value;
    if (length >= ISO_DATE_LENGTH && text[strlen("2026")] == '-' &&
        !baton_value_parse(BATON_TYPE_TIMESTAMP, text, &value)) {
        *moment = (struct moment){value.integer, length > ISO_DATE_LENGTH};
        return DATE_OK;
    }
    struct tm date;
    const char *rest = read_date(text, CLEAR, &date);
    if (!rest && order != ORDER_MONTH_FIRST && (rest = read_date(text, DAY_FIRST, &date)) &&
        order == ORDER_UNKNOWN && date.tm_mday <= MONTHS && date.tm_mday != date.tm_mon + 1)
        return finish(date, rest, moment) == DATE_OK ? DATE_AMBIGUOUS : DATE_INVALID;
    if (!rest && order != ORDER_DAY_FIRST)
        rest = read_date(text, MONTH_FIRST, &date);
    return rest ? finish(date, rest, moment) : DATE_INVALID;
}
