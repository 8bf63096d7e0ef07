/* The front end of a connection while it shakes hands, and its reading after that. The plain bytes then
 * choose a front end as on any other connection. On recv's thread.
 *
 * A step of a handshake takes as long as thousands of requests. So steps wait in queues of their own, and run
 * from recv's timer: for all of an idle thread's time, and for half of a busy one's. OpenSSL gets a
 * connection only when its first record is whole, and only so many at a time. */
#pragma once

#include "blocks/recv/recv.h"

bool tls_front_recognizes(struct bytes first);
void tls_front_open(struct recv *recv, struct connection *connection);
void tls_front_on_timer(struct recv *recv);

/* For a connection that comes to this recv, or leaves it. */
void tls_front_adopt(struct recv *recv, struct connection *connection);
void tls_front_forget(struct recv *recv, struct connection *connection);

/* Appends plain bytes to the connection's input. False if nothing more will come. */
bool tls_front_read(struct recv *recv, struct connection *connection);
void tls_front_on_writable(struct connection *connection);
