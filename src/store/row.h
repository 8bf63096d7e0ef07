/* A row is one allocation:
 *
 *   | header, 8 bytes | key | value | deadline, 8 bytes, only if it has one |
 *
 * A 16-byte key with a 100-byte value takes 124 bytes, which is two cache lines. */
#pragma once

#include "base/bytes.h"

enum { NO_DEADLINE = 0, ROW_KIND_BITS = 5 };

struct row {
    uint32_t value_length;
    uint32_t key_length : 17;
    uint32_t kind : ROW_KIND_BITS; /* its place in the type table: see row_type.h */
    uint32_t has_deadline : 1;
    uint32_t is_large : 1;      /* its value is only a pointer to its body, a structure of its type */
    uint32_t is_owner_only : 1; /* it changes in place, so query threads read no more than these bits */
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

/* Only for a large row that is being built, or whose body has moved. */
static inline void row_set_body(struct row *row, void *body)
{
    memcpy(row->bytes + row->key_length, &body, sizeof body);
}

static inline void *row_body(const struct row *row)
{
    void *body;
    memcpy(&body, row_value(row).data, sizeof body);
    return body;
}
