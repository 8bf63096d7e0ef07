/* A run of bulk strings, as they arrived: `$3\r\nkey\r\n$5\r\nvalue\r\n`. The parser has checked them, so
 * walking them needs no check and no memory, and any tail of a command can travel to another block as one
 * section. Any thread. */
#pragma once

#include "base/bytes.h"

/* Removes the first argument, which must be there, and returns it. */
static inline struct bytes resp_arguments_take(struct bytes *arguments)
{
    const uint8_t *next = arguments->data + 1;
    size_t length = 0;
    for (; *next != '\r'; next++)
        length = length * 10 + (size_t)(*next - '0');

    struct bytes argument = bytes_of(next + 2, length);
    size_t taken = (size_t)(argument.data + length + 2 - arguments->data);
    *arguments = bytes_of(arguments->data + taken, arguments->length - taken);
    return argument;
}

static inline bool resp_arguments_next(struct bytes *arguments, struct bytes *argument)
{
    if (arguments->length == 0)
        return false;
    *argument = resp_arguments_take(arguments);
    return true;
}

/* There must be one. */
static inline struct bytes resp_arguments_last(struct bytes arguments)
{
    struct bytes last = resp_arguments_take(&arguments);
    while (resp_arguments_next(&arguments, &last)) {
    }
    return last;
}

/* Whether the argument is this keyword, which is given in lower case, in any letter case. */
static inline bool resp_argument_is(struct bytes argument, const char *keyword)
{
    if (argument.length != strlen(keyword))
        return false;
    for (size_t i = 0; i < argument.length; i++) {
        uint8_t byte = argument.data[i];
        if ((byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) != (uint8_t)keyword[i])
            return false;
    }
    return true;
}
