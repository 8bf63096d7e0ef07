#include "config/notices.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

void notices_add(struct notices *notices, const char *format, ...)
{
    notices->lines =
        (char **)memory_need_resize((void *)notices->lines, (notices->count + 1) * sizeof(char *));
    va_list arguments;
    va_start(arguments, format);
    notices->lines[notices->count++] = text_format_list(format, arguments);
    va_end(arguments);
}

void notices_add_all(struct notices *notices, const struct notices *more)
{
    for (size_t i = 0; i < more->count; i++)
        notices_add(notices, "%s", more->lines[i]);
}

bool notices_have(const struct notices *notices, const char *line)
{
    for (size_t i = 0; i < notices->count; i++) {
        if (strcmp(notices->lines[i], line) == 0)
            return true;
    }
    return false;
}

void notices_log(const struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++)
        log_notice("%s", notices->lines[i]);
}

void notices_free(struct notices *notices)
{
    for (size_t i = 0; i < notices->count; i++)
        free(notices->lines[i]);
    free((void *)notices->lines);
    *notices = (struct notices){0};
}
