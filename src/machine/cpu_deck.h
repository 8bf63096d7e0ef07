/* A machine's CPUs, in the order in which to deal them out to threads. One hardware thread of each core comes
 * before any SMT sibling, and the NUMA nodes take turns. So each draw has its share of every node, and the
 * CPUs of the first draw share no core as long as there are cores enough. Any thread. */
#pragma once

#include "machine/machine.h"

struct cpu_deck {
    int16_t cpus[CPU_LIST_CPUS_MAX];
    unsigned count, drawn;
};

void cpu_deck_init(struct cpu_deck *deck, const struct machine *machine);
/* That many must be left. */
cpu_set_t cpu_deck_draw(struct cpu_deck *deck, unsigned count);
