#include "mover.h"

#include <stdio.h>
#include <stdlib.h>

#include "blocks/rep/rep.h"
#include "disk/record.h"
#include "flushes.h"
#include "group/mishaps.h"
#include "group/referee.h"

#define ORDER_AGAIN_NS (10 * NS_PER_MS)
#define HICCUP_NS_MAX (40 * NS_PER_MS)

enum { ORDERS_MAX = 12, TIMEOUTS_OF_PATIENCE = 8 };

enum stage {
    UNRECORDED,
    RECORDED,
    COPYING,
    AMID_A_COLLECTION,
    CATCHING_UP,
    FROZEN,
    SEALED,
    READY,
    PROPOSED,
    ENDED
};

static struct {
    struct group_plan plan;
    unsigned mishap_odds; /* at each stage */

    unsigned from, to, ranges;
    unsigned source, target; /* the primaries, when it was recorded */
    enum stage stage;
} mover;

/* NULL while it is down, or loads. */
static const struct shards *shards_of(unsigned machine)
{
    const struct pipeline *pipeline = machines_pipeline(machine);
    return pipeline ? CONTAINER_OF(pipeline->lasting.rep, struct rep, block)->shards : NULL;
}

static bool has_move(void)
{
    return referee_map() && referee_map()->has_move;
}

static bool has_no_move(void)
{
    return !has_move();
}

/* As a set of ranges. */
static unsigned find_half_copied(void)
{
    const struct shards *source = shards_of(mover.source);
    if (!source || !source->giving.copy.cursor.part_position)
        return 0;
    const struct copy_cursor *cursor = &source->giving.copy.cursor;
    struct bytes keys = bytes_of(cursor->large_keys.data + cursor->large_keys_done,
                                 cursor->large_keys.length - cursor->large_keys_done);
    struct record record;
    return record_take(&keys, &record) ? 1U << ranges_of_key(record.key) : 0;
}

static enum stage find_stage(void)
{
    const struct shards *source = shards_of(mover.source), *target = shards_of(mover.target);
    if (!has_move())
        return ENDED;
    if (source && source->shard.move.may_flip)
        return PROPOSED;
    if (target && target->shard.move.is_frozen)
        return target->shard.move.may_flip ? READY : SEALED;
    if (source && source->shard.move.is_frozen)
        return FROZEN;
    if (find_half_copied())
        return AMID_A_COLLECTION;
    if (source && source->giving.stage >= GIVING_COPIES)
        return source->giving.stage == GIVING_COPIES ? COPYING : CATCHING_UP;
    return RECORDED;
}

static bool has_new_stage(void)
{
    return find_stage() != mover.stage;
}

bool mover_is_amid_a_collection(unsigned range)
{
    return ranges_have(find_half_copied(), range);
}

static unsigned ranges_of(unsigned group)
{
    unsigned ranges = 0;
    for (unsigned range = 0; range < RANGES; range++)
        ranges |= (unsigned)(ranges_owner(range) == group) << range;
    return ranges;
}

static bool has_flipped(void)
{
    return mover.ranges && (ranges_of(mover.to) & mover.ranges) == mover.ranges;
}

/* Going back, or trying again, meets the leftovers of the last move. */
static void choose_move(void)
{
    if (mover.ranges && !world_one_in(3)) {
        if (has_flipped())
            SWAP(mover.from, mover.to);
        return;
    }
    unsigned range = (unsigned)world_below(RANGES), count = mover.plan.group_count;
    mover.from = ranges_owner(range);
    mover.to = (mover.from + (unsigned)world_between(1, count - 1)) % count;
    unsigned others = world_one_in(2) ? 0 : world_one_in(4) ? ALL_RANGES : (unsigned)world_below(ALL_RANGES);
    mover.ranges = (1U << range | others) & ranges_of(mover.from);
}

static void send_order(void)
{
    struct slot_set slots = ranges_slots(mover.ranges);
    char *text = slot_set_format(&slots), operand[128];
    snprintf(operand, sizeof operand, "%u %s", mover.to, text);
    free(text);
    mishaps_order_cluster(mishaps_find_primary(mover.from), BATON_WIRE_CLUSTER_MOVE, operand);
}

/* False if no move has come of it. An order that was long on its way may begin another than this one. */
static bool order_move(void)
{
    if (!referee_map())
        return false;
    choose_move();
    for (unsigned i = 0; i < ORDERS_MAX && !has_move(); i++) {
        send_order();
        machines_run_at_most((ORDER_AGAIN_NS << i) / 8 + ORDER_AGAIN_NS / 2, has_move);
    }
    if (!has_move())
        return false;
    mover.from = referee_map()->move.from;
    mover.to = referee_map()->move.to;
    mover.ranges = ranges_moving();
    mover.source = mishaps_find_primary(mover.from);
    mover.target = mishaps_find_primary(mover.to);
    return true;
}

