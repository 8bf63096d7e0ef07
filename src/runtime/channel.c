#include "runtime/channel.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FIRST_RING_SLOTS = 16 };

struct ring {
    alignas(CACHE_LINE_BYTES) _Atomic uint32_t published;
    _Atomic(struct ring *) successor; /* set after the last publication to this ring */
    uint32_t mask;

    alignas(CACHE_LINE_BYTES) _Atomic uint32_t consumed;

    /* The producer's notes on a ring that it has left and not yet published. */
    struct ring *next;
    uint32_t last_tail;

    struct signal slots[];
};

static void start_ring(struct channel *channel, uint32_t slots)
{
    struct ring *ring = memory_need_aligned(sizeof *ring + slots * sizeof(struct signal));
    ring->mask = slots - 1;
    channel->producer.ring = ring;
    channel->producer.slots = ring->slots;
    channel->producer.mask = ring->mask;
    channel->producer.tail = 0;
    channel->producer.tail_limit = slots;
}

void channel_init(struct channel *channel)
{
    *channel = (struct channel){0};
    start_ring(channel, FIRST_RING_SLOTS);
    channel->consumer.ring = channel->producer.unpublished = channel->producer.ring;
}

void channel_destroy(struct channel *channel)
{
    for (struct ring *ring = channel->consumer.ring, *next; ring; ring = next) {
        next = ring->next;
        free(ring);
    }
}

OFF_PATH void channel_make_room(struct channel *channel)
{
    struct ring *ring = channel->producer.ring;
    uint32_t slots = ring->mask + 1;
    /* Pairs with the release in channel_consume(). */
    channel->producer.tail_limit = atomic_load_explicit(&ring->consumed, memory_order_acquire) + slots;
    if (channel->producer.tail != channel->producer.tail_limit)
        return;
    ring->last_tail = channel->producer.tail;
    start_ring(channel, slots * 2);
    ring->next = channel->producer.ring;
}

void channel_push_all(struct channel *channel, const struct signal *signals, size_t count)
{
    for (size_t done = 0, taken; done < count; done += taken) {
        if (channel->producer.tail == channel->producer.tail_limit)
            channel_make_room(channel);
        uint32_t first = channel->producer.tail & channel->producer.mask;
        uint32_t room =
            MIN(channel->producer.tail_limit - channel->producer.tail, channel->producer.mask + 1 - first);
        taken = MIN(count - done, room);
        memcpy(&channel->producer.slots[first], &signals[done], taken * sizeof *signals);
        channel->producer.tail += (uint32_t)taken;
    }
}

/* The stores are seq_cst, not just releases: they are the producer's half of doorbell.h's protocol. */
void channel_publish(struct channel *channel)
{
    while (unlikely(channel->producer.unpublished != channel->producer.ring)) {
        struct ring *left = channel->producer.unpublished;
        channel->producer.unpublished = left->next;
        atomic_store(&left->published, left->last_tail);
        atomic_store(&left->successor, channel->producer.unpublished);
    }
    atomic_store(&channel->producer.ring->published, channel->producer.tail);
}

/* Both loads pair with the stores in channel_publish(). The successor is read first: once it is set, the
 * count that is read next is final. */
static void look_for_more(struct channel *channel)
{
    for (;;) {
        struct ring *ring = channel->consumer.ring;
        struct ring *successor = atomic_load(&ring->successor);
        channel->consumer.published = atomic_load(&ring->published);
        if (likely(!successor) || channel->consumer.head != channel->consumer.published)
            return;
        free(ring);
        channel->consumer.ring = successor;
        channel->consumer.head = 0;
    }
}

size_t channel_peek(struct channel *channel, const struct signal **signals)
{
    if (channel->consumer.head == channel->consumer.published)
        look_for_more(channel);
    const struct ring *ring = channel->consumer.ring;
    uint32_t first = channel->consumer.head & ring->mask;
    *signals = &ring->slots[first];
    return MIN(channel->consumer.published - channel->consumer.head, ring->mask + 1 - first);
}

void channel_consume(struct channel *channel, size_t count)
{
    channel->consumer.head += (uint32_t)count;
    atomic_store_explicit(&channel->consumer.ring->consumed, channel->consumer.head, memory_order_release);
}
