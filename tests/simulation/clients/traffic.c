#include "traffic.h"

#include <sys/param.h>

#include "admin.h"
#include "commands.h"
#include "native.h"
#include "scans.h"
#include "transactions.h"
#include "world/drive.h"
#include "world/scenario.h"

#define BACKOFF_NS_MAX (50 * NS_PER_MS)
#define BULK_BYTES_MAX MIB

enum { DEPTH_MAX = 16, PAUSE_ODDS = 10, DISK_CHANGE_ODDS = 40, READ_RUN_MAX = 4, LAST_ACTIONS = 15 };
enum { LOOKS_FOR_AN_ACTION = 2, LOOKS_SAVED_MAX = 40 };

/* It connects anew whenever it has lost its connection. */
struct player {
    struct actor actor;
    struct client *client;
    uint32_t bit;
    bool speaks_resp;
    unsigned depth;
    uint64_t resume_ns, backoff_ns;
    struct pending_watch watch;
};

static unsigned actions_left, looks_left;

static bool can_play(enum role role, bool speaks_resp)
{
    if (role == ROLE_BULK)
        return true;
    if ((role == ROLE_SCHEMA && !scenario.has_tables) ||
        (role == ROLE_CHECKPOINT && scenario.durability == DURABILITY_NONE))
        return false;
    return speaks_resp == (role == ROLE_COMMAND || role == ROLE_MULTI);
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

static void run_step(struct client *client, struct group *group, struct step *step)
{
    (client->speaks_resp ? commands_run_step : native_run_step)(client, group, step);
}

static void write_in_bulk(struct client *client)
{
    struct table *table = client->speaks_resp || world_one_in(2) ? NULL : dataset_pick_table();
    struct group *groups = table ? table->groups : dataset.groups;
    unsigned count = table ? table->group_count : dataset.group_count;
    enum verb verb = !world_one_in(4) ? VERB_WRITE : client->speaks_resp ? VERB_GETDEL : VERB_DELETE;
    for (unsigned i = 0; i < count * GROUP_KEYS && tape_length(&client->socket->sent) < BULK_BYTES_MAX; i++) {
        struct group *group = &groups[i % count];
        struct step *step = dataset_draw_step(group, verb);
        step->keys[0] = i / count;
        if (dataset_has_room(group))
            run_step(client, group, step);
    }
}

/* Query threads get only reads that have no write of their connection before them. */
static void run_single(struct client *client, struct group *group)
{
    if (client->call_count == 0 && world_one_in(3))
        for (uint64_t left = world_between(1, READ_RUN_MAX); left > 0; left--)
            run_step(client, group, dataset_draw_step(group, VERB_READ));
    else if (client->speaks_resp)
        commands_run_any(client, group);
    else
        native_run_step(client, group, native_draw_step(group));
}

static void play(struct player *player, struct group *group)
{
    struct client *client = player->client;
    switch (draw_role(player->speaks_resp)) {
    case ROLE_TRANSACTION:
        /* The model lets keys expire only between entries. */
        if (!group->has_near_deadlines)
            transactions_begin(client, group);
        break;
    case ROLE_SCAN:
        if (group->table)
            scans_begin_any(client, group->table);
        break;
    case ROLE_MULTI:
        commands_run_multi(client, group, &player->watch, player->bit);
        break;
    case ROLE_BULK:
        if (client->speaks_resp && world_one_in(2))
            commands_write_all(client);
        else
            write_in_bulk(client);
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
        run_single(client, group);
    }
}

static void change_free_space(void)
{
    uint64_t left_bytes = world_one_in(3) ? UINT64_MAX : world_scale(4 * MIB);
    world_narrate("the disk is left with %zd bytes", left_bytes);
    drive_leave_free(left_bytes);
}

static void stay_connected(struct player *player)
{
    if (!player->client || player->client->has_left) {
        player->client = client_connect(player->speaks_resp);
        player->watch = (struct pending_watch){0};
    }
}

static void player_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    if (player->client && !player->client->has_left && world_one_in(scenario.vanishing_odds))
        client_vanish(player->client);
    stay_connected(player);
    struct group *group = player->speaks_resp ? dataset_pick_kv_group() : dataset_pick_any_group();
    if (!group) {
        player->backoff_ns = MIN(2 * player->backoff_ns + 10 * NS_PER_US, BACKOFF_NS_MAX);
        player->resume_ns = world_now_ns() + player->backoff_ns;
        return;
    }
    actions_left--;
    looks_left = MIN(looks_left + LOOKS_FOR_AN_ACTION, LOOKS_SAVED_MAX);
    player->backoff_ns = 0;
    play(player, group);
    if (world_one_in(scenario.vanishing_odds))
        client_leave(player->client);
    if (world_one_in(PAUSE_ODDS))
        player->resume_ns = world_now_ns() + world_scale(scenario.pause_ns_max);
    if (scenario.fills_disk && world_one_in(DISK_CHANGE_ODDS))
        change_free_space();
}

static uint64_t player_due_ns(struct actor *actor)
{
    const struct player *player = CONTAINER_OF(actor, struct player, actor);
    bool is_full = player->client && !player->client->has_left && player->client->call_count >= player->depth;
    return actions_left == 0 || is_full ? CLOCK_NEVER : player->resume_ns;
}

/* It reads the keys of one group in turn, each after the last has answered, so it sees half a transaction if
 * anybody can. */
static void onlooker_act(struct actor *actor)
{
    struct player *player = CONTAINER_OF(actor, struct player, actor);
    stay_connected(player);
    looks_left--;
    run_step(player->client, dataset.groups,
             dataset_read_step(VERB_READ, player->client->last_id % GROUP_KEYS));
}

static uint64_t onlooker_due_ns(struct actor *actor)
{
    return looks_left ? player_due_ns(actor) : CLOCK_NEVER;
}

static void add_player(struct player player)
{
    player.speaks_resp = world_one_in(2);
    struct player *kept = memcpy(world_allocate(sizeof player), &player, sizeof player);
    scheduler_add(&kept->actor);
}

void traffic_begin(unsigned actions)
{
    actions_left = actions;
    for (unsigned i = 0; i < scenario.clients; i++)
        add_player((struct player){.actor = {.due_ns = player_due_ns, .act = player_act},
                                   .bit = 1U << i,
                                   .depth = 1 + (unsigned)world_scale(DEPTH_MAX)});
    if (scenario.has_onlooker)
        add_player((struct player){.actor = {.due_ns = onlooker_due_ns, .act = onlooker_act}, .depth = 1});
}

bool traffic_is_near_its_end(void)
{
    return actions_left <= LAST_ACTIONS;
}

void traffic_end(void)
{
    actions_left = 0;
}
