#include "blocks/resp/reply.h"

#include <stdarg.h>
#include <stdio.h>

int reply_error(struct buffer *reply, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    REPLY_ENCODE(reply, strlen(text), resp_encode_error, bytes_of_string(text));
    return BATON_OK;
}

int reply_wrong_arity(struct buffer *reply, const char *command_name)
{
    return reply_error(reply, "ERR wrong number of arguments for '%s' command", command_name);
}
