/* A run of a list's elements. Each has its length on both sides, so the run can be read from either end:
 *
 *   | length | bytes | length | length | bytes | length | ...
 *
 * A length below 128 is one byte. Any other is four, with the most significant on the outside and its top bit
 * set. Runs are logged as they are, so this is part of the file format. Any thread. */
#pragma once

#include "base/buffer.h"

enum list_end { LIST_HEAD_END, LIST_TAIL_END };

enum { ELEMENT_SHORT_LIMIT = 0x80, ELEMENT_LONG_LENGTH_BYTES = 4 };

static inline size_t element_run_size_for(size_t length)
{
    return length + 2 * (size_t)(length < ELEMENT_SHORT_LIMIT ? 1 : ELEMENT_LONG_LENGTH_BYTES);
}

/* Returns the end of what it wrote. */
uint8_t *element_run_write(uint8_t *out, struct bytes element);
/* False if there is no memory. */
bool element_run_append(struct buffer *run, struct bytes element);

/* Removes the element at that end, which must be there, and returns it. */
static inline struct bytes element_run_take(struct bytes *run, enum list_end end)
{
    ptrdiff_t inward = end == LIST_HEAD_END ? 1 : -1;
    const uint8_t *outer = end == LIST_HEAD_END ? run->data : run->data + run->length - 1;
    size_t length = *outer % ELEMENT_SHORT_LIMIT,
           frame = *outer < ELEMENT_SHORT_LIMIT ? 1 : ELEMENT_LONG_LENGTH_BYTES;
    for (size_t i = 1; i < frame; i++)
        length = length << 8 | outer[(ptrdiff_t)i * inward];
    run->length -= length + 2 * frame;
    if (end == LIST_TAIL_END)
        return bytes_of(run->data + run->length + frame, length);
    run->data += length + 2 * frame;
    return bytes_of(outer + frame, length);
}

size_t element_run_count(struct bytes run);
/* Both remove a run from that end, and return it: of so many elements, or of as many as fit. */
struct bytes element_run_cut(struct bytes *run, enum list_end end, size_t count);
struct bytes element_run_cut_bytes(struct bytes *run, enum list_end end, size_t bytes_max);

/* For bytes that come from a file. The functions above trust a run. */
bool element_run_is_valid(struct bytes run);
