/* Put before every source of a node that is built only to show what counting costs. It takes out the
 * statistics, which are the members of the structs named `counters` or `tally`; a counter that the node works
 * by, such as that of the memory in use, stays. The compiler decides each case, so none leaves a branch. */
#pragma once

#include "base/counter.h"

#define counter_add(counter, amount)                                                  \
    (__builtin_strstr(#counter, "counters.") || __builtin_strstr(#counter, "tally->") \
         ? (void)(amount)                                                             \
         : counter_add(counter, amount))

/* Blocks are timed in round 0, and then in every so many. Here it is always round 1. */
#define counter_get(counter) (__builtin_strstr(#counter, "counters.rounds") ? 1 : counter_get(counter))
