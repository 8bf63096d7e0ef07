#include "messages.h"

#include <stdio.h>
#include <sys/param.h>

#include "resp.h"

/* A channel's name is its number. The topic after them is the pattern. */
enum { CHANNELS = 2, ALL_CHANNELS = CHANNELS, TOPICS };

struct subscription {
    SLIST_ENTRY(subscription) link;
    struct client *client;
    unsigned topic;
    /* Moments, or 0: when it was confirmed, when its end was sent, and when that was confirmed. */
    uint64_t began, cancelled, ended;
};

struct hearing {
    STAILQ_ENTRY(hearing) link;
    const struct subscription *subscription;
    unsigned channel;
    struct value text;
    uint64_t moment;
};

struct message {
    struct entry *entry;
    const struct step *step;
    uint64_t first_heard;                /* a moment, or 0 */
    const struct subscription *heard_by; /* the last that was checked */
};

static SLIST_HEAD(, subscription) subscriptions; /* the latest first */
static STAILQ_HEAD(, hearing) hearings = STAILQ_HEAD_INITIALIZER(hearings);

struct step *messages_draw(void)
{
    struct step *step = model_create_step(VERB_PUBLISH, 0);
    step->field = (unsigned)world_below(CHANNELS);
    step->values[0] = value_invent();
    return step;
}

static void on_message(struct client *client, struct bytes pattern, struct bytes channel, struct bytes text)
{
    unsigned number = channel.length == 1 ? channel.data[0] - (unsigned)'0' : TOPICS;
    const struct subscription *subscription;
    SLIST_FOREACH (subscription, &subscriptions, link)
        if (subscription->client == client &&
            subscription->topic == (pattern.length ? ALL_CHANNELS : number) && subscription->began &&
            !subscription->ended)
            break;
    if (!subscription)
        world_fail("client %u got a message to which it is not subscribed", client->number);
    struct hearing *hearing = world_allocate(sizeof *hearing);
    *hearing = (struct hearing){
        .subscription = subscription, .channel = number, .text = value_read(text), .moment = world_moment()};
    STAILQ_INSERT_TAIL(&hearings, hearing, link);
    world_count(TALLY_MESSAGES, 1);
}

static bool is_confirmation(const struct client_call *call, struct bytes reply)
{
    return !(reply.data[0] == '-' && client_is_refusal(call, resp_take_error(&reply))) &&
           resp_take_header(&reply, '*') == 3;
}

static void on_subscribed(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    if (is_confirmation(call, reply))
        ((struct subscription *)call->context)->began = world_moment();
}

static void on_unsubscribed(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    if (is_confirmation(call, reply))
        ((struct subscription *)call->context)->ended = world_moment();
}

static void send_change(struct subscription *subscription, const char *name, reply_handler *on_reply)
{
    char command[sizeof "PUNSUBSCRIBE 4294967295"];
    if (subscription->topic == ALL_CHANNELS)
        snprintf(command, sizeof command, "P%s ?", name);
    else
        snprintf(command, sizeof command, "%s %u", name, subscription->topic);
    resp_call(subscription->client, command, NULL, on_reply)->context = subscription;
}

static void cancel(struct subscription *subscription)
{
    subscription->cancelled = world_moment();
    send_change(subscription, "UNSUBSCRIBE", on_unsubscribed);
}

void messages_change_subscriptions(struct client *client)
{
    unsigned topic = (unsigned)world_below(TOPICS);
    struct subscription *subscription;
    SLIST_FOREACH (subscription, &subscriptions, link) {
        if (subscription->client == client && subscription->topic == topic && !subscription->cancelled) {
            cancel(subscription);
            return;
        }
    }
    subscription = world_allocate(sizeof *subscription);
    *subscription = (struct subscription){.client = client, .topic = topic};
    SLIST_INSERT_HEAD(&subscriptions, subscription, link);
    client->on_message = on_message;
    send_change(subscription, "SUBSCRIBE", on_subscribed);
}

void messages_end_subscriptions(void)
{
    struct subscription *subscription;
    SLIST_FOREACH (subscription, &subscriptions, link)
        if (!subscription->cancelled && !subscription->client->has_left)
            cancel(subscription);
}

