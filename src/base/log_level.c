/* Apart from log.c, so that a test can bring its own log_line() and keep the levels. */
#include "base/log.h"

#include <stdatomic.h>
#include <stddef.h>

/* The process has one log. */
static _Atomic enum log_level least_level = LOG_LEVEL_NOTICE;

const char *const LOG_LEVEL_NAMES[] = {"debug", "verbose", "notice", "warning", "error", NULL};

void log_set_level(enum log_level level)
{
    atomic_store(&least_level, level);
}

bool log_shows(enum log_level level)
{
    return level >= atomic_load_explicit(&least_level, memory_order_relaxed);
}
