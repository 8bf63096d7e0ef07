#include "tables/table_fragment.h"

#include <strings.h>

#include "base/memory.h"
#include "tables/index_loader.h"
#include "types/types.h"

enum { BUILD_SLICE_BUCKETS = 16, BUILD_SLICE_BYTES = 8 * KIB, FREE_SLICE_LEAVES = 256 };

static size_t size_for(size_t column_count)
{
    return sizeof(struct table_fragment) + column_count * sizeof(struct baton_wire_slot);
}

static uint64_t column_checksum(const struct schema *schema)
{
    return XXH3_64bits(schema->columns, schema->table.column_count * sizeof *schema->columns);
}

static void keep_indexes(struct fragment *fragment, const struct row *old_row, const struct row *new_row)
{
    struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        ordered_index_replace(&index->tree, old_row, new_row);
}

static bool free_index_slice(struct partition *partition, struct garbage *garbage)
{
    struct table_index *index = CONTAINER_OF(garbage, struct table_index, garbage);
    if (ordered_index_dismantle(&index->tree, FREE_SLICE_LEAVES))
        return true;
    arena_free(&partition->arena, index, sizeof *index);
    return false;
}

/* Drops the indexes that the schema lacks; with NULL, all. */
static void drop_indexes(struct partition *partition, struct table_fragment *typed,
                         const struct schema *schema)
{
    for (struct table_index *index = SLIST_FIRST(&typed->indexes), *next; index; index = next) {
        next = SLIST_NEXT(index, link);
        if (schema && schema_index_with_id(schema, index->definition.id))
            continue;
        if (index->loader)
            index_loader_destroy(index->loader);
        if (index->fragment)
            SLIST_REMOVE(&partition->unbuilt, index, table_index, in_unbuilt);
        SLIST_REMOVE(&typed->indexes, index, table_index, link);
        index->garbage.free_slice = free_index_slice;
        partition_discard(partition, &index->garbage);
    }
}

static void on_drop(struct partition *partition, struct fragment *fragment)
{
    drop_indexes(partition, fragment->typed, NULL);
    arena_retire(&partition->arena, fragment->typed, size_for(fragment->typed->layout.column_count));
}

/* The position is the index's place in the list, and below that the path in its tree. */
static bool compact_slice(struct fragment *fragment, uint64_t *position)
{
    uint64_t place = *position >> ORDERED_INDEX_PATH_BITS,
             path = *position - (place << ORDERED_INDEX_PATH_BITS);
    struct table_index *index = SLIST_FIRST(&fragment->typed->indexes);
    for (uint64_t i = 0; index && i < place; i++)
        index = SLIST_NEXT(index, link);
    if (!index)
        return false;
    bool has_more = ordered_index_compact(&index->tree, &path);
    *position = has_more ? place << ORDERED_INDEX_PATH_BITS | path : (place + 1) << ORDERED_INDEX_PATH_BITS;
    return true;
}

static void link_index(struct table_fragment *typed, struct table_index *index, struct arena *arena,
                       const struct baton_wire_index *definition)
{
    *index =
        (struct table_index){.tree.arena = arena, .definition = *definition, .built_until = HASH_INDEX_END};
    sort_order_init(&index->tree.order, &typed->layout, definition);
    SLIST_INSERT_HEAD(&typed->indexes, index, link);
}

static struct table_index *add_index(struct partition *partition, struct fragment *fragment,
                                     const struct baton_wire_index *definition)
{
    struct table_index *index = arena_allocate_always(&partition->arena, sizeof *index);
    link_index(fragment->typed, index, &partition->arena, definition);
    fragment->on_change = keep_indexes;
    fragment->typed->added_indexes++;
    return index;
}