/* By value_origin(), which is the order in which they were sent. */
static struct message *list_messages(void)
{
    struct message *messages = world_allocate(value_origin_count() * sizeof *messages);
    struct entry *entry;
    STAILQ_FOREACH (entry, history_entries(), link) {
        const struct step *last = entry->step_count ? entry->steps[entry->step_count - 1] : NULL;
        if (last && last->verb == VERB_PUBLISH && last->fate != STEP_REFUSED && entry->fate != ENTRY_VOID)
            messages[value_origin(last->values[0])] = (struct message){.entry = entry, .step = last};
    }
    return messages;
}

/* `latest` gets the last message that the subscriber heard from each connection. */
static void check_heard(const struct subscription *subscription, struct message *messages, unsigned *latest)
{
    unsigned client = subscription->client->number;
    const struct hearing *hearing;
    STAILQ_FOREACH (hearing, &hearings, link) {
        if (hearing->subscription->client != subscription->client)
            continue;
        unsigned origin = value_origin(hearing->text);
        struct message *message = &messages[origin];
        if (!message->entry || !value_equals(message->step->values[0], hearing->text) ||
            message->step->field != hearing->channel)
            world_fail("client %u heard message %u, which was not published", client, hearing->text.number);
        if (origin < latest[message->entry->connection])
            world_fail("client %u heard message %u after a later one", client, hearing->text.number);
        latest[message->entry->connection] = origin;
        if (hearing->subscription != subscription)
            continue;
        if (message->heard_by == subscription)
            world_fail("client %u heard message %u twice", client, hearing->text.number);
        message->heard_by = subscription;
        message->first_heard = MIN(message->first_heard ? message->first_heard : UINT64_MAX, hearing->moment);
    }
}

/* A crash or a close may cut off a subscriber's last messages, but leaves no gap before them. */
static bool is_owed(const struct subscription *subscription, const struct message *message,
                    bool has_heard_later)
{
    const struct entry *entry = message->entry;
    return entry && entry->fate == ENTRY_DONE &&
           (subscription->topic == ALL_CHANNELS || subscription->topic == message->step->field) &&
           subscription->began && subscription->began < entry->called &&
           (!subscription->cancelled || entry->ended < subscription->cancelled) &&
           (subscription->ended || has_heard_later);
}

static void check_subscription(const struct subscription *subscription, struct message *messages)
{
    unsigned latest[CONNECTIONS_MAX + 1] = {0};
    check_heard(subscription, messages, latest);
    for (unsigned origin = 0; origin < value_origin_count(); origin++) {
        const struct message *message = &messages[origin];
        if (message->entry && message->heard_by != subscription &&
            is_owed(subscription, message, latest[message->entry->connection] > origin))
            world_fail("client %u missed message %u of client %u", subscription->client->number,
                       message->step->values[0].number, message->entry->connection);
    }
}

static bool may_have_been_refused(const struct entry *entry)
{
    return scenario_may_lack_room() || scenario_has_locks_on_kv() ||
           entry->steps[0]->verb == VERB_STILL_WATCHED;
}

/* A blocking command behind another does nothing if its client has hung up. */
static void note_what_ran_before(const struct message *message)
{
    bool has_waited = false;
    struct entry *entry;
    STAILQ_FOREACH (entry, history_entries(), link) {
        if (entry->connection == message->entry->connection) {
            entry->ended = MIN(entry->ended, message->first_heard);
            bool blocks = entry->step_count == 1 && model_verb_has(entry->steps[0]->verb, VERB_BLOCKS);
            if (entry == message->entry || !(may_have_been_refused(entry) || (blocks && has_waited)))
                history_prove(entry);
            has_waited |= blocks;
        }
        if (entry == message->entry)
            return;
    }
}

void messages_check(void)
{
    if (SLIST_EMPTY(&subscriptions))
        return;
    struct message *messages = list_messages();
    const struct subscription *subscription;
    SLIST_FOREACH (subscription, &subscriptions, link)
        check_subscription(subscription, messages);
    for (unsigned origin = 0; origin < value_origin_count(); origin++)
        if (messages[origin].first_heard)
            note_what_ran_before(&messages[origin]);
    SLIST_INIT(&subscriptions);
    STAILQ_INIT(&hearings);
}
