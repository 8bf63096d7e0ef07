/* A connection that runs a load's transactions in one protocol, and checks what they read. One thread at a
 * time.
 *
 * Only opening and the table calls block. A link puts each transaction that has ended on `finished`. */
#pragma once

#include "bench/load.h"
#include "bench/rows.h"
#include "bench/transaction.h"

#include <poll.h>

struct link;

struct link_methods {
    /* Queues the transaction's first requests. */
    void (*start)(struct link *link, struct transaction *transaction);
    /* Writes as much as the socket takes. This and the next are false if the connection is lost. */
    bool (*send)(struct link *link, struct failure *failure);
    /* Handles the replies that have arrived. */
    bool (*receive)(struct link *link, struct failure *failure);
    struct pollfd (*awaited_events)(const struct link *link);
    void (*close)(struct link *link);
};

/* What the `counters` workload has seen. */
struct counter_totals {
    int64_t increments; /* INCRs that were answered with a number */
    int64_t sum;        /* of the counters that were read */
};

struct link {
    const struct link_methods *methods;
    const struct load_options *options;
    const struct rows *rows;
    json_t *shards; /* shards_of() a native connection */
    struct transaction_queue finished;
    struct counter_totals counters;
    bool queued;                                    /* something was started since the last send */
    bool was_redirected;                            /* by a cluster's node, for the slot of a key */
    char reasons[OUTCOME_COUNT][PHASE_ERROR_BYTES]; /* of the latest transaction with each outcome */
};

void link_init(struct link *link, const struct link_methods *methods, const struct load_options *options,
               const struct rows *rows);

/* Makes the transaction's outcome at least as bad as `outcome`. `reason` may be a server's text. */
__attribute__((cold)) void link_blame(struct link *link, const struct operation *operation,
                                      enum outcome outcome, struct bytes reason);
__attribute__((cold)) void link_blame_wrong(struct link *link, const struct operation *operation,
                                            const char *reason);

static inline void link_finish(struct link *link, struct transaction *transaction)
{
    STAILQ_INSERT_TAIL(&link->finished, transaction, queue);
}

static inline void link_check_value(struct link *link, const struct operation *operation, struct bytes value)
{
    if (!rows_value_is_right(link->rows, operation->row, operation->transaction->version, value))
        link_blame_wrong(link, operation, "wrong value");
}

/* Adds an account's balance, or a counter, to `*sum`. */
void link_add_balance(struct link *link, const struct operation *operation, struct bytes text, int64_t *sum);
void link_check_total(struct link *link, const struct transaction *audit, int64_t total);
