#include "expiry.h"

#include "commands.h"
#include "dataset.h"
#include "events.h"
#include "resp.h"
#include "world/host.h"

/* The node sweeps every 100 ms, so either it or a reader may be the first to meet the key. */
#define STALL_NS NS_PER_SECOND
#define PAUSE_NS_MAX (200 * NS_PER_MS)

enum { LIFETIME_MS = 300, READERS = 2 };

static bool has_shown;

static bool is_shown(void)
{
    return has_shown;
}

static void on_event(struct client *client, struct bytes pattern, struct bytes channel, struct bytes name)
{
    (void)client, (void)pattern, (void)channel;
    has_shown |= bytes_equal(name, bytes_of_string("expired"));
}

static void on_gone(struct client_call *call, int status, struct bytes reply)
{
    (void)status;
    struct outcome outcome = resp_take_outcome(&reply, call->step);
    if (outcome.status != (call->step->verb == VERB_READ ? BATON_NO_SUCH_ROW : BATON_OK) ||
        outcome.number > 0)
        world_fail("k%u has outlasted its deadline", call->step->keys[0]);
    has_shown = true;
}

void expiry_show_one(void)
{
    static const enum verb reads[] = {VERB_READ, VERB_EXISTS, VERB_EXPIRETIME};
    unsigned key = dataset_pick_key(&dataset.databases[0]);
    dataset.keys[key].may_expire = true;
    if (world_one_in(3))
        events_subscribe(on_event);
    struct step *write = dataset_draw_step(VERB_SET_UNTIL, key);
    write->number = world_unix_ms() + LIFETIME_MS;
    commands_run_step(client_connect(true), write, 0);
    clients_await(clients_are_answered);
    if (write->fate != STEP_ANSWERED)
        return;
    host_stall_disk(STALL_NS);
    scheduler_run_for((LIFETIME_MS + 1) * NS_PER_MS + world_scale(PAUSE_NS_MAX));
    for (unsigned i = 0; i < READERS && !has_shown; i++)
        resp_call_step(client_connect(true), dataset_read_step(WORLD_PICK(reads), key), on_gone);
    clients_await(is_shown);
    world_count(TALLY_CRASHES_AT_EXPIRIES, 1);
}
