#include "script/interpreter.h"

#include <baton/status.h>
#include <stdlib.h>

#include "base/memory.h"
#include "protocol/resp_reply.h"
#include "script/redis_library.h"
#include "script/script_commands.h"
#include "script/shebang.h"
#include "script/stack.h"
#include "script/values.h"

/* A Lua state or a buffer that has grown past these is freed after the script. So is a state that takes over
 * 1/KEPT_SHARE of ScriptMemoryLimit, since it would count against the next script. */
#define KEPT_STATE_BYTES_MAX (16 * MIB)
#define KEPT_BUFFER_BYTES_MAX (64 * KIB)
enum { KEPT_SHARE = 4 };

/* What stays at the bottom of Lua's stack. */
enum { GLOBALS = 1, COMPILED, ERROR_HANDLER, KEYS_NAME, ARGV_NAME, BOTTOM_COUNT = ARGV_NAME };
/* COMPILED has a table of these for each script's name. */
enum { ITS_FUNCTION = 1, ITS_ACCESS };

struct interpreter {
    struct scripts *scripts;
    struct guard guard;
    struct script_context context;
    uint64_t generation; /* of the cache, for what it has compiled */
    bool is_seeded;

    /* For one script. */
    const struct script_request *request;
    struct value_writer writer;
    char error_source[LUA_IDSIZE]; /* empty if the error has no place */
    int error_line;
};

static struct interpreter *interpreter_of(lua_State *lua)
{
    return CONTAINER_OF(sandbox_of(lua), struct interpreter, context.sandbox);
}

/* Runs where the error was raised. If that is a C function, the place is its caller's. */
static int note_error(lua_State *lua)
{
    struct interpreter *interpreter = interpreter_of(lua);
    lua_Debug frame;
    for (int level = 1; level <= 2 && lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        size_t length = strnlen(frame.source, sizeof interpreter->error_source - 1);
        *bytes_copy((uint8_t *)interpreter->error_source, bytes_of(frame.source, length)) = '\0';
        interpreter->error_line = frame.currentline;
        if (strcmp(frame.what, "C") != 0)
            break;
    }
    return 1;
}

static lua_State *open_state(struct interpreter *interpreter)
{
    sandbox_open(&interpreter->context.sandbox, redis_library_open);
    lua_State *lua = interpreter->context.sandbox.heap.lua;
    lua_newtable(lua);
    lua_pushcfunction(lua, note_error);
    lua_pushliteral(lua, "KEYS");
    lua_pushliteral(lua, "ARGV");
    return lua;
}

/* Makes the text on top of the stack the reply. Returns false. */
static bool fail(struct interpreter *interpreter, lua_State *lua)
{
    if (!interpreter->writer.reply->failed)
        values_write_error(lua, &interpreter->writer, bytes_of_string(lua_tostring(lua, -1)));
    return false;
}

static bool fail_with(struct interpreter *interpreter, lua_State *lua, const char *text)
{
    lua_pushstring(lua, text);
    return fail(interpreter, lua);
}

/* Its data is NULL if the cache lacks it. It lies in a buffer that the first command will use. */
static struct bytes fetch_text(struct interpreter *interpreter)
{
    struct buffer *text = &interpreter->context.calls.reply;
    buffer_clear(text);
    guard_hold(&interpreter->guard);
    bool is_there = script_cache_find(&interpreter->scripts->cache, &interpreter->request->name, text);
    if (text->failed)
        guard_stop(&interpreter->guard, STOP_FOR_SYSTEM_MEMORY);
    guard_release(&interpreter->guard);
    return is_there ? buffer_bytes(text) : bytes_of(NULL, 0);
}

static void add_to_cache(struct interpreter *interpreter)
{
    const struct script_request *request = interpreter->request;
    guard_hold(&interpreter->guard);
    if (!script_cache_add(&interpreter->scripts->cache, &request->name, request->text, request->origin))
        guard_stop(&interpreter->guard, STOP_FOR_SYSTEM_MEMORY);
    guard_release(&interpreter->guard);
}

/* Pushes the script's table, and keeps it in COMPILED. */
OFF_PATH static bool compile(struct interpreter *interpreter, lua_State *lua)
{
    const struct script_request *request = interpreter->request;
    struct bytes text = request->text.data ? request->text : fetch_text(interpreter);
    if (!text.data)
        return fail_with(interpreter, lua, SCRIPT_IS_UNKNOWN);
    struct shebang shebang = shebang_parse(text);
    if (shebang.error) {
        lua_pushfstring(lua, "ERR %s", shebang.error);
        stack_push_bytes(lua, shebang.wrong_word);
        lua_concat(lua, 2);
        return fail(interpreter, lua);
    }
    lua_createtable(lua, ITS_ACCESS, 0);
    if (!sandbox_compile(lua, shebang.code, "@user_script")) {
        lua_pushfstring(lua, "ERR Error compiling script (new function): %s", lua_tostring(lua, -1));
        return fail(interpreter, lua);
    }
    lua_rawseti(lua, -2, ITS_FUNCTION);
    lua_pushinteger(lua, shebang.access);
    lua_rawseti(lua, -2, ITS_ACCESS);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, COMPILED, request->name.text);
    if (request->text.data)
        add_to_cache(interpreter);
    return true;
}

