/* The heaps that hold a store's rows. A heap costs memory however little it holds: a page that is being
 * filled for each size of block, and part of a huge page. So a partition has heaps of its own only if its
 * share of DataMemory is large beside that, and else shares them with others. Any thread. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "base/bytes.h"
#include "base/hints.h"
#include "store/heap.h"

struct heap_pair {
    /* For mallocx(), with no cache. See large_block.h for which is which. */
    alignas(CACHE_LINE_BYTES) int small_flags;
    int large_flags;
    heap_gauge *small_gauge, *large_gauge;
    unsigned sharers;
    _Atomic size_t block_bytes; /* as the sharers last reported them */
    _Atomic size_t moved_bytes; /* by their compactions, ever */
};

struct heap_pool {
    struct heap_pair *pairs;
    unsigned pair_count, partition_count;
    size_t expected_bytes; /* DataMemory, or less if that much could never be mapped */
    size_t spare_bytes;    /* what a mapping limit keeps back for a copy of a value, if there is one */
    atomic_bool was_refused;
    atomic_bool has_stopped_growth;
    _Atomic size_t largest_bytes; /* of all large blocks, ever */
};

void heap_pool_init(struct heap_pool *pool, size_t data_memory, unsigned partition_count);
void heap_pool_expect(struct heap_pool *pool, size_t data_memory);
/* Before its store is destroyed, if the process will make another. */
void heap_pool_hand_on(const struct heap_pool *pool);
void heap_pool_destroy(struct heap_pool *pool);

static inline struct heap_pair *heap_pool_pair(const struct heap_pool *pool, unsigned partition)
{
    return &pool->pairs[partition % pool->pair_count];
}

/* For a block that its own heap could not map: a free place in any other. NULL if there is none. */
void *heap_pool_scavenge(struct heap_pool *pool, size_t size);
/* Whether the system would give that much for rows now. */
bool heap_pool_has_room(struct heap_pool *pool, size_t size);

void heap_pool_note_large_block(struct heap_pool *pool, size_t size);
/* Whether a string may grow to that length in place, as by APPEND. Under a mapping limit, a checkpoint and a
 * start need room to copy it. A value that comes whole has shown that there is such room, but one that grows
 * has not. */
bool heap_pool_allows_growth_to(struct heap_pool *pool, size_t length);

/* Whether the system has ever refused memory for rows. From then on, room that one writer has found may be
 * gone before it is used. */
static inline bool heap_pool_was_refused(const struct heap_pool *pool)
{
    return atomic_load_explicit(&pool->was_refused, memory_order_relaxed);
}
