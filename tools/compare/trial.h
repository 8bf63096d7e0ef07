/* One repeat of one run, on a node that has its layout: the load, and then the paced probes of its latency.
 * The main thread only. */
#pragma once

#include "bench/load.h"
#include "common/interruption.h"
#include "common/terminal.h"
#include "compare/comparison.h"

/* Where a trial stands among all of them. */
struct trial_turn {
    unsigned repeat;
    double done; /* 0-1 */
    struct progress *progress;
    struct interruption *interruption; /* NULL if nothing needs to be undone */
};

/* Adds to the run's series. Failed transactions are counted there; false means that the trial broke off. From
 * a running node it removes its rows, even then. */
bool trial_run(const struct request *request, struct run *run, baton_options target, struct trial_turn turn,
               struct failure *failure);
