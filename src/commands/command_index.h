/* Finds a command by its name, for recv and for scripts. Any thread. */
#pragma once

#include "commands/command.h"

/* Before any thread starts. */
void command_index_add(const struct command *commands);

/* In any letter case. NULL if there is none. */
const struct command *command_index_find(struct bytes name);
const struct command *command_index_find_subcommand(const struct command *command, struct bytes name);

size_t command_index_count(void);
const struct command *command_index_at(size_t place);
