/* A run never wastes enough memory for the node to compact it. So this makes ldms do that between their
 * rounds, and has them move every block. */
#pragma once

#include "runtime/worker.h"

/* Before one of that thread's rounds. An ldm that has no signal waiting is left alone, so it can come to
 * rest. */
void compactor_run_slices(const struct worker *worker);
/* On a full disk even an idle node has signals, since it tries a checkpoint again each second. */
void compactor_set_paused(bool pauses);
