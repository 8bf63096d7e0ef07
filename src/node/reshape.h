/* A live reshape, as a state machine that never waits. For the supervisor.
 *
 *     idle --main asks--> wanted --step--> waiting for rest --step, step, ...--> idle
 *
 * The new threads start first, and wait. The node holds back new transactions until the open ones
 * have ended. Then the old threads stand still, the supervisor runs their last signals, the blocks are built
 * anew on the new workers, and those go on. Rows and connections only change owner, so the pause doesn't
 * depend on their size. The outcome goes to main, which answers the client. */
#pragma once

#include "node/lifecycle.h"

struct reshape {
    struct reshaper reshaper; /* for the pipeline's surroundings */
    struct platform *platform;
    struct lifecycle *lifecycle;

    /* main's thread writes the two after this one, and then sets it. */
    atomic_bool is_wanted;
    const char *wanted_layout;
    int wanted_responsiveness;

    struct shape *shape; /* the next one; NULL unless it waits for rest, as are its threads */
    struct threads *threads;
    uint64_t held_since_ns, next_try_ns;
};

/* The lifecycle may start later. */
void reshape_init(struct reshape *reshape, struct platform *platform, struct lifecycle *lifecycle);
/* When the next step is due, by the pipeline's clock. CLOCK_NEVER while it is idle. */
uint64_t reshape_due_ns(const struct reshape *reshape);
/* The node's threads run before and after each step. One that comes early does no harm. */
void reshape_step(struct reshape *reshape);
/* Before a stop: gives up a reshape that waits for rest. */
void reshape_cancel(struct reshape *reshape);
