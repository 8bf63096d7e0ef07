/* Decides who acts next: one of the node's threads, a client, or a socket. Each has a weight that changes now
 * and then, and any may be stalled, so the same actor is sometimes far ahead and sometimes far behind. */
#pragma once

#include <sys/queue.h>

#include "world.h"

struct actor {
    uint64_t (*due_ns)(struct actor *actor); /* 0 for now; CLOCK_NEVER while it waits for others */
    void (*act)(struct actor *actor);
    bool is_thread; /* of the node: it runs while another is preempted */

    TAILQ_ENTRY(actor) link;
    unsigned weight;
    bool is_acting;
    uint64_t stalled_until_ns;
};

/* Forgets all actors. `idle_hook` is called whenever time passes because nobody can act. */
void scheduler_reset(void (*idle_hook)(void));
void scheduler_add(struct actor *actor);
void scheduler_remove(struct actor *actor);
/* For at least that long. */
void scheduler_stall(struct actor *actor, uint64_t ns);

/* False if the condition won't come true, or takes absurdly long to. */
bool scheduler_run_until(bool (*is_done)(void));
void scheduler_run_for(uint64_t ns);
/* The same, but it ends as soon as the condition is true. That may be NULL. */
void scheduler_run_at_most(uint64_t ns, bool (*is_done)(void));
/* Lets other threads take a few steps in the middle of the present one's. */
void scheduler_preempt(void);
