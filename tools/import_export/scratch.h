/* A temporary file with no name, so that nothing is left of it however the process ends. All zeros is an
 * empty one. An import writes these only before it loads a row, so a failure just ends the process. The main
 * thread only. */
#pragma once

#include "base/buffer.h"

struct scratch {
    int descriptor;     /* valid once `written` is not 0 */
    uint64_t written;   /* bytes in the file */
    struct buffer tail; /* those that follow them */
};

static inline uint64_t scratch_length(const struct scratch *scratch)
{
    return scratch->written + scratch->tail.length;
}

void scratch_append(struct scratch *scratch, struct bytes bytes);
/* The bytes must be there. */
void scratch_read(const struct scratch *scratch, uint64_t offset, void *out, size_t length);
void scratch_close(struct scratch *scratch);
