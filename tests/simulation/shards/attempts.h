/* Writes that leave their number in the data. One that was refused must never be seen. */
#pragma once

#include "world/world.h"

enum { ATTEMPT_BITS = 20 };

struct attempt {
    uint64_t moment;
    uint64_t seen_moment; /* when a reply first showed it, or 0 */
    bool is_refused;
};

/* From 1. */
unsigned attempts_begin(void);
const struct attempt *attempts_get(unsigned number);
void attempts_refuse(unsigned number);
void attempts_see(int64_t number);
