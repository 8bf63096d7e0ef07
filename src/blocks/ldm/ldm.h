/* The ldm block: reads and writes the rows of its own partitions, with no mutex, and answers the client.
 *
 * For a batch on loan (signals/batch.h), one ldm works for several. So functions in this folder may take two:
 * the *runner*, whose thread it is and whose outbox answers, and the *owner* of the key. */
#pragma once

#include "blocks/ldm/copier.h"
#include "blocks/ldm/evictor.h"
#include "blocks/ldm/upkeep.h"
#include "blocks/ldm/wait_queue.h"
#include "disk/applier.h"
#include "signals/outbox.h"
#include "signals/pipeline.h"
#include "signals/stopwatch.h"

struct ldm {
    struct block block;
    struct pipeline *pipeline;
    struct outbox outbox;
    struct keyspace keyspace;
    struct stopwatch stopwatch;
    struct partition **partitions;
    unsigned partition_count;

    uint64_t served_ticket;
    bool is_lent;              /* it then touches nothing that goes with its partitions */
    atomic_bool is_given_back; /* by the borrower, who then wakes it */
    const struct batch *loan;  /* while it runs one as the borrower */
    bool is_serving_blocked;
    bool has_had_loan;      /* it has lent or borrowed in this turn */
    bool has_missed_upkeep; /* while it was lent */
    STAILQ_HEAD(, task) unfinished_tasks;
    uint64_t continued_ticket; /* of the last of those that it sent on */

    /* These go with its partitions. */
    struct redo redo;
    struct locks locks;
    struct wait_queue waits;
    struct local_transaction *transactions; /* by tc's name for them */
    size_t kv_transaction_count;

    uint64_t reported_epoch; /* the log block knows that this one must end */
    size_t reported_length;
    struct copier copier;
    struct applier applier;
    bool is_applying;
    struct upkeep upkeep;
    struct evictor evictor;
};

struct block *ldm_create(struct pipeline *pipeline, unsigned id, unsigned index);
/* Whether query threads, if there are any, may be reading its rows. */
void ldm_expect_readers(struct ldm *ldm, bool expects);

/* Whether no request waits or is unfinished in it, and no transaction is open. */
bool ldm_is_at_rest(struct block *block);
/* It must be at rest. Its unsealed redo goes to the open epoch. */
void ldm_destroy(struct block *block);

static inline struct ldm *ldm_of(struct block *block)
{
    return CONTAINER_OF(block, struct ldm, block);
}

static inline struct ldm *ldm_owner_of(const struct ldm *runner, uint64_t hash)
{
    return ldm_of(pipeline_owner(runner->pipeline, hash));
}
