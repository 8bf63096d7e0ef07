/* XREAD and XREADGROUP, which read on from a place in each of several streams, and may block. Each passes
 * over its streams more than once, since all must be checked, and claimed for, before the first is served. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/blocking.h"
#include "commands/families.h"
#include "commands/stream_edit.h"
#include "commands/stream_lag.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

struct reading {
    struct keyspace *keyspace;
    const struct call *call;
    int64_t timeout_ms;
    uint64_t count; /* for each stream */
    bool has_group, skips_pending;
    struct bytes group, consumer;
    struct bytes keys, ids;
    size_t stream_count;
};

/* A pass over the streams. */
struct source {
    struct bytes keys, ids;
    struct access access;
    struct bytes id;
};

/* What a blocked XREAD keeps: for each stream, the id after which it reads. */
struct starts {
    struct command_progress progress;
    struct stream_id ids[];
};

static bool split_streams(struct reading *reading, struct bytes rest, bool is_for_group, struct buffer *reply)
{
    size_t count = 0;
    for (struct bytes each = rest; each.length > 0; count++)
        resp_arguments_take(&each);
    if (count % 2) {
        reply_error(
            reply,
            "ERR Unbalanced '%s' list of streams: for each stream key an ID or '%c' must be specified.",
            is_for_group ? "xreadgroup" : "xread", is_for_group ? '>' : '$');
        return false;
    }
    reading->stream_count = count / 2;
    reading->keys = reading->ids = rest;
    for (size_t i = 0; i < reading->stream_count; i++)
        resp_arguments_take(&reading->ids);
    return reading->has_group == is_for_group ||
           stream_syntax_refuse(reply, "Missing GROUP option for XREADGROUP");
}

static bool refuse_group_option(const char *option, struct buffer *reply)
{
    reply_error(reply, "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.",
                option);
    return false;
}

static bool holds_two(struct bytes arguments)
{
    struct bytes first;
    return resp_arguments_next(&arguments, &first) && arguments.length > 0;
}

static bool parse(struct reading *reading, struct bytes rest, bool is_for_group, struct buffer *reply)
{
    reading->timeout_ms = BLOCKING_NEVER;
    reading->count = UINT64_MAX;
    for (struct bytes word; resp_arguments_next(&rest, &word);) {
        if (rest.length > 0 && resp_argument_is(word, "streams"))
            return split_streams(reading, rest, is_for_group, reply);
        if (rest.length > 0 && resp_argument_is(word, "block")) {
            const char *error = blocking_parse_ms(resp_arguments_take(&rest), &reading->timeout_ms);
            if (error) {
                reply_error(reply, "%s", error);
                return false;
            }
        } else if (rest.length > 0 && resp_argument_is(word, "count")) {
            int64_t count;
            if (!stream_syntax_integer(resp_arguments_take(&rest), &count, reply))
                return false;
            reading->count = count > 0 ? (uint64_t)count : UINT64_MAX;
        } else if (resp_argument_is(word, "group") && holds_two(rest)) {
            if (!is_for_group)
                return refuse_group_option("GROUP", reply);
            reading->has_group = true;
            reading->group = resp_arguments_take(&rest);
            reading->consumer = resp_arguments_take(&rest);
        } else if (resp_argument_is(word, "noack")) {
            if (!is_for_group)
                return refuse_group_option("NOACK", reply);
            reading->skips_pending = true;
        } else {
            break;
        }
    }
    return stream_syntax_refuse(reply, "syntax error");
}

static int64_t timeout_of(struct bytes arguments, bool is_for_group)
{
    struct reading reading = {0};
    struct buffer no_reply = {.failed = true};
    return parse(&reading, arguments, is_for_group, &no_reply) ? reading.timeout_ms : BLOCKING_NEVER;
}

static int64_t timeout_of_xread(struct bytes arguments)
{
    return timeout_of(arguments, false);
}

static int64_t timeout_of_xreadgroup(struct bytes arguments)
{
    return timeout_of(arguments, true);
}

const struct blocking STREAMS_XREAD_BLOCKING = {timeout_of_xread, .kind = ROW_STREAM};
const struct blocking STREAMS_XREADGROUP_BLOCKING = {timeout_of_xreadgroup, .kind = ROW_STREAM,
                                                     .fails_with_key = true};

static void start_pass(struct source *source, const struct reading *reading)
{
    source->keys = reading->keys;
    source->ids = reading->ids;
}

static bool open_next(struct source *source, const struct reading *reading)
{
    if (!resp_arguments_next(&source->ids, &source->id))
        return false;
    access_open_key(&source->access, reading->keyspace, call_database(reading->call),
                    resp_arguments_take(&source->keys));
    progress_show();
    return true;
}

static void begin_stream(const struct reading *reading, const struct source *source, struct buffer *reply)
{
    if (reading->call->version == RESP2)
        reply_array(reply, 2);
    reply_bulk(reply, source->access.key);
}

