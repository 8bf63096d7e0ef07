/* Runs the trials. They take turns, so that a slow minute of the machine falls on every layout alike. Both
 * functions have said why if they fail. The main thread only. */
#pragma once

#include "compare/remote.h"

bool turns_take_on_new_nodes(struct comparison *comparison, const char *data_parent);
/* After an interrupt it puts the layout back, and then lets the signal end the process. */
bool turns_take_on_running_node(struct comparison *comparison, struct remote *remote);
