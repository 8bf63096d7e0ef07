/* Gives the calling thread its name, CPUs, NUMA node and priority. What the system refuses becomes a notice.
 */
#pragma once

#include "base/failure.h"
#include "config/layout.h"

/* False if it can't have its CPUs. */
bool placement_apply(const struct thread_plan *plan, struct failure *failure);

/* Finds out which of these threads would be refused their priority, on threads that end at once. */
void placement_rehearse(const struct thread_plan *plans, size_t count, struct notices *refusals);
