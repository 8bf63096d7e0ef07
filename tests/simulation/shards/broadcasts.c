#include "broadcasts.h"

#include "attempts.h"

enum { MESSAGES_MAX = 1 << 16 };

struct message_sent {
    unsigned machine, connection, attempt;
};

struct subscriber {
    struct errand errand;
    unsigned machine;
    unsigned last[MACHINES_MAX]; /* the message from each */
};

static struct {
    struct group_plan plan;
    struct errand publisher;
    const struct plug *plugs[MACHINES_MAX];
    unsigned connections[MACHINES_MAX];
    struct message_sent sent[MESSAGES_MAX];
    unsigned sent_count;
    struct subscriber subscribers[MACHINES_MAX];
    bool is_listening;
} broadcasts;

static void take_message(struct subscriber *subscriber, unsigned number)
{
    if (number == 0 || number > broadcasts.sent_count)
        world_fail("node %u makes up message %u", subscriber->machine, number);
    const struct message_sent *message = &broadcasts.sent[number];
    unsigned *last = &subscriber->last[message->machine];
    attempts_see(message->attempt);
    if (number <= *last && message->connection == broadcasts.sent[*last].connection)
        world_fail("node %u gives message %u after %u", subscriber->machine, number, *last);
    *last = MAX(*last, number);
    world_count(TALLY_SHARD_MESSAGES,
                broadcasts.plan.groups[message->machine] != broadcasts.plan.groups[subscriber->machine]);
}

static void hear_push(struct errand *errand, enum call_end end, struct bytes replies)
{
    if (end != CALL_ANSWERED)
        return;
    reply_take_line(&replies);
    bool is_message = bytes_equal(reply_take_line(&replies).text, bytes_of_string("message"));
    reply_take_line(&replies);
    if (is_message)
        take_message(CONTAINER_OF(errand, struct subscriber, errand), (unsigned)reply_take_number(&replies));
    errand->talk->awaited++;
}

static void subscribe(struct errand *errand)
{
    errand_go_to(errand, CONTAINER_OF(errand, struct subscriber, errand)->machine);
    talk_say(errand->talk, "SUBSCRIBE news");
}

static void listen_everywhere(void)
{
    for (unsigned i = 0; i < broadcasts.plan.machine_count && !broadcasts.is_listening; i++) {
        broadcasts.subscribers[i] = (struct subscriber){
            {.ask = subscribe, .hear = hear_push, .is_patient = true, .is_endless = true}, .machine = i};
        errands_add(&broadcasts.subscribers[i].errand);
    }
    broadcasts.is_listening = true;
}

static void publish(struct errand *errand, unsigned machine)
{
    errand_go_to(errand, machine);
    broadcasts.connections[machine] += broadcasts.plugs[machine] != errand->talk->plug;
    broadcasts.plugs[machine] = errand->talk->plug;
    require(++broadcasts.sent_count < MESSAGES_MAX);
    broadcasts.sent[broadcasts.sent_count] =
        (struct message_sent){machine, broadcasts.connections[machine], attempts_begin()};
    talk_say(errand->talk, "PUBLISH news %u", broadcasts.sent_count);
}

static void ask(struct errand *errand)
{
    publish(errand, errands_pick_machine());
}

static void hear_count(struct errand *errand, enum call_end end, struct bytes replies)
{
    (void)errand, (void)replies;
    if (end == CALL_REFUSED)
        attempts_refuse(broadcasts.sent[broadcasts.sent_count].attempt);
}

void broadcasts_begin(const struct group_plan *plan, bool is_busy)
{
    broadcasts.plan = *plan;
    broadcasts.publisher = (struct errand){.ask = ask, .hear = hear_count, .slowness = 2};
    if (is_busy) {
        errands_add(&broadcasts.publisher);
        listen_everywhere();
    }
}

bool broadcasts_reach_all(void)
{
    unsigned count = broadcasts.plan.machine_count, before = broadcasts.sent_count;
    listen_everywhere();
    for (struct subscriber *subscriber = broadcasts.subscribers; subscriber < broadcasts.subscribers + count;
         subscriber++) {
        if (!subscriber->errand.is_calling) {
            subscribe(&subscriber->errand);
            errand_go_on(&subscriber->errand);
        }
    }
    machines_run_for(broadcasts.plan.timeout_ns / 4);
    for (unsigned i = 0; i < count; i++) {
        publish(&broadcasts.publisher, i);
        if (!errand_await(&broadcasts.publisher, &(struct bytes){0}))
            world_fail("node %u does not publish", i);
    }
    machines_run_for(broadcasts.plan.timeout_ns / 4);
    for (unsigned i = 0; i < count * count; i++)
        if (broadcasts.subscribers[i / count].last[i % count] <= before)
            return false;
    return true;
}