static void set_arguments(lua_State *lua, int name, struct bytes *arguments, uint32_t count)
{
    lua_pushvalue(lua, name);
    lua_createtable(lua, (int)count, 0);
    for (uint32_t i = 1; i <= count; i++) {
        stack_push_bytes(lua, resp_arguments_take(arguments));
        lua_rawseti(lua, -2, (int)i);
    }
    lua_rawset(lua, GLOBALS);
}

/* A table brings its own code, and any other value gets ERR. */
OFF_PATH static void report_error(struct interpreter *interpreter, lua_State *lua)
{
    if (lua_isboolean(lua, -1))
        lua_pushstring(lua, lua_toboolean(lua, -1) ? "ERR true" : "ERR false");
    else if (!lua_istable(lua, -1))
        lua_pushfstring(lua, "ERR %s",
                        lua_isstring(lua, -1) ? lua_tostring(lua, -1) : luaL_typename(lua, -1));
    else if (!stack_push_field(lua, "err", LUA_TSTRING))
        lua_pushliteral(lua, "ERR unknown error");
    if (interpreter->error_source[0])
        lua_pushfstring(lua, "%s script: %s, on %s:%d.", lua_tostring(lua, -1),
                        interpreter->request->name.text, interpreter->error_source, interpreter->error_line);
    fail(interpreter, lua);
}

/* False, with the error in the reply, on a full node. */
static bool check_room(struct interpreter *interpreter)
{
    guard_hold(&interpreter->guard);
    bool has_room = script_calls_has_room(&interpreter->context.calls);
    if (!has_room)
        reply_refusal(interpreter->writer.reply, BATON_DATA_MEMORY_FULL);
    guard_release(&interpreter->guard);
    return has_room;
}

/* False, with the error in the reply, if its shebang keeps the script from starting. */
static bool grant_access(struct interpreter *interpreter, lua_State *lua, enum script_access access)
{
    struct script_calls *calls = &interpreter->context.calls;
    bool may_write = interpreter->request->call->command->traits & COMMAND_WRITES;
    if (!may_write && (access == SCRIPT_WRITES || access == SCRIPT_WRITES_WHEN_FULL))
        return fail_with(interpreter, lua,
                         "ERR Can not execute a script with write flag using *_ro command.");
    calls->is_read_only = !may_write || access == SCRIPT_ONLY_READS;
    calls->keyspace->may_overdraw = access == SCRIPT_WRITES_WHEN_FULL;
    return access != SCRIPT_WRITES || check_room(interpreter);
}

/* Its table is on top. */
static void call_script(struct interpreter *interpreter, lua_State *lua)
{
    const struct script_request *request = interpreter->request;
    struct script_calls *calls = &interpreter->context.calls;
    lua_rawgeti(lua, -1, ITS_ACCESS);
    if (!grant_access(interpreter, lua, (enum script_access)lua_tointeger(lua, -1)))
        return;
    struct bytes arguments = request->arguments;
    set_arguments(lua, KEYS_NAME, &arguments, request->key_count);
    set_arguments(lua, ARGV_NAME, &arguments, request->count - request->key_count);
    lua_rawgeti(lua, -2, ITS_FUNCTION);
    interpreter->error_source[0] = '\0';
    if (lua_pcall(lua, 0, 1, ERROR_HANDLER) != 0) {
        report_error(interpreter, lua);
        return;
    }
    struct buffer *reply = interpreter->writer.reply;
    size_t start = reply->length;
    interpreter->writer.script_version = calls->version;
    if (!reply->failed && !values_write_reply(lua, &interpreter->writer)) {
        reply->length = start;
        lua_settop(lua, BOTTOM_COUNT);
        lua_pushfstring(lua, "ERR The script's reply is nested more than %d deep", VALUES_DEPTH_MAX);
        fail(interpreter, lua);
    }
}

/* Under the guard. */
static void serve(void *context)
{
    struct interpreter *interpreter = context;
    const struct script_request *request = interpreter->request;
    lua_State *lua = interpreter->context.sandbox.heap.lua;
    if (unlikely(!lua))
        lua = open_state(interpreter);
    lua_pushlstring(lua, request->name.text, SCRIPT_NAME_BYTES);
    lua_rawget(lua, COMPILED);
    if (likely(lua_istable(lua, -1)) || compile(interpreter, lua)) {
        if (likely(request->origin == SCRIPT_FROM_EVAL)) {
            call_script(interpreter, lua);
        } else {
            add_to_cache(interpreter);
            guard_hold(&interpreter->guard);
            reply_string(interpreter->writer.reply, request->name.text);
            guard_release(&interpreter->guard);
        }
    }
    lua_settop(lua, BOTTOM_COUNT);
}

