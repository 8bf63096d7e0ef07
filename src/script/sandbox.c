#include "script/sandbox.h"

#include <limits.h>
#include <lua5.1/lualib.h>
#include <math.h>
#include <stdlib.h>

#include <lua5.1/lua-bitop.h>
#include <lua5.1/lua-cjson.h>

#include "script/cmsgpack.h"
#include "script/read_only.h"
#include "script/stack.h"

/* Lua's pattern matcher recurses for each operator, with no limit of its own. */
enum { PATTERN_OPERATORS_MAX = 1000 };

static const char *read_piece(lua_State *lua, void *context, size_t *length)
{
    (void)lua;
    struct bytes *pieces = context, piece = pieces[0];
    pieces[0] = pieces[1];
    pieces[1].length = 0;
    *length = piece.length;
    return (const char *)piece.data;
}

/* Lua tells bytecode by its first byte, so a blank goes before the text. The name stays on the stack
 * meanwhile, since Lua's parser doesn't protect it from the collector. */
bool sandbox_compile(lua_State *lua, struct bytes text, const char *name)
{
    struct bytes pieces[] = {bytes_of_string(" "), text};
    lua_pushstring(lua, name);
    bool is_compiled = lua_load(lua, read_piece, pieces, name) == 0;
    lua_remove(lua, -2);
    return is_compiled;
}

/* These take the place of Lua's own. */

static int compile_top(lua_State *lua, const char *name)
{
    if (sandbox_compile(lua, stack_bytes(lua, -1), name))
        return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static int load_string(lua_State *lua)
{
    const char *text = luaL_checkstring(lua, 1), *name = luaL_optstring(lua, 2, text);
    lua_pushvalue(lua, 1);
    return compile_top(lua, name);
}

static int load_pieces(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    const char *name = luaL_optstring(lua, 2, "=(load)");
    for (lua_pushliteral(lua, "");; lua_concat(lua, 2)) {
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        if (stack_bytes(lua, -1).length == 0)
            break;
    }
    lua_pop(lua, 1);
    return compile_top(lua, name);
}

/* As in Redis, it gives a command's error as its text. */
static int call_protected(lua_State *lua)
{
    luaL_checkany(lua, 1);
    bool has_failed = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0) != 0;
    if (has_failed && lua_istable(lua, -1) && stack_push_field(lua, "err", LUA_TSTRING))
        lua_remove(lua, -2);
    luaL_checkstack(lua, 1, "too many results");
    lua_pushboolean(lua, !has_failed);
    lua_insert(lua, 1);
    return lua_gettop(lua);
}

/* After the same seed, it gives the numbers that Redis does. */
static int draw_random(lua_State *lua)
{
    int count = lua_gettop(lua);
    if (count > 2)
        return luaL_error(lua, "wrong number of arguments");
    double number = (double)(nrand48(sandbox_of(lua)->random) % INT32_MAX) / INT32_MAX;
    if (count > 0) {
        double least = count == 2 ? luaL_checkint(lua, 1) : 1, most = luaL_checkint(lua, count);
        luaL_argcheck(lua, least <= most, count, "interval is empty");
        number = floor(number * (most - least + 1)) + least;
    }
    lua_pushnumber(lua, number);
    return 1;
}

static int seed_random(lua_State *lua)
{
    uint32_t seed = (uint32_t)luaL_checkinteger(lua, 1);
    unsigned short as_srand48[] = {0x330e, (unsigned short)seed, (unsigned short)(seed >> 16)};
    memcpy(sandbox_of(lua)->random, as_srand48, sizeof as_srand48);
    return 0;
}

static int refuse_unknown_global(lua_State *lua)
{
    return luaL_error(lua, "Script attempted to access nonexistent global variable '%s'",
                      luaL_checkstring(lua, 2));
}

/* These look at the arguments before a library's function does. */

static void check_pattern(lua_State *lua)
{
    if (lua_type(lua, 2) != LUA_TSTRING || lua_objlen(lua, 2) <= PATTERN_OPERATORS_MAX)
        return;
    size_t count = 0;
    for (const char *at = lua_tostring(lua, 2); (at = strpbrk(at, "?*+-()")); at++)
        if (++count > PATTERN_OPERATORS_MAX)
            luaL_error(lua, "pattern too complex");
}

static void check_pattern_unless_plain(lua_State *lua)
{
    if (!lua_toboolean(lua, 4))
        check_pattern(lua);
}

/* For unpack(), whose own count of results overflows for a huge range. */
static void check_range(lua_State *lua)
{
    if (lua_gettop(lua) < 2 || !lua_istable(lua, 1))
        return;
    int64_t first = luaL_optint(lua, 2, 1), last = luaL_optint(lua, 3, (lua_Integer)lua_objlen(lua, 1));
    if (last - first >= LUAI_MAXCSTACK)
        luaL_error(lua, "too many results to unpack");
}

/* bit.tohex() negates a negative count of digits, which overflows for INT_MIN, and then writes that many. */
static void check_digit_count(lua_State *lua)
{
    luaL_argcheck(lua, fabs(lua_tonumber(lua, 2)) < INT_MAX, 2, "too many digits");
}

