#include "commands/error_names.h"

#define RESP_ERROR_TEXT(name) #name,
#define STATUS_ERROR_TEXT(name, code, kind, text) #name,

const char *const ERROR_NAMES[ERROR_NAME_COUNT] = {RESP_ERROR_NAMES(RESP_ERROR_TEXT)
                                                       BATON_STATUS_TABLE(STATUS_ERROR_TEXT)};

enum error_name error_name_of_reply(struct bytes reply)
{
    size_t end = 1;
    while (end < reply.length && reply.data[end] > ' ')
        end++;
    for (enum error_name name = 0; name < ERROR_NAME_COUNT; name++)
        if (bytes_equal(bytes_of(reply.data + 1, end - 1), bytes_of_string(ERROR_NAMES[name])))
            return name;
    return ERROR_NAME_OTHER;
}

enum error_name error_name_of_status(int status)
{
    switch (status) {
#define STATUS_ERROR_CASE(name, code, kind, text) \
    case code:                                    \
        return ERROR_NAME_##name;
        BATON_STATUS_TABLE(STATUS_ERROR_CASE)
    default:
        return ERROR_NAME_OTHER;
    }
}
