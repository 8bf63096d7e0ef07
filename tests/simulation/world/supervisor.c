#include "supervisor.h"

#include "blocks/main/main_block.h"
#include "node/assembly.h"
#include "node/shape.h"
#include "threads.h"

#define OPEN_WORK_WAIT_NS (200 * NS_PER_MS)

struct grace_period {
    STAILQ_ENTRY(grace_period) link;
    atomic_bool *has_ended;
};

struct supervisor {
    struct pipeline *pipeline;
    struct thread_set *threads, *io_thread;

    struct actor reshaping;
    struct reshaper reshaper;
    bool is_reshape_wanted;
    const char *wanted_layout;
    int wanted_responsiveness;
    struct shape *next_shape;
    uint64_t give_up_ns;

    struct actor reclaiming;
    struct grace_periods grace_periods;
    STAILQ_HEAD(, grace_period) periods;
};

static void begin_reshape(struct reshaper *reshaper, const char *layout, int responsiveness)
{
    struct supervisor *supervisor = CONTAINER_OF(reshaper, struct supervisor, reshaper);
    supervisor->is_reshape_wanted = true;
    supervisor->wanted_layout = layout;
    supervisor->wanted_responsiveness = responsiveness;
}

static void hold_back_new_work(struct supervisor *supervisor)
{
    struct failure failure;
    supervisor->is_reshape_wanted = false;
    supervisor->next_shape = shape_create(supervisor->pipeline, supervisor->wanted_layout,
                                          (unsigned)supervisor->wanted_responsiveness, &failure);
    if (!supervisor->next_shape)
        world_fail("a reshape was refused: %s", failure.message);
    supervisor->give_up_ns = world_now_ns() + OPEN_WORK_WAIT_NS;
    assembly_set_admission(supervisor->pipeline, ADMIT_OPEN_WORK);
}

static void end_reshape(struct supervisor *supervisor, int status, struct shape *unused)
{
    world_narrate("the reshape ends with %d, in %s", status, supervisor->pipeline->shape->layout.name);
    assembly_set_admission(supervisor->pipeline, ADMIT_ALL);
    shape_destroy(unused);
    supervisor->next_shape = NULL;
    main_block_finish_reshape(supervisor->pipeline->main_block, status, NULL);
}

static void try_to_switch(struct supervisor *supervisor)
{
    struct pipeline *pipeline = supervisor->pipeline;
    threads_pause(supervisor->threads);
    if (!assembly_settle(pipeline)) {
        assembly_set_admission(pipeline, ADMIT_OPEN_WORK);
        return;
    }
    threads_remove(supervisor->threads);
    end_reshape(supervisor, BATON_OK, assembly_replace_shape(pipeline, supervisor->next_shape));
    supervisor->threads = threads_add(&pipeline->shape->crew);
    world_count(TALLY_RESHAPES, 1);
}

static uint64_t reshaping_due_ns(struct actor *actor)
{
    const struct supervisor *supervisor = CONTAINER_OF(actor, struct supervisor, reshaping);
    if (!supervisor->next_shape)
        return supervisor->is_reshape_wanted ? 0 : CLOCK_NEVER;
    return assembly_has_open_work(supervisor->pipeline) ? supervisor->give_up_ns : 0;
}

static void reshape(struct actor *actor)
{
    struct supervisor *supervisor = CONTAINER_OF(actor, struct supervisor, reshaping);
    if (!supervisor->next_shape)
        hold_back_new_work(supervisor);
    else if (world_now_ns() < supervisor->give_up_ns)
        try_to_switch(supervisor);
    else
        end_reshape(supervisor, BATON_BUSY, supervisor->next_shape);
}

static void begin_grace(struct grace_periods *periods, atomic_bool *has_ended)
{
    struct grace_period *period = world_allocate(sizeof *period);
    period->has_ended = has_ended;
    STAILQ_INSERT_TAIL(&CONTAINER_OF(periods, struct supervisor, grace_periods)->periods, period, link);
}

/* This is no thread's actor, so it never acts while a query thread is in the middle of a round. */
static void end_grace(struct actor *actor)
{
    struct supervisor *supervisor = CONTAINER_OF(actor, struct supervisor, reclaiming);
    atomic_store(STAILQ_FIRST(&supervisor->periods)->has_ended, true);
    STAILQ_REMOVE_HEAD(&supervisor->periods, link);
}

static void await_grace(struct grace_periods *periods, const atomic_bool *has_ended)
{
    while (!atomic_load(has_ended))
        end_grace(&CONTAINER_OF(periods, struct supervisor, grace_periods)->reclaiming);
}

static uint64_t reclaiming_due_ns(struct actor *actor)
{
    return STAILQ_EMPTY(&CONTAINER_OF(actor, struct supervisor, reclaiming)->periods) ? CLOCK_NEVER : 0;
}

struct supervisor *supervisor_create(struct surroundings *outside)
{
    struct supervisor *supervisor = world_allocate(sizeof *supervisor);
    *supervisor = (struct supervisor){.reshaping = {.due_ns = reshaping_due_ns, .act = reshape},
                                      .reshaper = {begin_reshape},
                                      .reclaiming = {.due_ns = reclaiming_due_ns, .act = end_grace},
                                      .grace_periods = {begin_grace, await_grace}};
    STAILQ_INIT(&supervisor->periods);
    outside->reshaper = &supervisor->reshaper;
    outside->grace_periods = &supervisor->grace_periods;
    return supervisor;
}

void supervisor_start(struct supervisor *supervisor, struct pipeline *pipeline)
{
    supervisor->pipeline = pipeline;
    supervisor->threads = threads_add(&pipeline->shape->crew);
    if (pipeline->lasting.io_worker)
        supervisor->io_thread = threads_add(&pipeline->lasting.io_crew);
    scheduler_add(&supervisor->reshaping);
    scheduler_add(&supervisor->reclaiming);
}

void supervisor_stop(struct supervisor *supervisor)
{
    struct pipeline *pipeline = supervisor->pipeline;
    supervisor->reshaping.is_acting = true;
    if (supervisor->next_shape)
        end_reshape(supervisor, BATON_BUSY, supervisor->next_shape);
    threads_pause(supervisor->threads);
    if (supervisor->io_thread)
        threads_pause(supervisor->io_thread);
    assembly_settle(pipeline);
    assembly_close_connections(pipeline);
    assembly_finish_files(pipeline);
}

void supervisor_stall_io(struct supervisor *supervisor, uint64_t ns)
{
    threads_stall(supervisor->io_thread, ns);
}

bool supervisor_is_acting(const struct supervisor *supervisor)
{
    return supervisor->reshaping.is_acting;
}

void supervisor_check_asleep(const struct supervisor *supervisor)
{
    threads_check_asleep(supervisor->threads);
    if (supervisor->io_thread)
        threads_check_asleep(supervisor->io_thread);
}
