#include "runtime/waiting.h"

/* A longer step of the spin loop means that the thread lost its CPU, and was not spinning. */
#define SPIN_STEP_NS_MAX (20 * NS_PER_US)
/* Looking at the sockets is a system call, which a spinning thread makes only this often. */
#define SPIN_POLL_INTERVAL_NS (5 * NS_PER_US)
#define SPIN_BUDGET_NS_MIN (4 * NS_PER_US)

static void relax_cpu(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static uint64_t spin_budget_ns(const struct worker *worker)
{
    if (worker->plan->never_spins)
        return 0;
    return worker->plan->spin_us >= 0 ? (uint64_t)worker->plan->spin_us * NS_PER_US : worker->spin_budget_ns;
}

/* True if work came. Moves the worker's time on. */
static bool spin(struct worker *worker, uint64_t until_ns)
{
    bool has_work = false;
    while (!has_work && worker->now_ns < until_ns) {
        relax_cpu();
        bool may_poll = worker->has_sockets && worker->now_ns - worker->polled_ns >= SPIN_POLL_INTERVAL_NS;
        has_work = worker_has_input(worker) || (may_poll && worker_poll(worker, 0));
        uint64_t now_ns = worker_read_clock(worker);
        counter_add(&worker->counters.spin_ns, MIN(now_ns - worker->now_ns, SPIN_STEP_NS_MAX));
        worker->now_ns = now_ns;
    }
    return has_work;
}

bool waiting_begin_sleep(struct worker *worker)
{
    bool hears_quiet = false;
    for (size_t i = 0; i < worker->block_count; i++)
        hears_quiet |= worker->blocks[i]->awaits_quiet;
    doorbell_arm(&worker->doorbell, hears_quiet);
    if (!worker_has_input(worker))
        return true;
    doorbell_disarm(&worker->doorbell);
    return false;
}

void waiting_end_sleep(struct worker *worker)
{
    doorbell_disarm(&worker->doorbell);
    counter_add(&worker->counters.wakeups, 1);
}

static void sleep_until(struct worker *worker, uint64_t timer_ns)
{
    if (timer_ns <= worker->now_ns || !waiting_begin_sleep(worker))
        return;
    uint64_t started_ns = worker->now_ns;
    counter_set(&worker->counters.asleep_since_ns, started_ns);
    worker_poll(worker, timer_ns == CLOCK_NEVER ? CLOCK_NEVER : timer_ns - started_ns);
    waiting_end_sleep(worker);
    worker->polled_ns = worker->now_ns = worker_read_clock(worker);
    counter_set(&worker->counters.asleep_since_ns, 0);
    counter_add(&worker->counters.sleep_ns, worker->now_ns - started_ns);
}

/* The spin grows after a wait that the longest allowed spin would have covered. After any other it
 * shrinks. */
static void adapt_spin(struct worker *worker, uint64_t waited_ns)
{
    uint64_t longest_ns = worker->plan->adaptive_spin_us_max * NS_PER_US;
    if (waited_ns <= longest_ns)
        worker->spin_budget_ns = MIN(MAX(worker->spin_budget_ns * 2, SPIN_BUDGET_NS_MIN), longest_ns);
    else
        worker->spin_budget_ns = worker->spin_budget_ns > SPIN_BUDGET_NS_MIN ? worker->spin_budget_ns / 2 : 0;
}

void waiting_spin_then_sleep(struct worker *worker)
{
    uint64_t started_ns = worker->now_ns = worker_read_clock(worker);
    uint64_t timer_ns = worker_next_timer_ns(worker);
    if (!spin(worker, MIN(started_ns + spin_budget_ns(worker), timer_ns))) {
        sleep_until(worker, timer_ns);
        adapt_spin(worker, worker->now_ns - started_ns);
    }
    worker->load_idle_ns += worker->now_ns - started_ns;
}
