#include "machines.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>

#include "blocks/rep/rep.h"
#include "node/assembly.h"
#include "node/stance.h"
#include "referee.h"
#include "world/drive.h"
#include "world/scenario.h"
#include "world/scheduler.h"

#define CLOCK_STEP_NS_MAX (4 * NS_PER_US)
#define LEAVE_WAIT_NS_MAX (1500 * NS_PER_MS)

/* No clock is a quarter faster than another, which is what the rules allow for. */
enum {
    RATE_PER_MILLE_MIN = 900,
    RATE_PER_MILLE_MAX = 1100,
    DATE_ERROR_MS_MAX = 2000,
    DISK_CALLS_TO_A_CRASH_MAX = 12
};

struct directory {
    struct drive *drive;
    uint64_t disk_id;
};

struct host_machine {
    struct actor actor;
    unsigned number;
    struct directory directory, spare;
    struct disk *disk;
    struct time_source time;
    uint64_t rate_per_mille;
    int64_t date_error_ms;

    struct pipeline *pipeline;
    struct supervisor *supervisor;
    struct network *network;
    struct ending ending;
    uint64_t start_at_ns, stop_by_ns, down_ns;
    unsigned deaths;
    unsigned disk_calls_left; /* until it crashes; 0 for no end */
};

static struct {
    struct group_plan plan;
    struct host_machine each[MACHINES_MAX];
    unsigned preempted;
    jmp_buf death;
} machines;

static struct host_machine *machine_of(struct time_source *time)
{
    return CONTAINER_OF(time, struct host_machine, time);
}

static uint64_t read_monotonic_ns(struct time_source *time)
{
    const struct host_machine *machine = machine_of(time);
    if (!machine->actor.is_acting && !supervisor_is_acting(machine->supervisor) &&
        world_one_in(machines.plan.preemption_odds)) {
        machines.preempted++;
        scheduler_preempt();
        machines.preempted--;
    }
    world_pass_time(1 + world_below(CLOCK_STEP_NS_MAX));
    return world_now_ns();
}

static uint64_t read_boot_ns(struct time_source *time)
{
    return world_now_ns() * machine_of(time)->rate_per_mille / PER_MILLE;
}

static int64_t read_unix_ms(struct time_source *time)
{
    return world_unix_ms() + machine_of(time)->date_error_ms;
}

static int64_t read_unix_us(struct time_source *time)
{
    return read_unix_ms(time) * 1000;
}

static void go_down(struct host_machine *machine, uint64_t down_ns, bool loses_power)
{
    if (machine->supervisor)
        supervisor_abandon(machine->supervisor);
    referee_stop(machine->number);
    wires_stop(machine->number, loses_power);
    if (loses_power)
        drive_cut_power(machine->directory.drive);
    machine->pipeline = NULL;
    machine->supervisor = NULL;
    machine->deaths++;
    machine->ending = (struct ending){0};
    machine->start_at_ns = world_now_ns() + down_ns;
    machine->stop_by_ns = machine->disk_calls_left = 0;
    machine->actor.is_acting = false;
}

static void crash(struct host_machine *machine, uint64_t down_ns)
{
    bool loses_power = world_one_in(2);
    world_narrate(loses_power ? "machine %u loses power" : "node %u is killed", machine->number);
    world_count(TALLY_CRASHES, 1);
    go_down(machine, down_ns, loses_power);
}

/* The jump would leave the threads that it has preempted in the middle of their rounds. */
static int before_disk_change(struct host_machine *machine)
{
    if (machine->disk_calls_left && !machines.preempted && --machine->disk_calls_left == 0) {
        crash(machine, machine->down_ns);
        longjmp(machines.death, 1);
    }
    return 0;
}

#define EACH_MACHINE(X) X(0) X(1) X(2) X(3) X(4) X(5)
#define DEFINE_HOOK(number)                                \
    static int before_change_on_##number(void)             \
    {                                                      \
        return before_disk_change(&machines.each[number]); \
    }
#define NAME_HOOK(number) before_change_on_##number,
EACH_MACHINE(DEFINE_HOOK)
static int (*const BEFORE_CHANGE[MACHINES_MAX])(void) = {EACH_MACHINE(NAME_HOOK)};

