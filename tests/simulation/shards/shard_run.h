/* A run of a sharded cluster: two or three groups of real nodes, whose slots move there and back while
 * mishaps strike. */
#pragma once

enum { SHARD_SEED_FIRST = 5, SHARD_SEED_EVERY = 20 };

void shard_run(void);
