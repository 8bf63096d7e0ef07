#include "node/rcu.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <urcu/urcu-qsbr.h>

#include "base/bytes.h"
#include "base/memory.h"

/* liburcu orders memory in code that ThreadSanitizer doesn't see, so the same order is declared to it here:
 * from the ldm and from the readers to the helper. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
static char ldm_side, reader_side;
#define HAPPENS_BEFORE(side) __tsan_release(&(side))
#define HAPPENS_AFTER(side) __tsan_acquire(&(side))
#else
#define HAPPENS_BEFORE(side) ((void)0)
#define HAPPENS_AFTER(side) ((void)0)
#endif

enum { AWAIT_POLL_US = 1000 };

struct grace_period {
    struct rcu_head head;
    atomic_bool *has_ended;
};

/* On liburcu's helper thread, which only sets the flag: the ldm frees the rows, into its own arena. */
static void on_ended(struct rcu_head *head)
{
    HAPPENS_AFTER(ldm_side);
    HAPPENS_AFTER(reader_side);
    struct grace_period *period = CONTAINER_OF(head, struct grace_period, head);
    atomic_store_explicit(period->has_ended, true, memory_order_release);
    free(period);
}

static void begin(struct grace_periods *periods, atomic_bool *has_ended)
{
    (void)periods;
    struct grace_period *period = memory_need(sizeof *period);
    period->has_ended = has_ended;
    HAPPENS_BEFORE(ldm_side);
    urcu_qsbr_call_rcu(&period->head, on_ended);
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

void rcu_start_helper(void)
{
    pthread_setname_np(urcu_qsbr_get_call_rcu_thread(urcu_qsbr_get_default_call_rcu_data()), "rcu");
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
