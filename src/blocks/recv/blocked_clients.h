/* recv's part in a blocking command: it ends the wait at the timeout, or when the client has gone.
 * ldm/blocked_tasks.h has the rest. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

/* Whether the client has hung up, and that has ended a wait. Any further blocking commands in its input must
 * then take no element, which nobody would get. */
static inline bool blocked_clients_has_left(const struct connection *connection)
{
    return unlikely(connection->reading.has_hung_up) && atomic_load(&connection->blocked.was_ended_early);
}

/* Before the command is issued. 0 is no timeout. */
void blocked_clients_begin(struct recv *recv, struct connection *connection, int64_t timeout_ms);
/* Does no harm if the connection has no such command in flight. */
void blocked_clients_end(struct recv *recv, struct connection *connection, enum blocking_end end);
void blocked_clients_on_hang_up(struct recv *recv, struct connection *connection);
void blocked_clients_on_timer(struct recv *recv);

/* For a connection that comes to this recv, or leaves it. */
void blocked_clients_adopt(struct recv *recv, struct connection *connection);
void blocked_clients_forget(struct recv *recv, struct connection *connection);
