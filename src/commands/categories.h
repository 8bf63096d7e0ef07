/* Redis's categories of commands, which users' rights name as @read or @admin. Any thread. */
#pragma once

#include "commands/command.h"

/* It ends with NULL. baton has no command of the last three, but a users' file may name them. */
extern const char *const CATEGORIES[];

bool command_is_in_category(const struct command *command, const char *category);
