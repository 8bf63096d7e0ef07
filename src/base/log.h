/* One line on standard error for each event. Control characters are escaped, so no text can forge a line.
 * Lines that nobody takes for a second are dropped, and counted. Any thread. */
#pragma once

enum log_level { LOG_LEVEL_NOTICE, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR };

__attribute__((format(printf, 2, 3))) void log_line(enum log_level level, const char *format, ...);

#define log_notice(...) log_line(LOG_LEVEL_NOTICE, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
