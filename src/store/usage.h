/* How lately or how often a key was used, in the mark of its slot (hash_index.h):
 *
 *   | has a deadline | 0 | tick, 14 bits              |   for the LRU policies
 *   | has a deadline | 1 | its top 8 bits | count, 6  |   for the LFU policies
 *
 * The ticks are not time. One passes whenever a 64th of the keys have got a new mark, so they tell keys apart
 * equally well at any load. A count is halved every 2,048 ticks. Any thread. */
#pragma once

#include "store/hash_index.h"

enum usage_kind { USAGE_IGNORED, USAGE_BY_RECENCY, USAGE_BY_FREQUENCY };

enum {
    USAGE_HAS_DEADLINE = 1 << 15,
    USAGE_HAS_COUNT = 1 << 14,
    USAGE_TICK_MASK = USAGE_HAS_COUNT - 1,
    USAGE_COUNT_MAX = (1 << 6) - 1,
    USAGE_HALVING_BITS = 11,
    USAGE_TICKS_FOR_ALL_KEYS = 64,
};

/* A block's own. */
struct usage {
    enum usage_kind kind;
    uint16_t tick;
    bool is_owner;
    uint32_t new_marks; /* that the node's clock has not heard of */
    uint32_t new_marks_max;
};

/* These two read a mark of either kind, since the policy can change. */
static inline unsigned usage_age(uint16_t mark, uint16_t tick)
{
    return (unsigned)(tick - (mark & USAGE_HAS_COUNT ? mark & ~USAGE_COUNT_MAX : mark)) & USAGE_TICK_MASK;
}

static inline unsigned usage_count(uint16_t mark, uint16_t tick)
{
    unsigned halvings = (unsigned)((tick >> USAGE_HALVING_BITS) - (mark >> USAGE_HALVING_BITS)) &
                        USAGE_TICK_MASK >> USAGE_HALVING_BITS;
    return mark & USAGE_HAS_COUNT ? (unsigned)(mark & USAGE_COUNT_MAX) >> halvings : 0;
}

static inline void usage_note(struct usage *usage, struct hash_place place, const struct row *row)
{
    uint16_t old_mark = hash_place_mark(place), mark = (old_mark & USAGE_HAS_DEADLINE) | usage->tick;
    if (usage->kind == USAGE_BY_FREQUENCY)
        mark = (mark & ~USAGE_COUNT_MAX) | USAGE_HAS_COUNT |
               MIN(usage_count(old_mark, usage->tick) + 1, USAGE_COUNT_MAX);
    usage->new_marks += mark != old_mark;
    if (usage->is_owner)
        hash_place_set_mark(place, mark);
    else if (mark != old_mark)
        hash_place_offer_mark(place, row, old_mark, mark);
}
