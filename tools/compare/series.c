#include "compare/series.h"

#include "base/require.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A few repeats can agree by luck, and one stall can stretch a range over anything. So medians this close
 * always tie, and medians this far apart never do. */
#define ALWAYS_A_TIE 0.03
#define NEVER_A_TIE 0.20
/* Equal layouts stray this far about once in a hundred times. Five repeats each can just reach it. */
#define RANK_DEVIATIONS_MIN 2.6

enum { NOISE_REPEATS_MIN = 3, RANKED_REPEATS_MIN = 5 };

void series_add(struct series *series, double value)
{
    require(series->count < REPEATS_MAX);
    if (isfinite(value))
        series->values[series->count++] = value;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct series sorted(const struct series *series)
{
    struct series copy = *series;
    qsort(copy.values, copy.count, sizeof *copy.values, ascending);
    return copy;
}

double series_median(const struct series *series)
{
    if (series->count == 0)
        return NAN;
    struct series order = sorted(series);
    return (order.values[(order.count - 1) / 2] + order.values[order.count / 2]) / 2;
}

struct range series_range(const struct series *series)
{
    if (series->count == 0)
        return (struct range){NAN, NAN};
    struct series order = sorted(series);
    size_t outer_quarter = (order.count - 1) / 4;
    return (struct range){order.values[outer_quarter], order.values[order.count - 1 - outer_quarter]};
}

double series_spread(const struct series *series)
{
    struct range range = series_range(series);
    return series->count > 1 ? (range.high - range.low) / series_median(series) : NAN;
}

bool series_overlap(const struct series *a, const struct series *b)
{
    struct range range_a = series_range(a);
    struct range range_b = series_range(b);
    return range_a.low <= range_b.high && range_b.low <= range_a.high;
}

static double relative_gap(const struct series *a, const struct series *b)
{
    double median_a = series_median(a), median_b = series_median(b);
    return median_a == median_b ? 0 : fabs(median_a - median_b) / fmax(median_a, median_b);
}

/* Mann and Whitney's test. It counts only which of two values is larger, so one stall can't sway it. */
static bool ranks_differ(const struct series *a, const struct series *b)
{
    double lead = 0, pairs = (double)(a->count * b->count);
    for (size_t i = 0; i < a->count; i++)
        for (size_t j = 0; j < b->count; j++)
            lead += ((a->values[i] > b->values[j]) - (a->values[i] < b->values[j])) / 2.0;
    return fabs(lead) >= RANK_DEVIATIONS_MIN * sqrt(pairs * (double)(a->count + b->count + 1) / 12);
}

static bool stand_well_apart(const struct series *a, const struct series *b)
{
    struct range range_a = series_range(a), range_b = series_range(b);
    return fmax(range_a.low - range_b.high, range_b.low - range_a.high) >
           range_a.high - range_a.low + range_b.high - range_b.low;
}

bool series_differ(const struct series *a, const struct series *b)
{
    size_t count = MIN(a->count, b->count);
    double gap = relative_gap(a, b);
    if (count < 2 || gap <= ALWAYS_A_TIE)
        return false;
    if (gap > NEVER_A_TIE && !series_overlap(a, b))
        return true;
    return count >= RANKED_REPEATS_MIN ? ranks_differ(a, b)
                                       : count >= NOISE_REPEATS_MIN && stand_well_apart(a, b);
}

bool series_match(const struct series *a, const struct series *b)
{
    return MIN(a->count, b->count) >= RANKED_REPEATS_MIN && relative_gap(a, b) <= ALWAYS_A_TIE;
}

bool series_tie(const struct series *a, const struct series *b)
{
    bool may_be_noise =
        MIN(a->count, b->count) >= RANKED_REPEATS_MIN ? !series_differ(a, b) : series_overlap(a, b);
    return relative_gap(a, b) <= (may_be_noise ? NEVER_A_TIE : ALWAYS_A_TIE);
}
