/* Notices threads that make no progress. One that burns CPU is stuck, which is a bug, and stops the node. One
 * that gets no CPU or waits for the disk is only warned of.
 *
 * It goes by the thread's own CPU time and by its own count of checks, never by the time that has passed. So
 * SIGSTOP, a CPU quota, a paused virtual machine or a jump of the clock can't make a healthy thread look
 * stuck. */
#pragma once

#include <sys/queue.h>

#include "runtime/worker.h"

/* What a check sees of a thread. */
struct pulse {
    uint64_t progress; /* its rounds, and its steps of long work */
    uint64_t cpu_ns;
    bool is_asleep;
};

/* The time since a thread last made progress. All zeros at first. */
struct stall {
    struct pulse last;
    uint64_t checks;
    uint64_t burnt_ns; /* of CPU time */
};

enum diagnosis { DIAGNOSIS_NOTHING_NEW, DIAGNOSIS_HELD_UP, DIAGNOSIS_STUCK };

/* One check of one thread; checks are `interval_ns` apart. It reads nothing but its arguments. */
enum diagnosis watchdog_diagnose(struct stall *stall, struct pulse pulse, uint64_t interval_ns);

struct watched_thread {
    LIST_ENTRY(watched_thread) in_watchdog;
    const struct worker *worker;
    pthread_t thread;
    struct stall stall;
};

struct watchdog {
    uint64_t interval_ns;
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
    bool is_stopping;
    atomic_bool finds_one_held_up; /* as of the last check; any thread may read it */
    LIST_HEAD(, watched_thread) threads;
};

void watchdog_init(struct watchdog *watchdog, uint64_t interval_ns);
void watchdog_destroy(struct watchdog *watchdog);

/* The body of the watchdog's own thread. It returns once another has called watchdog_stop(). */
void watchdog_run(struct watchdog *watchdog);
void watchdog_stop(struct watchdog *watchdog);

/* A worker's thread calls these around its loop, once it has set `tid` and `cpu_clock`. `watched` must last
 * from the first call to the second. */
void watchdog_watch(struct watchdog *watchdog, struct watched_thread *watched, struct worker *worker);
void watchdog_forget(struct watchdog *watchdog, struct watched_thread *watched);
