/* What a node of a sharded cluster said of it when it was greeted with `describe_shards`. Any thread. */
#pragma once

#include "base/bytes.h"
#include "base/failure.h"

#include <baton/baton.h>
#include <jansson.h>

/* Call it before any blocking call on the connection. NULL if the node is not sharded, which all of these
 * take. The caller owns it. */
json_t *shards_of(const baton_connection *connection);

/* The nodes of the group that has the key, each followed by a comma. The caller frees it. */
char *shards_hosts_of_key(const json_t *shards, struct bytes key);

/* False unless a load on `kv`, or else on tables, can run whole on this node. */
bool shards_allow_load(const json_t *shards, bool is_on_kv, struct failure *failure);

/* Says on standard error that `what`, such as "these figures are of", is only this node. */
void shards_note_one_node(const json_t *shards, const char *what);

/* What a backup of this node holds, and which groups it leaves out: on standard error, and as JSON. */
void shards_note_backup(const json_t *shards);
json_t *shards_backup_json(const json_t *shards);

#define SHARDS_LOAD_ADVICE "`redis-benchmark --cluster` loads all groups"
