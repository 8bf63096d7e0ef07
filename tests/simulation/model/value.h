/* A value that clients write, in a form that is cheap to compare. Its text is
 *
 *     the number, then a letter that follows from the number `padding` times, then '+' `appended` times
 *
 * Each write has a number of its own, so a read says which write it saw, and a mixture of two shows. */
#pragma once

#include "world/tape.h"

/* All zeros is no value. */
struct value {
    uint32_t number;
    uint16_t padding, appended;
};

struct value value_invent(void);
/* One of the scenario's few names, which are written again and again. Their texts sort as their indexes do.
 */
struct value value_member(unsigned index);
/* Which invented value it is, or has grown from by INCR or APPEND. 0 for none. */
unsigned value_origin(struct value value);
unsigned value_origin_count(void);
size_t value_length(struct value value);
void value_write(struct value value, struct tape *tape);
/* Fails the run if no client could have written this. */
struct value value_read(struct bytes text);

static inline bool value_equals(struct value a, struct value b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool value_exists(struct value value)
{
    return value.number || value.appended;
}
