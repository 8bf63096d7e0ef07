/* What a sharded node tells a native client in the answer to its HELLO. Any user may know this much, since
 * MOVED tells it too. On recv's thread. */
#pragma once

#include "signals/pipeline.h"

/* Whether this node is the primary of the group that has the tables. `*primary` is empty if none is known. */
bool shard_greeting_has_tables(const struct pipeline *pipeline, struct node_address *primary);

/* The groups, with their nodes and slots, as JSON. The caller frees it. NULL if memory is refused. */
char *shard_greeting_describe(const struct pipeline *pipeline);
