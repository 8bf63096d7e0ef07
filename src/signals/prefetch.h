/* This is where a batch wins: the cache misses of a whole group of requests overlap. Before a group runs, one
 * pass asks for its rows, and another for the buckets of the next group.
 *
 * The passes are tight loops on purpose. A prefetch that misses the TLB holds up the processor until its page
 * is found, and only prefetches that stand close together look for their pages at the same time.
 *
 * For ldm and query threads. */
#pragma once

#include "signals/pipeline.h"
#include "signals/request.h"

enum { PREFETCH_GROUP = 128 };

struct prefetcher {
    const struct pipeline *pipeline;
    const struct request *requests;
    size_t count;
};

static inline void prefetcher_pass(const struct prefetcher *prefetcher, size_t first,
                                   void (*prefetch)(const struct hash_index *index, uint64_t hash))
{
    for (size_t i = first; i < MIN(first + PREFETCH_GROUP, prefetcher->count); i++) {
        store_prefetch(&prefetcher->pipeline->store, prefetcher->requests[i].table,
                       prefetcher->requests[i].hash, prefetch);
    }
}

static inline struct prefetcher prefetcher_start(const struct pipeline *pipeline, const struct request *first,
                                                 size_t count)
{
    struct prefetcher prefetcher = {pipeline, first, count};
    prefetcher_pass(&prefetcher, 0, hash_index_prefetch_bucket);
    return prefetcher;
}

/* Call it before the request at that place runs. Only the first of a group needs it. */
static inline void prefetcher_advance(const struct prefetcher *prefetcher, size_t at)
{
    if (likely(at % PREFETCH_GROUP != 0))
        return;
    prefetcher_pass(prefetcher, at, hash_index_prefetch_row);
    prefetcher_pass(prefetcher, at + PREFETCH_GROUP, hash_index_prefetch_bucket);
}
