#include "protocol/resp_double.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/resp_float.h"

/* So many digits fit 64 bits, and a double holds that power of ten exactly. */
enum { PLAIN_DIGITS_MAX = 19 };

/* Digits with at most a sign and a point. One division of two exact numbers rounds as strtod() does. */
static bool parse_plain(struct bytes text, double *number)
{
    bool is_negative = text.length > 0 && text.data[0] == '-';
    if (text.length <= is_negative || text.length - is_negative > PLAIN_DIGITS_MAX)
        return false;
    uint64_t digits = 0, divisor = 0;
    for (size_t i = is_negative; i < text.length; i++) {
        unsigned digit = text.data[i] - (unsigned)'0';
        if (digit <= 9) {
            digits = digits * 10 + digit;
            divisor *= 10;
        } else if (text.data[i] == '.' && !divisor && i > is_negative) {
            divisor = 1;
        } else {
            return false;
        }
    }
    *number = divisor ? (double)digits / (double)divisor : (double)digits;
    *number = is_negative ? -*number : *number;
    return !divisor || digits >> DBL_MANT_DIG == 0;
}

static bool parse_any(struct bytes text, double *number, bool is_strict)
{
    char copy[RESP_FLOAT_BYTES_MAX], *end;
    if (text.length >= sizeof copy || (is_strict && (text.length == 0 || isspace(text.data[0]))))
        return false;
    *bytes_copy((uint8_t *)copy, text) = '\0';
    errno = 0;
    *number = strtod(copy, &end);
    bool is_out_of_range = errno == ERANGE && (isinf(*number) || *number == 0);
    return end == copy + text.length && !isnan(*number) && !(is_strict && is_out_of_range);
}

bool resp_double_parse(struct bytes text, double *number)
{
    return parse_plain(text, number) || parse_any(text, number, true);
}

bool resp_double_parse_loosely(struct bytes text, double *number)
{
    return parse_plain(text, number) || parse_any(text, number, false);
}

/* The number is `digits` times ten to the `exponent`. */
struct decimal {
    uint64_t digits;
    int exponent;
};

/* Within these, a number's fraction times ten fits 128 bits. From the second on, no number has one. */
#define FIXED_POINT_MIN 0x1p-64
#define FIXED_POINT_END 0x1p52

/* For a number with a fraction. It takes digits until they are nearer to this double than to its neighbours.
 * The unit is a quarter of the gap to the next one, since the gap below a power of two is half as wide. */
static struct decimal shortest_in_fixed_point(double number)
{
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(number, &exponent) * 0x1p53);
    int point = DBL_MANT_DIG - exponent + 2;
    unsigned __int128 one = (unsigned __int128)1 << point, rest = (unsigned __int128)mantissa << 2, above = 2;
    struct decimal decimal = {.digits = (uint64_t)number};
    bool may_end, may_round_up;
    do {
        rest = (rest & (one - 1)) * 10;
        above *= 10;
        decimal = (struct decimal){decimal.digits * 10 + (uint64_t)(rest >> point), decimal.exponent - 1};
        rest &= one - 1;
        may_end = rest < (powerof2(mantissa) ? above / 2 : above);
        may_round_up = rest + above > one;
    } while (!may_end && !may_round_up);
    decimal.digits += may_round_up && (!may_end || 2 * rest > one);
    return decimal;
}

static struct decimal shortest_by_trying(double number)
{
    char text[RESP_DOUBLE_BYTES_MAX], *next = text;
    int decimals = isnormal(number) ? DBL_DIG - 1 : 0;
    while (snprintf(text, sizeof text, "%.*e", decimals, number) && strtod(text, NULL) != number)
        decimals++;
    struct decimal decimal = {0};
    for (; *next != 'e'; next++)
        decimal.digits = *next == '.' ? decimal.digits : decimal.digits * 10 + (uint64_t)(*next - '0');
    decimal.exponent = (int)strtol(next + 1, NULL, 10) - decimals;
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    return decimal;
}

static uint8_t *write_zeros(uint8_t *out, int count)
{
    return (uint8_t *)memset(out, '0', (size_t)count) + count;
}

/* With a point after the first `whole` of them, unless those are all. */
static uint8_t *write_digits(uint8_t *out, struct bytes digits, size_t whole)
{
    out = bytes_copy(out, bytes_of(digits.data, whole));
    if (whole < digits.length)
        *out++ = '.';
    return bytes_copy(out, bytes_of(digits.data + whole, digits.length - whole));
}

/* The bounds between the three notations are Redis's. */
static uint8_t *write_decimal(uint8_t *out, struct decimal decimal)
{
    uint8_t room[RESP_NUMBER_BYTES_MAX];
    struct bytes digits = resp_number_text(room, (int64_t)decimal.digits);
    int whole = (int)digits.length + decimal.exponent, magnitude = whole - 1;
    if (decimal.exponent >= 0 && decimal.exponent <= 7)
        return write_zeros(bytes_copy(out, digits), decimal.exponent);
    if (decimal.exponent < 0 && (decimal.exponent > -7 || abs(magnitude) < 4))
        return whole > 0 ? write_digits(out, digits, (size_t)whole)
                         : bytes_copy(write_zeros(bytes_copy(out, bytes_of_string("0.")), -whole), digits);
    out = bytes_copy(write_digits(out, digits, 1), bytes_of(magnitude < 0 ? "e-" : "e+", 2));
    return resp_number_write(out, abs(magnitude));
}

struct bytes resp_double_text(uint8_t room[static RESP_DOUBLE_BYTES_MAX], double number)
{
    uint8_t *out = room;
    if (signbit(number))
        *out++ = '-';
    number = fabs(number);
    if (number <= 0x1p62 && number == (double)(int64_t)number)
        out = resp_number_write(out, (int64_t)number);
    else if (isinf(number))
        out = bytes_copy(out, bytes_of_string("inf"));
    else
        out = write_decimal(out, number >= FIXED_POINT_MIN && number < FIXED_POINT_END
                                     ? shortest_in_fixed_point(number)
                                     : shortest_by_trying(number));
    return bytes_of(room, (size_t)(out - room));
}

static uint8_t *encode_double(uint8_t *out, enum resp_version version, struct bytes text)
{
    if (version == RESP2)
        return resp_encode_bulk(out, text);
    *out = ',';
    return resp_encode_line_end(bytes_copy(out + 1, text));
}

int reply_double(struct buffer *reply, enum resp_version version, double number)
{
    uint8_t digits[RESP_DOUBLE_BYTES_MAX];
    struct bytes text = resp_double_text(digits, number);
    REPLY_ENCODE(reply, text.length, encode_double, version, text);
    return BATON_OK;
}
