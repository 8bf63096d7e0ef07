/* One system thread of a load: a poll loop over its links, which drives their requesters through one phase.
 * While worker_run() runs, other threads may touch only the atomics. */
#pragma once

#include "base/histogram.h"
#include "bench/link.h"
#include "bench/requester.h"

#include <stdatomic.h>

struct tally {
    uint64_t ops;
    uint64_t transactions;
    uint64_t errors;
    uint64_t wrong_values;
    uint64_t retries;
    uint64_t unsent;
    uint64_t started_ns;
    uint64_t ended_ns;
    uint64_t busy_ns; /* CPU time, without spinning */
    char first_error[PHASE_ERROR_BYTES];
    struct tatp_tally *tatp; /* NULL but in a phase of TATP's mix; the caller's to allocate */
    struct histogram latencies_ns;
};

struct worker {
    /* The caller sets these, and zeroes the rest. */
    const struct load_options *options;
    const struct phase *phase;
    struct link **links;
    struct requester **requesters; /* by rising number */
    uint32_t link_count;
    uint32_t requester_count;
    bool pinned;           /* to a CPU of its own */
    uint64_t first_due_ns; /* of an open loop; the same for all workers */
    atomic_bool *stop;     /* shared: once set, nothing more is started */

    atomic_uint_fast64_t ops_so_far;
    struct tally tally;
    bool failed;
    struct failure failure;

    /* The loop's own. */
    struct pollfd *events;
    uint64_t now_ns;
    uint64_t deadline_ns;
    uint64_t heard_ns; /* when the server last answered, or owed nothing */
    uint64_t next_send_ns;
    uint64_t spin_ns;
    uint64_t in_flight;
    uint64_t turn; /* of an open loop: how many of its evenly spaced moments have passed */
    uint64_t turns;
    double gap_ns;
};

/* Returns when nothing is in flight, or with `failed` set. */
void worker_run(struct worker *worker);
