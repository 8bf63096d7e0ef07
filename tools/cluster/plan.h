/* Works out which slots should move where, so that all groups have equal shares. Any thread.
 *
 * It moves as few slots as it can: a group either gives or takes, and the slots that don't divide evenly stay
 * with the first groups that have them to spare. So a plan that is made anew halfway aims at the same shares.
 * Estimates take a group's keys to be spread evenly over its slots. */
#pragma once

#include "base/slots.h"

enum { NO_SUCH_GROUP = GROUP_COUNT_MAX };

/* Larger moves are split: one that fails starts over, and the source must keep its redo for as long as it
 * runs. */
#define MOVE_BYTES_MAX GIB

/* What one group has. */
struct holding {
    unsigned group;
    struct slot_set slots;
    double keys, key_bytes;
    double free_bytes;  /* of its DataMemory */
    double hidden_keys; /* of slots that it lacks */
    bool has_tables;
};

struct move {
    unsigned from, to;
    struct slot_set slots;
    double keys, bytes;
};

struct plan {
    struct move *moves;
    size_t move_count;
    unsigned slot_count;
};

/* The holdings have each slot once. `drained` may be NO_SUCH_GROUP, but not the only group. */
struct plan plan_make(const struct holding *holdings, size_t count, unsigned drained);
void plan_free(struct plan *plan);

/* What a group has when all moves are made. */
struct slot_set plan_slots_after(const struct plan *plan, const struct holding *holding);
double plan_bytes_to(const struct plan *plan, unsigned group);
