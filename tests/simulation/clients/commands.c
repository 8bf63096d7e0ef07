#include "commands.h"

#include "dataset.h"
#include "resp.h"
#include "world/scenario.h"

#define COMMAND_TRAITS (ENTRY_KEEPS_KEY_ORDER | ENTRY_IS_COMMAND)

enum { FLUSH_ODDS = 25, KEYS_ODDS = 40, MULTI_STEPS_MAX = 5 };

static enum verb draw_verb(bool may_set_deadline)
{
    static const enum verb strings[] = {VERB_READ,   VERB_READ,   VERB_READ,   VERB_WRITE, VERB_WRITE,
                                        VERB_INSERT, VERB_GETSET, VERB_GETDEL, VERB_INCR,  VERB_APPEND};
    static const enum verb atomics[] = {VERB_MGET,   VERB_MGET, VERB_MSET,   VERB_MSET,
                                        VERB_MSETNX, VERB_DEL,  VERB_EXISTS, VERB_RENAME};
    static const enum verb hashes[] = {VERB_HSET,    VERB_HSET,  VERB_HSET_ALL, VERB_HDEL,
                                       VERB_HINCRBY, VERB_HMGET, VERB_HMGET,    VERB_GETDEL};
    static const enum verb deadlines[] = {VERB_SET_UNTIL, VERB_EXPIRE, VERB_EXPIRE, VERB_PERSIST,
                                          VERB_EXPIRETIME};
    if (may_set_deadline && scenario.has_deadlines && world_one_in(5))
        return WORLD_PICK(deadlines);
    if (world_one_in(3))
        return WORLD_PICK(atomics);
    return world_one_in(3) ? WORLD_PICK(hashes) : WORLD_PICK(strings);
}

static void on_step(struct call *call, int status, struct bytes reply)
{
    (void)status;
    client_end_step(call, resp_take_outcome(&reply, call->step->verb));
}

static struct entry *add_entry(const struct client *client, struct group *group, struct step *step)
{
    bool is_barrier = model_verb_has(step->verb, VERB_HAS_MANY_KEYS);
    struct entry *entry =
        history_add(group, client->number, COMMAND_TRAITS | (is_barrier ? ENTRY_IS_BARRIER : 0));
    history_add_step(entry, step);
    return entry;
}

void commands_run_step(struct client *client, struct group *group, struct step *step)
{
    resp_call_step(client, group, step, on_step)->entry = add_entry(client, group, step);
}

static void flush_all(struct client *client)
{
    struct step *step = dataset_draw_step(dataset.groups, VERB_FLUSHALL);
    struct entry **next = &resp_call_step(client, dataset.groups, step, on_step)->entry;
    for (unsigned i = 0; i < dataset.group_count; i++, next = &(*next)->sibling)
        *next = add_entry(client, &dataset.groups[i], step);
}

void commands_write_all(struct client *client)
{
    struct entry *first = NULL, **next = &first;
    for (unsigned i = 0; i < dataset.group_count; i++, next = &(*next)->sibling) {
        struct step *step = dataset_read_step(VERB_MSET, 0);
        for (step->key_count = 0; step->key_count < GROUP_KEYS; step->key_count++) {
            step->keys[step->key_count] = step->key_count;
            step->values[step->key_count].number = value_invent().number;
        }
        *next = add_entry(client, &dataset.groups[i], step);
    }
    resp_call_mset(client, first, on_step);
}

static bool is_refusal(const struct call *call, struct bytes reply)
{
    return reply.data[0] == '-' && client_is_refusal(call, (int)resp_take_outcome(&reply, VERB_READ).status);
}

static void on_keys(struct call *call, int status, struct bytes reply)
{
    (void)status;
    if (is_refusal(call, reply))
        return;
    unsigned listed = 0;
    for (int64_t left = resp_take_header(&reply, '*'); left > 0; left--) {
        struct bytes key = resp_take_bulk(&reply);
        unsigned bit = 1U << (key.data[key.length - 1] - '0');
        if (listed & bit)
            world_fail("KEYS lists %.*s twice", (int)key.length, (const char *)key.data);
        listed |= bit;
    }
    for (unsigned key = 0; key < GROUP_KEYS; key++) {
        struct step *step = dataset_read_step(VERB_EXISTS, key);
        step->outcome.number = listed >> key & 1;
        dataset_note_scanned(call->context, step, call->moment, call->called_ms);
    }
}

