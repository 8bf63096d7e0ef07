/* Stands between rep and the blocks that a reshape replaces, for the keys of slots that move, and for
 * messages to and from other nodes. It admits the keys that arrive, as recv does a client's writes. Only
 * main's thread. */
#pragma once

#include "signals/pipeline.h"

void shard_relay_on_signal(struct block *main, struct pipeline *pipeline, const struct signal *signal);
