#include "script/redis_library.h"

#include "base/log.h"
#include "script/cache.h"
#include "script/stack.h"
#include "script/values.h"

#define NO_ARGUMENTS "Please specify at least one argument for this redis lib call"
#define WRONG_ARGUMENTS "Lua redis lib command arguments must be strings or integers"

enum { LEVEL_DEBUG, LEVEL_VERBOSE, LEVEL_NOTICE, LEVEL_WARNING };
enum { REPL_NONE, REPL_AOF, REPL_REPLICA, REPL_ALL };

static struct script_calls *calls_of(lua_State *lua)
{
    return &CONTAINER_OF(sandbox_of(lua), struct script_context, sandbox)->calls;
}

static int push_error(lua_State *lua, const char *text)
{
    lua_pushfstring(lua, "ERR %s", text);
    stack_wrap(lua, "err");
    return 1;
}

static int raise_error(lua_State *lua, const char *text)
{
    push_error(lua, text);
    return lua_error(lua);
}

/* Pushes the reply. False if that is an error. */
static bool run_command(lua_State *lua)
{
    struct script_calls *calls = calls_of(lua);
    int count = lua_gettop(lua);
    if (unlikely(count == 0 || !values_write_arguments(lua, &calls->arguments))) {
        push_error(lua, count == 0 ? NO_ARGUMENTS : WRONG_ARGUMENTS);
        return false;
    }
    guard_hold(calls->guard);
    enum script_stop stop = script_calls_run(calls, (uint32_t)count);
    if (unlikely(stop))
        guard_stop(calls->guard, stop);
    guard_release(calls->guard);
    lua_settop(lua, 0);
    values_push_reply(lua, calls->reply.data);
    return calls->reply.data[0] != '-';
}

static int call(lua_State *lua)
{
    return run_command(lua) ? 1 : lua_error(lua);
}

static int call_protected(lua_State *lua)
{
    run_command(lua);
    return 1;
}

static int sha1hex(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "wrong number of arguments");
    struct script_name digest = script_name_of(stack_bytes(lua, 1));
    lua_pushstring(lua, digest.text);
    return 1;
}

static int write_to_log(lua_State *lua)
{
    int count = lua_gettop(lua);
    if (count < 2)
        return raise_error(lua, "redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return raise_error(lua, "First argument must be a number (log level).");
    lua_Integer level = lua_tointeger(lua, 1);
    if (level < LEVEL_DEBUG || level > LEVEL_WARNING)
        return raise_error(lua, "Invalid debug level.");
    if (level < LEVEL_NOTICE)
        return 0;
    lua_pushliteral(lua, "script:");
    for (int i = 2; i <= count; i++) {
        if (lua_isstring(lua, i)) {
            lua_pushfstring(lua, " %s", lua_tostring(lua, i));
            lua_concat(lua, 2);
        }
    }
    const char *text = lua_tostring(lua, -1);
    struct guard *guard = calls_of(lua)->guard;
    guard_hold(guard);
    log_line(level == LEVEL_WARNING ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTICE, "%s", text);
    guard_release(guard);
    return 0;
}

static int set_resp(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "redis.setresp() requires one argument.");
    lua_Integer version = lua_tointeger(lua, 1);
    if (version != RESP2 && version != RESP3)
        return raise_error(lua, "RESP version must be 2 or 3.");
    calls_of(lua)->version = (enum resp_version)version;
    return 0;
}

static bool takes_one_string(lua_State *lua)
{
    return lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING;
}

static int status_reply(lua_State *lua)
{
    if (!takes_one_string(lua))
        return push_error(lua, "wrong number or type of arguments");
    stack_wrap(lua, "ok");
    return 1;
}

/* The first of several words is the error's code. */
static int error_reply(lua_State *lua)
{
    if (!takes_one_string(lua))
        return push_error(lua, "wrong number or type of arguments");
    const char *text = lua_tostring(lua, 1);
    text += text[0] == '-';
    if (!strchr(text, ' '))
        return push_error(lua, text);
    lua_pushstring(lua, text);
    stack_wrap(lua, "err");
    return 1;
}

/* A script's effects are logged, and never the script. */
static int replicate_commands(lua_State *lua)
{
    lua_pushboolean(lua, true);
    return 1;
}

/* All effects are logged, whatever it asks for. */
static int set_repl(lua_State *lua)
{
    if (lua_gettop(lua) != 1)
        return raise_error(lua, "redis.set_repl() requires one argument.");
    if (lua_tointeger(lua, 1) & ~REPL_ALL)
        return raise_error(lua,
                           "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    return 0;
}

static int acl_check_cmd(lua_State *lua)
{
    struct script_calls *calls = calls_of(lua);
    int count = lua_gettop(lua);
    if (count == 0)
        return raise_error(lua, NO_ARGUMENTS);
    if (!values_write_arguments(lua, &calls->arguments))
        return raise_error(lua, WRONG_ARGUMENTS);
    guard_hold(calls->guard);
    enum script_verdict verdict = script_calls_judge(calls, (uint32_t)count);
    guard_release(calls->guard);
    if (verdict == SCRIPT_CALL_IS_UNKNOWN)
        return raise_error(lua, "Invalid command passed to redis.acl_check_cmd()");
    if (verdict == SCRIPT_CALL_HAS_WRONG_ARITY)
        return raise_error(lua, "Wrong number of args for redis.acl_check_cmd()");
    lua_pushboolean(lua, verdict == SCRIPT_CALL_IS_ALLOWED);
    return 1;
}

/* These two are what Redis's are outside its debugger. */

static int breakpoint(lua_State *lua)
{
    lua_pushboolean(lua, false);
    return 1;
}

static int debug(lua_State *lua)
{
    (void)lua;
    return 0;
}

int redis_library_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"call", call},
        {"pcall", call_protected},
        {"sha1hex", sha1hex},
        {"log", write_to_log},
        {"setresp", set_resp},
        {"status_reply", status_reply},
        {"error_reply", error_reply},
        {"replicate_commands", replicate_commands},
        {"set_repl", set_repl},
        {"acl_check_cmd", acl_check_cmd},
        {"breakpoint", breakpoint},
        {"debug", debug},
        {0},
    };
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"LOG_DEBUG", LEVEL_DEBUG},   {"LOG_VERBOSE", LEVEL_VERBOSE},
        {"LOG_NOTICE", LEVEL_NOTICE}, {"LOG_WARNING", LEVEL_WARNING},
        {"REPL_NONE", REPL_NONE},     {"REPL_AOF", REPL_AOF},
        {"REPL_SLAVE", REPL_REPLICA}, {"REPL_REPLICA", REPL_REPLICA},
        {"REPL_ALL", REPL_ALL},       {"REDIS_VERSION_NUM", REDIS_VERSION_NUMBER},
    };
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        lua_pushinteger(lua, constants[i].value);
        lua_setfield(lua, -2, constants[i].name);
    }
    lua_pushliteral(lua, REDIS_VERSION_FOLLOWED);
    lua_setfield(lua, -2, "REDIS_VERSION");
    return 1;
}
