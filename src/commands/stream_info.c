/* XINFO's subcommands, which describe a stream, its groups and their consumers. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/stream_lag.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

enum { FULL_COUNT = 10 };

struct report {
    struct keyspace *keyspace;
    struct buffer *reply;
    enum resp_version version;
    struct bytes subcommand, key;
    struct bytes rest; /* after the key */
    struct stream *stream;
    struct stream_facts facts;
    uint64_t count; /* with FULL: of the entries, and of each list of pending ones */
    struct stream_group *group;
};

typedef int report_function(struct report *report);

static void give_number(const struct report *report, const char *name, int64_t number)
{
    reply_string(report->reply, name);
    reply_integer(report->reply, number);
}

static void give_if_known(const struct report *report, const char *name, bool is_known, int64_t number)
{
    reply_string(report->reply, name);
    if (is_known)
        reply_integer(report->reply, number);
    else
        reply_null(report->reply, report->version);
}

static void give_id(const struct report *report, const char *name, struct stream_id id)
{
    reply_string(report->reply, name);
    stream_reply_id(report->reply, id);
}

static void give_entry(const struct report *report, const char *name, bool is_there,
                       const struct stream_entry *entry)
{
    reply_string(report->reply, name);
    if (is_there)
        stream_reply_entry(report->reply, entry);
    else
        reply_null(report->reply, report->version);
}

static void begin_named(const struct report *report, size_t pairs, struct bytes name)
{
    reply_map(report->reply, report->version, pairs);
    reply_string(report->reply, "name");
    reply_bulk(report->reply, name);
}

/* An array with an element for each group or consumer. */
static void give_each(struct report *report, struct rank_tree *tree,
                      void (*give)(struct report *report, const struct rank_cursor *cursor))
{
    reply_array(report->reply, tree->count);
    struct rank_cursor cursor;
    for (bool is_there = rank_cursor_first(&cursor, tree);
         is_there && !keyspace_reply_is_lost(report->keyspace, report->reply);
         is_there = rank_cursor_next(&cursor), progress_show())
        give(report, &cursor);
}

/* Three pairs. */
static void give_position(const struct report *report, struct stream_position position)
{
    int64_t lag;
    bool is_lag_known = stream_lag(&report->facts, position, &lag);
    give_id(report, "last-delivered-id", position.last_id);
    give_if_known(report, "entries-read", position.entries_read != STREAM_UNKNOWN, position.entries_read);
    give_if_known(report, "lag", is_lag_known, lag);
}

/* Two pairs: of the consumer, or of the whole group if that is NULL. */
static void give_pending(const struct report *report, const struct stream_consumer *consumer)
{
    struct buffer *reply = report->reply;
    uint64_t total = consumer ? consumer->pending_count : report->group->pending.count;
    uint64_t count = MIN(total, report->count);
    give_number(report, "pel-count", (int64_t)total);
    reply_string(reply, "pending");
    reply_array(reply, count);
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, report->group, consumer, STREAM_ID_MIN);
    for (; count > 0 && !keyspace_reply_is_lost(report->keyspace, reply); count--, progress_show()) {
        const struct stream_pending *pending = stream_pending_walk_next(&walk);
        reply_array(reply, consumer ? 3 : 4);
        stream_reply_id(reply, stream_pending_delivery(pending).id);
        if (!consumer)
            reply_bulk(reply, stream_consumer_name(stream_group_owner(report->group, pending)));
        reply_integer(reply, pending->time_ms);
        reply_integer(reply, (int64_t)pending->count);
    }
}

static void give_consumer_in_full(struct report *report, const struct rank_cursor *cursor)
{
    const struct stream_consumer *consumer = stream_consumer_at(cursor);
    begin_named(report, 5, stream_consumer_name(consumer));
    give_number(report, "seen-time", consumer->times.seen_ms);
    give_number(report, "active-time", consumer->times.active_ms);
    give_pending(report, consumer);
}

static void give_group_in_full(struct report *report, const struct rank_cursor *cursor)
{
    struct stream_group *group = report->group = stream_group_at(cursor);
    begin_named(report, 7, stream_group_name(group));
    give_position(report, group->position);
    give_pending(report, NULL);
    reply_string(report->reply, "consumers");
    give_each(report, &group->consumers, give_consumer_in_full);
}

