#include "blocks/send/delivery.h"

#include "base/progress.h"
#include "protocol/resp_reply.h"

/* In a chunk of at least this size, a short push is copied to each subscriber, and a long one shared. */
#define CHUNK_BYTES (16 * KIB)

struct delivery {
    struct send *send;
    const struct message *message;
    uint64_t epoch;
    struct reply_chunk *chunks[2]; /* for RESP2 and RESP3 */
};

static void write_push(const struct message *message, const struct topic *topic, enum resp_version version,
                       struct buffer *push)
{
    static const char *const names[TOPIC_KIND_COUNT] = {"message", "pmessage", "smessage"};
    bool has_pattern = topic->entry.name.table == TOPIC_PATTERN;
    reply_push(push, version, 3 + has_pattern);
    reply_string(push, names[topic->entry.name.table]);
    if (has_pattern)
        reply_bulk(push, topic->entry.name.key);
    reply_bulk(push, message->channel.key);
    reply_bulk(push, message->payload);
}

/* The last push's chunk will do again, unless a subscriber's output still refers to it. */
static struct reply_chunk *empty_chunk(struct reply_chunk **last)
{
    if (!*last || (*last)->references > 1) {
        reply_chunk_release(*last);
        *last = reply_chunk_create();
        buffer_reserve(&(*last)->bytes, CHUNK_BYTES - 1);
    }
    buffer_clear(&(*last)->bytes);
    return *last;
}

static void push_to_subscribers(void *context, const struct topic *topic)
{
    struct delivery *delivery = context;
    struct reply pushes[COUNT_OF(delivery->chunks)] = {0};
    const struct subscription *subscription;
    TAILQ_FOREACH (subscription, &topic->subscriptions, in_topic) {
        bool is_resp3 = atomic_load_explicit(&subscription->connection->takes_resp3, memory_order_relaxed);
        if (!pushes[is_resp3].chunk) {
            struct reply_chunk *chunk = empty_chunk(&delivery->chunks[is_resp3]);
            write_push(delivery->message, topic, is_resp3 ? RESP3 : RESP2, &chunk->bytes);
            pushes[is_resp3] = (struct reply){.is_lost = chunk->bytes.failed,
                                              .chunk = chunk,
                                              .length = chunk->bytes.length,
                                              .epoch = delivery->epoch};
        }
        send_push(delivery->send, subscription->connection, &pushes[is_resp3]);
    }
    send_relieve(delivery->send);
    progress_show();
}

void delivery_run(struct send *send, const struct broadcast_signal *signal)
{
    struct delivery delivery = {.send = send};
    for (const struct message *message = signal->messages; message && send->topics->by_name.count;
         message = message->next) {
        delivery.message = message;
        delivery.epoch = MAX(signal->epoch, message->epoch);
        topic_table_match(send->topics, &message->channel, push_to_subscribers, &delivery);
    }
    for (size_t i = 0; i < COUNT_OF(delivery.chunks); i++)
        reply_chunk_release(delivery.chunks[i]);
    if (atomic_fetch_sub(&signal->messages->holders, 1) == 1)
        messages_free(signal->messages, &send->pipeline->buffers.output);
}
