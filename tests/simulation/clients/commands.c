#include "commands.h"

#include <sys/param.h>

#include "collections.h"
#include "dataset.h"
#include "messages.h"
#include "resp.h"
#include "waits.h"
#include "world/scenario.h"

#define COMMAND_TRAITS (ENTRY_KEEPS_KEY_ORDER | ENTRY_IS_COMMAND)
#define NO_MEMORY "-ERR The system has no more memory for script"
#define LONG_REPLY_BYTES_MAX MIB

enum { FLUSH_ODDS = 30, SWAP_ODDS = 30, PUBLISH_ODDS = 4, SURVEY_ODDS = 25, MULTI_STEPS_MAX = 5 };
/* A count ties all of its keys together in the search. */
enum { COUNTED_KEYS_MAX = 16 };

_Static_assert(MULTI_STEPS_MAX *STEP_KEYS_MAX <= REQUEST_VALUES_MAX,
               "an EXEC must not be larger than expected");

struct multi {
    struct step **steps;
    unsigned count;
    bool has_guard;
    bool *follows_select; /* for each step */
    unsigned select_count, database_before, database_after;
    uint32_t last_select;
};

static enum verb draw_verb(void)
{
    static const enum verb strings[] = {VERB_READ,   VERB_READ,   VERB_READ,   VERB_WRITE, VERB_WRITE,
                                        VERB_INSERT, VERB_GETSET, VERB_GETDEL, VERB_INCR,  VERB_APPEND};
    static const enum verb atomics[] = {VERB_MGET, VERB_MGET,   VERB_MGET, VERB_MSET,   VERB_MSET,
                                        VERB_MSET, VERB_MSETNX, VERB_DEL,  VERB_EXISTS, VERB_RENAME};
    static const enum verb hashes[] = {VERB_HSET,    VERB_HSET,  VERB_HSET_ALL, VERB_HDEL,
                                       VERB_HINCRBY, VERB_HMGET, VERB_HMGET,    VERB_GETDEL};
    static const enum verb deadlines[] = {VERB_SET_UNTIL, VERB_EXPIRE, VERB_EXPIRE, VERB_PERSIST,
                                          VERB_EXPIRETIME};
    if (scenario.has_deadlines && world_one_in(5))
        return WORLD_PICK(deadlines);
    if (world_one_in(scenario.many_keys_odds))
        return WORLD_PICK(atomics);
    return world_one_in(3) ? WORLD_PICK(hashes) : WORLD_PICK(strings);
}

/* A key that has expired may still be counted. Even if no key is left, `keys[0]` tells the database. */
static struct step *count_step(const struct key_range *range)
{
    struct step *step = dataset_range_step(VERB_DBSIZE, range->first, range->count);
    step->key_count = 0;
    for (unsigned key = range->first; key < range->first + range->count; key++) {
        if (dataset.keys[key].may_expire)
            step->number++;
        else
            step->keys[step->key_count++] = key;
    }
    return step;
}

static struct step *draw_step(const struct key_range *range)
{
    if (scenario.has_flushes && world_one_in(FLUSH_ODDS + dataset.kv_key_count / 4))
        return world_one_in(2) ? dataset_range_step(VERB_FLUSHDB, range->first, range->count)
                               : dataset_range_step(VERB_FLUSHALL, 0, dataset.kv_key_count);
    if (scenario.has_swaps && scenario.databases > 1 && world_one_in(SWAP_ODDS))
        return dataset_draw_swap(range);
    if (!world_one_in(SURVEY_ODDS + range->count / 4))
        return scenario.collection_keys && !world_one_in(4) ? collections_draw(range)
                                                            : dataset_draw_command(draw_verb(), range);
    if (range->count <= COUNTED_KEYS_MAX && world_one_in(2))
        return count_step(range);
    return dataset_range_step(VERB_KEYS, range->first, range->count);
}

static void on_selected(struct client_call *call, int status, struct bytes reply)
{
    (void)call, (void)status;
    resp_take_header(&reply, '+');
}

void commands_select(struct client *client, unsigned database)
{
    resp_select(client, database, on_selected);
}

static bool select_for(struct client *client, const struct step *step, reply_handler *on_reply)
{
    bool is_the_same_anywhere = step->verb == VERB_FLUSHALL || step->verb == VERB_PUBLISH;
    return !is_the_same_anywhere && resp_select(client, dataset.keys[step->keys[0]].database, on_reply);
}

