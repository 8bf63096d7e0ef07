/* libbaton's builder of interpreted programs, which run in the node on one row: increments, compare-and-set,
 * conditional aborts and scan filters. docs/reference/tables.md has the rules.
 *
 * A program has BATON_PROGRAM_REGISTERS registers, which hold values and start as NULL. While it is built, it
 * belongs to one thread; once finished, any number may use it. The first error sticks, and
 * baton_program_finish() returns it. Every call takes a NULL program, as one that ran out of memory. */
#ifndef BATON_PROGRAM_H
#define BATON_PROGRAM_H

#include <baton/table.h>
#include <baton/wire_table.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct baton_program baton_program;

enum baton_arithmetic {
    BATON_ADD = BATON_WIRE_OP_ADD,
    BATON_SUBTRACT = BATON_WIRE_OP_SUBTRACT,
    BATON_MULTIPLY = BATON_WIRE_OP_MULTIPLY,
    BATON_DIVIDE = BATON_WIRE_OP_DIVIDE,
    BATON_REMAINDER = BATON_WIRE_OP_REMAINDER
};

BATON_API baton_program *baton_program_new(void);
BATON_API void baton_program_free(baton_program *program);

/* `target`, `source`, `left` and `right` are registers. A constant's bytes are copied. */
BATON_API void baton_program_constant(baton_program *program, int target, baton_value value);
BATON_API void baton_program_move(baton_program *program, int target, int source);
BATON_API void baton_program_read(baton_program *program, int target, int column);
BATON_API void baton_program_write(baton_program *program, int column, int source);
BATON_API void baton_program_compute(baton_program *program, int target, int left,
                                     enum baton_arithmetic operation, int right);
/* 1 if the text matches the pattern, else 0. `flags` are of enum baton_like_flag, which has the patterns. */
BATON_API void baton_program_like(baton_program *program, int target, int text, int pattern, unsigned flags);
/* Adds the register's value to the result. */
BATON_API void baton_program_output(baton_program *program, int source);

/* A new label. Place it once, before or after the jumps to it. */
BATON_API int baton_program_label(baton_program *program);
BATON_API void baton_program_place(baton_program *program, int label);
BATON_API void baton_program_jump(baton_program *program, int label);
/* Compares as an index does: NULL equals NULL, and is less than all else. */
BATON_API void baton_program_jump_if(baton_program *program, int left, enum baton_comparison comparison,
                                     int right, int label);

/* Ends the program, as reaching its end does: its writes take effect, or the scan returns the row. */
BATON_API void baton_program_accept(baton_program *program);
/* Ends it with no change: the operation fails with BATON_NO_SUCH_ROW, or the scan skips the row. */
BATON_API void baton_program_reject(baton_program *program);
/* Ends it with no change: the operation or the scan fails with `status`, which is from 6000 to 6999. */
BATON_API void baton_program_abort(baton_program *program, int status);

/* After BATON_OK the program can be used, and no longer changed. */
BATON_API int baton_program_finish(baton_program *program);

/* Defines an operation that runs the program on a row, under an exclusive lock. The program is copied. Give
 * the result to baton_values_unpack(). */
BATON_API int baton_row_run(baton_connection *connection, baton_transaction *transaction,
                            const baton_table *table, const baton_value *key, const baton_program *program,
                            baton_callback *callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
