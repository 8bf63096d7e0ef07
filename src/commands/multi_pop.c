#include "commands/multi_pop.h"

#include "base/progress.h"
#include "commands/blocking.h"
#include "protocol/resp_reply.h"

static int find_first(struct access *access, const struct call *call, enum row_kind kind, struct bytes keys,
                      size_t count, struct buffer *reply)
{
    for (size_t i = 0; i < count; i++, progress_show()) {
        access_open_key(access, access->keyspace, call_database(call), resp_arguments_take(&keys));
        if (access->row)
            return access->row->kind == kind ? MULTI_POP_FOUND : BATON_WRONG_TYPE;
    }
    reply_null_array(reply, call->version);
    return call->command->blocking ? COMMAND_BLOCKS : BATON_OK;
}

int multi_pop_find_by_last_timeout(struct access *access, const struct call *call, enum row_kind kind,
                                   struct buffer *reply)
{
    const char *error = blocking_parse_seconds(resp_arguments_last(call->arguments), &(int64_t){0});
    if (error)
        return reply_error(reply, "%s", error);
    if (access->row)
        return access->row->kind == kind ? MULTI_POP_FOUND : BATON_WRONG_TYPE;
    return find_first(access, call, kind, call->arguments, call->count - 1, reply);
}

/* What follows the keys. Returns an error, or NULL. */
static const char *parse_options(struct bytes arguments, struct multi_pop *request)
{
    struct bytes word = resp_arguments_take(&arguments), value;
    request->end = resp_argument_is(word, request->ends[1]);
    request->count = 1;
    if (!resp_argument_is(word, request->ends[request->end]))
        return REPLY_SYNTAX_ERROR;
    if (!resp_arguments_next(&arguments, &word))
        return NULL;
    int64_t count;
    if (!resp_argument_is(word, "count") || !resp_arguments_next(&arguments, &value))
        return REPLY_SYNTAX_ERROR;
    if (!resp_number_parse(value, &count) || count < 1)
        return "ERR count should be greater than 0";
    request->count = (size_t)count;
    return arguments.length ? REPLY_SYNTAX_ERROR : NULL;
}

int multi_pop_find(struct access *access, const struct call *call, struct multi_pop *request,
                   struct buffer *reply)
{
    bool blocks = call->command->blocking;
    struct bytes keys = call->arguments, timeout = blocks ? resp_arguments_take(&keys) : bytes_of_string("0");
    int64_t key_count;
    if (!resp_number_parse(resp_arguments_take(&keys), &key_count) || key_count < 1)
        return reply_error(reply, "ERR numkeys should be greater than 0");
    if (key_count >= call->count - 1 - blocks)
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    struct bytes options = keys;
    for (int64_t i = 0; i < key_count; i++)
        resp_arguments_take(&options);
    const char *error = parse_options(options, request);
    if (error || (blocks && (error = blocking_parse_seconds(timeout, &(int64_t){0}))))
        return reply_error(reply, "%s", error);
    return find_first(access, call, request->kind, keys, (size_t)key_count, reply);
}
