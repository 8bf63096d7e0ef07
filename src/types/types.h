/* The type table: one row for each type of row. Any thread. */
#pragma once

#include "store/row_type.h"

/* These numbers are in the files on disk. */
enum row_kind {
    ROW_STRING = 0,
    ROW_HASH = 1,
    ROW_TUPLE = 2, /* the columns of a typed table's row */
    ROW_LIST = 3,
    ROW_SET = 4,
    ROW_SORTED_SET = 5,
    ROW_STREAM = 6,
    ROW_LATER_TUPLE = 7, /* see tables/table_format.h */
    ROW_KIND_COUNT,
};

_Static_assert(ROW_KIND_COUNT <= 1 << ROW_KIND_BITS, "a kind fits a row's header");

/* NULL for a tuple: it has no parts, and only its table can check it. */
extern const struct row_type *const ROW_TYPES[ROW_KIND_COUNT];

/* Whether a change from a file can be applied to a database. */
bool types_accept(const struct change *change);

/* What the row's changes come to, if it is logged whole. */
struct body_size types_measure(const struct row *row);

/* About what it takes of DataMemory. */
size_t types_memory_bytes(const struct row *row);
/* The same for parts that are yet to be made. */
size_t types_body_memory_bytes(enum row_kind kind, struct body_size size);

/* For a row of a database. */
static inline bool types_may_share(const struct row *row)
{
    return !row->is_owner_only && ROW_TYPES[row->kind]->is_shareable;
}
