/* A Lua state with the libraries that scripts may use, all read-only. Under the script's guard. */
#pragma once

#include "script/heap.h"

struct sandbox {
    struct script_heap heap;
    /* A script has changed a setting of cjson or of the collector, so the next must get a new state. */
    bool is_spoilt;
    unsigned short random[3];
};

/* Makes `heap.lua`. Its stack then holds the real table of globals, which scripts see only through a
 * stand-in. `open_redis` pushes the table `redis`. */
void sandbox_open(struct sandbox *sandbox, lua_CFunction open_redis);

static inline struct sandbox *sandbox_of(lua_State *lua)
{
    return CONTAINER_OF(script_heap_of(lua), struct sandbox, heap);
}

/* Pushes the function, or else the error. It never takes the text for bytecode. */
bool sandbox_compile(lua_State *lua, struct bytes text, const char *name);
