/* Which run to recommend, and why. It rests on measurements alone: never on a projection. The main thread
 * only. */
#pragma once

#include "compare/comparison.h"

enum goal {
    GOAL_THROUGHPUT,
    GOAL_RATE_AT_TARGET, /* --p99 */
    GOAL_LATENCY,        /* --rate, if some run keeps up with it */
};

struct verdict {
    enum goal goal;
    const struct run *best;        /* by its median; NULL if no run qualifies */
    const struct run *recommended; /* of those that tie with the best, the one with the fewest threads */
    char *reason;
    char *paste; /* lines for a configuration file; NULL without a recommendation */
    struct notices caveats;
};

struct verdict verdict_reach(const struct comparison *comparison);
void verdict_free(struct verdict *verdict);

/* The figure that ranks the runs. */
enum figure verdict_figure(const struct verdict *verdict);

/* Whether a run other than the best is within the noise of it. */
bool verdict_is_tie(const struct verdict *verdict, const struct comparison *comparison,
                    const struct run *run);

/* Whether an open loop achieved about the rate that it offered. */
bool verdict_keeps_up(double ops_per_sec, double offered);
