#include "base/require.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

static char reason[512];
static atomic_flag is_failing = ATOMIC_FLAG_INIT;

void require_failed(const char *file, int line, const char *condition)
{
    fail_fast("%s:%d: require(%s) failed", file, line, condition);
}

void fail_fast(const char *format, ...)
{
    /* The first failure is the cause; a second thread waits for it to end the process. */
    while (atomic_flag_test_and_set(&is_failing))
        pause();

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    log_error("%s", reason);
    abort();
}

const char *fail_fast_reason(void)
{
    return reason;
}
