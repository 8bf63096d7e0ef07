/* This is where a batch wins: while one request runs, the rows of the next few and the buckets of those after
 * them are on their way from memory, so dozens of cache misses overlap with each other and with the work.
 *
 *   requests:  | run | ... rows on their way ... | ... buckets on their way ... |
 *
 * For ldm and query threads. */
#pragma once

#include "blocks/pipeline.h"
#include "blocks/request.h"

enum { PREFETCH_DISTANCE = 12 };

struct prefetcher {
    const struct pipeline *pipeline;
    const char *requests;
    size_t stride, count;
    size_t next_bucket, next_row;
};

static inline const struct hash_index *prefetcher_index(const struct prefetcher *prefetcher, size_t at,
                                                        uint64_t *hash)
{
    const struct request *request = (const void *)(prefetcher->requests + at * prefetcher->stride);
    struct fragment *fragment =
        partition_fragment(pipeline_partition(prefetcher->pipeline, request->hash), request->table);
    *hash = request->hash;
    return fragment ? &fragment->rows : NULL;
}

static inline void prefetcher_fetch_bucket(struct prefetcher *prefetcher)
{
    uint64_t hash;
    const struct hash_index *index;
    if (prefetcher->next_bucket < prefetcher->count &&
        (index = prefetcher_index(prefetcher, prefetcher->next_bucket++, &hash)))
        hash_index_prefetch_bucket(index, hash);
}

static inline void prefetcher_fetch_row(struct prefetcher *prefetcher)
{
    uint64_t hash;
    const struct hash_index *index;
    if (prefetcher->next_row < prefetcher->count &&
        (index = prefetcher_index(prefetcher, prefetcher->next_row++, &hash)))
        hash_index_prefetch_row(index, hash);
}

/* Call it before each request runs. */
static inline void prefetcher_advance(struct prefetcher *prefetcher)
{
    prefetcher_fetch_bucket(prefetcher);
    prefetcher_fetch_row(prefetcher);
}

/* The requests stand `stride` bytes apart. */
static inline struct prefetcher prefetcher_start(const struct pipeline *pipeline, const struct request *first,
                                                 size_t stride, size_t count)
{
    struct prefetcher prefetcher = {pipeline, (const char *)first, stride, count, 0, 0};
    for (size_t i = 0; i < MIN(count, 2 * (size_t)PREFETCH_DISTANCE); i++)
        prefetcher_fetch_bucket(&prefetcher);
    for (size_t i = 0; i < MIN(count, (size_t)PREFETCH_DISTANCE); i++)
        prefetcher_fetch_row(&prefetcher);
    return prefetcher;
}
