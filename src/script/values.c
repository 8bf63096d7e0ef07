#include "script/values.h"

#include <math.h>
#include <stdlib.h>

#include "protocol/resp_double.h"
#include "protocol/resp_reply.h"
#include "script/heap.h"
#include "script/stack.h"

enum { SLOTS_FOR_A_LEVEL = 6, FORMAT_BYTES = 3, SHORT_TABLE_LENGTH = 6 };

static const uint8_t *read_number(const uint8_t *at, int64_t *number)
{
    bool is_negative = *at == '-';
    uint64_t sum = 0;
    for (at += is_negative; *at != '\r'; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *number = (int64_t)(is_negative ? -sum : sum);
    return at + strlen("\r\n");
}

static const uint8_t *after_line(const uint8_t *at)
{
    return (const uint8_t *)rawmemchr(at, '\n') + 1;
}

static const uint8_t *push_line(lua_State *lua, const uint8_t *at, const char *field)
{
    const uint8_t *end = after_line(at);
    stack_push_bytes(lua, bytes_of(at, (size_t)(end - at) - strlen("\r\n")));
    stack_wrap(lua, field);
    return end;
}

static const uint8_t *push_collection(lua_State *lua, const uint8_t *at, uint8_t type, int count)
{
    luaL_checkstack(lua, SLOTS_FOR_A_LEVEL, "reply");
    lua_createtable(lua, type == '*' ? count : 0, type == '*' ? 0 : count);
    for (int i = 0; i < count; i++) {
        at = values_push_reply(lua, at);
        if (type == '*') {
            lua_rawseti(lua, -2, i + 1);
            continue;
        }
        if (type == '%')
            at = values_push_reply(lua, at);
        else
            lua_pushboolean(lua, true);
        lua_rawset(lua, -3);
    }
    if (type != '*')
        stack_wrap(lua, type == '%' ? "map" : "set");
    return at;
}

static void push_verbatim(lua_State *lua, struct bytes text)
{
    stack_push_bytes(lua, bytes_of(text.data, FORMAT_BYTES));
    stack_wrap(lua, "format");
    stack_push_bytes(lua, bytes_of(text.data + FORMAT_BYTES + 1, text.length - FORMAT_BYTES - 1));
    lua_setfield(lua, -2, "string");
    stack_wrap(lua, "verbatim_string");
}

static const uint8_t *push_counted(lua_State *lua, const uint8_t *at, uint8_t type)
{
    int64_t number;
    at = read_number(at, &number);
    if (type == ':') {
        lua_pushnumber(lua, (double)number);
    } else if (number < 0) {
        lua_pushboolean(lua, false);
    } else if (type == '$' || type == '=') {
        (type == '$' ? stack_push_bytes : push_verbatim)(lua, bytes_of(at, (size_t)number));
        at += (size_t)number + strlen("\r\n");
    } else {
        at = push_collection(lua, at, type, (int)MIN(number, INT32_MAX));
    }
    return at;
}

const uint8_t *values_push_reply(lua_State *lua, const uint8_t *reply)
{
    const uint8_t *at = reply + 1;
    switch (*reply) {
    case '+':
        return push_line(lua, at, "ok");
    case '-':
        return push_line(lua, at, "err");
    case '(':
        return push_line(lua, at, "big_number");
    case '_':
        lua_pushnil(lua);
        return after_line(at);
    case '#':
        lua_pushboolean(lua, *at == 't');
        return after_line(at);
    case ',':
        lua_pushnumber(lua, strtod((const char *)at, NULL));
        stack_wrap(lua, "double");
        return after_line(at);
    default:
        return push_counted(lua, at, *reply);
    }
}

/* After this, writing one value of that size needs no memory, and so no hold. */
static void make_room(lua_State *lua, struct buffer *buffer, size_t size)
{
    size += RESP_FRAMING_BYTES_MAX;
    if (unlikely(buffer->capacity - buffer->length <= size))
        script_heap_grow_buffer(script_heap_of(lua), buffer, size);
}

static void check_length(lua_State *lua, size_t length, size_t length_max)
{
    if (unlikely(length > length_max))
        guard_stop(script_heap_of(lua)->guard, STOP_FOR_MEMORY);
}

/* Lua's own text for a number has only 14 digits. */
static struct bytes text_of_number(uint8_t room[static RESP_DOUBLE_BYTES_MAX], double number)
{
    if (unlikely(isnan(number)))
        return bytes_of_string(signbit(number) ? "-nan" : "nan");
    return resp_double_text(room, number == 0 ? 0 : number);
}

bool values_write_arguments(lua_State *lua, struct buffer *arguments)
{
    size_t length_max = script_heap_of(lua)->limit_bytes;
    buffer_clear(arguments);
    for (int i = 1, count = lua_gettop(lua); i <= count; i++) {
        uint8_t room[RESP_DOUBLE_BYTES_MAX];
        struct bytes text = lua_type(lua, i) == LUA_TNUMBER ? text_of_number(room, lua_tonumber(lua, i))
                                                            : stack_bytes(lua, i);
        if (!text.data)
            return false;
        check_length(lua, arguments->length + text.length, length_max);
        make_room(lua, arguments, text.length);
        reply_bulk(arguments, text);
    }
    return true;
}

static struct buffer *room_in(lua_State *lua, const struct value_writer *writer, size_t size)
{
    check_length(lua, writer->reply->length + size, writer->length_max);
    make_room(lua, writer->reply, size);
    return writer->reply;
}

/* Line breaks become spaces. RESP2 has a bulk string for any type but a status or an error. */
static void write_line(lua_State *lua, const struct value_writer *writer, uint8_t type, struct bytes text)
{
    struct buffer *reply = room_in(lua, writer, text.length);
    uint8_t *start = reply->data + reply->length;
    bool is_bulk = type != '+' && type != '-' && writer->version == RESP2;
    if (is_bulk)
        start = resp_encode_header(start, '$', text.length) - 1;
    reply->length = (size_t)(resp_encode_error(start, text) - reply->data);
    *start = is_bulk ? '\n' : type;
}

void values_write_error(lua_State *lua, const struct value_writer *writer, struct bytes text)
{
    while (text.length > 0 && (text.data[text.length - 1] == '\r' || text.data[text.length - 1] == '\n'))
        text.length--;
    write_line(lua, writer, '-', text);
}

static void write_double(lua_State *lua, const struct value_writer *writer, double number)
{
    uint8_t room[RESP_DOUBLE_BYTES_MAX];
    write_line(lua, writer, ',', isnan(number) ? bytes_of_string("nan") : resp_double_text(room, number));
}

/* The table on top has the fields. */
static bool write_verbatim(lua_State *lua, const struct value_writer *writer)
{
    if (!stack_push_field(lua, "format", LUA_TSTRING))
        return false;
    struct bytes format = bytes_of_string(lua_tostring(lua, -1));
    lua_pop(lua, 1);
    if (!stack_push_field(lua, "string", LUA_TSTRING))
        return false;
    struct bytes text = stack_bytes(lua, -1);
    struct buffer *reply = room_in(lua, writer, text.length);
    reply_verbatim(reply, writer->version, text);
    if (writer->version == RESP3) {
        uint8_t *place = reply->data + reply->length - text.length - strlen("txt:\r\n");
        bytes_copy(memset(place, ' ', FORMAT_BYTES), bytes_of(format.data, MIN(format.length, FORMAT_BYTES)));
    }
    lua_pop(lua, 1);
    return true;
}

/* False unless the table on top stands for one value that is no collection. */
static bool write_wrapped(lua_State *lua, const struct value_writer *writer)
{
    bool is_written = true;
    if (stack_push_field(lua, "err", LUA_TSTRING))
        values_write_error(lua, writer, bytes_of_string(lua_tostring(lua, -1)));
    else if (stack_push_field(lua, "ok", LUA_TSTRING))
        write_line(lua, writer, '+', bytes_of_string(lua_tostring(lua, -1)));
    else if (stack_push_field(lua, "double", LUA_TNUMBER))
        write_double(lua, writer, lua_tonumber(lua, -1));
    else if (stack_push_field(lua, "big_number", LUA_TSTRING))
        write_line(lua, writer, '(', stack_bytes(lua, -1));
    else if (stack_push_field(lua, "verbatim_string", LUA_TTABLE))
        is_written = write_verbatim(lua, writer);
    else
        return false;
    lua_pop(lua, 1);
    return is_written;
}

static bool write_value(lua_State *lua, const struct value_writer *writer, int depth);

/* Pops the table. A set has only its keys. */
static bool write_pairs(lua_State *lua, const struct value_writer *writer, int depth, bool is_map)
{
    size_t count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1))
        count++;
    (is_map ? reply_map : reply_set)(room_in(lua, writer, 0), writer->version, count);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        if (!write_value(lua, writer, depth) || (is_map && !write_value(lua, writer, depth)))
            return false;
        lua_pop(lua, !is_map);
    }
    lua_pop(lua, 1);
    return true;
}

