/* Threads that nobody waits for. Any thread. */
#pragma once

/* The new thread inherits the caller's CPUs, priority and blocked signals. Returns an errno. */
int detached_start(const char *name, void *(*run)(void *), void *argument);
