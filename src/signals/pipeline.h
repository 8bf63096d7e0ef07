/* The way to all that the blocks of a node share. Each part has one job, and says who may change it.
 * src/node/assembly.c puts them together. */
#pragma once

#include "commands/keyspace.h"
#include "commands/users.h"
#include "config/config.h"
#include "script/scripts.h"
#include "signals/admission.h"
#include "signals/client_buffers.h"
#include "signals/durability.h"
#include "signals/membership.h"
#include "signals/sharding.h"
#include "signals/slow_log.h"
#include "signals/surroundings.h"
#include "signals/table_names.h"
#include "signals/tallies.h"
#include "signals/topology.h"
#include "store/store.h"

/* Sums over earlier shapes, so that the node's counters never go back. */
struct past_counters {
    uint64_t syscalls, reshapes;
};

struct pipeline {
    const struct config *config; /* as the node was started */
    /* Those in force. They change only while all threads but io and rep stand still. */
    struct settings *settings;
    struct surroundings outside;
    uint64_t started_ns;

    struct shape *shape;
    struct lasting_blocks lasting;
    struct past_counters past;
    struct tallies tallies;
    struct slow_log slow_log;
    struct users *users; /* they too change only while the threads stand still */
    struct table_names table_names;
    struct membership *membership; /* NULL without an Arbiter */
    struct sharding *sharding;     /* NULL unless it is Sharded */

    struct store store;
    struct scripts scripts;
    struct admission admission;
    struct client_buffers buffers;
    struct durable_state durability;
    alignas(CACHE_LINE_BYTES) atomic_uint background_per_mille; /* of a busy thread */
};

enum { BACKGROUND_PER_MILLE_DEFAULT = 250 };

static inline bool pipeline_is_durable(const struct pipeline *pipeline)
{
    return pipeline->lasting.log;
}

static inline struct block *pipeline_owner(const struct pipeline *pipeline, uint64_t hash)
{
    return pipeline->shape->owners[key_hash_partition(hash, pipeline->store.partition_count)];
}

static inline bool pipeline_is_loading(const struct pipeline *pipeline)
{
    /* Pairs with the store that ends recovery. */
    return atomic_load_explicit(&pipeline->admission.is_loading, memory_order_acquire);
}

static inline bool pipeline_is_guarded(const struct pipeline *pipeline)
{
    /* Likewise. */
    return atomic_load_explicit(&pipeline->admission.is_guarded, memory_order_acquire);
}

static inline bool pipeline_counts_as_slow(const struct pipeline *pipeline, uint64_t ns)
{
    uint32_t threshold_us = pipeline->settings->slow_log_threshold_us;
    return ns >= threshold_us * NS_PER_US && threshold_us != SLOW_LOG_OFF;
}

/* redo_space_claim(), and if the claim is pending, a request to io for more space. */
static inline int pipeline_claim_redo(struct pipeline *pipeline, struct block *from, size_t bytes,
                                      enum redo_use use)
{
    int status = redo_space_claim(&pipeline->durability.space, bytes, use);
    if (status == REDO_PENDING)
        durability_ask_for_space(&pipeline->durability, from, pipeline->lasting.log);
    return status;
}

/* The view of a block that runs commands. `redo` and `fence` may be NULL. */
static inline struct keyspace pipeline_keyspace(struct pipeline *pipeline, const struct block *block,
                                                struct redo *redo, struct write_fence *fence)
{
    return (struct keyspace){
        .store = &pipeline->store,
        .time = pipeline->outside.time,
        .topics = &pipeline->shape->topics,
        .tally = tallies_of_block(&pipeline->tallies, block->id),
        .usage.is_owner = block->class->type == BLOCK_LDM,
        .redo = redo,
        .fence = fence,
        .last_order = &pipeline->durability.epochs.last_order,
        .random = {key_hash(&pipeline->store.hasher, bytes_of(&block->id, sizeof block->id))},
        .note_memory = &pipeline->buffers.input,
        .reply_memory = &pipeline->buffers.output};
}

static inline unsigned pipeline_published_events(const struct pipeline *pipeline)
{
    unsigned chosen = pipeline->settings->keyspace_events;
    return chosen & (EVENTS_BY_KEY | EVENTS_BY_NAME) ? chosen : 0;
}

/* Before each batch of requests. */
static inline void pipeline_refresh_keyspace(struct pipeline *pipeline, struct keyspace *keyspace)
{
    keyspace->now_ms = 0;
    keyspace->order = 0;
    keyspace->reply_bytes_max = pipeline->buffers.reply_bytes_max;
    keyspace->durable_epoch = atomic_load(&pipeline->durability.epochs.released);
    keyspace->heard_events = keyspace->published_events = pipeline_published_events(pipeline);
    if (eviction_is_on(&pipeline->store.eviction) || unlikely(keyspace->usage.kind))
        eviction_refresh_usage(&pipeline->store, &keyspace->usage);
    keyspace->is_monitored = atomic_load_explicit(&pipeline->admission.monitors, memory_order_relaxed);
    /* A client blocks on a key only in a run that has the key's partition, so relaxed will do. */
    if (atomic_load_explicit(&pipeline->admission.blocked_clients, memory_order_relaxed))
        keyspace->heard_events |= EVENTS_OF_CHANGES;
}
