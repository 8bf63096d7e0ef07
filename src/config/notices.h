/* Things that a user should know about a configuration that works. All zeros is an empty list. One thread at
 * a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct notices {
    char **lines;
    size_t count;
};

__attribute__((format(printf, 2, 3))) void notices_add(struct notices *notices, const char *format, ...);
void notices_add_all(struct notices *notices, const struct notices *more);
bool notices_have(const struct notices *notices, const char *line);
void notices_log(const struct notices *notices);
void notices_free(struct notices *notices);
