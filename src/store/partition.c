#include "store/partition.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/require.h"
#include "store/store.h"

enum { FREE_SLICE_BUCKETS = 128 };

struct dropped_rows {
    struct garbage garbage;
    struct hash_index rows;
    uint64_t position;
};

struct dropped_body {
    struct garbage garbage;
    const struct row_type *type;
    void *body;
    uint64_t position;
};

static void init_fragment(struct partition *partition, struct fragment *fragment, uint32_t table)
{
    unsigned slot = table_slot(table);
    require(!atomic_load(&partition->fragments[slot]));
    *fragment = (struct fragment){.table = table};
    hash_index_init(&fragment->rows, &partition->arena, &partition->store->hasher);
    fragment->rows.tally = fragment == &partition->kv ? NULL : &partition->other_rows;
    if (table_is_database(table))
        expiry_reset(fragment->expiry = memory_need(sizeof *fragment->expiry));
    atomic_store_explicit(&partition->fragments[slot], fragment, memory_order_release);
    partition->slot_limit = MAX(partition->slot_limit, slot + 1);
}

struct partition *partition_create(struct store *store, unsigned number)
{
    struct partition *partition = memory_need_aligned(sizeof *partition);
    partition->store = store;
    partition->number = number;
    partition->sibling = partition;
    arena_init(&partition->arena, &store->memory, &store->heaps, number);
    STAILQ_INIT(&partition->garbage);
    for (unsigned database = 0; database < DATABASE_COUNT; database++)
        partition->logged_names[database].table = database_table(database);
    init_fragment(partition, &partition->kv, database_table(0));
    return partition;
}

OFF_PATH struct fragment *partition_add_fragment(struct partition *partition, uint32_t table)
{
    struct fragment *fragment = arena_allocate_always(&partition->arena, sizeof *fragment);
    init_fragment(partition, fragment, table);
    return fragment;
}

OFF_PATH void partition_tell_observers(struct partition *partition, const struct key_name *name,
                                       struct key_state before, const struct row *after)
{
    watches_touch(&partition->watches, name);
    if (before.is_present && after && before.kind == after->kind && before.deadline_ms == row_deadline(after))
        return;
    struct key_snapshot *snapshot;
    LIST_FOREACH (snapshot, &partition->snapshots, in_partition)
        key_snapshot_note(snapshot, name, before);
}

static size_t block_size_of(const struct row *row)
{
    return row ? arena_block_size(row_size(row)) : 0;
}

NOT_INLINED void partition_note_change_of_table(struct partition *partition, struct fragment *fragment,
                                                const struct row *old_row, const struct row *new_row)
{
    struct table_size *size = &partition->table_sizes[fragment->table % TABLE_SLOTS];
    counter_add(&size->rows, (uint64_t)((new_row != NULL) - (old_row != NULL)));
    counter_add(&size->row_bytes, block_size_of(new_row) - block_size_of(old_row));
    if (fragment->on_change)
        fragment->on_change(fragment, old_row, new_row);
}

static void set_freeing(struct partition *partition, bool is_freeing)
{
    if (is_freeing != partition->is_freeing)
        atomic_fetch_add(&partition->store->freeing_count, is_freeing ? 1U : -1U);
    partition->is_freeing = is_freeing;
}

void partition_discard(struct partition *partition, struct garbage *garbage)
{
    STAILQ_INSERT_TAIL(&partition->garbage, garbage, link);
    set_freeing(partition, true);
}

static bool free_body_slice(struct partition *partition, struct garbage *garbage)
{
    (void)partition;
    struct dropped_body *dropped = CONTAINER_OF(garbage, struct dropped_body, garbage);
    dropped->position = dropped->type->free_slice(dropped->body, dropped->position);
    if (dropped->position != ROW_SLICES_END)
        return true;
    free(dropped);
    return false;
}

OFF_PATH static void discard_body(struct partition *partition, const struct row *row)
{
    struct dropped_body *dropped = memory_need(sizeof *dropped);
    *dropped = (struct dropped_body){.garbage.free_slice = free_body_slice,
                                     .type = partition->store->types[row->kind],
                                     .body = row_body(row)};
    partition_discard(partition, &dropped->garbage);
}

void partition_discard_row(struct partition *partition, struct row *row)
{
    if (unlikely(row->is_large))
        discard_body(partition, row);
    arena_retire(&partition->arena, row, row_size(row));
}

static bool take_row(void *partition, struct row *row)
{
    partition_discard_row(partition, row);
    return true;
}

static bool free_rows_slice(struct partition *partition, struct garbage *garbage)
{
    struct dropped_rows *dropped = CONTAINER_OF(garbage, struct dropped_rows, garbage);
    dropped->position = hash_index_walk(&dropped->rows, dropped->position, HASH_INDEX_END, FREE_SLICE_BUCKETS,
                                        take_row, partition);
    if (dropped->position < HASH_INDEX_END)
        return true;
    hash_index_destroy(&dropped->rows);
    free(dropped);
    return false;
}

