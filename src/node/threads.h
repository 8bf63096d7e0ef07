/* The threads that run a set of workers. For the supervisor: the process's first thread. */
#pragma once

#include "base/failure.h"
#include "runtime/watchdog.h"

struct threads;

/* They start paused, already placed. NULL if one can't start. */
struct threads *threads_start(struct worker *const *workers, size_t count, struct watchdog *watchdog,
                              struct failure *failure);
/* Returns when every one stands still between two rounds. The caller may then run the workers itself. */
void threads_pause(struct threads *threads);
void threads_resume(struct threads *threads);
/* For paused threads. They don't touch their workers again. */
void threads_end(struct threads *threads);
