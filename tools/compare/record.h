/* Turns what a trial saw into values of its run's series. The main thread only. */
#pragma once

#include "compare/comparison.h"

/* The client's view of any phase. Once for each trial and name. */
void record_phase(struct run *run, const struct phase_result *result);

/* Counts failed transactions, of any phase or probe. */
void record_errors(struct run *run, const struct phase_result *result);

/* The measured phase, with the node's statistics from just before and after it. Once for each trial. */
void record_measured_phase(struct run *run, const struct phase_result *result, const json_t *before,
                           const json_t *after);
