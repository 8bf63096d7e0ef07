/* The memory of one partition, counted against DataMemory. Only the partition's owner calls it.
 *
 * It allocates *blocks* from a pair of heaps (heap_pool.h), one for small blocks and one for large. Small
 * partitions share a pair, and are then its *sharers*. A block has no record of its size, so the caller gives
 * that again to free it.
 *
 * DataMemory is one quota for all partitions. An arena takes from it in *grants* of up to 64 KiB, so that
 * most allocations touch nothing that another thread does.
 *
 * DataMemory counts blocks, but the system counts pages. The difference is *waste*. A block is *stranded* if
 * it is one of the few that keep its pages in use, and compaction.h then moves it. */
#pragma once

#include <stdint.h>

#include "base/counter.h"
#include "base/quota.h"
#include "store/heap_pool.h"
#include "store/retired.h"

/* The pages that hold a block, in each of its two heaps. Its sharers' blocks count too. */
struct arena_pages {
    size_t small_bytes, large_bytes;
};

struct arena {
    struct counter used_bytes;
    /* Taken from the shared quota and not yet used, so that a row costs no atomic operation. */
    size_t spare_bytes;
    size_t grant_bytes;
    size_t reported_bytes;        /* its part of the heaps' `block_bytes` */
    size_t tolerated_waste_bytes; /* in its heaps */
    size_t moved_bytes;           /* by compaction, ever */
    size_t released_large_bytes;  /* in large blocks, ever */
    struct quota *data_memory;
    struct heap_pool *pool;
    struct heap_pair *heaps;
    int cached_flags; /* for mallocx(): the heap of small blocks, through the cache */
    unsigned cache;
    /* Set while query threads may be reading: then nothing that they can reach is changed in place. */
    struct grace_periods *readers;
    struct retired retired;
};

void arena_init(struct arena *arena, struct quota *data_memory, struct heap_pool *pool, unsigned partition);
/* After a change of DataMemory or EvictionPolicy: sizes its grants and limits anew, and returns its spare
 * bytes. */
void arena_fit_share(struct arena *arena, size_t grant_bytes_max);
void arena_destroy(struct arena *arena);

/* What an allocation of `size` bytes really takes. */
size_t arena_block_size(size_t size);

/* Whether a block that was allocated with one size may be used, and later freed, with the other. */
bool arena_can_resize(size_t old_size, size_t new_size);

/* NULL if DataMemory is full, or the system refuses. A size that is a multiple of a cache line gets whole
 * cache lines. */
void *arena_allocate(struct arena *arena, size_t size);
/* Exceeds DataMemory if it must: for what a command has been promised, or what replaces a block as large. */
__attribute__((returns_nonnull)) void *arena_allocate_always(struct arena *arena, size_t size);
/* Exceeds DataMemory if it must, but gives NULL if the system refuses. */
void *arena_overdraw(struct arena *arena, size_t size);
bool arena_has_room(const struct arena *arena, size_t size);

/* Whether the block keeps pages alive that are mostly empty, so that compaction should move it. */
bool arena_is_stranded(const void *memory, size_t size);
/* For tests: from now on, every block that can move counts as stranded. */
void arena_strand_all_blocks(void);
/* For a block that is stranded. The caller retires the old one. NULL if the system has no memory. */
void *arena_copy(struct arena *arena, const void *memory, size_t size);
/* Moves a block that no query thread reads, if it is stranded. Returns where it is now. */
void *arena_compact(struct arena *arena, void *memory, size_t size);
/* Moves a block that no query thread reads to another arena, which may exceed DataMemory for it. */
void *arena_hand_over(struct arena *giver, struct arena *taker, void *memory, size_t size);
/* Gives back the free blocks that it keeps at hand, which keep their pages alive too. */
void arena_flush_cache(struct arena *arena);
struct arena_pages arena_pages(const struct arena *arena);
/* Returns its free pages to the system now. */
void arena_purge(struct arena *arena);
/* What the pages of its heaps take beyond their blocks. */
size_t arena_waste_bytes_in(struct arena *arena, struct arena_pages pages);
size_t arena_waste_bytes(struct arena *arena);
/* Its part of an amount that concerns all sharers of its heaps, by what each holds. */
size_t arena_share_of(const struct arena *arena, size_t bytes);

void arena_free(struct arena *arena, void *memory, size_t size);
/* Frees memory that a query thread may still be reading, once none can be. It stops counting at once. */
void arena_retire(struct arena *arena, void *memory, size_t size);
/* Frees what has passed its grace period. True while more is waiting. */
bool arena_reclaim(struct arena *arena);
