/* A word of the command line that stands for a layout: a name, a ThreadConfig string or a file. Any thread.
 */
#pragma once

#include <stdbool.h>

/* Also true for a path at which there is no file, so that the error can say that. */
bool layout_word_is_file(const char *word);
