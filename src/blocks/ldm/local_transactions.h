/* An ldm's part of a native transaction: its locks, and the uncommitted rows that hang on them. On that ldm's
 * thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/index_job.h"
#include "tables/pending_rows.h"

/* Finds the request's transaction, or opens it here. */
struct lock_owner *local_transactions_enter(struct ldm *ldm, const struct request *request);
/* NULL if that transaction has nothing here. */
struct pending_rows *local_transactions_pending_rows(const struct ldm *ldm, const void *name);

/* One operation or step, with its granted claim. */
struct local_operation {
    struct claim *claim;
    struct lock *lock;  /* NULL unless it is exclusive */
    int64_t redo_bytes; /* that a commit would have logged for that before */
};

/* The key's last change can't be undone from here on, unless this operation `undoes` it now. */
struct local_operation local_transactions_begin_operation(struct ldm *ldm, struct claim *claim, bool undoes);
/* Takes back what the operation has changed. */
void local_transactions_undo(struct ldm *ldm, const struct local_operation *operation);
/* Returns what tc must add up. With `may_be_undone`, the version before the change is kept. */
struct transaction_signal local_transactions_end_operation(struct ldm *ldm,
                                                           const struct local_operation *operation,
                                                           bool may_be_undone);

/* Tells tc that an operation, which the ldm has answered, has ended with this status. */
void local_transactions_report(struct ldm *ldm, const struct request *request, int status,
                               struct transaction_signal outcome);
/* Ends an operation or a step that never ran. Its answer reveals what was written in that epoch. */
void local_transactions_refuse(struct ldm *ldm, const struct request *request, int status, uint64_t epoch);

/* PREPARE, COMMIT, COMMIT_PREPARED or ABORT. */
void local_transactions_on_phase(struct ldm *ldm, const struct transaction_signal *signal);
