/* What clients have subscribed to. Each send block has a table for its own connections: it alone changes
 * that, under the table's lock, and reads it without. Whoever publishes looks into all tables, to count
 * receivers. */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "protocol/resp_glob.h"
#include "store/key_hash.h"
#include "store/key_table.h"

/* A *topic* is a name that has subscribers. Each kind has its own names, and MONITOR just the empty one. In a
 * topic's key_name, `table` holds its kind. */
enum topic_kind { TOPIC_CHANNEL, TOPIC_PATTERN, TOPIC_SHARD_CHANNEL, TOPIC_MONITOR, TOPIC_KIND_COUNT };

#define TOPIC_NAME_TOO_LONG "ERR channel or pattern is longer than %d KiB"

struct connection;

struct subscription {
    struct key_entry entry; /* the topic's name, among its connection's subscriptions */
    struct connection *connection;
    struct topic *topic;
    bool takes_resp3;
    TAILQ_ENTRY(subscription) in_topic, in_connection;
    uint8_t name[];
};

TAILQ_HEAD(subscriptions, subscription);

struct topic {
    struct key_entry entry;
    LIST_ENTRY(topic) in_kind;
    struct subscriptions subscriptions;
    size_t count, resp3_count;
    uint8_t name[];
};

struct topic_table {
    alignas(CACHE_LINE_BYTES) pthread_mutex_t lock;
    atomic_bool is_in_use;
    struct key_table by_name;
    LIST_HEAD(, topic) of_kind[TOPIC_KIND_COUNT];
};

/* The tables of all send blocks. */
struct topics {
    struct topic_table *tables;
    unsigned count;
};

void topics_init(struct topics *topics, unsigned count);
/* No subscription may be left. */
void topics_destroy(struct topics *topics);

static inline struct key_name topic_name(const struct key_hasher *hasher, enum topic_kind kind,
                                         struct bytes name)
{
    return (struct key_name){kind, key_hash(hasher, name), name};
}

/* As in Redis, not even a star matches the empty name. */
static inline bool topic_pattern_matches(struct bytes pattern, struct bytes channel)
{
    return channel.length ? resp_glob_matches(pattern, channel) : pattern.length == 0;
}

/* For the table's send block. The subscription must have its name. */
void topic_table_add(struct topic_table *table, struct subscription *subscription);
void topic_table_remove(struct topic_table *table, struct subscription *subscription);

/* For one that is in a table. */
static inline void subscription_set_version(struct subscription *subscription, bool takes_resp3)
{
    subscription->topic->resp3_count -= subscription->takes_resp3;
    subscription->topic->resp3_count += subscription->takes_resp3 = takes_resp3;
}

/* Visits the channel's own topic, and then each pattern that it matches. */
typedef void topic_visitor(void *context, const struct topic *topic);
void topic_table_match(const struct topic_table *table, const struct key_name *channel, topic_visitor *visit,
                       void *context);

/* The rest is for any thread. */

bool topics_are_in_use(const struct topics *topics);
/* Those who subscribe to this very name. */
size_t topics_count_subscribers(const struct topics *topics, const struct key_name *name);
/* How many copies of a message to that channel would be delivered, through patterns too. */
size_t topics_count_receivers(const struct topics *topics, const struct key_name *channel);
/* Visits each name of that kind once. */
void topics_visit(const struct topics *topics, enum topic_kind kind, topic_visitor *visit, void *context);
size_t topics_count_names(const struct topics *topics, enum topic_kind kind);
