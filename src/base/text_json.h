/* C strings as JSON. Any thread. */
#pragma once

#include <jansson.h>

/* A path or a name need not be UTF-8, but JSON must be: such a text is given as text_printable() makes it. */
json_t *text_json(const char *text);
