/* Which run to recommend, and why. It rests on measurements alone: never on a projection. The main thread
 * only. */
#pragma once

#include "compare/comparison.h"

enum goal {
    GOAL_THROUGHPUT,
    GOAL_RATE_AT_TARGET, /* --p99 */
    GOAL_LATENCY,        /* --rate, if some run keeps up with it */
};

enum { VERDICT_REPEATS_MAX = 12 }; /* of those that nobody asked for */

struct verdict {
    enum goal goal;
    const struct run *best;        /* by its median; NULL if no run qualifies */
    const struct run *recommended; /* of those that tie with the best, the plainest */
    bool is_conclusive;            /* the repeats tell the best from every other run */
    bool is_dead_heat;             /* they don't, and more repeats wouldn't either */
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

/* Whether the repeats leave it open if the best is really better than this other run. */
bool verdict_is_unseparated(const struct verdict *verdict, const struct comparison *comparison,
                            const struct run *run);

/* The runs that another repeat may tell apart. Returns how many there are; `runs` must have room for all. */
size_t verdict_list_close_race(struct comparison *comparison, struct run **runs);

/* These two return NULL if there is none. The second is the run whose search saw the lowest p99. */
const struct run *verdict_best_except(const struct verdict *verdict, const struct comparison *comparison,
                                      const struct run *excepted);
const struct run *verdict_lowest_p99_run(const struct comparison *comparison);

/* Whether an open loop achieved about the rate that it offered. */
bool verdict_keeps_up(double ops_per_sec, double offered);
