/* All partitions of a node, and what they have in common. Any thread may find a partition; only its owner
 * works on it. */
#pragma once

#include <stdalign.h>

#include "store/eviction.h"
#include "store/partition.h"
#include "store/row_type.h"

struct store {
    struct partition **partitions;
    unsigned partition_count;
    bool is_sharded;                     /* so it has only database 0 */
    const struct row_type *const *types; /* by kind */
    struct key_hasher hasher;
    struct heap_pool heaps;
    struct eviction eviction;

    alignas(CACHE_LINE_BYTES) struct quota memory; /* DataMemory */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t peak_bytes;
    alignas(CACHE_LINE_BYTES) atomic_uint freeing_count; /* partitions with memory that awaits freeing */
};

void store_init(struct store *store, unsigned partition_count, size_t memory_limit,
                const struct key_hasher *hasher, const struct row_type *const *types);
void store_destroy(struct store *store);

/* While no thread works on it. */
void store_set_limit(struct store *store, size_t memory_limit, enum eviction_policy policy);

/* Takes that much of DataMemory for blocks that may then not be refused. Any thread. */
bool store_set_aside(struct store *store, size_t bytes);

static inline struct partition *store_partition(const struct store *store, uint64_t hash)
{
    return store->partitions[key_hash_partition(hash, store->partition_count)];
}

/* With one of hash_index.h's two prefetches. For query threads too. */
static inline void store_prefetch(const struct store *store, uint32_t table, uint64_t hash,
                                  void (*prefetch)(const struct hash_index *index, uint64_t hash))
{
    const struct fragment *fragment = partition_fragment_in_slot(store_partition(store, hash), table);
    if (likely(fragment))
        prefetch(&fragment->rows, hash);
}

static inline struct key_name store_name_in_database(const struct store *store, unsigned database,
                                                     struct bytes key)
{
    return (struct key_name){database_table(database), key_hash_tagged(&store->hasher, key), key};
}

/* Of the keys that have a deadline; 0 if there is none. */
uint64_t store_mean_left_ms(const struct store *store, unsigned database, int64_t now_ms);

struct key_counts {
    uint64_t keys;
    uint64_t hidden;        /* besides those: see slot_ledger.h */
    uint64_t with_deadline; /* it may count hidden ones too */
};

/* Both read counters, so they include expired keys that the sweep hasn't reached. */
struct key_counts store_count_keys(const struct store *store, unsigned database);
uint64_t store_used_bytes(const struct store *store);

/* Returns the most that was in use at any call, this one too. */
uint64_t store_note_peak(struct store *store);