static void discard_rows(struct partition *partition, struct hash_index *rows)
{
    struct dropped_rows *dropped = memory_need(sizeof *dropped);
    dropped->garbage.free_slice = free_rows_slice;
    hash_index_hand_over(rows, &dropped->rows);
    partition_discard(partition, &dropped->garbage);
}

static void drop_fragment(struct partition *partition, struct fragment *fragment)
{
    atomic_store(&partition->fragments[table_slot(fragment->table)], NULL);
    if (fragment->on_drop)
        fragment->on_drop(partition, fragment);
    discard_rows(partition, &fragment->rows);
    hash_index_destroy(&fragment->rows);
    free(fragment->expiry);
    if (fragment != &partition->kv)
        arena_retire(&partition->arena, fragment, sizeof *fragment);
}

static void replace_blank(struct partition *partition, unsigned slot, struct fragment *blank)
{
    struct fragment *old_blank = partition->blanks[slot];
    partition->blanks[slot] = blank;
    if (old_blank && atomic_fetch_sub(&old_blank->sharers, 1) == 1)
        free(old_blank);
}

void partition_set_blank(struct partition *partition, struct fragment *blank)
{
    atomic_fetch_add(&blank->sharers, 1);
    replace_blank(partition, blank->table % TABLE_SLOTS, blank);
}

void partition_drop_table(struct partition *partition, uint32_t table)
{
    require(!table_is_database(table));
    struct fragment *fragment = partition_fragment(partition, table);
    if (fragment)
        drop_fragment(partition, fragment);
    struct table_size *size = &partition->table_sizes[table % TABLE_SLOTS];
    counter_set(&size->rows, 0);
    counter_set(&size->row_bytes, 0);
    counter_set(&size->index_bytes, 0);
    replace_blank(partition, table % TABLE_SLOTS, NULL);
}

void partition_empty_database(struct partition *partition, unsigned database, uint32_t generation)
{
    uint32_t table = database_table(database);
    partition->logged_names[database].generation = generation;
    watches_touch_present(&partition->watches, table);
    struct key_snapshot *snapshot;
    LIST_FOREACH (snapshot, &partition->snapshots, in_partition)
        snapshot->was_emptied |= snapshot->table == table;

    struct fragment *fragment = partition_fragment(partition, table);
    if (!fragment)
        return;
    discard_rows(partition, &fragment->rows);
    expiry_reset(fragment->expiry);
    if (partition->ledger && fragment == &partition->kv)
        slot_ledger_clear(partition);
}

OFF_PATH bool partition_free_garbage(struct partition *partition)
{
    struct garbage *garbage = STAILQ_FIRST(&partition->garbage);
    if (!garbage)
        return false;
    STAILQ_REMOVE_HEAD(&partition->garbage, link);
    if (garbage->free_slice(partition, garbage))
        STAILQ_INSERT_TAIL(&partition->garbage, garbage, link);
    progress_show();
    if (STAILQ_EMPTY(&partition->garbage)) {
        /* Its blocks lie all over the freed pages, which writes that wait for them may need in long runs. */
        arena_flush_cache(&partition->arena);
        set_freeing(partition, false);
    }
    return true;
}

OFF_PATH bool partition_free_owners_garbage(struct partition *partition)
{
    if (atomic_load_explicit(&partition->store->freeing_count, memory_order_relaxed) == 0)
        return false;
    struct partition *each = partition;
    while (!partition_free_garbage(each))
        if ((each = each->sibling) == partition)
            return false;
    return true;
}

bool partition_make_room(struct partition *partition, size_t bytes)
{
    while (!arena_has_room(&partition->arena, bytes))
        if (!partition_free_owners_garbage(partition))
            return eviction_covers(partition->store, bytes) &&
                   heap_pool_has_room(partition->arena.pool, bytes);
    return true;
}

bool partition_tidy(struct partition *partition)
{
    if (partition_free_garbage(partition))
        return true;
    for (unsigned slot = 0; slot < partition->slot_limit; slot++) {
        struct fragment *fragment = atomic_load(&partition->fragments[slot]);
        if (fragment && hash_index_tidy(&fragment->rows))
            return true;
    }
    return false;
}

void partition_destroy(struct partition *partition)
{
    partition->arena.readers = NULL;
    for (unsigned slot = 0; slot < partition->slot_limit; slot++)
        if (atomic_load(&partition->fragments[slot]))
            drop_fragment(partition, atomic_load(&partition->fragments[slot]));
    for (unsigned slot = 0; slot < TABLE_SLOTS; slot++)
        replace_blank(partition, slot, NULL);
    while (partition_free_garbage(partition)) {
    }
    buffer_free(&partition->unique_build.keys);
    free(partition->ledger);
    watches_destroy(&partition->watches);
    key_table_destroy(&partition->blocked_keys);
    arena_destroy(&partition->arena);
    free(partition);
}
