#include "table/value_text.h"

#include "common/cli.h"

#include <baton/wire_row.h>
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { US_PER_SECOND = 1000000, TM_BASE_YEAR = 1900, YEAR_MAX = 9999 };

/* Where the quotes that open `text` close, or NULL. Inside, a quote is written twice. */
static const char *closing_quote(const char *text)
{
    if (*text != '"')
        return NULL;
    const char *quote = strchr(text + 1, '"');
    while (quote && quote[1] == '"')
        quote = strchr(quote + 2, '"');
    return quote;
}

char *value_text_next_item(char **list)
{
    char *item = *list;
    const char *quote = closing_quote(item);
    char *end = strchrnul(item + (quote ? quote - item : 0), ',');
    *list = *end ? end + 1 : NULL;
    *end = '\0';
    return item;
}

bool value_text_check_item(const char *item, const baton_column *column)
{
    if (baton_type_kind(column->type) != BATON_KIND_BYTES || !isblank((unsigned char)*item))
        return true;
    cli_fail(EXIT_WRONG_CALL,
             "column %s would get \"%.100s\", with the blank after the comma; " VALUE_TEXT_COMMA_HINT,
             column->name, item);
    return false;
}

static bool unquote(char *text)
{
    const char *quote = closing_quote(text);
    if (!quote || quote[1])
        return false;
    char *out = text;
    for (const char *next = text + 1; next < quote; next++) {
        next += *next == '"';
        *out++ = *next;
    }
    *out = '\0';
    return true;
}

/* Returns NULL, or else how to write it. */
static const char *parse(char *text, enum baton_type type, baton_value *value)
{
    bool is_quoted = unquote(text);
    *value = baton_null();
    if (!is_quoted && strcmp(text, "NULL") == 0)
        return NULL;
    if (baton_type_kind(type) == BATON_KIND_BYTES) {
        *value = baton_text(text);
        return type == BATON_TYPE_TEXT || is_quoted ? NULL : baton_value_parse_bytes(text, value);
    }
    return baton_value_parse(type, text, value);
}

bool value_text_parse(char *text, const baton_column *column, baton_value *value)
{
    const char *hint = parse(text, column->type, value);
    if (hint)
        cli_fail(EXIT_WRONG_CALL, "column %s is of type %s, and \"%.100s\" is not; %s", column->name,
                 baton_type_name(column->type), text, hint);
    return !hint;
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

/* One outside the years 0 to 9999 stays a number. */
static void write_time(struct buffer *out, enum baton_type type, int64_t us)
{
    time_t seconds = us / US_PER_SECOND - (us % US_PER_SECOND < 0);
    int fraction = (int)((us % US_PER_SECOND + US_PER_SECOND) % US_PER_SECOND);
    struct tm time;
    if (!gmtime_r(&seconds, &time) || time.tm_year < -TM_BASE_YEAR ||
        time.tm_year > YEAR_MAX - TM_BASE_YEAR) {
        buffer_printf(out, "%" PRId64, us);
        return;
    }
    buffer_printf(out, "%04d-%02d-%02d", time.tm_year + TM_BASE_YEAR, time.tm_mon + 1, time.tm_mday);
    if (type == BATON_TYPE_DATE)
        return;
    buffer_printf(out, "T%02d:%02d:%02d", time.tm_hour, time.tm_min, time.tm_sec);
    if (fraction)
        buffer_printf(out, ".%06d", fraction);
    buffer_printf(out, "Z");
}

static void write_decimal(struct buffer *out, baton_value value)
{
    uint64_t size = value.integer < 0 ? -value.natural : value.natural;
    uint64_t one = (uint64_t)baton_wire_power_of_ten(value.length);
    buffer_printf(out, "%s%" PRIu64, value.integer < 0 ? "-" : "", size / one);
    if (value.length > 0)
        buffer_printf(out, ".%0*" PRIu64, (int)value.length, size % one);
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
    else if (value.kind == BATON_KIND_DECIMAL)
        write_decimal(out, value);
    else if (type == BATON_TYPE_BOOL)
        buffer_printf(out, "%s", value.natural ? "true" : "false");
    else if (value.kind == BATON_KIND_UINT)
        buffer_printf(out, "%" PRIu64, value.natural);
    else if (value.kind == BATON_KIND_INT && (type == BATON_TYPE_TIMESTAMP || type == BATON_TYPE_DATE))
        write_time(out, type, value.integer);
    else if (value.kind == BATON_KIND_INT)
        buffer_printf(out, "%" PRId64, value.integer);
    else if (type == BATON_TYPE_TEXT)
        buffer_append(out, bytes_of(value.bytes, value.length));
    else
        write_hex(out, value.bytes, value.length);
}
