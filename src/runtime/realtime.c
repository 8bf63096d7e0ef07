#include "runtime/realtime.h"

/* As in NDB. Short sleeps don't start it anew: threads that wake each other can fill a CPU together. */
#define AWAKE_NS_MAX (50 * NS_PER_MS)

void realtime_give_way(struct worker *worker)
{
    uint64_t awake_ns = worker->now_ns - counter_get(&worker->counters.sleep_ns);
    if (awake_ns - worker->gave_way_at_awake_ns < AWAKE_NS_MAX)
        return;
    worker->gave_way_at_awake_ns = awake_ns;

    /* The system may have refused the policy, and the supervisor runs rounds too. */
    int policy = SCHED_OTHER;
    struct sched_param priority;
    if (pthread_getschedparam(pthread_self(), &policy, &priority) != 0 || policy != SCHED_RR)
        return;
    /* A yield alone would reach only other real-time threads. */
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    sched_yield();
    pthread_setschedparam(pthread_self(), policy, &priority);
}
