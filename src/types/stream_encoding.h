/* What a stream's chunks and records are written in. A *number* takes seven bits a byte, lowest first, and
 * each byte but its last has the top bit set. A *text* is a number and that many bytes. Any thread. */
#pragma once

#include "base/bytes.h"
#include "base/hints.h"

enum { STREAM_NUMBER_BYTES_MAX = 10 };

static inline size_t stream_number_size(uint64_t number)
{
    size_t size = 1;
    for (; number >= 0x80; number >>= 7)
        size++;
    return size;
}

/* Both return the end of what they wrote. */
static inline uint8_t *stream_write_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out = (uint8_t)number;
    return out + 1;
}

static inline uint8_t *stream_write_text(uint8_t *out, struct bytes text)
{
    return bytes_copy(stream_write_number(out, text.length), text);
}

/* These two trust their input, and step over what they read. */
static inline uint64_t stream_read_number(const uint8_t **next)
{
    uint64_t number = *(*next)++;
    if (likely(number < 0x80))
        return number;
    number &= 0x7F;
    for (unsigned shift = 7;; shift += 7) {
        uint64_t byte = *(*next)++;
        number |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
}

static inline struct bytes stream_read_text(const uint8_t **next)
{
    size_t length = stream_read_number(next);
    *next += length;
    return bytes_of(*next - length, length);
}

/* These take it off the start of any bytes, or return false. */
static inline bool stream_take_bytes(struct bytes *rest, uint64_t length, struct bytes *taken)
{
    if (length > rest->length)
        return false;
    *taken = bytes_of(rest->data, length);
    *rest = bytes_of(rest->data + length, rest->length - length);
    return true;
}

static inline bool stream_take_number(struct bytes *rest, uint64_t *number)
{
    for (size_t i = 0; i < MIN(rest->length, STREAM_NUMBER_BYTES_MAX); i++) {
        if (rest->data[i] < 0x80) {
            *number = stream_read_number(&rest->data);
            rest->length -= i + 1;
            return true;
        }
    }
    return false;
}

static inline bool stream_take_text(struct bytes *rest, struct bytes *text)
{
    uint64_t length;
    return stream_take_number(rest, &length) && stream_take_bytes(rest, length, text);
}
