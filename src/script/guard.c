#include "script/guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/progress.h"

#define TICK_SIGNAL SIGRTMIN
enum { TICK_MS = 10 };

/* The timer is set for one tick at a time, and left running when a script ends. So short scripts make no
 * system call of their own, and a thread without scripts gets no signal. */
static _Thread_local struct {
    struct guard *volatile guard;
    volatile bool is_ticking;
    bool has_timer;
    timer_t timer;
} own;

static pthread_key_t timer_key;

static void set_timer(void)
{
    own.is_ticking = true;
    timer_settime(own.timer, 0, &(struct itimerspec){.it_value = clock_timespec(TICK_MS * NS_PER_MS)}, NULL);
}

static bool is_busy(const struct guard *guard)
{
    return guard->ticks > 1;
}

/* Time is counted in ticks, so a pause of the whole process costs a script only one. */
static enum script_stop count_tick(struct guard *guard)
{
    guard->ticks++;
    enum script_phase phase = PHASE_NOT_BUSY;
    if (is_busy(guard))
        atomic_compare_exchange_strong(&guard->phase, &phase,
                                       guard->has_written ? PHASE_BUSY_AFTER_WRITE : PHASE_BUSY);
    if (phase == PHASE_KILLED)
        return STOP_BY_KILL;
    if (guard->ticks > guard->ticks_max)
        return STOP_FOR_TIME;
    progress_show();
    return STOP_NONE;
}

static void on_tick(int number)
{
    (void)number;
    struct guard *guard = own.guard;
    own.is_ticking = false;
    if (!guard || guard->stop)
        return;
    int error = errno;
    set_timer();
    errno = error;
    guard->stop = count_tick(guard);
    if (guard->stop && !guard->is_held)
        siglongjmp(guard->exit, 1);
}

static void allow_ticks(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static void delete_timer(void *timer)
{
    timer_delete(*(timer_t *)timer);
}

static void prepare_process(void)
{
    pthread_key_create(&timer_key, delete_timer);
    sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
}

static bool create_timer(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL, ._sigev_un._tid = gettid()};
    if (timer_create(CLOCK_MONOTONIC, &event, &own.timer) != 0)
        return false;
    pthread_setspecific(timer_key, &own.timer);
    allow_ticks();
    return own.has_timer = true;
}

enum script_stop guard_run(struct guard *guard, uint32_t limit_ms, void (*work)(void *context), void *context)
{
    if (unlikely(!own.has_timer) && !create_timer())
        return STOP_FOR_LACK_OF_A_TIMER;
    /* The first tick may come at once. */
    guard->ticks_max = (limit_ms - 1) / TICK_MS + 1;
    guard->ticks = 0;
    guard->stop = STOP_NONE;
    guard->is_held = guard->has_written = false;
    if (sigsetjmp(guard->exit, false) == 0) {
        own.guard = guard;
        if (!own.is_ticking)
            set_timer();
        work(context);
    }
    own.guard = NULL;
    atomic_store_explicit(&guard->phase, PHASE_NOT_BUSY, memory_order_relaxed);
    /* A jump out of the handler leaves its signal blocked. */
    if (unlikely(guard->stop))
        allow_ticks();
    return guard->stop;
}

void guard_stop(struct guard *guard, enum script_stop stop)
{
    guard->stop = stop;
    siglongjmp(guard->exit, 1);
}

bool guard_allow_write(struct guard *guard)
{
    guard->has_written = true;
    enum script_phase phase = PHASE_BUSY;
    if (unlikely(is_busy(guard)))
        atomic_compare_exchange_strong(&guard->phase, &phase, PHASE_BUSY_AFTER_WRITE);
    return phase != PHASE_KILLED;
}

enum script_phase guard_kill(struct guard *guard)
{
    enum script_phase phase = PHASE_BUSY;
    atomic_compare_exchange_strong(&guard->phase, &phase, PHASE_KILLED);
    return phase;
}
