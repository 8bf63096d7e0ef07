/* Keeps a real-time thread from starving the other tasks on its CPU. For the thread that runs the worker. */
#pragma once

#include "runtime/worker.h"

/* Between rounds: lets waiting tasks of normal priority run, if the thread has been awake for long enough. */
void realtime_give_way(struct worker *worker);
