/* The clients of one start of the node, each of which does what the scenario's dice say. */
#pragma once

#include <stdbool.h>

void traffic_begin(unsigned actions);
/* All actions have been started; their calls may still be open. */
bool traffic_is_used_up(void);
