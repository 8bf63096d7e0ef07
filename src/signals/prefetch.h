/* This is where a batch wins: the cache misses of many requests overlap, with each other and with the work on
 * those before them. Before a group runs, one pass asks for the buckets of a later group, and another for the
 * rows of one in between.
 *
 * The passes are tight loops on purpose. A prefetch that misses the TLB holds up the processor until its page
 * is found, and only prefetches that stand close together look for their pages at the same time. But a core
 * has only so many misses under way, so a long pass would just wait.
 *
 * For ldm and query threads. */
#pragma once

#include "signals/pipeline.h"
#include "signals/request.h"

enum { PREFETCH_GROUP = 4, ROW_GROUPS_AHEAD = 2, BUCKET_GROUPS_AHEAD = 4 };

struct prefetcher {
    const struct store *store;
    const struct request *requests;
    size_t count;
};

static inline void prefetcher_pass(const struct prefetcher *prefetcher, size_t group, size_t groups,
                                   void (*prefetch)(const struct hash_index *index, uint64_t hash))
{
    const struct request *requests = prefetcher->requests;
    for (size_t i = group * PREFETCH_GROUP; i < MIN((group + groups) * PREFETCH_GROUP, prefetcher->count);
         i++)
        store_prefetch(prefetcher->store, requests[i].table, requests[i].hash, prefetch);
}

static inline struct prefetcher prefetcher_start(const struct pipeline *pipeline, const struct request *first,
                                                 size_t count)
{
    struct prefetcher prefetcher = {&pipeline->store, first, count};
    prefetcher_pass(&prefetcher, 0, BUCKET_GROUPS_AHEAD, hash_index_prefetch_bucket);
    prefetcher_pass(&prefetcher, 0, ROW_GROUPS_AHEAD, hash_index_prefetch_row);
    return prefetcher;
}

/* Call it before the request at that place runs. Only the first of a group needs it. */
static inline void prefetcher_advance(const struct prefetcher *prefetcher, size_t at)
{
    if (likely(at % PREFETCH_GROUP != 0))
        return;
    prefetcher_pass(prefetcher, at / PREFETCH_GROUP + BUCKET_GROUPS_AHEAD, 1, hash_index_prefetch_bucket);
    prefetcher_pass(prefetcher, at / PREFETCH_GROUP + ROW_GROUPS_AHEAD, 1, hash_index_prefetch_row);
}

/* The passes get only the start of a row. For the owner, while it works on the request before this one. */
static inline void prefetcher_fetch_whole_row(const struct prefetcher *prefetcher, size_t at)
{
    if (at < prefetcher->count)
        store_prefetch(prefetcher->store, prefetcher->requests[at].table, prefetcher->requests[at].hash,
                       hash_index_prefetch_whole_row);
}
