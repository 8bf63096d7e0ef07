/* Redis's categories of commands, which users' rights name as @read or @admin. Any thread. */
#pragma once

#include "commands/command.h"

/* Then NULL. No command is in the last three. */
extern const char *const CATEGORIES[];

bool command_is_in_category(const struct command *command, const char *category);
