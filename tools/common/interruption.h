/* For a command that must undo something before it ends: interrupts are blocked, and it asks for them. The
 * main thread only. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct interruption {
    sigset_t held;
    int signal; /* the first that came, or 0 */
};

/* Before the threads start that would otherwise take the signals. */
void interruption_hold(struct interruption *interruption);
bool interruption_has_come(struct interruption *interruption);
/* Lets the signals through again. If one has come, it ends the process. */
void interruption_release(struct interruption *interruption);
