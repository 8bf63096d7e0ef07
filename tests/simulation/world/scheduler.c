#include "scheduler.h"

#include <sys/param.h>

#define PATIENCE_NS (600 * NS_PER_SECOND)
#define STALL_NS_MAX (20 * NS_PER_MS)

enum { STEPS_MAX = 5000000, NEW_WEIGHT_ODDS = 40, STALL_ODDS = 400, PREEMPTING_STEPS_MAX = 12 };

static TAILQ_HEAD(, actor) actors;
static void (*on_idle)(void);

static unsigned any_weight(void)
{
    static const unsigned weights[] = {1, 8, 8, 8, 64};
    return WORLD_PICK(weights);
}

void scheduler_reset(void (*idle_hook)(void))
{
    TAILQ_INIT(&actors);
    on_idle = idle_hook;
}

void scheduler_add(struct actor *actor)
{
    actor->weight = any_weight();
    TAILQ_INSERT_TAIL(&actors, actor, link);
}

void scheduler_remove(struct actor *actor)
{
    TAILQ_REMOVE(&actors, actor, link);
}

void scheduler_stall(struct actor *actor, uint64_t ns)
{
    actor->stalled_until_ns = MAX(actor->stalled_until_ns, world_now_ns() + ns);
}

struct choice {
    struct actor *actor; /* NULL if none can act now */
    uint64_t next_ns;    /* when one can */
    bool has_stalled;    /* one could, but for its stall */
};

static struct choice choose(bool only_threads)
{
    struct choice choice = {.next_ns = CLOCK_NEVER};
    uint64_t now_ns = world_now_ns(), total_weight = 0;
    struct actor *actor;
    TAILQ_FOREACH (actor, &actors, link) {
        if (actor->is_acting || (only_threads && !actor->is_thread))
            continue;
        uint64_t due_ns = actor->due_ns(actor);
        choice.has_stalled |= due_ns <= now_ns && actor->stalled_until_ns > now_ns;
        due_ns = MAX(due_ns, actor->stalled_until_ns);
        choice.next_ns = MIN(choice.next_ns, due_ns);
        if (due_ns <= now_ns && world_below(total_weight += actor->weight) < actor->weight)
            choice.actor = actor;
    }
    return choice;
}

static void let_act(struct actor *actor)
{
    if (world_one_in(NEW_WEIGHT_ODDS))
        actor->weight = any_weight();
    if (world_one_in(STALL_ODDS))
        actor->stalled_until_ns = world_now_ns() + world_scale(STALL_NS_MAX);
    actor->is_acting = true;
    actor->act(actor);
    actor->is_acting = false;
}

static void step(uint64_t end_ns)
{
    struct choice choice = choose(false);
    if (choice.actor) {
        let_act(choice.actor);
        return;
    }
    if (!choice.has_stalled)
        on_idle();
    world_pass_time(MIN(choice.next_ns, end_ns) - world_now_ns());
}

bool scheduler_run_until(bool (*is_done)(void))
{
    uint64_t end_ns = world_now_ns() + PATIENCE_NS;
    for (unsigned steps = 0; !is_done(); steps++) {
        if (steps == STEPS_MAX || world_now_ns() >= end_ns)
            return false;
        step(end_ns);
    }
    return true;
}

void scheduler_run_for(uint64_t ns)
{
    scheduler_run_at_most(ns, NULL);
}

void scheduler_run_at_most(uint64_t ns, bool (*is_done)(void))
{
    uint64_t end_ns = world_now_ns() + ns;
    for (unsigned steps = 0; world_now_ns() < end_ns && !(is_done && is_done()); steps++) {
        if (steps == STEPS_MAX)
            world_fail("the node keeps working with nothing to do");
        step(end_ns);
    }
}

void scheduler_preempt(void)
{
    world_count(TALLY_PREEMPTIONS, 1);
    for (uint64_t left = world_between(1, PREEMPTING_STEPS_MAX); left > 0; left--) {
        struct actor *actor = choose(true).actor;
        if (!actor)
            return;
        let_act(actor);
    }
}
