/* The records of format 1, which release 1.0.0 wrote. They are translated as they are read, so nothing else
 * knows them. Any thread.
 *
 *   | type:4 | kind:3 | has number:1 | key length:24 | value length:32 |  [number:64]  key  value
 */
#pragma once

#include "base/buffer.h"

/* Replaces the group that starts at `offset` and ends the buffer by the same changes in the present format.
 * False if a record is malformed. The result still has to pass record_is_sound(). */
bool format_1_translate(struct buffer *records, size_t offset);
