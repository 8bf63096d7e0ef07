/* Redis's library `cmsgpack`, on top of msgpack-c. Under the script's guard. */
#pragma once

#include <lua5.1/lua.h>

/* Pushes its table. */
int cmsgpack_open(lua_State *lua);
