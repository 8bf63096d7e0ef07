/* An ldm's part of a native transaction: its locks, and the uncommitted rows that hang on them. On that ldm's
 * thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/transaction_signal.h"

/* Finds the request's transaction, or opens it here. */
struct lock_owner *local_transactions_enter(struct ldm *ldm, const struct request *request);

/* What a commit would log for this exclusive lock, which may be NULL. */
int64_t local_transactions_redo_bytes(const struct ldm *ldm, const struct lock *lock);
/* Tells tc that an operation has ended, with this outcome. An error rolls the transaction back. */
void local_transactions_report(struct ldm *ldm, const struct request *request,
                               struct transaction_signal outcome);

/* PREPARE, COMMIT, COMMIT_PREPARED or ABORT. */
void local_transactions_on_phase(struct ldm *ldm, const struct transaction_signal *signal);
