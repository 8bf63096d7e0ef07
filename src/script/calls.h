/* The commands of one script. Each is a command list of its own, which is admitted when it runs. Nothing here
 * knows Lua, and all of it needs the guard held. The script's thread. */
#pragma once

#include "commands/command_list.h"
#include "script/guard.h"

struct script_calls {
    struct keyspace *keyspace;
    struct guard *guard;
    size_t reply_bytes_max;
    unsigned database;
    enum resp_version version;
    bool is_read_only;

    /* With ScriptKeys=declared. */
    bool keeps_to_its_keys;
    struct buffer declared_keys; /* struct bytes, sorted */

    /* Of the latest command. The buffers last from script to script. */
    struct buffer arguments, keys, reply;
};

/* Confines the script to the first `count` of the arguments, in any database. False if there is no memory. */
bool script_calls_declare(struct script_calls *calls, struct bytes arguments, uint32_t count);

/* False if DataMemory is full. */
bool script_calls_has_room(const struct script_calls *calls);

/* Runs the `count` words in `arguments`, and leaves the reply or the error in `reply`. Unless it returns
 * STOP_NONE, the script must be stopped. */
enum script_stop script_calls_run(struct script_calls *calls, uint32_t count);

enum script_verdict {
    SCRIPT_CALL_IS_ALLOWED,
    SCRIPT_CALL_IS_DENIED,
    SCRIPT_CALL_IS_UNKNOWN,
    SCRIPT_CALL_HAS_WRONG_ARITY
};

/* Whether the user may run those words. */
enum script_verdict script_calls_judge(const struct script_calls *calls, uint32_t count);

/* Frees the buffers that are larger than that. */
void script_calls_trim(struct script_calls *calls, size_t bytes_max);