static int end_reply(const struct reading *reading, size_t start, size_t served, struct buffer *reply)
{
    if (served == 0) {
        reply_null_array(reply, reading->call->version);
        return reading->timeout_ms == BLOCKING_NEVER ? BATON_OK : COMMAND_BLOCKS;
    }
    stream_reply_close_array(reply, start, served);
    /* There it is a map, whose header differs only in its sign. */
    if (reading->call->version == RESP3 && !reply->failed)
        reply->data[start] = '%';
    return BATON_OK;
}

/* How many entries are after that id, up to the count. `first` is set if there are any. */
static uint64_t count_after(const struct reading *reading, struct stream *stream, struct stream_id id,
                            struct stream_id *first)
{
    if (!stream || !stream_id_is_before(id, stream->counters.last_id))
        return 0;
    *first = id;
    stream_id_increment(first);
    uint64_t count = stream_entries_count_from(&stream->entries, *first);
    return MIN(count, reading->count);
}

static bool parse_start(const struct source *source, struct stream_id *id, struct buffer *reply)
{
    if (stream_syntax_is(source->id, '>'))
        return stream_syntax_refuse(reply, "The > ID can be specified only when calling XREADGROUP using the "
                                           "GROUP <group> <consumer> option.");
    if (!stream_syntax_is(source->id, '$'))
        return stream_syntax_id(source->id, STREAM_ID_PLAIN, id, reply);
    *id = source->access.row ? stream_of(source->access.row)->counters.last_id : STREAM_ID_MIN;
    return true;
}

static void free_starts(struct command_progress *progress, struct keyspace *keyspace)
{
    (void)keyspace;
    free(progress);
}

static bool keep_starts(const struct reading *reading, struct buffer *reply)
{
    struct starts *starts = memory_try(sizeof *starts + reading->stream_count * sizeof starts->ids[0]);
    if (!starts)
        return false;
    starts->progress.end = free_starts;
    struct source source;
    start_pass(&source, reading);
    for (struct stream_id *id = starts->ids; open_next(&source, reading); id++)
        parse_start(&source, id, reply);
    *reading->call->progress = &starts->progress;
    return true;
}

int streams_xread(struct access *access, const struct call *call, struct buffer *reply)
{
    struct reading reading = {.keyspace = access->keyspace, .call = call};
    if (!parse(&reading, call->arguments, false, reply))
        return BATON_OK;
    struct source source;
    struct stream_id after;
    for (start_pass(&source, &reading); open_next(&source, &reading);) {
        if (access_holds_other_than(&source.access, ROW_STREAM))
            return BATON_WRONG_TYPE;
        access_announce_read(&source.access);
        if (!parse_start(&source, &after, reply))
            return BATON_OK;
    }

    const struct starts *starts = (const struct starts *)*call->progress;
    size_t start = reply->length, served = 0;
    start_pass(&source, &reading);
    for (size_t i = 0; open_next(&source, &reading); i++) {
        struct stream *stream = stream_of(source.access.row);
        struct stream_range range = {.last = STREAM_ID_MAX};
        parse_start(&source, &after, reply);
        if (count_after(&reading, stream, starts ? starts->ids[i] : after, &range.first) == 0)
            continue;
        begin_stream(&reading, &source, reply);
        stream_reply_range(reading.keyspace, reply, stream, range, false, reading.count);
        served++;
    }
    int status = end_reply(&reading, start, served, reply);
    return status == COMMAND_BLOCKS && !starts && !keep_starts(&reading, reply) ? BATON_BUFFERS_FULL : status;
}

static struct stream_group *group_of(const struct reading *reading, const struct source *source)
{
    return stream_find_group(stream_of(source->access.row), reading->group);
}

/* False for ">". Any other id asks for the consumer's pending entries after it: those from `first` on. As in
 * Redis, the largest id is the same as ">". */
static bool asks_for_history(const struct source *source, struct stream_id *first)
{
    return stream_syntax_try_id(source->id, STREAM_ID_PLAIN, first) && stream_id_increment(first);
}

static bool check_group_source(const struct reading *reading, const struct source *source,
                               struct buffer *reply)
{
    if (!group_of(reading, source)) {
        stream_reply_no_key_or_group(reply, source->access.key, reading->group,
                                     " in XREADGROUP with GROUP option");
        return false;
    }
    if (stream_syntax_is(source->id, '$'))
        return stream_syntax_refuse(
            reply,
            "The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this "
            "consumer by specifying a proper ID, or use the > ID to get new messages. The $ ID would "
            "just return an empty result set.");
    return stream_syntax_is(source->id, '>') ||
           stream_syntax_id(source->id, STREAM_ID_PLAIN, &(struct stream_id){0}, reply);
}