/* It is one allocation: the fragment, its indexes, and then its layout. */
static struct fragment *create_blank(const struct schema *schema, uint32_t hidden_index)
{
    const struct baton_wire_table *table = &schema->table;
    struct fragment *blank = memory_need(sizeof *blank + table->index_count * sizeof(struct table_index) +
                                         size_for(table->column_count));
    struct table_index *indexes = (void *)(blank + 1);
    struct table_fragment *typed = blank->typed = (void *)(indexes + table->index_count);
    hash_index_init_blank(&blank->rows);
    blank->table = table->id;
    blank->is_temporary = table->flags & BATON_TABLE_TEMPORARY;
    baton_wire_layout_init(&typed->layout, typed->slots, schema->columns, table->column_count);
    typed->column_checksum = column_checksum(schema);
    for (size_t i = 0; i < table->index_count; i++) {
        link_index(typed, &indexes[i], NULL, &schema->indexes[i]);
        indexes[i].is_hidden = schema->indexes[i].id == hidden_index;
    }
    return blank;
}

OFF_PATH struct fragment *table_fragment_add(struct partition *partition, const struct fragment *blank,
                                             bool must)
{
    size_t size = size_for(blank->typed->layout.column_count);
    if (!must && !partition_make_room(partition, sizeof *blank + size))
        return NULL;
    struct table_fragment *typed = memcpy(arena_allocate_always(&partition->arena, size), blank->typed, size);
    typed->layout.slots = typed->slots;
    SLIST_INIT(&typed->indexes);
    /* A query thread reads `typed` only once it has found a row, and the first row is published later. */
    struct fragment *fragment = partition_add_fragment(partition, blank->table);
    fragment->typed = typed;
    fragment->on_drop = on_drop;
    fragment->compact_slice = compact_slice;
    fragment->is_temporary = blank->is_temporary;
    const struct table_index *pattern;
    SLIST_FOREACH (pattern, &blank->typed->indexes, link)
        add_index(partition, fragment, &pattern->definition)->is_hidden = pattern->is_hidden;
    return fragment;
}

static struct table_index *index_with_id(const struct table_fragment *typed, uint32_t id)
{
    struct table_index *index;
    SLIST_FOREACH (index, &typed->indexes, link)
        if (index->definition.id == id)
            break;
    return index;
}

static void measure_indexes(struct partition *partition, const struct fragment *fragment)
{
    size_t bytes = hash_index_bytes(&fragment->rows);
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        bytes += index->tree.bytes;
    counter_set(&partition->table_sizes[fragment->table % TABLE_SLOTS].index_bytes, bytes);
}

static void redefine(struct partition *partition, struct fragment *fragment, const struct schema *schema,
                     uint32_t hidden_index)
{
    drop_indexes(partition, fragment->typed, schema);
    for (size_t i = 0; i < schema->table.index_count; i++) {
        struct table_index *index = index_with_id(fragment->typed, schema->indexes[i].id);
        if (!index) {
            index = add_index(partition, fragment, &schema->indexes[i]);
            index->built_until = 0;
            index->fragment = fragment;
            SLIST_INSERT_HEAD(&partition->unbuilt, index, in_unbuilt);
        }
        index->is_hidden = index->definition.id == hidden_index;
    }
    if (schema->table.index_count == 0)
        fragment->on_change = NULL;
    measure_indexes(partition, fragment);
}

void table_fragment_define(struct partition *first, const struct schema *schema, uint32_t hidden_index)
{
    struct fragment *blank = create_blank(schema, hidden_index);
    struct partition *partition = first;
    do {
        partition_set_blank(partition, blank);
        struct fragment *fragment = partition_fragment(partition, schema->table.id);
        if (fragment)
            redefine(partition, fragment, schema, hidden_index);
    } while ((partition = partition->sibling) != first);
}

void table_fragment_drop(struct partition *first, uint32_t table)
{
    struct partition *partition = first;
    do
        partition_drop_table(partition, table);
    while ((partition = partition->sibling) != first);
}

