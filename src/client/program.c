#include "client/program.h"

#include "client/row.h"

#include <stdlib.h>

#define UNPLACED UINT32_MAX

static size_t instruction_count(const baton_program *program)
{
    return (program->code.end - sizeof(struct baton_wire_program)) / sizeof(struct baton_wire_instruction);
}

/* Whether the building goes on, given that `condition` must hold. */
static bool expect(baton_program *program, bool condition, int otherwise)
{
    if (!program || program->status != BATON_OK)
        return false;
    if (program->finished || !condition)
        program->status = program->finished ? BATON_BAD_CALL : otherwise;
    return program->status == BATON_OK;
}

static bool is_register(int number)
{
    return number >= 0 && number < BATON_PROGRAM_REGISTERS;
}

static void emit(baton_program *program, int operation, int target, int left, int right, int64_t operand)
{
    if (!expect(program, is_register(target) && is_register(left) && is_register(right) && operand >= 0,
                BATON_BAD_PROGRAM) ||
        !expect(program, instruction_count(program) < BATON_PROGRAM_INSTRUCTIONS_MAX, BATON_BAD_PROGRAM))
        return;
    struct baton_wire_instruction instruction = {(uint8_t)operation, (uint8_t)target, (uint8_t)left,
                                                 (uint8_t)right, (uint32_t)operand};
    expect(program, baton_queue_append(&program->code, bytes_of(&instruction, sizeof(instruction))),
           BATON_CLIENT_OUT_OF_MEMORY);
}

baton_program *baton_program_new(void)
{
    baton_program *program = calloc(1, sizeof(*program));
    if (program && !baton_queue_extend(&program->code, sizeof(struct baton_wire_program))) {
        free(program);
        return NULL;
    }
    return program;
}

void baton_program_free(baton_program *program)
{
    if (!program)
        return;
    baton_queue_free(&program->code);
    baton_queue_free(&program->constants);
    baton_queue_free(&program->labels);
    free(program);
}

void baton_program_constant(baton_program *program, int target, baton_value value)
{
    size_t offset = program ? program->constants.end : 0;
    size_t length = baton_wire_value_length(value);
    if (!expect(program, offset + length <= BATON_VALUE_BYTES_MAX, BATON_TOO_LARGE))
        return;
    uint8_t *room = baton_queue_extend(&program->constants, length);
    if (room)
        baton_wire_value_write(room, value);
    if (expect(program, room != NULL, BATON_CLIENT_OUT_OF_MEMORY))
        emit(program, BATON_WIRE_OP_CONSTANT, target, 0, 0, (int64_t)offset);
}

void baton_program_move(baton_program *program, int target, int source)
{
    emit(program, BATON_WIRE_OP_MOVE, target, source, 0, 0);
}

void baton_program_read(baton_program *program, int target, int column)
{
    emit(program, BATON_WIRE_OP_READ, target, 0, 0, column);
}

void baton_program_write(baton_program *program, int column, int source)
{
    emit(program, BATON_WIRE_OP_WRITE, 0, source, 0, column);
}

void baton_program_compute(baton_program *program, int target, int left, enum baton_arithmetic operation,
                           int right)
{
    if (expect(program, operation >= BATON_ADD && operation <= BATON_REMAINDER, BATON_BAD_PROGRAM))
        emit(program, (int)operation, target, left, right, 0);
}

void baton_program_like(baton_program *program, int target, int text, int pattern, unsigned flags)
{
    emit(program, BATON_WIRE_OP_LIKE, target, text, pattern, flags);
}

void baton_program_output(baton_program *program, int source)
{
    emit(program, BATON_WIRE_OP_OUTPUT, 0, source, 0, 0);
}

int baton_program_label(baton_program *program)
{
    const uint32_t place = UNPLACED;
    if (!program || !expect(program, baton_queue_append(&program->labels, bytes_of(&place, sizeof(place))),
                            BATON_CLIENT_OUT_OF_MEMORY))
        return -1;
    return (int)(program->labels.end / sizeof(place) - 1);
}

/* NULL if there is no such label. */
static uint32_t *place_of(const baton_program *program, int64_t label)
{
    if (!program || label < 0 || (size_t)label >= program->labels.end / sizeof(uint32_t))
        return NULL;
    return (uint32_t *)(void *)program->labels.data + label;
}

void baton_program_place(baton_program *program, int label)
{
    uint32_t *place = place_of(program, label);
    if (expect(program, place && *place == UNPLACED, BATON_BAD_PROGRAM))
        *place = (uint32_t)instruction_count(program);
}

void baton_program_jump(baton_program *program, int label)
{
    emit(program, BATON_WIRE_OP_JUMP, 0, 0, 0, label);
}

void baton_program_jump_if(baton_program *program, int left, enum baton_comparison comparison, int right,
                           int label)
{
    if (expect(program, comparison >= BATON_LESS && comparison <= BATON_GREATER_OR_EQUAL, BATON_BAD_PROGRAM))
        emit(program, BATON_WIRE_OP_JUMP_IF, (int)comparison, left, right, label);
}

void baton_program_accept(baton_program *program)
{
    emit(program, BATON_WIRE_OP_ACCEPT, 0, 0, 0, 0);
}

void baton_program_reject(baton_program *program)
{
    emit(program, BATON_WIRE_OP_REJECT, 0, 0, 0, 0);
}

void baton_program_abort(baton_program *program, int status)
{
    if (expect(program, status >= BATON_PROGRAM_ERROR_FIRST && status <= BATON_PROGRAM_ERROR_LAST,
               BATON_BAD_PROGRAM))
        emit(program, BATON_WIRE_OP_ABORT, 0, 0, 0, status);
}

static bool resolve_labels(baton_program *program)
{
    struct baton_wire_instruction *code = (void *)(program->code.data + sizeof(struct baton_wire_program));
    for (size_t i = 0; i < instruction_count(program); i++) {
        if (code[i].operation != BATON_WIRE_OP_JUMP && code[i].operation != BATON_WIRE_OP_JUMP_IF)
            continue;
        const uint32_t *place = place_of(program, code[i].operand);
        if (!place || *place == UNPLACED)
            return false;
        code[i].operand = *place;
    }
    return true;
}

int baton_program_finish(baton_program *program)
{
    if (!program || program->finished || program->status != BATON_OK)
        return baton_program_state(program);
    struct baton_wire_program header = {.instruction_count = (uint32_t)instruction_count(program)};
    memcpy(program->code.data, &header, sizeof(header));
    program->finished =
        expect(program, resolve_labels(program), BATON_BAD_PROGRAM) &&
        expect(program, baton_queue_append(&program->code, baton_queue_bytes(&program->constants)),
               BATON_CLIENT_OUT_OF_MEMORY);
    return program->status;
}

int baton_row_run(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                  const baton_value *key, const baton_program *program, baton_callback *callback,
                  void *context)
{
    int status = baton_program_state(program);
    if (status != BATON_OK)
        return baton_request_refuse(transaction, status);
    struct baton_request request = {
        .opcode = BATON_WIRE_PROGRAM, .transaction = transaction, .value = baton_queue_bytes(&program->code)};
    uint8_t *out = NULL;
    status = baton_row_issue(connection, &request, table, key, callback, context, &out);
    if (status == BATON_OK)
        bytes_copy(out, request.value);
    return status;
}
