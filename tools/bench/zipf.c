#include "bench/zipf.h"

#include <math.h>

/* So near an exponent of 1, the powers below lose their precision, and their limit stands in. */
static const double HARMONIC_WITHIN = 1e-6;

static double weight(const struct zipf *zipf, double rank)
{
    return pow(rank, -zipf->exponent);
}

/* The integral of weight() from 1 to `point`. */
static double area_to(const struct zipf *zipf, double point)
{
    double rise = 1 - zipf->exponent;
    return fabs(rise) < HARMONIC_WITHIN ? log(point) : (pow(point, rise) - 1) / rise;
}

static double point_at(const struct zipf *zipf, double area)
{
    double rise = 1 - zipf->exponent;
    return fabs(rise) < HARMONIC_WITHIN ? exp(area) : pow(1 + area * rise, 1 / rise);
}

void zipf_init(struct zipf *zipf, uint32_t count, double exponent)
{
    *zipf = (struct zipf){.count = count, .exponent = exponent};
    zipf->area_first = area_to(zipf, 1.5) - weight(zipf, 1);
    zipf->area_last = area_to(zipf, zipf->count + 0.5);
    zipf->sure_within = 2 - point_at(zipf, area_to(zipf, 2.5) - weight(zipf, 2));
}

uint32_t zipf_draw(const struct zipf *zipf, struct random *random)
{
    /* Each rank owns the area within 0.5 of it, and accepts a part of that as large as its weight. */
    for (;;) {
        double fraction = (double)(random_next(random) >> 11) * 0x1p-53;
        double area = zipf->area_first + fraction * (zipf->area_last - zipf->area_first);
        double point = point_at(zipf, area);
        double rank = fmin(fmax(floor(point + 0.5), 1), zipf->count);
        if (rank - point <= zipf->sure_within || area >= area_to(zipf, rank + 0.5) - weight(zipf, rank))
            return (uint32_t)rank - 1;
    }
}
