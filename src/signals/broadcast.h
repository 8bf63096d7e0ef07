/* How published messages reach the send blocks, each of which delivers them to its own subscribers.
 *
 * A command's messages travel with its reply. Its connection's send block broadcasts them when it is that
 * reply's turn. So they follow all earlier commands of that connection, whichever ldms ran those, and carry
 * the epoch of their replies. An ldm broadcasts keyspace events itself, since replies to different
 * connections may pass each other, and a key's events must keep the order of its changes.
 *
 * A broadcast takes a ticket (tickets.h) on the send blocks, so all subscribers see one order, and it is the
 * order in which the publishers were answered. */
#pragma once

#include "commands/message.h"
#include "signals/pipeline.h"

enum { BROADCAST_UNDELIVERED_MAX = 8192 };

struct broadcast_signal {
    uint8_t kind;
    uint64_t ticket;
    struct message *messages;
    uint64_t epoch; /* beside each message's own */
    size_t message_count;
};

TICKET_LAYOUT(struct broadcast_signal);

/* Takes the chain over. */
void broadcast_post(struct block *from, struct pipeline *pipeline, struct message *messages, uint64_t epoch);
/* The same for what a client has published. In a sharded cluster rep holds the chain too, and passes it on to
 * the other nodes. */
void broadcast_publish(struct block *from, struct pipeline *pipeline, struct message *messages,
                       uint64_t epoch);
/* For each holder, when it has delivered the messages. */
void broadcast_release(struct pipeline *pipeline, const struct broadcast_signal *signal);

/* A message holds no credit, and may be far more work to deliver than to publish. So while this is true, recv
 * admits nothing that could publish more. */
static inline bool broadcast_is_behind(const struct pipeline *pipeline)
{
    return atomic_load_explicit(&pipeline->admission.undelivered_messages, memory_order_relaxed) >
           BROADCAST_UNDELIVERED_MAX;
}
