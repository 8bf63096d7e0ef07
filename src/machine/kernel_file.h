/* The small files of /proc and /sys. One that is missing or can't be read is empty. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The start of a file, without the last line end. */
struct kernel_file {
    char text[4096];
};

__attribute__((format(printf, 1, 2))) struct kernel_file kernel_file_read(const char *path_format, ...);

/* The number after `key` and blanks, on the first line that starts with `key`. With "", the number that the
 * file starts with. False if there is none, as for "max" or "-1". */
bool kernel_file_number(const struct kernel_file *file, const char *key, uint64_t *number);
