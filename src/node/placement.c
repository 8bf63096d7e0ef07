#include "node/placement.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"

/* Without a policy, memory still comes from the node of the CPU that first touches it. */
static void prefer_local_memory(const struct thread_plan *plan)
{
    int node = machine_numa_node(&plan->cpus);
    if (node < 0)
        return;
    struct bitmask *nodes = numa_bitmask_setbit(numa_allocate_nodemask(), (unsigned)node);
    if (set_mempolicy(MPOL_PREFERRED, nodes->maskp, nodes->size + 1) != 0)
        log_notice("%s: the system refuses a NUMA policy (%s), so its memory is placed by first touch",
                   plan->name, strerror(errno));
    numa_free_nodemask(nodes);
}

static void set_priority(const struct thread_plan *plan)
{
    struct sched_param lowest = {.sched_priority = sched_get_priority_min(SCHED_RR)};
    int error = plan->is_realtime ? pthread_setschedparam(pthread_self(), SCHED_RR, &lowest) : 0;
    if (error)
        log_notice("%s: the system refuses real-time priority (%s), so it runs at normal priority; "
                   "grant CAP_SYS_NICE or raise RLIMIT_RTPRIO",
                   plan->name, strerror(error));
    if (plan->has_nice && setpriority(PRIO_PROCESS, (id_t)gettid(), plan->nice) != 0)
        log_notice("%s: the system refuses nice %d for thread_prio (%s), so it runs at normal priority; "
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
    set_priority(plan);
    return true;
}