void table_fragment_measure_indexes(struct partition *partition)
{
    for (unsigned slot = DATABASE_COUNT; slot < partition->slot_limit; slot++) {
        const struct fragment *fragment = atomic_load(&partition->fragments[slot]);
        if (fragment)
            measure_indexes(partition, fragment);
    }
}

static void end_build(struct partition *partition, struct table_index *index)
{
    SLIST_REMOVE_HEAD(&partition->unbuilt, in_unbuilt);
    measure_indexes(partition, index->fragment);
    index->fragment = NULL;
}

static bool put_in_tree(void *tree, struct row *row)
{
    ordered_index_put(tree, row);
    return false;
}

int table_fragment_build(struct partition *partition)
{
    struct table_index *index = SLIST_FIRST(&partition->unbuilt);
    int status = BATON_OK;
    if (arena_has_room(&partition->arena, BUILD_SLICE_BYTES) ||
        (!partition->is_freeing && partition_make_room(partition, BUILD_SLICE_BYTES)))
        index->built_until = hash_index_walk(&index->fragment->rows, index->built_until, HASH_INDEX_END,
                                             BUILD_SLICE_BUCKETS, put_in_tree, &index->tree);
    else if (!partition_free_owners_garbage(partition))
        status = BATON_DATA_MEMORY_FULL;
    if (status == BATON_OK && index->built_until < HASH_INDEX_END)
        return TABLE_FRAGMENT_BUILDING;
    end_build(partition, index);
    return status;
}

void table_fragment_load(struct partition *partition)
{
    struct table_index *index = SLIST_FIRST(&partition->unbuilt);
    if (!index->loader)
        index->loader = index_loader_create(&index->tree, &index->fragment->rows);
    if (index_loader_run_slice(index->loader))
        return;
    index_loader_destroy(index->loader);
    index->loader = NULL;
    index->built_until = HASH_INDEX_END;
    end_build(partition, index);
}

size_t table_fragment_foresee(const struct fragment *fragment, const struct row *old_row,
                              const struct row *new_row)
{
    size_t bytes = 0;
    struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        if (!old_row || sort_order_compare_rows(&index->tree.order, old_row, new_row) != 0)
            bytes += ordered_index_foresee(&index->tree, new_row, fragment->typed->round);
    return bytes;
}

bool table_fragment_would_move(const struct fragment *fragment, const struct row *row, struct bytes value)
{
    const struct baton_wire_layout *layout = &fragment->typed->layout;
    struct tuple changed = {layout, row_key(row).data, value.data};
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        if (sort_order_compare_tuples(&index->tree.order, tuple_of_row(layout, row), changed) != 0)
            return true;
    return false;
}

bool table_fragment_suits(const struct partition *partition, const struct schema *schema)
{
    const struct fragment *blank = partition_blank(partition, schema->table.id);
    return !blank || blank->typed->column_checksum == column_checksum(schema);
}

const struct table_index *table_fragment_index(const struct fragment *fragment, const char *name)
{
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        if (index->built_until == HASH_INDEX_END && !index->is_hidden &&
            strcasecmp(index->definition.name, name) == 0)
            return index;
    return NULL;
}

bool table_fragment_accepts(const struct fragment *fragment, const struct change *change,
                            size_t *partition_key_length)
{
    const struct baton_wire_layout *layout = &fragment->typed->layout;
    if (!baton_wire_key_is_exact(layout, change->key.data, change->key.length))
        return false;
    *partition_key_length = baton_wire_tuple_length(layout, BATON_WIRE_PARTITION_TUPLE, change->key.data);
    return change->type == CHANGE_DELETE ||
           (change->type == CHANGE_PUT && change->kind == ROW_TUPLE && !change->is_large &&
            change->deadline_ms == NO_DEADLINE &&
            baton_wire_tuple_is_exact(layout, BATON_WIRE_VALUE_TUPLE, change->value.data,
                                      change->value.length));
}
