#include "commands/events.h"

#include "commands/keyspace.h"

static void wake(struct keyspace *keyspace, struct blocked_key *key)
{
    key->changes++;
    ready_keys_add(&keyspace->ready_keys, key);
    keyspace->has_news = true;
}

/* Without memory for it, the event is lost: the change has been made, and can't fail any more. */
static void publish(struct keyspace *keyspace, const char *prefix, unsigned database, struct bytes suffix,
                    struct bytes payload)
{
    struct buffer name = {0};
    buffer_printf(&name, "__%s@%u__:", prefix, database);
    buffer_append(&name, suffix);
    if (!name.data)
        return;
    struct key_name channel = topic_name(&keyspace->store->hasher, TOPIC_CHANNEL, buffer_bytes(&name));
    if (!name.failed && topics_count_receivers(keyspace->topics, &channel) > 0)
        messages_add(&keyspace->events, keyspace->reply_memory, &channel, payload,
                     keyspace->redo ? redo_await(keyspace->redo) : 0);
    buffer_free(&name);
}

OFF_PATH void events_announce(struct keyspace *keyspace, const struct key_name *name, enum event_class class,
                              const char *event)
{
    if (!table_is_database(name->table))
        return;
    struct blocked_key *key =
        blocked_keys_find(&store_partition(keyspace->store, name->hash)->blocked_keys, name);
    if (key && (class & EVENTS_OF_CHANGES))
        wake(keyspace, key);
    if (!(keyspace->published_events & class) || !topics_are_in_use(keyspace->topics))
        return;
    if (keyspace->published_events & EVENTS_BY_KEY)
        publish(keyspace, "keyspace", table_slot(name->table), name->key, bytes_of_string(event));
    if (keyspace->published_events & EVENTS_BY_NAME)
        publish(keyspace, "keyevent", table_slot(name->table), bytes_of_string(event), name->key);
}

struct database_waking {
    struct keyspace *keyspace;
    uint32_t table;
};

static void wake_if_in_database(void *context, struct key_entry *entry)
{
    const struct database_waking *waking = context;
    if (entry->name.table == waking->table)
        wake(waking->keyspace, (struct blocked_key *)entry);
}

void events_wake_database(struct keyspace *keyspace, unsigned database)
{
    for (unsigned i = 0; i < keyspace->store->partition_count; i++)
        key_table_visit(&keyspace->store->partitions[i]->blocked_keys, wake_if_in_database,
                        &(struct database_waking){keyspace, database_table(database)});
}
