#include "node/threads.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "node/crash_handler.h"
#include "node/placement.h"
#include "node/rcu.h"
#include "runtime/waiting.h"

/* A script can nest 200 calls of Lua's C functions, each with 8 KiB of buffer, and then parse deep JSON. */
#define LDM_STACK_BYTES (4 * MIB)
/* A stack counts in full against `ulimit -v` and `ulimit -d`. */
#define STACK_BYTES MIB

#define PAUSE_WAIT_NS_MAX (50 * NS_PER_MS)

enum order { ORDER_PAUSE, ORDER_RUN, ORDER_END };

struct thread {
    pthread_t handle;
    struct thread_set *all;
    struct worker *worker;
    _Atomic enum order order;
    bool is_still, is_late; /* under the lock */
};

struct thread_set {
    struct threads interface;
    struct watchdog *watchdog;
    pthread_mutex_t lock;
    pthread_cond_t order_changed, one_paused;
    size_t count;
    bool has_failed;
    struct failure failure;
    struct thread each[];
};

/* False if the thread is to end. */
static bool stand_still(struct thread *thread)
{
    struct thread_set *threads = thread->all;
    pthread_mutex_lock(&threads->lock);
    thread->is_still = true;
    pthread_cond_signal(&threads->one_paused);
    while (thread->order == ORDER_PAUSE)
        pthread_cond_wait(&threads->order_changed, &threads->lock);
    thread->is_still = false;
    bool is_to_run = thread->order == ORDER_RUN;
    pthread_mutex_unlock(&threads->lock);
    return is_to_run;
}

/* The order is read after the round, which may have used up the call that came with it. */
static bool is_running(const struct thread *thread)
{
    return atomic_load(&thread->order) == ORDER_RUN;
}

static void run(struct thread *thread)
{
    while (is_running(thread))
        if (!worker_run_round(thread->worker) && is_running(thread))
            waiting_spin_then_sleep(thread->worker);
}

static void run_as_reader(struct thread *thread)
{
    rcu_reader_join();
    while (is_running(thread)) {
        rcu_reader_online();
        while (is_running(thread) && worker_run_round(thread->worker))
            rcu_reader_holds_nothing();
        rcu_reader_offline();
        if (is_running(thread))
            waiting_spin_then_sleep(thread->worker);
    }
    rcu_reader_leave();
}

static void introduce(struct thread *thread)
{
    struct failure failure;
    if (!placement_apply(thread->worker->plan, &failure)) {
        pthread_mutex_lock(&thread->all->lock);
        thread->all->has_failed = true;
        thread->all->failure = failure;
        pthread_mutex_unlock(&thread->all->lock);
    }
    clockid_t cpu_clock;
    pthread_getcpuclockid(pthread_self(), &cpu_clock);
    atomic_store(&thread->worker->cpu_clock, cpu_clock);
    atomic_store(&thread->worker->tid, gettid());
}

static void *thread_main(void *argument)
{
    struct thread *thread = argument;
    struct crash_thread crash_thread;
    struct watched_thread watched;
    introduce(thread);
    crash_handler_enter(&crash_thread, thread->worker);
    while (stand_still(thread)) {
        watchdog_watch(thread->all->watchdog, &watched, thread->worker);
        if (thread_plan_runs(thread->worker->plan, BLOCK_QUERY))
            run_as_reader(thread);
        else
            run(thread);
        watchdog_forget(thread->all->watchdog, &watched);
    }
    crash_handler_leave(&crash_thread);
    return NULL;
}

static void give_order(struct thread_set *threads, enum order order)
{
    pthread_mutex_lock(&threads->lock);
    for (size_t i = 0; i < threads->count; i++)
        threads->each[i].order = order;
    pthread_cond_broadcast(&threads->order_changed);
    pthread_mutex_unlock(&threads->lock);
}

/* With the lock held. */
static bool have_all_obeyed(const struct thread_set *threads)
{
    for (size_t i = 0; i < threads->count; i++)
        if (threads->each[i].order == ORDER_PAUSE && !threads->each[i].is_still)
            return false;
    return true;
}

