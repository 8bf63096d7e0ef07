/* A machine's CPUs, in the order in which to deal them out to threads. One thread of each core comes before
 * any SMT sibling, and the NUMA nodes take turns. So each hand has its share of every node, and those who
 * draw first share no core among themselves. Any thread. */
#pragma once

#include "machine/machine.h"

struct cpu_deck {
    int16_t cpus[CPU_LIST_CPUS_MAX];
    unsigned count, drawn;
};

void cpu_deck_init(struct cpu_deck *deck, const struct machine *machine);
/* That many must be left. */
cpu_set_t cpu_deck_draw(struct cpu_deck *deck, unsigned count);
