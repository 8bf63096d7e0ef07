/* A task is a RESP request that is not on just one key: a command on several keys or on all partitions, one
 * that may block, a script, a WATCH or an EXEC. recv builds it, and the ldm that answers it frees it. */
#pragma once

#include "commands/command_list.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"

struct task_waiting;

struct task {
    struct request request;        /* what the reply answers */
    const struct command *command; /* for an EXEC, the EXEC itself */
    struct command_list list;
    size_t charged_bytes; /* to the input buffers */
    size_t size;
    size_t redo_claim;
    /* Nothing that its connection sent before it can be waiting in an ldm. */
    bool follows_no_write;
    bool follows_a_claim; /* one that its connection sent before it may come to wait for redo space */
    /* Unless this is BATON_OK, it is only to be answered with it: recv lacked memory, or the node stops. */
    uint16_t refusal;
    int16_t selected_database; /* by a SELECT within it; else -1 */

    /* The ldms'. */
    uint64_t awaited_epoch;
    uint64_t ran_ns; /* in earlier runs */
    bool is_unfinished;
    struct task_waiting *waiting; /* NULL unless it has had to wait */
    STAILQ_ENTRY(task) in_unfinished;
    /* See ldm/blocked_tasks.h. */
    bool may_block;
    bool gives_way;               /* it has joined its queues, but has yet to look for an element */
    struct blocked_place *places; /* NULL unless it has blocked */
    uint32_t place_count;
};

struct task_size {
    size_t commands, keys, watches;
    size_t argument_bytes; /* for a copy of the arguments, which follows the task */
};

/* NULL if there is no memory. `*arguments` gets the place for that copy. */
struct task *task_create(struct pipeline *pipeline, struct task_size counts, uint8_t **arguments);
/* For memory that it has come to hold since. False if the input buffers have none left. */
bool task_charge(struct task *task, struct pipeline *pipeline, size_t bytes);
/* Its claim on redo ends with the turn. */
void task_give_up_claim(struct task *task, struct keyspace *keyspace);
/* Frees it, after its reply. */
void task_destroy(struct task *task, struct pipeline *pipeline, struct keyspace *keyspace);

/* The ldms that own its keys, by rising index; one at least. Returns how many. */
unsigned task_find_owners(const struct task *task, const struct pipeline *pipeline,
                          uint16_t owners[static LAYOUT_THREADS_OF_A_TYPE_MAX]);
/* NULL if there are several. */
struct block *task_sole_owner(const struct task *task, const struct pipeline *pipeline);

/* A connection has ended a watch. The signal has a hold of it. */
struct watch_signal {
    uint8_t kind;
    struct watch *watch;
};

SIGNAL_LAYOUT(struct watch_signal);
