#include "base/log.h"

#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum { MESSAGE_BYTES_MAX = 1024, READER_WAIT_MS = 1000 };

/* The process has one standard error. */
static atomic_ulong dropped_lines;

/* A reader that has stopped, such as a pager or a terminal after Ctrl-S, would stop the node with it. */
static bool has_room(void)
{
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&output, 1, atomic_load(&dropped_lines) ? 0 : READER_WAIT_MS) != 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    if (!log_shows(level))
        return;
    char message[MESSAGE_BYTES_MAX], escaped[TEXT_ESCAPED_SIZE(MESSAGE_BYTES_MAX)], stamp[32];

    if (!has_room()) {
        atomic_fetch_add(&dropped_lines, 1);
        return;
    }

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_escape(escaped, bytes_of_string(message));

    time_t now = time(NULL);
    struct tm utc;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &utc));
    unsigned long dropped = atomic_exchange(&dropped_lines, 0);
    if (dropped)
        fprintf(stderr, "%s warning: %lu lines of this log were dropped, because nobody read it\n", stamp,
                dropped);
    fprintf(stderr, "%s %s: %s\n", stamp, LOG_LEVEL_NAMES[level], escaped);
}
