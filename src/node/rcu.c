#include "node/rcu.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>
#include <urcu/urcu-qsbr.h>

#include "base/bytes.h"
#include "base/detached.h"
#include "base/memory.h"

/* liburcu orders memory in code that ThreadSanitizer doesn't see, so the same order is declared to it here:
 * from the readers to the helper. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char reader_side;
#define HAPPENS_BEFORE(side) __tsan_release(&(side))
#define HAPPENS_AFTER(side) __tsan_acquire(&(side))
#else
#define HAPPENS_BEFORE(side) ((void)0)
#define HAPPENS_AFTER(side) ((void)0)
#endif

/* The helper lets requests gather, since each grace period costs every reader a little. */
enum { AWAIT_POLL_US = 1000, GATHER_US = 10000 };

struct grace_period {
    SLIST_ENTRY(grace_period) link;
    atomic_bool *has_ended;
};

/* liburcu's readers belong to the whole process, and so does this. Its own helper, call_rcu(), aborts if it
 * can't have a thread. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    SLIST_HEAD(, grace_period) begun;
    bool is_running;
} helper = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};

static struct grace_period *take_begun(void)
{
    pthread_mutex_lock(&helper.lock);
    while (SLIST_EMPTY(&helper.begun))
        pthread_cond_wait(&helper.has_work, &helper.lock);
    pthread_mutex_unlock(&helper.lock);
    usleep(GATHER_US);
    pthread_mutex_lock(&helper.lock);
    struct grace_period *first = SLIST_FIRST(&helper.begun);
    SLIST_INIT(&helper.begun);
    pthread_mutex_unlock(&helper.lock);
    return first;
}

/* It only sets the flags: the ldms free the rows, into their own arenas. */
static _Noreturn void *help(void *unused)
{
    (void)unused;
    for (;;) {
        struct grace_period *period = take_begun();
        urcu_qsbr_synchronize_rcu();
        HAPPENS_AFTER(reader_side);
        for (struct grace_period *next; period; period = next) {
            next = SLIST_NEXT(period, link);
            atomic_store_explicit(period->has_ended, true, memory_order_release);
            free(period);
        }
    }
}

static void begin(struct grace_periods *periods, atomic_bool *has_ended)
{
    (void)periods;
    struct grace_period *period = memory_need(sizeof *period);
    period->has_ended = has_ended;
    pthread_mutex_lock(&helper.lock);
    SLIST_INSERT_HEAD(&helper.begun, period, link);
    pthread_mutex_unlock(&helper.lock);
    pthread_cond_signal(&helper.has_work);
}

static void await(struct grace_periods *periods, const atomic_bool *has_ended)
{
    (void)periods;
    while (!atomic_load(has_ended))
        usleep(AWAIT_POLL_US);
}

struct grace_periods rcu_grace_periods(void)
{
    return (struct grace_periods){begin, await};
}

int rcu_start_helper(void)
{
    if (helper.is_running)
        return 0;
    int error = detached_start("rcu", help, NULL);
    helper.is_running = !error;
    return error;
}

void rcu_reader_join(void)
{
    urcu_qsbr_register_thread();
    urcu_qsbr_thread_offline();
}

void rcu_reader_leave(void)
{
    urcu_qsbr_unregister_thread();
}

void rcu_reader_online(void)
{
    urcu_qsbr_thread_online();
}

void rcu_reader_offline(void)
{
    HAPPENS_BEFORE(reader_side);
    urcu_qsbr_thread_offline();
}

void rcu_reader_holds_nothing(void)
{
    HAPPENS_BEFORE(reader_side);
    urcu_qsbr_quiescent_state();
}
