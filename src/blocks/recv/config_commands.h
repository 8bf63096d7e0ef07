/* CONFIG GET and CONFIG SET. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer config_commands_get;
command_issuer config_commands_set;
