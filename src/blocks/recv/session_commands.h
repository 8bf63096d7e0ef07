/* The commands that recv takes care of itself, since they concern the connection or the node, not the data.
 */
#pragma once

#include "commands/command.h"

/* It ends with an empty name. */
extern const struct command SESSION_COMMANDS[];
