#include "blocks/operation.h"

#define OPERATION_ROW(name, handler, traits) [OP_##name] = {handler, traits},

const struct operation_row OPERATION_TABLE[OPERATION_COUNT] = {OPERATIONS(OPERATION_ROW)};

_Static_assert(OPERATION_COUNT <= UINT8_MAX, "an opcode is one byte");
