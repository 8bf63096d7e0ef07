#include "tables/program.h"

#include "base/require.h"
#include "tables/like.h"
#include "tables/value.h"

/* Comparing or writing long values costs further steps, so that the limit bounds time too. */
enum { BYTES_PER_STEP = 256 };

static struct baton_wire_instruction instruction_at(const struct program *program, size_t number)
{
    struct baton_wire_instruction instruction;
    memcpy(&instruction, program->instructions + number * sizeof(instruction), sizeof(instruction));
    return instruction;
}

static bool read_constant(const struct program *program, uint32_t offset, struct baton_value *value)
{
    return offset < program->constants.length &&
           baton_wire_value_read(program->constants.data + offset, program->constants.length - offset, value);
}

static int valid_if(bool condition)
{
    return condition ? BATON_OK : BATON_BAD_PROGRAM;
}

static int verify_instruction(const struct program *program, struct baton_wire_instruction instruction,
                              const struct baton_wire_layout *layout, enum program_use use)
{
    if (MAX(instruction.target, MAX(instruction.left, instruction.right)) >= BATON_PROGRAM_REGISTERS)
        return BATON_BAD_PROGRAM;
    struct baton_value constant;
    switch (instruction.operation) {
    case BATON_WIRE_OP_CONSTANT:
        return valid_if(read_constant(program, instruction.operand, &constant));
    case BATON_WIRE_OP_READ:
        return instruction.operand < layout->column_count ? BATON_OK : BATON_NO_SUCH_COLUMN;
    case BATON_WIRE_OP_WRITE:
        if (instruction.operand >= layout->column_count)
            return BATON_NO_SUCH_COLUMN;
        return layout->slots[instruction.operand].tuple == BATON_WIRE_VALUE_TUPLE
                   ? valid_if(use == PROGRAM_ON_KEY)
                   : BATON_KEY_COLUMN;
    case BATON_WIRE_OP_OUTPUT:
        return valid_if(use == PROGRAM_ON_KEY);
    case BATON_WIRE_OP_JUMP:
        return valid_if(instruction.operand <= program->instruction_count);
    case BATON_WIRE_OP_JUMP_IF:
        return valid_if(instruction.operand <= program->instruction_count &&
                        instruction.target >= BATON_LESS && instruction.target <= BATON_GREATER_OR_EQUAL);
    case BATON_WIRE_OP_ABORT:
        return valid_if(instruction.operand >= BATON_PROGRAM_ERROR_FIRST &&
                        instruction.operand <= BATON_PROGRAM_ERROR_LAST);
    case BATON_WIRE_OP_LIKE:
        return valid_if(instruction.operand <= (BATON_LIKE_TEXT | BATON_LIKE_ANY_CASE));
    case BATON_WIRE_OP_MOVE:
    case BATON_WIRE_OP_ADD:
    case BATON_WIRE_OP_SUBTRACT:
    case BATON_WIRE_OP_MULTIPLY:
    case BATON_WIRE_OP_DIVIDE:
    case BATON_WIRE_OP_REMAINDER:
    case BATON_WIRE_OP_ACCEPT:
    case BATON_WIRE_OP_REJECT:
        return BATON_OK;
    default:
        return BATON_BAD_PROGRAM;
    }
}

int program_verify(struct program *program, struct bytes code, const struct baton_wire_layout *layout,
                   enum program_use use)
{
    struct baton_wire_program header;
    if (code.length < sizeof(header))
        return BATON_BAD_PROGRAM;
    memcpy(&header, code.data, sizeof(header));
    size_t constants_at = sizeof(header) + header.instruction_count * sizeof(struct baton_wire_instruction);
    if (header.reserved || header.instruction_count > BATON_PROGRAM_INSTRUCTIONS_MAX ||
        constants_at > code.length)
        return BATON_BAD_PROGRAM;
    *program = (struct program){code.data + sizeof(header), header.instruction_count,
                                bytes_of(code.data + constants_at, code.length - constants_at)};
    int status = BATON_OK;
    for (size_t i = 0; status == BATON_OK && i < program->instruction_count; i++)
        status = verify_instruction(program, instruction_at(program, i), layout, use);
    return status;
}

