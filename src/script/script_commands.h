/* Redis's commands for scripts. SCRIPT's rows are among recv's, which answers some of its subcommands. */
#pragma once

#include "commands/command.h"

#define SCRIPT_IS_UNKNOWN "NOSCRIPT No matching script. Please use EVAL."

struct scripts;

extern const struct command SCRIPT_COMMANDS[];

command_function script_commands_load, script_commands_exists, script_commands_flush;
/* For recv, since the script's own thread is busy with it. */
int script_commands_kill(struct scripts *scripts, struct buffer *reply);
