#include "supervisor.h"

#include "node/reconfigure.h"
#include "node/reshape.h"
#include "node/stance.h"
#include "scenario.h"
#include "threads.h"

struct grace_period {
    STAILQ_ENTRY(grace_period) link;
    atomic_bool *has_ended;
};

struct supervisor {
    struct actor reshaping;
    struct platform platform;
    struct lifecycle lifecycle;
    struct reshape reshape;
    struct reconfigure reconfigure;
    struct stance_change stance_change;
    uint64_t one_ldm_since;

    struct actor reclaiming;
    struct grace_periods grace_periods;
    STAILQ_HEAD(, grace_period) periods;
};

enum { THREAD_FAILURE_ODDS = 8 };

static struct threads *start_threads(struct platform *platform, const struct crew *crew,
                                     struct failure *failure)
{
    bool is_for_reshape = CONTAINER_OF(platform, struct supervisor, platform)->lifecycle.threads;
    if (is_for_reshape && scenario.allocation_failure_odds && world_one_in(THREAD_FAILURE_ODDS)) {
        failure_set(failure, "%s", SUPERVISOR_NO_THREADS);
        return NULL;
    }
    return threads_create(crew);
}

static void note_ldm_count(struct supervisor *supervisor)
{
    if (supervisor->lifecycle.pipeline->shape->counts[BLOCK_LDM] > 1)
        supervisor->one_ldm_since = UINT64_MAX;
    else if (supervisor->one_ldm_since == UINT64_MAX)
        supervisor->one_ldm_since = world_moment();
}

static void note_layout(struct platform *platform, const char *name)
{
    (void)name;
    struct supervisor *supervisor = CONTAINER_OF(platform, struct supervisor, platform);
    note_ldm_count(supervisor);
    world_count(TALLY_CARRIED_WAITS, supervisor->lifecycle.pipeline->admission.blocked_clients);
    world_count(TALLY_RESHAPES, 1);
}

static void note_settings(struct platform *platform, const struct settings *settings)
{
    (void)platform, (void)settings;
}

/* The scheduler asks every actor when it is due, at every step. */
static void wake_supervisor(struct platform *platform)
{
    (void)platform;
}

static uint64_t reshaping_due_ns(struct actor *actor)
{
    const struct supervisor *supervisor = CONTAINER_OF(actor, struct supervisor, reshaping);
    uint64_t reshape_ns = reshape_due_ns(&supervisor->reshape),
             stance_ns = stance_change_due_ns(&supervisor->stance_change);
    return reconfigure_is_due(&supervisor->reconfigure) ? 0 : MIN(reshape_ns, stance_ns);
}

static void reshape(struct actor *actor)
{
    struct supervisor *supervisor = CONTAINER_OF(actor, struct supervisor, reshaping);
    reconfigure_step(&supervisor->reconfigure);
    reshape_step(&supervisor->reshape);
    stance_change_step(&supervisor->stance_change);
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
    *supervisor =
        (struct supervisor){.reshaping = {.due_ns = reshaping_due_ns, .act = reshape},
                            .platform = {start_threads, note_layout, note_settings, wake_supervisor},
                            .one_ldm_since = UINT64_MAX,
                            .reclaiming = {.due_ns = reclaiming_due_ns, .act = end_grace},
                            .grace_periods = {begin_grace, await_grace}};
    STAILQ_INIT(&supervisor->periods);
    reshape_init(&supervisor->reshape, &supervisor->platform, &supervisor->lifecycle);
    reconfigure_init(&supervisor->reconfigure, &supervisor->platform, &supervisor->lifecycle);
    stance_change_init(&supervisor->stance_change, &supervisor->platform, &supervisor->lifecycle);
    outside->stance_changer = &supervisor->stance_change.changer;
    outside->reconfigurer = &supervisor->reconfigure.reconfigurer;
    outside->reshaper = &supervisor->reshape.reshaper;
    outside->grace_periods = &supervisor->grace_periods;
    return supervisor;
}

void supervisor_start(struct supervisor *supervisor, struct pipeline *pipeline)
{
    struct failure failure;
    if (!lifecycle_start(&supervisor->lifecycle, &supervisor->platform, pipeline, &failure))
        world_fail("the threads can't start: %s", failure.message);
    note_ldm_count(supervisor);
    scheduler_add(&supervisor->reshaping);
    scheduler_add(&supervisor->reclaiming);
}

void supervisor_stop(struct supervisor *supervisor)
{
    supervisor->reshaping.is_acting = true;
    reshape_cancel(&supervisor->reshape);
    lifecycle_stop(&supervisor->lifecycle);
}

uint64_t supervisor_one_ldm_since(const struct supervisor *supervisor)
{
    return supervisor->one_ldm_since;
}

void supervisor_stall_io(struct supervisor *supervisor, uint64_t ns)
{
    threads_stall(supervisor->lifecycle.io_thread, ns);
}

void supervisor_stall_all(struct supervisor *supervisor, uint64_t ns)
{
    threads_stall(supervisor->lifecycle.threads, ns);
    threads_stall(supervisor->lifecycle.io_thread, ns);
    threads_stall(supervisor->lifecycle.rep_thread, ns);
    supervisor->reshaping.stalled_until_ns = world_now_ns() + ns;
}

void supervisor_stall_part(struct supervisor *supervisor, enum node_part part, uint64_t ns)
{
    const struct lifecycle *lifecycle = &supervisor->lifecycle;
    if (part == PART_SUPERVISOR)
        scheduler_stall(&supervisor->reshaping, ns);
    else if (part == PART_LDMS)
        threads_stall_ldms(lifecycle->threads, ns);
    else if (part == PART_ANY_WORKER)
        threads_stall_one(lifecycle->threads, ns);
    else
        threads_stall(part == PART_REP ? lifecycle->rep_thread : lifecycle->io_thread, ns);
}

void supervisor_abandon(struct supervisor *supervisor)
{
    threads_abandon(supervisor->lifecycle.threads);
    threads_abandon(supervisor->lifecycle.io_thread);
    threads_abandon(supervisor->lifecycle.rep_thread);
    scheduler_remove(&supervisor->reshaping);
    scheduler_remove(&supervisor->reclaiming);
}

bool supervisor_is_acting(const struct supervisor *supervisor)
{
    return supervisor->reshaping.is_acting;
}

void supervisor_check_asleep(const struct supervisor *supervisor)
{
    threads_check_asleep(supervisor->lifecycle.threads);
    if (supervisor->lifecycle.io_thread)
        threads_check_asleep(supervisor->lifecycle.io_thread);
}
