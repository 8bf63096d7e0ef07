/* One seed: the node is started a few times on one disk, works, and ends in one way or another. */
#pragma once

#include "world/world.h"

/* Returns only if the node has kept every promise. Once in a process. */
void run_seed(uint64_t seed, bool is_narrated, struct run_report *report);
