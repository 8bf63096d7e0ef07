/* XCLAIM and XAUTOCLAIM, by which a consumer takes over pending entries. One whose entry has been deleted is
 * dropped instead. */
#include "base/progress.h"
#include "commands/families.h"
#include "commands/stream_edit.h"
#include "commands/stream_reply.h"
#include "commands/stream_syntax.h"

enum { SWEEP_COUNT = 100, LOOKS_FOR_EACH_COUNT = 10 };

struct takeover {
    struct access *access;
    struct stream_group *group;
    struct bytes consumer;
    int64_t idle_ms_min;
    int64_t time_ms;        /* of the new deliveries */
    int64_t delivery_count; /* RETRYCOUNT, or negative if it was not given */
    bool is_forced, gives_only_ids;
    struct stream_batch deliveries, dropped;
};

/* Returns the group's name, and leaves `rest` at the least idle time. */
static struct bytes start_takeover(struct takeover *takeover, struct access *access, struct bytes *rest)
{
    struct bytes name = resp_arguments_take(rest);
    takeover->access = access;
    takeover->group =
        access_holds_other_than(access, ROW_STREAM) ? NULL : stream_find_group(stream_of(access->row), name);
    takeover->consumer = resp_arguments_take(rest);
    takeover->time_ms = access_now_ms(access);
    takeover->delivery_count = -1;
    takeover->is_forced = takeover->gives_only_ids = false;
    return name;
}

static bool parse_number(struct bytes *rest, int64_t *number, const char *what, const char *command,
                         struct buffer *reply)
{
    if (resp_number_parse(resp_arguments_take(rest), number))
        return true;
    reply_error(reply, "ERR Invalid %s argument for %s", what, command);
    return false;
}

static void begin_changes(struct takeover *takeover)
{
    struct access *access = takeover->access;
    struct stream_group *group = takeover->group;
    stream_batch_start_deliveries(&takeover->deliveries, access, group,
                                  stream_edit_meet_consumer(access, group, takeover->consumer), true);
    stream_batch_start_ids(&takeover->dropped, access, STREAM_ACKNOWLEDGE, stream_group_name(group));
}

static void flush(struct takeover *takeover)
{
    stream_batch_flush(&takeover->deliveries);
    stream_batch_flush(&takeover->dropped);
}

static bool find_entry(const struct takeover *takeover, struct stream_id id, struct stream_entry *entry)
{
    return stream_entries_find(&stream_of(takeover->access->row)->entries, id, entry);
}

static bool is_idle(const struct takeover *takeover, int64_t time_ms)
{
    return takeover->idle_ms_min <= 0 || access_now_ms(takeover->access) - time_ms >= takeover->idle_ms_min;
}

static void deliver(struct takeover *takeover, const struct stream_entry *entry, uint64_t old_count,
                    struct buffer *reply)
{
    uint64_t count = takeover->delivery_count >= 0 ? (uint64_t)takeover->delivery_count
                                                   : old_count + !takeover->gives_only_ids;
    stream_batch_add_delivery(&takeover->deliveries,
                              (struct stream_delivery){entry->id, takeover->time_ms, count});
    if (keyspace_reply_is_lost(takeover->access->keyspace, reply))
        return;
    if (takeover->gives_only_ids)
        stream_reply_id(reply, entry->id);
    else
        stream_reply_entry(reply, entry);
}