void commands_run_any(struct client *client, struct group *group)
{
    if (scenario.has_flushes && dataset_has_room(dataset.groups) && world_one_in(FLUSH_ODDS))
        flush_all(client);
    else if (world_one_in(KEYS_ODDS))
        resp_call(client, "KEYS g", group, NULL, on_keys)->context = group;
    else
        commands_run_step(client, group, dataset_draw_step(group, draw_verb(true)));
}

static void on_queued(struct call *call, int status, struct bytes reply)
{
    (void)status;
    if (!is_refusal(call, reply))
        resp_take_header(&reply, '+');
}

/* The call's step is the guard, if the entry has one. */
static void on_exec(struct call *call, int status, struct bytes reply)
{
    (void)status;
    struct entry *entry = call->entry;
    bool has_guard = call->step;
    int64_t count = is_refusal(call, reply) ? 0 : resp_take_header(&reply, '*');
    if (count < 0 ? !has_guard : count > 0 && count != entry->step_count - has_guard)
        world_fail("the EXEC of client %u has %d replies", call->client->number, (int)count);
    for (int64_t i = 0; i < count; i++) {
        struct step *step = entry->steps[has_guard + i];
        step->outcome = resp_take_outcome(&reply, step->verb);
        step->fate = client_is_refusal(call, (int)step->outcome.status) ? STEP_REFUSED : STEP_ANSWERED;
    }
    world_count(count < 0 ? TALLY_WATCHES_BROKEN : TALLY_EXECS, count != 0);
    history_end(entry, count > 0 ? ENTRY_DONE : ENTRY_VOID);
}

void commands_send_entry(struct client *client, struct entry *entry, unsigned first)
{
    resp_call(client, "MULTI", entry->group, NULL, on_queued);
    for (unsigned i = first; i < entry->step_count; i++)
        resp_call_step(client, entry->group, entry->steps[i], on_queued);
    resp_call(client, "EXEC", entry->group, first ? entry->steps[0] : NULL, on_exec)->entry = entry;
}

/* The guard is a harmless read until the node has said that it watches. */
static void on_watch(struct call *call, int status, struct bytes reply)
{
    on_step(call, status, reply);
    if (call->step->fate == STEP_ANSWERED)
        ((struct step *)call->context)->verb = VERB_STILL_WATCHED;
}

static void begin_watch(struct client *client, struct group *group, struct pending_watch *watch,
                        uint32_t watcher)
{
    struct step *step = dataset_read_step(VERB_WATCH, (unsigned)world_below(GROUP_KEYS));
    *watch = (struct pending_watch){group, dataset_read_step(VERB_EXISTS, step->keys[0])};
    step->number = watch->guard->number = watcher;
    struct call *call = resp_call_step(client, group, step, on_watch);
    call->entry = add_entry(client, group, step);
    call->context = watch->guard;
}

void commands_run_multi(struct client *client, struct group *group, struct pending_watch *watch,
                        uint32_t watcher)
{
    if (!watch->group && world_one_in(2)) {
        begin_watch(client, group, watch, watcher);
        return;
    }
    group = watch->group ? watch->group : group;
    struct entry *entry = history_add(group, client->number, COMMAND_TRAITS | ENTRY_IS_BARRIER);
    if (watch->guard)
        history_add_step(entry, watch->guard);
    /* The model lets keys expire only between entries. */
    for (uint64_t left = world_between(1, MULTI_STEPS_MAX); left > 0; left--)
        history_add_step(entry, dataset_draw_step(group, draw_verb(!group->has_near_deadlines)));
    commands_send_entry(client, entry, watch->guard ? 1 : 0);
    *watch = (struct pending_watch){0};
}
