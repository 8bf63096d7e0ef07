#include "base/histogram.h"

#include <sys/param.h>

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->max = MAX(into->max, from->max);
}

static uint64_t highest_sample_in(size_t bucket)
{
    /* The first two powers of two hold one value a bucket. */
    size_t shift = MAX(bucket >> HISTOGRAM_PRECISION_BITS, 1) - 1;
    uint64_t lowest = (uint64_t)(bucket - (shift << HISTOGRAM_PRECISION_BITS)) << shift;
    return lowest + ((UINT64_C(1) << shift) - 1);
}

uint64_t histogram_percentile(const struct histogram *histogram, double percent)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if (seen && (double)seen * 100 >= (double)histogram->count * percent)
            return MIN(highest_sample_in(i), histogram->max);
    }
    return histogram->max;
}
