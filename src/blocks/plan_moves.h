/* RENAME logs its row whole, and earlier steps of the same plan may have made that row, or added to it. So
 * what they write is followed from key to key, to be counted again for each move. */
#pragma once

#include "blocks/plan.h"

/* Sets `moved_bytes` of a plan that has all of its steps, or marks it as out of memory. */
void plan_measure_moves(struct plan *plan);
