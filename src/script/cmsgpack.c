#include "script/cmsgpack.h"

#include <math.h>
#include <msgpack/pack.h>

#include "script/heap.h"
#include "script/stack.h"

/* Deeper tables are packed as nil, as in Redis. */
enum { PACKED_DEPTH_MAX = 16, UNPACKED_DEPTH_MAX = 256, SLOTS_FOR_A_LEVEL = 3 };

struct packed {
    struct script_heap *heap;
    char *data;
    size_t length, capacity;
};

static int append(void *context, const char *data, size_t length)
{
    struct packed *packed = context;
    if (length > packed->capacity - packed->length) {
        size_t capacity = packed->capacity + MAX(MAX(length, packed->capacity / 2), 128);
        packed->data = script_heap_resize(packed->heap, packed->data, packed->capacity, capacity);
        packed->capacity = capacity;
    }
    memcpy(packed->data + packed->length, data, length);
    packed->length += length;
    return 0;
}

static void pack_number(msgpack_packer *packer, double number)
{
    if (stack_is_integer(number))
        msgpack_pack_int64(packer, (int64_t)number);
    else if ((float)number == number)
        msgpack_pack_float(packer, (float)number);
    else
        msgpack_pack_double(packer, number);
}

static void pack_value(lua_State *lua, msgpack_packer *packer, int depth);

/* It is an array if its keys are 1 to n. */
static void pack_table(lua_State *lua, msgpack_packer *packer, int depth)
{
    int count = 0;
    double highest = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        highest = key > 0 && stack_is_integer(key) ? MAX(highest, key) : INFINITY;
    }
    if (highest == count) {
        msgpack_pack_array(packer, (size_t)count);
        for (int i = 1; i <= count; i++) {
            lua_rawgeti(lua, -1, i);
            pack_value(lua, packer, depth + 1);
        }
        return;
    }
    msgpack_pack_map(packer, (size_t)count);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_value(lua, packer, depth + 1);
        pack_value(lua, packer, depth + 1);
    }
}

/* Pops it. */
static void pack_value(lua_State *lua, msgpack_packer *packer, int depth)
{
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        struct bytes text = stack_bytes(lua, -1);
        msgpack_pack_str_with_body(packer, text.data, text.length);
    } else if (type == LUA_TNUMBER) {
        pack_number(packer, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        (lua_toboolean(lua, -1) ? msgpack_pack_true : msgpack_pack_false)(packer);
    } else if (type == LUA_TTABLE && depth < PACKED_DEPTH_MAX) {
        pack_table(lua, packer, depth);
    } else {
        msgpack_pack_nil(packer);
    }
    lua_pop(lua, 1);
}

/* No error is raised while it has the block. */
static int pack(lua_State *lua)
{
    int count = lua_gettop(lua);
    luaL_argcheck(lua, count > 0, 0, "MessagePack pack needs input.");
    luaL_checkstack(lua, (PACKED_DEPTH_MAX + 1) * SLOTS_FOR_A_LEVEL, "too many values to pack");
    struct packed packed = {.heap = script_heap_of(lua)};
    msgpack_packer packer = {&packed, append};
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_value(lua, &packer, 0);
    }
    lua_pushlstring(lua, packed.data, packed.length);
    script_heap_resize(packed.heap, packed.data, packed.capacity, 0);
    return 1;
}

/* msgpack-c's parser is a template, which calls these. Each leaves its value on Lua's stack, so the parser
 * needs no memory. What it keeps for a value is only the length of an array so far. */
enum { BAD_FORMAT = -1, MSGPACK_UNPACK_PARSE_ERROR = BAD_FORMAT, MSGPACK_UNPACK_NOMEM_ERROR = -2 };

#define ON_VALUE(name, push, ...)                                  \
    static int on_##name(lua_State **lua, __VA_ARGS__ int *length) \
    {                                                              \
        push;                                                      \
        return *length = 0;                                        \
    }
#define ON_NUMBER(name, type) ON_VALUE(name, lua_pushnumber(*lua, (double)number), type number, )

