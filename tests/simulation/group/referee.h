/* Stands in for etcd. A call takes effect at one moment, and its answer comes later. When a machine can't
 * reach it, or just by bad luck, the call fails, and a swap may land all the same: at once, or long
 * afterwards. */
#pragma once

#include "cluster/arbiter.h"

void referee_begin(uint64_t timeout_ns, unsigned failure_odds);
/* For a new start of that machine's node. */
struct arbiter *referee_start(unsigned machine);
void referee_stop(unsigned machine);
void referee_cut(unsigned machine, uint64_t ns);
/* From now on no call fails by bad luck. */
void referee_calm_down(void);
/* NULL while there is none. */
const struct group_record *referee_record(void);
