#include "host.h"

#include <errno.h>
#include <setjmp.h>

#include "bad_moments.h"
#include "base/memory.h"
#include "blocks/ldm/ldm.h"
#include "blocks/main/durable.h"
#include "blocks/main/main_block.h"
#include "drive.h"
#include "leaks.h"
#include "node/assembly.h"
#include "scenario.h"
#include "signals/task.h"
#include "sockets.h"
#include "supervisor.h"

#define CLOCK_STEP_NS_MAX (4 * NS_PER_US)
#define HICCUP_NS_MAX (2 * NS_PER_MS)

enum { HICCUP_ODDS = 300, BAD_MOMENT_CRASH_ODDS = 5 };

static struct {
    struct pipeline *pipeline;
    struct supervisor *supervisor;
    struct drive *drive;
    size_t heap_bytes_before;
    bool has_faults, has_disk_error, is_ending;
    unsigned crash_odds;
    uint64_t last_epoch; /* that gets to the disk before a crash, or 0 */
    int64_t date_lag_ms;
    struct bad_moments bad_moments;
    void (*on_settled)(void);
    jmp_buf death;
} host;

/* Wherever the node reads the clock or tries an allocation, the other threads may get ahead of it. */
static void maybe_preempt(void)
{
    if (host.has_faults && !supervisor_is_acting(host.supervisor) && world_one_in(scenario.preemption_odds))
        scheduler_preempt();
}

static uint64_t read_monotonic_ns(struct time_source *source)
{
    (void)source;
    if (host.has_faults && !supervisor_is_acting(host.supervisor))
        bad_moments_watch(&host.bad_moments, host.pipeline);
    maybe_preempt();
    world_pass_time(1 + world_below(world_one_in(HICCUP_ODDS) ? HICCUP_NS_MAX : CLOCK_STEP_NS_MAX));
    return world_now_ns();
}

static int64_t read_unix_ms(struct time_source *source)
{
    (void)source;
    return world_unix_ms() - host.date_lag_ms;
}

static int64_t read_unix_us(struct time_source *source)
{
    return read_unix_ms(source) * 1000;
}

static bool refuses_allocation(void *context)
{
    (void)context;
    maybe_preempt();
    bool refuses = host.has_faults && world_one_in(scenario.allocation_failure_odds);
    world_count(TALLY_FAILED_ALLOCATIONS, refuses);
    return refuses;
}

static int before_disk_change(void)
{
    if (!host.has_faults)
        return 0;
    if (world_one_in(host.crash_odds) ||
        (host.last_epoch && atomic_load(&host.pipeline->durability.epochs.on_disk) >= host.last_epoch) ||
        (bad_moments_is_now(&host.bad_moments, host.pipeline) && world_one_in(BAD_MOMENT_CRASH_ODDS)))
        host_crash();
    if (!world_one_in(scenario.disk_error_odds))
        return 0;
    world_narrate("the disk fails");
    world_count(TALLY_DISK_ERRORS, 1);
    host.has_disk_error = true;
    return EIO;
}

static bool is_settled(void)
{
    const struct pipeline *pipeline = host.pipeline;
    for (unsigned i = 0; i < pipeline->shape->counts[BLOCK_LDM]; i++)
        if (!ldm_is_at_rest(pipeline->shape->blocks[BLOCK_LDM][i]))
            return false;
    for (unsigned i = 0; i < pipeline->store.partition_count; i++)
        if (counter_get(&pipeline->store.partitions[i]->stamps.latest) > pipeline->durability.epochs.released)
            return false;
    return true;
}

static void on_idle(void)
{
    supervisor_check_asleep(host.supervisor);
    if (host.on_settled && !host.is_ending && is_settled())
        host.on_settled();
}

struct drive *host_drive(void)
{
    return host.drive = host.drive ? host.drive : drive_create();
}

static void start(struct config *config)
{
    static struct time_source time = {read_monotonic_ns, read_unix_ms, read_unix_us, read_monotonic_ns};
    world_narrate("the node starts");
    scheduler_reset(on_idle);
    host.has_faults = host.has_disk_error = host.is_ending = false;
    scenario_configure(config);
    static const int listener = LISTENING_SOCKET;
    struct surroundings outside = {
        .network = sockets_begin(), .listeners = &listener, .listener_count = 1, .time = &time};
    if (scenario.durability != DURABILITY_NONE)
        outside.disk = drive_begin(host_drive(), before_disk_change);
    for (size_t i = 0; i < sizeof outside.hasher.secret; i++)
        outside.hasher.secret[i] = (uint8_t)world_below(UINT8_MAX + 1);
    host.supervisor = supervisor_create(&outside);

    struct failure failure;
    host.heap_bytes_before = leaks_heap_bytes();
    if (!(host.pipeline = assembly_create(config, &outside, &failure)))
        world_fail("the node can't start: %s", failure.message);
    supervisor_start(host.supervisor, host.pipeline);
    memory_inject_faults(refuses_allocation, NULL);
}

