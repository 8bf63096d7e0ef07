/* Bytes that are added at one end and taken from the other. All zeros is an empty tape. It stands in for
 * struct buffer, which is on the node's heap and shares its failures. */
#pragma once

#include "world.h"

struct tape {
    uint8_t *data;
    size_t start, end, capacity;
};

static inline struct bytes tape_bytes(const struct tape *tape)
{
    return tape->data ? bytes_of(tape->data + tape->start, tape->end - tape->start) : bytes_of("", 0);
}

static inline size_t tape_length(const struct tape *tape)
{
    return tape->end - tape->start;
}

/* Returns the new bytes, for the caller to fill. */
static inline uint8_t *tape_extend(struct tape *tape, size_t length)
{
    if (tape->end + length >= tape->capacity) {
        struct bytes kept = tape_bytes(tape);
        size_t capacity = 2 * (kept.length + length) + KIB;
        *tape = (struct tape){.data = world_allocate(capacity), .end = kept.length, .capacity = capacity};
        bytes_copy(tape->data, kept);
    }
    tape->end += length;
    return tape->data + tape->end - length;
}

static inline void tape_append(struct tape *tape, struct bytes bytes)
{
    bytes_copy(tape_extend(tape, bytes.length), bytes);
}

#define TAPE_APPEND_OBJECT(tape, object) tape_append(tape, bytes_of(&(object), sizeof(object)))

/* The bytes stay readable until the next are added. */
static inline struct bytes tape_take(struct tape *tape, size_t length)
{
    if (length > tape_length(tape))
        world_fail("a reply is cut short");
    struct bytes taken = bytes_of(tape_bytes(tape).data, length);
    tape->start += length;
    if (tape->start == tape->end)
        tape->start = tape->end = 0;
    return taken;
}

#define TAPE_TAKE_OBJECT(tape, object) bytes_copy((uint8_t *)&(object), tape_take(tape, sizeof(object)))

static inline struct bytes tape_take_all(struct tape *tape)
{
    return tape_take(tape, tape_length(tape));
}
