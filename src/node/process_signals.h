/* What the process's signals mean to a node. Fatal ones are crash_handler.h's. For the supervisor. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum stop_order { STOP_NOT_ORDERED, STOP_ASKED_FOR, STOP_FOR_CPU_LIMIT };

/* From the very start of the process, no signal that a node survives may end it. Release them again in a
 * process that turns out not to be a node. */
void process_signals_hold_early(void);
void process_signals_release_early(void);

/* Call it before any thread starts, so that the signals come to the supervisor alone. */
void process_signals_begin(void);
/* Returns at that time, or after any signal or wake-up. SIGHUP sets the flag. */
enum stop_order process_signals_await(uint64_t until_ns, bool *wants_reload);
/* Any thread. */
void process_signals_wake(pthread_t supervisor);
