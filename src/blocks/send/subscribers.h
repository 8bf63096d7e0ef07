/* The subscriptions of a send block's connections. Only send. */
#pragma once

#include "blocks/send/send.h"
#include "signals/request.h"

/* Changes them, and answers. The connection has no other request in flight. */
void subscribers_on_request(struct send *send, const struct request *request);
void subscribers_end_all(struct send *send, struct connection *connection);

/* For a connection that leaves this send block, or comes to it. */
void subscribers_give_up(struct send *send, struct connection *connection);
void subscribers_adopt(struct send *send, struct connection *connection);
/* For one that no send block has. */
void subscribers_free(struct pipeline *pipeline, struct connection *connection);
/* For the supervisor, while the threads stand still: ends the subscriptions to shard channels of other slots,
 * and tells their clients. */
void subscribers_keep_to_slots(struct block *block, const struct slot_set *owned);
