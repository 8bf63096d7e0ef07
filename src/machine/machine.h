/* The CPUs and memory that this process may use. Any thread. */
#pragma once

#include "base/failure.h"
#include "machine/cpu_list.h"

#include <stddef.h>
#include <stdint.h>

enum { NUMA_NODE_NONE = -1 };

struct machine {
    cpu_set_t cpus;       /* the affinity mask */
    cpu_set_t other_cpus; /* outside it, and open to a thread that asks, as with isolcpus */
    unsigned usable_cpus; /* how many `cpus` are, capped by the cgroup's quota; at least 1 */
    bool has_cpu_quota;   /* one that is low enough to throttle */
    double cpu_quota;     /* in CPUs */
    size_t memory_bytes;  /* the least of the RAM, the cgroup's limit and the process's own limits */
    struct {
        int16_t core;      /* the lowest CPU of its core */
        int16_t numa_node; /* or NUMA_NODE_NONE, if the kernel doesn't say */
    } places[CPU_LIST_CPUS_MAX];
};

/* A machine as people describe one: "2x16x2". Each socket is a NUMA node. */
struct topology {
    unsigned sockets, cores, threads; /* the cores of one socket, and the threads of one core */
};

/* Reads the calling thread's affinity, so call it before pinning. */
void machine_detect(struct machine *machine);

/* Those to which a thread can be pinned. */
cpu_set_t machine_allowed_cpus(const struct machine *machine);

/* Replaces the CPUs by 0 to `cpus` - 1, with no quota. The memory stays. */
void machine_pretend(struct machine *machine, unsigned cpus);
/* The same, with the numbers that Linux gives on x86: first one thread of each core, socket by socket. */
void machine_pretend_topology(struct machine *machine, struct topology topology);
bool machine_parse_topology(struct topology *topology, const char *text, struct failure *failure);

/* The machine as a process sees it whose affinity is `cpus`. */
struct machine machine_narrow(const struct machine *machine, const cpu_set_t *cpus);

/* Those of the machine's `cpus` that are on the same core as this one, or on the same NUMA node. */
cpu_set_t machine_core_of(const struct machine *machine, int cpu);
cpu_set_t machine_numa_node_of(const struct machine *machine, int cpu);
/* The CPUs that share a core with a lower-numbered one: all but the first hardware thread of each core. */
cpu_set_t machine_later_siblings(const struct machine *machine);
unsigned machine_count_cores(const struct machine *machine);
unsigned machine_count_numa_nodes(const struct machine *machine);

/* The affinity of any thread (0: the caller). False if there is no such thread. */
bool machine_affinity(pid_t thread, cpu_set_t *cpus);

/* The hardware threads of the core that `cpu` is on, itself included. `root` stands before /sys: "", but for
 * a copy. */
cpu_set_t machine_siblings(const char *root, int cpu);

/* The NUMA node that holds all of these CPUs, or NUMA_NODE_NONE. */
int machine_common_numa_node(const struct machine *machine, const cpu_set_t *cpus);

/* The kernel's random bytes, which are fit for secrets. */
bool machine_draw_random(void *bytes, size_t size, struct failure *failure);
