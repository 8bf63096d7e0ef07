#include "store/heap_pool.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"
#include "machine/mapping_limit.h"

/* A pair is for at least 32 MiB, or 512 MiB where jemalloc's pages are of 64 KiB. */
enum { PAGES_FOR_A_PAIR_MIN = 8192, PAIRS_MAX = 256, MAPPING_LIMIT_SHARE = 8 };

/* A trial is for whole pages, since a free block of one size is of no use to the others. */
#define TRIAL_EXTRA_BYTES (256 * KIB)

void heap_pool_init(struct heap_pool *pool, size_t data_memory, unsigned partition_count)
{
    /* A heap also maps some mebibytes that it never uses. */
    size_t bytes = MIN(data_memory, mapping_limit_bytes() / MAPPING_LIMIT_SHARE);
    /* A power of two, so that in most layouts the sharers of a pair have one owner. */
    unsigned count = 1;
    while (count < PAIRS_MAX && bytes / count / 2 >= PAGES_FOR_A_PAIR_MIN * heap_page_bytes())
        count *= 2;
    count = MIN(count, partition_count);
    *pool = (struct heap_pool){.pairs = memory_need_aligned(count * sizeof *pool->pairs),
                               .pair_count = count,
                               .partition_count = partition_count,
                               .spare_bytes = mapping_limit_spare_bytes()};
    heap_pool_expect(pool, data_memory);
    for (unsigned i = 0; i < count; i++)
        pool->pairs[i] = (struct heap_pair){.small_flags = heap_create(HEAP_HUGE_PAGES),
                                            .large_flags = heap_create(HEAP_SMALL_PAGES),
                                            .sharers = howmany(partition_count - i, count)};
    /* Only now, since jemalloc learns the names of all new arenas in one slow step. */
    for (struct heap_pair *pair = pool->pairs; pair < pool->pairs + count; pair++) {
        pair->small_gauge = heap_find_gauge(pair->small_flags);
        pair->large_gauge = heap_find_gauge(pair->large_flags);
    }
}

void heap_pool_expect(struct heap_pool *pool, size_t data_memory)
{
    pool->expected_bytes = MIN(data_memory, mapping_limit_bytes() / 2);
}

void heap_pool_hand_on(const struct heap_pool *pool)
{
    for (const struct heap_pair *pair = pool->pairs; pair < pool->pairs + pool->pair_count; pair++) {
        heap_hand_on(pair->small_flags, HEAP_HUGE_PAGES);
        heap_hand_on(pair->large_flags, HEAP_SMALL_PAGES);
    }
}

void heap_pool_destroy(struct heap_pool *pool)
{
    free(pool->pairs);
}

/* jemalloc joins free pages into longer runs only as it purges them. */
static void *allocate_or_purge(size_t size, int flags)
{
    void *memory = heap_allocate(size, flags);
    if (memory)
        return memory;
    heap_purge(flags);
    return heap_allocate(size, flags);
}

static void *allocate_anywhere(const struct heap_pool *pool, size_t size)
{
    void *memory = NULL;
    for (unsigned i = 0; i < pool->pair_count && !memory; i++)
        if (!(memory = allocate_or_purge(size, pool->pairs[i].large_flags)))
            memory = allocate_or_purge(size, pool->pairs[i].small_flags);
    return memory;
}

static void note_refusal(struct heap_pool *pool)
{
    atomic_store(&pool->was_refused, true);
    memory_warn_of_shortage();
}

OFF_PATH void *heap_pool_scavenge(struct heap_pool *pool, size_t size)
{
    note_refusal(pool);
    return allocate_anywhere(pool, size);
}

void heap_pool_note_large_block(struct heap_pool *pool, size_t size)
{
    size_t largest = atomic_load_explicit(&pool->largest_bytes, memory_order_relaxed);
    while (largest < size && !atomic_compare_exchange_weak(&pool->largest_bytes, &largest, size)) {
    }
}

/* A start reads a value into a buffer of up to twice its size. */
bool heap_pool_allows_growth_to(struct heap_pool *pool, size_t length)
{
    size_t length_max = pool->spare_bytes / 2;
    if (length > length_max && !atomic_exchange(&pool->has_stopped_growth, true))
        log_warning("a string may not grow past %s, since a checkpoint or a start would have no room for it; "
                    "raise `ulimit -v` and `ulimit -d`",
                    units_describe_bytes(length_max).text);
    return length <= length_max;
}

bool heap_pool_has_room(struct heap_pool *pool, size_t size)
{
    if (likely(!heap_pool_was_refused(pool)) &&
        (size < MEMORY_TRIAL_BYTES_MIN || size <= heap_mappable_bytes()))
        return true;
    void *trial = allocate_anywhere(pool, size + TRIAL_EXTRA_BYTES);
    if (trial)
        heap_free(trial, size + TRIAL_EXTRA_BYTES, pool->pairs[0].large_flags);
    else
        note_refusal(pool);
    return trial;
}
