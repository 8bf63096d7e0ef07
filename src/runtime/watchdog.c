#include "runtime/watchdog.h"

#include <errno.h>

#include "base/log.h"
#include "base/progress.h"
#include "machine/kernel_file.h"
#include "machine/thread_usage.h"

enum { STUCK_INTERVALS = 3 };
/* However short the interval, the largest request that the limits allow must fit. */
#define STUCK_NS_MIN (2 * NS_PER_SECOND)

enum diagnosis watchdog_diagnose(struct stall *stall, struct pulse pulse, uint64_t interval_ns)
{
    if (pulse.is_asleep || pulse.progress != stall->last.progress) {
        *stall = (struct stall){.last = pulse};
        return DIAGNOSIS_NOTHING_NEW;
    }
    /* A hypervisor may charge a whole pause to the thread that was running. */
    stall->burnt_ns += MIN(pulse.cpu_ns - stall->last.cpu_ns, interval_ns);
    stall->last = pulse;
    stall->checks++;

    if (stall->burnt_ns >= MAX(STUCK_INTERVALS * interval_ns, STUCK_NS_MIN))
        return DIAGNOSIS_STUCK;
    /* One check proves little: the whole process may just have been continued. Later warnings grow rarer. */
    return stall->checks >= 2 && powerof2(stall->checks) ? DIAGNOSIS_HELD_UP : DIAGNOSIS_NOTHING_NEW;
}

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_SECOND;
}

static const char *cause_of_stall(const struct watched_thread *watched, uint64_t stalled_ns)
{
    if (watched->stall.burnt_ns > stalled_ns / 2)
        return "it is running one long piece of work";
    char state = thread_usage_read(atomic_load(&watched->worker->tid)).state;
    if (state == 'R')
        return "it is starved of CPU; `baton doctor` shows what competes with it";
    if (state == 'D' || watched->worker->plan->type == BLOCK_IO)
        return "the disk is slow";
    return "it is blocked or stopped";
}

/* Stepping through code and watchpoints burn the thread's CPU time. */
static bool is_under_debugger(pid_t thread)
{
    struct kernel_file status = kernel_file_read("/proc/self/task/%d/status", thread);
    uint64_t tracer;
    return kernel_file_number(&status, "TracerPid:", &tracer) && tracer != 0;
}

static void check(struct watched_thread *watched, uint64_t interval_ns)
{
    const struct worker *worker = watched->worker;
    struct pulse pulse = {.progress =
                              counter_get(&worker->counters.rounds) + counter_get(&worker->counters.steps),
                          .cpu_ns = clock_read_ns(atomic_load(&worker->cpu_clock)),
                          .is_asleep = counter_get(&worker->counters.asleep_since_ns) != 0};

    enum diagnosis diagnosis = watchdog_diagnose(&watched->stall, pulse, interval_ns);
    if (diagnosis == DIAGNOSIS_HELD_UP) {
        uint64_t stalled_ns = watched->stall.checks * interval_ns;
        log_warning("watchdog: %s has made no progress for %.1f s: %s", worker->plan->name,
                    seconds(stalled_ns), cause_of_stall(watched, stalled_ns));
    } else if (diagnosis == DIAGNOSIS_STUCK && is_under_debugger(atomic_load(&worker->tid))) {
        watched->stall.burnt_ns = 0;
    } else if (diagnosis == DIAGNOSIS_STUCK) {
        fail_fast_in(watched->thread, "watchdog: %s is stuck: it has used %.1f s of CPU without progress",
                     worker->plan->name, seconds(watched->stall.burnt_ns));
    }
}

void watchdog_run(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    while (!watchdog->is_stopping) {
        struct timespec due = clock_timespec(clock_monotonic_ns() + watchdog->interval_ns);
        if (pthread_cond_clockwait(&watchdog->wakeup, &watchdog->lock, CLOCK_MONOTONIC, &due) != ETIMEDOUT)
            continue;
        struct watched_thread *watched;
        bool is_one_held_up = false;
        LIST_FOREACH (watched, &watchdog->threads, in_watchdog) {
            check(watched, watchdog->interval_ns);
            is_one_held_up |= watched->stall.checks >= 2;
        }
        atomic_store(&watchdog->finds_one_held_up, is_one_held_up);
    }
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_stop(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_stopping = true;
    pthread_cond_signal(&watchdog->wakeup);
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_watch(struct watchdog *watchdog, struct watched_thread *watched, struct worker *worker)
{
    *watched = (struct watched_thread){.worker = worker, .thread = pthread_self()};
    progress_count_in(&worker->counters.steps);
    pthread_mutex_lock(&watchdog->lock);
    LIST_INSERT_HEAD(&watchdog->threads, watched, in_watchdog);
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_forget(struct watchdog *watchdog, struct watched_thread *watched)
{
    progress_count_in(NULL);
    pthread_mutex_lock(&watchdog->lock);
    LIST_REMOVE(watched, in_watchdog);
    pthread_mutex_unlock(&watchdog->lock);
}

void watchdog_init(struct watchdog *watchdog, uint64_t interval_ns)
{
    *watchdog = (struct watchdog){.interval_ns = interval_ns};
    pthread_mutex_init(&watchdog->lock, NULL);
    pthread_cond_init(&watchdog->wakeup, NULL);
}

void watchdog_destroy(struct watchdog *watchdog)
{
    require(LIST_EMPTY(&watchdog->threads));
    pthread_cond_destroy(&watchdog->wakeup);
    pthread_mutex_destroy(&watchdog->lock);
}
