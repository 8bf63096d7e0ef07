/* A checked load against one server, run inside the calling process. One thread calls these, and the hooks.
 *
 * Between load_open() and load_close(), either load_run() runs the whole workload, or load_prepare(),
 * load_measure() as often as wanted, and load_finish() run it in parts.
 *
 * False means that the load can't go on: no connection, no room for its rows, counters that don't add up, or
 * it was cancelled. Failed transactions and wrong values don't end it: they are counted in the phase's
 * result. */
#pragma once

#include "base/failure.h"
#include "bench/load_options.h"
#include "bench/phase_result.h"

#include <baton/baton.h>

struct load;

/* Each may be NULL. The phase hooks enclose exactly the measured part: no warm-up, and nothing in flight.
 * Only a warm-up, cool-down or check that had errors gets an `after_phase` of its own, under that name. */
struct load_hooks {
    void (*before_phase)(void *context, const char *name);
    void (*after_phase)(void *context, const struct phase_result *result);
    /* About ten times a second, for unmeasured work ("fill", "warm-up", "clean-up") too. `done` is 0-1. */
    void (*progress)(void *context, const char *name, double done, double ops_per_sec);
    /* Asked as often. True ends the running phase; only clean-up goes on regardless. */
    bool (*cancelled)(void *context);
    void *context;
};

/* Connects, or returns NULL. It copies the three structs; the target's strings must outlive the load. */
struct load *load_open(const struct load_options *options, const baton_options *target,
                       const struct load_hooks *hooks, struct failure *failure);
void load_close(struct load *load);

/* shards_of() the node. The load owns it. */
const json_t *load_shards(const struct load *load);

/* Every phase of the workload, or the one step that the options name. It cleans up after a cancel too. */
bool load_run(struct load *load, struct failure *failure);

/* Makes the tables and rows. For flexasynch, that is its `insert` phase, which the hooks see. */
bool load_prepare(struct load *load, struct failure *failure);

/* The workload's measured phase (flexasynch's `read`, or its `update` if that is the step), after the
 * options' warm-up. `rate` and `seconds` stand in for those of the options, and 0 means what it does there.
 */
bool load_measure(struct load *load, double rate, double seconds, struct phase_result *result,
                  struct failure *failure);

/* Removes what load_prepare() made. Returns `succeeded`, unless that fails, which it adds to the failure. */
bool load_finish(struct load *load, bool succeeded, struct failure *failure);

/* The name of the phase that load_measure() runs. */
const char *load_measured_phase(const struct load_options *options);
