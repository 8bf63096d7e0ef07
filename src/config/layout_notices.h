/* Says what a layout will not do of what was asked. For layout_plan(). */
#pragma once

#include "config/thread_config.h"

/* About entries and attributes that have no effect, or another one than in NDB. */
void layout_notices_on_entries(struct notices *notices, const struct thread_config *config,
                               const struct settings *settings);

/* About spinning, CPUs and batches, once the threads have their places. */
void layout_notices_on_plan(struct layout *layout, const struct settings *settings,
                            const struct machine *machine);
