/* A reply can refer to a large row, so that its value goes to the socket without a copy. Such a row's block
 * starts with a count of holders: the partition and each reply. The last of them frees it, on whichever
 * thread that is. */
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "store/heap.h"

struct large_block {
    atomic_size_t holders;
    size_t size; /* of the block, with this header */
    int flags;   /* of an arena without a cache, which any thread may free to */
};

/* A whole line, so that the rest of the block keeps its alignment. */
enum { LARGE_BLOCK_HEADER_BYTES = CACHE_LINE_BYTES };

/* jemalloc rounds a large size up by as much as a quarter. On small pages, that tail is never touched and
 * costs nothing; on huge pages it would. Index tables are larger, but they fill their blocks. So this says
 * both which allocations lie on small pages and which have the header. */
static inline bool large_block_is_for(size_t size)
{
    return size > 16 * KIB && !powerof2(size);
}

static inline struct large_block *large_block_of(const void *memory)
{
    return (struct large_block *)((const char *)memory - LARGE_BLOCK_HEADER_BYTES);
}

/* Only the partition's owner. */
static inline struct large_block *large_block_hold(const void *memory)
{
    atomic_fetch_add_explicit(&large_block_of(memory)->holders, 1, memory_order_relaxed);
    return large_block_of(memory);
}

/* While a reply holds it, the memory must not change. Pairs with the subtraction in large_block_release(). */
static inline bool large_block_is_held(const void *memory, size_t size)
{
    return large_block_is_for(size) &&
           atomic_load_explicit(&large_block_of(memory)->holders, memory_order_acquire) > 1;
}

static inline void large_block_release(struct large_block *block)
{
    if (block && atomic_fetch_sub_explicit(&block->holders, 1, memory_order_acq_rel) == 1)
        heap_free(block, block->size, block->flags);
}
