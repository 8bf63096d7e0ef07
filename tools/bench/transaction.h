/* One unit of a load, from when a requester defines it until a link has its outcome. Its worker's thread
 * only. */
#pragma once

#include "bench/tatp_mix.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

enum transaction_kind {
    TRANSACTION_READ,
    TRANSACTION_INSERT,
    TRANSACTION_UPDATE,
    TRANSACTION_WRITE,
    TRANSACTION_DELETE,
    TRANSACTION_PURGE,  /* a delete for which a missing row is no error */
    TRANSACTION_LOOKUP, /* a read of one row by a unique index */

    /* These take several round trips. */
    TRANSACTION_TRANSFER, /* moves `amount` from its first account to its second */
    TRANSACTION_AUDIT,    /* checks the total of its accounts */
    TRANSACTION_SCAN,     /* reads the options' number of rows, from its one row on */
    TRANSACTION_TATP,     /* the call in `tatp`, for the subscriber that is its row; `version` picks what it
                             writes */

    /* Only over RESP. */
    TRANSACTION_INCREMENT, /* adds one to each of its two counters, which may be the same */
    TRANSACTION_SUM        /* adds its counters to its link's `counters.sum` */
};

/* From best to worst. A transaction ends with the worst that its operations met. */
enum outcome { OUTCOME_DONE, OUTCOME_RETRY, OUTCOME_FAILED, OUTCOME_WRONG, OUTCOME_COUNT };

/* An account holds its balance as decimal text, which is what INCRBY works on. */
enum { ACCOUNT_OPENING_BALANCE = 1000 };
#define ACCOUNT_OPENING_TEXT "1000"

struct operation {
    struct transaction *transaction;
    uint32_t row;
};

struct tatp_progress {
    bool has_facility;
    bool has_forwarding;
    bool has_succeeded;
};

struct transaction {
    STAILQ_ENTRY(transaction) queue; /* in turn: its requester's spares, a link's own, the link's finished */
    struct requester *requester;
    struct link *link;
    uint64_t due_ns;
    enum transaction_kind kind;
    enum outcome outcome;
    uint16_t version; /* to write, or to expect */
    uint16_t retries;
    union {
        int32_t amount;
        struct tatp_call tatp;
    };

    /* The link's notes. They are zero at each start. */
    struct transaction_progress {
        uint32_t awaited; /* replies still to come */
        uint32_t read;    /* values or rows so far */
        union {
            int64_t balances[2];
            struct tatp_progress tatp;
        };
        uint64_t checksum;
        void *handle;
    } progress;

    uint32_t count;
    struct operation operations[];
};

STAILQ_HEAD(transaction_queue, transaction);

static inline bool transaction_writes_values(const struct transaction *transaction)
{
    return transaction->kind == TRANSACTION_INSERT || transaction->kind == TRANSACTION_UPDATE ||
           transaction->kind == TRANSACTION_WRITE;
}
