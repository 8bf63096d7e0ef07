/* Invariants, checked in every build. A broken one stops the node; bad input must never reach one. Any
 * thread. */
#pragma once

#include <pthread.h>

#include "base/hints.h"

#define require(condition) (likely(condition) ? (void)0 : require_failed(__FILE__, __LINE__, #condition))

_Noreturn __attribute__((cold)) void require_failed(const char *file, int line, const char *condition);

/* Logs the reason and aborts. */
_Noreturn __attribute__((cold, format(printf, 1, 2))) void fail_fast(const char *format, ...);

/* For a cause outside the program that leaves no way to go on, such as a failing disk. It is no bug, so this
 * logs the reason and exits with status 3, with no trace. */
_Noreturn __attribute__((cold, format(printf, 1, 2))) void fail_outside(const char *format, ...);

/* Notes the reason and makes another thread abort, so that the backtrace shows where that one is. */
_Noreturn __attribute__((cold, format(printf, 2, 3))) void fail_fast_in(pthread_t thread, const char *format,
                                                                        ...);

/* What fail_fast() was told, or "". For the crash handler: async-signal-safe. */
const char *fail_fast_reason(void);
