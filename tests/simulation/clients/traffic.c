#include "traffic.h"

#include <limits.h>
#include <sys/param.h>

#include "admin.h"
#include "collections.h"
#include "commands.h"
#include "dataset.h"
#include "messages.h"
#include "native.h"
#include "onlooker.h"
#include "registry.h"
#include "scans.h"
#include "transactions.h"
#include "world/drive.h"
#include "world/host.h"
#include "world/scenario.h"

#define BACKOFF_NS_MAX (50 * NS_PER_MS)
#define CALM_NS_MAX (10 * NS_PER_MS)
#define BULK_BYTES_MAX MIB

enum { DEPTH_MAX = 16, PAUSE_ODDS = 10, DISK_CHANGE_ODDS = 40, READ_RUN_MAX = 4, LAST_ACTIONS = 15 };
enum { LOOKS_FOR_AN_ACTION = 2, LOOKS_SAVED_MAX = 40, PIPELINE_MAX = 40, COMMANDS_FOR_AN_ACTION = 4 };
enum { REGISTRAR_CLIENT_NUMBER_MAX = 100 };
enum { REGISTRARS = 3, REGISTRATIONS_FOR_AN_ACTION = 3, REGISTRATIONS_SAVED_MAX = 20 };
enum { WAITER_PATIENCE_ACTIONS = 30, CALM_ODDS = 4, LISTENER_REST_ACTIONS = 12 };
/* These bound the work of the search for an order. The second is for each start. */
enum { TANGLE_MAX = 1000, TANGLE_WITH_COLLECTIONS_MAX = 200, BULK_KEYS_MAX = 2000 };

/* It connects anew whenever it has lost its connection. */
struct player {
    struct actor actor;
    struct client *client;
    bool speaks_resp;
    unsigned depth;
    unsigned last_actions_left; /* when a waiter or a listener last acted */
    uint64_t resume_ns, backoff_ns;
    struct pending_watch watch;
};

static unsigned actions_left, looks_left, registrations_left, bulk_keys_left;
static uint64_t calm_until_ns; /* no player acts before this */

static bool can_play(enum role role, bool speaks_resp)
{
    if (role == ROLE_BULK)
        return true;
    if ((role == ROLE_SCHEMA && !scenario.has_tables) ||
        (role == ROLE_CHECKPOINT && scenario.durability == DURABILITY_NONE))
        return false;
    return speaks_resp == (role == ROLE_COMMAND || role == ROLE_MULTI || role == ROLE_PIPELINE);
}

static enum role draw_role(bool speaks_resp)
{
    enum role chosen = speaks_resp ? ROLE_COMMAND : ROLE_SINGLE;
    unsigned total_weight = 1;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        unsigned weight = can_play(role, speaks_resp) ? scenario.role_weights[role] : 0;
        if (world_below(total_weight += weight) < weight)
            chosen = role;
    }
    return chosen;
}

static bool has_room(void)
{
    return history_tangle() < (scenario.collection_keys ? TANGLE_WITH_COLLECTIONS_MAX : TANGLE_MAX);
}

static void run_step(struct client *client, struct step *step, unsigned traits)
{
    (client->speaks_resp ? commands_run_step : native_run_step)(client, step, traits);
}

static void write_in_bulk(struct client *client, const struct key_range *range)
{
    enum verb verb = !world_one_in(4) ? VERB_WRITE : client->speaks_resp ? VERB_GETDEL : VERB_DELETE;
    for (unsigned i = 0; i < range->count && tape_length(&client->socket->sent) < BULK_BYTES_MAX; i++)
        run_step(client, dataset_draw_step(verb, range->first + i), ENTRY_IS_BULK);
}

static void run_bulk(struct client *client)
{
    struct table *table = client->speaks_resp || world_one_in(2) ? NULL : dataset_pick_table();
    const struct key_range *range = table ? &table->rows : &dataset.databases[0];
    if (range->count > bulk_keys_left || history_open_bulk_count() > range->count)
        return;
    bulk_keys_left -= range->count;
    if (client->speaks_resp && world_one_in(2))
        commands_run_long(client);
    else
        write_in_bulk(client, range);
}

static void run_together(struct player *player)
{
    if (scenario.has_scripts && world_one_in(2))
        commands_run_script(player->client);
    else
        commands_run_multi(player->client, &player->watch);
}

/* It is all written at once, so the node can read it as one batch. */
static void run_pipeline(struct player *player)
{
    unsigned length = (unsigned)world_between(2, world_one_in(3) ? PIPELINE_MAX : PIPELINE_MAX / 4), sent = 0;
    for (; sent < length && has_room() && tape_length(&player->client->socket->sent) < BULK_BYTES_MAX;
         sent++) {
        if (scenario.role_weights[ROLE_MULTI] && world_one_in(6))
            run_together(player);
        else
            commands_run_any(player->client);
    }
    actions_left -= MIN(actions_left, sent / COMMANDS_FOR_AN_ACTION);
    world_count(TALLY_DEEP_PIPELINES, sent > DEPTH_MAX && host_one_ldm_since() == UINT64_MAX);
}

