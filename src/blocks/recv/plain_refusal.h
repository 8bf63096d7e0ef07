/* The front end of a client that needs TLS and has come without. It is told so in its own protocol, and none
 * of its requests runs. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

bool plain_refusal_applies(const struct recv *recv, const struct connection *connection);
void plain_refusal_open(struct connection *connection);
