/* Bytes that are added at the end and taken from the front. All zeros is an empty queue. One thread at a
 * time.
 *
 *   data         start          end           capacity
 *    |   taken     |   queued    |    room       |
 */
#pragma once

#include "base/bytes.h"
#include "base/hints.h"

struct baton_queue {
    uint8_t *data;
    size_t start;
    size_t end;
    size_t capacity;
};

bool baton_queue_make_room(struct baton_queue *queue, size_t room);
bool baton_queue_append(struct baton_queue *queue, struct bytes bytes);
void baton_queue_free(struct baton_queue *queue);

/* Moves the first `length` bytes of `from` to the end of `to`. If memory is refused, neither changes. */
bool baton_queue_move(struct baton_queue *to, struct baton_queue *from, size_t length);

/* Room for at least `size` more bytes, which is not 0, or NULL. The caller adds what it wrote to `end`. */
static inline uint8_t *baton_queue_reserve(struct baton_queue *queue, size_t size)
{
    if (unlikely(queue->capacity - queue->end < size) && !baton_queue_make_room(queue, size))
        return NULL;
    return queue->data + queue->end;
}

static inline size_t baton_queue_length(const struct baton_queue *queue)
{
    return queue->end - queue->start;
}

static inline uint8_t *baton_queue_front(const struct baton_queue *queue)
{
    return queue->data + queue->start;
}

/* Adds `size` bytes for the caller to write, or returns NULL. */
static inline uint8_t *baton_queue_extend(struct baton_queue *queue, size_t size)
{
    uint8_t *room = baton_queue_reserve(queue, MAX(size, 1));
    if (room)
        queue->end += size;
    return room;
}

static inline struct bytes baton_queue_bytes(const struct baton_queue *queue)
{
    return queue->data ? bytes_of(baton_queue_front(queue), baton_queue_length(queue)) : bytes_of_string("");
}

static inline void baton_queue_drop(struct baton_queue *queue, size_t length)
{
    queue->start += length;
    if (queue->start == queue->end)
        queue->start = queue->end = 0;
}

static inline void baton_queue_clear(struct baton_queue *queue)
{
    queue->start = queue->end = 0;
}

static inline void baton_queue_swap(struct baton_queue *a, struct baton_queue *b)
{
    struct baton_queue was_a = *a;
    *a = *b;
    *b = was_a;
}
