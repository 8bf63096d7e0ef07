/* The verifier and the interpreter of programs; baton/wire_table.h has the instructions. The verifier proves
 * that every register, column, constant and jump exists, and the step limit bounds the rest. A run changes no
 * row: it leaves an edit, which its caller applies if it succeeded. Any thread. */
#pragma once

#include "tables/tuple.h"

/* It points into the bytes that were verified. */
struct program {
    const uint8_t *instructions;
    uint32_t instruction_count;
    struct bytes constants;
};

enum program_use { PROGRAM_ON_KEY, PROGRAM_AS_FILTER /* neither writes nor outputs */ };

struct program_run {
    struct tuple_edit edit;
    struct tuple_output output;
    size_t steps;
};

/* Both return an enum baton_status. */
int program_verify(struct program *program, struct bytes code, const struct baton_wire_layout *layout,
                   enum program_use use);
/* BATON_NO_SUCH_ROW if the program rejects the row. */
int program_run(const struct program *program, struct tuple row, struct program_run *run);
