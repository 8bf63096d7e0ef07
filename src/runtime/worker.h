/* A worker is the loop of one thread over the blocks placed on it. It starts no thread itself, so a
 * simulation can step many workers on one. Other threads use only its doorbell, its load and its counters. */
#pragma once

#include <pthread.h>

#include "runtime/block.h"
#include "runtime/doorbell.h"
#include "runtime/trace.h"

/* Heavy signals end a block's turn once the round has taken this long. */
#define TIME_QUOTA_NS (500 * NS_PER_US)

enum { PER_MILLE = 1000 };

/* What the workers of one layout have in common. */
struct crew {
    struct time_source *time;
    struct worker **workers;
    size_t worker_count;
    struct block **floating; /* the send blocks */
    size_t floating_count;
    size_t flush_signals;                    /* the most that a block runs in a turn */
    const atomic_uint *background_per_mille; /* of a busy thread */
    bool is_settling; /* one thread runs all workers until they rest: no background work */
};

struct worker_counters {
    struct counter rounds;
    struct counter steps; /* of long work within a round: see base/progress.h */
    struct counter signals;
    struct counter flushes;
    struct counter sends;
    struct counter wakeups; /* times that it slept and was woken */
    struct counter syscalls;
    struct counter spin_ns;
    struct counter sleep_ns;
    struct counter asleep_since_ns; /* 0 while awake */
};

struct send_duty;

struct worker {
    struct doorbell doorbell;
    atomic_bool is_called; /* by worker_call() */
    atomic_uint load_per_mille;
    const struct thread_plan *plan;
    struct crew *crew;
    bool may_send;
    /* Set by the thread that runs it, for statistics and the watchdog; 0 until then. */
    atomic_int tid;
    _Atomic clockid_t cpu_clock;

    alignas(CACHE_LINE_BYTES) uint64_t now_ns; /* read once a round */
    int64_t unix_ms;                           /* 0 until someone asks in this round */
    bool is_overdue;                           /* the time quota has ended the running block's turn */
    bool has_long_work; /* set in a round that ran a slice of it: sockets must not wait for its end */
    bool has_sockets;
    struct block *blocks[BLOCK_TYPE_COUNT];
    size_t block_count;
    struct send_duty *duties; /* one for each floating block */
    size_t open_duties;
    /* For io and rep, which run on during a reshape: held while they wake another block, whose thread the
     * reshape replaces. NULL for other workers. */
    pthread_mutex_t *placement_lock;

    uint64_t polled_ns;
    uint64_t round_started_ns;    /* of the last round, if it was busy; else 0 */
    int64_t background_credit_ns; /* the time that background work may still take */
    uint64_t spin_budget_ns;
    uint64_t load_since_ns, load_idle_ns;
    uint64_t gave_way_at_awake_ns; /* see realtime.h */

    struct worker_counters counters;
    struct trace trace;
};

/* The worker owns the poller from here on. */
struct worker *worker_create(struct crew *crew, const struct thread_plan *plan, struct poller *poller);
void worker_destroy(struct worker *worker);
/* Blocks take their turns in the order in which they were placed. */
void worker_place(struct worker *worker, struct block *block);

/* One turn for each block, and what is due of polling, sending and background work. False if there was
 * nothing to do: then everything is flushed and sent, and the thread may wait (waiting.h). */
bool worker_run_round(struct worker *worker);

/* Whether signals wait, and when a timer is next due. */
bool worker_has_input(struct worker *worker);
uint64_t worker_next_timer_ns(const struct worker *worker);

unsigned worker_poll(struct worker *worker, uint64_t timeout_ns);

/* Tells whoever runs `block` that signals were published for it. */
void worker_notify(struct worker *worker, struct block *block, bool is_loud);
/* Makes another worker run a round, and look for pending send blocks in it. Any thread; true if it slept. */
bool worker_call(struct worker *worker);

/* The share of its time that `other` has lately spent working, as `worker` sees it. */
unsigned worker_load_of(const struct worker *worker, const struct worker *other);

static inline uint64_t worker_read_clock(const struct worker *worker)
{
    return worker->crew->time->monotonic_ns(worker->crew->time);
}

static inline int64_t worker_unix_ms(struct worker *worker)
{
    if (!worker->unix_ms)
        worker->unix_ms = worker->crew->time->unix_ms(worker->crew->time);
    return worker->unix_ms;
}

/* For a handler with heavy signals: if the time quota is spent, it ends the block's turn. */
static inline bool worker_check_quota_at(struct worker *worker, uint64_t now_ns)
{
    return worker->is_overdue = now_ns - worker->now_ns > TIME_QUOTA_NS;
}

static inline bool worker_check_quota(struct worker *worker)
{
    return worker_check_quota_at(worker, worker_read_clock(worker));
}

/* Blocks are timed in one round of this many. It is a prime, so that it can't fall in step with a load. */
enum { TIMED_ROUND_PERIOD = 17 };

static inline bool worker_times_this_round(const struct worker *worker)
{
    return counter_get(&worker->counters.rounds) % TIMED_ROUND_PERIOD == 0;
}
