/* Which of a layout's threads may spin. Two spinners on one CPU cost a time slice for each hand-over, and so
 * does a spinner that keeps io from running. For layout_plan(). */
#pragma once

#include "config/layout.h"

/* Sets each thread's `shares_cpu` and `never_spins`. */
void spinning_plan(struct layout *layout, const struct settings *settings, const struct machine *machine);
