/* Any bytes, read as MessagePack or JSON, give values or an error. Those values pack again, become a
 * command's arguments, and make a reply that reads back as the same reply. */
#include "script/redis_library.h"
#include "script/stack.h"
#include "script/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Letters stand for the fields that give a table a meaning, which the fuzzer would hardly spell. */
static const char SCRIPT[] =
    "local input = ... "
    "local fields = {e = 'err', o = 'ok', d = 'double', b = 'big_number', v = 'verbatim_string', "
    "                f = 'format', t = 'string', m = 'map', s = 'set'} "
    "local function spell(value) "
    "    if type(value) ~= 'table' then return value end "
    "    local spelt = {} "
    "    for key, each in pairs(value) do spelt[fields[key] or key] = spell(each) end "
    "    return spelt "
    "end "
    "pcall(cmsgpack.unpack_limit, input, 2, 1) "
    "local values = {pcall(input:byte() == 91 and cjson.decode or cmsgpack.unpack, input)} "
    "assert(#cmsgpack.pack(cmsgpack.unpack(cmsgpack.pack(values))) > 0) "
    "pcall(cjson.encode, values) "
    "return spell(values), values[2], values[3]";

static struct guard guard;
static struct script_context context = {.sandbox.heap.guard = &guard};
static struct buffer arguments, first, second;

static bool write_reply(lua_State *lua, struct buffer *reply, enum resp_version version)
{
    buffer_clear(reply);
    return values_write_reply(lua, &(struct value_writer){reply, 16 * MIB, version, version});
}

static void try_input(void *input)
{
    struct bytes bytes = *(struct bytes *)input;
    if (!context.sandbox.heap.lua) {
        sandbox_open(&context.sandbox, redis_library_open);
        require(sandbox_compile(context.sandbox.heap.lua, bytes_of_string(SCRIPT), "=fuzz"));
        lua_setfield(context.sandbox.heap.lua, LUA_REGISTRYINDEX, "script");
    }
    lua_State *lua = context.sandbox.heap.lua;
    lua_settop(lua, 0);
    lua_getfield(lua, LUA_REGISTRYINDEX, "script");
    stack_push_bytes(lua, bytes);
    /* A key that is a table can be packed as nil, which no table takes. */
    if (lua_pcall(lua, 1, 3, 0) != 0) {
        require(strstr(lua_tostring(lua, -1), "index is nil"));
        return;
    }
    lua_pushvalue(lua, 1);
    if (!write_reply(lua, &first, RESP2))
        return;
    require(lua_gettop(lua) == 3 && values_push_reply(lua, first.data) == first.data + first.length);
    require(write_reply(lua, &second, RESP2) && second.length > 0);
    require(values_push_reply(lua, second.data) == second.data + second.length);
    require(write_reply(lua, &first, RESP2) && bytes_equal(buffer_bytes(&first), buffer_bytes(&second)));
    lua_pushvalue(lua, 1);
    require(write_reply(lua, &first, RESP3) && lua_gettop(lua) == 3);
    lua_remove(lua, 1);
    if (values_write_arguments(lua, &arguments))
        require(resp_arguments_last(buffer_bytes(&arguments)).length < arguments.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    script_heap_enter(&context.sandbox.heap, 16 * MIB);
    if (guard_run(&guard, 30000, try_input, &input) != STOP_NONE)
        script_heap_clear(&context.sandbox.heap);
    return 0;
}
