/* One repeat of one run: a fresh node, the load, and then the paced probes of its latency. The main thread
 * only. */
#pragma once

#include "common/terminal.h"
#include "compare/comparison.h"
#include "compare/sandbox.h"

/* Where a trial stands among all of them. */
struct trial_turn {
    unsigned repeat;
    double done; /* 0-1 */
    struct progress *progress;
};

/* Adds to the run's series. Failed transactions are counted there; false means that the trial broke off. */
bool trial_run(const struct request *request, struct run *run, struct sandbox *sandbox,
               struct trial_turn turn, struct failure *failure);
