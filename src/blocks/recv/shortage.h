/* Who gives way when there is no memory for a request that is arriving. On recv's thread.
 *
 * The connection waits, since most memory comes back by itself. What does not is held by clients that have
 * stalled in the middle of a large request, so every recv block is asked to refuse those. */
#pragma once

#include "blocks/recv/recv.h"

/* For a connection that got no room. False if it should wait no longer. */
bool shortage_is_worth_waiting(struct recv *recv, struct connection *connection);
/* For SIGNAL_INPUT_IS_SHORT. */
void shortage_refuse_stalled(struct recv *recv);
