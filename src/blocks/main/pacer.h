/* Keeps a checkpoint as slow as lets it end in time. An integral controller gives it its share of a busy
 * thread, and it is held back whenever it gets ahead, since writing at the disk's full speed delays every
 * sync. Any one thread. */
#pragma once

#include <stdint.h>

enum { PACER_PER_MILLE_MIN = 20, PACER_PER_MILLE_MAX = 1000 };

/* Both are fractions. The time allowed is spent by redo as well as by the clock: the next checkpoint is due
 * at 1. */
struct pacer_reading {
    double progress;
    double spent;
};

struct pacer {
    double per_mille; /* kept from one checkpoint to the next, which likely meets the same load */
    struct pacer_reading last;
    struct pacer_reading planned; /* the plan is a straight line from here to the end */
};

void pacer_init(struct pacer *pacer);
void pacer_begin(struct pacer *pacer);
/* Returns the new share. */
unsigned pacer_adjust(struct pacer *pacer, struct pacer_reading now);

enum pacer_standing { PACER_BEHIND, PACER_IN_TIME, PACER_AHEAD };
enum pacer_standing pacer_judge(const struct pacer *pacer, struct pacer_reading now);
/* Spreads what it is behind over the time that is left, so that it doesn't catch up in one burst. */
void pacer_plan_anew(struct pacer *pacer, struct pacer_reading now);
