/* What the supervisor needs from the process around it. batond has real threads behind this, and the
 * simulation its own, so both start, reshape and stop a node with the same code. */
#pragma once

#include "base/failure.h"
#include "config/settings.h"
#include "runtime/worker.h"

/* Whatever runs the workers of one crew. For the supervisor. */
struct threads {
    /* Returns when every one stands still between two rounds. The caller may then run the workers itself. */
    void (*pause)(struct threads *threads);
    void (*resume)(struct threads *threads);
    /* For paused threads. They don't touch their workers again. */
    void (*end)(struct threads *threads);
};

struct platform {
    /* They start paused. NULL if one can't start. */
    struct threads *(*start_threads)(struct platform *platform, const struct crew *crew,
                                     struct failure *failure);
    /* A reshape has put this layout in place, and its threads are about to run. */
    void (*note_layout)(struct platform *platform, const char *name);
    /* These settings have come into force. */
    void (*note_settings)(struct platform *platform, const struct settings *settings);
    /* From main's or rep's thread: a reshape, a change of settings or another stance is wanted. */
    void (*wake_supervisor)(struct platform *platform);
};
