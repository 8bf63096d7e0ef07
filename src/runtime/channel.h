/* A lock-free queue of signals with one producer and one consumer.
 *
 * The producer fills slots of a ring in place, and publishes once a batch. Each side keeps a copy of the
 * other's index, so the shared cache lines move once a batch too.
 *
 * A producer never waits, so no cycle of blocks can deadlock: when a ring is full, it goes on in one of twice
 * the size, and the consumer follows once it has emptied the old one. recv's credits bound what is in flight,
 * so each ring settles at the size that its edge needs, and a layout with a thousand threads starts small. */
#pragma once

#include <stdatomic.h>

#include "base/require.h"
#include "runtime/signal.h"

struct ring;

struct channel {
    struct {
        alignas(CACHE_LINE_BYTES) struct signal *slots;
        uint32_t mask;
        uint32_t tail;
        uint32_t tail_limit;
        struct ring *ring;
        struct ring *unpublished; /* the oldest ring with signals that the consumer can't see yet */
    } producer;
    struct {
        alignas(CACHE_LINE_BYTES) struct ring *ring;
        uint32_t head;
        uint32_t published;
    } consumer;
};

void channel_init(struct channel *channel);
void channel_destroy(struct channel *channel);

/* The producer's side. A slot may be changed until the next channel_publish(). */
void channel_make_room(struct channel *channel);
void channel_publish(struct channel *channel);

static inline struct signal *channel_push(struct channel *channel)
{
    if (unlikely(channel->producer.tail == channel->producer.tail_limit))
        channel_make_room(channel);
    return &channel->producer.slots[channel->producer.tail++ & channel->producer.mask];
}

void channel_push_all(struct channel *channel, const struct signal *signals, size_t count);

/* The consumer's side. channel_peek() returns how many signals stand in a row at `*signals`. */
size_t channel_peek(struct channel *channel, const struct signal **signals);
void channel_consume(struct channel *channel, size_t count);