static bool parse_options(struct takeover *takeover, struct bytes rest, struct stream_id *last_id,
                          struct buffer *reply)
{
    int64_t now_ms = takeover->time_ms, idle_ms = 0;
    bool is_right = true;
    for (struct bytes word; is_right && resp_arguments_next(&rest, &word);) {
        if (resp_argument_is(word, "force")) {
            takeover->is_forced = true;
        } else if (resp_argument_is(word, "justid")) {
            takeover->gives_only_ids = true;
        } else if (rest.length > 0 && resp_argument_is(word, "idle")) {
            is_right = parse_number(&rest, &idle_ms, "IDLE option", "XCLAIM", reply);
            takeover->time_ms = now_ms - MAX(idle_ms, 0);
        } else if (rest.length > 0 && resp_argument_is(word, "time")) {
            is_right = parse_number(&rest, &takeover->time_ms, "TIME option", "XCLAIM", reply);
        } else if (rest.length > 0 && resp_argument_is(word, "retrycount")) {
            is_right = parse_number(&rest, &takeover->delivery_count, "RETRYCOUNT option", "XCLAIM", reply);
        } else if (rest.length > 0 && resp_argument_is(word, "lastid")) {
            is_right = stream_syntax_id(resp_arguments_take(&rest), STREAM_ID_PLAIN, last_id, reply);
        } else {
            reply_error(reply, "ERR Unrecognized XCLAIM option '%.*s'", STREAM_QUOTE(word));
            return false;
        }
    }
    if (takeover->time_ms < 0 || takeover->time_ms > now_ms)
        takeover->time_ms = now_ms;
    return is_right;
}

/* Each change is made at once, since the id may come again. True if it was delivered. */
static bool take_one(struct takeover *takeover, struct stream_id id, struct buffer *reply)
{
    const struct stream_pending *pending = stream_group_find_pending(takeover->group, id);
    struct stream_entry entry;
    bool is_there = find_entry(takeover, id, &entry);
    bool is_taken = is_there && (pending ? is_idle(takeover, pending->time_ms) : takeover->is_forced);
    if (is_taken)
        deliver(takeover, &entry, pending ? pending->count : 1, reply);
    else if (pending && !is_there)
        stream_batch_add_id(&takeover->dropped, id);
    flush(takeover);
    return is_taken;
}

/* Leaves `rest` at the first argument that is no id. */
static uint64_t skip_ids(struct bytes *rest)
{
    uint64_t count = 0;
    for (struct bytes ahead = *rest; stream_syntax_next_id(&ahead, &(struct stream_id){0}); count++)
        *rest = ahead;
    return count;
}

int streams_xclaim(struct access *access, const struct call *call, struct buffer *reply)
{
    struct takeover takeover;
    struct bytes rest = call->arguments, name = start_takeover(&takeover, access, &rest);
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!takeover.group)
        return stream_reply_no_key_or_group(reply, access->key, name, "");
    if (!parse_number(&rest, &takeover.idle_ms_min, "min-idle-time", "XCLAIM", reply))
        return BATON_OK;
    struct bytes ids = rest;
    uint64_t id_count = skip_ids(&rest);
    struct stream_position position = {STREAM_ID_MIN, takeover.group->position.entries_read};
    if (!parse_options(&takeover, rest, &position.last_id, reply) ||
        !stream_syntax_name(takeover.consumer, "consumer", reply))
        return BATON_OK;

    uint64_t added = takeover.is_forced ? id_count : 0;
    int status = stream_edit_claim(access, (struct stream_claim){takeover.group, takeover.consumer, added,
                                                                 id_count - added, .is_one_by_one = true});
    if (status != BATON_OK)
        return status;
    if (stream_id_is_before(takeover.group->position.last_id, position.last_id))
        stream_edit_set_group(access, name, position);
    begin_changes(&takeover);
    size_t start = reply->length, count = 0;
    for (struct stream_id id; stream_syntax_next_id(&ids, &id); progress_show())
        count += take_one(&takeover, id, reply);
    stream_reply_close_array(reply, start, count);
    return BATON_OK;
}

/* XAUTOCLAIM's way through the pending entries. It keeps only an id, so that they may change meanwhile. */
struct sweep {
    struct stream_id next;
    bool is_at_end;
    int64_t count, looks; /* how many more it may find, and look at */
};

struct find {
    struct stream_delivery delivery;
    bool is_deleted;
    struct stream_entry entry;
};

