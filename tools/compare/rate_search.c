#include "compare/rate_search.h"

#include <math.h>

#define FIRST_SHARE_OF_PEAK 0.8
#define LOWEST_SHARE_OF_PEAK 0.001
#define STEP_UP 1.25
#define STEP_DOWN 3.0
#define CLOSE_ENOUGH 1.08

struct rate_search rate_search_start(double peak)
{
    return (struct rate_search){.rate = fmax(round(peak * FIRST_SHARE_OF_PEAK), 1),
                                .floor = fmax(peak * LOWEST_SHARE_OF_PEAK, 1)};
}

static double next_rate(const struct rate_search *search)
{
    if (search->lowest_missed == 0)
        return ceil(search->highest_met * STEP_UP);
    if (search->highest_met == 0)
        return search->lowest_missed / STEP_DOWN >= search->floor ? round(search->lowest_missed / STEP_DOWN)
                                                                  : 0;
    if (search->lowest_missed <= fmax(search->highest_met * CLOSE_ENOUGH, search->highest_met + 1))
        return 0;
    return round(sqrt(search->highest_met * search->lowest_missed));
}

void rate_search_report(struct rate_search *search, bool met)
{
    /* One stall of the machine fails a probe, and would hide every rate above it. So a miss must repeat. */
    search->is_second_try = !met && !search->is_second_try;
    if (met)
        search->highest_met = search->rate;
    else if (!search->is_second_try)
        search->lowest_missed = search->rate;

    if (++search->probes == RATE_SEARCH_PROBES_MAX)
        search->rate = 0;
    else if (!search->is_second_try)
        search->rate = next_rate(search);
}
