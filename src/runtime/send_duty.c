#include "runtime/send_duty.h"

#include <limits.h>

enum {
    HEAVY_LOAD_PER_MILLE = 750,
    /* A hand-over costs a wake-up, so the other thread must be clearly better off. */
    LOAD_MARGIN_PER_MILLE = 200,
    SIGNALS_FOR_A_TURN = 4096,
};

static struct send_duty *open_duty(struct worker *worker, size_t index)
{
    struct send_duty *duty = &worker->duties[index];
    if (!duty->is_open) {
        *duty = (struct send_duty){.is_open = true, .transmit_by_ns = CLOCK_NEVER};
        worker->open_duties++;
    }
    return duty;
}

void send_duty_note(struct worker *worker, struct block *block)
{
    open_duty(worker, block->index)->has_posted = true;
}

static struct worker *choose_sender(struct worker *worker, const struct block *block)
{
    const struct crew *crew = worker->crew;
    unsigned own_load = worker_load_of(worker, worker);
    if (worker->may_send && (own_load < HEAVY_LOAD_PER_MILLE || crew->worker_count == 1))
        return worker;
    if (block->home->plan->type == BLOCK_SEND)
        return block->home;

    struct worker *lightest = NULL;
    unsigned lightest_load = UINT_MAX;
    for (size_t i = 0; i < crew->worker_count; i++) {
        unsigned load = worker_load_of(worker, crew->workers[i]);
        if (crew->workers[i]->may_send && load < lightest_load) {
            lightest = crew->workers[i];
            lightest_load = load;
        }
    }
    require(lightest);
    return worker->may_send && lightest_load + LOAD_MARGIN_PER_MILLE > own_load ? worker : lightest;
}

static size_t take_turn(struct worker *worker, struct block *block, struct send_duty *duty, bool is_idle)
{
    block->worker = worker;
    bool is_timed = worker_times_this_round(worker);
    uint64_t started_ns = is_timed ? worker_read_clock(worker) : 0;
    size_t done = block_take_turn(block, SIGNALS_FOR_A_TURN);
    duty->has_posted |= done == SIGNALS_FOR_A_TURN || worker->is_overdue;
    duty->transmit_by_ns = block->class->transmit(block, is_idle);
    block_flush(block);
    if (unlikely(is_timed))
        counter_add(&block->counters.busy_ns, (worker_read_clock(worker) - started_ns) * TIMED_ROUND_PERIOD);
    return done;
}

/* If another thread holds the block, that one sees `is_pending` and inherits what this one owed. */
static bool try_to_run(struct worker *worker, struct block *block, struct send_duty *duty, bool is_idle)
{
    duty->transmit_by_ns = CLOCK_NEVER;
    atomic_store(&block->is_pending, true);
    if (atomic_exchange(&block->is_taken, true))
        return false;
    atomic_store(&block->is_pending, false);
    size_t done = take_turn(worker, block, duty, is_idle);
    atomic_store(&block->is_taken, false);

    /* The next round tries again, so that a steady stream of replies can't keep this thread from its own
     * blocks. */
    duty->has_posted |= atomic_load(&block->is_pending);
    return done > 0 || duty->has_posted;
}

static bool serve(struct worker *worker, struct block *block, bool was_called, bool is_idle)
{
    struct send_duty *duty = &worker->duties[block->index];
    bool must_run = was_called || duty->transmit_by_ns != CLOCK_NEVER;
    if (duty->has_posted && !must_run) {
        struct worker *sender = choose_sender(worker, block);
        must_run = sender == worker;
        if (!must_run) {
            atomic_store(&block->is_pending, true);
            counter_add(&worker->counters.syscalls, worker_call(sender));
        }
    }
    duty->has_posted = false;
    bool has_run = must_run && try_to_run(worker, block, duty, is_idle);
    if (!duty->has_posted && duty->transmit_by_ns == CLOCK_NEVER) {
        duty->is_open = false;
        worker->open_duties--;
    }
    return has_run;
}

bool send_duty_serve(struct worker *worker, bool is_idle)
{
    bool is_called = atomic_load_explicit(&worker->is_called, memory_order_relaxed) &&
                     atomic_exchange(&worker->is_called, false) && worker->may_send;
    if (!is_called && !worker->open_duties)
        return false;

    bool has_run = false;
    for (size_t i = 0; i < worker->crew->floating_count; i++) {
        struct block *block = worker->crew->floating[i];
        bool is_wanted = is_called && atomic_load(&block->is_pending);
        if (is_wanted)
            open_duty(worker, i);
        if (worker->duties[i].is_open)
            has_run |= serve(worker, block, is_wanted, is_idle);
    }
    return has_run;
}

uint64_t send_duty_next_ns(const struct worker *worker)
{
    uint64_t next_ns = CLOCK_NEVER;
    for (size_t i = 0; worker->open_duties && i < worker->crew->floating_count; i++)
        if (worker->duties[i].is_open)
            next_ns = MIN(next_ns, worker->duties[i].transmit_by_ns);
    return next_ns;
}
