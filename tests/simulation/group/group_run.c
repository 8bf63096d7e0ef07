#include "group_run.h"

#include <inttypes.h>

#include "callers.h"
#include "referee.h"
#include "world/scenario.h"
#include "world/scheduler.h"

enum { MISHAPS_MAX = 14, TIMEOUTS_OF_A_MISHAP_MAX = 4, TIMEOUTS_TO_HEAL = 150, TIMEOUTS_FOR_LATE_SWAPS = 5 };

static struct group_plan plan;

static unsigned any_machine(void)
{
    return (unsigned)world_below(plan.machine_count);
}

/* Any, if there is none. */
static unsigned primary_machine(void)
{
    for (unsigned i = 0; referee_record() && i < plan.machine_count; i++)
        if (machines_disk_id(i) == referee_record()->primary_disk)
            return i;
    return any_machine();
}

static uint64_t any_while_ns(void)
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

static void order_cluster(unsigned machine, enum baton_wire_cluster_verb verb)
{
    world_narrate("node %u gets the order %d", machine, verb);
    callers_order(machine, BATON_WIRE_CLUSTER, bytes_of(&(uint8_t){verb}, 1), bytes_of_string(""));
}

static void cause_a_mishap(void)
{
    unsigned machine = world_one_in(2) ? primary_machine() : any_machine();
    uint64_t ns = any_while_ns();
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
            machines_crash(i, any_while_ns());
        break;
    case 4:
        machines_stop(machine, ns);
        break;
    case 5:
        machines_change_disk(machine, ns);
        break;
    case 6:
        machines_pause(machine, ns);
        break;
    case 7:
        machines_stall_disk(machine, 2 * ns);
        break;
    case 8:
        order_cluster(primary_machine(), BATON_WIRE_CLUSTER_SWITCHOVER);
        break;
    case 9:
        callers_order(machine, BATON_WIRE_RESHAPE, bytes_of_string(""), bytes_of_string(scenario_layout(1)));
        break;
    case 10:
        referee_cut(machine, ns);
        break;
    default:
        cut_off(machine, ns);
    }
}

static bool are_all_in_sync(void)
{
    for (unsigned i = 0; i < plan.machine_count; i++) {
        const struct pipeline *pipeline = machines_pipeline(i);
        if (!pipeline || !atomic_load(&pipeline->membership->is_settled) ||
            !group_record_is_in_sync(referee_record(), machines_disk_id(i)))
            return false;
    }
    return true;
}

static bool has_a_copy_left(void)
{
    for (unsigned i = 0; i < plan.machine_count; i++)
        if (!referee_record() || group_record_is_in_sync(referee_record(), machines_disk_id(i)))
            return true;
    return false;
}

static void await(bool (*is_done)(void), const char *what)
{
    for (unsigned i = 0; !is_done(); i++) {
        if (i == 4 * TIMEOUTS_TO_HEAL)
            world_fail("%s", what);
        machines_run_for(plan.timeout_ns / 4);
    }
}

/* MACHINES_MAX if there is none. */
static unsigned find_node_with_data(void)
{
    for (unsigned i = 0; i < plan.machine_count; i++) {
        const struct pipeline *pipeline = machines_pipeline(i);
        if (pipeline && atomic_load(&pipeline->durability.epochs.open) > 1)
            return i;
    }
    return MACHINES_MAX;
}

/* False if no node has any data to go on with. */
static bool promote_by_force(void)
{
    uint64_t writes = callers_count_writes();
    machines_run_for(TIMEOUTS_FOR_LATE_SWAPS * plan.timeout_ns);
    if (callers_count_writes() != writes)
        world_fail("a node leads that was not in sync");
    if (find_node_with_data() == MACHINES_MAX)
        return false;
    callers_forget();
    order_cluster(find_node_with_data(), BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE);
    return true;
}

static uint64_t writes_before;

static bool has_new_writes(void)
{
    return callers_count_writes() > writes_before + 3;
}

static bool have_the_same_data(void)
{
    struct bytes first = callers_read_all(0);
    for (unsigned i = 1; i < plan.machine_count && first.length; i++)
        if (!bytes_equal(first, callers_read_all(i)))
            return false;
    return first.length;
}

static void do_nothing(void)
{
}

void group_run(void)
{
    scenario.ldms_min = 1;
    scenario.compaction_odds = 200;
    plan = (struct group_plan){.machine_count = (unsigned)world_between(2, MACHINES_MAX),
                               .copies_min = world_one_in(4) ? 2 : 1,
                               .timeout_ns = world_between(200, 600) * NS_PER_MS,
                               .preemption_odds = world_one_in(2) ? 50 : 0};
    scheduler_reset(do_nothing);
    wires_begin(world_one_in(3) ? 16 * KIB : MIB, world_one_in(3) ? 20 * NS_PER_MS : NS_PER_MS);
    referee_begin(plan.timeout_ns, world_one_in(2) ? 4 : 40);
    machines_begin(&plan);
    callers_begin(&plan);
    for (uint64_t left = world_between(1, MISHAPS_MAX); left > 0; left--) {
        machines_run_for(any_while_ns());
        cause_a_mishap();
    }

    world_narrate("the mishaps end");
    referee_calm_down();
    machines_run_for(plan.timeout_ns);
    machines_calm_down();
    machines_run_for((TIMEOUTS_OF_A_MISHAP_MAX + TIMEOUTS_FOR_LATE_SWAPS) * plan.timeout_ns);
    if (!has_a_copy_left() && !promote_by_force())
        return;
    await(are_all_in_sync, "the group does not heal");
    writes_before = callers_count_writes();
    await(has_new_writes, "the group takes no writes");
    callers_end();
    await(have_the_same_data, "the nodes differ in their data");
}
