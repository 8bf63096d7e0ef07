#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { CAPACITY_MIN = 256 };

static size_t capacity_for(const struct buffer *buffer, size_t room)
{
    return MAX(MAX(buffer->capacity * 2, buffer->length + room + 1), CAPACITY_MIN);
}

OFF_PATH bool buffer_grow(struct buffer *buffer, size_t room)
{
    size_t capacity = capacity_for(buffer, room);
    uint8_t *data = buffer->failed ? NULL : memory_try_resize(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_need(struct buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->length > size)
        return;
    buffer->capacity = capacity_for(buffer, size);
    buffer->data = memory_need_resize(buffer->data, buffer->capacity);
}

bool buffer_fit(struct buffer *buffer, size_t size)
{
    if (buffer->capacity - buffer->length > size)
        return true;
    uint8_t *data = memory_try_resize(buffer->data, buffer->length + size + 1);
    if (data) {
        buffer->data = data;
        buffer->capacity = buffer->length + size + 1;
    }
    return data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *room = (char *)buffer_reserve(buffer, length + 1);
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
}
