#include "base/process.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/bytes.h"

void process_guard_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/", O_PATH);
}

/* A shell ignores SIGINT for its background jobs, but scripts send it to them all the same. */
sigset_t process_interruptions(void)
{
    static const int UNLESS_IGNORED[] = {SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(UNLESS_IGNORED); i++) {
        struct sigaction action;
        if (sigaction(UNLESS_IGNORED[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, UNLESS_IGNORED[i]);
    }
    return signals;
}

int process_catch_interruptions(void)
{
    sigset_t signals = process_interruptions();
    int descriptor = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (descriptor >= 0)
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return descriptor;
}

/* A blocked SIGCONT still continues the process, and stays pending. */
bool process_was_paused(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) == SIGCONT;
}
