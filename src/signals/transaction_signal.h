/* What tc and ldm tell each other about an interactive transaction. */
#pragma once

#include "signals/tickets.h"

struct transaction_signal {
    uint8_t kind;
    bool grows; /* OPERATION_DONE: it has put a row that will be logged */
    uint16_t status;
    bool has_new_lock;    /* OPERATION_DONE */
    int8_t added_changes; /* OPERATION_DONE: how many more records the commit will log: -1, 0 or 1 */
    uint64_t ticket;      /* COMMIT_PREPARED */
    struct transaction *transaction; /* tc's; an ldm only gives it back */
    const void *name; /* by which the ldms know it: the same, or the index_job that it was begun for */
    struct block *from;
    uint64_t order;           /* COMMIT_PREPARED: see redo_log_order() */
    uint64_t epoch;           /* PHASE_DONE, OPERATION_DONE: the last that it depends on */
    int64_t added_redo_bytes; /* OPERATION_DONE: how much more the commit will log, or less */
};

TICKET_LAYOUT(struct transaction_signal);
