/* The CPUs and memory that this process may use. Any thread. */
#pragma once

#include "machine/cpu_list.h"

#include <stddef.h>

struct machine {
    cpu_set_t cpus;           /* the affinity mask */
    cpu_set_t other_cpus;     /* outside it, and open to a thread that asks, as with isolcpus */
    cpu_set_t later_siblings; /* those of `cpus` that share a core with a lower one of them */
    unsigned usable_cpus;     /* how many `cpus` are, capped by the cgroup's quota; at least 1 */
    bool has_cpu_quota;       /* one that is low enough to throttle */
    double cpu_quota;         /* in CPUs */
    size_t memory_bytes;      /* the least of the RAM, the cgroup's limit and the process's own limits */
};

/* Reads the calling thread's affinity, so call it before pinning. */
void machine_detect(struct machine *machine);

/* Those to which a thread can be pinned. */
cpu_set_t machine_allowed_cpus(const struct machine *machine);

/* Replaces the CPUs by 0 to `cpus` - 1, with no quota. The memory stays. */
void machine_pretend(struct machine *machine, unsigned cpus);

/* The affinity of any thread (0: the caller). False if there is no such thread. */
bool machine_affinity(pid_t thread, cpu_set_t *cpus);

/* The hardware threads of the core that `cpu` is on, itself included. `root` stands before /sys: "", but for
 * a copy. */
cpu_set_t machine_siblings(const char *root, int cpu);

/* The NUMA node that holds all of these CPUs; -1 if they span several, or the kernel doesn't say. */
int machine_numa_node(const cpu_set_t *cpus);
