/* Small text files, read the same whichever editor saved them. Any thread. */
#pragma once

#include "base/failure.h"

#include <stddef.h>

/* What comes along with text that is copied from a web page or a manual. */
#define NO_BREAK_SPACE "\xC2\xA0"
#define CURLY_QUOTE "\xE2\x80\x9C"

/* The whole file, without a byte-order mark, and with "\n" at the end of every line. The caller frees it.
 * NULL on failure. */
char *text_file_read(const char *path, size_t bytes_max, struct failure *failure);

/* False for a pipe, which would seem empty the second time, or never open. `path` may be NULL. */
bool text_file_can_be_read_again(const char *path, struct failure *failure);

/* The one line of a password file, without the blanks around it. The caller frees it. NULL on failure. */
char *text_file_read_password(const char *path, struct failure *failure);
