/* Redis's commands on hashes. */
#include <baton/wire.h>

#include "base/progress.h"
#include "commands/families.h"
#include "commands/hash_edit.h"
#include "protocol/resp_reply.h"

struct listing {
    struct buffer *reply;
    unsigned options;
};

static int reply_field(const struct access *access, const struct call *call, struct bytes name,
                       struct buffer *reply)
{
    struct bytes value;
    return hash_find(access->row, name, &value) ? reply_bulk(reply, value) : reply_null(reply, call->version);
}

int hashes_hget(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    struct bytes names = call->arguments;
    return reply_field(access, call, resp_arguments_take(&names), reply);
}

HOT_LOOP int hashes_hmget(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    size_t length_max = reply->length + access->keyspace->reply_bytes_max;
    reply_array(reply, call->count);
    for (struct bytes names = call->arguments, name; resp_arguments_next(&names, &name);) {
        reply_field(access, call, name, reply);
        if (unlikely(reply->length > length_max))
            return BATON_BUFFERS_FULL;
    }
    return BATON_OK;
}

static void list_field(void *context, struct field field)
{
    const struct listing *listing = context;
    if (listing->options & OPTION_WITH_NAMES)
        reply_bulk(listing->reply, field.name);
    if (listing->options & OPTION_WITH_VALUES)
        reply_bulk(listing->reply, field.value);
}

int hashes_hgetall(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    if (call->command->options == (OPTION_WITH_NAMES | OPTION_WITH_VALUES))
        reply_map(reply, call->version, hash_count(access->row));
    else
        reply_array(reply, hash_count(access->row));
    for (uint64_t at = 0; at != ROW_SLICES_END && !keyspace_reply_is_lost(access->keyspace, reply);
         progress_show())
        at = hash_visit_slice(access->row, at, list_field, &(struct listing){reply, call->command->options});
    return BATON_OK;
}

int hashes_hlen(struct access *access, const struct call *call, struct buffer *reply)
{
    (void)call;
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    return reply_integer(reply, (int64_t)hash_count(access->row));
}

int hashes_hexists(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    struct bytes names = call->arguments, value;
    return reply_integer(reply, hash_find(access->row, resp_arguments_take(&names), &value));
}

/* A large hash keeps each field as a row, so a name has a key's limit. */
static bool names_fit(struct bytes pairs, struct buffer *reply)
{
    while (pairs.length > BATON_KEY_BYTES_MAX) {
        if (hash_edit_take_field(&pairs).name.length > BATON_KEY_BYTES_MAX) {
            reply_error(reply, "ERR field name is longer than %d KiB", BATON_KEY_BYTES_MAX >> 10);
            return false;
        }
    }
    return true;
}

int hashes_hset(struct access *access, const struct call *call, struct buffer *reply)
{
    bool answers_ok = call->command->options & OPTION_ANSWERS_OK;
    if (call->count % 2)
        return reply_wrong_arity(reply, call->command->name);
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    if (!names_fit(call->arguments, reply))
        return BATON_OK;

    size_t old_count = hash_count(access->row);
    int status = hash_edit_set_all(access, call->arguments);
    if (status != BATON_OK)
        return status;
    return answers_ok ? reply_ok(reply)
                      : reply_integer(reply, (int64_t)(hash_count(access->row) - old_count));
}

int hashes_hsetnx(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    struct bytes pair = call->arguments, old_value;
    if (!names_fit(pair, reply))
        return BATON_OK;

    bool is_new = !hash_find(access->row, resp_arguments_take(&pair), &old_value);
    reply_integer(reply, is_new);
    return is_new ? hash_edit_set_all(access, call->arguments) : BATON_OK;
}

int hashes_hincrby(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes pair = call->arguments, old_value;
    if (!names_fit(pair, reply))
        return BATON_OK;
    struct field field = hash_edit_take_field(&pair);
    int64_t step, number = 0;
    if (!resp_number_parse(field.value, &step))
        return reply_error(reply, REPLY_NOT_AN_INTEGER);
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    if (hash_find(access->row, field.name, &old_value) && !resp_number_parse(old_value, &number))
        return reply_error(reply, "ERR hash value is not an integer");
    if (__builtin_add_overflow(number, step, &number))
        return reply_error(reply, REPLY_OVERFLOW);

    uint8_t text[RESP_NUMBER_BYTES_MAX];
    reply_integer(reply, number);
    if (!access->row)
        return hash_edit_set_all(access, call->arguments);
    return hash_edit_set(access, (struct field){field.name, resp_number_text(text, number)});
}

int hashes_hdel(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    size_t old_count = hash_count(access->row);
    int status = hash_edit_delete(access, call->arguments);
    if (status != BATON_OK)
        return status;
    return reply_integer(reply, (int64_t)(old_count - hash_count(access->row)));
}
