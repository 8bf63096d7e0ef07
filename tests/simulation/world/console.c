/* Linked in place of base/log.c and base/require.c: the node's log becomes part of the narration, and its
 * failing fast ends only the node. */
#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "base/require.h"
#include "host.h"
#include "world.h"

void log_line(enum log_level level, const char *format, ...)
{
    (void)level;
    struct failure line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    world_narrate("log: %s", line.message);
}

void require_failed(const char *file, int line, const char *condition)
{
    world_fail("%s:%d: require(%s) failed", file, line, condition);
}

void fail_fast(const char *format, ...)
{
    struct failure reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    world_fail("the node crashed: %s", reason.message);
}

void fail_outside(const char *format, ...)
{
    struct failure reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.message, sizeof reason.message, format, arguments);
    va_end(arguments);
    host_on_fail_fast(reason.message);
}
