#include "store/arena.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "store/large_block.h"

#define GRANT_BYTES_MAX (64 * KIB)

/* A cache may keep a mebibyte or two of free blocks: too much for a partition with less than this. */
#define SHARE_FOR_A_CACHE_MIN (8 * MIB)

enum { GRANTS_FOR_EACH_SHARER = 64, TOLERATED_WASTE_SHARE = 32, RETIRED_SHARE = 8 };

/* What the system may be asked for, once a block's own heap has none. */
enum effort { OWN_HEAP_ONLY, ANY_HEAP, AT_ANY_COST };

OFF_PATH static void *allocate_elsewhere(const struct arena *arena, size_t size, enum effort effort)
{
    void *memory = effort == OWN_HEAP_ONLY ? NULL : heap_pool_scavenge(arena->pool, size);
    return memory || effort != AT_ANY_COST ? memory : memory_need(size);
}

OFF_PATH static void *acquire_large(const struct arena *arena, size_t size, enum effort effort)
{
    size += LARGE_BLOCK_HEADER_BYTES;
    struct large_block *block = heap_allocate(size, arena->heaps->large_flags);
    if (!block && !(block = allocate_elsewhere(arena, size, effort)))
        return NULL;
    heap_pool_note_large_block(arena->pool, size);
    *block = (struct large_block){.holders = 1, .size = size, .flags = arena->heaps->large_flags};
    return (char *)block + LARGE_BLOCK_HEADER_BYTES;
}

static void *acquire(const struct arena *arena, size_t size, int small_flags, enum effort effort)
{
    if (unlikely(large_block_is_for(size)))
        return acquire_large(arena, size, effort);
    void *memory = heap_allocate(size, small_flags);
    return likely(memory) ? memory : allocate_elsewhere(arena, size, effort);
}

OFF_PATH static void release_large(struct arena *arena, void *memory, size_t size)
{
    arena->released_large_bytes += size;
    large_block_release(large_block_of(memory));
}

static void release(void *context, void *memory, size_t size)
{
    struct arena *arena = context;
    if (likely(!large_block_is_for(size)))
        heap_free(memory, size, arena->cached_flags);
    else
        release_large(arena, memory, size);
}

void arena_init(struct arena *arena, struct quota *data_memory, struct heap_pool *pool, unsigned partition)
{
    size_t share = pool->expected_bytes / pool->partition_count;
    struct heap_pair *heaps = heap_pool_pair(pool, partition);
    *arena = (struct arena){
        .data_memory = data_memory,
        .pool = pool,
        .heaps = heaps,
        .cache = share >= SHARE_FOR_A_CACHE_MIN ? heap_create_cache() : HEAP_NO_CACHE,
    };
    arena->cached_flags = heap_with_cache(heaps->small_flags, arena->cache);
    retired_init(&arena->retired, share / RETIRED_SHARE, release, arena);
    arena_fit_share(arena, SIZE_MAX);
}

void arena_fit_share(struct arena *arena, size_t grant_bytes_max)
{
    size_t share = arena->pool->expected_bytes / arena->pool->partition_count;
    arena->grant_bytes = MIN(share / GRANTS_FOR_EACH_SHARER, MIN(grant_bytes_max, GRANT_BYTES_MAX));
    arena->tolerated_waste_bytes = MAX(share * arena->heaps->sharers / TOLERATED_WASTE_SHARE, MIB);
    retired_set_limit(&arena->retired, share / RETIRED_SHARE);
    quota_give(arena->data_memory, arena->spare_bytes);
    arena->spare_bytes = 0;
}

void arena_destroy(struct arena *arena)
{
    retired_destroy(&arena->retired);
    heap_destroy_cache(arena->cache);
    quota_give(arena->data_memory, arena->spare_bytes + counter_get(&arena->used_bytes));
}

size_t arena_block_size(size_t size)
{
    return heap_block_size(large_block_is_for(size) ? LARGE_BLOCK_HEADER_BYTES + size : size);
}

bool arena_can_resize(size_t old_size, size_t new_size)
{
    return arena_block_size(old_size) == arena_block_size(new_size) &&
           large_block_is_for(old_size) == large_block_is_for(new_size);
}

/* Tells the sharers of its heaps how much it holds. It does so whenever it deals with the quota, so their sum
 * is right to within a grant or two each. */
static void report(struct arena *arena)
{
    size_t bytes = counter_get(&arena->used_bytes) + arena->retired.bytes;
    atomic_fetch_add_explicit(&arena->heaps->block_bytes, bytes - arena->reported_bytes,
                              memory_order_relaxed);
    arena->reported_bytes = bytes;
}

OFF_PATH static bool top_up(struct arena *arena, size_t block_size)
{
    report(arena);
    size_t missing = block_size - arena->spare_bytes;
    size_t grant = missing + arena->grant_bytes;
    if (!quota_take(arena->data_memory, grant)) {
        grant = missing;
        if (!quota_take(arena->data_memory, grant))
            return false;
    }
    arena->spare_bytes += grant;
    return true;
}

