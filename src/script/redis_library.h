/* The table `redis` of scripts. Under the script's guard. */
#pragma once

#include "script/calls.h"
#include "script/sandbox.h"

/* What its functions work on. They find it from their Lua state. */
struct script_context {
    struct sandbox sandbox;
    struct script_calls calls;
};

/* Pushes the table. */
int redis_library_open(lua_State *lua);
