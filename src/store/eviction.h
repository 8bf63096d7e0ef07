/* When a store gives up keys for new data. Any thread, except where noted.
 *
 * Nothing is evicted in the middle of a command, and no write waits in an ldm. A write may pass DataMemory
 * instead, and the ldms make up for it between requests. These levels of memory in use keep that in bounds:
 *
 *   low mark    an eviction goes down to here
 *   high mark   it starts here, a little below DataMemory
 *   ceiling     recv holds back new writes. It is DataMemory, or sinks to that after DataMemory was lowered
 *   alarm       an ldm evicts at once, from its own partitions
 *   the end     writes are refused: one command has added more than DataMemory, or than the machine can spare
 */
#pragma once

#include "config/settings.h"
#include "store/eviction_round.h"
#include "store/usage.h"

struct store;

/* What lies between the two marks, for each partition. So little is evicted at a time that the blocks go
 * straight to the next writes, from the allocator's cache and the processor's. */
#define EVICTION_STEP_BYTES (4 * KIB)

struct eviction {
    enum eviction_policy policy;
    size_t overdraft_bytes; /* between the alarm and the end */
    _Atomic size_t ceiling;
    atomic_bool is_stuck; /* all keys that the policy allows are locked, or their deletes can't be logged */
    atomic_bool has_said_full;                        /* in the log */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t clock; /* usage.h's ticks, with a fraction */
    alignas(CACHE_LINE_BYTES) struct eviction_round round;
};

static inline bool eviction_is_on(const struct eviction *eviction)
{
    return unlikely(eviction->policy != EVICT_NOTHING);
}

static inline bool eviction_needs_deadline(const struct eviction *eviction)
{
    return eviction->policy >= EVICT_VOLATILE_LRU;
}

/* While no thread works on the store. */
void eviction_set_policy(struct store *store, enum eviction_policy policy);
/* For when memory is past DataMemory for another reason than writes, such as a lowered limit. */
void eviction_raise_ceiling(struct store *store);
void eviction_lower_ceiling(struct store *store, size_t freed_bytes);

size_t eviction_low_mark(const struct store *store);
size_t eviction_high_mark(const struct store *store);
size_t eviction_alarm(const struct store *store);

/* The keys that the policy allows. */
uint64_t eviction_count_candidates_in(const struct partition *partition);
uint64_t eviction_count_candidates(const struct store *store);

/* Whether a write that finds no room may exceed DataMemory by that much, because eviction will make up for
 * it. The first refusal is logged. */
bool eviction_covers(struct store *store, size_t bytes);
bool eviction_holds_writers(const struct store *store);
/* Lets the next refusal be logged, if the store has had plenty of room since the last. */
void eviction_review_fullness(struct store *store);

uint16_t eviction_tick(const struct eviction *eviction);
/* For a block that reads keys, before each batch. It moves usage.h's clock on by the marks that the block has
 * changed, and gives the block the present tick. */
void eviction_refresh_usage(struct store *store, struct usage *usage);