void host_run(void (*life)(void))
{
    if (setjmp(host.death))
        return;
    start(world_allocate(sizeof(struct config)));
    life();
}

void host_turn_date_back(void)
{
    world_narrate("the date steps back");
    host.date_lag_ms = (int64_t)(world_now_ns() / NS_PER_MS);
}

struct pipeline *host_pipeline(void)
{
    return host.pipeline;
}

static bool has_loading_ended(void)
{
    return !pipeline_is_loading(host.pipeline) || assembly_start_failure(host.pipeline);
}

void host_await_recovery(void)
{
    if (!scheduler_run_until(has_loading_ended))
        world_fail("recovery hangs");
    if (pipeline_is_loading(host.pipeline))
        host_on_fail_fast(assembly_start_failure(host.pipeline)->message);
}

void host_begin_faults(unsigned crash_odds)
{
    host.has_faults = true;
    host.crash_odds = crash_odds;
    host.last_epoch = 0;
    host.bad_moments = (struct bad_moments){0};
}

void host_end_faults(void)
{
    host.has_faults = false;
}

void host_lose_open_epoch(void)
{
    host.last_epoch = atomic_load(&host.pipeline->durability.epochs.open) - 1;
}

void host_stall_disk(uint64_t ns)
{
    supervisor_stall_io(host.supervisor, ns);
}

bool host_has_late_commit(void)
{
    return host.has_faults && !host.is_ending && !supervisor_is_acting(host.supervisor) &&
           bad_moments_has_late_commit(host.pipeline);
}

void host_call_when_settled(void (*function)(void))
{
    host.on_settled = function;
}

struct blocked_search {
    int socket;
    bool is_found;
};

static void look_in_queue(void *context, struct key_entry *key)
{
    struct blocked_search *search = context;
    const struct blocked_place *place;
    TAILQ_FOREACH (place, &CONTAINER_OF(key, struct blocked_key, entry)->places, in_key)
        search->is_found |= place->task->request.connection->socket == search->socket;
}

bool host_has_blocked(int socket)
{
    struct blocked_search search = {.socket = socket};
    for (unsigned i = 0; i < host.pipeline->store.partition_count; i++)
        key_table_visit(&host.pipeline->store.partitions[i]->blocked_keys, look_in_queue, &search);
    return search.is_found;
}

bool host_is_ending(void)
{
    return host.is_ending;
}

uint64_t host_one_ldm_since(void)
{
    return supervisor_one_ldm_since(host.supervisor);
}

static void tally_life(void)
{
    static struct tally sum;
    tallies_sum(&host.pipeline->tallies, &sum);
    world_count(TALLY_QUERY_READS, counter_get(&sum.query_reads));
    if (pipeline_is_durable(host.pipeline))
        world_count(TALLY_CHECKPOINTS,
                    main_block_of(host.pipeline->lasting.main)->durable->checkpointer.completed);
}

/* After a disk error the power always goes: the node can't know that what it reads will never be written. */
void host_crash(void)
{
    bool loses_power = host.has_disk_error || world_one_in(2);
    world_narrate(loses_power ? "the power is cut" : "the node is killed");
    world_count(pipeline_is_loading(host.pipeline) ? TALLY_RECOVERY_CRASHES : TALLY_CRASHES, 1);
    if (!host.is_ending)
        tally_life();
    host.is_ending = true;
    sockets_close_all();
    if (loses_power)
        drive_cut_power(host_drive());
    longjmp(host.death, 1);
}

void host_on_fail_fast(const char *reason)
{
    if (!host.has_disk_error || !strstr(reason, strerror(EIO)))
        world_fail("the node stopped: %s", reason);
    world_narrate("the node stops: %s", reason);
    host_crash();
}

void host_stop(void)
{
    world_narrate("the node is told to stop");
    tally_life();
    host.is_ending = true;
    supervisor_stop(host.supervisor);
    host.has_faults = false;
    unsigned heap_count = 2 * host.pipeline->store.heaps.pair_count;
    assembly_destroy(host.pipeline);
    sockets_close_all();
    leaks_check_heap(host.heap_bytes_before, heap_count);
    world_count(TALLY_CLEAN_STOPS, 1);
    drive_cut_power(host_drive());
}
