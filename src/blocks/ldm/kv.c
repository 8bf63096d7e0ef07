/* The native protocol's five operations on `kv`. */
#include "blocks/ldm/access.h"

int kv_read(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request;
    if (!access->row)
        return BATON_NO_SUCH_ROW;
    if (access->row->kind != ROW_STRING)
        return BATON_WRONG_TYPE;
    access_append_value(access, reply);
    return BATON_OK;
}

int kv_write(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)reply;
    return access_put(access, ROW_STRING, request_value(request), NO_DEADLINE);
}

int kv_insert(struct access *access, const struct request *request, struct buffer *reply)
{
    return access->row ? BATON_ROW_EXISTS : kv_write(access, request, reply);
}

int kv_update(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)reply;
    if (!access->row)
        return BATON_NO_SUCH_ROW;
    if (access->row->kind != ROW_STRING)
        return BATON_WRONG_TYPE;
    return access_put(access, ROW_STRING, request_value(request), row_deadline(access->row));
}

int kv_delete(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request, (void)reply;
    return access->row ? access_delete(access) : BATON_NO_SUCH_ROW;
}

/* Stands in for an operation that recv has refused, so that its transaction fails as for any other error. */
int kv_refuse(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)access, (void)reply;
    return request->options;
}
