/* XACK and XPENDING, which end and list a group's pending entries. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/stream_edit.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

struct filter {
    int64_t idle_ms_min, count;
    struct stream_range range;
    bool has_consumer;
    struct bytes consumer;
};

int streams_xack(struct access *access, const struct call *call, struct buffer *reply)
{
    access_announce_read(access);
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    struct bytes ids = call->arguments, name = resp_arguments_take(&ids);
    struct stream_group *group = stream_find_group(stream_of(access->row), name);
    if (!group)
        return reply_integer(reply, 0);
    if (!stream_syntax_all_ids(ids, reply))
        return BATON_OK;

    uint64_t old_count = group->pending.count;
    struct stream_batch acknowledged;
    stream_batch_start_ids(&acknowledged, access, STREAM_ACKNOWLEDGE, name);
    for (struct stream_id id; stream_syntax_next_id(&ids, &id); progress_show())
        if (stream_group_find_pending(group, id))
            stream_batch_add_id(&acknowledged, id);
    stream_batch_flush(&acknowledged);
    return reply_integer(reply, (int64_t)(old_count - group->pending.count));
}

/* As in Redis, it overlooks what follows the consumer. */
static bool parse_filter(struct filter *filter, struct bytes rest, uint32_t count, struct buffer *reply)
{
    enum { RANGE_ARGUMENTS = 3, IDLE_ARGUMENTS = 2, ARGUMENTS_MAX = IDLE_ARGUMENTS + RANGE_ARGUMENTS + 1 };
    if (count < RANGE_ARGUMENTS || count > ARGUMENTS_MAX)
        return stream_syntax_refuse(reply, "syntax error");
    struct bytes first = resp_arguments_take(&rest);
    if (resp_argument_is(first, "idle")) {
        if (!stream_syntax_integer(resp_arguments_take(&rest), &filter->idle_ms_min, reply))
            return false;
        if (count < IDLE_ARGUMENTS + RANGE_ARGUMENTS)
            return stream_syntax_refuse(reply, "syntax error");
        first = resp_arguments_take(&rest);
    }
    struct bytes last = resp_arguments_take(&rest), count_text = resp_arguments_take(&rest);
    filter->has_consumer = resp_arguments_next(&rest, &filter->consumer);
    return stream_syntax_integer(count_text, &filter->count, reply) &&
           stream_syntax_first(first, &filter->range.first, reply) &&
           stream_syntax_last(last, &filter->range.last, reply);
}

static void list_holders(const struct keyspace *keyspace, struct stream_group *group, struct buffer *reply)
{
    size_t start = reply->length, count = 0;
    struct rank_cursor cursor;
    for (bool is_there = rank_cursor_first(&cursor, &group->consumers);
         is_there && !keyspace_reply_is_lost(keyspace, reply);
         is_there = rank_cursor_next(&cursor), progress_show()) {
        const struct stream_consumer *consumer = stream_consumer_at(&cursor);
        if (consumer->pending_count == 0)
            continue;
        uint8_t text[RESP_NUMBER_BYTES_MAX];
        reply_array(reply, 2);
        reply_bulk(reply, stream_consumer_name(consumer));
        reply_bulk(reply, resp_number_text(text, (int64_t)consumer->pending_count));
        count++;
    }
    stream_reply_close_array(reply, start, count);
}

static int summarize(const struct keyspace *keyspace, struct stream_group *group, enum resp_version version,
                     struct buffer *reply)
{
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, group, NULL, STREAM_ID_MIN);
    const struct stream_pending *first = stream_pending_walk_next(&walk);
    reply_array(reply, 4);
    reply_integer(reply, (int64_t)group->pending.count);
    if (!first) {
        reply_null(reply, version);
        reply_null(reply, version);
        return reply_null_array(reply, version);
    }
    stream_reply_id(reply, stream_pending_delivery(first).id);
    stream_reply_id(reply, stream_group_last_pending(group));
    list_holders(keyspace, group, reply);
    return BATON_OK;
}

/* Returns how many it has listed. */
static size_t list_pending(struct access *access, struct stream_group *group, const struct filter *filter,
                           struct buffer *reply)
{
    const struct stream_consumer *consumer =
        filter->has_consumer ? stream_group_find_consumer(group, filter->consumer) : NULL;
    if (filter->has_consumer && !consumer)
        return 0;
    int64_t count = 0;
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, group, consumer, filter->range.first);
    for (const struct stream_pending *pending;
         count < filter->count && !keyspace_reply_is_lost(access->keyspace, reply) &&
         (pending = stream_pending_walk_next(&walk));
         progress_show()) {
        struct stream_delivery delivery = stream_pending_delivery(pending);
        int64_t idle_ms = MAX(access_now_ms(access) - delivery.time_ms, 0);
        if (stream_id_is_before(filter->range.last, delivery.id))
            break;
        if (idle_ms < filter->idle_ms_min)
            continue;
        reply_array(reply, 4);
        stream_reply_id(reply, delivery.id);
        reply_bulk(reply, stream_consumer_name(stream_group_owner(group, pending)));
        reply_integer(reply, idle_ms);
        reply_integer(reply, (int64_t)delivery.count);
        count++;
    }
    return (size_t)count;
}

int streams_xpending(struct access *access, const struct call *call, struct buffer *reply)
{
    struct bytes rest = call->arguments, name = resp_arguments_take(&rest);
    struct filter filter = {0};
    if (rest.length > 0 && !parse_filter(&filter, rest, call->count - 1, reply))
        return BATON_OK;
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    struct stream_group *group = stream_find_group(stream_of(access->row), name);
    if (!group)
        return stream_reply_no_key_or_group(reply, access->key, name, "");
    if (rest.length == 0)
        return summarize(access->keyspace, group, call->version, reply);
    size_t start = reply->length;
    stream_reply_close_array(reply, start, list_pending(access, group, &filter, reply));
    return BATON_OK;
}
