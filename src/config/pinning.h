/* Which CPUs a layout's threads get. For layout_plan(). */
#pragma once

#include "config/layout.h"

/* Whether baton may pin threads without being asked to. Under a CPU quota it may not: other processes use the
 * same CPUs, and if each pinned its threads, all would pick the same ones. */
bool pinning_is_ours(const struct machine *machine);

/* Gives each thread a CPU of its own, if the machine has that many. */
void pinning_spread(struct layout *layout, const struct machine *machine);

/* LockExecuteThreadToCPU: gives each unpinned thread one of these CPUs. */
bool pinning_lock(struct layout *layout, const cpu_set_t *cpus, struct failure *failure);

/* Refuses CPUs that the process may not use. */
bool pinning_check(const struct layout *layout, const struct machine *machine, struct failure *failure);
