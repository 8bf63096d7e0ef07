/* Redis's commands on a key of any type. On an ldm's thread, and the reads on a query thread too. */
#include "blocks/resp/hash_edit.h"
#include "blocks/resp/reply.h"

/* What RENAME carries from one key to the other: this, then the value, or a large hash's fields as arguments.
 */
struct moved_row {
    enum row_kind kind;
    bool is_large;
    int64_t deadline_ms;
};

int keys_exists(struct access *access, const struct request *request, struct buffer *reply)
{
    if (!(request->options & RESP_USES_COUNT))
        return reply_integer(reply, access->row != NULL);
    if (access->row)
        atomic_fetch_add(&access->command->count, 1);
    return BATON_OK;
}

int keys_del(struct access *access, const struct request *request, struct buffer *reply)
{
    keys_exists(access, request, reply);
    return access->row ? access_delete(access) : BATON_OK;
}

int keys_type(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request;
    if (!access->row)
        return reply_status(reply, "none");
    return reply_status(reply, ROW_TYPES[access->row->kind]->name);
}

static void carry_field(void *carried, struct field field)
{
    reply_bulk(carried, field.name);
    reply_bulk(carried, field.value);
}

int keys_rename_from(struct access *access, const struct request *request, struct buffer *reply)
{
    const struct row *row = access->row;
    if (!row)
        return reply_error(reply, "ERR no such key");
    if (request->options & RESP_STAYS)
        return reply_ok(reply);

    struct buffer *carried = &access->command->carried;
    struct moved_row moved = {row->kind, row->is_large, row_deadline(row)};
    buffer_append(carried, bytes_of(&moved, sizeof moved));
    if (row->is_large)
        for (uint64_t at = 0; at != ROW_SLICES_END;)
            at = hash_visit_slice(row, at, carry_field, carried);
    else
        buffer_append(carried, row_value(row));
    if (carried->failed) {
        buffer_free(carried);
        return BATON_BUFFERS_FULL;
    }
    reply_ok(reply);
    return access_delete(access);
}

int keys_rename_to(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)request, (void)reply;
    struct buffer *carried = &access->command->carried;
    if (carried->length == 0)
        return BATON_OK;

    struct moved_row moved;
    memcpy(&moved, carried->data, sizeof moved);
    struct bytes value = bytes_of(carried->data + sizeof moved, carried->length - sizeof moved);
    int status = moved.is_large ? hash_edit_put_large(access, value, moved.deadline_ms)
                                : access_put(access, moved.kind, value, moved.deadline_ms);
    buffer_free(carried);
    return status;
}

int keys_watch(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)reply;
    access_watch(access, request->watch);
    return BATON_OK;
}

int keys_check_watch(struct access *access, const struct request *request, struct buffer *reply)
{
    (void)reply;
    bool has_expired = request->watch->was_present && !access->row;
    if (request->watch->is_touched || has_expired)
        atomic_store(&access->plan->is_abandoned, true);
    return BATON_OK;
}
