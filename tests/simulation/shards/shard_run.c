#include "shard_run.h"

#include "albums.h"
#include "broadcasts.h"
#include "counters.h"
#include "deadlines.h"
#include "flushes.h"
#include "group/mishaps.h"
#include "listings.h"
#include "mover.h"
#include "queues.h"

enum { GROUPS_MAX = 3, MOVES_MIN = 3, MOVES_MAX = 7 };

static struct group_plan plan;

static void draw_plan(void)
{
    plan = (struct group_plan){
        .group_count = world_one_in(4) ? GROUPS_MAX : 2, .copies_min = 1, .is_sharded = true};
    for (unsigned group = 0; group < plan.group_count; group++)
        for (uint64_t left = world_between(1, 2); left > 0; left--)
            plan.groups[plan.machine_count++] = group;
}

/* False if the node has not answered everything. */
static bool audit(unsigned machine, uint64_t *digest)
{
    struct errand auditor = {.reads_backups = machine != mishaps_find_primary(plan.groups[machine])};
    errand_go_to(&auditor, machine);
    bool is_whole = listings_audit(&auditor, digest);
    for (auditor.range = 0; auditor.range < RANGES && is_whole; auditor.range++)
        if (ranges_owner(auditor.range) == plan.groups[machine])
            is_whole = albums_audit(&auditor, digest) && counters_audit(&auditor, digest) &&
                       deadlines_audit(&auditor, digest) && queues_audit(&auditor, digest);
    talk_hang_up(auditor.talk);
    return is_whole;
}

static bool have_the_same_data(void)
{
    uint64_t digests[MACHINES_MAX] = {0};
    for (unsigned i = 0; i < plan.machine_count; i++)
        if (!audit(i, &digests[i]) ||
            (i && plan.groups[i] == plan.groups[i - 1] && digests[i] != digests[i - 1]))
            return false;
    return true;
}

/* Mostly the moves begin when every node has the keys that must never be missed. */
static void settle_in(void)
{
    if (world_one_in(8))
        return;
    mishaps_await(mishaps_are_all_in_sync, "the groups don't form");
    mishaps_await(albums_have_all_begun, "the cluster takes no writes");
    machines_run_for(plan.timeout_ns);
    ranges_note_settled();
}

static void heal(void)
{
    errands_slow_down();
    mishaps_end();
    mishaps_await(mishaps_are_all_in_sync, "a group does not heal");
    mishaps_await(mover_is_all_cleared, "a move stays open, slots stay frozen, or keys stay hidden");
    mishaps_await(mover_moves_calmly, "slots can't move any more");
    errands_call_the_roll();
    mishaps_await(errands_have_all_succeeded, "a client is never served");
    errands_end();
    mishaps_await(errands_are_answered, "a client is never answered");
    mishaps_await(mover_is_all_cleared, "the last move is not cleared away");
    mishaps_await(have_the_same_data, "the nodes of a group differ in their data");
    mishaps_await(broadcasts_reach_all, "a message does not reach all nodes");
}

void shard_run(void)
{
    draw_plan();
    mishaps_begin(&plan);
    ranges_begin(&plan);
    errands_begin(&plan);
    albums_begin();
    counters_begin();
    listings_begin();
    flushes_begin();
    if (world_one_in(2))
        deadlines_begin();
    if (world_one_in(2))
        queues_begin();
    broadcasts_begin(&plan, world_one_in(3));
    mover_begin(&plan);
    settle_in();
    for (uint64_t left = world_between(MOVES_MIN, MOVES_MAX); left > 0; left--)
        mover_move_with_mishaps();
    heal();
}
