#include "events.h"

#include <stdlib.h>

#include "dataset.h"
#include "resp.h"

#define CHANNEL_START "__keyspace@"

enum event {
    EVENT_NONE,
    EVENT_INCRBY,
    EVENT_APPEND,
    EVENT_HSET,
    EVENT_HINCRBY,
    EVENT_LPUSH,
    EVENT_LSET,
    EVENT_XADD,
    EVENT_COUNT
};

static const char *const NAMES[EVENT_COUNT] = {"",        "incrby", "append", "hset",
                                               "hincrby", "lpush",  "lset",   "xadd"};

static const enum event EVENTS_OF_VERBS[VERB_COUNT] = {
    [VERB_INCR] = EVENT_INCRBY,   [VERB_APPEND] = EVENT_APPEND,     [VERB_HSET] = EVENT_HSET,
    [VERB_HSET_ALL] = EVENT_HSET, [VERB_HSET_MEMBERS] = EVENT_HSET, [VERB_HINCRBY] = EVENT_HINCRBY,
    [VERB_LPUSH] = EVENT_LPUSH,   [VERB_LSET] = EVENT_LSET,         [VERB_XADD] = EVENT_XADD};

struct count {
    unsigned heard, succeeded, unanswered;
};

static struct listener {
    struct client *client; /* NULL in a history without one */
    bool has_heard_all;
    struct count (*counts)[EVENT_COUNT]; /* by key */
} listener;

static unsigned find_key(struct bytes channel)
{
    unsigned database = (unsigned)strtoul((const char *)channel.data + strlen(CHANNEL_START), NULL, 10);
    const uint8_t *name = (const uint8_t *)memchr(channel.data, ':', channel.length) + 1;
    unsigned number = resp_key_number(bytes_of(name, (size_t)(channel.data + channel.length - name)));
    for (const struct key_range *range = dataset.databases; range < dataset.databases + scenario.databases;
         range++)
        if (dataset.keys[range->first].database == database && number < range->count)
            return range->first + number;
    world_fail("there is an event on %.*s, which nobody wrote", (int)channel.length,
               (const char *)channel.data);
}

static void on_event(struct client *client, struct bytes pattern, struct bytes channel, struct bytes name)
{
    (void)client, (void)pattern;
    unsigned key = find_key(channel);
    for (enum event event = EVENT_NONE + 1; event < EVENT_COUNT; event++)
        listener.counts[key][event].heard += bytes_equal(name, bytes_of_string(NAMES[event]));
    world_narrate("    that is %.*s of k%u", (int)name.length, (const char *)name.data, key);
    world_count(TALLY_EVENTS, 1);
}

static void on_accepted(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    resp_take_header(&reply, call->id == 1 ? '+' : '*');
}

struct client *events_subscribe(void (*on_message)(struct client *, struct bytes, struct bytes, struct bytes))
{
    struct client *client = client_connect(true);
    client->on_message = on_message;
    resp_call(client, "CONFIG SET notify-keyspace-events KA", NULL, on_accepted);
    resp_call(client, "PSUBSCRIBE " CHANNEL_START "*", NULL, on_accepted);
    clients_await(clients_are_answered);
    return client;
}

void events_listen(void)
{
    listener.counts = world_allocate(dataset.kv_key_count * sizeof *listener.counts);
    listener.client = events_subscribe(on_event);
}

/* Without memory for an event, the node drops it. */
static void on_unsubscribed(struct client_call *call, int status, struct bytes reply)
{
    (void)call, (void)status, (void)reply;
    listener.has_heard_all = !scenario_is_short_of_memory();
}

void events_stop_listening(void)
{
    if (listener.client && !listener.client->has_left)
        resp_call(listener.client, "PUNSUBSCRIBE", NULL, on_unsubscribed);
}

/* NULL if the step's events are not counted. */
static struct count *count_for(const struct step *step)
{
    enum event event = EVENTS_OF_VERBS[step->verb];
    return event ? &listener.counts[step->keys[0]][event] : NULL;
}

static void count_writes(const struct entry *entry)
{
    for (unsigned i = 0; i < entry->step_count; i++) {
        const struct step *step = entry->steps[i];
        struct count *count = count_for(step);
        if (count && entry->fate == ENTRY_UNKNOWN)
            count->unanswered++;
        else if (count && step->fate == STEP_ANSWERED && step->outcome.status == BATON_OK)
            count->succeeded++;
    }
}

static void check_count(unsigned key, enum event event)
{
    const struct count *count = &listener.counts[key][event];
    if (count->heard > count->succeeded + count->unanswered ||
        (listener.has_heard_all && count->heard < count->succeeded))
        world_fail("%s of k%u was heard %u times, for %u writes and %u more without a reply", NAMES[event],
                   key, count->heard, count->succeeded, count->unanswered);
}

static void prove_if_needed(struct entry *entry)
{
    for (unsigned i = 0; i < entry->step_count; i++) {
        const struct count *count = count_for(entry->steps[i]);
        if (count && count->heard == count->succeeded + count->unanswered)
            history_prove(entry);
    }
}

void events_check(void)
{
    if (!listener.client)
        return;
    struct entry *entry;
    STAILQ_FOREACH (entry, history_entries(), link)
        count_writes(entry);
    for (unsigned key = 0; key < dataset.kv_key_count; key++)
        for (enum event event = EVENT_NONE + 1; event < EVENT_COUNT; event++)
            check_count(key, event);
    STAILQ_FOREACH (entry, history_entries(), link)
        prove_if_needed(entry);
    listener = (struct listener){0};
}
