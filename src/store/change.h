/* One change to one row. A partition applies it, and the redo log keeps it.
 *
 * Each is an after-image. Replaying all changes since some moment, over rows copied at any later moments,
 * gives the right state; that is why a checkpoint needs no snapshot. All but PUT and DELETE do nothing to a
 * row that is absent or of another kind, so making a key always starts with a PUT. */
#pragma once

#include "store/row.h"

/* These numbers are in the files on disk. */
enum change_type {
    CHANGE_PUT = 1,      /* kind, value, deadline_ms. For ROW_LARGE_MAP: no value, and the map starts empty */
    CHANGE_DELETE = 2,   /* */
    CHANGE_DEADLINE = 3, /* deadline_ms */
    CHANGE_WRITE_AT = 4, /* a string keeps its first `offset` bytes, and `value` follows them */
    CHANGE_SET_FIELD = 5,    /* field, value: of a map. A pack that can't hold it becomes large */
    CHANGE_DELETE_FIELD = 6, /* field: of a map, which stays, as a large one, if it is then empty */
};

struct change {
    enum change_type type;
    enum row_kind kind;
    uint32_t table;
    uint32_t offset;
    int64_t deadline_ms;
    struct bytes key;
    struct bytes field;
    struct bytes value;
};

/* The PUT that makes this row. A large map's fields must follow it. */
static inline struct change change_of_row(uint32_t table, const struct row *row)
{
    return (struct change){.type = CHANGE_PUT,
                           .kind = row->kind,
                           .table = table,
                           .deadline_ms = row_deadline(row),
                           .key = row_key(row),
                           .value = row->kind == ROW_LARGE_MAP ? bytes_of(NULL, 0) : row_value(row)};
}
