#include "table/value_text.h"

#include "common/cli.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { US_PER_SECOND = 1000000, TM_BASE_YEAR = 1900, YEAR_MAX = 9999 };

char *value_text_next_item(char **list)
{
    char *item = *list, *end = item;
    for (bool is_quoted = false; *end && (is_quoted || *end != ','); end++)
        is_quoted ^= *item == '"' && *end == '"';
    *list = *end ? end + 1 : NULL;
    *end = '\0';
    return item;
}

static bool unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return false;
    char *out = text;
    for (size_t i = 1; i < length - 1; i++) {
        *out++ = text[i];
        i += text[i] == '"' && text[i + 1] == '"';
    }
    *out = '\0';
    return true;
}

static bool parse_integer(const char *text, baton_value *value)
{
    char *end = NULL;
    errno = 0;
    *value = *text == '-' ? baton_int(strtoll(text, &end, 10)) : baton_uint(strtoull(text, &end, 10));
    return errno == 0 && end != text && !*end;
}

static bool parse_real(const char *text, enum baton_type type, baton_value *value)
{
    char *end = NULL;
    errno = 0;
    *value = baton_real(type == BATON_TYPE_FLOAT32 ? strtof(text, &end) : strtod(text, &end));
    return !(errno == ERANGE && isinf(value->real)) && end != text && !*end;
}

static const char *parse_fraction(const char *text, int64_t *us)
{
    if (*text != '.')
        return text;
    int64_t scale = US_PER_SECOND;
    for (text++; isdigit((unsigned char)*text); text++)
        *us += (*text - '0') * (scale /= 10);
    return text;
}

/* ISO 8601: a date, perhaps with a time, perhaps with a zone. With none, it is UTC. */
static bool parse_timestamp(const char *text, baton_value *value)
{
    struct tm time = {0};
    int64_t us = 0;
    text = strptime(text, "%Y-%m-%d", &time);
    if (text && (*text == 'T' || *text == ' ')) {
        text = strptime(text + 1, "%H:%M", &time);
        if (text && *text == ':')
            text = strptime(text, ":%S", &time);
        if (text)
            text = parse_fraction(text, &us);
        if (text && *text)
            text = strptime(text, "%z", &time);
    }
    struct tm normal = time;
    *value = baton_int((timegm(&normal) - time.tm_gmtoff) * US_PER_SECOND + us);
    return text && !*text && normal.tm_mday == time.tm_mday;
}

static bool parse_hex(char *text, baton_value *value)
{
    const char *digits = text + strlen("0x");
    size_t length = strlen(digits);
    if (length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
        return false;
    for (size_t i = 0; i < length / 2; i++)
        text[i] = (char)strtol((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    *value = baton_bytes(text, length / 2);
    return true;
}

static bool parse(char *text, enum baton_type type, baton_value *value)
{
    bool is_quoted = unquote(text);
    *value = baton_null();
    if (!is_quoted && strcmp(text, "NULL") == 0)
        return true;
    if (baton_type_kind(type) == BATON_KIND_BYTES) {
        *value = baton_text(text);
        return type == BATON_TYPE_TEXT || is_quoted || strncmp(text, "0x", 2) != 0 || parse_hex(text, value);
    }
    while (isspace((unsigned char)*text))
        text++;
    if (baton_type_kind(type) == BATON_KIND_REAL)
        return parse_real(text, type, value);
    return parse_integer(text, value) || (type == BATON_TYPE_TIMESTAMP && parse_timestamp(text, value));
}

bool value_text_parse(char *text, const baton_column *column, baton_value *value)
{
    if (parse(text, column->type, value))
        return true;
    const char *hint = column->type == BATON_TYPE_TIMESTAMP ? "; write it as 2026-01-31T08:30:00Z"
                       : baton_type_kind(column->type) == BATON_KIND_BYTES
                           ? "; after 0x come pairs of hex digits"
                           : "";
    cli_fail(EXIT_WRONG_CALL, "column %s is of type %s, and \"%.100s\" is not%s", column->name,
             baton_type_name(column->type), text, hint);
    return false;
}

/* With the fewest digits that read back as the same number. */
static void write_real(struct buffer *out, enum baton_type type, double real)
{
    char text[48] = "nan";
    bool is_narrow = type == BATON_TYPE_FLOAT32;
    for (int digits = is_narrow ? FLT_DIG : DBL_DIG; !isnan(real) && digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if ((is_narrow ? strtof(text, NULL) : strtod(text, NULL)) == real)
            break;
    }
    buffer_append(out, bytes_of_string(text));
}

/* A time outside the years 0 to 9999 stays a number. */
static void write_timestamp(struct buffer *out, int64_t us)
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

static void write_hex(struct buffer *out, const uint8_t *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    buffer_printf(out, "0x");
    for (size_t i = 0; i < length; i++)
        buffer_append(out, bytes_of((char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15]}, 2));
}

void value_text_write(struct buffer *out, enum baton_type type, baton_value value)
{
    if (value.kind == BATON_KIND_NULL)
        buffer_printf(out, "NULL");
    else if (value.kind == BATON_KIND_REAL)
        write_real(out, type, value.real);
    else if (value.kind == BATON_KIND_UINT)
        buffer_printf(out, "%" PRIu64, value.natural);
    else if (value.kind == BATON_KIND_INT && type == BATON_TYPE_TIMESTAMP)
        write_timestamp(out, value.integer);
    else if (value.kind == BATON_KIND_INT)
        buffer_printf(out, "%" PRId64, value.integer);
    else if (type == BATON_TYPE_TEXT)
        buffer_append(out, bytes_of(value.bytes, value.length));
    else
        write_hex(out, value.bytes, value.length);
}
