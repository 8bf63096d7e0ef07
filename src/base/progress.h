/* How work that is long but finite, such as an atomic command on a large row, shows the watchdog that its
 * thread is not stuck. Any thread. */
#pragma once

#include "base/counter.h"

/* Makes progress_show() count there, for the calling thread. NULL ends that. */
void progress_count_in(struct counter *steps);

/* Call it in a loop only if each pass brings the end nearer. */
void progress_show(void);
