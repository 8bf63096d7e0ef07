/* Counts of 64-bit samples, for percentiles. All zeros is an empty histogram. One thread at a time.
 *
 * Each power of two is cut into 128 equal buckets, so a percentile is at most 1/128 above the true sample. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HISTOGRAM_PRECISION_BITS = 7,
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS
};

struct histogram {
    uint64_t count;
    uint64_t max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* Records `sample` as seen `times` times, at least once. */
static inline void histogram_add(struct histogram *histogram, uint64_t sample, uint64_t times)
{
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(sample | 1U << HISTOGRAM_PRECISION_BITS);
    unsigned shift = top_bit - HISTOGRAM_PRECISION_BITS;
    histogram->buckets[((size_t)shift << HISTOGRAM_PRECISION_BITS) + (sample >> shift)] += times;
    histogram->count += times;
    if (sample > histogram->max)
        histogram->max = sample;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The least value that `percent` of the samples don't exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);
