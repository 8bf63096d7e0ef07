/* tc's part in signals/index_job.h: it picks each job's next step. On that tc's thread. */
#pragma once

#include "blocks/tc/transactions.h"

/* For a lookup, or for a transaction's write. `transaction` has admitted it, or is NULL. */
void index_jobs_start(struct tc *tc, struct transaction *transaction, const struct request *request);
void index_jobs_on_steps_done(struct tc *tc, const struct signal *signals, size_t count);
