/* Integers as Redis writes and reads them: decimal, 64 bits, with no plus sign, space or leading zero.
 * Any thread. */
#pragma once

#include "base/bytes.h"

enum { RESP_NUMBER_BYTES_MAX = 20 };

static inline bool resp_number_parse(struct bytes text, int64_t *number)
{
    if (text.length == 0 || text.length > RESP_NUMBER_BYTES_MAX)
        return false;
    bool negative = text.data[0] == '-';
    if (text.length > 1 ? text.data[negative] == '0' : negative)
        return false;

    int64_t sum = 0;
    for (size_t i = negative; i < text.length; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return false;
    }
    *number = sum;
    return true;
}

/* All three return the end of what they wrote. */
uint8_t *resp_number_write_long(uint8_t *out, uint64_t number);

static inline uint8_t *resp_number_write_unsigned(uint8_t *out, uint64_t number)
{
    if (number < 1000) {
        /* Most lengths. Each store is overwritten unless its digit counts. */
        unsigned small = (unsigned)number, tens = small / 10, hundreds = small / 100;
        *out = (uint8_t)('0' + hundreds);
        out += hundreds > 0;
        *out = (uint8_t)('0' + tens - hundreds * 10);
        out += tens > 0;
        *out = (uint8_t)('0' + small - tens * 10);
        return out + 1;
    }
    return resp_number_write_long(out, number);
}

static inline uint8_t *resp_number_write(uint8_t *out, int64_t number)
{
    if (number >= 0)
        return resp_number_write_unsigned(out, (uint64_t)number);
    *out = '-';
    return resp_number_write_unsigned(out + 1, -(uint64_t)number);
}

static inline struct bytes resp_number_text(uint8_t room[static RESP_NUMBER_BYTES_MAX], int64_t number)
{
    return bytes_of(room, (size_t)(resp_number_write(room, number) - room));
}
