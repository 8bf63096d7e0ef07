/* The front end for Redis clients: it turns their commands into the requests and tasks that all blocks know.
 * On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

void resp_front_open(struct connection *connection);