static unsigned pick_key(const struct client *client)
{
    return client->speaks_resp ? dataset_pick_key(dataset_pick_database(client->database))
                               : dataset_pick_native_key();
}

/* Query threads get only reads that have no write of their connection before them. */
static void run_single(struct client *client)
{
    if (client->call_count == 0 && world_one_in(3))
        for (uint64_t left = world_between(1, READ_RUN_MAX); left > 0; left--)
            run_step(client, dataset_read_step(VERB_READ, pick_key(client)), 0);
    else if (client->speaks_resp)
        commands_run_any(client);
    else
        native_run_step(client, native_draw_step(pick_key(client)), 0);
}

static void run_scan(struct client *client)
{
    struct table *table = dataset_pick_table();
    if (table)
        scans_begin_any(client, table);
}

static void play(struct player *player)
{
    struct client *client = player->client;
    switch (draw_role(player->speaks_resp)) {
    case ROLE_TRANSACTION:
        transactions_begin(client);
        break;
    case ROLE_SCAN:
        run_scan(client);
        break;
    case ROLE_MULTI:
        run_together(player);
        break;
    case ROLE_PIPELINE:
        run_pipeline(player);
        break;
    case ROLE_BULK:
        run_bulk(client);
        break;
    case ROLE_SCHEMA:
        admin_change_schema(client);
        break;
    case ROLE_RESHAPE:
        admin_reshape(client);
        break;
    case ROLE_CHECKPOINT:
        admin_checkpoint(client);
        break;
    default:
        run_single(client);
    }
}

static void change_free_space(void)
{
    uint64_t left_bytes = world_one_in(3) ? UINT64_MAX : world_scale(4 * MIB);
    world_narrate("the disk is left with %zd bytes", left_bytes);
    drive_leave_free(host_drive(), left_bytes);
}

static void stay_connected(struct player *player)
{
    if (!player->client || player->client->has_left) {
        player->client = client_connect(player->speaks_resp);
        player->watch.count = 0;
    }
}

static void maybe_reconnect(struct player *player)
{
    if (player->client && !player->client->has_left && world_one_in(scenario.vanishing_odds))
        client_vanish(player->client);
    stay_connected(player);
}

static void player_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    maybe_reconnect(player);
    if (!has_room()) {
        player->backoff_ns = MIN(2 * player->backoff_ns + 10 * NS_PER_US, BACKOFF_NS_MAX);
        player->resume_ns = world_now_ns() + player->backoff_ns;
        return;
    }
    actions_left--;
    looks_left = MIN(looks_left + LOOKS_FOR_AN_ACTION, LOOKS_SAVED_MAX);
    registrations_left += REGISTRATIONS_FOR_AN_ACTION;
    player->backoff_ns = 0;
    play(player);
    if (world_one_in(scenario.vanishing_odds))
        client_leave(player->client);
    if (world_one_in(PAUSE_ODDS))
        player->resume_ns = world_now_ns() + world_scale(scenario.pause_ns_max);
    if (scenario.fills_disk && world_one_in(DISK_CHANGE_ODDS))
        change_free_space();
    /* Blocked clients are checked only when the node has nothing to do. */
    if (scenario.waiters && world_one_in(CALM_ODDS))
        calm_until_ns = world_now_ns() + world_below(CALM_NS_MAX);
}

static uint64_t player_due_ns(struct actor *actor)
{
    const struct player *player = CONTAINER_OF(actor, struct player, actor);
    bool is_full = player->client && !player->client->has_left && player->client->call_count >= player->depth;
    return actions_left == 0 || is_full ? CLOCK_NEVER : MAX(player->resume_ns, calm_until_ns);
}

static void onlooker_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    stay_connected(player);
    looks_left--;
    onlooker_look(player->client);
}

static uint64_t onlooker_due_ns(struct actor *actor)
{
    return looks_left ? player_due_ns(actor) : CLOCK_NEVER;
}

/* It leaves the last connections to the others. */
static void registrar_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    registrations_left--;
    if (player->client && player->client->has_left && player->client->number > REGISTRAR_CLIENT_NUMBER_MAX)
        return;
    (world_one_in(REGISTRATIONS_FOR_AN_ACTION) ? maybe_reconnect : stay_connected)(player);
    registry_act(player->client);
}

static uint64_t registrar_due_ns(struct actor *actor)
{
    return registrations_left ? player_due_ns(actor) : CLOCK_NEVER;
}

/* The others would mostly be done before a registrar's long transactions are. */
static uint64_t ordinary_due_ns(struct actor *actor)
{
    return scenario.has_registry && registrations_left > REGISTRATIONS_SAVED_MAX ? CLOCK_NEVER
                                                                                 : player_due_ns(actor);
}