static void *take(struct arena *arena, size_t size, size_t block_size, enum effort effort)
{
    void *memory = acquire(arena, size, arena->cached_flags, effort);
    if (likely(memory)) {
        arena->spare_bytes -= block_size;
        counter_add(&arena->used_bytes, block_size);
    }
    return memory;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size_t block_size = arena_block_size(size);
    if ((block_size > arena->spare_bytes && !top_up(arena, block_size)) || memory_fault_is_due())
        return NULL;
    return take(arena, size, block_size, ANY_HEAP);
}

static void *take_past_limit(struct arena *arena, size_t size, enum effort effort)
{
    size_t block_size = arena_block_size(size);
    if (block_size > arena->spare_bytes && !top_up(arena, block_size)) {
        quota_force(arena->data_memory, block_size - arena->spare_bytes);
        arena->spare_bytes = block_size;
    }
    return take(arena, size, block_size, effort);
}

void *arena_allocate_always(struct arena *arena, size_t size)
{
    return take_past_limit(arena, size, AT_ANY_COST);
}

void *arena_overdraw(struct arena *arena, size_t size)
{
    return take_past_limit(arena, size, ANY_HEAP);
}

static bool are_all_stranded;

void arena_strand_all_blocks(void)
{
    are_all_stranded = true;
}

/* A large block has its pages to itself, unless jemalloc's are large too. */
bool arena_is_stranded(const void *memory, size_t size)
{
    return are_all_stranded || heap_is_stranded(large_block_is_for(size) ? large_block_of(memory) : memory);
}

void *arena_copy(struct arena *arena, const void *memory, size_t size)
{
    void *copy = acquire(arena, size, arena->heaps->small_flags, OWN_HEAP_ONLY);
    if (!copy)
        return NULL;
    quota_force(arena->data_memory, arena_block_size(size));
    counter_add(&arena->used_bytes, arena_block_size(size));
    arena->moved_bytes += arena_block_size(size);
    return memcpy(copy, memory, size);
}

struct arena_pages arena_pages(const struct arena *arena)
{
    return (struct arena_pages){heap_active_bytes(arena->heaps->small_gauge),
                                heap_active_bytes(arena->heaps->large_gauge)};
}

void arena_purge(struct arena *arena)
{
    heap_purge(arena->heaps->small_flags);
    heap_purge(arena->heaps->large_flags);
}

static size_t bytes_of_all_sharers(const struct arena *arena)
{
    return atomic_load_explicit(&arena->heaps->block_bytes, memory_order_relaxed);
}

size_t arena_waste_bytes_in(struct arena *arena, struct arena_pages pages)
{
    report(arena);
    size_t active_bytes = pages.small_bytes + pages.large_bytes, block_bytes = bytes_of_all_sharers(arena);
    return active_bytes - MIN(active_bytes, block_bytes);
}

size_t arena_waste_bytes(struct arena *arena)
{
    return arena_waste_bytes_in(arena, arena_pages(arena));
}

size_t arena_share_of(const struct arena *arena, size_t bytes)
{
    return (size_t)((double)bytes * (double)(arena->reported_bytes + 1) /
                    (double)(bytes_of_all_sharers(arena) + 1));
}

bool arena_has_room(const struct arena *arena, size_t size)
{
    return (size <= arena->spare_bytes ||
            quota_used(arena->data_memory) + size - arena->spare_bytes <= arena->data_memory->limit) &&
           heap_pool_has_room(arena->pool, size);
}

OFF_PATH static void give_back(struct arena *arena, size_t kept_bytes)
{
    quota_give(arena->data_memory, arena->spare_bytes - kept_bytes);
    arena->spare_bytes = kept_bytes;
    report(arena);
}

static void uncount(struct arena *arena, size_t size)
{
    size_t block_size = arena_block_size(size);
    counter_subtract(&arena->used_bytes, block_size);
    arena->spare_bytes += block_size;
    /* Past the limit, nothing is kept back: an overdraft must be paid off, not spent again. */
    size_t kept = quota_used(arena->data_memory) > arena->data_memory->limit ? 0 : arena->grant_bytes;
    if (arena->spare_bytes > 2 * kept)
        give_back(arena, kept);
}

void arena_free(struct arena *arena, void *memory, size_t size)
{
    uncount(arena, size);
    release(arena, memory, size);
}

void *arena_compact(struct arena *arena, void *memory, size_t size)
{
    void *copy = arena_is_stranded(memory, size) ? arena_copy(arena, memory, size) : NULL;
    if (!copy)
        return memory;
    uncount(arena, size);
    if (large_block_is_for(size))
        release(arena, memory, size);
    else /* From the cache, the place would be handed out again at once. */
        heap_free(memory, size, arena->heaps->small_flags);
    return copy;
}

void arena_flush_cache(struct arena *arena)
{
    heap_flush_cache(arena->cache);
}

void arena_retire(struct arena *arena, void *memory, size_t size)
{
    uncount(arena, size);
    if (arena->readers)
        retired_add(&arena->retired, arena->readers, memory, size);
    else
        release(arena, memory, size);
}

bool arena_reclaim(struct arena *arena)
{
    if (!arena->retired.bytes)
        return false;
    bool has_more = retired_reclaim(&arena->retired);
    if (!has_more)
        report(arena);
    return has_more;
}

void *arena_hand_over(struct arena *giver, struct arena *taker, void *memory, size_t size)
{
    void *copy = memcpy(arena_allocate_always(taker, size), memory, size);
    arena_free(giver, memory, size);
    return copy;
}
