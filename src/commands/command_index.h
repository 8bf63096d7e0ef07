/* Finds a command by its name, for recv and for scripts. Any thread. */
#pragma once

#include "commands/command.h"

/* Before any thread starts. COMMANDS is always there. */
void command_index_add(const struct command *commands);

/* In any letter case. NULL if there is none. */
const struct command *command_index_find(struct bytes name);
const struct command *command_index_find_subcommand(const struct command *command, struct bytes name);
/* Both in one: the row that a call runs, which is a subcommand's if it names one. `arguments` follow the
 * name. */
const struct command *command_index_resolve(struct bytes name, struct bytes arguments);

/* Each command, subcommand and native admin command has a number, from 0 up, which indexes its counters and
 * users' rights. The rows of COMMANDS come first, in their order. */
enum { COMMAND_NUMBERS_MAX = 320 };
unsigned command_index_number(const struct command *command);
/* NULL past the last. */
const struct command *command_index_numbered(unsigned number);

/* These two leave out subcommands. */
size_t command_index_count(void);
const struct command *command_index_at(size_t place);
