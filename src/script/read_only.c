#include "script/read_only.h"

#include <lua5.1/lauxlib.h>
#include <stdbool.h>

#define REFUSAL "Attempt to modify a readonly table"

/* A stand-in's metatable has this function at index 1. No script can get hold of it. */
static int refuse_assignment(lua_State *lua)
{
    return luaL_error(lua, REFUSAL);
}

void read_only_wrap(lua_State *lua)
{
    lua_newtable(lua);
    lua_createtable(lua, 1, 3);
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, refuse_assignment);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, -3, 1);
    lua_setfield(lua, -2, "__newindex");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_replace(lua, -2);
}

static bool takes_a_stand_in(lua_State *lua)
{
    if (!lua_getmetatable(lua, 1))
        return false;
    lua_rawgeti(lua, -1, 1);
    bool is_stand_in = lua_tocfunction(lua, -1) == refuse_assignment;
    lua_pop(lua, 2);
    return is_stand_in;
}

void read_only_refuse(lua_State *lua)
{
    if (takes_a_stand_in(lua)) {
        lua_pushliteral(lua, REFUSAL);
        lua_error(lua);
    }
}

void read_only_reveal(lua_State *lua)
{
    if (!takes_a_stand_in(lua))
        return;
    lua_newtable(lua);
    luaL_getmetafield(lua, 1, "__index");
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        lua_insert(lua, -2);
        lua_rawset(lua, -5);
    }
    lua_pop(lua, 1);
    lua_replace(lua, 1);
}
