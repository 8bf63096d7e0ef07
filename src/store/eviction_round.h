/* Which keys are evicted. Each gets a *score* by the policy, and the highest go.
 *
 * A hand turns through the positions of the hash index. In a *round*, every ldm looks at the same stretch of
 * positions in all its partitions and databases, and evicts the keys whose score reaches the round's *bar*.
 * It also leaves samples of the scores, from which the next round's bar is set, so that about one key in
 * eight goes. There is thus one order for the whole node, however unevenly the keys are spread or used. With
 * few keys a round looks at them all, and the policy is exact. */
#pragma once

#include "store/hash_index.h"

struct fragment;
struct partition;
struct store;

enum { EVICTION_SAMPLES_MAX = 128 };

struct eviction_round {
    /* Whoever plans it writes these, and then the number. */
    uint64_t from, until;
    uint64_t bar;
    uint32_t sample_stride;
    uint32_t fruitless_rounds;
    uint64_t fruitless_span; /* since the bar was dropped */
    atomic_uint number;

    atomic_uint unfinished_walks;
    atomic_bool has_evicted;
    atomic_uint sample_count;
    uint64_t samples[EVICTION_SAMPLES_MAX];
};

/* These two are for when no thread works on the store. */
void eviction_round_forget_scores(struct eviction_round *round);
static inline void eviction_round_abandon(struct eviction_round *round)
{
    atomic_store(&round->unfinished_walks, 0);
}

enum round_start { ROUND_BEGUN, ROUND_IS_UNDER_WAY, ROUND_HAS_NO_CANDIDATE, ROUND_IS_IN_VAIN };

/* Plans the next one, for that many walks. Any thread. */
enum round_start eviction_round_begin(struct eviction_round *round, const struct store *store,
                                      unsigned walk_count);

enum eviction_outcome { EVICTION_DONE, EVICTION_REFUSED, EVICTION_MUST_WAIT };

/* One owner's part in a round. */
struct eviction_walk {
    struct partition *const *partitions;
    unsigned partition_count;
    enum eviction_outcome (*evict)(void *context, struct partition *partition, struct fragment *fragment,
                                   const struct row *row);
    void *context;
    uint64_t chance;

    struct eviction_round *round; /* NULL unless it is under way */
    unsigned number;              /* of the last that it joined */
    unsigned partition, database;
    uint64_t position;
    uint32_t next_sample;
    size_t freed_bytes; /* the caller clears it */
};

/* Joins the round, if that is new to it. True if it has something to do. */
bool eviction_walk_join(struct eviction_walk *walk, struct eviction_round *round);

/* Looks at some hundred keys, and evicts while more than `enough_bytes` are in use. False if it must wait. */
bool eviction_walk_step(struct eviction_walk *walk, size_t enough_bytes);