static void on_step(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    struct outcome outcome = resp_take_outcome(&reply, call->step);
    if (model_verb_has(call->step->verb, VERB_BLOCKS))
        waits_end(call, outcome);
    else
        client_end_step(call, outcome);
}

static struct client_call *call_step(struct client *client, struct step *step, unsigned traits,
                                     reply_handler *on_reply)
{
    select_for(client, step, on_selected);
    struct client_call *call = resp_call_step(client, step, on_reply);
    call->entry = history_add(client->number, traits);
    history_add_step(call->entry, step);
    dataset_note_atomic(call->entry);
    if (model_verb_has(step->verb, VERB_BLOCKS))
        waits_begin(call);
    return call;
}

void commands_run_step(struct client *client, struct step *step, unsigned traits)
{
    /* To hold a bulk's commands to their order would tie all keys together in the search. */
    call_step(client, step, traits & ENTRY_IS_BULK ? traits | ENTRY_KEEPS_KEY_ORDER : COMMAND_TRAITS,
              on_step);
}

static bool publishes(void)
{
    return scenario.listeners && world_one_in(PUBLISH_ODDS);
}

void commands_run_any(struct client *client)
{
    commands_run_step(client, draw_step(dataset_pick_database(client->database)), 0);
    if (publishes())
        commands_run_step(client, messages_draw(), 0);
}

void commands_run_long(struct client *client)
{
    const struct key_range *range = dataset_pick_database(client->database);
    bool reads = world_one_in(3);
    unsigned count =
        reads ? MIN(range->count, LONG_REPLY_BYTES_MAX / (scenario.padding_max + 1)) : range->count;
    struct step *step = dataset_range_step(reads ? VERB_MGET : VERB_MSET, range->first, count);
    for (unsigned i = 0; i < step->value_count; i++)
        step->values[i].number = value_invent().number;
    commands_run_step(client, step, 0);
}

static bool is_refusal(const struct client_call *call, struct bytes reply)
{
    return reply.data[0] == '-' && client_is_refusal(call, resp_take_error(&reply));
}

static void on_queued(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    if (!is_refusal(call, reply))
        resp_take_header(&reply, '+');
}

static void take_queued_outcome(const struct client_call *call, struct bytes *reply, struct step *step)
{
    step->outcome = resp_take_outcome(reply, step);
    step->fate = client_is_refusal(call, (int)step->outcome.status) ? STEP_REFUSED : STEP_ANSWERED;
}

static void on_exec(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    const struct multi *multi = call->context;
    int64_t count = is_refusal(call, reply) ? 0 : resp_take_header(&reply, '*');
    if (count < 0 ? !multi->has_guard : count > 0 && count != multi->count + multi->select_count)
        world_fail("the EXEC of client %u has %d replies", call->client->number, (int)count);
    for (unsigned i = 0; count > 0 && i < multi->count; i++) {
        if (multi->follows_select[i])
            resp_take_header(&reply, '+');
        take_queued_outcome(call, &reply, multi->steps[i]);
    }
    /* The SELECTs of an EXEC last beyond it, unless a WATCH has stopped it. */
    if (count != 0 && multi->select_count > 0 && call->client->last_select == multi->last_select)
        call->client->database = count > 0 ? multi->database_after : multi->database_before;
    world_count(TALLY_SELECTS_IN_EXECS, count > 0 ? multi->select_count : 0);
    world_count(count < 0 ? TALLY_WATCHES_BROKEN : TALLY_EXECS, count != 0);
    history_end(call->entry, count > 0 ? ENTRY_DONE : ENTRY_VOID);
}

static struct client_call *send_multi(struct client *client, struct multi multi)
{
    if (world_one_in(2))
        select_for(client, multi.steps[0], on_selected);
    multi.database_before = client->database;
    multi.follows_select = world_allocate(multi.count * sizeof *multi.follows_select);
    resp_call(client, "MULTI", NULL, on_queued);
    for (unsigned i = 0; i < multi.count; i++) {
        multi.follows_select[i] = select_for(client, multi.steps[i], on_queued);
        multi.select_count += multi.follows_select[i];
        resp_call_step(client, multi.steps[i], on_queued);
    }
    multi.database_after = client->database;
    multi.last_select = client->last_select;
    /* Until the reply comes, nobody knows whether they will run. */
    if (multi.select_count > 0)
        client->database = DATABASE_IN_DOUBT;
    struct client_call *call = resp_call(client, "EXEC", NULL, on_exec);
    call->context = memcpy(world_allocate(sizeof multi), &multi, sizeof multi);
    return call;
}

