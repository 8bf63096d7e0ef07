#include "types/element_run.h"

static size_t frame_size_for(size_t length)
{
    return length < ELEMENT_SHORT_LIMIT ? 1 : ELEMENT_LONG_FRAME_BYTES;
}

/* How many bytes it takes as a number, or 0 if it stays a text. */
static size_t parse_number(struct bytes element, int64_t *number)
{
    if (element.length < 2 || element.data[0] < '1' || element.data[0] > '9' ||
        !resp_number_parse(element, number))
        return 0;
    return sizeof *number - (size_t)__builtin_clzll((uint64_t)*number) / 8;
}

size_t element_run_size_of(struct bytes element)
{
    size_t number_length = parse_number(element, &(int64_t){0});
    return number_length ? number_length + 2 : element.length + 2 * frame_size_for(element.length);
}

static uint8_t *write_number(uint8_t *out, int64_t number, size_t length)
{
    out[0] = out[1 + length] = (uint8_t)(ELEMENT_NUMBER_FRAME + length);
    for (size_t i = 0; i < length; i++)
        out[1 + i] = (uint8_t)(number >> 8 * i);
    return out + length + 2;
}

uint8_t *element_run_write(uint8_t *out, struct bytes element)
{
    int64_t number;
    size_t number_length = parse_number(element, &number);
    if (number_length)
        return write_number(out, number, number_length);
    size_t frame = frame_size_for(element.length), size = element.length + 2 * frame;
    for (size_t i = 0; i < frame; i++)
        out[i] = out[size - 1 - i] = (uint8_t)(element.length >> 8 * (frame - 1 - i) |
                                               (i == 0 && frame > 1 ? ELEMENT_SHORT_LIMIT : 0));
    bytes_copy(out + frame, element);
    return out + size;
}

bool element_run_append(struct buffer *run, struct bytes element)
{
    uint8_t *room = buffer_reserve(run, element_run_size_of(element));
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
    if (run->length <= bytes_max)
        return cut_down_to(run, end, bytes_of(run->data + (end == LIST_HEAD_END ? run->length : 0), 0));
    struct bytes rest = *run;
    for (struct bytes next = rest;; rest = next) {
        element_run_take(&next, end);
        if (run->length - next.length > bytes_max)
            break;
    }
    return cut_down_to(run, end, rest);
}

/* Of the first element, with its frames; 0 if it is not whole and sound. */
static size_t check_first(struct bytes run)
{
    bool is_number = run.data[0] >= ELEMENT_NUMBER_FRAME;
    size_t frame = is_number ? 1 : frame_size_for(run.data[0]);
    size_t length =
        is_number ? (size_t)run.data[0] - ELEMENT_NUMBER_FRAME : run.data[0] % ELEMENT_SHORT_LIMIT;
    if (run.length < frame)
        return 0;
    for (size_t i = 1; i < frame; i++)
        length = length << 8 | run.data[i];
    size_t size = length + 2 * frame;
    if (size > run.length || frame != frame_size_for(length) || (is_number && length > sizeof(int64_t)))
        return 0;
    for (size_t i = 0; i < frame; i++)
        if (run.data[i] != run.data[size - 1 - i])
            return 0;
    return size;
}

bool element_run_is_valid(struct bytes run)
{
    for (size_t size; run.length > 0; run = bytes_of(run.data + size, run.length - size))
        if (!(size = check_first(run)))
            return false;
    return true;
}
