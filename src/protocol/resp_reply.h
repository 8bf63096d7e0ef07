/* Appends RESP values to a reply. Any thread.
 *
 * Those that can end a reply return BATON_OK, so that a handler can end with `return reply_...()`. That goes
 * for Redis's errors too: to the node they are replies like any other. */
#pragma once

#include <baton/status.h>

#include "base/buffer.h"
#include "protocol/resp_encode.h"

#define REPLY_SYNTAX_ERROR "ERR syntax error"
#define REPLY_NOT_AN_INTEGER "ERR value is not an integer or out of range"
#define REPLY_NOT_A_FLOAT "ERR value is not a valid float"
#define REPLY_NOT_POSITIVE "ERR value is out of range, must be positive"
#define REPLY_NOT_NEGATABLE \
    "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807"
#define REPLY_NO_SUCH_KEY "ERR no such key"
#define REPLY_OVERFLOW "ERR increment or decrement would overflow"

/* For "%.*s". Like Redis, an error quotes only the start of a long argument. */
enum { REPLY_QUOTE_BYTES_MAX = 128 };
#define REPLY_QUOTE(argument) \
    (int)MIN((argument).length, REPLY_QUOTE_BYTES_MAX), (const char *)(argument).data

/* Calls one of resp_encode.h's functions, for a value with `size` bytes of its own. */
#define REPLY_ENCODE(reply, size, encode, ...)                                  \
    do {                                                                        \
        uint8_t *room = buffer_reserve(reply, RESP_FRAMING_BYTES_MAX + (size)); \
        if (likely(room))                                                       \
            (reply)->length += (size_t)(encode(room, __VA_ARGS__) - room);      \
    } while (0)

static inline int reply_status(struct buffer *reply, const char *text)
{
    REPLY_ENCODE(reply, strlen(text), resp_encode_status, bytes_of_string(text));
    return BATON_OK;
}

static inline int reply_ok(struct buffer *reply)
{
    return reply_status(reply, "OK");
}

static inline int reply_integer(struct buffer *reply, int64_t number)
{
    REPLY_ENCODE(reply, 0, resp_encode_integer, number);
    return BATON_OK;
}

static inline int reply_bulk(struct buffer *reply, struct bytes value)
{
    REPLY_ENCODE(reply, value.length, resp_encode_bulk, value);
    return BATON_OK;
}

static inline int reply_string(struct buffer *reply, const char *text)
{
    return reply_bulk(reply, bytes_of_string(text));
}

static inline void reply_named_text(struct buffer *reply, const char *name, const char *text)
{
    reply_string(reply, name);
    reply_string(reply, text);
}

static inline int reply_verbatim(struct buffer *reply, enum resp_version version, struct bytes text)
{
    REPLY_ENCODE(reply, text.length, resp_encode_verbatim, version, text);
    return BATON_OK;
}

static inline int reply_null(struct buffer *reply, enum resp_version version)
{
    REPLY_ENCODE(reply, 0, resp_encode_null, version);
    return BATON_OK;
}

static inline int reply_null_array(struct buffer *reply, enum resp_version version)
{
    REPLY_ENCODE(reply, 0, resp_encode_null_array, version);
    return BATON_OK;
}

static inline void reply_array(struct buffer *reply, size_t count)
{
    REPLY_ENCODE(reply, 0, resp_encode_array, count);
}

static inline void reply_set(struct buffer *reply, enum resp_version version, size_t count)
{
    REPLY_ENCODE(reply, 0, resp_encode_set, version, count);
}

/* What a subscriber gets. */
static inline void reply_push(struct buffer *reply, enum resp_version version, size_t count)
{
    REPLY_ENCODE(reply, 0, resp_encode_header, version == RESP3 ? '>' : '*', count);
}

static inline void reply_map(struct buffer *reply, enum resp_version version, size_t pairs)
{
    REPLY_ENCODE(reply, 0, resp_encode_map, version, pairs);
}

/* Of the reply that starts there. */
static inline bool reply_is_error(const struct buffer *reply, size_t start)
{
    return reply->length > start && reply->data[start] == '-';
}

/* The text opens with its code, such as ERR. */
__attribute__((cold, format(printf, 2, 3))) int reply_error(struct buffer *reply, const char *format, ...);
int reply_wrong_arity(struct buffer *reply, const char *command_name);
/* The error for an enum baton_status. */
__attribute__((cold)) void reply_refusal(struct buffer *reply, int status);
