/* PUBLISH on any node, with a subscriber on each. A subscriber hears a connection's messages in their order,
 * and none twice. It may miss some while links are down, but not once all has healed. */
#pragma once

#include "errands.h"

/* If it is not busy, it only publishes for broadcasts_reach_all(). */
void broadcasts_begin(const struct group_plan *plan, bool is_busy);
/* From each node to each. Not for an actor to call. */
bool broadcasts_reach_all(void);
