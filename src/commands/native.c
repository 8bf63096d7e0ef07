#include "commands/native.h"

#include "commands/families.h"

#define OPERATION_ROW(operation, function, its_traits) \
    [OP_##operation] = {.name = #operation, .run = (function), .traits = (its_traits)},

const struct command OPERATIONS[OPERATION_COUNT + 1] = {NATIVE_OPERATIONS(OPERATION_ROW)};

const struct command NATIVE_ADMIN_COMMANDS[ADMIN_COMMAND_COUNT + 1] = {
    [ADMIN_RESHAPE] = {"reshape", .group = "server", .traits = COMMAND_IS_ADMIN},
    [ADMIN_BACKUP] = {"backup", .group = "server", .traits = COMMAND_IS_ADMIN},
    [ADMIN_FAILOVER] = {"failover", .group = "server", .traits = COMMAND_IS_ADMIN},
    [ADMIN_SCHEMA] = {"schema", .group = "server", .traits = COMMAND_IS_ADMIN},
};
