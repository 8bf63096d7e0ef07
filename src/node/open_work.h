/* Tells the operator which client keeps a reshape from happening. For the supervisor, while the threads stand
 * still. */
#pragma once

#include "signals/pipeline.h"

/* Words the refusal of a reshape that has waited this long. It names the client of the oldest transaction. */
void open_work_describe(const struct pipeline *pipeline, uint64_t waited_ns, struct failure *failure);
