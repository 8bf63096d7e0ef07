/* Runs scripts for one ldm. It has a Lua state from its first script on, and keeps there what it has
 * compiled. It starts afresh whenever that is in doubt or has grown large, since the node's cache has the
 * texts. On the ldm's thread. */
#pragma once

#include "commands/command.h"
#include "script/scripts.h"

struct interpreter;

struct interpreter *interpreter_create(struct scripts *scripts);
void interpreter_destroy(struct interpreter *interpreter);
struct script_cache *interpreter_cache(const struct interpreter *interpreter);

struct script_request {
    const struct call *call;
    struct script_name name;
    struct bytes text;         /* its data is NULL if the script must be in the cache */
    enum script_origin origin; /* with SCRIPT_FROM_LOAD it is only compiled, and the reply is its name */
    struct bytes arguments;    /* the keys, and then the others */
    uint32_t key_count, count;
};

/* Appends the reply. */
void interpreter_run(struct keyspace *keyspace, const struct script_request *request, struct buffer *reply);
