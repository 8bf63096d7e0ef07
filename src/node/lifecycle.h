/* Sets a pipeline running on a platform's threads, and brings it to a clean stop. For the supervisor. */
#pragma once

#include "node/platform.h"
#include "signals/pipeline.h"

struct lifecycle {
    struct platform *platform;
    struct pipeline *pipeline;
    struct threads *threads;    /* of the present shape */
    struct threads *io_thread;  /* NULL with Durability=none */
    struct threads *rep_thread; /* NULL without an Arbiter */
};

/* If it fails, no thread is left. */
bool lifecycle_start(struct lifecycle *lifecycle, struct platform *platform, struct pipeline *pipeline,
                     struct failure *failure);
/* Ends the connections, the files and the threads, and leaves the pipeline ready to be destroyed. No reshape
 * may be under way. */
void lifecycle_stop(struct lifecycle *lifecycle);
