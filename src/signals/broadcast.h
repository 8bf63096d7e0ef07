/* How published messages reach the send blocks, each of which delivers them to its own subscribers.
 *
 * A command's messages travel with its reply. Its connection's send block broadcasts them when it is that
 * reply's turn. So they follow all earlier commands of that connection, whichever ldms ran those, and carry
 * the epoch of their replies. An ldm broadcasts for itself only what no request has caused, such as an
 * expiry.
 *
 * A broadcast takes a ticket (tickets.h) on the send blocks, so all subscribers see one order, and it is the
 * order in which the publishers were answered. */
#pragma once

#include "commands/message.h"
#include "signals/topology.h"

struct broadcast_signal {
    uint8_t kind;
    uint64_t ticket;
    struct message *messages;
    uint64_t epoch; /* beside each message's own */
};

TICKET_LAYOUT(struct broadcast_signal);

/* Takes the chain over. */
void broadcast_post(struct block *from, struct shape *shape, struct message *messages, uint64_t epoch);
