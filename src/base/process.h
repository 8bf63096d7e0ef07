/* What batond and baton do alike about the descriptors and signals that they inherit. Only the first
 * thread. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Call it first. If standard input, output or error is closed, the next file or socket would take its number,
 * and be written to in its place. Afterwards, using such a stream fails, as it would have. */
void process_guard_standard_streams(void);

/* The signals by which a user, a terminal, a service manager or a limit ends a command, without those that
 * are ignored, as SIGHUP is under nohup. SIGQUIT is left to end a command that hangs. */
sigset_t process_interruptions(void);
/* Blocks them, and returns a signalfd for them, or -1. */
int process_catch_interruptions(void);

/* For a measurement: whether the process was stopped and continued, as by Ctrl-Z, since the last call. Make
 * the first before any thread starts. */
bool process_was_paused(void);
