/* All requests that wait in one ldm, for whatever reason. Only whoever may work on its partitions.
 *
 * A waiter gives back its credit, so that it can't hold up the commit that would free it. The commands of a
 * RESP connection must take effect in order, so one that waits *holds* its connection here: the later ones
 * wait for their turn behind it. A task has a waiter in each ldm that owns one of its keys. */
#pragma once

#include "signals/outbox.h"
#include "signals/pipeline.h"
#include "store/locks.h"

enum { WAITERS_MAX = 1 << 17 };

enum wait_reason {
    WAIT_FOR_NOTHING, /* its request is being looked after, but it still holds its connection */
    WAIT_FOR_TURN,
    WAIT_FOR_LOCKS,        /* these two last for TransactionDeadlockDetectionTimeout at most */
    WAIT_FOR_TRANSACTIONS, /* all that have used `kv` here */
    WAIT_FOR_REDO,
    WAIT_IS_OVER,
};

struct waiter {
    enum wait_reason reason;
    bool has_timed_out;
    uint64_t due_ns;
    unsigned missing_claims; /* each has this as its `waiter` */
    struct claim *claim;     /* of a request on one key, or NULL */
    struct lock_owner locks; /* of a task */

    TAILQ_ENTRY(waiter) in_reason, in_connection;
    struct held_connection *held; /* NULL for the native protocol */
    size_t charged_bytes;
    struct request request;
    uint8_t sections[];
};

TAILQ_HEAD(waiters, waiter);

struct wait_queue {
    struct pipeline *pipeline;
    struct locks *locks;
    size_t count;
    struct waiters timed; /* by their deadlines */
    struct waiters for_redo, over;
    size_t for_transactions_count;
    struct held_connection *held;
};

void wait_queue_init(struct wait_queue *queue, struct pipeline *pipeline, struct locks *locks);

bool wait_queue_holds(const struct wait_queue *queue, const struct connection *connection);

/* It waits for its turn if its connection is held, and else for nothing yet. With an outbox, it copies the
 * request's key and value and lets go of their buffer. `extra_bytes` are what else it keeps alive. NULL if
 * there is no room. */
struct waiter *wait_queue_add(struct wait_queue *queue, const struct request *request,
                              struct outbox *detaching, size_t extra_bytes);
/* `due_ns` counts only for the reasons that have a limit. */
void wait_queue_wait(struct wait_queue *queue, struct waiter *waiter, enum wait_reason reason,
                     uint64_t due_ns);
/* Releases a task's claims too, and gives the connection's next waiter its turn. */
void wait_queue_remove(struct wait_queue *queue, struct waiter *waiter);

static inline uint64_t wait_queue_due_ns(const struct wait_queue *queue, uint64_t now_ns)
{
    return now_ns + queue->pipeline->settings->deadlock_timeout_ms * NS_PER_MS;
}

/* These end waits; wait_queue_next() then gives the waiters. */
void wait_queue_on_redo_space(struct wait_queue *queue);
void wait_queue_on_transactions_ended(struct wait_queue *queue);
/* One a call: its rollback may free the others, and a deadlock needs only one victim. */
void wait_queue_time_out(struct wait_queue *queue, uint64_t now_ns);
/* For a stop, which can't wait for a deadlock to time out. */
void wait_queue_make_all_due(struct wait_queue *queue);

static inline uint64_t wait_queue_next_due_ns(const struct wait_queue *queue)
{
    return TAILQ_EMPTY(&queue->timed) ? CLOCK_NEVER : TAILQ_FIRST(&queue->timed)->due_ns;
}

static inline bool wait_queue_may_have_next(const struct wait_queue *queue)
{
    return !TAILQ_EMPTY(&queue->over) || !TAILQ_EMPTY(&queue->locks->changed);
}

/* A waiter whose wait has ended, which now waits for nothing; NULL if there is none. */
struct waiter *wait_queue_next(struct wait_queue *queue);