static unsigned pick_victim(void)
{
    return world_one_in(6) ? errands_pick_machine() : world_one_in(2) ? mover.source : mover.target;
}

static void checkpoint(unsigned machine)
{
    const struct pipeline *pipeline = machines_pipeline(machine);
    world_count(TALLY_SHARD_CHECKPOINTS_IN_MOVES, pipeline && store_count_keys(&pipeline->store, 0).hidden);
    mishaps_order_checkpoint(machine);
}

/* These end no move, but give the clients and the other threads time to get in between. */
static void meddle(void)
{
    if (world_one_in(2))
        machines_stall_part(pick_victim(), (enum node_part)world_below(PART_COUNT),
                            world_scale(HICCUP_NS_MAX));
    if (world_one_in(8))
        checkpoint(pick_victim());
    if (world_one_in(8))
        flushes_send(pick_victim());
}

static void strike(void)
{
    unsigned victim = pick_victim();
    uint64_t ns = mishaps_any_while_ns();
    world_narrate("a mishap at stage %d", mover.stage);
    world_count(TALLY_SHARD_FROZEN_MISHAPS, mover.stage >= FROZEN && mover.stage < ENDED);
    mishaps_cause(victim, ns);
}

/* The group that is left without the slots is slow to give them up, or to delete their keys, as it would be
 * with many. So the next move finds it still at that. */
static void delay_clearing(void)
{
    unsigned group = has_flipped() ? mover.from : mover.to;
    for (unsigned i = 0; i < mover.plan.machine_count; i++)
        if (mover.plan.groups[i] == group && !world_one_in(3))
            machines_stall_part(i, world_one_in(2) ? PART_SUPERVISOR : PART_LDMS,
                                world_below(2 * HICCUP_NS_MAX));
    machines_run_for(world_below(HICCUP_NS_MAX / 2));
}

/* One side gets a new term while a flip is on its way, and the source can't call that off. */
static void outdate_flip(void)
{
    uint64_t timeout_ns = mover.plan.timeout_ns;
    referee_lose_next_flip(world_below(TIMEOUTS_OF_PATIENCE * timeout_ns));
    machines_run_for(world_below(HICCUP_NS_MAX / 4));
    machines_crash(world_one_in(2) ? mover.source : mover.target, world_scale(timeout_ns));
}

static void follow_move(void)
{
    uint64_t end_ns = world_now_ns() + TIMEOUTS_OF_PATIENCE * mover.plan.timeout_ns;
    for (mover.stage = UNRECORDED; mover.stage != ENDED && world_now_ns() < end_ns;) {
        machines_run_at_most(end_ns - world_now_ns(), has_new_stage);
        enum stage stage = find_stage();
        world_count(TALLY_SHARD_THAWS, mover.stage == FROZEN && stage == CATCHING_UP);
        mover.stage = stage;
        errands_hurry(stage == AMID_A_COLLECTION ? find_half_copied() : mover.ranges);
        if (stage == AMID_A_COLLECTION)
            machines_stall_part(mover.source, PART_REP, HICCUP_NS_MAX);
        meddle();
        if (stage == ENDED && !world_one_in(4))
            delay_clearing();
        if (stage == PROPOSED && world_one_in(8))
            outdate_flip();
        if (world_one_in(stage >= FROZEN ? mover.mishap_odds : 2 * mover.mishap_odds)) {
            machines_run_for(world_one_in(2) ? 0 : world_scale(HICCUP_NS_MAX));
            strike();
        }
    }
}

void mover_begin(const struct group_plan *plan)
{
    mover.plan = *plan;
    mover.mishap_odds = (unsigned)world_between(4, 16);
}

void mover_move_with_mishaps(void)
{
    if (world_one_in(10))
        referee_lose_next_flip(world_one_in(2) ? 0 : mishaps_any_while_ns());
    if (order_move()) {
        follow_move();
    } else {
        mover.source = mover.target = errands_pick_machine();
        strike();
    }
    if (world_one_in(3))
        machines_run_for(mishaps_any_while_ns() / 2);
}

bool mover_moves_calmly(void)
{
    if (!order_move())
        return false;
    machines_run_at_most(TIMEOUTS_OF_PATIENCE * mover.plan.timeout_ns, has_no_move);
    return has_flipped();
}

bool mover_is_all_cleared(void)
{
    for (unsigned i = 0; i < mover.plan.machine_count; i++) {
        const struct pipeline *pipeline = machines_pipeline(i);
        if (!shards_of(i) || shards_of(i)->shard.move.part != MOVE_NO_PART ||
            pipeline->sharding->gate.is_frozen || store_count_keys(&pipeline->store, 0).hidden)
            return false;
    }
    return referee_map() && !has_move();
}
