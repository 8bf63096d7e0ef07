/* One change to one row. A partition applies it, and the redo log keeps it.
 *
 * Each is an after-image. Replaying all changes since some moment, over rows copied at any later moments,
 * gives the right state; that is why a checkpoint needs no snapshot. It does so too if some of the changes
 * are applied before a copy that was made after them, even between two slices of one row. All but PUT and
 * DELETE do nothing to a row that is absent or of another kind, so making a key always starts with a PUT. */
#pragma once

#include "store/row.h"

/* These numbers are in the files on disk. */
enum change_type {
    CHANGE_PUT = 1,      /* kind, value, deadline_ms. If `is_large`, it has no value, and starts empty */
    CHANGE_DELETE = 2,   /* */
    CHANGE_DEADLINE = 3, /* deadline_ms */
    /* From here on, the row's type says what `part`, `number` and `value` mean. */
    CHANGE_PUT_PART = 16,
    CHANGE_DELETE_PART = 17,
};

struct change {
    enum change_type type;
    uint8_t kind;
    bool is_large;
    bool is_unwatched; /* of a part that WATCH does not see; this is not logged */
    int64_t deadline_ms;
    uint64_t number;
    struct bytes key;
    struct bytes part; /* a name that stays the same while the row changes, such as a hash's field */
    struct bytes value;
};

static inline bool change_is_of_a_part(const struct change *change)
{
    return change->type >= CHANGE_PUT_PART;
}

/* The PUT that makes this row. A large row's parts must follow it. */
static inline struct change change_of_row(const struct row *row)
{
    return (struct change){.type = CHANGE_PUT,
                           .kind = row->kind,
                           .is_large = row->is_large,
                           .deadline_ms = row_deadline(row),
                           .key = row_key(row),
                           .value = row->is_large ? bytes_of(NULL, 0) : row_value(row)};
}
