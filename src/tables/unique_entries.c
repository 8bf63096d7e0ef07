#include "tables/unique_entries.h"

#include "base/memory.h"
#include "tables/value.h"

struct change_header {
    uint32_t index, key_length, adds;
};

struct schema *unique_entries_schema(const struct schema *schema, const struct baton_wire_index *index)
{
    struct schema *entries = memory_need(sizeof *entries);
    memcpy(entries->table.name, index->name, sizeof index->name);
    entries->first_id = index->id;
    entries->table.flags = schema->table.flags;
    entries->extras.has_ttl = schema->extras.has_ttl;
    for (size_t i = 0; i < index->column_count; i++) {
        entries->columns[i] = schema->columns[index->columns[i]];
        entries->columns[i].flags = BATON_COLUMN_KEY;
    }
    entries->columns[index->column_count].type = BATON_TYPE_BYTES;
    entries->table.column_count = index->column_count + 1;
    return entries;
}

void unique_entries_write_value(struct bytes row_key, struct buffer *out)
{
    uint32_t end = (uint32_t)(sizeof end + row_key.length);
    buffer_append(out, bytes_of(&end, sizeof end));
    buffer_append(out, row_key);
}

struct entry_key {
    bool exists;
    struct baton_value values[BATON_KEY_COLUMNS_MAX];
};

static void find_key(struct entry_key *key, const struct unique_index *index, const struct tuple *row)
{
    key->exists = row;
    for (size_t i = 0; key->exists && i < index->layout.column_count; i++) {
        key->values[i] = tuple_get(*row, index->definition.columns[i]);
        key->exists = key->values[i].kind != BATON_KIND_NULL;
    }
}

/* A key that does not exist comes first. */
static int compare_keys(const struct unique_index *index, const struct entry_key *a,
                        const struct entry_key *b)
{
    int order = a->exists - b->exists;
    for (size_t i = 0; a->exists && order == 0 && i < index->layout.column_count; i++)
        order = value_compare(a->values[i], b->values[i]);
    return order;
}

bool unique_entries_match(const struct unique_index *index, struct tuple row, struct bytes key)
{
    for (size_t i = 0; i < index->layout.column_count; i++)
        if (value_compare(tuple_get(row, index->definition.columns[i]),
                          baton_wire_row_get(&index->layout, key.data, key.data, i)))
            return false;
    return true;
}

static bool deadlines_differ(const struct tuple *before, const struct tuple *after)
{
    return before && after && tuple_deadline_ms(*before) != tuple_deadline_ms(*after);
}

bool unique_entries_differ(const struct tuple *before, const struct tuple *after)
{
    const struct table_format *format = (before ? before : after)->format;
    for (const struct unique_index *index = format->uniques; index < format->uniques + format->unique_count;
         index++) {
        struct entry_key old_key, new_key;
        find_key(&old_key, index, before);
        find_key(&new_key, index, after);
        if (compare_keys(index, &old_key, &new_key) != 0 ||
            (new_key.exists && deadlines_differ(before, after)))
            return true;
    }
    return false;
}

/* A row that was there before its index may have values that are too long for an entry to remove. */
static int add_change(const struct unique_index *index, const struct entry_key *key, bool adds,
                      struct buffer *out)
{
    size_t length =
        key->exists ? baton_wire_tuple_measure(&index->layout, BATON_WIRE_KEY_TUPLE, key->values) : 0;
    if (length == 0 || length > BATON_KEY_BYTES_MAX)
        return length > 0 && adds ? BATON_TOO_LARGE : BATON_OK;
    struct change_header header = {index->definition.id, (uint32_t)length, adds};
    buffer_append(out, bytes_of(&header, sizeof header));
    uint8_t *room = buffer_reserve(out, length);
    if (!room)
        return BATON_BUFFERS_FULL;
    baton_wire_tuple_pack(&index->layout, BATON_WIRE_KEY_TUPLE, key->values, room);
    out->length += length;
    return BATON_OK;
}

static int list_changes(const struct unique_index *index, const struct tuple *before,
                        const struct tuple *after, struct buffer *out)
{
    struct entry_key old_key, new_key;
    find_key(&old_key, index, before);
    find_key(&new_key, index, after);
    int order = compare_keys(index, &old_key, &new_key);
    if (order == 0)
        return deadlines_differ(before, after) ? add_change(index, &new_key, true, out) : BATON_OK;
    int status = add_change(index, order < 0 ? &old_key : &new_key, order > 0, out);
    return status == BATON_OK ? add_change(index, order < 0 ? &new_key : &old_key, order < 0, out) : status;
}

int unique_entries_list_changes(const struct tuple *before, const struct tuple *after, uint32_t index,
                                struct buffer *out)
{
    const struct table_format *format = (before ? before : after)->format;
    int status = BATON_OK;
    for (size_t i = 0; status == BATON_OK && i < format->unique_count; i++)
        if (index == 0 || format->uniques[i].definition.id == index)
            status = list_changes(&format->uniques[i], before, after, out);
    return status;
}

struct entry_change unique_entries_next_change(const struct buffer *changes, size_t *at)
{
    struct change_header header;
    memcpy(&header, changes->data + *at, sizeof header);
    struct bytes key = bytes_of(changes->data + *at + sizeof header, header.key_length);
    *at += sizeof header + key.length;
    return (struct entry_change){header.index, header.adds, key};
}
