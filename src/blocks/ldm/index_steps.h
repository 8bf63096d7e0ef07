/* An ldm's part in signals/index_job.h: it runs one step, which has its lock, and sends the job on. On that
 * ldm's thread. */
#pragma once

#include "blocks/ldm/local_transactions.h"

/* `claim` is NULL if the step needs none. The job is gone afterwards. */
void index_steps_run(struct ldm *ldm, const struct request *step, struct claim *claim);
