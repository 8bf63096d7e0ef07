/* Measures each CPU for a while: how late a thread there wakes from short sleeps, and how much of its time
 * goes to interrupts and to the hypervisor. One thread starts and finishes it. */
#pragma once

#include "machine/cpu_list.h"

#include <stdint.h>

struct cpu_reading {
    int cpu;
    uint64_t delay_p50_ns, delay_p99_ns, delay_max_ns;
    double interrupt_share, steal_share;
};

struct cpu_readings {
    struct cpu_reading *items; /* the caller frees them */
    size_t count;
};

struct cpu_probe;

/* CPUs that this process may not run on are left out. */
struct cpu_probe *cpu_probe_start(const cpu_set_t *cpus);

/* Sleeps. Only wake-ups within such a time count, so the caller's own work never passes for delay. */
void cpu_probe_measure(struct cpu_probe *probe, uint64_t duration_ns);

/* Frees the probe. */
struct cpu_readings cpu_probe_finish(struct cpu_probe *probe);
