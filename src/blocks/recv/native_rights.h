/* A user's rights in the native protocol. Each request counts as the Redis command that does the same. On
 * recv's thread. */
#pragma once

#include "blocks/recv/recv.h"
#include "protocol/native.h"

/* For a frame that is well formed. Returns an enum baton_status. main checks the tables of schema changes. */
int native_rights_check(struct recv *recv, struct connection *connection, const struct native_frame *frame);
