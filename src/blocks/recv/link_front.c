#include "blocks/recv/link_front.h"

#include "blocks/recv/intake.h"
#include "cluster/link_wire.h"
#include "signals/group_signal.h"

#define NO_GROUP "-ERR this node has no Arbiter, so it takes no links from other nodes\r\n"
#define NOT_A_NODE "-ERR Protocol error: that is not how a node opens a link\r\n"

bool link_front_starts_with(uint8_t first_byte)
{
    return first_byte == (uint8_t)LINK_PREAMBLE[0];
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    struct bytes first = intake_unread(connection);
    if (first.length < LINK_PREAMBLE_BYTES)
        return intake_need_bytes(connection, LINK_PREAMBLE_BYTES);
    connection->reading.is_link =
        recv->pipeline->membership && bytes_equal(first, bytes_of_string(LINK_PREAMBLE));
    if (!connection->reading.is_link)
        intake_reply(recv, connection, 0, BATON_OK,
                     bytes_of_string(recv->pipeline->membership ? NOT_A_NODE : NO_GROUP));
    return TAKE_ENDS;
}

void link_front_open(struct connection *connection)
{
    static const struct front_end front_end = {.take = take};
    connection->reading.front_end = &front_end;
    connection->reading.dialect = DIALECT_RAW;
}

void link_front_hand_over(struct recv *recv, struct connection *connection)
{
    struct poller *poller = recv->block.home->doorbell.poller;
    poller->forget(poller, connection->socket);
    group_signal_post(&recv->block, recv->pipeline->lasting.main,
                      (struct group_signal){
                          .kind = SIGNAL_LINK_ARRIVED, .socket = connection->socket, .tls = connection->tls});
    connection->socket = -1;
    connection->tls = NULL;
    connection->reading.is_at_end = true;
}
