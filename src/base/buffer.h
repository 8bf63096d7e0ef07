/* Bytes that grow at the end. All zeros is an empty buffer. One thread at a time.
 *
 * A refused allocation sets `failed` and drops that append and all later ones, so a writer checks once, at
 * its end. */
#pragma once

#include "base/bytes.h"
#include "base/require.h"

struct buffer {
    uint8_t *data;
    size_t length;
    size_t capacity;
    bool failed;
};

/* The slow half of buffer_reserve(). */
bool buffer_grow(struct buffer *buffer, size_t room);
/* For bytes that the node can't go on without (see memory.h): makes sure of room for `size` more. */
void buffer_need(struct buffer *buffer, size_t size);
/* The same with nothing to spare, for a large size that is known to be the last. False if it is refused. */
bool buffer_fit(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Room for `size` more bytes, or NULL. The caller adds what it wrote to `length`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (unlikely(buffer->failed || buffer->capacity - buffer->length <= size) && !buffer_grow(buffer, size))
        return NULL;
    return buffer->data + buffer->length;
}

static inline void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    uint8_t *room = buffer_reserve(buffer, bytes.length);
    if (room) {
        bytes_copy(room, bytes);
        buffer->length += bytes.length;
    }
}

static inline void buffer_append_needed(struct buffer *buffer, struct bytes bytes)
{
    buffer_need(buffer, bytes.length);
    buffer_append(buffer, bytes);
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->data, buffer->length);
}