/* It ends at the first nil. */
static bool write_array(lua_State *lua, const struct value_writer *writer, int depth)
{
    int count = 0;
    for (; lua_rawgeti(lua, -1, count + 1), !lua_isnil(lua, -1); lua_pop(lua, 1))
        count++;
    lua_pop(lua, 1);
    reply_array(room_in(lua, writer, 0), (size_t)count);
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(lua, -1, i);
        if (!write_value(lua, writer, depth))
            return false;
    }
    return true;
}

/* Such a table can only be an array. Walking it is cheaper than looking for `err`, `ok` and the other fields
 * that have a meaning. */
static bool is_short_and_has_no_field(lua_State *lua)
{
    lua_pushnil(lua);
    for (int count = 0; lua_next(lua, -2); count++) {
        if (count == SHORT_TABLE_LENGTH || lua_type(lua, -2) == LUA_TSTRING) {
            lua_pop(lua, 2);
            return false;
        }
        lua_pop(lua, 1);
    }
    return true;
}

static bool write_table(lua_State *lua, const struct value_writer *writer, int depth)
{
    if (depth > VALUES_DEPTH_MAX || !lua_checkstack(lua, SLOTS_FOR_A_LEVEL))
        return false;
    if (is_short_and_has_no_field(lua))
        return write_array(lua, writer, depth);
    if (write_wrapped(lua, writer))
        return true;
    if (stack_push_field(lua, "map", LUA_TTABLE))
        return write_pairs(lua, writer, depth, true);
    if (stack_push_field(lua, "set", LUA_TTABLE))
        return write_pairs(lua, writer, depth, false);
    return write_array(lua, writer, depth);
}