/* Redis has its chunks as the keys of a radix tree. Here a B+tree's nodes hold them. */
static void begin_stream(const struct report *report, size_t further_pairs)
{
    const struct rank_tree *chunks = &report->stream->entries.chunks;
    const struct stream_facts *facts = &report->facts;
    reply_map(report->reply, report->version, 7 + further_pairs);
    give_number(report, "length", (int64_t)facts->length);
    give_number(report, "radix-tree-keys", (int64_t)chunks->count);
    give_number(report, "radix-tree-nodes", (int64_t)rank_tree_count_nodes(chunks));
    give_id(report, "last-generated-id", facts->counters.last_id);
    give_id(report, "max-deleted-entry-id", facts->counters.max_deleted_id);
    give_number(report, "entries-added", (int64_t)facts->counters.entries_added);
    give_id(report, "recorded-first-entry-id", facts->first_id);
}

static int report_in_full(struct report *report)
{
    struct bytes rest = report->rest, word, text = {0};
    bool is_right = resp_argument_is(resp_arguments_take(&rest), "full");
    if (is_right && resp_arguments_next(&rest, &word))
        is_right = resp_argument_is(word, "count") && resp_arguments_next(&rest, &text) && rest.length == 0;
    if (!is_right)
        return command_refuse_subcommand(report->reply, "XINFO", report->subcommand);
    int64_t count = FULL_COUNT;
    if (text.data && !stream_syntax_integer(text, &count, report->reply))
        return BATON_OK;
    report->count = count < 0 ? FULL_COUNT : count == 0 ? UINT64_MAX : (uint64_t)count;

    begin_stream(report, 2);
    reply_string(report->reply, "entries");
    stream_reply_range(report->keyspace, report->reply, report->stream,
                       (struct stream_range){STREAM_ID_MIN, STREAM_ID_MAX}, false, report->count);
    reply_string(report->reply, "groups");
    give_each(report, &report->stream->groups, give_group_in_full);
    return BATON_OK;
}

static int report_stream(struct report *report)
{
    if (report->rest.length > 0)
        return report_in_full(report);
    struct stream_entry entry;
    begin_stream(report, 3);
    give_number(report, "groups", (int64_t)report->stream->groups.count);
    give_entry(report, "first-entry", stream_entries_first(&report->stream->entries, &entry), &entry);
    give_entry(report, "last-entry", stream_entries_last(&report->stream->entries, &entry), &entry);
    return BATON_OK;
}

static void give_group(struct report *report, const struct rank_cursor *cursor)
{
    const struct stream_group *group = stream_group_at(cursor);
    begin_named(report, 6, stream_group_name(group));
    give_number(report, "consumers", (int64_t)group->consumers.count);
    give_number(report, "pending", (int64_t)group->pending.count);
    give_position(report, group->position);
}

static int report_groups(struct report *report)
{
    give_each(report, &report->stream->groups, give_group);
    return BATON_OK;
}

static int64_t ms_since(const struct report *report, int64_t time_ms)
{
    return time_ms == STREAM_UNKNOWN ? STREAM_UNKNOWN : MAX(keyspace_now_ms(report->keyspace) - time_ms, 0);
}

static void give_consumer(struct report *report, const struct rank_cursor *cursor)
{
    const struct stream_consumer *consumer = stream_consumer_at(cursor);
    begin_named(report, 4, stream_consumer_name(consumer));
    give_number(report, "pending", (int64_t)consumer->pending_count);
    give_number(report, "idle", ms_since(report, consumer->times.seen_ms));
    give_number(report, "inactive", ms_since(report, consumer->times.active_ms));
}

static int report_consumers(struct report *report)
{
    struct bytes name = resp_arguments_take(&report->rest);
    struct stream_group *group = stream_find_group(report->stream, name);
    if (!group)
        return stream_reply_no_group(report->reply, report->key, name);
    give_each(report, &group->consumers, give_consumer);
    return BATON_OK;
}

static int run(struct keyspace *keyspace, const struct call *call, report_function *function,
               struct buffer *reply)
{
    struct report report = {keyspace, reply, call->version, .rest = call->arguments};
    report.subcommand = resp_arguments_take(&report.rest);
    report.key = resp_arguments_take(&report.rest);
    struct access access;
    access_open_key(&access, keyspace, call_database(call), report.key);
    access_announce_read(&access);
    if (access_holds_other_than(&access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!(report.stream = stream_of(access.row)))
        return reply_error(reply, REPLY_NO_SUCH_KEY);
    report.facts = stream_facts_of(report.stream);
    return function(&report);
}

int streams_xinfo_stream(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, report_stream, reply);
}

int streams_xinfo_groups(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, report_groups, reply);
}

int streams_xinfo_consumers(struct access *access, const struct call *call, struct buffer *reply)
{
    return run(access->keyspace, call, report_consumers, reply);
}
