/* The search for the highest rate that meets a latency target. It only picks rates; the caller tries them:
 *
 *     for (search = rate_search_start(peak); search.rate > 0; rate_search_report(&search, met))
 *
 * It steps away from the first rate until one rate has met the target and one has missed it, then narrows the
 * gap between the two. Any thread. */
#pragma once

#include <stdbool.h>

struct rate_search {
    double rate;          /* the next to try; 0 at the end */
    double highest_met;   /* the answer; 0 if no rate met the target */
    double lowest_missed; /* 0 if none missed it */
    double floor;
    unsigned probes;
    bool is_second_try;
};

enum { RATE_SEARCH_PROBES_MAX = 16 };

/* `peak` is the throughput of a closed loop, in operations a second. */
struct rate_search rate_search_start(double peak);
void rate_search_report(struct rate_search *search, bool met);
