/* Something on an ldm that waits for a lock, for at most TransactionDeadlockDetectionTimeout. On that ldm's
 * thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct ldm;
struct claim;

struct waiter {
    TAILQ_ENTRY(waiter) link;
    uint64_t due_ns;     /* 0 while it is not waiting */
    struct claim *claim; /* NULL if it waits for something other than a key */
    /* `granted` is NULL if the time ran out. */
    void (*resume)(struct ldm *ldm, struct waiter *waiter, struct claim *granted);
};

TAILQ_HEAD(waiter_queue, waiter);

void waiter_start(struct ldm *ldm, struct waiter *waiter, struct claim *claim);
/* Releases the claim too. Does nothing if it is not waiting. */
void waiter_cancel(struct ldm *ldm, struct waiter *waiter);

/* Resumes one whose lock is now free. False if there is none. */
bool waiters_resume_next(struct ldm *ldm);
void waiters_time_out(struct ldm *ldm);
/* For a stop, which can't wait for a deadlock to time out. False if none waits. */
bool waiters_make_all_due(struct ldm *ldm);
