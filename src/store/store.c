#include "store/store.h"

#include <stdlib.h>

#include "base/memory.h"

void store_init(struct store *store, unsigned partition_count, size_t memory_limit,
                const struct key_hasher *hasher, const struct row_type *const *types)
{
    *store = (struct store){.partitions = memory_need(partition_count * sizeof(struct partition *)),
                            .partition_count = partition_count,
                            .types = types,
                            .hasher = *hasher,
                            .memory.limit = memory_limit};
    heap_pool_init(&store->heaps, memory_limit, partition_count);
    for (unsigned i = 0; i < partition_count; i++)
        store->partitions[i] = partition_create(store, i);
}

void store_destroy(struct store *store)
{
    for (unsigned i = 0; i < store->partition_count; i++)
        partition_destroy(store->partitions[i]);
    free(store->partitions);
    heap_pool_destroy(&store->heaps);
}

void store_set_limit(struct store *store, size_t memory_limit, enum eviction_policy policy)
{
    store->memory.limit = memory_limit;
    heap_pool_expect(&store->heaps, memory_limit);
    for (unsigned i = 0; i < store->partition_count; i++)
        arena_fit_share(&store->partitions[i]->arena,
                        policy == EVICT_NOTHING ? SIZE_MAX : EVICTION_STEP_BYTES);
    eviction_set_policy(store, policy);
}

bool store_set_aside(struct store *store, size_t bytes)
{
    return !heap_pool_was_refused(&store->heaps) && heap_pool_has_room(&store->heaps, bytes) &&
           quota_take(&store->memory, bytes);
}

struct key_counts store_count_keys(const struct store *store, unsigned database)
{
    struct key_counts counts = {0};
    for (unsigned i = 0; i < store->partition_count; i++) {
        const struct fragment *fragment = partition_fragment(store->partitions[i], database_table(database));
        if (!fragment)
            continue;
        uint64_t rows = counter_get(&fragment->rows.count);
        uint64_t hidden = database == 0 ? counter_get(&store->partitions[i]->hidden_keys) : 0;
        counts.keys += rows - MIN(rows, hidden);
        counts.hidden += hidden;
        counts.with_deadline += counter_get(&fragment->expiry->count);
    }
    counts.with_deadline = MIN(counts.with_deadline, counts.keys);
    return counts;
}

uint64_t store_mean_left_ms(const struct store *store, unsigned database, int64_t now_ms)
{
    double sum_ms = 0;
    for (unsigned i = 0; i < store->partition_count; i++) {
        const struct fragment *fragment = partition_fragment(store->partitions[i], database_table(database));
        sum_ms += fragment ? expiry_sum_left_ms(fragment->expiry, now_ms) : 0;
    }
    uint64_t count = store_count_keys(store, database).with_deadline;
    return count && sum_ms > 0 ? (uint64_t)(sum_ms / (double)count) : 0;
}

uint64_t store_used_bytes(const struct store *store)
{
    uint64_t used_bytes = 0;
    for (unsigned i = 0; i < store->partition_count; i++)
        used_bytes += counter_get(&store->partitions[i]->arena.used_bytes);
    return used_bytes;
}

uint64_t store_note_peak(struct store *store)
{
    uint64_t peak = atomic_load(&store->peak_bytes);
    uint64_t used = quota_used(&store->memory) > peak ? store_used_bytes(store) : 0;
    while (used > peak && !atomic_compare_exchange_weak(&store->peak_bytes, &peak, used)) {
    }
    return MAX(used, peak);
}
