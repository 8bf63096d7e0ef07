#include "commands/topics.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/require.h"

void topics_init(struct topics *topics, unsigned count)
{
    *topics = (struct topics){memory_need_aligned(count * sizeof *topics->tables), count};
    for (unsigned i = 0; i < count; i++)
        pthread_mutex_init(&topics->tables[i].lock, NULL);
}

void topics_destroy(struct topics *topics)
{
    for (struct topic_table *table = topics->tables; table < topics->tables + topics->count; table++) {
        require(table->by_name.count == 0);
        key_table_destroy(&table->by_name);
        pthread_mutex_destroy(&table->lock);
    }
    free(topics->tables);
}

static struct topic *find(const struct topic_table *table, const struct key_name *name)
{
    return (struct topic *)key_table_find(&table->by_name, name);
}

void topic_table_add(struct topic_table *table, struct subscription *subscription)
{
    const struct key_name *name = &subscription->entry.name;
    struct topic *topic = find(table, name);
    pthread_mutex_lock(&table->lock);
    if (!topic) {
        topic = memory_need(sizeof *topic + name->key.length);
        topic->entry.name = key_name_copy(name, topic->name);
        TAILQ_INIT(&topic->subscriptions);
        key_table_need_room(&table->by_name);
        key_table_add(&table->by_name, &topic->entry);
        LIST_INSERT_HEAD(&table->of_kind[name->table], topic, in_kind);
        atomic_store(&table->is_in_use, true);
    }
    topic->count++;
    pthread_mutex_unlock(&table->lock);
    subscription->topic = topic;
    topic->resp3_count += subscription->takes_resp3;
    TAILQ_INSERT_TAIL(&topic->subscriptions, subscription, in_topic);
}

void topic_table_remove(struct topic_table *table, struct subscription *subscription)
{
    struct topic *topic = subscription->topic;
    TAILQ_REMOVE(&topic->subscriptions, subscription, in_topic);
    topic->resp3_count -= subscription->takes_resp3;
    pthread_mutex_lock(&table->lock);
    if (--topic->count == 0) {
        key_table_remove(&table->by_name, &topic->entry);
        LIST_REMOVE(topic, in_kind);
        free(topic);
        atomic_store(&table->is_in_use, table->by_name.count > 0);
    }
    pthread_mutex_unlock(&table->lock);
}

void topic_table_match(const struct topic_table *table, const struct key_name *channel, topic_visitor *visit,
                       void *context)
{
    const struct topic *topic = find(table, channel);
    if (topic)
        visit(context, topic);
    if (channel->table != TOPIC_CHANNEL)
        return;
    LIST_FOREACH (topic, &table->of_kind[TOPIC_PATTERN], in_kind) {
        if (topic_pattern_matches(topic->entry.name.key, channel->key))
            visit(context, topic);
        progress_show();
    }
}

bool topics_are_in_use(const struct topics *topics)
{
    for (unsigned i = 0; i < topics->count; i++)
        if (atomic_load(&topics->tables[i].is_in_use))
            return true;
    return false;
}

static void add_count(void *sum, const struct topic *topic)
{
    *(size_t *)sum += topic ? topic->count : 0;
}

static size_t count(const struct topics *topics, const struct key_name *name, bool with_patterns)
{
    size_t sum = 0;
    for (struct topic_table *table = topics->tables; table < topics->tables + topics->count; table++) {
        if (!atomic_load(&table->is_in_use))
            continue;
        pthread_mutex_lock(&table->lock);
        if (with_patterns)
            topic_table_match(table, name, add_count, &sum);
        else
            add_count(&sum, find(table, name));
        pthread_mutex_unlock(&table->lock);
    }
    return sum;
}

size_t topics_count_subscribers(const struct topics *topics, const struct key_name *name)
{
    return count(topics, name, false);
}

size_t topics_count_receivers(const struct topics *topics, const struct key_name *channel)
{
    return count(topics, channel, true);
}

static bool is_in_earlier_table(const struct topics *topics, unsigned index, const struct topic *topic)
{
    for (unsigned i = 0; i < index; i++)
        if (find(&topics->tables[i], &topic->entry.name))
            return true;
    return false;
}

/* It keeps the locks of earlier tables, to skip the names that they have. All who hold several take them in
 * this order. */
void topics_visit(const struct topics *topics, enum topic_kind kind, topic_visitor *visit, void *context)
{
    for (unsigned i = 0; i < topics->count; i++) {
        pthread_mutex_lock(&topics->tables[i].lock);
        const struct topic *topic;
        LIST_FOREACH (topic, &topics->tables[i].of_kind[kind], in_kind) {
            if (!is_in_earlier_table(topics, i, topic))
                visit(context, topic);
            progress_show();
        }
    }
    for (unsigned i = 0; i < topics->count; i++)
        pthread_mutex_unlock(&topics->tables[i].lock);
}

static void count_name(void *sum, const struct topic *topic)
{
    (void)topic;
    ++*(size_t *)sum;
}

size_t topics_count_names(const struct topics *topics, enum topic_kind kind)
{
    size_t sum = 0;
    topics_visit(topics, kind, count_name, &sum);
    return sum;
}
