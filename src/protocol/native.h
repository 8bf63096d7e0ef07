/* Cuts the native protocol's bytes into frames. It keeps no state. Any thread. */
#pragma once

#include <baton/wire.h>

#include "base/bytes.h"

enum native_result {
    NATIVE_FRAME,
    NATIVE_NEEDS_BYTES, /* `header.length` is the least that it takes */
    NATIVE_TOO_LARGE,   /* only the header is set; the next frame follows after `header.length` bytes */
    NATIVE_MALFORMED,   /* the next frame can't be found */
    NATIVE_WRONG_VERSION,
};

struct native_frame {
    struct baton_wire_request header;
    struct bytes key, value;
};

static inline bool native_starts_with(uint8_t first_byte)
{
    return first_byte == (uint8_t)BATON_WIRE_MAGIC[0];
}

/* NATIVE_FRAME stands for a whole preamble of this version. */
enum native_result native_decode_preamble(struct bytes input);
enum native_result native_decode(struct bytes input, struct native_frame *frame);
