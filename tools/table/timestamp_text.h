/* Timestamps as people write and read them, and as microseconds since 1970 in UTC. Any thread. */
#pragma once

#include "base/buffer.h"

/* ISO 8601: a date, perhaps with a time, perhaps with a zone; with none, it is UTC. Or the number, perhaps
 * with "us" after it. Returns NULL, or else how to write it. */
const char *timestamp_text_parse(const char *text, int64_t *us);

/* A time outside the years 0 to 9999 stays a number. */
void timestamp_text_write(struct buffer *out, int64_t us);
