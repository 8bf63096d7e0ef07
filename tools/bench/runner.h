/* A load's links, requesters and threads. It runs one phase at a time, and adds up what the threads measured.
 * One thread calls these, and the hooks. */
#pragma once

#include "bench/link.h"
#include "bench/requester.h"

struct runner {
    const struct load_options *options;
    struct link **links; /* one for each connection; requester i uses link i % connections */
    struct requester *requesters;
    bool broken; /* a connection was lost, or given up on: no phase can follow */
};

/* Even after a failure, the runner must be closed. */
bool runner_open(struct runner *runner, const struct load_options *options, const struct rows *rows,
                 const baton_options *target, struct failure *failure);
void runner_close(struct runner *runner);

/* Of all links, since the last call. */
struct counter_totals runner_take_counter_totals(struct runner *runner);

/* It asks the hooks `progress` and `cancelled`. After a cancel or a lost connection it is false, and `result`
 * holds what was done until then. */
bool runner_run(struct runner *runner, const struct phase *phase, const struct load_hooks *hooks,
                struct phase_result *result, struct failure *failure);
