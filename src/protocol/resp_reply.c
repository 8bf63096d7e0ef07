#include "protocol/resp_reply.h"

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

void reply_refusal(struct buffer *reply, int status)
{
    if (status == BATON_WRONG_TYPE)
        buffer_printf(reply, "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n");
    else if (status == BATON_DATA_MEMORY_FULL)
        buffer_printf(reply,
                      "-OOM command not allowed when used memory > 'maxmemory' (DataMemory is full).\r\n");
    else if (status == BATON_NOT_PRIMARY)
        buffer_printf(reply, "-READONLY You can't write against a read only replica.\r\n");
    else if (status == BATON_TOO_FEW_COPIES)
        buffer_printf(reply, "-NOREPLICAS Not enough good replicas to write.\r\n");
    else if (status == BATON_LOADING)
        buffer_printf(reply, "-LOADING baton is loading the dataset in memory\r\n");
    else
        buffer_printf(reply, "-%s %s\r\n", status == BATON_LOCK_TIMEOUT ? "TRYAGAIN" : "ERR",
                      baton_status_text(status));
}