static void wait_for_work(struct client *client)
{
    struct step *step = collections_draw_wait(dataset_pick_database(client->database));
    if (step->verb == VERB_XREADGROUP)
        commands_run_step(client, dataset_read_step(VERB_XGROUP_CREATE, step->keys[0]), 0);
    commands_run_step(client, step, 0);
}

/* Behind a wait that it abandons, a blocking command must take nothing, even if it could. */
static void hang_up(struct client *client)
{
    if (world_one_in(2)) {
        struct step *step = collections_draw_wait(dataset_pick_database(client->database));
        commands_run_step(client, collections_draw_feed(step), 0);
        commands_run_step(client, step, 0);
    }
    client_leave(client);
}

/* It mostly waits without a timeout. If that takes long, it gives up and goes. */
static void waiter_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    player->last_actions_left = actions_left;
    stay_connected(player);
    if (player->client->call_count == 0)
        wait_for_work(player->client);
    else
        (world_one_in(2) ? client_vanish : hang_up)(player->client);
}

/* The others' actions set the pace of waiters and listeners. */
static uint64_t due_after(const struct player *player, unsigned actions)
{
    return actions_left > 0 && actions_left + actions <= player->last_actions_left ? 0 : CLOCK_NEVER;
}

static uint64_t waiter_due_ns(struct actor *actor)
{
    const struct player *player = CONTAINER_OF(actor, struct player, actor);
    bool waits = player->client && !player->client->has_left && player->client->call_count > 0;
    return due_after(player, waits ? WAITER_PATIENCE_ACTIONS : 1);
}

static void listener_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    player->last_actions_left = actions_left;
    maybe_reconnect(player);
    messages_change_subscriptions(player->client);
}

static uint64_t listener_due_ns(struct actor *actor)
{
    return due_after(CONTAINER_OF(actor, struct player, actor), LISTENER_REST_ACTIONS);
}

static struct table *table_of_latest_write(void)
{
    const struct entry *entry = dataset.latest_atomic_write;
    for (unsigned i = 0; entry && entry->fate == ENTRY_OPEN && i < entry->step_count; i++) {
        const struct step *step = entry->steps[i];
        struct table *table =
            model_verb_has(step->verb, VERB_WRITES) ? dataset.keys[step->keys[0]].table : NULL;
        if (table && table->exists.state == FACT_TRUE)
            return table;
    }
    return NULL;
}

/* It drops a table under a commit that some ldm has yet to serve. Mostly a crash then keeps the commit's
 * epoch, and loses the drop's. */
static void dropper_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    stay_connected(player);
    admin_drop_table(player->client, table_of_latest_write());
    if (!world_one_in(4))
        host_lose_open_epoch();
    world_count(TALLY_DROPS_UNDER_COMMITS, 1);
}

static uint64_t dropper_due_ns(struct actor *actor)
{
    return table_of_latest_write() && host_has_late_commit() ? player_due_ns(actor) : CLOCK_NEVER;
}

static void add_player(struct player player)
{
    struct player *kept = memcpy(world_allocate(sizeof player), &player, sizeof player);
    scheduler_add(&kept->actor);
}

static void add_bystanders(unsigned count, struct actor actor)
{
    for (unsigned i = 0; i < count; i++)
        add_player((struct player){.actor = actor, .speaks_resp = true, .last_actions_left = UINT_MAX});
}

void traffic_begin(unsigned actions)
{
    actions_left = actions;
    bulk_keys_left = BULK_KEYS_MAX;
    for (unsigned i = 0; i < scenario.clients; i++)
        add_player((struct player){.actor = {.due_ns = ordinary_due_ns, .act = player_act},
                                   .speaks_resp = i < scenario.resp_clients,
                                   .watch = {.watcher = 1U << i},
                                   .depth = 1 + (unsigned)world_scale(DEPTH_MAX)});
    add_bystanders(collections_can_block() ? scenario.waiters : 0,
                   (struct actor){.due_ns = waiter_due_ns, .act = waiter_act});
    add_bystanders(scenario.listeners, (struct actor){.due_ns = listener_due_ns, .act = listener_act});
    if (scenario.has_onlooker)
        add_player((struct player){.actor = {.due_ns = onlooker_due_ns, .act = onlooker_act},
                                   .speaks_resp = world_one_in(2),
                                   .depth = 1});
    for (unsigned i = 0; scenario.has_registry && i < REGISTRARS; i++)
        add_player((struct player){.actor = {.due_ns = registrar_due_ns, .act = registrar_act},
                                   .depth = 1 + (unsigned)world_scale(DEPTH_MAX)});
    if (scenario.has_dropper)
        add_player((struct player){.actor = {.due_ns = dropper_due_ns, .act = dropper_act}, .depth = 1});
}

bool traffic_is_near_its_end(void)
{
    return actions_left <= LAST_ACTIONS;
}

void traffic_end(void)
{
    actions_left = 0;
}
