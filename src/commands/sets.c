/* Redis's commands on sets, but for those in fields.c and combinations.c. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_edit.h"
#include "protocol/resp_reply.h"

int sets_sadd(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_SET))
        return BATON_WRONG_TYPE;
    if (!hash_edit_names_fit(call->arguments, NAMES_ALONE, reply))
        return BATON_OK;
    int status =
        access_begin_changes(access, hash_edit_memory_for(ROW_SET, call->count, call->arguments.length));
    if (status != BATON_OK)
        return status;
    int64_t added = 0;
    for (struct bytes members = call->arguments, member, value; resp_arguments_next(&members, &member);
         progress_show()) {
        if (!hash_find(access->row, member, &value)) {
            hash_edit_put(access, ROW_SET, (struct field){.name = member});
            added++;
        }
    }
    access_end_changes(access);
    if (added > 0)
        access_announce(access, EVENT_SET, "sadd");
    return reply_integer(reply, added);
}

int sets_smismember(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_SET))
        return BATON_WRONG_TYPE;
    reply_array(reply, call->count);
    for (struct bytes members = call->arguments, member, value; resp_arguments_next(&members, &member);
         progress_show())
        reply_integer(reply, hash_find(access->row, member, &value));
    return BATON_OK;
}

int sets_smove(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes members = call->arguments, key = resp_arguments_take(&members), value;
    struct field member = {.name = resp_arguments_last(members)};
    if (!access->row)
        return reply_integer(reply, 0);
    struct access target;
    access_open_key(&target, access->keyspace, call_database(call), key);
    if (access_holds_other_than(access, ROW_SET) || access_holds_other_than(&target, ROW_SET))
        return BATON_WRONG_TYPE;
    bool is_member = hash_find(access->row, member.name, &value);
    if (!is_member || bytes_equal(key, access->key))
        return reply_integer(reply, is_member);

    /* The member is logged twice. */
    struct growth growth = {hash_edit_memory_for(ROW_SET, 1, member.name.length),
                            access->key.length + member.name.length};
    int status = access_claim(&target, growth);
    if (status != BATON_OK || (status = access_begin_changes(&target, 0)) != BATON_OK)
        return status;
    access_refresh(access);
    status = hash_edit_delete(access, members);
    require(status == BATON_OK);
    access_announce_removal(access, EVENT_SET, "srem");
    access_refresh(&target);
    if (!hash_find(target.row, member.name, &value)) {
        hash_edit_put(&target, ROW_SET, member);
        access_announce(&target, EVENT_SET, "sadd");
    }
    access_end_changes(&target);
    return reply_integer(reply, 1);
}

static void add_member(void *members, struct field field)
{
    reply_bulk(members, field.name);
}

/* `members` has that many, as arguments. */
static int remove_popped(struct access *access, struct bytes members, size_t count)
{
    if (count == hash_count(access->row))
        return access_delete(access);
    size_t redo_bytes = access->key.length + members.length + count * RECORD_HEADER_BYTES;
    int status = access_claim(access, (struct growth){.redo_bytes = redo_bytes});
    return status == BATON_OK ? hash_edit_delete(access, members) : status;
}

int sets_spop(struct access *access, const struct call *call, struct buffer *reply)
{
    int64_t wanted = 1;
    if (call->count > 1)
        return reply_error(reply, REPLY_SYNTAX_ERROR);
    if (call->count == 1 && (!resp_number_parse(resp_arguments_last(call->arguments), &wanted) || wanted < 0))
        return reply_error(reply, REPLY_NOT_POSITIVE);
    if (access_holds_other_than(access, ROW_SET))
        return BATON_WRONG_TYPE;
    size_t count = MIN((size_t)wanted, hash_count(access->row));
    if (call->count == 1)
        reply_set(reply, call->version, count);
    if (count == 0)
        return call->count == 1 ? BATON_OK : reply_null(reply, call->version);

    struct buffer members = {0};
    hash_visit_sample(access->row, count, &access->keyspace->random, add_member, &members);
    int status = members.failed ? BATON_BUFFERS_FULL : remove_popped(access, buffer_bytes(&members), count);
    if (status == BATON_OK) {
        access_announce_removal(access, EVENT_SET, "spop");
        buffer_append(reply, buffer_bytes(&members));
    }
    buffer_free(&members);
    return status;
}
