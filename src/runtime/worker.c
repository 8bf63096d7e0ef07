#include "runtime/worker.h"

#include <stdlib.h>

#include "base/memory.h"
#include "runtime/realtime.h"
#include "runtime/send_duty.h"

/* A busy thread still looks for newly readable sockets this often. */
#define POLL_INTERVAL_NS (250 * NS_PER_US)
#define LOAD_INTERVAL_NS (2 * NS_PER_MS)
/* Unused share is not saved up beyond this, or a burst of slices would show in the latency. */
#define BACKGROUND_CREDIT_NS_MAX ((int64_t)(200 * NS_PER_US))

struct worker *worker_create(struct crew *crew, const struct thread_plan *plan, struct poller *poller)
{
    struct worker *worker = memory_need_aligned(sizeof *worker);
    worker->crew = crew;
    worker->plan = plan;
    worker->doorbell.poller = poller;
    worker->may_send = !plan->nosend && plan->type != BLOCK_IO;
    worker->duties = memory_need(crew->floating_count * sizeof *worker->duties);
    worker->now_ns = worker->load_since_ns = worker_read_clock(worker);
    return worker;
}

void worker_destroy(struct worker *worker)
{
    worker->doorbell.poller->destroy(worker->doorbell.poller);
    free(worker->duties);
    free(worker);
}

void worker_place(struct worker *worker, struct block *block)
{
    block->home = block->worker = worker;
    if (!block->class->transmit)
        worker->blocks[worker->block_count++] = block;
    worker->has_sockets |= block->class->type == BLOCK_RECV || block->class->type == BLOCK_MAIN ||
                           block->class->type == BLOCK_REP;
}

unsigned worker_poll(struct worker *worker, uint64_t timeout_ns)
{
    counter_add(&worker->counters.syscalls, 1);
    worker->polled_ns = worker->now_ns;
    return worker->doorbell.poller->poll(worker->doorbell.poller, timeout_ns);
}

void worker_notify(struct worker *worker, struct block *block, bool is_loud)
{
    if (block->class->transmit) {
        send_duty_note(worker, block);
        return;
    }
    if (unlikely(worker->placement_lock))
        pthread_mutex_lock(worker->placement_lock);
    if (block->home != worker && doorbell_ring(&block->home->doorbell, is_loud))
        counter_add(&worker->counters.syscalls, 1);
    if (unlikely(worker->placement_lock))
        pthread_mutex_unlock(worker->placement_lock);
}

bool worker_call(struct worker *worker)
{
    atomic_store(&worker->is_called, true);
    return doorbell_ring(&worker->doorbell, true);
}

bool worker_has_input(struct worker *worker)
{
    for (size_t i = 0; i < worker->block_count; i++)
        if (block_has_input(worker->blocks[i]))
            return true;
    return atomic_load(&worker->is_called);
}

uint64_t worker_next_timer_ns(const struct worker *worker)
{
    uint64_t next_ns = send_duty_next_ns(worker);
    for (size_t i = 0; i < worker->block_count; i++)
        next_ns = MIN(next_ns, worker->blocks[i]->timer_ns);
    return next_ns;
}

static void update_load(struct worker *worker)
{
    uint64_t elapsed_ns = worker->now_ns - worker->load_since_ns;
    if (elapsed_ns < LOAD_INTERVAL_NS)
        return;
    unsigned recent =
        (unsigned)((elapsed_ns - MIN(worker->load_idle_ns, elapsed_ns)) * PER_MILLE / elapsed_ns);
    unsigned before = atomic_load_explicit(&worker->load_per_mille, memory_order_relaxed);
    atomic_store_explicit(&worker->load_per_mille, (before + recent) / 2, memory_order_relaxed);
    worker->load_since_ns = worker->now_ns;
    worker->load_idle_ns = 0;
    if (worker->plan->is_realtime)
        realtime_give_way(worker);
}

unsigned worker_load_of(const struct worker *worker, const struct worker *other)
{
    /* A sleeping thread can't bring its own figure up to date. */
    uint64_t asleep_since_ns = counter_get(&other->counters.asleep_since_ns);
    if (asleep_since_ns && asleep_since_ns + LOAD_INTERVAL_NS < worker->now_ns)
        return 0;
    return atomic_load_explicit(&other->load_per_mille, memory_order_relaxed);
}

static size_t run_blocks(struct worker *worker)
{
    bool is_timed = worker_times_this_round(worker);
    uint64_t started_ns = is_timed ? worker_read_clock(worker) : 0;
    size_t total = 0;
    for (size_t i = 0; i < worker->block_count; i++) {
        struct block *block = worker->blocks[i];
        size_t done = block_take_turn(block, worker->crew->flush_signals);
        total += done;
        if (unlikely(is_timed)) {
            uint64_t ended_ns = worker_read_clock(worker);
            counter_add(&block->counters.busy_ns, done ? (ended_ns - started_ns) * TIMED_ROUND_PERIOD : 0);
            started_ns = ended_ns;
        }
    }
    return total;
}

static bool has_background(const struct worker *worker)
{
    for (size_t i = 0; i < worker->block_count; i++)
        if (worker->blocks[i]->has_background)
            return !worker->crew->is_settling;
    return false;
}

/* Returns how long the slices took. */
static uint64_t run_slices(struct worker *worker)
{
    uint64_t total_ns = 0;
    for (size_t i = 0; i < worker->block_count; i++) {
        struct block *block = worker->blocks[i];
        if (!block->has_background)
            continue;
        uint64_t started_ns = worker_read_clock(worker);
        block->has_background = false;
        block->has_background |= block->class->background(block);
        block_flush(block);
        uint64_t spent_ns = worker_read_clock(worker) - started_ns;
        counter_add(&block->counters.busy_ns, spent_ns);
        total_ns += spent_ns;
    }
    return total_ns;
}

/* A busy thread earns its share of each round as credit, and spends it on slices. */
static void share_with_background(struct worker *worker, uint64_t last_round_ns)
{
    unsigned share = atomic_load_explicit(worker->crew->background_per_mille, memory_order_relaxed);
    int64_t credit_ns = worker->background_credit_ns + (int64_t)(last_round_ns * share / PER_MILLE);
    credit_ns = MIN(credit_ns, BACKGROUND_CREDIT_NS_MAX);
    while (credit_ns > 0 && has_background(worker))
        credit_ns -= (int64_t)MAX(run_slices(worker), NS_PER_US);
    worker->background_credit_ns = credit_ns;
}

bool worker_run_round(struct worker *worker)
{
    worker->now_ns = worker_read_clock(worker);
    worker->unix_ms = 0;
    counter_add(&worker->counters.rounds, 1);
    update_load(worker);
    uint64_t last_round_ns = worker->round_started_ns ? worker->now_ns - worker->round_started_ns : 0;
    if (worker->has_sockets &&
        (worker->has_long_work || worker->now_ns - worker->polled_ns > POLL_INTERVAL_NS))
        worker_poll(worker, 0);
    worker->has_long_work = false;

    bool is_busy = run_blocks(worker) > 0;
    is_busy |= send_duty_serve(worker, !is_busy || worker->has_long_work);
    worker->round_started_ns = is_busy ? worker->now_ns : 0;
    if (likely(!has_background(worker)))
        return is_busy;

    if (is_busy)
        share_with_background(worker, last_round_ns);
    else if (!worker->has_sockets || worker_poll(worker, 0) == 0)
        run_slices(worker);
    return true;
}