static void note_setting(lua_State *lua)
{
    sandbox_of(lua)->is_spoilt |= lua_gettop(lua) > 0;
}

static void note_collector_setting(lua_State *lua)
{
    const char *option = luaL_optstring(lua, 1, "collect");
    if (strcmp(option, "collect") != 0 && strcmp(option, "count") != 0 && strcmp(option, "step") != 0)
        note_setting(lua);
}

/* With neither a replacement nor a check, the function is removed. */
static const struct amendment {
    const char *library, *name;
    lua_CFunction replacement;
    void (*check)(lua_State *lua);
} AMENDMENTS[] = {
    {"_G", .name = "dofile"},
    {"_G", .name = "loadfile"},
    {"_G", .name = "print"},
    {"_G", .name = "getfenv"},
    {"_G", .name = "setfenv"},
    {"_G", .name = "newproxy"},
    {"_G", "load", .replacement = load_pieces},
    {"_G", "loadstring", .replacement = load_string},
    {"_G", "pcall", .replacement = call_protected},
    {"math", "random", .replacement = draw_random},
    {"math", "randomseed", .replacement = seed_random},
    {"_G", "rawset", .check = read_only_refuse},
    {"_G", "setmetatable", .check = read_only_refuse},
    {"table", "insert", .check = read_only_refuse},
    {"_G", "rawget", .check = read_only_reveal},
    {"_G", "next", .check = read_only_reveal},
    {"_G", "pairs", .check = read_only_reveal},
    {"_G", "unpack", .check = check_range},
    {"_G", "collectgarbage", .check = note_collector_setting},
    {"string", "find", .check = check_pattern_unless_plain},
    {"string", "match", .check = check_pattern},
    {"string", "gmatch", .check = check_pattern},
    {"string", "gfind", .check = check_pattern},
    {"string", "gsub", .check = check_pattern},
    {"bit", "tohex", .check = check_digit_count},
    {"cjson", "decode_invalid_numbers", .check = note_setting},
    {"cjson", "decode_max_depth", .check = note_setting},
    {"cjson", "encode_invalid_numbers", .check = note_setting},
    {"cjson", "encode_keep_buffer", .check = note_setting},
    {"cjson", "encode_max_depth", .check = note_setting},
    {"cjson", "encode_number_precision", .check = note_setting},
    {"cjson", "encode_sparse_array", .check = note_setting},
};

/* The original runs in this same call, so that its errors name the script's line. That is why the first
 * upvalue is the original's own, if it has one. */
static int check_and_call(lua_State *lua)
{
    AMENDMENTS[lua_tointeger(lua, lua_upvalueindex(3))].check(lua);
    return lua_tocfunction(lua, lua_upvalueindex(2))(lua);
}

static void amend(lua_State *lua, const struct amendment *amendment)
{
    lua_getglobal(lua, amendment->library);
    if (amendment->check) {
        lua_getfield(lua, -1, amendment->name);
        if (!lua_getupvalue(lua, -1, 1))
            lua_pushnil(lua);
        lua_insert(lua, -2);
        lua_pushinteger(lua, amendment - AMENDMENTS);
        lua_pushcclosure(lua, check_and_call, 3);
    } else if (amendment->replacement) {
        lua_pushcfunction(lua, amendment->replacement);
    } else {
        lua_pushnil(lua);
    }
    lua_setfield(lua, -2, amendment->name);
    lua_pop(lua, 1);
}

/* Methods of strings go straight to the real library, but getmetatable("") doesn't show it. */
static void protect_strings(lua_State *lua)
{
    lua_pushliteral(lua, "");
    lua_getmetatable(lua, -1);
    lua_getglobal(lua, "string");
    stack_wrap(lua, "__index");
    read_only_wrap(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_pop(lua, 2);
}

static void protect_globals(lua_State *lua)
{
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    lua_pushcfunction(lua, refuse_unknown_global);
    stack_wrap(lua, "__index");
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, -1);
    read_only_wrap(lua);
    lua_pushvalue(lua, -1);
    lua_setglobal(lua, "_G");
    lua_replace(lua, LUA_GLOBALSINDEX);
}

void sandbox_open(struct sandbox *sandbox, lua_CFunction open_redis)
{
    /* The base library's last result is `coroutine`. */
    const luaL_Reg libraries[] = {{"coroutine", luaopen_base}, {"table", luaopen_table},
                                  {"string", luaopen_string},  {"math", luaopen_math},
                                  {"bit", luaopen_bit},        {"cjson", luaopen_cjson},
                                  {"cmsgpack", cmsgpack_open}, {"redis", open_redis}};
    sandbox->is_spoilt = false;
    script_heap_open(&sandbox->heap);
    lua_State *lua = sandbox->heap.lua;
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        lua_pushcfunction(lua, libraries[i].func);
        lua_call(lua, 0, LUA_MULTRET);
        lua_setglobal(lua, libraries[i].name);
        lua_settop(lua, 0);
    }
    for (size_t i = 0; i < COUNT_OF(AMENDMENTS); i++)
        amend(lua, &AMENDMENTS[i]);
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        lua_getglobal(lua, libraries[i].name);
        read_only_wrap(lua);
        lua_setglobal(lua, libraries[i].name);
    }
    protect_strings(lua);
    protect_globals(lua);
}
