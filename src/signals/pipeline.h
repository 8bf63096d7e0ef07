/* What all blocks of a node have in common. Any of them may read it; what they change is atomic.
 * src/node/assembly.c puts it together. */
#pragma once

#include "config/config.h"
#include "signals/admission.h"
#include "signals/client_buffers.h"
#include "signals/surroundings.h"
#include "signals/topology.h"
#include "store/store.h"
#include "types/types.h"

/* Sums over the workers and blocks of earlier shapes, so that the node's counters never go back. */
struct past_counters {
    uint64_t operations, ldm_reads, query_reads, syscalls, reshapes;
};

struct pipeline {
    const struct config *config;
    const struct settings *settings;
    struct surroundings outside;
    uint64_t started_ns;

    struct shape *shape;
    struct lasting_blocks lasting;
    struct past_counters past;
    struct main_block *main_block;
    struct durable *durable;

    struct store store;
    struct admission admission;
    struct client_buffers buffers;

    alignas(CACHE_LINE_BYTES) atomic_uint background_per_mille;
    _Atomic uint64_t epoch;                              /* the open one */
    _Atomic uint64_t durable_epoch;                      /* replies up to this one may be sent */
    alignas(CACHE_LINE_BYTES) atomic_uint running_plans; /* those that take more than one trip */
};

enum { BACKGROUND_PER_MILLE_DEFAULT = 250 };

static inline struct partition *pipeline_partition(const struct pipeline *pipeline, uint64_t hash)
{
    return pipeline->store.partitions[key_hash_partition(hash, pipeline->store.partition_count)];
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
