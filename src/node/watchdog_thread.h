/* Runs the watchdog on a thread of its own, placed as ThreadConfig says. For the supervisor. */
#pragma once

#include "config/config.h"
#include "runtime/watchdog.h"

struct watchdog_thread {
    struct watchdog watchdog;
    const struct thread_plan *plan;
    pthread_t handle;
};

bool watchdog_thread_start(struct watchdog_thread *thread, const struct config *config,
                           struct failure *failure);
/* The threads that it watched must have ended. */
void watchdog_thread_end(struct watchdog_thread *thread);
