#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

enum { MESSAGE_BYTES_MAX = 1024 };

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const level_names[] = {"notice", "warning", "error"};
    char message[MESSAGE_BYTES_MAX], escaped[TEXT_ESCAPED_SIZE(MESSAGE_BYTES_MAX)], stamp[32];

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_escape(escaped, bytes_of_string(message));

    time_t now = time(NULL);
    struct tm utc;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &utc));
    fprintf(stderr, "%s %s: %s\n", stamp, level_names[level], escaped);
}
