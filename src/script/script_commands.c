#include "script/script_commands.h"

#include "base/progress.h"
#include "commands/access.h"
#include "protocol/resp_reply.h"
#include "script/interpreter.h"

static int run_text(struct keyspace *keyspace, struct script_request *request, struct bytes text,
                    struct buffer *reply)
{
    if (text.length > SCRIPT_BYTES_MAX)
        return reply_error(reply, "ERR script is longer than %zu MiB", SCRIPT_BYTES_MAX / MIB);
    request->text = text;
    request->name = script_name_of(text);
    interpreter_run(keyspace, request, reply);
    return BATON_OK;
}

static int eval(struct access *access, const struct call *call, struct buffer *reply)
{
    struct script_request request = {
        .call = call, .origin = SCRIPT_FROM_EVAL, .arguments = call->arguments, .count = call->count - 2};
    struct bytes script = resp_arguments_take(&request.arguments);
    bool is_text = call->command->traits & COMMAND_ADDS_A_SCRIPT;
    if (!is_text && !script_name_parse(script, &request.name))
        return reply_error(reply, SCRIPT_IS_UNKNOWN);
    int64_t key_count;
    if (!resp_number_parse(resp_arguments_take(&request.arguments), &key_count))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (key_count > request.count)
        return reply_error(reply, "ERR Number of keys can't be greater than number of args");
    if (key_count < 0)
        return reply_error(reply, "ERR Number of keys can't be negative");
    request.key_count = (uint32_t)key_count;
    if (is_text)
        return run_text(access->keyspace, &request, script, reply);
    interpreter_run(access->keyspace, &request, reply);
    return BATON_OK;
}

/* A script might do nothing but delete, so it counts as COMMAND_FREES, and a full node starts it. Each of its
 * writes is then admitted or refused by itself. */
#define READS COMMAND_IS_SCRIPT
#define WRITES (COMMAND_IS_SCRIPT | COMMAND_WRITES | COMMAND_FREES | COMMAND_CLAIMS)

/* clang-format off */
const struct command SCRIPT_COMMANDS[] = {
    {"eval",       -3, "scripting", "Runs a Lua script",                  eval, WRITES | COMMAND_ADDS_A_SCRIPT, OPTION_IN_ANY_DATABASE, .keys.count_at = 2, .key_use = KEYS_READ_TOO},
    {"evalsha",    -3, "scripting", "Runs a cached script",               eval, WRITES | COMMAND_NEEDS_SCRIPTS, OPTION_IN_ANY_DATABASE, .keys.count_at = 2, .key_use = KEYS_READ_TOO},
    {"eval_ro",    -3, "scripting", "Runs a Lua script that only reads",  eval, READS | COMMAND_ADDS_A_SCRIPT, .keys.count_at = 2},
    {"evalsha_ro", -3, "scripting", "Runs a cached script that only reads", eval, READS | COMMAND_NEEDS_SCRIPTS, .keys.count_at = 2},
    {.name = ""},
};
/* clang-format on */

int script_commands_load(struct access *access, const struct call *call, struct buffer *reply)
{
    struct script_request request = {.call = call, .origin = SCRIPT_FROM_LOAD};
    return run_text(access->keyspace, &request, resp_arguments_last(call->arguments), reply);
}

int script_commands_exists(struct access *access, const struct call *call, struct buffer *reply)
{
    struct script_cache *cache = interpreter_cache(access->keyspace->interpreter);
    reply_array(reply, call->count - 1);
    for (struct bytes names = call_after_subcommand(call), digits; resp_arguments_next(&names, &digits);
         progress_show()) {
        struct script_name name;
        reply_integer(reply, script_name_parse(digits, &name) && script_cache_find(cache, &name, NULL));
    }
    return BATON_OK;
}

int script_commands_flush(struct access *access, const struct call *call, struct buffer *reply)
{
    if (!command_is_flush_mode(call_after_subcommand(call)))
        return reply_error(reply, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
    script_cache_flush(interpreter_cache(access->keyspace->interpreter));
    return reply_ok(reply);
}

int script_commands_kill(struct scripts *scripts, struct buffer *reply)
{
    enum script_phase phase = scripts_kill(scripts);
    if (phase == PHASE_NOT_BUSY)
        return reply_error(reply, "NOTBUSY No scripts in execution right now.");
    if (phase == PHASE_BUSY_AFTER_WRITE)
        return reply_error(reply, "UNKILLABLE Sorry the script already executed write commands against the "
                                  "dataset. It ends at ScriptTimeLimit.");
    return reply_ok(reply);
}