struct machine_state {
    struct baton_value registers[BATON_PROGRAM_REGISTERS];
    size_t next; /* instruction */
};

static bool spend(struct program_run *run, size_t steps)
{
    run->steps += steps;
    return run->steps <= BATON_PROGRAM_STEPS_MAX;
}

static int jump_if(struct baton_wire_instruction instruction, struct machine_state *state,
                   struct program_run *run)
{
    static const uint8_t outcomes[] = {BATON_LESS, BATON_EQUAL, BATON_GREATER};
    struct baton_value left = state->registers[instruction.left];
    struct baton_value right = state->registers[instruction.right];
    if (!value_kinds_compare(left.kind, right.kind))
        return BATON_TYPE_MISMATCH;
    if (!spend(run, MIN(left.length, right.length) / BYTES_PER_STEP))
        return BATON_STEP_LIMIT;
    if (instruction.target & outcomes[value_compare(left, right) + 1])
        state->next = instruction.operand;
    return BATON_OK;
}

static int match(struct baton_value text, struct baton_value pattern, unsigned flags, struct program_run *run,
                 struct baton_value *outcome)
{
    *outcome = baton_null();
    if (text.kind == BATON_KIND_NULL || pattern.kind == BATON_KIND_NULL)
        return BATON_OK;
    if (text.kind != BATON_KIND_BYTES || pattern.kind != BATON_KIND_BYTES)
        return BATON_TYPE_MISMATCH;
    size_t bytes = 0, bytes_max = (BATON_PROGRAM_STEPS_MAX - run->steps + 1) * BYTES_PER_STEP;
    *outcome = baton_int(like_matches(bytes_of(text.bytes, text.length),
                                      bytes_of(pattern.bytes, pattern.length), flags, &bytes, bytes_max));
    return spend(run, bytes / BYTES_PER_STEP) ? BATON_OK : BATON_STEP_LIMIT;
}

static int step(const struct program *program, struct machine_state *state, struct program_run *run)
{
    struct baton_wire_instruction instruction = instruction_at(program, state->next++);
    struct baton_value *target = &state->registers[instruction.target];
    struct baton_value left = state->registers[instruction.left];
    switch (instruction.operation) {
    case BATON_WIRE_OP_CONSTANT:
        require(read_constant(program, instruction.operand, target));
        return BATON_OK;
    case BATON_WIRE_OP_MOVE:
        *target = left;
        return BATON_OK;
    case BATON_WIRE_OP_READ:
        *target = tuple_edit_get(&run->edit, instruction.operand);
        return BATON_OK;
    case BATON_WIRE_OP_WRITE:
        return spend(run, left.length / BYTES_PER_STEP)
                   ? tuple_edit_set(&run->edit, instruction.operand, left)
                   : BATON_STEP_LIMIT;
    case BATON_WIRE_OP_OUTPUT:
        return tuple_output_add(&run->output, left);
    case BATON_WIRE_OP_JUMP:
        state->next = instruction.operand;
        return BATON_OK;
    case BATON_WIRE_OP_JUMP_IF:
        return jump_if(instruction, state, run);
    case BATON_WIRE_OP_LIKE:
        return match(left, state->registers[instruction.right], instruction.operand, run, target);
    case BATON_WIRE_OP_ACCEPT:
        state->next = program->instruction_count;
        return BATON_OK;
    case BATON_WIRE_OP_REJECT:
        return BATON_NO_SUCH_ROW;
    case BATON_WIRE_OP_ABORT:
        return (int)instruction.operand;
    default:
        return value_compute(instruction.operation, left, state->registers[instruction.right], target);
    }
}

int program_run(const struct program *program, struct tuple row, struct program_run *run)
{
    tuple_edit_begin(&run->edit, row);
    tuple_output_clear(&run->output);
    run->steps = 0;
    struct machine_state state = {0};
    int status = BATON_OK;
    while (status == BATON_OK && state.next < program->instruction_count)
        status = spend(run, 1) ? step(program, &state, run) : BATON_STEP_LIMIT;
    return status;
}
