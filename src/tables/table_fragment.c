#include "tables/table_fragment.h"

#include <stdlib.h>
#include <strings.h>

#include "base/memory.h"
#include "tables/index_loader.h"
#include "tables/unique_entries.h"

enum { BUILD_SLICE_BUCKETS = 16, BUILD_SLICE_BYTES = 8 * KIB, FREE_SLICE_LEAVES = 256 };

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

/* Query threads may still be reading the old format, so it is retired. With NULL, the pointer stays for them
 * too. */
static void set_format(struct partition *partition, struct table_fragment *typed,
                       const struct table_format *original)
{
    struct table_format *old_format = atomic_load_explicit(&typed->format, memory_order_relaxed);
    if (original) {
        void *memory = arena_allocate_always(&partition->arena, table_format_copy_size(original));
        atomic_store_explicit(&typed->format, table_format_copy(memory, original), memory_order_release);
    }
    if (old_format)
        arena_retire(&partition->arena, old_format, table_format_copy_size(old_format));
}

static void on_drop(struct partition *partition, struct fragment *fragment)
{
    drop_indexes(partition, fragment->typed, NULL);
    set_format(partition, fragment->typed, NULL);
    arena_retire(&partition->arena, fragment->typed, sizeof *fragment->typed);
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

/* Its columns may have other numbers by now, but its order stays. */
static void define_index(const struct fragment *fragment, struct table_index *index,
                         const struct baton_wire_index *definition)
{
    index->definition = *definition;
    sort_order_init(&index->tree.order, table_fragment_format(fragment), definition);
}

static void link_index(struct fragment *fragment, struct table_index *index, struct arena *arena,
                       const struct baton_wire_index *definition)
{
    *index = (struct table_index){.tree.arena = arena, .built_until = HASH_INDEX_END};
    define_index(fragment, index, definition);
    SLIST_INSERT_HEAD(&fragment->typed->indexes, index, link);
}

static struct table_index *add_index(struct partition *partition, struct fragment *fragment,
                                     const struct baton_wire_index *definition)
{
    struct table_index *index = arena_allocate_always(&partition->arena, sizeof *index);
    link_index(fragment, index, &partition->arena, definition);
    fragment->on_change = keep_indexes;
    fragment->typed->added_indexes++;
    return index;
}

/* It is one allocation: the fragment, what it has as a typed one, its indexes, and then its format. */
static struct fragment *create_blank(const struct schema *schema)
{
    const struct baton_wire_table *table = &schema->table;
    struct fragment *blank =
        memory_need(sizeof *blank + sizeof *blank->typed + table->index_count * sizeof(struct table_index) +
                    table_format_measure(schema));
    blank->typed = (void *)(blank + 1);
    struct table_index *indexes = (void *)(blank->typed + 1);
    hash_index_init_blank(&blank->rows);
    blank->table = schema_stored_id(schema);
    blank->is_temporary = table->flags & BATON_TABLE_TEMPORARY;
    atomic_init(&blank->typed->format, table_format_init(indexes + table->index_count, schema));
    for (size_t i = 0; i < table->index_count; i++)
        if (!index_is_unique(&schema->indexes[i]))
            link_index(blank, &indexes[i], NULL, &schema->indexes[i]);
    return blank;
}

OFF_PATH struct fragment *table_fragment_add(struct partition *partition, const struct fragment *blank,
                                             bool must)
{
    const struct table_format *format = table_fragment_format(blank);
    if (!must && !partition_make_room(partition,
                                      sizeof *blank + sizeof *blank->typed + table_format_copy_size(format)))
        return NULL;
    struct table_fragment *typed =
        memset(arena_allocate_always(&partition->arena, sizeof *typed), 0, sizeof *typed);
    set_format(partition, typed, format);
    /* A query thread reads these only once it has found a row, and the first row is published later. */
    struct fragment *fragment = partition_add_fragment(partition, blank->table);
    fragment->typed = typed;
    fragment->on_drop = on_drop;
    fragment->compact_slice = compact_slice;
    fragment->is_temporary = blank->is_temporary;
    if (format->ttl.has_ttl)
        expiry_reset(fragment->expiry = memory_need(sizeof *fragment->expiry));
    const struct table_index *pattern;
    SLIST_FOREACH (pattern, &blank->typed->indexes, link)
        add_index(partition, fragment, &pattern->definition);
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

const struct table_index *table_fragment_index_with_id(const struct fragment *fragment, uint32_t id)
{
    return index_with_id(fragment->typed, id);
}

static void measure_indexes(struct partition *partition, const struct fragment *fragment)
{
    size_t bytes = hash_index_bytes(&fragment->rows);
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        bytes += index->tree.bytes;
    counter_set(&partition->table_sizes[fragment->table % TABLE_SLOTS].index_bytes, bytes);
}

static void redefine(struct partition *partition, struct fragment *fragment, const struct fragment *blank,
                     const struct schema *schema)
{
    drop_indexes(partition, fragment->typed, schema);
    set_format(partition, fragment->typed, table_fragment_format(blank));
    const struct table_index *pattern;
    SLIST_FOREACH (pattern, &blank->typed->indexes, link) {
        struct table_index *index = index_with_id(fragment->typed, pattern->definition.id);
        if (index) {
            define_index(fragment, index, &pattern->definition);
            continue;
        }
        index = add_index(partition, fragment, &pattern->definition);
        index->built_until = 0;
        index->fragment = fragment;
        SLIST_INSERT_HEAD(&partition->unbuilt, index, in_unbuilt);
    }
    if (SLIST_EMPTY(&fragment->typed->indexes))
        fragment->on_change = NULL;
    measure_indexes(partition, fragment);
}

static void drop_everywhere(struct partition *first, uint32_t table)
{
    struct partition *partition = first;
    do
        partition_drop_table(partition, table);
    while ((partition = partition->sibling) != first);
}

/* Those of the unique indexes that the schema lacks; with NULL, all. */
static void drop_entries(struct partition *first, uint32_t table, const struct schema *schema)
{
    const struct fragment *blank = partition_blank(first, table);
    const struct table_format *format = blank ? table_fragment_format(blank) : NULL;
    for (size_t i = 0; format && i < format->unique_count; i++) {
        uint32_t id = format->uniques[i].definition.id;
        if (!(schema && schema_index_with_id(schema, id)) && partition_blank(first, id))
            drop_everywhere(first, id);
    }
}

void table_fragment_define(struct partition *first, const struct schema *schema)
{
    drop_entries(first, schema_stored_id(schema), schema);
    struct fragment *blank = create_blank(schema);
    struct partition *partition = first;
    do {
        struct fragment *fragment = partition_fragment(partition, blank->table);
        if (fragment)
            redefine(partition, fragment, blank, schema);
        partition_set_blank(partition, blank);
        require(partition->sibling);
    } while ((partition = partition->sibling) != first);
}

void table_fragment_define_entries(struct partition *first, const struct schema *schema)
{
    for (const struct baton_wire_index *index = schema->indexes;
         index < schema->indexes + schema->table.index_count; index++) {
        if (!index_is_unique(index) || partition_blank(first, index->id))
            continue;
        struct schema *entries = unique_entries_schema(schema, index);
        table_fragment_define(first, entries);
        free(entries);
    }
}

void table_fragment_drop(struct partition *first, uint32_t table)
{
    drop_entries(first, table, NULL);
    drop_everywhere(first, table);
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

int table_fragment_build(struct partition *partition, bool must)
{
    struct table_index *index = SLIST_FIRST(&partition->unbuilt);
    int status = BATON_OK;
    if (must || arena_has_room(&partition->arena, BUILD_SLICE_BYTES) ||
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

bool table_fragment_would_move(const struct fragment *fragment, struct tuple row, struct tuple changed)
{
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        if (sort_order_compare_tuples(&index->tree.order, row, changed) != 0)
            return true;
    return false;
}

const struct table_index *table_fragment_index(const struct fragment *fragment, const char *name)
{
    const struct table_index *index;
    SLIST_FOREACH (index, &fragment->typed->indexes, link)
        if (index->built_until == HASH_INDEX_END && !(index->definition.flags & INDEX_IS_UNBUILT) &&
            strcasecmp(index->definition.name, name) == 0)
            return index;
    return NULL;
}

enum value_verdict table_fragment_judge(const struct fragment *fragment, const struct change *change)
{
    const struct table_format *format = table_fragment_format(fragment);
    if (!baton_wire_key_is_exact(&format->layout, change->key.data, change->key.length))
        return VALUE_IS_MALFORMED;
    if (change->type == CHANGE_DELETE)
        return VALUE_IS_SOUND;
    if (change->type != CHANGE_PUT || change->is_large ||
        (change->deadline_ms != NO_DEADLINE && !format->ttl.has_ttl))
        return VALUE_IS_MALFORMED;
    return table_format_judge(format, change->kind, change->value);
}