ON_NUMBER(uint8, uint8_t)
ON_NUMBER(uint16, uint16_t)
ON_NUMBER(uint32, uint32_t)
ON_NUMBER(uint64, uint64_t)
ON_NUMBER(int8, int8_t)
ON_NUMBER(int16, int16_t)
ON_NUMBER(int32, int32_t)
ON_NUMBER(int64, int64_t)
ON_NUMBER(float, float)
ON_NUMBER(double, double)
ON_VALUE(nil, lua_pushnil(*lua), )
ON_VALUE(true, lua_pushboolean(*lua, true), )
ON_VALUE(false, lua_pushboolean(*lua, false), )

static int on_root(lua_State **lua)
{
    (void)lua;
    return 0;
}

static int on_str(lua_State **lua, const char *input, const char *text, unsigned size, int *length)
{
    (void)input;
    stack_push_bytes(*lua, bytes_of(text, size));
    return *length = 0;
}

/* Redis knows neither binary values nor extensions. */
#define on_bin(...) BAD_FORMAT
#define on_ext(...) BAD_FORMAT

/* The count is only what the input claims. */
static int on_array(lua_State **lua, unsigned count, int *length)
{
    (void)count;
    luaL_checkstack(*lua, SLOTS_FOR_A_LEVEL, "too many values to unpack");
    lua_newtable(*lua);
    return *length = 0;
}

#define on_map on_array

static int on_array_item(lua_State **lua, int *length, int item)
{
    (void)item;
    lua_rawseti(*lua, -2, ++*length);
    return 0;
}

static int on_map_item(lua_State **lua, const int *length, int key, int value)
{
    (void)length, (void)key, (void)value;
    lua_rawset(*lua, -3);
    return 0;
}

#define MSGPACK_EMBED_STACK_SIZE UNPACKED_DEPTH_MAX
#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(type, name) static inline type parser##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object int
#define msgpack_unpack_user lua_State *
#include <msgpack/unpack_define.h>
#include <msgpack/unpack_template.h>

static void unpack_value(lua_State *lua, struct bytes input, size_t *offset)
{
    luaL_checkstack(lua, SLOTS_FOR_A_LEVEL, "too many values to unpack");
    struct parser_context parser;
    parser.user = lua;
    parser_init(&parser);
    int outcome = parser_execute(&parser, (const char *)input.data, input.length, offset);
    if (outcome == MSGPACK_UNPACK_NOMEM_ERROR)
        luaL_error(lua, "Input is nested more than %d deep.", UNPACKED_DEPTH_MAX);
    if (outcome <= 0)
        luaL_error(lua, outcome == 0 ? "Missing bytes in input." : "Bad data format in input.");
}

/* Without a limit or an offset it gives all values. Otherwise they follow the next offset, or -1. */
static int unpack_some(lua_State *lua, int limit, int start)
{
    luaL_checkstring(lua, 1);
    lua_settop(lua, 1);
    struct bytes input = stack_bytes(lua, 1);
    if (start < 0 || limit < 0)
        luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.", start, limit);
    size_t offset = (size_t)start;
    if (offset > input.length)
        luaL_error(lua, "Start offset %d greater than input length %d.", start, (int)input.length);
    bool gives_all = limit == 0 && start == 0;
    int count = 0;
    for (; offset < input.length && (gives_all || count < limit); count++)
        unpack_value(lua, input, &offset);
    if (gives_all)
        return count;
    lua_pushinteger(lua, offset < input.length ? (lua_Integer)offset : -1);
    lua_replace(lua, 1);
    return count + 1;
}

static int unpack(lua_State *lua)
{
    return unpack_some(lua, 0, 0);
}

static int unpack_one(lua_State *lua)
{
    return unpack_some(lua, 1, luaL_optint(lua, 2, 0));
}

static int unpack_limit(lua_State *lua)
{
    return unpack_some(lua, luaL_checkint(lua, 2), luaL_optint(lua, 3, 0));
}

int cmsgpack_open(lua_State *lua)
{
    static const luaL_Reg functions[] = {
        {"pack", pack}, {"unpack", unpack}, {"unpack_one", unpack_one}, {"unpack_limit", unpack_limit}, {0}};
    lua_newtable(lua);
    luaL_register(lua, NULL, functions);
    return 1;
}
