/* A row is one allocation:
 *
 *   | header, 8 bytes | key | value | deadline, 8 bytes, only if it has one |
 *
 * A 16-byte key with a 100-byte value takes 124 bytes, which is two cache lines. */
#pragma once

#include "base/bytes.h"

/* These numbers are in the files on disk. */
enum row_kind {
    ROW_STRING = 0,
    ROW_PACKED_MAP = 1, /* a small hash, all of it in the value */
    ROW_LARGE_MAP = 2,  /* a hash whose fields are rows in an index of their own: see row_large_map() */
    ROW_TUPLE = 3,      /* the columns of a table's row */
};

enum { NO_DEADLINE = 0 };

struct row {
    uint32_t value_length;
    uint32_t key_length : 24;
    uint32_t kind : 7;
    uint32_t has_deadline : 1;
    uint8_t bytes[];
};

_Static_assert(sizeof(struct row) == 8, "every byte of the header is paid for by every row");

static inline size_t row_size_for(size_t key_length, size_t value_length, bool has_deadline)
{
    return sizeof(struct row) + key_length + value_length + (has_deadline ? sizeof(int64_t) : 0);
}

static inline size_t row_size(const struct row *row)
{
    return row_size_for(row->key_length, row->value_length, row->has_deadline);
}

static inline struct bytes row_key(const struct row *row)
{
    return bytes_of(row->bytes, row->key_length);
}

static inline struct bytes row_value(const struct row *row)
{
    return bytes_of(row->bytes + row->key_length, row->value_length);
}

/* In Unix milliseconds, or NO_DEADLINE. */
static inline int64_t row_deadline(const struct row *row)
{
    int64_t deadline_ms = NO_DEADLINE;
    if (row->has_deadline)
        memcpy(&deadline_ms, row->bytes + row->key_length + row->value_length, sizeof deadline_ms);
    return deadline_ms;
}

static inline bool row_is_expired(const struct row *row, int64_t now_ms)
{
    return row->has_deadline && row_deadline(row) < now_ms;
}

struct large_map;

static inline struct large_map *row_large_map(const struct row *row)
{
    struct large_map *map;
    memcpy(&map, row_value(row).data, sizeof(struct large_map *));
    return map;
}
