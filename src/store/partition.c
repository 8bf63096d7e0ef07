#include "store/partition.h"

#include <baton/wire.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/require.h"
#include "store/table_fragment.h"

enum { FREE_SLICE_BUCKETS = 128 };

/* An index that nobody can reach any more, whose rows are freed a slice at a time. */
struct doomed_index {
    STAILQ_ENTRY(doomed_index) link;
    struct hash_index rows;
    uint64_t position;
};

struct partition *partition_create(unsigned number, unsigned partition_count, struct quota *data_memory,
                                   const struct key_hasher *hasher)
{
    struct partition *partition = memory_need_aligned(sizeof *partition);
    partition->number = number;
    arena_init(&partition->arena, data_memory, partition_count);
    hash_index_init(&partition->kv.rows, &partition->arena, hasher);
    expiry_reset(&partition->expiry);
    STAILQ_INIT(&partition->doomed);
    atomic_init(&partition->fragments[BATON_TABLE_KV], &partition->kv);
    partition->slot_limit = 1;
    return partition;
}

struct fragment *partition_add_fragment(struct partition *partition, uint32_t table)
{
    unsigned slot = table % TABLE_SLOTS;
    require(!atomic_load(&partition->fragments[slot]));
    struct fragment *fragment = arena_allocate_always(&partition->arena, sizeof *fragment);
    *fragment = (struct fragment){.table = table};
    hash_index_init(&fragment->rows, &partition->arena, partition->kv.rows.hasher);
    fragment->rows.tally = &partition->typed_rows;
    atomic_store_explicit(&partition->fragments[slot], fragment, memory_order_release);
    partition->slot_limit = MAX(partition->slot_limit, slot + 1);
    return fragment;
}

static void doom_rows(struct partition *partition, struct hash_index *rows)
{
    struct doomed_index *doomed = memory_need(sizeof *doomed);
    hash_index_hand_over(rows, &doomed->rows);
    STAILQ_INSERT_TAIL(&partition->doomed, doomed, link);
}

void partition_drop_fragment(struct partition *partition, struct fragment *fragment)
{
    require(fragment != &partition->kv);
    atomic_store(&partition->fragments[fragment->table % TABLE_SLOTS], NULL);
    if (fragment->typed)
        table_fragment_drop(partition, fragment);
    doom_rows(partition, &fragment->rows);
    hash_index_destroy(&fragment->rows);
    arena_retire(&partition->arena, fragment, sizeof *fragment);
}

void partition_empty_kv(struct partition *partition)
{
    watches_touch_present(&partition->watches);
    doom_rows(partition, &partition->kv.rows);
    expiry_reset(&partition->expiry);
    partition->kv_generation++;
}

void partition_discard_row(struct partition *partition, struct row *row)
{
    if (unlikely(row->kind == ROW_LARGE_MAP)) {
        struct large_map *map = row_large_map(row);
        doom_rows(partition, &map->fields);
        hash_index_destroy(&map->fields);
        arena_free(&partition->arena, map, sizeof *map);
    }
    arena_retire(&partition->arena, row, row_size(row));
}

static bool discard(void *partition, struct row *row)
{
    partition_discard_row(partition, row);
    return true;
}

OFF_PATH bool partition_free_dropped(struct partition *partition)
{
    struct doomed_index *doomed = STAILQ_FIRST(&partition->doomed);
    if (!doomed)
        return table_fragment_free_dropped(partition);
    doomed->position = hash_index_walk(&doomed->rows, doomed->position, HASH_INDEX_END, FREE_SLICE_BUCKETS,
                                       discard, partition);
    if (doomed->position == HASH_INDEX_END) {
        STAILQ_REMOVE_HEAD(&partition->doomed, link);
        hash_index_destroy(&doomed->rows);
        free(doomed);
    }
    return true;
}

bool partition_tidy(struct partition *partition)
{
    if (partition_free_dropped(partition))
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
    for (unsigned slot = 1; slot < partition->slot_limit; slot++)
        if (atomic_load(&partition->fragments[slot]))
            partition_drop_fragment(partition, atomic_load(&partition->fragments[slot]));
    doom_rows(partition, &partition->kv.rows);
    while (partition_free_dropped(partition)) {
    }
    hash_index_destroy(&partition->kv.rows);
    watches_destroy(&partition->watches);
    arena_destroy(&partition->arena);
    free(partition);
}
