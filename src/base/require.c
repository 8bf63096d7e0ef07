#include "base/require.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

static char reason[512];
static atomic_bool has_reason;
static atomic_flag is_failing = ATOMIC_FLAG_INIT;

void require_failed(const char *file, int line, const char *condition)
{
    fail_fast("%s:%d: require(%s) failed", file, line, condition);
}

__attribute__((format(printf, 1, 0))) static void give_reason(const char *format, va_list arguments)
{
    /* The first failure is the cause; a second thread waits for it to end the process. */
    while (atomic_flag_test_and_set(&is_failing))
        pause();
    vsnprintf(reason, sizeof reason, format, arguments);
    atomic_store(&has_reason, true);
}

void fail_fast(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_reason(format, arguments);
    va_end(arguments);
    log_error("%s", reason);
    abort();
}

void fail_outside(const char *format, ...)
{
    enum { EXIT_FAILED = 3 };
    va_list arguments;
    va_start(arguments, format);
    give_reason(format, arguments);
    va_end(arguments);
    log_error("%s", reason);
    _exit(EXIT_FAILED);
}

/* It doesn't log, since a stuck thread may hold the lock of standard error. */
void fail_fast_in(pthread_t thread, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_reason(format, arguments);
    va_end(arguments);
    pthread_kill(thread, SIGABRT);
    for (;;)
        pause();
}

const char *fail_fast_reason(void)
{
    /* Another thread may have written it, or still be writing. */
    return atomic_load(&has_reason) ? reason : "";
}
