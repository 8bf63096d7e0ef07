#include "commands/native.h"

#include "commands/families.h"

#define OPERATION_ROW(operation, function, its_traits) \
    [OP_##operation] = {.name = #operation, .run = (function), .traits = (its_traits)},

const struct command OPERATIONS[OPERATION_COUNT + 1] = {NATIVE_OPERATIONS(OPERATION_ROW)};
