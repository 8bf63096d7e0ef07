/* Reads the fields of a row that holds a hash, whether it is packed or large. A NULL row has no fields.
 * Any thread may read a packed one; only the partition's owner a large one. */
#pragma once

#include "store/field_pack.h"
#include "store/row.h"

static inline bool field_map_is_in(const struct row *row)
{
    return row->kind == ROW_PACKED_MAP || row->kind == ROW_LARGE_MAP;
}

size_t field_map_count(const struct row *row);
bool field_map_find(const struct row *row, struct bytes name, struct bytes *value);

/* The visitor must not change the map. */
void field_map_visit(const struct row *row, void (*visit)(void *context, struct field field), void *context);