static struct config *configure(unsigned number)
{
    struct machine hardware = {.memory_bytes = 16 * GIB};
    machine_pretend(&hardware, 8);
    unsigned partition_count = (unsigned)world_between(1, 4);
    char texts[5][256];
    snprintf(texts[0], sizeof *texts, "PartitionsPerNode=%u", partition_count);
    snprintf(texts[1], sizeof *texts, "ThreadConfig=%s", scenario_layout(partition_count));
    snprintf(texts[2], sizeof *texts, "FailoverTimeout=%" PRIu64, machines.plan.timeout_ns / NS_PER_MS);
    snprintf(texts[3], sizeof *texts, "MinInSync=%u", machines.plan.copies_min);
    snprintf(texts[4], sizeof *texts, "NodeGroup=%u", machines.plan.groups[number]);
    /* One EXEC may log a quarter of it, and those of a sharded run are larger. */
    const char *small_redo = machines.plan.is_sharded ? "RedoLogSize=8M" : "RedoLogSize=4M";
    const char *assignments[] = {texts[0],
                                 texts[1],
                                 texts[2],
                                 texts[3],
                                 texts[4],
                                 machines.plan.is_sharded ? "Sharded=true" : "Sharded=false",
                                 "Arbiter=http://127.0.0.1:1",
                                 "DataMemory=64M",
                                 world_one_in(2) ? small_redo : "RedoLogSize=16M",
                                 NULL};
    struct config *config = world_allocate(sizeof *config);
    struct failure failure;
    if (!config_build(config, assignments, &hardware, &failure))
        world_fail("%s", failure.message);
    return config;
}

static void start_pipeline(struct host_machine *machine)
{
    static const int listener = 0;
    struct surroundings outside = {.network = machine->network,
                                   .listeners = &listener,
                                   .listener_count = 1,
                                   .time = &machine->time,
                                   .disk = machine->disk,
                                   .arbiter = referee_start(machine->number),
                                   .address = wires_address(machine->number),
                                   .ending = &machine->ending};
    for (size_t i = 0; i < sizeof outside.hasher.secret; i++)
        outside.hasher.secret[i] = (uint8_t)world_below(UINT8_MAX + 1);
    machine->supervisor = supervisor_create(&outside);
    struct failure failure;
    if (!(machine->pipeline = assembly_create(configure(machine->number), &outside, &failure)))
        world_fail("node %u can't start: %s", machine->number, failure.message);
    supervisor_start(machine->supervisor, machine->pipeline);
}

static void start(struct host_machine *machine)
{
    world_narrate("node %u starts", machine->number);
    machine->network = wires_start(machine->number);
    machine->disk = drive_begin(machine->directory.drive, BEFORE_CHANGE[machine->number]);
    start_pipeline(machine);
}

static void end_pipeline(struct host_machine *machine)
{
    supervisor_stop(machine->supervisor);
    supervisor_abandon(machine->supervisor);
    referee_stop(machine->number);
    heap_pool_hand_on(&machine->pipeline->store.heaps);
    assembly_destroy(machine->pipeline);
    machine->pipeline = NULL;
    machine->supervisor = NULL;
}

static void start_again(struct host_machine *machine)
{
    static const enum world_tally tallies[] = {[ENDING_DEPOSED] = TALLY_GROUP_DEPOSED,
                                               [ENDING_CUT] = TALLY_GROUP_CUTS,
                                               [ENDING_COPY] = TALLY_GROUP_COPIES};
    world_narrate("node %u loads again", machine->number);
    end_pipeline(machine);
    if (machine->ending.kind != ENDING_REFUSED)
        world_count(tallies[machine->ending.kind], 1);
    struct failure failure;
    if (!stance_prepare_files(&machine->ending, machine->disk, &failure))
        world_fail("node %u stops: %s", machine->number, failure.message);
    start_pipeline(machine);
}

static uint64_t machine_due_ns(struct actor *actor)
{
    struct host_machine *machine = CONTAINER_OF(actor, struct host_machine, actor);
    const struct pipeline *pipeline = machine->pipeline;
    if (!pipeline)
        return machine->start_at_ns;
    const struct rep *rep = CONTAINER_OF(pipeline->lasting.rep, struct rep, block);
    machine->directory.disk_id = rep->has_loaded ? rep->group.self.node.disk : machine->directory.disk_id;
    if (assembly_start_failure(pipeline))
        world_fail("node %u can't load: %s", machine->number, assembly_start_failure(pipeline)->message);
    if (stance_is_ending(pipeline) || atomic_load(&pipeline->membership->has_left))
        return 0;
    return machine->stop_by_ns ? machine->stop_by_ns : CLOCK_NEVER;
}

static void machine_act(struct actor *actor)
{
    struct host_machine *machine = CONTAINER_OF(actor, struct host_machine, actor);
    if (!machine->pipeline) {
        start(machine);
    } else if (machine->stop_by_ns) {
        end_pipeline(machine);
        rejoin_copy_close(&machine->ending.copy, NULL);
        go_down(machine, machine->down_ns, false);
    } else {
        start_again(machine);
    }
}

