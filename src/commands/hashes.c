/* Redis's commands on hashes, but for those in fields.c. */
#include <math.h>

#include "commands/families.h"
#include "commands/hash_edit.h"
#include "protocol/resp_float.h"
#include "protocol/resp_reply.h"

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

int hashes_hstrlen(struct access *access, const struct call *call, struct buffer *reply)
{
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    struct bytes value;
    bool is_there = hash_find(access->row, resp_arguments_last(call->arguments), &value);
    return reply_integer(reply, is_there ? (int64_t)value.length : 0);
}

static bool names_fit(struct bytes pairs, struct buffer *reply)
{
    return hash_edit_names_fit(pairs, NAMES_BEFORE_VALUES, reply);
}

static int set_and_announce(struct access *access, struct field field, const char *event)
{
    return access_announce_if_done(access, hash_edit_set(access, field), EVENT_HASH, event);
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
    access_announce(access, EVENT_HASH, "hset");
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

    struct field field = hash_edit_take_field(&pair);
    bool is_new = !hash_find(access->row, field.name, &old_value);
    reply_integer(reply, is_new);
    return is_new ? set_and_announce(access, field, "hset") : BATON_OK;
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
    return set_and_announce(access, (struct field){field.name, resp_number_text(text, number)}, "hincrby");
}

int hashes_hincrbyfloat(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes pair = call->arguments, old_value;
    if (!names_fit(pair, reply))
        return BATON_OK;
    struct field field = hash_edit_take_field(&pair);
    long double step, number = 0;
    if (!resp_float_parse(field.value, &step))
        return reply_error(reply, REPLY_NOT_A_FLOAT);
    if (isinf(step))
        return reply_error(reply, "ERR value is NaN or Infinity");
    if (access_holds_other_than(access, ROW_HASH))
        return BATON_WRONG_TYPE;
    if (hash_find(access->row, field.name, &old_value) && !resp_float_parse(old_value, &number))
        return reply_error(reply, "ERR hash value is not a float");
    if (!isfinite(number + step))
        return reply_error(reply, "ERR increment would produce NaN or Infinity");

    char text[RESP_FLOAT_BYTES_MAX];
    field.value = resp_float_text(text, number + step);
    reply_bulk(reply, field.value);
    int status = access_claim(access, (struct growth){field.value.length, field.value.length});
    return status == BATON_OK ? set_and_announce(access, field, "hincrbyfloat") : status;
}
