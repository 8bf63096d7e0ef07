/* The clients of one start of the node, each of which does what the scenario's dice say. */
#pragma once

#include <stdbool.h>

void traffic_begin(unsigned actions);
bool traffic_is_near_its_end(void);
/* Nobody starts another action. Their calls may still be open. */
void traffic_end(void);
