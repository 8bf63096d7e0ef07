#include "node/watchdog_thread.h"

#include "base/log.h"
#include "node/placement.h"

static void *thread_main(void *argument)
{
    struct watchdog_thread *thread = argument;
    struct failure failure;
    if (!placement_apply(thread->plan, &failure))
        log_notice("%s", failure.message);
    watchdog_run(&thread->watchdog);
    return NULL;
}

bool watchdog_thread_start(struct watchdog_thread *thread, const struct config *config,
                           struct failure *failure)
{
    watchdog_init(&thread->watchdog, config->settings.watchdog_interval_ms * NS_PER_MS);
    thread->plan = &config->layout.watchdog;
    int error = pthread_create(&thread->handle, NULL, thread_main, thread);
    if (!error)
        return true;
    watchdog_destroy(&thread->watchdog);
    return failure_set(failure, "can't start the thread %s: %s", thread->plan->name, strerror(error));
}

void watchdog_thread_end(struct watchdog_thread *thread)
{
    watchdog_stop(&thread->watchdog);
    pthread_join(thread->handle, NULL);
    watchdog_destroy(&thread->watchdog);
}
