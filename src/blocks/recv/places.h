/* Who is served when the node has MaxClients connections. On recv's thread.
 *
 * The listener can't tell a health probe from one more client, so it accepts a few more into spare places. An
 * HTTP request or an operator's connection may stay in one. Any other needs a client's place, or is turned
 * away. */
#pragma once

#include "blocks/recv/recv.h"

/* Both are true if the connection may stay. Otherwise it has been told why not, and must end. */
bool places_admit_client(struct recv *recv, struct connection *connection);
bool places_admit_operator(struct recv *recv, struct connection *connection);

void places_give_back(struct admission *admission, const struct connection *connection);
