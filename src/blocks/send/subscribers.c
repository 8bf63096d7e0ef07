#include "blocks/send/subscribers.h"

#include <baton/wire.h>

#include "base/memory.h"
#include "base/progress.h"
#include "commands/monitor_line.h"
#include "protocol/resp_reply.h"

static const char *const CONFIRMATIONS[][TOPIC_KIND_COUNT] = {
    [SUBSCRIPTION_BEGINS] = {"subscribe", "psubscribe", "ssubscribe"},
    [SUBSCRIPTION_ENDS] = {"unsubscribe", "punsubscribe", "sunsubscribe"},
};

/* A subscription pays for its topic too. */
static size_t cost_of(struct bytes name)
{
    return sizeof(struct subscription) + sizeof(struct topic) + 2 * name.length;
}

static struct subscription *find(const struct connection *connection, const struct key_name *name)
{
    return (struct subscription *)key_table_find(&connection->writing.subscriptions_by_name, name);
}

/* False if there is no memory. */
static bool subscribe(struct send *send, const struct request *request, const struct key_name *name)
{
    struct connection *connection = request->connection;
    if (find(connection, name))
        return true;
    if (!quota_take(&send->pipeline->buffers.input, cost_of(name->key)))
        return false;
    struct subscription *subscription = memory_need(sizeof *subscription + name->key.length);
    subscription->entry.name = key_name_copy(name, subscription->name);
    subscription->connection = connection;
    subscription->takes_resp3 = request->dialect == DIALECT_RESP3;
    key_table_add(&connection->writing.subscriptions_by_name, &subscription->entry);
    TAILQ_INSERT_TAIL(&connection->writing.subscriptions, subscription, in_connection);
    atomic_fetch_add(&connection->subscription_counts[name->table], 1);
    topic_table_add(send->topics, subscription);
    if (name->table == TOPIC_MONITOR)
        atomic_fetch_add(&send->pipeline->admission.monitors, 1);
    return true;
}

static void destroy(struct pipeline *pipeline, struct subscription *subscription)
{
    struct connection *connection = subscription->connection;
    key_table_remove(&connection->writing.subscriptions_by_name, &subscription->entry);
    TAILQ_REMOVE(&connection->writing.subscriptions, subscription, in_connection);
    atomic_fetch_sub(&connection->subscription_counts[subscription->entry.name.table], 1);
    if (subscription->entry.name.table == TOPIC_MONITOR)
        atomic_fetch_sub(&pipeline->admission.monitors, 1);
    quota_give(&pipeline->buffers.input, cost_of(subscription->entry.name.key));
    free(subscription);
}

static void unsubscribe(struct send *send, struct subscription *subscription)
{
    topic_table_remove(send->topics, subscription);
    destroy(send->pipeline, subscription);
}

/* Two of its three elements. The name's `data` is NULL if there is none. */
static void begin_confirmation(const struct request *request, struct bytes name, struct buffer *reply)
{
    enum resp_version version = dialect_version(request->dialect);
    reply_push(reply, version, 3);
    reply_string(reply, CONFIRMATIONS[request->opcode][request->table]);
    if (name.data)
        reply_bulk(reply, name);
    else
        reply_null(reply, version);
}

static void end_confirmation(const struct request *request, struct buffer *reply)
{
    unsigned on_shards = atomic_load(&request->connection->subscription_counts[TOPIC_SHARD_CHANNEL]);
    reply_integer(reply, request->table == TOPIC_SHARD_CHANNEL
                             ? on_shards
                             : connection_count_subscriptions(request->connection) - on_shards);
    progress_show();
}

static void change_named(struct send *send, const struct request *request, struct buffer *reply)
{
    for (struct bytes names = request_key(request), text; resp_arguments_next(&names, &text);) {
        struct key_name name = topic_name(&send->pipeline->store.hasher, request->table, text);
        if (request->opcode == SUBSCRIPTION_ENDS) {
            if (find(request->connection, &name))
                unsubscribe(send, find(request->connection, &name));
        } else if (text.length > BATON_KEY_BYTES_MAX) {
            reply_error(reply, TOPIC_NAME_TOO_LONG, BATON_KEY_BYTES_MAX >> 10);
            return;
        } else if (!subscribe(send, request, &name)) {
            reply_refusal(reply, BATON_BUFFERS_FULL);
            return;
        }
        begin_confirmation(request, text, reply);
        end_confirmation(request, reply);
    }
}

