/* Running the steps of a plan, once their keys are safe. On the ldm's thread. */
#pragma once

#include "blocks/ldm/ldm.h"

/* The size of the row that a step will log whole; 0 if it won't. */
size_t steps_row_bytes_at_stake(struct ldm *ldm, const struct plan *plan, const struct plan_step *step);

/* Whether there is memory and redo for all that the plan can write. */
int steps_check_room(struct ldm *ldm, const struct plan *plan, size_t largest_row_bytes);

/* Appends the step's part of the reply to `output`, and raises `*reply_epoch` to what that reveals. False if
 * the step must be called again. */
bool steps_run(struct ldm *ldm, struct plan *plan, struct plan_step *step, struct buffer *output,
               uint64_t log_epoch, uint64_t *reply_epoch);
