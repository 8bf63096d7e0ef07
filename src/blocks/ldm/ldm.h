/* The ldm block: reads and writes the rows of its own partitions, with no mutex, and answers the client. */
#pragma once

#include "blocks/ldm/access.h"
#include "blocks/ldm/keyspace.h"
#include "blocks/ldm/upkeep.h"
#include "blocks/ldm/waiter.h"
#include "signals/outbox.h"

struct ldm {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct partition **partitions;
    unsigned partition_count;
    struct keeper *keeper;     /* NULL with Durability=none */
    struct redo *redo;         /* the keeper's */
    uint64_t epoch;            /* as read after the present signals were dequeued */
    struct write_fence *fence; /* NULL without query threads */
    bool has_written;          /* since the last flush */

    /* All of this is empty unless transactions or plans are at work. */
    struct locks locks;
    struct keyspace keyspace;
    struct waiter_queue waiters;
    struct branch *branches; /* by transaction */
    struct line *lines;      /* by connection */
    size_t parked_count;
    TAILQ_HEAD(, plan_share) busy_shares; /* those with more slices to go */
    struct buffer plan_output;

    struct upkeep upkeep;
};

struct block *ldm_create(struct pipeline *pipeline, unsigned id, unsigned index);
void ldm_destroy(struct block *block);

/* Finds the request's row. False if there is no such table. */
bool ldm_open_access(struct ldm *ldm, struct access *access, const struct request *request);

/* Runs a request that need not wait any longer, and answers it. `lock` is given for one in a transaction.
 * Returns the status. */
int ldm_run(struct ldm *ldm, const struct request *request, struct lock *lock);

/* These stand around the changes of one transaction or plan. In between, query threads leave this ldm's rows
 * alone, and the epoch that the first returns can't be sealed. */
uint64_t ldm_begin_commit(struct ldm *ldm);
void ldm_end_commit(struct ldm *ldm, uint64_t pinned_epoch);

static inline struct ldm *ldm_of(struct block *block)
{
    return CONTAINER_OF(block, struct ldm, block);
}
