#include "blocks/main/pacer.h"

#include <sys/param.h>

#define PER_MILLE_AT_FIRST 100.0
/* The part of the error that one adjustment corrects. Small enough that one odd reading does little. */
#define GAIN 0.3
/* It may run this much faster than it must, which leaves time for its last sync. */
#define LEAD 1.1

void pacer_init(struct pacer *pacer)
{
    *pacer = (struct pacer){.per_mille = PER_MILLE_AT_FIRST};
}

void pacer_begin(struct pacer *pacer)
{
    pacer->last = pacer->planned = (struct pacer_reading){0};
}

/* The error is that of the pace, not of the position: progress is already the integral of the share, and
 * integrating it again would oscillate. It is relative, so that the controller is as quick at a small share
 * as at a large one. */
unsigned pacer_adjust(struct pacer *pacer, struct pacer_reading now)
{
    double made = MAX(now.progress - pacer->last.progress, 0);
    double time_left = 1 - pacer->last.spent;
    double needed =
        time_left > 0 ? (1 - pacer->last.progress) * (now.spent - pacer->last.spent) / time_left : 1;
    /* Then it may have been held back, which more CPU wouldn't change. */
    if (pacer_judge(pacer, now) == PACER_AHEAD)
        made = MAX(made, needed);
    if (MAX(needed, made) > 0)
        pacer->per_mille += GAIN * pacer->per_mille * (needed - made) / MAX(needed, made);
    pacer->per_mille = MAX(MIN(pacer->per_mille, PACER_PER_MILLE_MAX), PACER_PER_MILLE_MIN);
    pacer->last = now;
    return (unsigned)pacer->per_mille;
}

enum pacer_standing pacer_judge(const struct pacer *pacer, struct pacer_reading now)
{
    struct pacer_reading from = pacer->planned;
    double made = now.progress - from.progress;
    double due = (1 - from.progress) * (now.spent - from.spent) / (1 - from.spent);
    return made < due ? PACER_BEHIND : made <= due * LEAD ? PACER_IN_TIME : PACER_AHEAD;
}

void pacer_plan_anew(struct pacer *pacer, struct pacer_reading now)
{
    if (now.spent < 1 && pacer_judge(pacer, now) == PACER_BEHIND)
        pacer->planned = now;
}
