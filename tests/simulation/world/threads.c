#include "threads.h"

#include "blocks/ldm/ldm.h"
#include "compactor.h"
#include "pollers.h"
#include "runtime/waiting.h"
#include "scenario.h"

enum { NEW_LOAD_ODDS = 6 };

struct thread {
    struct actor actor;
    struct worker *worker;
    enum { THREAD_BUSY, THREAD_OUT_OF_WORK, THREAD_ASLEEP } state;
    uint64_t timer_ns;
};

struct thread_set {
    struct threads interface;
    enum { SET_PAUSED, SET_RUNNING, SET_ENDED } state;
    const struct crew *crew;
    struct thread each[];
};

static uint64_t thread_due_ns(struct actor *actor)
{
    const struct thread *thread = CONTAINER_OF(actor, struct thread, actor);
    bool sleeps_on = thread->state == THREAD_ASLEEP && !pollers_would_wake(thread->worker->doorbell.poller);
    return sleeps_on ? thread->timer_ns : 0;
}

static void wake_up(struct thread *thread)
{
    if (thread->state == THREAD_ASLEEP) {
        worker_poll(thread->worker, 0);
        waiting_end_sleep(thread->worker);
    }
    thread->state = THREAD_BUSY;
}

static bool holds_locks(const struct worker *worker)
{
    for (size_t i = 0; i < worker->block_count; i++)
        if (worker->blocks[i]->class->type == BLOCK_LDM && ldm_of(worker->blocks[i])->locks.table.count)
            return true;
    return false;
}

static void thread_act(struct actor *actor)
{
    struct thread *thread = CONTAINER_OF(actor, struct thread, actor);
    struct worker *worker = thread->worker;
    if (thread->state == THREAD_OUT_OF_WORK) {
        thread->timer_ns = worker_next_timer_ns(worker);
        bool sleeps = thread->timer_ns > world_now_ns() && waiting_begin_sleep(worker);
        thread->state = sleeps ? THREAD_ASLEEP : THREAD_BUSY;
        return;
    }
    wake_up(thread);
    if (world_one_in(scenario.compaction_odds))
        compactor_run_slices(worker);
    if (!worker_run_round(worker))
        thread->state = THREAD_OUT_OF_WORK;
    /* Between the phases of a commit is where others can see too much. */
    if (holds_locks(worker) && world_one_in(scenario.lock_stall_odds))
        actor->stalled_until_ns = world_now_ns() + world_below(scenario.lock_stall_ns_max);
    /* Loads decide who sends and who reads, and every choice must be safe. */
    if (world_one_in(NEW_LOAD_ODDS))
        atomic_store(&worker->load_per_mille,
                     (unsigned)(thread_plan_runs(worker->plan, BLOCK_QUERY) ? world_scale(PER_MILLE)
                                                                            : world_below(PER_MILLE)));
}

static struct thread_set *set_of(struct threads *threads)
{
    return CONTAINER_OF(threads, struct thread_set, interface);
}

/* As with real threads, none is asleep afterwards. */
static void pause_all(struct threads *threads)
{
    struct thread_set *set = set_of(threads);
    require(set->state == SET_RUNNING);
    set->state = SET_PAUSED;
    for (size_t i = 0; i < set->crew->worker_count; i++) {
        worker_call(set->each[i].worker);
        wake_up(&set->each[i]);
        scheduler_remove(&set->each[i].actor);
    }
}

static void resume_all(struct threads *threads)
{
    struct thread_set *set = set_of(threads);
    require(set->state == SET_PAUSED);
    set->state = SET_RUNNING;
    for (size_t i = 0; i < set->crew->worker_count; i++)
        scheduler_add(&set->each[i].actor);
}

static void end_all(struct threads *threads)
{
    require(set_of(threads)->state == SET_PAUSED);
    set_of(threads)->state = SET_ENDED;
}

struct threads *threads_create(const struct crew *crew)
{
    struct thread_set *set = world_allocate(sizeof *set + crew->worker_count * sizeof *set->each);
    set->interface = (struct threads){pause_all, resume_all, end_all};
    set->crew = crew;
    for (size_t i = 0; i < crew->worker_count; i++)
        set->each[i] =
            (struct thread){.actor = {.due_ns = thread_due_ns, .act = thread_act, .is_thread = true},
                            .worker = crew->workers[i]};
    return &set->interface;
}

void threads_abandon(struct threads *threads)
{
    struct thread_set *set = set_of(threads);
    for (size_t i = 0; set->state == SET_RUNNING && i < set->crew->worker_count; i++)
        scheduler_remove(&set->each[i].actor);
    set->state = SET_ENDED;
}

void threads_stall(struct threads *threads, uint64_t ns)
{
    struct thread_set *set = set_of(threads);
    for (size_t i = 0; i < set->crew->worker_count; i++)
        scheduler_stall(&set->each[i].actor, ns);
}

void threads_stall_one(struct threads *threads, uint64_t ns)
{
    struct thread_set *set = set_of(threads);
    scheduler_stall(&set->each[world_below(set->crew->worker_count)].actor, ns);
}

void threads_stall_ldms(struct threads *threads, uint64_t ns)
{
    struct thread_set *set = set_of(threads);
    for (size_t i = 0; i < set->crew->worker_count; i++)
        if (thread_plan_runs(set->each[i].worker->plan, BLOCK_LDM))
            scheduler_stall(&set->each[i].actor, ns);
}

/* Receipts may wait unless recv waits for them, and so may an AWAIT_TICKET with nothing behind it. */
static bool needs_a_turn(struct block *block)
{
    if (block->class->type == BLOCK_RECV)
        return block->awaits_quiet && block_has_input(block);
    for (struct edge *edge = block->inputs; edge; edge = edge->next_input) {
        const struct signal *signals;
        for (size_t count = channel_peek(&edge->channel, &signals); count > 0; count--)
            if (signals[count - 1].kind != SIGNAL_AWAIT_TICKET)
                return true;
    }
    return block->is_woken;
}

static void check_not_stranded(struct block *block)
{
    if (needs_a_turn(block))
        world_fail("every thread sleeps while signals wait for %s-%u", block_type_name(block->class->type),
                   block->index);
}

void threads_check_asleep(struct threads *threads)
{
    const struct crew *crew = set_of(threads)->crew;
    for (size_t i = 0; i < crew->worker_count; i++)
        for (size_t j = 0; j < crew->workers[i]->block_count; j++)
            check_not_stranded(crew->workers[i]->blocks[j]);
    for (size_t i = 0; i < crew->floating_count; i++)
        check_not_stranded(crew->floating[i]);
}
