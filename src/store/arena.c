#include "store/arena.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/require.h"
#include "store/large_block.h"

#define GRANT_BYTES_MAX (64 * KIB)

enum { GRANTS_FOR_EACH_SHARER = 64, TOLERATED_WASTE_SHARE = 32 };

static void *acquire(const struct arena *arena, size_t size)
{
    if (likely(!large_block_is_for(size)))
        return heap_allocate(size, arena->small_flags);
    struct large_block *block = heap_allocate(LARGE_BLOCK_HEADER_BYTES + size, arena->large_flags);
    if (!block)
        return NULL;
    *block = (struct large_block){
        .holders = 1, .size = LARGE_BLOCK_HEADER_BYTES + size, .flags = arena->large_flags};
    return (char *)block + LARGE_BLOCK_HEADER_BYTES;
}

static void release(void *context, void *memory, size_t size)
{
    const struct arena *arena = context;
    if (likely(!large_block_is_for(size)))
        heap_free(memory, size, arena->small_flags);
    else
        large_block_release(large_block_of(memory));
}

void arena_init(struct arena *arena, struct quota *data_memory, unsigned sharers)
{
    *arena = (struct arena){
        .data_memory = data_memory,
        .grant_bytes = MIN(data_memory->limit / sharers / GRANTS_FOR_EACH_SHARER, GRANT_BYTES_MAX),
        .tolerated_waste_bytes = MAX(data_memory->limit / sharers / TOLERATED_WASTE_SHARE, MIB),
        .cache = heap_create_cache(),
    };
    arena->small_flags = heap_create(HEAP_HUGE_PAGES, arena->cache);
    arena->large_flags = heap_create(HEAP_SMALL_PAGES, HEAP_NO_CACHE);
    retired_init(&arena->retired, release, arena);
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

static bool top_up(struct arena *arena, size_t block_size)
{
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

static void *take(struct arena *arena, size_t size, size_t block_size)
{
    void *memory = acquire(arena, size);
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
    return take(arena, size, block_size);
}

void *arena_allocate_always(struct arena *arena, size_t size)
{
    size_t block_size = arena_block_size(size);
    if (block_size > arena->spare_bytes && !top_up(arena, block_size)) {
        quota_force(arena->data_memory, block_size - arena->spare_bytes);
        arena->spare_bytes = block_size;
    }
    void *memory = take(arena, size, block_size);
    if (!memory)
        fail_fast("the system refused %zu bytes within DataMemory; lower that setting", size);
    return memory;
}

/* A large block has its pages to itself. */
bool arena_is_stranded(const void *memory, size_t size)
{
    return !large_block_is_for(size) && heap_is_stranded(memory);
}

void *arena_copy(struct arena *arena, const void *memory, size_t size)
{
    require(!large_block_is_for(size));
    void *copy = heap_allocate(size, heap_without_cache(arena->small_flags));
    if (!copy)
        return NULL;
    quota_force(arena->data_memory, arena_block_size(size));
    counter_add(&arena->used_bytes, arena_block_size(size));
    arena->moved_bytes += arena_block_size(size);
    return memcpy(copy, memory, size);
}

struct arena_pages arena_pages(const struct arena *arena)
{
    return (struct arena_pages){heap_active_bytes(arena->small_flags), heap_active_bytes(arena->large_flags)};
}

void arena_purge(struct arena *arena)
{
    heap_purge(arena->small_flags);
    heap_purge(arena->large_flags);
}

size_t arena_waste_bytes_in(const struct arena *arena, struct arena_pages pages)
{
    size_t active_bytes = pages.small_bytes + pages.large_bytes;
    return active_bytes - MIN(active_bytes, counter_get(&arena->used_bytes) + arena->retired.bytes);
}

size_t arena_waste_bytes(const struct arena *arena)
{
    return arena_waste_bytes_in(arena, arena_pages(arena));
}

bool arena_has_room(const struct arena *arena, size_t size)
{
    return size <= arena->spare_bytes ||
           quota_used(arena->data_memory) + size - arena->spare_bytes <= arena->data_memory->limit;
}

static void uncount(struct arena *arena, size_t size)
{
    size_t block_size = arena_block_size(size);
    counter_subtract(&arena->used_bytes, block_size);
    arena->spare_bytes += block_size;
    /* Past the limit, nothing is kept back: an overdraft must be paid off, not spent again. */
    size_t kept = quota_used(arena->data_memory) > arena->data_memory->limit ? 0 : arena->grant_bytes;
    if (arena->spare_bytes > 2 * kept) {
        quota_give(arena->data_memory, arena->spare_bytes - kept);
        arena->spare_bytes = kept;
    }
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
    /* From the cache, the place would be handed out again at once. */
    uncount(arena, size);
    heap_free(memory, size, heap_without_cache(arena->small_flags));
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
    return retired_reclaim(&arena->retired);
}
