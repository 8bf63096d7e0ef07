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

int keys_rename(struct access *access, const struct call *call, struct buffer *reply)
{
    if (!access->row)
        return reply_error(reply, REPLY_NO_SUCH_KEY);
    struct bytes arguments = call->arguments, key = resp_arguments_take(&arguments);
    reply_ok(reply);
    if (bytes_equal(key, access->key))
        return BATON_OK;
    struct access target;
    access_open_key(&target, access->keyspace, call->database, key);
    access_refresh(access);
    int status =
        access_announce_if_done(access, access_rename(access, &target), EVENT_GENERIC, "rename_from");
    return access_announce_if_done(&target, status, EVENT_GENERIC, "rename_to");
}
