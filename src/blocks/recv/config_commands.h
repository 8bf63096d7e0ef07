/* CONFIG GET, SET and RESETSTAT. On recv's thread. */
#pragma once

#include "blocks/recv/session.h"

command_answer config_commands_get, config_commands_resetstat;
command_issuer config_commands_set;
