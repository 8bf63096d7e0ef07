/* A plan is a transaction whose keys are all known at once: a RESP command on many keys or on the whole
 * keyspace, or all of a MULTI. recv builds it, tc and ldm run it, and whichever of them ends it frees it.
 *
 *   plan:     command, command, ...   each gives one reply: its opening, then what its steps wrote
 *   command:  step, step, ...         each is an operation on one key, or on one partition
 *
 * Nobody sees part of a plan. Room is checked before the first step, so a step can't fail for lack of it, and
 * there is nothing to roll back. Steps on one key run in order; others may run at once on several ldms,
 * unless one is flagged REQUEST_AFTER_EARLIER_STEPS. */
#pragma once

#include "blocks/operation.h"
#include "signals/pipeline.h"
#include "store/key_snapshot.h"

/* A generous share of a row's header, its rounding and its index. */
enum { PLAN_ROW_OVERHEAD_BYTES = 48 };

struct plan_command;

/* Writes the start of a command's reply once its steps are done: "*3" for MGET, ":2" for DEL. */
typedef void plan_opening(const struct plan_command *command, enum dialect dialect, struct buffer *reply);

struct plan_command {
    plan_opening *opening; /* may be NULL */
    uint32_t first_step, step_count;
    /* The rest is for the command's own use. Steps on several ldms may add to `count` at once. */
    _Atomic int64_t count;
    int64_t argument;
    struct buffer carried; /* from one step to a later one, or a reply that recv knew already */
    bool is_silent;        /* it has no reply of its own: the check of the watches before an EXEC */
};

struct plan_step {
    struct request
        request; /* for a step on a partition, `id` is its number, and `hash` the position so far */
    uint32_t command;
    bool holds_watch;
    const struct buffer *output;
    size_t output_at, output_length;
};

/* What a plan needs of each ldm's keyspace as a whole. */
enum keyspace_use {
    KEYSPACE_SHARE,     /* reads keys. An open transaction counts as this too */
    KEYSPACE_WRITE,     /* writes keys */
    KEYSPACE_SURVEY,    /* counts or lists keys: no plan may be writing, but single operations go on */
    KEYSPACE_EXCLUSIVE, /* empties it, or both surveys and writes: nothing else may run */
    KEYSPACE_USE_COUNT,
};

struct plan {
    struct pipeline *pipeline;
    struct request request; /* what the reply answers */
    struct plan_command *commands;
    struct plan_step *steps;
    uint32_t command_count, step_count, command_capacity, step_capacity;
    size_t charged_bytes;
    bool is_out_of_memory; /* while it was built */

    /* EXEC: the replies form an array, or a null array if a step has set `is_abandoned`. No later step runs
     * then. */
    bool is_array;
    atomic_bool is_abandoned;

    unsigned traits; /* of all steps together */

    /* What the writing steps bring, for the check of the room. */
    bool grows; /* one of them doesn't only free */
    size_t writing_steps, moving_steps;
    size_t written_bytes;
    size_t change_count, logged_bytes; /* at most, and without the rows that move */
    size_t moved_bytes;                /* what moves log again of that: see plan_moves.h */
    uint32_t key_bytes_max;

    /* For a plan that is one listing: a set for each partition. It then lets writers go on once it runs, and
     * they note there what it must still see. */
    struct key_snapshot *notes;
    bool heads_line;      /* its ldm holds the connection's later commands back until it ends */
    int64_t now_ms;       /* one moment for all steps */
    struct plan_run *run; /* tc's, if it takes more than one trip */
};

/* Building can't fail on the way: without memory, the plan is refused when it is issued. */
struct plan *plan_create(struct pipeline *pipeline, size_t expected_steps);
/* Counts memory that the plan holds against the node's buffers. False if there is none left. */
bool plan_charge(struct plan *plan, size_t bytes);
/* The pointer holds until the next command is added. NULL without memory. */
struct plan_command *plan_add_command(struct plan *plan, plan_opening *opening);
/* Adds a step to the last command. Give its opcode, sections, options, argument and flags; the plan hashes
 * the key. */
void plan_add_step(struct plan *plan, const struct request *step);
/* Adds that step once for each partition. Its `hash` is the position to start from. */
void plan_add_partition_steps(struct plan *plan, const struct request *step);
/* The same, for steps that list keys with the help of `notes`, if the plan has them. */
void plan_add_listing_steps(struct plan *plan, const struct request *step);
/* Adds a step whose `watch` the plan holds until it ends. The key is the watch's. */
void plan_add_watch_step(struct plan *plan, enum operation opcode, struct watch *watch);

static inline bool plan_writes(const struct plan *plan)
{
    return plan->traits & OPERATION_WRITES;
}

/* A large hash that moves logs its new key with each field. */
static inline size_t plan_field_overhead(const struct plan *plan, size_t field_count)
{
    return field_count * (plan->key_bytes_max + (size_t)PLAN_ROW_OVERHEAD_BYTES);
}

static inline unsigned plan_step_partition(const struct plan *plan, const struct plan_step *step)
{
    return operation_has(&step->request, OPERATION_ON_PARTITION)
               ? step->request.id
               : key_hash_partition(step->request.hash, plan->pipeline->store.partition_count);
}

enum keyspace_use plan_keyspace_use(const struct plan *plan);

/* Sends the reply, or the error, and destroys the plan. */
struct outbox;
void plan_finish(struct plan *plan, struct outbox *outbox, int status, uint64_t epoch);
