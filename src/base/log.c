#include "base/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { MESSAGE_BYTES_MAX = 1024, ESCAPE_BYTES = 4 };

static void escape_controls(char *escaped, const char *text)
{
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (iscntrl(*next))
            escaped += snprintf(escaped, ESCAPE_BYTES + 1, "\\x%02x", *next);
        else
            *escaped++ = (char)*next;
    }
    *escaped = '\0';
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"notice", "warning", "error"};
    char message[MESSAGE_BYTES_MAX], escaped[MESSAGE_BYTES_MAX * ESCAPE_BYTES], stamp[32];

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    escape_controls(escaped, message);

    time_t now = time(NULL);
    struct tm utc;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &utc));
    fprintf(stderr, "%s %s: %s\n", stamp, level_names[level], escaped);
}
