/* Sets of CPUs, written as the kernel and ThreadConfig write them: "0-3,8". Any thread. */
#pragma once

#include "base/failure.h"

#include <sched.h>
#include <sys/types.h>

/* On a larger machine, baton uses the CPUs below this number. */
enum { CPU_LIST_CPUS_MAX = CPU_SETSIZE };

struct cpu_list_text {
    char text[CPU_LIST_CPUS_MAX * 4];
};

/* All of `text` must be the list. */
bool cpu_list_parse(cpu_set_t *cpus, const char *text, struct failure *failure);

/* Reads a list that other text follows, and leaves `*cursor` after it, or at the fault. A comma that a name
 * follows ends the list. */
bool cpu_list_parse_prefix(cpu_set_t *cpus, const char **cursor, struct failure *failure);

struct cpu_list_text cpu_list_format(const cpu_set_t *cpus);

/* The lowest CPU of the set that is `from` or above, or -1. */
int cpu_list_next(const cpu_set_t *cpus, int from);

cpu_set_t cpu_list_of(int cpu);
cpu_set_t cpu_list_without(const cpu_set_t *cpus, const cpu_set_t *removed);

#define CPU_LIST_FOREACH(cpu, cpus) \
    for (int(cpu) = cpu_list_next(cpus, 0); (cpu) >= 0; (cpu) = cpu_list_next(cpus, (cpu) + 1))
