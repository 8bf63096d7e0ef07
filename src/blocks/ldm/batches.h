/* An ldm's part in a batch (signals/batch.h) whose ticket's turn has come: it runs its own steps, lends its
 * partitions, or runs the whole batch as the borrower. On its thread. */
#pragma once

#include "blocks/ldm/ldm.h"
#include "signals/batch.h"

/* The ldm may be lent afterwards. */
void batches_serve(struct ldm *ldm, struct batch *batch, struct participant *participant);

/* Runs tasks and plain requests whose partitions the runner has, and returns how many: one group at least,
 * whose keys it has prefetched together. */
size_t batches_run_group(struct ldm *runner, const struct request *requests, size_t count);
