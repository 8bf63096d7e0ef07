/* Ends the connections whose time is up: those that don't log in, stay in a spare place, or linger, and those
 * whose client's machine has vanished. It runs from recv's timer, so requests pay nothing for it. On recv's
 * thread. */
#pragma once

#include "blocks/recv/recv.h"

/* For a connection that comes to this recv, or has got a deadline. May be repeated. */
void patrol_watch(struct recv *recv, struct connection *connection);
/* For one that leaves, while it is still among `recv->all`. */
void patrol_forget(struct recv *recv, struct connection *connection);
void patrol_on_timer(struct recv *recv);
