/* Turns a fatal signal, and so a failed require() or a watchdog's stop, into a trace file. The process then
 * ends by that signal. A signal handler has no arguments of ours, so this module's state is global. */
#pragma once

#include <signal.h>

#include "runtime/worker.h"

/* The trace goes to `directory` if that exists by then, else to the working directory, else to standard
 * error. Call it once, before any thread starts. */
void crash_handler_install(const char *directory);

/* From one thread at a time. */
void crash_handler_note_layout(const char *layout);

/* What the handler keeps for a thread: a stack of its own, in case the thread's has overflowed. */
struct crash_thread {
    size_t index;
    stack_t stack, stack_before;
};

/* A worker's thread calls these around its loop, after it has set `tid`, to have its signals in the trace. */
void crash_handler_enter(struct crash_thread *thread, const struct worker *worker);
void crash_handler_leave(struct crash_thread *thread);
