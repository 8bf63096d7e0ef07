#include "common/interruption.h"

#include "base/process.h"

#include <pthread.h>
#include <sys/param.h>

void interruption_hold(struct interruption *interruption)
{
    *interruption = (struct interruption){.held = process_interruptions()};
    sigaddset(&interruption->held, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &interruption->held, NULL);
}

bool interruption_has_come(struct interruption *interruption)
{
    if (!interruption->signal) {
        int number = sigtimedwait(&interruption->held, NULL, &(struct timespec){0});
        interruption->signal = MAX(number, 0);
    }
    return interruption->signal;
}

void interruption_release(struct interruption *interruption)
{
    if (interruption->signal)
        raise(interruption->signal);
    pthread_sigmask(SIG_UNBLOCK, &interruption->held, NULL);
}