static void end_all_of_kind(struct send *send, const struct request *request, struct buffer *reply)
{
    if (atomic_load(&request->connection->subscription_counts[request->table]) == 0) {
        begin_confirmation(request, bytes_of(NULL, 0), reply);
        end_confirmation(request, reply);
    }
    for (struct subscription *each = TAILQ_FIRST(&request->connection->writing.subscriptions), *next; each;
         each = next) {
        next = TAILQ_NEXT(each, in_connection);
        if (each->entry.name.table != request->table)
            continue;
        begin_confirmation(request, each->entry.name.key, reply);
        unsubscribe(send, each);
        end_confirmation(request, reply);
    }
}

static void begin_monitoring(struct send *send, const struct request *request, struct buffer *reply)
{
    struct key_name name = monitor_line_topic(&send->pipeline->store.hasher);
    if (subscribe(send, request, &name))
        reply_ok(reply);
    else
        reply_refusal(reply, BATON_BUFFERS_FULL);
}

void subscribers_on_request(struct send *send, const struct request *request)
{
    struct reply_chunk *chunk = reply_chunk_create();
    if (request->opcode == SUBSCRIPTIONS_RESET) {
        subscribers_end_all(send, request->connection);
        reply_status(&chunk->bytes, "RESET");
    } else if (request->opcode == SUBSCRIPTION_MONITORS) {
        begin_monitoring(send, request, &chunk->bytes);
    } else if (request->opcode == SUBSCRIPTIONS_TAKE_DIALECT) {
        struct subscription *subscription;
        TAILQ_FOREACH (subscription, &request->connection->writing.subscriptions, in_connection)
            subscription_set_version(subscription, request->dialect == DIALECT_RESP3);
        buffer_append(&chunk->bytes, request_key(request));
    } else if (request->key_length == 0) {
        end_all_of_kind(send, request, &chunk->bytes);
    } else {
        change_named(send, request, &chunk->bytes);
    }
    send_take_reply(send, (struct reply){.is_lost = chunk->bytes.failed,
                                         .answered = 1,
                                         .id = request->id,
                                         .connection = request->connection,
                                         .input = request->input,
                                         .input_references = 1,
                                         .credits = 1,
                                         .chunk = chunk,
                                         .length = chunk->bytes.length});
}

void subscribers_give_up(struct send *send, struct connection *connection)
{
    struct subscription *subscription;
    TAILQ_FOREACH (subscription, &connection->writing.subscriptions, in_connection) {
        topic_table_remove(send->topics, subscription);
        progress_show();
    }
}

void subscribers_adopt(struct send *send, struct connection *connection)
{
    struct subscription *subscription;
    TAILQ_FOREACH (subscription, &connection->writing.subscriptions, in_connection)
        topic_table_add(send->topics, subscription);
}

void subscribers_free(struct pipeline *pipeline, struct connection *connection)
{
    for (struct subscription *each = TAILQ_FIRST(&connection->writing.subscriptions), *next; each;
         each = next) {
        next = TAILQ_NEXT(each, in_connection);
        destroy(pipeline, each);
    }
    key_table_destroy(&connection->writing.subscriptions_by_name);
}

void subscribers_end_all(struct send *send, struct connection *connection)
{
    subscribers_give_up(send, connection);
    subscribers_free(send->pipeline, connection);
}

static void dismiss(struct send *send, struct subscription *subscription)
{
    struct request request = {.opcode = SUBSCRIPTION_ENDS,
                              .table = TOPIC_SHARD_CHANNEL,
                              .dialect = subscription->takes_resp3 ? DIALECT_RESP3 : DIALECT_RESP2,
                              .connection = subscription->connection};
    struct reply_chunk *chunk = reply_chunk_create();
    begin_confirmation(&request, subscription->entry.name.key, &chunk->bytes);
    unsubscribe(send, subscription);
    end_confirmation(&request, &chunk->bytes);
    send_push(send, request.connection,
              &(struct reply){.is_lost = chunk->bytes.failed, .chunk = chunk, .length = chunk->bytes.length});
    reply_chunk_release(chunk);
}

/* A topic goes with its last subscription. */
void subscribers_keep_to_slots(struct block *block, const struct slot_set *owned)
{
    struct send *send = CONTAINER_OF(block, struct send, block);
    for (struct topic *topic = LIST_FIRST(&send->topics->of_kind[TOPIC_SHARD_CHANNEL]), *next; topic;
         topic = next) {
        next = LIST_NEXT(topic, in_kind);
        if (slot_set_has_key(owned, topic->entry.name.key))
            continue;
        for (struct subscription *each = TAILQ_FIRST(&topic->subscriptions), *after; each; each = after) {
            after = TAILQ_NEXT(each, in_topic);
            dismiss(send, each);
        }
    }
    block_flush(block);
}
