/* Which CPUs go to the nodes, and which to the load client. Every layout that fits gets the same split, so
 * that each meets the same client. Any thread. */
#pragma once

#include "machine/machine.h"

struct cpu_split {
    cpu_set_t node;
    cpu_set_t client; /* empty if the machine has no CPU to spare */
};

struct cpu_demand {
    unsigned client_threads_max;
    cpu_set_t client_cpus; /* the user's choice, or empty */
    unsigned node_budget;  /* 0: whatever the client leaves */
};

/* The CPUs that the client takes when there is no budget: a third, since it does less for each operation. */
unsigned cpu_split_client_share(const struct machine *machine);

bool cpu_split_plan(struct cpu_split *split, const struct machine *machine, const struct cpu_demand *demand,
                    struct failure *failure);

/* The `count` highest of `cpus`, or all if there are fewer. */
cpu_set_t cpu_split_highest(const cpu_set_t *cpus, unsigned count);
