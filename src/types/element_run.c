#include "types/element_run.h"

uint8_t *element_run_write(uint8_t *out, struct bytes element)
{
    size_t size = element_run_size_for(element.length), frame = (size - element.length) / 2;
    for (size_t i = 0; i < frame; i++)
        out[i] = out[size - 1 - i] = (uint8_t)(element.length >> 8 * (frame - 1 - i) |
                                               (i == 0 && frame > 1 ? ELEMENT_SHORT_LIMIT : 0));
    bytes_copy(out + frame, element);
    return out + size;
}

bool element_run_append(struct buffer *run, struct bytes element)
{
    uint8_t *room = buffer_reserve(run, element_run_size_for(element.length));
    if (room)
        run->length = (size_t)(element_run_write(room, element) - run->data);
    return room;
}

size_t element_run_count(struct bytes run)
{
    size_t count = 0;
    for (; run.length > 0; count++)
        element_run_take(&run, LIST_HEAD_END);
    return count;
}

static struct bytes cut_down_to(struct bytes *run, enum list_end end, struct bytes rest)
{
    struct bytes cut =
        bytes_of(end == LIST_HEAD_END ? run->data : rest.data + rest.length, run->length - rest.length);
    *run = rest;
    return cut;
}

struct bytes element_run_cut(struct bytes *run, enum list_end end, size_t count)
{
    struct bytes rest = *run;
    for (size_t i = 0; i < count; i++)
        element_run_take(&rest, end);
    return cut_down_to(run, end, rest);
}

struct bytes element_run_cut_bytes(struct bytes *run, enum list_end end, size_t bytes_max)
{
    struct bytes rest = *run;
    for (struct bytes next = rest; next.length > 0; rest = next) {
        element_run_take(&next, end);
        if (run->length - next.length > bytes_max)
            break;
    }
    return cut_down_to(run, end, rest);
}

bool element_run_is_valid(struct bytes run)
{
    while (run.length > 0) {
        if (run.data[0] >= ELEMENT_SHORT_LIMIT && run.length < ELEMENT_LONG_LENGTH_BYTES)
            return false;
        size_t frame = run.data[0] < ELEMENT_SHORT_LIMIT ? 1 : ELEMENT_LONG_LENGTH_BYTES;
        size_t length = run.data[0] % ELEMENT_SHORT_LIMIT;
        for (size_t i = 1; i < frame; i++)
            length = length << 8 | run.data[i];
        size_t size = length + 2 * frame;
        if (size > run.length || size != element_run_size_for(length))
            return false;
        for (size_t i = 0; i < frame; i++)
            if (run.data[i] != run.data[size - 1 - i])
                return false;
        run = bytes_of(run.data + size, run.length - size);
    }
    return true;
}
