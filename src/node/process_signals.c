#include "node/process_signals.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define WAKE_SIGNAL SIGUSR1

static sigset_t harmless_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    return signals;
}

static sigset_t awaited_signals(void)
{
    sigset_t signals = harmless_signals();
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGPWR);
    sigaddset(&signals, SIGXCPU);
    return signals;
}

/* A write to a closed pipe, or past a limit on file sizes, then fails as any other may. */
void process_signals_hold_early(void)
{
    sigset_t signals = harmless_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void process_signals_release_early(void)
{
    sigset_t signals = harmless_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_DFL);
}

/* Under `stty tostop`, a node in the background would otherwise freeze at its first line of log. SIGALRM is
 * not awaited, since the crash handler's own must end the process. */
void process_signals_begin(void)
{
    sigset_t signals = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGTTOU, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGALRM, SIG_IGN);
}

enum stop_order process_signals_await(uint64_t until_ns, bool *wants_reload)
{
    sigset_t signals = awaited_signals();
    siginfo_t details;
    uint64_t now_ns = clock_monotonic_ns();
    struct timespec interval = clock_timespec(until_ns > now_ns ? until_ns - now_ns : 0);
    int number = sigtimedwait(&signals, &details, until_ns == CLOCK_NEVER ? NULL : &interval);
    if (number == SIGTERM || number == SIGINT || number == SIGPWR)
        return STOP_ASKED_FOR;
    if (number == SIGXCPU)
        return STOP_FOR_CPU_LIMIT;
    if (number == SIGHUP)
        *wants_reload = true;
    else if (number > 0 && details.si_pid != getpid())
        log_notice("SIG%s changes nothing: the node goes on", sigabbrev_np(number));
    return STOP_NOT_ORDERED;
}

void process_signals_wake(pthread_t supervisor)
{
    pthread_kill(supervisor, WAKE_SIGNAL);
}
