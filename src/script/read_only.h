/* Tables that no script can change for the next. Lua 5.1 has none, so a script sees an empty stand-in, whose
 * metatable leads to the real table. Under the script's guard. */
#pragma once

#include <lua5.1/lua.h>

/* Replaces the table on top with its stand-in. */
void read_only_wrap(lua_State *lua);

/* For Lua's functions that pass metatables by, and take a table first. One raises an error if that is a
 * stand-in, and the other puts a copy of the real table in its place. */
void read_only_refuse(lua_State *lua);
void read_only_reveal(lua_State *lua);
