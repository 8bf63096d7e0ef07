/* Small text files, read the same whichever editor saved them. Any thread. */
#pragma once

#include "base/failure.h"

#include <stddef.h>

/* The whole file, without a byte-order mark, and with "\n" at the end of every line. The caller frees it.
 * NULL on failure. */
char *text_file_read(const char *path, size_t bytes_max, struct failure *failure);

/* The one line of a password file, without the blanks around it. The caller frees it. NULL on failure. */
char *text_file_read_password(const char *path, struct failure *failure);
