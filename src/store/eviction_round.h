/* Which keys are evicted. Each gets a *score* by the policy, and the highest go.
 *
 * Eviction goes through the positions of the hash index again and again, one range in each *round*. In a
 * round, every ldm walks that same range in all its partitions and databases, and evicts the keys whose score
 * reaches the round's *threshold*. It also leaves samples of the scores, from which the next round's
 * threshold is set, so that about one key in eight goes. There is thus one order for the whole node, however
 * unevenly the keys are spread or used. With few keys a round looks at them all, and the policy is exact.
 *
 * Any ldm may begin a round once all walks of the last one have ended. A walk belongs to the owner of its
 * partitions. */
#pragma once

#include "store/hash_index.h"

struct fragment;
struct partition;
struct store;

enum { EVICTION_SAMPLES_MAX = 128 };

struct eviction_round {
    /* Whoever plans it writes these, and then the number. */
    uint64_t from, until; /* positions in the hash index */
    uint64_t threshold;
    uint32_t sample_stride; /* one key in this many leaves a sample */
    uint32_t empty_rounds;  /* in a row, that evicted nothing */
    uint64_t empty_span;    /* the positions that those have covered since any key may go */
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
    uint64_t chance; /* the state of a random sequence, for breaking ties */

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
