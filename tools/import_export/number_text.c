#include "import_export/number_text.h"

#include "base/bytes.h"

#include <stdlib.h>

enum { GROUP_DIGITS = 3 };

#define MINUS_SIGN "\xE2\x88\x92"

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

/* Of a sign between thousands that three digits follow, or 0. */
static size_t group_sign_length(const char *text, char decimal_sign)
{
    static const char *const SIGNS[] = {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};
    for (size_t i = 0; *text && *text != decimal_sign && i < COUNT_OF(SIGNS); i++) {
        size_t length = strlen(SIGNS[i]);
        if (strncmp(text, SIGNS[i], length) == 0 && count_digits(text + length) == GROUP_DIGITS)
            return length;
    }
    return 0;
}

static size_t copy_digits(const char **text, char **out)
{
    size_t count = 0;
    for (; **text >= '0' && **text <= '9'; count++)
        *(*out)++ = *(*text)++;
    return count;
}

static bool read_with(const char *text, enum decimal_mark mark, struct number *number)
{
    char decimal_sign = mark == MARK_COMMA ? ',' : '.', *out = number->plain;
    number->mark = MARK_UNKNOWN;
    number->fraction_digits = 0;
    number->is_grouped = false;
    if (*text == '-' || *text == '+') {
        *out++ = *text++;
    } else if (strncmp(text, MINUS_SIGN, strlen(MINUS_SIGN)) == 0) {
        *out++ = '-';
        text += strlen(MINUS_SIGN);
    }
    bool starts_with_zero = *text == '0';
    number->whole_digits = copy_digits(&text, &out);
    bool may_group = !starts_with_zero && number->whole_digits > 0 && number->whole_digits <= GROUP_DIGITS;
    char group_sign = *text;
    for (size_t length;
         may_group && *text == group_sign && (length = group_sign_length(text, decimal_sign));) {
        number->is_grouped = true;
        number->mark = group_sign == '.' || group_sign == ',' ? mark : MARK_UNKNOWN;
        text += length;
        number->whole_digits += copy_digits(&text, &out);
    }
    if (*text == decimal_sign) {
        number->mark = mark;
        *out++ = '.';
        text++;
        number->fraction_digits = copy_digits(&text, &out);
    }
    number->has_exponent = *text == 'e' || *text == 'E';
    if (number->has_exponent) {
        *out++ = *text++;
        if (*text == '-' || *text == '+')
            *out++ = *text++;
        if (number->is_grouped || copy_digits(&text, &out) == 0)
            return false;
    }
    *out = '\0';
    return !*text && number->whole_digits + number->fraction_digits > 0;
}

enum number_verdict number_text_read(const char *text, enum decimal_mark mark, struct number *number)
{
    if (strlen(text) > NUMBER_BYTES_MAX)
        return NUMBER_INVALID;
    if (mark != MARK_UNKNOWN)
        return read_with(text, mark, number) ? NUMBER_OK : NUMBER_INVALID;
    if (!read_with(text, MARK_POINT, number))
        return read_with(text, MARK_COMMA, number) ? NUMBER_OK : NUMBER_INVALID;
    bool may_be_either =
        number->mark != MARK_UNKNOWN && (number->is_grouped || number->fraction_digits == GROUP_DIGITS);
    struct number other;
    return may_be_either && read_with(text, MARK_COMMA, &other) ? NUMBER_AMBIGUOUS : NUMBER_OK;
}

void number_text_drop_exponent(struct number *number)
{
    char digits[NUMBER_BYTES_MAX], *out = number->plain + strspn(number->plain, "+-");
    const char *next = out;
    long count = 0;
    for (; *next != 'e' && *next != 'E'; next++)
        if (*next != '.')
            digits[count++] = *next;
    long exponent = strtol(next + 1, NULL, 10), room = NUMBER_BYTES_MAX - count - (long)strlen("-0.");
    if (exponent > room || exponent < -room)
        return;
    long point = (long)number->whole_digits + exponent;
    for (long at = MIN(point - 1, 0); at < MAX(count, point); at++) {
        if (at == point)
            *out++ = '.';
        *out++ = (char)(at >= 0 && at < count ? digits[at] : '0');
    }
    *out = '\0';
    number->has_exponent = false;
    number->whole_digits = (size_t)MAX(point, 1);
    number->fraction_digits = (size_t)MAX(count - point, 0);
}
