/* How far a checkpoint has copied one partition. It is main's, and outlives the ldms, so a reshape doesn't
 * disturb a checkpoint. The partition's owner moves it on while it holds one of the checkpoint's jobs. */
#pragma once

#include "base/buffer.h"
#include "base/counter.h"

struct copy_cursor {
    unsigned slot;  /* of the fragment; FRAGMENT_SLOTS at the end */
    uint32_t table; /* that was in the slot when `position` was reached */
    uint64_t position;
    bool has_slots;
    struct buffer large_keys; /* a record for each large or long row that is still to come */
    size_t large_keys_done;
    uint64_t part_position;                      /* in the first of those */
    struct counter per_million, is_in_large_row; /* for main to read */
};

static inline void copy_cursor_rewind(struct copy_cursor *cursor)
{
    buffer_free(&cursor->large_keys);
    *cursor = (struct copy_cursor){0};
}
