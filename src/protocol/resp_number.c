#include "protocol/resp_number.h"

#include "base/hints.h"

#define PAIRS_OF(tens) \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char DIGIT_PAIRS[] = PAIRS_OF("0") PAIRS_OF("1") PAIRS_OF("2") PAIRS_OF("3") PAIRS_OF("4")
    PAIRS_OF("5") PAIRS_OF("6") PAIRS_OF("7") PAIRS_OF("8") PAIRS_OF("9");

static size_t count_digits(uint64_t number)
{
    size_t count = 0;
    for (; number >= 1000000; number /= 1000000)
        count += 6;
    return count + (number >= 1000 ? 4 + (number >= 10000) + (number >= 100000)
                                   : 1 + (number >= 10) + (number >= 100));
}

NOT_INLINED uint8_t *resp_number_write_long(uint8_t *out, uint64_t number)
{
    uint8_t *end = out + count_digits(number), *next = end;
    for (; next - out >= 2; number /= 100)
        memcpy(next -= 2, &DIGIT_PAIRS[2 * (number % 100)], 2);
    if (next > out)
        *out = (uint8_t)('0' + number);
    return end;
}