static bool sweep_next(const struct takeover *takeover, struct sweep *sweep, struct find *find)
{
    struct stream_pending_walk walk;
    stream_pending_walk_start(&walk, takeover->group, NULL, sweep->next);
    for (const struct stream_pending *pending;
         !sweep->is_at_end && (pending = stream_pending_walk_next(&walk)); progress_show()) {
        find->delivery = stream_pending_delivery(pending);
        sweep->next = find->delivery.id;
        if (sweep->count == 0 || sweep->looks-- == 0)
            return false;
        find->is_deleted = !find_entry(takeover, sweep->next, &find->entry);
        if (find->is_deleted || is_idle(takeover, pending->time_ms)) {
            sweep->is_at_end = !stream_id_increment(&sweep->next);
            sweep->count--;
            return true;
        }
    }
    sweep->next = STREAM_ID_MIN;
    return false;
}

static bool parse_sweep(struct takeover *takeover, struct bytes rest, struct sweep *sweep,
                        struct buffer *reply)
{
    const int64_t count_max = INT64_MAX / (int64_t)sizeof(struct stream_id);
    *sweep = (struct sweep){.count = SWEEP_COUNT};
    if (!parse_number(&rest, &takeover->idle_ms_min, "min-idle-time", "XAUTOCLAIM", reply) ||
        !stream_syntax_first(resp_arguments_take(&rest), &sweep->next, reply))
        return false;
    for (struct bytes word; resp_arguments_next(&rest, &word);) {
        if (resp_argument_is(word, "justid"))
            takeover->gives_only_ids = true;
        else if (rest.length == 0 || !resp_argument_is(word, "count"))
            return stream_syntax_refuse(reply, "syntax error");
        else if (!resp_number_parse(resp_arguments_take(&rest), &sweep->count) || sweep->count < 1 ||
                 sweep->count > count_max)
            return stream_syntax_refuse(reply, "COUNT must be > 0");
    }
    sweep->looks = sweep->count * LOOKS_FOR_EACH_COUNT;
    return stream_syntax_name(takeover->consumer, "consumer", reply);
}

/* A first sweep only counts, for the claim and for the reply's lengths. */
int streams_xautoclaim(struct access *access, const struct call *call, struct buffer *reply)
{
    struct takeover takeover;
    struct bytes rest = call->arguments, name = start_takeover(&takeover, access, &rest);
    struct sweep start, sweep;
    if (!parse_sweep(&takeover, rest, &start, reply))
        return BATON_OK;
    if (access_holds_other_than(access, ROW_STREAM))
        return BATON_WRONG_TYPE;
    if (!takeover.group)
        return stream_reply_no_key_or_group(reply, access->key, name, "");

    struct find find;
    uint64_t found = 0, deleted = 0;
    for (sweep = start; sweep_next(&takeover, &sweep, &find); found++, progress_show())
        deleted += find.is_deleted;
    int status =
        stream_edit_claim(access, (struct stream_claim){takeover.group, takeover.consumer, .changed = found});
    if (status != BATON_OK)
        return status;

    begin_changes(&takeover);
    reply_array(reply, 3);
    stream_reply_id(reply, sweep.next);
    reply_array(reply, found - deleted);
    struct buffer deleted_ids = {0};
    reply_array(&deleted_ids, deleted);
    for (sweep = start; sweep_next(&takeover, &sweep, &find); progress_show()) {
        if (find.is_deleted) {
            stream_batch_add_id(&takeover.dropped, find.delivery.id);
            stream_reply_id(&deleted_ids, find.delivery.id);
        } else {
            deliver(&takeover, &find.entry, find.delivery.count, reply);
        }
    }
    flush(&takeover);
    reply->failed |= deleted_ids.failed;
    if (deleted_ids.data)
        buffer_append(reply, buffer_bytes(&deleted_ids));
    buffer_free(&deleted_ids);
    return BATON_OK;
}
