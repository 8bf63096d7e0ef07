/* Between RESP and Lua's values, by Redis's rules. Under the script's guard. */
#pragma once

#include <lua5.1/lua.h>

#include "base/buffer.h"
#include "protocol/resp_encode.h"

enum { VALUES_DEPTH_MAX = 1000 };

/* Pushes a reply that one of the node's own commands has written, and returns its end. */
const uint8_t *values_push_reply(lua_State *lua, const uint8_t *reply);

/* Makes `arguments` all values on the stack, as bulk strings. False if one is no string or number. */
bool values_write_arguments(lua_State *lua, struct buffer *arguments);

struct value_writer {
    struct buffer *reply;
    size_t length_max;                /* of the buffer: past that, the script is stopped */
    enum resp_version version;        /* the client's */
    enum resp_version script_version; /* of redis.setresp(), which decides what a boolean is */
};

/* Pops a value, and appends it. False, with more left on the stack, if its tables are nested too deep. */
bool values_write_reply(lua_State *lua, const struct value_writer *writer);
/* The text may be long, and have line breaks. */
void values_write_error(lua_State *lua, const struct value_writer *writer, struct bytes text);
