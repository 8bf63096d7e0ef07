/* The native protocol's five operations on `kv`. */
#include "commands/access.h"
#include "commands/families.h"

int native_kv_read(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (!access->row)
        return BATON_NO_SUCH_ROW;
    if (access->row->kind != ROW_STRING)
        return BATON_WRONG_TYPE;
    access_append_value(access, reply);
    return BATON_OK;
}

static int put(struct access *access, struct bytes value, int64_t deadline_ms)
{
    return access_announce_if_done(access, access_put(access, ROW_STRING, value, deadline_ms), EVENT_STRING,
                                   "set");
}

int native_kv_write(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    return put(access, call->arguments, NO_DEADLINE);
}

int native_kv_insert(struct access *access, const struct call *call, struct buffer *reply)
{
    return access->row ? BATON_ROW_EXISTS : native_kv_write(access, call, reply);
}

int native_kv_update(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)reply;
    if (!access->row)
        return BATON_NO_SUCH_ROW;
    if (access->row->kind != ROW_STRING)
        return BATON_WRONG_TYPE;
    return put(access, call->arguments, row_deadline(access->row));
}

int native_kv_delete(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call, (void)reply;
    return access->row ? access_delete_and_announce(access) : BATON_NO_SUCH_ROW;
}

/* Stands in for an operation that recv has refused, so that its transaction fails as for any other error. The
 * status comes in the place of the partition key's length. */
int native_kv_refuse(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)access, (void)reply;
    return call->partition_key_length;
}