OFF_PATH static void report_stop(const struct interpreter *interpreter, enum script_stop stop,
                                 struct buffer *reply)
{
    const struct settings *settings = interpreter->scripts->settings;
    const char *name = interpreter->request->name.text;
    if (stop == STOP_FOR_TIME)
        reply_error(reply, "ERR Script ran for longer than ScriptTimeLimit (%u ms) script: %s",
                    settings->script_time_limit_ms, name);
    else if (stop == STOP_FOR_MEMORY)
        reply_error(reply,
                    "ERR Script needed more memory than ScriptMemoryLimit (%zu bytes) allows, or made too "
                    "large a value or reply script: %s",
                    settings->script_memory_limit, name);
    else if (stop == STOP_FOR_SYSTEM_MEMORY)
        reply_error(reply, "ERR The system has no more memory for script: %s", name);
    else if (stop == STOP_BY_KILL)
        reply_error(reply, "ERR Script killed by user with SCRIPT KILL... script: %s", name);
    else
        reply_error(reply, "ERR The system refused a timer for ScriptTimeLimit; see `ulimit -i`");
}

/* False if there is no memory. */
static bool prepare(struct interpreter *interpreter, struct keyspace *keyspace, struct buffer *reply)
{
    const struct settings *settings = interpreter->scripts->settings;
    const struct script_request *request = interpreter->request;
    struct sandbox *sandbox = &interpreter->context.sandbox;
    uint64_t generation = atomic_load(&interpreter->scripts->cache.generation);
    if (unlikely(generation != interpreter->generation))
        script_heap_clear(&sandbox->heap);
    interpreter->generation = generation;
    script_heap_enter(&sandbox->heap, settings->script_memory_limit);
    if (unlikely(!interpreter->is_seeded))
        memcpy(sandbox->random, &keyspace->random, sizeof sandbox->random);
    interpreter->is_seeded = true;

    size_t reply_bytes_max = MIN(keyspace->reply_bytes_max, settings->script_memory_limit);
    interpreter->writer =
        (struct value_writer){reply, reply->length + reply_bytes_max, .version = request->call->version};
    struct script_calls *calls = &interpreter->context.calls;
    calls->keyspace = keyspace;
    calls->reply_bytes_max = settings->script_memory_limit;
    calls->database = call_database(request->call);
    calls->version = RESP2;
    calls->keeps_to_its_keys = settings->script_keys == SCRIPT_KEYS_DECLARED;
    return !calls->keeps_to_its_keys || script_calls_declare(calls, request->arguments, request->key_count);
}

void interpreter_run(struct keyspace *keyspace, const struct script_request *request, struct buffer *reply)
{
    struct interpreter *interpreter = keyspace->interpreter;
    const struct settings *settings = interpreter->scripts->settings;
    struct sandbox *sandbox = &interpreter->context.sandbox;
    size_t start = reply->length;
    bool had_failed = reply->failed;
    interpreter->request = request;
    enum script_stop stop =
        prepare(interpreter, keyspace, reply)
            ? guard_run(&interpreter->guard, settings->script_time_limit_ms, serve, interpreter)
            : STOP_FOR_SYSTEM_MEMORY;
    if (unlikely(stop)) {
        reply->length = start;
        reply->failed = had_failed;
        report_stop(interpreter, stop, reply);
    }
    if (unlikely(stop || sandbox->is_spoilt ||
                 sandbox->heap.used_bytes >
                     MIN(KEPT_STATE_BYTES_MAX, settings->script_memory_limit / KEPT_SHARE)))
        script_heap_clear(&sandbox->heap);
    script_calls_trim(&interpreter->context.calls, KEPT_BUFFER_BYTES_MAX);
    keyspace->may_overdraw = false;
    keyspace->was_heavy |= guard_has_ticked(&interpreter->guard);
}

struct script_cache *interpreter_cache(const struct interpreter *interpreter)
{
    return &interpreter->scripts->cache;
}

struct interpreter *interpreter_create(struct scripts *scripts)
{
    struct interpreter *interpreter = memory_need_aligned(sizeof *interpreter);
    interpreter->scripts = scripts;
    interpreter->context.sandbox.heap.guard = interpreter->context.calls.guard = &interpreter->guard;
    scripts_add_guard(scripts, &interpreter->guard);
    return interpreter;
}

void interpreter_destroy(struct interpreter *interpreter)
{
    scripts_remove_guard(interpreter->scripts, &interpreter->guard);
    script_heap_clear(&interpreter->context.sandbox.heap);
    script_calls_trim(&interpreter->context.calls, 0);
    free(interpreter);
}
