#include "mishaps.h"

#include <inttypes.h>

#include "referee.h"
#include "talk.h"
#include "world/scenario.h"
#include "world/scheduler.h"

enum { TIMEOUTS_OF_A_MISHAP_MAX = 4, TIMEOUTS_TO_HEAL = 150 };

static struct group_plan plan;

static void do_nothing(void)
{
}

void mishaps_begin(struct group_plan *drawn)
{
    scenario.ldms_min = 1;
    scenario.compaction_odds = 200;
    drawn->timeout_ns = world_between(200, 600) * NS_PER_MS;
    drawn->preemption_odds = world_one_in(2) ? 50 : 0;
    plan = *drawn;
    scheduler_reset(do_nothing);
    wires_begin(world_one_in(3) ? 16 * KIB : MIB, world_one_in(3) ? 20 * NS_PER_MS : NS_PER_MS);
    referee_begin(&plan, world_one_in(2) ? 4 : 40);
    machines_begin(&plan);
}

unsigned mishaps_find_primary(unsigned group)
{
    const struct group_record *record = referee_record(group);
    for (unsigned i = 0; record && i < plan.machine_count; i++)
        if (machines_disk_id(i) == record->primary_disk)
            return i;
    for (;;) {
        unsigned machine = (unsigned)world_below(plan.machine_count);
        if (plan.groups[machine] == group)
            return machine;
    }
}

uint64_t mishaps_any_while_ns(void)
{
    return world_one_in(4) ? world_scale(plan.timeout_ns)
                           : world_below(TIMEOUTS_OF_A_MISHAP_MAX * plan.timeout_ns);
}

static void cut_off(unsigned machine, uint64_t ns)
{
    bool is_total = world_one_in(2);
    world_narrate("machine %u is %s cut off for %" PRIu64 " ms", machine, is_total ? "wholly" : "partly",
                  ns / NS_PER_MS);
    for (unsigned other = 0; other < plan.machine_count; other++) {
        if (is_total || world_one_in(2))
            wires_cut(machine, other, ns);
        if (is_total || world_one_in(2))
            wires_cut(other, machine, ns);
    }
    if (is_total || world_one_in(2))
        referee_cut(machine, ns);
}

static void order(unsigned machine, enum baton_wire_opcode opcode, struct bytes key, const char *value)
{
    struct talk talk = {0};
    talk_dial_native(&talk, machine);
    talk_say_native(&talk, (struct baton_wire_request){.opcode = opcode}, key, bytes_of_string(value));
    talk_hang_up(&talk);
}

void mishaps_order_cluster(unsigned machine, enum baton_wire_cluster_verb verb, const char *operand)
{
    world_narrate("node %u gets the order %d %s", machine, verb, operand);
    order(machine, BATON_WIRE_CLUSTER, bytes_of(&(uint8_t){verb}, 1), operand);
}

void mishaps_order_checkpoint(unsigned machine)
{
    world_narrate("node %u is asked for a checkpoint", machine);
    order(machine, BATON_WIRE_CHECKPOINT, bytes_of_string(""), "");
}

static bool is_in_sync(unsigned machine, uint64_t disk_id)
{
    const struct group_record *record = referee_record(plan.groups[machine]);
    return record && group_record_is_in_sync(record, disk_id);
}

static bool has_copy_elsewhere(unsigned machine)
{
    for (unsigned i = 0; i < plan.machine_count; i++)
        if (i != machine && plan.groups[i] == plan.groups[machine] && is_in_sync(i, machines_disk_id(i)))
            return true;
    return false;
}

/* A sharded run loses no data. A swap that is on its way may still make this disk the only copy, and then
 * mishaps_end() brings it back. */
static bool may_lose_disk(unsigned machine)
{
    return !plan.is_sharded ||
           (has_copy_elsewhere(machine) && !is_in_sync(machine, machines_spare_disk_id(machine)));
}

void mishaps_cause(unsigned machine, uint64_t ns)
{
    switch (world_below(14)) {
    case 0:
        machines_crash(machine, ns);
        break;
    case 1:
    case 2:
        machines_crash_at_the_disk(machine, ns);
        break;
    case 3:
        for (unsigned i = 0; i < plan.machine_count; i++)
            if (plan.groups[i] == plan.groups[machine])
                machines_crash(i, mishaps_any_while_ns());
        break;
    case 4:
        machines_stop(machine, ns);
        break;
    case 5:
        (may_lose_disk(machine) ? machines_change_disk : machines_crash)(machine, ns);
        break;
    case 6:
        machines_pause(machine, ns);
        break;
    case 7:
        machines_stall_disk(machine, 2 * ns);
        break;
    case 8:
        mishaps_order_cluster(mishaps_find_primary(plan.groups[machine]), BATON_WIRE_CLUSTER_SWITCHOVER, "");
        break;
    case 9:
        order(machine, BATON_WIRE_RESHAPE, bytes_of_string(""), scenario_layout(1));
        break;
    case 10:
        referee_cut(machine, ns);
        break;
    default:
        cut_off(machine, ns);
    }
}

bool mishaps_are_all_in_sync(void)
{
    for (unsigned i = 0; i < plan.machine_count; i++) {
        const struct pipeline *pipeline = machines_pipeline(i);
        if (!pipeline || !atomic_load(&pipeline->membership->is_settled) ||
            !is_in_sync(i, machines_disk_id(i)))
            return false;
    }
    return true;
}

bool mishaps_have_left_a_copy(unsigned group)
{
    for (unsigned i = 0; i < plan.machine_count; i++)
        if (plan.groups[i] == group && is_in_sync(i, machines_disk_id(i)))
            return true;
    return !referee_record(group);
}

void mishaps_end(void)
{
    world_narrate("the mishaps end");
    referee_calm_down();
    machines_run_for(plan.timeout_ns);
    machines_calm_down();
    machines_run_for(TIMEOUTS_OF_A_MISHAP_MAX * plan.timeout_ns);
    while (!referee_is_at_rest())
        machines_run_for(plan.timeout_ns);
    for (unsigned i = 0; plan.is_sharded && i < plan.machine_count; i++)
        if (!mishaps_have_left_a_copy(plan.groups[i]) && is_in_sync(i, machines_spare_disk_id(i)))
            machines_take_spare_disk(i, 0);
}

void mishaps_await(bool (*is_done)(void), const char *what)
{
    for (unsigned i = 0; !is_done(); i++) {
        if (i == 4 * TIMEOUTS_TO_HEAL)
            world_fail("%s", what);
        machines_run_for(plan.timeout_ns / 4);
    }
}
