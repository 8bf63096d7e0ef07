/* Bytes to and from Lua's stack. Under the script's guard. */
#pragma once

#include <lua5.1/lauxlib.h>

#include "base/bytes.h"

static inline void stack_push_bytes(lua_State *lua, struct bytes bytes)
{
    lua_pushlstring(lua, bytes.length ? (const char *)bytes.data : "", bytes.length);
}

/* Its data is NULL unless the value is a string, or a number, which becomes one. */
static inline struct bytes stack_bytes(lua_State *lua, int index)
{
    size_t length;
    const char *text = lua_tolstring(lua, index, &length);
    return bytes_of(text, length);
}

/* Pushes a field of the table on top, heedless of metatables, if it has that type. */
static inline bool stack_push_field(lua_State *lua, const char *name, int type)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, -2);
    if (lua_type(lua, -1) == type)
        return true;
    lua_pop(lua, 1);
    return false;
}

/* Replaces the value on top with a table that has only that field. */
static inline void stack_wrap(lua_State *lua, const char *name)
{
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, name);
}

/* Whether Lua's number is an integer that fits. */
static inline bool stack_is_integer(double number)
{
    return number >= -0x1p63 && number < 0x1p63 && (double)(int64_t)number == number;
}
