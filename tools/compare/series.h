/* One figure as each repeat measured it. All zeros is an empty series, of which every statistic is NAN: the
 * figure is not available. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { REPEATS_MAX = 50 };

struct series {
    double values[REPEATS_MAX]; /* in the order measured */
    size_t count;
};

struct range {
    double low, high;
};

/* Leaves out a value that is not finite, such as a ratio to no operations. */
void series_add(struct series *series, double value);

double series_median(const struct series *series);

/* Where the repeats fell. From five repeats on it is their middle half, so that more repeats don't widen it.
 */
struct range series_range(const struct series *series);

/* The width of the range, as a share of the median. NAN for a single repeat. */
double series_spread(const struct series *series);

bool series_overlap(const struct series *a, const struct series *b);

/* Whether the repeats show a difference that is worth having, and that chance would hardly give. */
bool series_differ(const struct series *a, const struct series *b);

/* Whether enough repeats show that there is no such difference. */
bool series_match(const struct series *a, const struct series *b);

/* Whether the medians differ by no more than the noise. For a choice that must be made, even on one repeat.
 */
bool series_tie(const struct series *a, const struct series *b);
