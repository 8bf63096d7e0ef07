#include "table/value_text.h"

#include "common/cli.h"
#include "table/timestamp_text.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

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
    return !(errno == ERANGE && (isinf(value->real) || value->real == 0)) && end != text && !*end;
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

/* Returns NULL, or else how to write it. */
static const char *parse(char *text, enum baton_type type, baton_value *value)
{
    bool is_quoted = unquote(text);
    *value = baton_null();
    if (!is_quoted && strcmp(text, "NULL") == 0)
        return NULL;
    if (baton_type_kind(type) == BATON_KIND_BYTES) {
        *value = baton_text(text);
        bool is_hex = type != BATON_TYPE_TEXT && !is_quoted && strncasecmp(text, "0x", 2) == 0;
        return !is_hex || parse_hex(text, value) ? NULL : "after 0x come pairs of hex digits";
    }
    while (isspace((unsigned char)*text))
        text++;
    if (type == BATON_TYPE_TIMESTAMP) {
        *value = baton_int(0);
        return timestamp_text_parse(text, &value->integer);
    }
    if (baton_type_kind(type) == BATON_KIND_REAL)
        return parse_real(text, type, value) ? NULL : "write a number within its range, such as -2.5 or 1e6";
    return parse_integer(text, value) ? NULL : "write a whole number within its range, in plain digits";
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
        timestamp_text_write(out, value.integer);
    else if (value.kind == BATON_KIND_INT)
        buffer_printf(out, "%" PRId64, value.integer);
    else if (type == BATON_TYPE_TEXT)
        buffer_append(out, bytes_of(value.bytes, value.length));
    else
        write_hex(out, value.bytes, value.length);
}
