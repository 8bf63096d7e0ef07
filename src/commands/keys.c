/* Redis's commands on a key of any type. */
#include "commands/access.h"
#include "commands/families.h"
#include "protocol/resp_reply.h"

int keys_exists(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    return reply_integer(reply, access->row != NULL);
}

int keys_del(struct access *access, const struct call *call, struct buffer *reply)
{
    keys_exists(access, call, reply);
    return access->row ? access_delete_and_announce(access) : BATON_OK;
}

int keys_type(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    return reply_status(reply, access->row ? ROW_TYPES[access->row->kind]->name : "none");
}

/* SAMPLES is checked, and not needed: a large row knows its size, but for its parts' rounding and its
 * indexes. */
int keys_memory_usage(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes arguments = call_after_subcommand(call);
    access_glance_at_key(access, access->keyspace, call_database(call), resp_arguments_take(&arguments));
    for (struct bytes word, number; resp_arguments_next(&arguments, &word);) {
        int64_t samples;
        if (!resp_argument_is(word, "samples") || !resp_arguments_next(&arguments, &number))
            return reply_error(reply, REPLY_SYNTAX_ERROR);
        if (!resp_number_parse(number, &samples))
            return reply_error(reply, REPLY_NOT_AN_INTEGER);
        if (samples < 0)
            return reply_error(reply, REPLY_SYNTAX_ERROR);
    }
    return access->row ? reply_integer(reply, (int64_t)types_memory_bytes(access->row))
                       : reply_null(reply, call->version);
}
