/* The two front ends that only tell a client why it is not served, and then end its connection. None of its
 * requests runs. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

/* For a binary protocol that is not ours, such as STUN, or TLS where it is not set up. A web page can make a
 * browser open those with lines of its choice inside, which RESP would take for inline commands. */
bool refusals_is_foreign(uint8_t first_byte);
void refusals_open_foreign(struct connection *connection);

/* For a client that needs TLS and has come without. It is told so in its own protocol. */
bool refusals_lacks_tls(const struct recv *recv, const struct connection *connection);
void refusals_open_without_tls(struct connection *connection);
