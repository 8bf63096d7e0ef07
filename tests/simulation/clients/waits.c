#include "waits.h"

#include <sys/param.h>

#include "dataset.h"
#include "world/host.h"

struct wait {
    TAILQ_ENTRY(wait) link;
    const struct client_call *call;
    uint64_t seen_blocked_moment, seen_blocked_ns; /* the first time; 0 before */
    const struct client_call *passed_by;           /* a later one that has been served from one of its keys */
};

/* In the order of their calls. Those that got no reply stay until the next check. */
static TAILQ_HEAD(, wait) waits = TAILQ_HEAD_INITIALIZER(waits);

void waits_begin(struct client_call *call)
{
    struct wait *wait = call->context = world_allocate(sizeof *wait);
    wait->call = call;
    TAILQ_INSERT_TAIL(&waits, wait, link);
    if (call->step->timeout_ms == 0)
        client_expect_no_reply(call);
}

static unsigned awaited_key_count(const struct step *step)
{
    return model_verb_has(step->verb, VERB_HAS_TARGET) ? 1 : step->key_count;
}

static bool competes_for(const struct step *step, const struct step *served)
{
    if (model_verb_kind(step->verb) != model_verb_kind(served->verb) || step->verb == VERB_XREAD ||
        served->verb == VERB_XREAD)
        return false;
    for (unsigned i = 0; i < awaited_key_count(step); i++)
        if (step->keys[i] == served->keys[served->outcome.number])
            return true;
    return false;
}

static bool awaits_one_key(const struct step *step)
{
    for (unsigned i = 1; i < awaited_key_count(step); i++)
        if (step->keys[i] != step->keys[0])
            return false;
    return true;
}

/* One that was surely behind it in a key's queue has been served from that key. As in Redis, a client whose
 * turn has come on another key runs its whole command again, and may then take from this one. */
static void note_passed(const struct wait *served)
{
    if (!awaits_one_key(served->call->step))
        return;
    struct wait *wait;
    TAILQ_FOREACH (wait, &waits, link)
        if (wait->seen_blocked_moment && wait->seen_blocked_moment < served->call->entry->called &&
            competes_for(wait->call->step, served->call->step))
            wait->passed_by = served->call;
}

static void note_in_vain(const struct client_call *call)
{
    struct client *client = call->client;
    bool is_early =
        call->may_wait_for_ever || world_now_ns() - call->called_ns < call->step->timeout_ms * NS_PER_MS;
    if (client->has_left) {
        client->wait = MAX(client->wait, is_early ? WAIT_ABANDONED : WAIT_MAYBE_ABANDONED);
    } else if (!host_is_ending()) {
        world_count(TALLY_BLOCK_TIMEOUTS, 1);
        if (is_early)
            world_fail("call %u of client %u timed out too early", call->id, client->number);
    }
}

void waits_end(struct client_call *call, struct outcome outcome)
{
    struct wait *wait = call->context;
    TAILQ_REMOVE(&waits, wait, link);
    bool is_in_vain = outcome.status == BATON_NO_SUCH_ROW;
    /* Behind an abandoned wait, the node answers as at a timeout, with no look at the keys. */
    if (is_in_vain && call->client->wait != WAIT_NOT_ABANDONED)
        history_end(call->entry, ENTRY_VOID);
    else
        client_end_step(call, outcome);
    if (is_in_vain)
        note_in_vain(call);
    if (outcome.status != BATON_OK)
        return;
    if (call->client->wait == WAIT_ABANDONED)
        world_fail("client %u hung up while it waited, and its call %u was still served",
                   call->client->number, call->id);
    if (wait->seen_blocked_moment) {
        world_count(TALLY_WOKEN, 1);
        note_passed(wait);
    }
}

/* If a client has several open, there is no telling which one the node has blocked. */
static bool is_blocked(const struct wait *wait)
{
    const struct client *client = wait->call->client;
    const struct wait *other;
    TAILQ_FOREACH (other, &waits, link)
        if (other != wait && other->call->client == client)
            return false;
    return host_has_blocked(client->socket->number);
}

/* The node learns that a stream has expired only when it sweeps. */
static void claim_nothing_to_take(const struct step *blocked)
{
    if (blocked->verb == VERB_XREADGROUP && dataset.keys[blocked->keys[0]].may_expire)
        return;
    struct step *step = model_create_step(VERB_STILL_BLOCKED, awaited_key_count(blocked));
    step->keys = blocked->keys;
    step->field = blocked->verb;
    step->number = blocked->number;
    step->fate = STEP_ANSWERED;
    struct entry *entry = history_add(0, ENTRY_IS_GLIMPSE);
    history_add_step(entry, step);
    history_end(entry, ENTRY_DONE);
}

static void check_blocked(struct wait *wait)
{
    const struct client_call *call = wait->call;
    const struct client *client = call->client;
    if (!wait->seen_blocked_moment) {
        wait->seen_blocked_moment = world_moment();
        wait->seen_blocked_ns = world_now_ns();
    }
    if (client->socket->is_reset || client->socket->is_shut_down)
        world_fail("client %u has gone, and is still blocked", client->number);
    if (!call->may_wait_for_ever &&
        world_now_ns() - wait->seen_blocked_ns > call->step->timeout_ms * NS_PER_MS)
        world_fail("call %u of client %u is still blocked after its timeout", call->id, client->number);
    if (wait->passed_by)
        world_fail("call %u of client %u is still blocked, though client %u came later and was served",
                   call->id, client->number, wait->passed_by->client->number);
    claim_nothing_to_take(call->step);
}

void waits_check(void)
{
    for (struct wait *wait = TAILQ_FIRST(&waits); wait; wait = TAILQ_NEXT(wait, link))
        if (wait->call->entry->fate != ENTRY_OPEN)
            TAILQ_REMOVE(&waits, wait, link);
    struct wait *wait;
    TAILQ_FOREACH (wait, &waits, link)
        if (is_blocked(wait))
            check_blocked(wait);
}