/* A stream may be named twice, so its history may have all that this command has `added` before. */
static int claim(const struct reading *reading, struct source *source, uint64_t *added)
{
    struct stream_claim need = {.group = group_of(reading, source), .consumer = reading->consumer};
    const struct stream_consumer *consumer = stream_group_find_consumer(need.group, reading->consumer);
    struct stream_id first;
    uint64_t count;
    if (asks_for_history(source, &first)) {
        count = need.changed = MIN(reading->count, *added + (consumer ? consumer->pending_count : 0));
    } else {
        count = count_after(reading, stream_of(source->access.row), need.group->position.last_id, &first);
        *added += need.added = reading->skips_pending ? 0 : count;
    }
    return count > 0 || !consumer ? stream_edit_claim(&source->access, need) : BATON_OK;
}

/* An entry that has been deleted since comes without fields, and does not count as delivered. */
static void serve_history(const struct reading *reading, struct source *source, struct stream_group *group,
                          const struct stream_consumer *consumer, struct stream_id first,
                          struct buffer *reply)
{
    struct stream_batch deliveries;
    stream_batch_start_deliveries(&deliveries, &source->access, group, consumer, false);
    begin_stream(reading, source, reply);
    size_t start = reply->length, count = 0;
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, group, consumer, first);
    for (const struct stream_pending *pending;
         count < reading->count && !keyspace_reply_is_lost(reading->keyspace, reply) &&
         (pending = stream_pending_walk_next(&walk));
         count++, progress_show()) {
        struct stream_id id = stream_pending_delivery(pending).id;
        struct stream_entry entry;
        if (stream_entries_find(&stream_of(source->access.row)->entries, id, &entry)) {
            stream_reply_entry(reply, &entry);
            stream_batch_add_delivery(
                &deliveries,
                (struct stream_delivery){id, access_now_ms(&source->access), pending->count + 1});
        } else {
            reply_array(reply, 2);
            stream_reply_id(reply, id);
            reply_null_array(reply, reading->call->version);
        }
    }
    stream_batch_flush(&deliveries);
    stream_reply_close_array(reply, start, count);
}

/* False if there are no new entries. */
static bool serve_new(const struct reading *reading, struct source *source, struct stream_group *group,
                      const struct stream_consumer *consumer, struct buffer *reply)
{
    struct access *access = &source->access;
    struct stream *stream = stream_of(access->row);
    struct stream_position position = group->position;
    struct stream_range range = {.last = STREAM_ID_MAX};
    uint64_t count = count_after(reading, stream, position.last_id, &range.first);
    if (count == 0)
        return false;
    begin_stream(reading, source, reply);
    reply_array(reply, count);

    struct stream_facts facts = stream_facts_of(stream);
    struct stream_batch deliveries;
    stream_batch_start_deliveries(&deliveries, access, group, consumer, true);
    struct stream_walk walk;
    stream_walk_start(&walk, &stream->entries, range, false);
    for (struct stream_entry entry;
         count > 0 && !keyspace_reply_is_lost(reading->keyspace, reply) && stream_walk_next(&walk, &entry);
         count--, progress_show()) {
        stream_lag_advance(&facts, &position, entry.id);
        stream_reply_entry(reply, &entry);
        if (!reading->skips_pending)
            stream_batch_add_delivery(&deliveries,
                                      (struct stream_delivery){entry.id, access_now_ms(access), 1});
    }
    stream_batch_flush(&deliveries);
    stream_edit_set_group(access, reading->group, position);
    return true;
}

static bool serve(const struct reading *reading, struct source *source, struct buffer *reply)
{
    struct stream_group *group = group_of(reading, source);
    const struct stream_consumer *consumer =
        stream_edit_meet_consumer(&source->access, group, reading->consumer);
    struct stream_id first;
    if (!asks_for_history(source, &first))
        return serve_new(reading, source, group, consumer, reply);
    serve_history(reading, source, group, consumer, first, reply);
    return true;
}

int streams_xreadgroup(struct access *access, const struct call *call, struct buffer *reply)
{
    struct reading reading = {.keyspace = access->keyspace, .call = call};
    if (!parse(&reading, call->arguments, true, reply) ||
        !stream_syntax_name(reading.consumer, "consumer", reply))
        return BATON_OK;
    struct source source;
    for (start_pass(&source, &reading); open_next(&source, &reading);) {
        if (access_holds_other_than(&source.access, ROW_STREAM))
            return BATON_WRONG_TYPE;
        if (!check_group_source(&reading, &source, reply))
            return BATON_OK;
    }
    uint64_t added = 0;
    for (start_pass(&source, &reading); open_next(&source, &reading);) {
        int status = claim(&reading, &source, &added);
        if (status != BATON_OK)
            return status;
    }
    size_t start = reply->length, served = 0;
    for (start_pass(&source, &reading); open_next(&source, &reading); access_close(&source.access))
        served += serve(&reading, &source, reply);
    return end_reply(&reading, start, served, reply);
}
