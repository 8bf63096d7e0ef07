#include "value.h"

#include <ctype.h>
#include <sys/param.h>

#include "protocol/resp_number.h"
#include "world/scenario.h"

/* Increments of one number never reach the next. */
enum { NUMBER_STEP = 1000, LETTERS = 23, QUOTED_BYTES_MAX = 60 };
/* All members have three digits, and no origin. */
enum { FIRST_MEMBER = 100, LONG_MEMBER_EVERY = 7 };

_Static_assert(FIRST_MEMBER + MEMBERS_MAX <= NUMBER_STEP, "a member must differ from every invented value");

static uint32_t last_number;

struct value value_invent(void)
{
    uint64_t padding =
        world_one_in(2) ? world_below(scenario.padding_max + 1) : world_scale(scenario.padding_max);
    return (struct value){.number = last_number += NUMBER_STEP,
                          .padding = world_one_in(4) ? 0 : (uint16_t)padding};
}

struct value value_member(unsigned index)
{
    unsigned padding = scenario.member_padding_max / (1 + (index + 1) % LONG_MEMBER_EVERY);
    return (struct value){.number = FIRST_MEMBER + index, .padding = (uint16_t)padding};
}

unsigned value_origin(struct value value)
{
    return value.number / NUMBER_STEP < value_origin_count() ? value.number / NUMBER_STEP : 0;
}

unsigned value_origin_count(void)
{
    return last_number / NUMBER_STEP + 1;
}

static uint8_t letter_of(struct value value)
{
    return 'a' + value.number % LETTERS;
}

size_t value_length(struct value value)
{
    size_t digits = 0;
    for (uint32_t rest = value.number; rest; rest /= 10)
        digits++;
    return digits + value.padding + value.appended;
}

void value_write(struct value value, struct tape *tape)
{
    uint8_t digits[RESP_NUMBER_BYTES_MAX];
    if (value.number)
        tape_append(tape, resp_number_text(digits, value.number));
    memset(tape_extend(tape, value.padding), letter_of(value), value.padding);
    memset(tape_extend(tape, value.appended), '+', value.appended);
}

struct value value_read(struct bytes text)
{
    struct value value = {0};
    size_t start = 0, end = text.length;
    for (; start < end && isdigit(text.data[start]); start++)
        value.number = value.number * 10 + text.data[start] - '0';
    for (; start < end && text.data[end - 1] == '+'; end--)
        value.appended++;
    value.padding = (uint16_t)(end - start);
    bool is_padded_evenly =
        start == end || (text.data[start] == letter_of(value) &&
                         memcmp(text.data + start, text.data + start + 1, end - start - 1) == 0);
    if (!is_padded_evenly || !value_exists(value) || value_length(value) != text.length)
        world_fail("nobody wrote the value of %zu bytes that starts '%.*s'", text.length,
                   (int)MIN(text.length, QUOTED_BYTES_MAX), (const char *)text.data);
    return value;
}
