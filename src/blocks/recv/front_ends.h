/* Hands a connection's bytes to the front end of its protocol. On recv's thread. */
#pragma once

#include "blocks/recv/recv.h"

enum take_result front_ends_take(struct recv *recv, struct connection *connection);
/* For a request that can't get the memory to arrive whole. */
enum take_result front_ends_refuse_unfinished(struct recv *recv, struct connection *connection);