static void write_boolean(const struct value_writer *writer, struct buffer *reply, bool is_true)
{
    if (writer->script_version == RESP3 && writer->version == RESP3)
        buffer_append(reply, bytes_of_string(is_true ? "#t\r\n" : "#f\r\n"));
    else if (is_true || writer->script_version == RESP3)
        reply_integer(reply, is_true);
    else
        reply_null(reply, writer->version);
}

/* The fraction is cut off. One that doesn't fit gives what Redis gives on x86-64. */
static int64_t integer_of(double number)
{
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

static bool write_value(lua_State *lua, const struct value_writer *writer, int depth)
{
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        struct bytes text = stack_bytes(lua, -1);
        reply_bulk(room_in(lua, writer, text.length), text);
    } else if (type == LUA_TNUMBER) {
        reply_integer(room_in(lua, writer, 0), integer_of(lua_tonumber(lua, -1)));
    } else if (type == LUA_TBOOLEAN) {
        write_boolean(writer, room_in(lua, writer, 0), lua_toboolean(lua, -1));
    } else if (type != LUA_TTABLE) {
        reply_null(room_in(lua, writer, 0), writer->version);
    } else if (!write_table(lua, writer, depth + 1)) {
        return false;
    }
    lua_pop(lua, 1);
    return true;
}

bool values_write_reply(lua_State *lua, const struct value_writer *writer)
{
    return write_value(lua, writer, 0);
}
