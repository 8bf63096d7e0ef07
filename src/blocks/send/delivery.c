#include "blocks/send/delivery.h"

#include "base/progress.h"
#include "protocol/resp_reply.h"

/* In a chunk of at least this size, a short run is copied to each subscriber, and a long one shared. */
#define CHUNK_BYTES (16 * KIB)
#define RUN_BYTES_MAX (14 * KIB)

enum { PUSHES_FOR_A_QUOTA_CHECK = 1024, PUSHES_WORTH_A_MESSAGE = 16 };

static void write_push(const struct message *message, const struct topic *topic, enum resp_version version,
                       struct buffer *push)
{
    static const char *const names[TOPIC_KIND_COUNT] = {"message", "pmessage", "smessage"};
    if (topic->entry.name.table == TOPIC_MONITOR) {
        buffer_append(push, message->payload);
        return;
    }
    bool has_pattern = topic->entry.name.table == TOPIC_PATTERN;
    reply_push(push, version, 3 + has_pattern);
    reply_string(push, names[topic->entry.name.table]);
    if (has_pattern)
        reply_bulk(push, topic->entry.name.key);
    reply_bulk(push, message->channel.key);
    reply_bulk(push, message->payload);
}

static struct buffer *bytes_of_run(struct reply_chunk **chunk)
{
    if (!*chunk) {
        *chunk = reply_chunk_create();
        buffer_reserve(&(*chunk)->bytes, CHUNK_BYTES - 1);
    }
    return &(*chunk)->bytes;
}

/* The chunk is used again for the next run, unless a subscriber's output refers to it, or it has grown: in a
 * large chunk, even a long run would count as short, and be copied to each subscriber. */
static void empty_chunk(struct reply_chunk **chunk)
{
    if (*chunk && (*chunk)->references == 1 && (*chunk)->bytes.capacity <= CHUNK_BYTES) {
        buffer_clear(&(*chunk)->bytes);
    } else {
        reply_chunk_release(*chunk);
        *chunk = NULL;
    }
}

static void count_work(struct delivery *delivery, size_t pushes)
{
    delivery->unchecked_pushes += pushes;
    if (delivery->unchecked_pushes < PUSHES_FOR_A_QUOTA_CHECK)
        return;
    delivery->unchecked_pushes = 0;
    worker_check_quota(delivery->send->block.worker);
}

static void end_run(struct delivery *delivery)
{
    const struct topic *topic = delivery->topic;
    if (!topic)
        return;
    delivery->topic = NULL;
    const struct subscription *subscription;
    TAILQ_FOREACH (subscription, &topic->subscriptions, in_topic) {
        struct reply_chunk *chunk = delivery->chunks[subscription->takes_resp3];
        send_push(delivery->send, subscription->connection,
                  &(struct reply){.is_lost = chunk->bytes.failed,
                                  .chunk = chunk,
                                  .length = chunk->bytes.length,
                                  .epoch = delivery->epoch});
    }
    for (size_t i = 0; i < COUNT_OF(delivery->chunks); i++)
        empty_chunk(&delivery->chunks[i]);
    send_limit_backlog(delivery->send);
    progress_show();
    count_work(delivery, topic->count);
}

/* A message that must wait longer for the disk would hold back those before it in its run. */
static void add_to_run(void *context, const struct topic *topic)
{
    struct delivery *delivery = context;
    if (topic != delivery->topic || delivery->message_epoch > delivery->epoch) {
        end_run(delivery);
        delivery->topic = topic;
        delivery->epoch = MAX(delivery->message_epoch, delivery->send->durable_epoch);
    }
    size_t length = 0;
    for (size_t is_resp3 = 0; is_resp3 < COUNT_OF(delivery->chunks); is_resp3++) {
        if (topic->resp3_count == (is_resp3 ? 0 : topic->count))
            continue;
        struct buffer *bytes = bytes_of_run(&delivery->chunks[is_resp3]);
        write_push(delivery->message, topic, is_resp3 ? RESP3 : RESP2, bytes);
        length = bytes->length;
    }
    if (length > RUN_BYTES_MAX)
        end_run(delivery);
}

void delivery_add(struct delivery *delivery, const struct broadcast_signal *signal)
{
    struct send *send = delivery->send;
    for (const struct message *message = signal->messages; message && send->topics->by_name.count;
         message = message->next) {
        delivery->message = message;
        delivery->message_epoch = MAX(signal->epoch, message->epoch);
        topic_table_match(send->topics, &message->channel, add_to_run, delivery);
        count_work(delivery, PUSHES_WORTH_A_MESSAGE);
    }
    broadcast_release(send->pipeline, signal);
}

void delivery_end(struct delivery *delivery)
{
    end_run(delivery);
    for (size_t i = 0; i < COUNT_OF(delivery->chunks); i++)
        reply_chunk_release(delivery->chunks[i]);
}
