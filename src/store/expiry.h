/* Finds the rows of `kv` whose deadline has passed, with no memory for each row: the positions of the index
 * are cut into regions, each region knows its earliest deadline, and a sweep walks only those that are due.
 * Only the partition's owner. */
#pragma once

#include <stdbool.h>

#include "base/counter.h"

enum { EXPIRY_REGIONS = 1024 };

struct partition;

struct expiry {
    struct counter count; /* rows with a deadline */
    /* Never later than the truth: a deadline that is removed stays in here until the region's next sweep. */
    int64_t earliest_ms[EXPIRY_REGIONS];
    /* A sweep that stopped within a region goes on from here; that region's entry is too late until it ends.
     */
    uint64_t position;
};

void expiry_reset(struct expiry *expiry);
void expiry_note(struct expiry *expiry, uint64_t hash, int64_t deadline_ms);

static inline void expiry_forget(struct expiry *expiry)
{
    counter_subtract(&expiry->count, 1);
}

/* One slice. False if no row is left whose deadline is before `now_ms`. */
bool expiry_sweep(struct partition *partition, int64_t now_ms);
