#include "node/placement.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"

/* As numactl sets it. Threads inherit it. */
static bool has_memory_policy(void)
{
    int policy = MPOL_DEFAULT;
    return get_mempolicy(&policy, NULL, 0, NULL, 0) == 0 && policy != MPOL_DEFAULT;
}

/* Without a policy, memory still comes from the node of the CPU that first touches it. */
static void prefer_local_memory(const struct thread_plan *plan)
{
    if (plan->numa_node == NUMA_NODE_NONE || has_memory_policy())
        return;
    struct bitmask *nodes = numa_bitmask_setbit(numa_allocate_nodemask(), (unsigned)plan->numa_node);
    if (set_mempolicy(MPOL_PREFERRED, nodes->maskp, nodes->size + 1) != 0)
        log_notice("%s: the system refuses a NUMA policy (%s), so each page comes from the NUMA node of the "
                   "CPU that first uses it",
                   plan->name, strerror(errno));
    numa_free_nodemask(nodes);
}

static void set_priority(const struct thread_plan *plan, struct notices *refusals)
{
    struct sched_param lowest = {.sched_priority = sched_get_priority_min(SCHED_RR)};
    int error = plan->is_realtime ? pthread_setschedparam(pthread_self(), SCHED_RR, &lowest) : 0;
    if (error)
        notices_add(refusals,
                    "%s: the system refuses real-time priority (%s), so it runs at normal priority; "
                    "grant CAP_SYS_NICE or raise RLIMIT_RTPRIO",
                    plan->name, strerror(error));
    if (plan->has_nice && setpriority(PRIO_PROCESS, (id_t)gettid(), plan->nice) != 0)
        notices_add(refusals,
                    "%s: the system refuses nice %d for thread_prio (%s), so it runs at normal priority; "
                    "grant CAP_SYS_NICE or raise RLIMIT_NICE",
                    plan->name, plan->nice, strerror(errno));
}

bool placement_apply(const struct thread_plan *plan, struct failure *failure)
{
    pthread_setname_np(pthread_self(), plan->name);
    if (plan->is_pinned) {
        int error = pthread_setaffinity_np(pthread_self(), sizeof plan->cpus, &plan->cpus);
        if (error)
            return failure_set(failure, "can't pin the thread %s to its CPUs: %s", plan->name,
                               strerror(error));
        prefer_local_memory(plan);
    }
    struct notices refusals = {0};
    set_priority(plan, &refusals);
    notices_log(&refusals);
    notices_free(&refusals);
    return true;
}

struct rehearsal {
    const struct thread_plan *plan;
    struct notices *refusals;
};

static void *rehearse_in_thread(void *argument)
{
    const struct rehearsal *rehearsal = argument;
    set_priority(rehearsal->plan, rehearsal->refusals);
    return NULL;
}

void placement_rehearse(const struct thread_plan *plans, size_t count, struct notices *refusals)
{
    for (const struct thread_plan *plan = plans; plan < plans + count; plan++) {
        struct rehearsal rehearsal = {plan, refusals};
        pthread_t thread;
        if ((plan->is_realtime || (plan->has_nice && plan->nice < getpriority(PRIO_PROCESS, 0))) &&
            pthread_create(&thread, NULL, rehearse_in_thread, &rehearsal) == 0)
            pthread_join(thread, NULL);
    }
}
