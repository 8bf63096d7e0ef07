/* A view of bytes that someone else owns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SWAP(one, other)                  \
    do {                                  \
        __typeof__(one) swapped_ = (one); \
        (one) = (other);                  \
        (other) = swapped_;               \
    } while (0)
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

enum { CACHE_LINE_BYTES = 64 };

struct bytes {
    const uint8_t *data;
    size_t length;
};

static inline struct bytes bytes_of(const void *data, size_t length)
{
    return (struct bytes){data, length};
}

static inline struct bytes bytes_of_string(const char *text)
{
    return bytes_of(text, strlen(text));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

/* The same without a call, for the hottest loops. It suits bytes that are short, and mostly equal. */
static inline bool bytes_equal_inline(struct bytes a, struct bytes b)
{
    const size_t word = sizeof(uint64_t);
    if (a.length != b.length || a.length < word)
        return bytes_equal(a, b);
    for (size_t at = 0; at < a.length - word; at += word)
        if (memcmp(a.data + at, b.data + at, word) != 0)
            return false;
    return memcmp(a.data + a.length - word, b.data + a.length - word, word) == 0;
}

/* As memcmp(), and the shorter comes first if it is the start of the other. */
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    int order = a.length && b.length ? memcmp(a.data, b.data, MIN(a.length, b.length)) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

/* Returns the end of the copy. */
static inline uint8_t *bytes_copy(uint8_t *destination, struct bytes source)
{
    if (source.length)
        memcpy(destination, source.data, source.length);
    return destination + source.length;
}
