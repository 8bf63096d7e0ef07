/* Stands in for etcd. A call takes effect at one moment, and its answer comes later. When a machine can't
 * reach it, or just by bad luck, the call fails, and a swap may land all the same: at once, or long
 * afterwards. */
#pragma once

#include "cluster/arbiter.h"
#include "machines.h"

void referee_begin(const struct group_plan *plan, unsigned failure_odds);
/* For a new start of that machine's node. */
struct arbiter *referee_start(unsigned machine);
void referee_stop(unsigned machine);
void referee_cut(unsigned machine, uint64_t ns);
/* The next swap that flips slots fails, and lands late, or just before the swap that would outdate it. Its
 * machine is cut off for that long. */
void referee_lose_next_flip(uint64_t cut_ns);
/* From now on no call fails by bad luck. */
void referee_calm_down(void);
/* No late swap is due, but for flips that wait for another swap. */
bool referee_is_at_rest(void);

/* Both are NULL while there is none. */
const struct group_record *referee_record(unsigned group);
const struct slot_map *referee_map(void);
