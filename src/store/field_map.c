#include "store/field_map.h"

#include "store/partition.h"

size_t field_map_count(const struct row *row)
{
    if (!row)
        return 0;
    return row->kind == ROW_PACKED_MAP ? field_pack_count(row_value(row))
                                       : counter_get(&row_large_map(row)->fields.count);
}

bool field_map_find(const struct row *row, struct bytes name, struct bytes *value)
{
    if (!row)
        return false;
    if (row->kind == ROW_PACKED_MAP)
        return field_pack_find(row_value(row), name, value);

    const struct hash_index *fields = &row_large_map(row)->fields;
    struct hash_place place;
    const struct row *field = hash_index_find(fields, key_hash(fields->hasher, name), name, &place);
    if (field)
        *value = row_value(field);
    return field;
}

struct visitor {
    void (*visit)(void *context, struct field field);
    void *context;
};

static bool visit_row(void *context, struct row *row)
{
    const struct visitor *visitor = context;
    visitor->visit(visitor->context, (struct field){row_key(row), row_value(row)});
    return false;
}

void field_map_visit(const struct row *row, void (*visit)(void *context, struct field field), void *context)
{
    if (!row)
        return;
    if (row->kind == ROW_LARGE_MAP) {
        hash_index_walk(&row_large_map(row)->fields, 0, HASH_INDEX_END, SIZE_MAX, visit_row,
                        &(struct visitor){visit, context});
        return;
    }
    struct field field;
    for (struct bytes fields = field_pack_fields(row_value(row)); field_pack_next(&fields, &field);)
        visit(context, field);
}
