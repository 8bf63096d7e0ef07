#include "types/types.h"

#include "types/hash.h"
#include "types/list.h"
#include "types/sorted_set.h"
#include "types/stream.h"
#include "types/string.h"

const struct row_type *const ROW_TYPES[ROW_KIND_COUNT] = {
    [ROW_STRING] = &STRING_TYPE, [ROW_HASH] = &HASH_TYPE, [ROW_LIST] = &LIST_TYPE,
    [ROW_STREAM] = &STREAM_TYPE, [ROW_SET] = &SET_TYPE,   [ROW_SORTED_SET] = &SORTED_SET_TYPE,
};

bool types_accept(const struct change *change)
{
    if (change->type == CHANGE_DELETE || change->type == CHANGE_DEADLINE)
        return true;
    const struct row_type *type = change->kind < ROW_KIND_COUNT ? ROW_TYPES[change->kind] : NULL;
    if (!type)
        return false;
    return change->type == CHANGE_PUT && change->is_large ? type->create_body != NULL
                                                          : type->is_valid(change);
}

struct body_size types_measure(const struct row *row)
{
    return row->is_large ? ROW_TYPES[row->kind]->measure(row_body(row))
                         : (struct body_size){.bytes = row->value_length};
}

/* The usual share of an index, and of a row's header and rounding. */
enum { INDEX_BYTES = 16, ROW_OVERHEAD_BYTES = 16 + INDEX_BYTES };

size_t types_body_memory_bytes(enum row_kind kind, struct body_size size)
{
    size_t overhead_bytes = ROW_TYPES[kind]->part_overhead_bytes;
    return size.bytes + size.parts * (overhead_bytes ? overhead_bytes : ROW_OVERHEAD_BYTES);
}

size_t types_memory_bytes(const struct row *row)
{
    return INDEX_BYTES + arena_block_size(row_size(row)) +
           (row->is_large ? types_body_memory_bytes(row->kind, types_measure(row)) : 0);
}
