/* Draws from 0 to count - 1, where number k is 1 / (k + 1)^exponent as likely as 0. It needs no table,
 * whatever the count: the method is rejection-inversion. Read-only after zipf_init(): any thread. */
#pragma once

#include "base/random.h"

struct zipf {
    double count;
    double exponent;
    double area_first; /* the ends of the range that is drawn from */
    double area_last;
    double sure_within; /* a point this close to its rank is accepted with no further test */
};

/* `exponent` is above 0. */
void zipf_init(struct zipf *zipf, uint32_t count, double exponent);
uint32_t zipf_draw(const struct zipf *zipf, struct random *random);
