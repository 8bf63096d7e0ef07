/* FLUSHALL, in a third of the runs. It may remove only the keys of ranges that its node served at some time
 * while it was open, and must remove those that the node served all that time. */
#pragma once

#include "errands.h"

void flushes_begin(void);
/* False if this run has none, or one is open. */
bool flushes_send(unsigned machine);
/* Whether one may have removed that range's keys since then. */
bool flushes_may_have_hit(unsigned range, uint64_t moment);
/* All of the range's keys that were seen before this moment are gone. */
uint64_t flushes_gone_before(unsigned range);
