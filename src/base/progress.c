#include "base/progress.h"

static _Thread_local struct counter *own_steps;

void progress_count_in(struct counter *steps)
{
    own_steps = steps;
}

void progress_show(void)
{
    if (own_steps)
        counter_add(own_steps, 1);
}
