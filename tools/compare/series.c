#include "compare/series.h"

#include "base/require.h"

#include <math.h>
#include <stdlib.h>

/* A few repeats can agree by luck, and one stall can stretch a range over anything. So medians this close
 * always tie, and medians this far apart never do. */
#define ALWAYS_A_TIE 0.03
#define NEVER_A_TIE 0.20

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

bool series_tie(const struct series *a, const struct series *b)
{
    double median_a = series_median(a);
    double median_b = series_median(b);
    double gap = fabs(median_a - median_b);
    double larger = fmax(median_a, median_b);
    return gap <= larger * (series_overlap(a, b) ? NEVER_A_TIE : ALWAYS_A_TIE);
}
