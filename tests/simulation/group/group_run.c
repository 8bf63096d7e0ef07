#include "group_run.h"

#include "callers.h"
#include "mishaps.h"
#include "referee.h"

enum { NODES_MAX = 3, MISHAPS_MAX = 14, TIMEOUTS_FOR_A_TAKEOVER = 5, ORDER_TRIES_MAX = 6 };

static struct group_plan plan;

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

static bool is_forced(void)
{
    return referee_record(0)->forced_ms;
}

/* False if no node has any data to go on with. */
static bool promote_by_force(void)
{
    uint64_t writes = callers_count_writes();
    machines_run_for(TIMEOUTS_FOR_A_TAKEOVER * plan.timeout_ns);
    if (callers_count_writes() != writes)
        world_fail("a node leads that was not in sync");
    if (find_node_with_data() == MACHINES_MAX)
        return false;
    callers_forget();
    /* A node refuses an order as busy while an earlier one is open, such as a switchover that can't end. */
    for (unsigned machine = find_node_with_data(), tries = 0; tries < ORDER_TRIES_MAX && !is_forced();
         tries++) {
        mishaps_order_cluster(machine, BATON_WIRE_CLUSTER_PROMOTE_BY_FORCE, "");
        machines_run_for(NS_PER_SECOND);
    }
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

void group_run(void)
{
    plan = (struct group_plan){.machine_count = (unsigned)world_between(2, NODES_MAX),
                               .group_count = 1,
                               .copies_min = world_one_in(4) ? 2 : 1};
    mishaps_begin(&plan);
    callers_begin(&plan);
    for (uint64_t left = world_between(1, MISHAPS_MAX); left > 0; left--) {
        machines_run_for(mishaps_any_while_ns());
        unsigned machine =
            world_one_in(2) ? mishaps_find_primary(0) : (unsigned)world_below(plan.machine_count);
        mishaps_cause(machine, mishaps_any_while_ns());
    }

    mishaps_end();
    machines_run_for(TIMEOUTS_FOR_A_TAKEOVER * plan.timeout_ns);
    if (!mishaps_have_left_a_copy(0) && !promote_by_force())
        return;
    mishaps_await(mishaps_are_all_in_sync, "the group does not heal");
    callers_on_all_in_sync();
    writes_before = callers_count_writes();
    mishaps_await(has_new_writes, "the group takes no writes");
    callers_end();
    mishaps_await(have_the_same_data, "the nodes differ in their data");
}
