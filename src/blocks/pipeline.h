/* What all blocks of a node have in common. Any of them may read it; what they change is atomic.
 * src/node/assembly.c puts it together. */
#pragma once

#include "blocks/write_fence.h"
#include "config/config.h"
#include "runtime/worker.h"
#include "store/store.h"
#include "types/types.h"

/* One layout, made real. A reshape replaces it as a whole, while every block but io stands still. */
struct shape {
    struct layout layout;
    unsigned responsiveness;
    size_t send_signals; /* replies after which sockets are written, even by a busy thread */
    struct crew crew;
    struct block **blocks[BLOCK_TYPE_COUNT]; /* recv, tc, ldm, query and send */
    unsigned counts[BLOCK_TYPE_COUNT];
    struct block **owners;      /* the ldm of each partition */
    struct write_fence *fences; /* one for each ldm */
};

/* Carries out a RESHAPE request, away from the blocks' threads. */
struct reshaper {
    /* Ends with main_block_finish_reshape(). `layout` may be NULL, and `responsiveness` -1, for no change. */
    void (*begin)(struct reshaper *reshaper, const char *layout, int responsiveness);
};

/* The world outside: the real one, or a simulation's. */
struct surroundings {
    struct network *network;
    int listener;
    unsigned port;
    struct time_source *time;
    struct grace_periods *grace_periods;
    struct reshaper *reshaper;
    struct disk *disk; /* NULL with Durability=none */
    struct key_hasher hasher;
};

/* What recv lets in. Reshaping and stopping narrow it. */
enum admission { ADMIT_ALL, ADMIT_OPEN_WORK, ADMIT_NOTHING };

/* Sums over the workers and blocks of earlier shapes, so that the node's counters never go back. */
struct past_counters {
    uint64_t operations, ldm_reads, query_reads, syscalls, reshapes;
};

struct pipeline {
    const struct config *config;
    const struct settings *settings;
    struct surroundings outside;
    struct store store;
    unsigned max_clients;   /* MaxClients, or less if descriptors are short */
    size_t reply_bytes_max; /* what one connection may leave unread */
    uint64_t started_ns;

    struct shape *shape;
    struct past_counters past;
    /* These outlive a reshape. The last three are NULL with Durability=none. */
    struct main_block *main_block;
    struct durable *durable;
    struct block *io;
    struct worker *io_worker;
    struct crew io_crew;
    pthread_mutex_t placement_lock;

    alignas(CACHE_LINE_BYTES) atomic_bool is_loading;
    _Atomic enum admission admission;
    atomic_uint write_holds; /* while there is one, recv admits no write */
    atomic_uint background_per_mille;
    _Atomic uint64_t epoch;         /* the open one */
    _Atomic uint64_t durable_epoch; /* replies up to this one may be sent */

    /* The halves of ClientBufferMemory: requests with all that they hold (locks, plans, scans), and replies.
     */
    alignas(CACHE_LINE_BYTES) struct quota input_memory;
    alignas(CACHE_LINE_BYTES) struct quota output_memory;
    /* A reshape waits until no transaction and no scan is open. */
    alignas(CACHE_LINE_BYTES) atomic_uint open_transactions;
    atomic_uint open_scans;
    atomic_size_t scan_bytes;  /* their part of input_memory */
    atomic_uint running_plans; /* those that take more than one trip; they end by themselves */
    atomic_uint connection_count;
};

enum { MAIN_BLOCK_ID, IO_BLOCK_ID, FIRST_SHAPE_BLOCK_ID };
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
    return atomic_load_explicit(&pipeline->is_loading, memory_order_acquire);
}
