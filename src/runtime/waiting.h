/* What a thread does when a round found no work: it spins while that has lately paid off, and then sleeps. */
#pragma once

#include "runtime/worker.h"

/* Returns when there may be work again. */
void waiting_spin_then_sleep(struct worker *worker);

/* The two halves of a sleep, for a simulation that can't block. waiting_begin_sleep() is false if work came
 * in. */
bool waiting_begin_sleep(struct worker *worker);
void waiting_end_sleep(struct worker *worker);
