/* What goes wrong in a run of groups, and how to tell that they have got over it. Not for an actor to call.
 */
#pragma once

#include <baton/wire.h>

#include "machines.h"

/* Draws the rest of the plan, and starts the wires, the referee and the machines. */
void mishaps_begin(struct group_plan *drawn);
uint64_t mishaps_any_while_ns(void);
/* Any of its machines, if the group has none. */
unsigned mishaps_find_primary(unsigned group);
/* Any kind, on that machine or in its group. */
void mishaps_cause(unsigned machine, uint64_t ns);
/* These send a native request, and don't look at the reply. */
void mishaps_order_checkpoint(unsigned machine);
void mishaps_order_cluster(unsigned machine, enum baton_wire_cluster_verb verb, const char *operand);

/* Returns when most have passed, and late swaps have landed. */
void mishaps_end(void);
bool mishaps_have_left_a_copy(unsigned group);
bool mishaps_are_all_in_sync(void);
/* Fails with those words if it takes too long. */
void mishaps_await(bool (*is_done)(void), const char *what);
