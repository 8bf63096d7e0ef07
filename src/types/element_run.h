/* A run of a list's elements. Each has its *frame* on both sides, so the run can be read from either end:
 *
 *   | frame | bytes | frame | frame | bytes | frame | ...
 *
 * The frame is the length: one byte below 128, and otherwise four, with the most significant on the outside
 * and its top bit set. An element that is a whole number of two digits or more is kept in binary, lowest byte
 * first, and its frame is one byte: ELEMENT_NUMBER_FRAME plus the length. Runs are logged as they are, so
 * this is part of the file format. Any thread. */
#pragma once

#include "base/buffer.h"
#include "protocol/resp_number.h"

enum list_end { LIST_HEAD_END, LIST_TAIL_END };

enum { ELEMENT_SHORT_LIMIT = 0x80, ELEMENT_LONG_FRAME_BYTES = 4, ELEMENT_NUMBER_FRAME = 0xF0 };

/* What it takes in a run, with its frames. */
size_t element_run_size_of(struct bytes element);
/* Returns the end of what it wrote. */
uint8_t *element_run_write(uint8_t *out, struct bytes element);
/* False if there is no memory. */
bool element_run_append(struct buffer *run, struct bytes element);

/* An element as it lies between its frames. */
struct stored_element {
    struct bytes bytes;
    bool is_number;
};

/* Removes the element at that end, which must be there, and returns it. */
static inline struct stored_element element_run_take(struct bytes *run, enum list_end end)
{
    ptrdiff_t inward = end == LIST_HEAD_END ? 1 : -1;
    const uint8_t *outer = end == LIST_HEAD_END ? run->data : run->data + run->length - 1;
    bool is_number = *outer >= ELEMENT_NUMBER_FRAME;
    size_t length = *outer, frame = 1;
    if (is_number) {
        length -= ELEMENT_NUMBER_FRAME;
    } else if (length >= ELEMENT_SHORT_LIMIT) {
        for (length -= ELEMENT_SHORT_LIMIT; frame < ELEMENT_LONG_FRAME_BYTES; frame++)
            length = length << 8 | outer[(ptrdiff_t)frame * inward];
    }
    run->length -= length + 2 * frame;
    if (end == LIST_TAIL_END)
        return (struct stored_element){bytes_of(run->data + run->length + frame, length), is_number};
    run->data += length + 2 * frame;
    return (struct stored_element){bytes_of(outer + frame, length), is_number};
}

/* As a client gave it. A number's is written to `digits`. */
static inline struct bytes stored_element_text(struct stored_element element,
                                               uint8_t digits[static RESP_NUMBER_BYTES_MAX])
{
    if (!element.is_number)
        return element.bytes;
    uint64_t number = 0;
    for (size_t i = element.bytes.length; i > 0; i--)
        number = number << 8 | element.bytes.data[i - 1];
    return bytes_of(digits, (size_t)(resp_number_write_unsigned(digits, number) - digits));
}

size_t element_run_count(struct bytes run);
/* Both remove a run from that end, and return it: of so many elements, or of as many as fit. */
struct bytes element_run_cut(struct bytes *run, enum list_end end, size_t count);
struct bytes element_run_cut_bytes(struct bytes *run, enum list_end end, size_t bytes_max);

/* For bytes that come from a file. The functions above trust a run. */
bool element_run_is_valid(struct bytes run);