void machines_begin(const struct group_plan *plan)
{
    machines.plan = *plan;
    for (unsigned i = 0; i < plan->machine_count; i++) {
        machines.each[i] = (struct host_machine){
            .actor = {.due_ns = machine_due_ns, .act = machine_act},
            .number = i,
            .directory.drive = drive_create(),
            .time = {read_monotonic_ns, read_unix_ms, read_unix_us, read_boot_ns},
            .rate_per_mille = world_one_in(2)   ? world_between(RATE_PER_MILLE_MIN, RATE_PER_MILLE_MAX)
                              : world_one_in(2) ? RATE_PER_MILLE_MIN
                                                : RATE_PER_MILLE_MAX,
            .date_error_ms = (int64_t)world_scale(DATE_ERROR_MS_MAX)};
        scheduler_add(&machines.each[i].actor);
    }
}

void machines_run_for(uint64_t ns)
{
    machines_run_at_most(ns, NULL);
}

void machines_run_at_most(uint64_t ns, bool (*is_done)(void))
{
    const volatile uint64_t end_ns = world_now_ns() + ns;
    setjmp(machines.death);
    if (world_now_ns() < end_ns)
        scheduler_run_at_most(end_ns - world_now_ns(), is_done);
}

struct pipeline *machines_pipeline(unsigned number)
{
    return machines.each[number].pipeline;
}

uint64_t machines_disk_id(unsigned number)
{
    return machines.each[number].directory.disk_id;
}

uint64_t machines_spare_disk_id(unsigned number)
{
    return machines.each[number].spare.disk_id;
}

bool machines_is_applying(unsigned number)
{
    const struct pipeline *pipeline = machines.each[number].pipeline;
    return pipeline && pipeline->shape->counts[BLOCK_LDM] > 1 &&
           CONTAINER_OF(pipeline->lasting.rep, struct rep, block)->following.applying_count;
}

unsigned machines_count_deaths(unsigned number)
{
    return machines.each[number].deaths;
}

void machines_crash(unsigned number, uint64_t down_ns)
{
    crash(&machines.each[number], down_ns);
}

void machines_crash_at_the_disk(unsigned number, uint64_t down_ns)
{
    machines.each[number].disk_calls_left = (unsigned)world_between(1, DISK_CALLS_TO_A_CRASH_MAX);
    machines.each[number].down_ns = down_ns;
}

void machines_stop(unsigned number, uint64_t down_ns)
{
    struct host_machine *machine = &machines.each[number];
    if (!machine->pipeline || machine->stop_by_ns)
        return;
    world_narrate("node %u is told to stop", number);
    machine->stop_by_ns = world_now_ns() + LEAVE_WAIT_NS_MAX;
    machine->down_ns = down_ns;
    atomic_store(&machine->pipeline->membership->is_leaving, true);
    block_call(machine->pipeline->lasting.rep);
}

void machines_take_spare_disk(unsigned number, uint64_t down_ns)
{
    struct host_machine *machine = &machines.each[number];
    crash(machine, down_ns);
    world_narrate("machine %u gets %s", number,
                  machine->spare.disk_id ? "its other disk back" : "an empty disk");
    SWAP(machine->directory, machine->spare);
}

void machines_change_disk(unsigned number, uint64_t down_ns)
{
    struct host_machine *machine = &machines.each[number];
    if (!machine->spare.drive || world_one_in(3)) {
        world_count(TALLY_GROUP_LOST_DISKS, 1);
        machine->spare = (struct directory){.drive = drive_create()};
    }
    machines_take_spare_disk(number, down_ns);
}

void machines_pause(unsigned number, uint64_t ns)
{
    struct host_machine *machine = &machines.each[number];
    world_narrate("node %u is paused for %" PRIu64 " ms", number, ns / NS_PER_MS);
    machine->actor.stalled_until_ns = world_now_ns() + ns;
    if (machine->pipeline)
        supervisor_stall_all(machine->supervisor, ns);
}

void machines_stall_part(unsigned number, enum node_part part, uint64_t ns)
{
    if (machines.each[number].pipeline)
        supervisor_stall_part(machines.each[number].supervisor, part, ns);
}

void machines_stall_disk(unsigned number, uint64_t ns)
{
    world_narrate("disk %u hangs for %" PRIu64 " ms", number, ns / NS_PER_MS);
    if (machines.each[number].pipeline)
        supervisor_stall_io(machines.each[number].supervisor, ns);
}

void machines_calm_down(void)
{
    for (unsigned i = 0; i < MACHINES_MAX; i++)
        machines.each[i].disk_calls_left = 0;
}