void commands_read_together(struct client *client, struct step **steps, unsigned count)
{
    select_for(client, steps[0], on_selected);
    send_multi(client, (struct multi){.steps = steps, .count = count});
}

/* The guard counts only once the node has said that it watches. */
static void on_watch(struct client_call *call, int status, struct bytes reply)
{
    on_step(call, status, reply);
    if (call->step->fate == STEP_ANSWERED)
        ((struct step *)call->context)->fate = STEP_UNANSWERED;
}

/* WATCH doesn't promise one moment for several keys, so each gets a command of its own. */
static void add_watch(struct client *client, struct pending_watch *watch)
{
    struct step *step =
        dataset_read_step(VERB_WATCH, dataset_pick_key(dataset_pick_database(client->database)));
    struct step *guard = watch->guards[watch->count++] = dataset_read_step(VERB_STILL_WATCHED, step->keys[0]);
    step->number = guard->number = watch->watcher;
    guard->fate = STEP_REFUSED;
    call_step(client, step, COMMAND_TRAITS, on_watch)->context = guard;
}

/* The model lets keys expire only between entries. */
static struct step *draw_queued_step(const struct key_range *range)
{
    for (;;) {
        struct step *step = draw_step(range);
        if ((step->verb != VERB_SET_UNTIL && step->verb != VERB_EXPIRE) ||
            !dataset.keys[step->keys[0]].may_expire)
            return step;
    }
}

/* A message comes last, so that an entry's first step has a key. */
static void add_queued_steps(struct entry *entry, const struct client *client, const struct key_range *range)
{
    for (uint64_t left = world_between(1, MULTI_STEPS_MAX); left > 0; left--)
        history_add_step(entry, draw_queued_step(range ? range : dataset_pick_database(client->database)));
    if (publishes())
        history_add_step(entry, messages_draw());
}

static void on_script(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    struct entry *entry = call->entry;
    /* It has ended halfway, and its writes so far stay. */
    if (scenario.allocation_failure_odds &&
        strncmp((const char *)reply.data, NO_MEMORY, strlen(NO_MEMORY)) == 0) {
        history_end(entry, ENTRY_UNKNOWN);
        return;
    }
    bool has_run = !is_refusal(call, reply);
    if (has_run && resp_take_header(&reply, '*') != entry->step_count)
        world_fail("the script of client %u has a wrong number of replies", call->client->number);
    for (unsigned i = 0; has_run && i < entry->step_count; i++)
        take_queued_outcome(call, &reply, entry->steps[i]);
    world_count(TALLY_SCRIPTS, has_run);
    history_end(entry, has_run ? ENTRY_DONE : ENTRY_VOID);
}

void commands_run_script(struct client *client)
{
    const struct key_range *range = dataset_pick_database(client->database);
    struct entry *entry = history_add(client->number, COMMAND_TRAITS | ENTRY_IS_SCRIPT);
    add_queued_steps(entry, client, range);
    commands_select(client, dataset.keys[range->first].database);
    resp_call_script(client, entry->steps, entry->step_count, on_script)->entry = entry;
    dataset_note_atomic(entry);
}

void commands_run_multi(struct client *client, struct pending_watch *watch)
{
    if (watch->count == 0 && world_one_in(3)) {
        for (uint64_t left = world_between(1, WATCHED_KEYS_MAX); left > 0; left--)
            add_watch(client, watch);
        return;
    }
    struct entry *entry = history_add(client->number, COMMAND_TRAITS);
    for (unsigned i = 0; i < watch->count; i++)
        history_add_step(entry, watch->guards[i]);
    add_queued_steps(entry, client, NULL);
    unsigned count = entry->step_count - watch->count;
    send_multi(client, (struct multi){entry->steps + watch->count, count, .has_guard = watch->count > 0})
        ->entry = entry;
    dataset_note_atomic(entry);
    watch->count = 0;
}
