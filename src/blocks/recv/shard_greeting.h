/* What a sharded node tells a native client that greets it. Any user may know this much, as from MOVED.
 * recv's thread. */
#pragma once

#include "signals/pipeline.h"

/* Whether this node is the primary of the group that has the tables. `*primary` is empty if none is known. */
bool shard_greeting_has_tables(const struct pipeline *pipeline, struct node_address *primary);

/* The groups, with their nodes and slots, as JSON. The caller frees it. NULL if memory is refused. */
char *shard_greeting_describe(const struct pipeline *pipeline);
