#include "client/queue.h"

#include <stdlib.h>

enum {
    CAPACITY_MIN = 256,
    /* Below this a copy is cheap, and it keeps a socket's large buffer away from a quiet connection. */
    HAND_OVER_BYTES_MIN = 16 << 10
};

bool baton_queue_make_room(struct baton_queue *queue, size_t room)
{
    size_t length = baton_queue_length(queue);
    /* Sliding no more than was taken keeps the cost linear. */
    if (queue->start > 0 && queue->start >= length) {
        memmove(queue->data, baton_queue_front(queue), length);
        queue->start = 0;
        queue->end = length;
    }
    if (queue->capacity - queue->end >= room)
        return true;

    size_t capacity = MAX(MAX(queue->capacity * 2, queue->end + room), CAPACITY_MIN);
    uint8_t *data = realloc(queue->data, capacity);
    if (!data)
        return false;
    queue->data = data;
    queue->capacity = capacity;
    return true;
}

bool baton_queue_append(struct baton_queue *queue, struct bytes bytes)
{
    if (bytes.length == 0)
        return true;
    uint8_t *room = baton_queue_reserve(queue, bytes.length);
    if (!room)
        return false;
    bytes_copy(room, bytes);
    queue->end += bytes.length;
    return true;
}

bool baton_queue_move(struct baton_queue *to, struct baton_queue *from, size_t length)
{
    if (length == 0)
        return true;
    struct bytes moved = bytes_of(baton_queue_front(from), length);
    struct bytes rest = bytes_of(moved.data + length, baton_queue_length(from) - length);

    bool hand_over = baton_queue_length(to) == 0 && length >= HAND_OVER_BYTES_MIN && rest.length < length;
    if (!baton_queue_append(to, hand_over ? rest : moved))
        return false;
    if (hand_over) {
        from->end -= rest.length;
        baton_queue_swap(to, from);
    } else {
        baton_queue_drop(from, length);
    }
    return true;
}

void baton_queue_free(struct baton_queue *queue)
{
    free(queue->data);
    *queue = (struct baton_queue){0};
}
