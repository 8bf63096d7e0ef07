#include "run.h"

#include "clients/admin.h"
#include "clients/audit.h"
#include "clients/dataset.h"
#include "clients/events.h"
#include "clients/expiry.h"
#include "clients/messages.h"
#include "clients/registry.h"
#include "clients/traffic.h"
#include "clients/waits.h"
#include "group/group_run.h"
#include "shards/shard_run.h"
#include "world/compactor.h"
#include "world/host.h"
#include "world/leaks.h"
#include "world/scenario.h"

/* Long enough for every timer of an idle node to have run. */
#define LULL_NS (3 * NS_PER_SECOND)
#define LAST_MOMENTS_NS_MAX (500 * NS_PER_US)

enum { RECOVERY_CRASH_ODDS = 6, WORK_CRASH_ODDS = 40 };

static bool may_have_lost_writes;

static void recover_and_audit(void)
{
    host_await_recovery();
    host_end_faults();
    audit_run(may_have_lost_writes);
    may_have_lost_writes = scenario.durability == DURABILITY_EPOCH;
}

static void start_work(void)
{
    compactor_set_paused(false);
    if (scenario.has_tables && !dataset_pick_table()) {
        admin_create_table(client_connect(false));
        clients_await(clients_are_answered);
    }
    if (scenario.has_registry)
        registry_prepare();
    if (scenario.has_events)
        events_listen();
    host_begin_faults(world_one_in(3) ? WORK_CRASH_ODDS : 0);
    traffic_begin(scenario.actions);
    clients_await(traffic_is_near_its_end);
}

static void come_to_rest(void)
{
    traffic_end();
    clients_await(clients_are_answered);
    if (scenario.waiters)
        scheduler_run_for(LULL_NS);
    messages_end_subscriptions();
    events_stop_listening();
    clients_await(clients_are_answered);
    clients_leave();
    clients_await(clients_are_closed);
    compactor_set_paused(true);
    scheduler_run_for(LULL_NS);
    leaks_check_at_rest(host_pipeline());
    may_have_lost_writes = false;
}

/* A reply that leaves too early shows only if its epoch never reaches the disk. */
static void work_a_little_more(void)
{
    uint64_t ns = world_below(LAST_MOMENTS_NS_MAX);
    if (world_one_in(2))
        host_stall_disk(ns);
    scheduler_run_for(ns);
}

static void stop(void)
{
    host_stop();
    may_have_lost_writes = false;
}

static void live_and_end(void)
{
    if (world_one_in(3))
        host_begin_faults(RECOVERY_CRASH_ODDS);
    recover_and_audit();
    start_work();
    if (world_one_in(4))
        come_to_rest();
    else
        work_a_little_more();
    if (world_one_in(4))
        stop();
    else
        host_crash();
}

static void live_in_memory(void)
{
    start_work();
    come_to_rest();
    host_end_faults();
    audit_run(false);
    stop();
}

static void look_for_the_last_time(void)
{
    recover_and_audit();
    come_to_rest();
    stop();
}

/* By then every other key that can expire has. */
static void crash_at_an_expiry(void)
{
    recover_and_audit();
    come_to_rest();
    expiry_show_one();
    host_crash();
}

void run_seed(uint64_t seed, bool is_narrated, struct run_report *report)
{
    world_begin(seed, is_narrated, report);
    if (seed % GROUP_SEED_EVERY == 0) {
        group_run();
        return;
    }
    if (seed % SHARD_SEED_EVERY == SHARD_SEED_FIRST) {
        shard_run();
        return;
    }
    scenario_draw();
    dataset_init();
    host_call_when_settled(waits_check);
    if (scenario.durability == DURABILITY_NONE) {
        host_run(live_in_memory);
        return;
    }
    for (unsigned i = 0; i < scenario.starts; i++)
        host_run(live_and_end);
    /* Only the log keeps an expired key away then. A full disk may have had no room for that. */
    if (scenario.has_deadlines && !scenario.fills_disk && world_one_in(2)) {
        host_run(scenario.durability == DURABILITY_COMMIT ? crash_at_an_expiry : look_for_the_last_time);
        host_turn_date_back();
    }
    host_run(look_for_the_last_time);
}
