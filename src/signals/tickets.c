#include "signals/tickets.h"

#include <stdlib.h>

#include "base/memory.h"

void tickets_init(struct tickets *tickets, struct block *const *blocks, unsigned block_count)
{
    *tickets =
        (struct tickets){.last_numbers = memory_need_aligned(block_count * sizeof *tickets->last_numbers),
                         .blocks = blocks,
                         .block_count = block_count};
    pthread_mutex_init(&tickets->lock, NULL);
}

void tickets_destroy(struct tickets *tickets)
{
    pthread_mutex_destroy(&tickets->lock);
    free(tickets->last_numbers);
}

/* `taken_count` moves last. A follower that misses it has routed its requests before the ticket was taken. */
void tickets_take(struct tickets *tickets, struct ticket_follower *follower,
                  const struct ticket_request *requests, size_t count)
{
    pthread_mutex_lock(&tickets->lock);
    for (const struct ticket_request *request = requests; request < requests + count; request++) {
        _Atomic uint64_t *last = &tickets->last_numbers[request->index];
        request->signal->ticket = atomic_load_explicit(last, memory_order_relaxed) + 1;
        atomic_store_explicit(last, request->signal->ticket, memory_order_release);
        if (follower)
            follower->awaited_numbers[request->index] = request->signal->ticket;
    }
    atomic_fetch_add(&tickets->taken_count, 1);
    pthread_mutex_unlock(&tickets->lock);
}

void tickets_post(struct tickets *tickets, struct block *from, struct ticket_follower *follower,
                  struct block *const *receivers, unsigned count, struct bytes signal)
{
    struct ticket_request requests[LAYOUT_THREADS_OF_A_TYPE_MAX];
    for (unsigned i = 0; i < count; i++) {
        requests[i] = (struct ticket_request){receivers[i]->index, block_post(from, receivers[i])};
        memcpy(requests[i].signal, signal.data, signal.length);
    }
    tickets_take(tickets, follower, requests, count);
}

void ticket_follower_init(struct ticket_follower *follower, const struct tickets *tickets)
{
    *follower = (struct ticket_follower){
        .awaited_numbers = memory_need(tickets->block_count * sizeof *follower->awaited_numbers)};
}

void ticket_follower_destroy(struct ticket_follower *follower)
{
    free(follower->awaited_numbers);
}

/* The signals are quiet, since the ticket itself wakes the ldm. */
OFF_PATH void ticket_follower_catch_up(struct ticket_follower *follower, const struct tickets *tickets,
                                       struct block *block)
{
    follower->taken_count = atomic_load(&tickets->taken_count);
    for (unsigned i = 0; i < tickets->block_count; i++) {
        uint64_t last = atomic_load(&tickets->last_numbers[i]);
        if (last != follower->awaited_numbers[i])
            *(struct ticket_signal *)block_post_quietly(block, tickets->blocks[i]) =
                (struct ticket_signal){SIGNAL_AWAIT_TICKET, last};
        follower->awaited_numbers[i] = last;
    }
}