static void await_pause(struct thread_set *threads)
{
    pthread_mutex_lock(&threads->lock);
    while (!have_all_obeyed(threads))
        pthread_cond_wait(&threads->one_paused, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
}

static int start_thread(struct thread *thread)
{
    int error = thread_plan_runs(thread->worker->plan, BLOCK_QUERY) ? rcu_start_helper() : 0;
    if (error)
        return error;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, thread_plan_runs(thread->worker->plan, BLOCK_LDM) ? LDM_STACK_BYTES
                                                                                             : STACK_BYTES);
    error = pthread_create(&thread->handle, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);
    return error;
}

/* False if some threads are still in their round after a while. It then lets the others run on. A thread that
 * was late at an earlier try stays paused, so the tries come to an end. */
static bool try_to_pause(struct thread_set *threads)
{
    give_order(threads, ORDER_PAUSE);
    for (size_t i = 0; i < threads->count; i++)
        worker_call(threads->each[i].worker);
    struct timespec until = clock_timespec(clock_monotonic_ns() + PAUSE_WAIT_NS_MAX);
    pthread_mutex_lock(&threads->lock);
    for (int error = 0; !error && !have_all_obeyed(threads);)
        error = pthread_cond_clockwait(&threads->one_paused, &threads->lock, CLOCK_MONOTONIC, &until);
    bool is_paused = have_all_obeyed(threads);
    for (struct thread *thread = threads->each; thread < threads->each + threads->count; thread++) {
        thread->is_late = !is_paused && (thread->is_late || !thread->is_still);
        if (!is_paused && !thread->is_late)
            thread->order = ORDER_RUN;
    }
    if (!is_paused)
        pthread_cond_broadcast(&threads->order_changed);
    pthread_mutex_unlock(&threads->lock);
    return is_paused;
}

/* A round lasts as long as its script does, and meanwhile the other threads must serve SCRIPT KILL and
 * probes. */
static void pause_all(struct threads *interface)
{
    struct thread_set *threads = CONTAINER_OF(interface, struct thread_set, interface);
    while (!try_to_pause(threads))
        await_pause(threads);
}

static void resume_all(struct threads *interface)
{
    struct thread_set *threads = CONTAINER_OF(interface, struct thread_set, interface);
    give_order(threads, ORDER_RUN);
}

static void end_all(struct threads *interface)
{
    struct thread_set *threads = CONTAINER_OF(interface, struct thread_set, interface);
    give_order(threads, ORDER_END);
    for (size_t i = 0; i < threads->count; i++)
        pthread_join(threads->each[i].handle, NULL);
    pthread_cond_destroy(&threads->one_paused);
    pthread_cond_destroy(&threads->order_changed);
    pthread_mutex_destroy(&threads->lock);
    free(threads);
}

struct threads *threads_start(const struct crew *crew, struct watchdog *watchdog, struct failure *failure)
{
    struct worker *const *workers = crew->workers;
    size_t count = crew->worker_count;
    struct thread_set *threads = memory_need(sizeof *threads + count * sizeof *threads->each);
    threads->interface = (struct threads){pause_all, resume_all, end_all};
    threads->watchdog = watchdog;
    pthread_mutex_init(&threads->lock, NULL);
    pthread_cond_init(&threads->order_changed, NULL);
    pthread_cond_init(&threads->one_paused, NULL);
    int error = 0;
    while (threads->count < count && !error) {
        threads->each[threads->count] = (struct thread){.all = threads, .worker = workers[threads->count]};
        error = start_thread(&threads->each[threads->count]);
        threads->count += !error;
    }
    await_pause(threads);
    if (!error && !threads->has_failed)
        return &threads->interface;

    *failure = threads->failure;
    if (error)
        failure_set(failure, "can't start the thread %s: %s", workers[threads->count]->plan->name,
                    strerror(error));
    end_all(&threads->interface);
    return NULL;
}
