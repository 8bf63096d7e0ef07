/* Runs checkpoints: decides when, sets the pace, and answers those who asked for one. Only main's thread.
 *
 *   IDLE -> BEGINNING -> CATCHING_UP -> COPYING -> ENDING -> COMMITTING -> IDLE
 *
 * io first fixes the position from which redo will be replayed, and no row is read before that. Then a few
 * jobs go round: an ldm fills one with rows, and io writes it. The rows may show changes of any epoch up to
 * the one in which the copying ends. So the new file takes the old one's place only when that epoch is on
 * disk.
 *
 * One is due when a *span* of redo has been written since the last one began. It has until a deadline or the
 * end of the next span, whichever comes first, and pacer.h spreads its work over that time. If it falls
 * behind all the same, writers wait: see checkpointer_redo_allowed(). */
#pragma once

#include "blocks/main/pacer.h"
#include "signals/copy_cursor.h"
#include "signals/durable_signal.h"
#include "signals/io_job.h"
#include "signals/request.h"

struct durable;

enum checkpoint_state {
    CHECKPOINT_IDLE,
    CHECKPOINT_BEGINNING,
    CHECKPOINT_CATCHING_UP, /* until a backup node has applied the redo before its start */
    CHECKPOINT_COPYING,
    CHECKPOINT_ENDING, /* until the epoch in which the copying ended is durable, and committed */
    CHECKPOINT_COMMITTING
};

struct checkpoint_waiter {
    STAILQ_ENTRY(checkpoint_waiter) in_queue;
    struct request request;
    uint64_t end_by_ns;
    bool is_urgent; /* it named no time, and waits for the end */
};

STAILQ_HEAD(checkpoint_waiters, checkpoint_waiter);

struct checkpointer {
    enum checkpoint_state state;
    struct copy_cursor *cursors; /* one for each partition */
    bool *has_finished;          /* one for each ldm */
    unsigned next_ldm;
    unsigned jobs_out;
    struct io_jobs handed_back; /* by the ldms that a reshape ended */
    bool has_failed;
    struct failure failure;

    uint64_t began_ns;
    uint64_t used_at_begin; /* of redo */
    uint64_t start_epoch;   /* a backup node must have applied it before any row is copied */
    uint64_t end_epoch;
    uint64_t rest_until_ns; /* on a full disk, the next one waits until then */
    uint64_t written_bytes;
    uint64_t end_by_ns;
    bool is_urgent;       /* it writes as fast as the disk takes it */
    double spent;         /* of the time allowed, from 0 to 1 */
    uint64_t spent_at_ns; /* when that was worked out */
    struct pacer pacer;
    uint64_t adjust_at_ns;

    /* Whoever asks is owed a checkpoint that begins afterwards. */
    struct checkpoint_waiters for_this, for_next;
    unsigned waiter_count;
    uint64_t completed;

    /* A rewrite is a checkpoint that takes the place of lost files. */
    bool is_rewrite;
    uint64_t rewrite_at_ns; /* after one has failed */
    uint64_t failed_rewrites;
    struct failure logged_failure; /* so that the same one is not logged at each try */
};

void checkpointer_init(struct durable *durable);
void checkpointer_destroy(struct durable *durable);

void checkpointer_on_request(struct durable *durable, const struct request *request);
void checkpointer_on_copied(struct durable *durable, const struct durable_signal *signal);
void checkpointer_on_job_done(struct durable *durable, struct io_job *job);
/* A reshape gives it the jobs of each ldm that it ends, and then tells it of the new shape. */
void checkpointer_take_back(struct durable *durable, struct io_jobs *jobs);
void checkpointer_on_reshape(struct durable *durable);
/* Does what is due, and returns when to be called again at the latest. */
uint64_t checkpointer_advance(struct durable *durable);

/* From 0 to 1; 0 while none runs. */
double checkpointer_progress(const struct durable *durable);
/* How much redo there may be now, before writers must wait for the checkpoint. */
uint64_t checkpointer_redo_allowed(const struct durable *durable);
