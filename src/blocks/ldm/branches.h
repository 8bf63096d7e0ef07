/* An ldm's part of an interactive transaction: its locks, and the uncommitted rows that hang on them. On that
 * ldm's thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/transaction_signal.h"

bool branches_has(const struct ldm *ldm, const struct transaction *transaction);
/* Finds the branch, or opens it. */
struct lock_owner *branches_enter(struct ldm *ldm, const struct transaction *transaction);

/* Tells tc that an operation has ended. An error rolls the transaction back. */
void branches_report_operation(struct ldm *ldm, const struct request *request, int status);

/* PREPARE, COMMIT or ABORT. */
void branches_on_phase(struct ldm *ldm, const struct transaction_signal *signal);
