/* One order for all that concerns several ldms: a batch of commands, a commit, the end of an epoch.
 *
 * Its sender takes a *ticket*, which is the next number of each of those ldms, all in one step. An ldm serves
 * its numbers in order: a signal whose turn has not come waits in its channel, with all behind it. So any two
 * tickets meet every ldm in the same order, with no lock on a row and no round trip.
 *
 * Plain requests take no ticket, but must not pass one that was taken before they were routed: a client may
 * already have seen its other half. So a block that routes them is a *follower*: it first posts AWAIT_TICKET
 * to each ldm whose last number has moved. Everything waits only for earlier tickets, so there is no cycle.
 *
 * The send blocks have tickets of their own, for broadcast.h. Any thread. */
#pragma once

#include <pthread.h>

#include "runtime/block.h"

struct tickets {
    pthread_mutex_t lock; /* held only to count, once a batch */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t taken_count;
    _Atomic uint64_t *last_numbers; /* of each block */
    struct block *const *blocks;
    unsigned block_count;
};

/* How every signal with a ticket starts. */
struct ticket_signal {
    uint8_t kind;
    uint64_t ticket;
};

SIGNAL_LAYOUT(struct ticket_signal);

#define TICKET_LAYOUT(type)                                                          \
    SIGNAL_LAYOUT(type);                                                             \
    _Static_assert(offsetof(type, ticket) == offsetof(struct ticket_signal, ticket), \
                   #type " must start as a ticket_signal does")

/* What one block has told the ldms to wait for. */
struct ticket_follower {
    uint64_t taken_count;
    uint64_t *awaited_numbers; /* of each block */
};

void tickets_init(struct tickets *tickets, struct block *const *blocks, unsigned block_count);
void tickets_destroy(struct tickets *tickets);

/* Posts a copy of the signal to each of those blocks, all under one ticket. The signal must pass
 * TICKET_LAYOUT(). `follower` is the sender's, or NULL. */
void tickets_post(struct tickets *tickets, struct block *from, struct ticket_follower *follower,
                  struct block *const *receivers, unsigned count, struct bytes signal);

struct ticket_request {
    unsigned index; /* of the receiver */
    struct ticket_signal *signal;
};

/* For a signal that differs from receiver to receiver. The caller has posted them, and not yet flushed. */
void tickets_take(struct tickets *tickets, struct ticket_follower *follower,
                  const struct ticket_request *requests, size_t count);

/* For the receiver: true if it is the signal's turn, which it then has had. */
static inline bool ticket_take_turn(struct block *block, uint64_t *served_ticket,
                                    const struct ticket_signal *signal)
{
    if (signal->ticket != *served_ticket + 1)
        return false;
    ++*served_ticket;
    block_resume_inputs(block);
    return true;
}

void ticket_follower_init(struct ticket_follower *follower, const struct tickets *tickets);
void ticket_follower_destroy(struct ticket_follower *follower);
void ticket_follower_catch_up(struct ticket_follower *follower, const struct tickets *tickets,
                              struct block *block);

/* Call it after requests have reached the block, and before it posts them on. */
static inline void tickets_follow(struct ticket_follower *follower, const struct tickets *tickets,
                                  struct block *block)
{
    if (unlikely(atomic_load(&tickets->taken_count) != follower->taken_count))
        ticket_follower_catch_up(follower, tickets, block);
}
