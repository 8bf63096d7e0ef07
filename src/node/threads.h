/* Real threads for a crew's workers. For the supervisor: the process's first thread. */
#pragma once

#include "node/platform.h"
#include "runtime/watchdog.h"

/* They start paused, already placed. NULL if one can't start. */
struct threads *threads_start(const struct crew *crew, struct watchdog *watchdog, struct failure *failure);
