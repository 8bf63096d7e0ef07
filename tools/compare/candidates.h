/* Layouts that are worth trying on a number of CPUs, beyond the named ones: each gives every thread a CPU of
 * its own, and they differ in how they divide the work. Any thread. */
#pragma once

#include "machine/machine.h"

enum { CANDIDATES_MAX = 6, CANDIDATES_CPUS_MIN = 4 };

struct candidate {
    char label[32];      /* "r2-t2-l4": two recv, two tc and four ldm threads */
    char *thread_config; /* the caller frees it */
};

/* For all of the machine's CPUs. Returns how many there are; none for a machine too small to offer a choice.
 */
size_t candidates_generate(struct candidate candidates[CANDIDATES_MAX], const struct machine *machine,
                           unsigned ldms_max);
