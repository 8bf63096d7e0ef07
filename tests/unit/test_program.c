/* libbaton's builder, the verifier and the interpreter. */
#include "client/program.h"
#include "table_fixture.h"
#include "tables/program.h"
#include "tables/value.h"

enum { ID, COUNT, NOTE, COLUMNS };

struct fixture {
    struct test_table table;
    struct row *row;
    baton_program *built;
    struct program_run run;
};

static int set_up(void **state)
{
    static const struct baton_wire_column columns[] = {
        {.type = BATON_TYPE_INT8, .flags = BATON_COLUMN_KEY},
        {.type = BATON_TYPE_INT32},
        {.type = BATON_TYPE_TEXT, .flags = BATON_COLUMN_NULLABLE}};
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    test_table_init(&fixture->table, columns, COLUMNS);
    fixture->row =
        test_table_row(&fixture->table, (baton_value[]){baton_int(1), baton_int(10), baton_text("note")});
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    baton_program_free(fixture->built);
    free(fixture->row);
    free(fixture);
    return 0;
}

static baton_program *start(struct fixture *fixture)
{
    baton_program_free(fixture->built);
    return fixture->built = baton_program_new();
}

static int run_code(struct fixture *fixture, struct bytes code, enum program_use use)
{
    struct program program;
    int status = program_verify(&program, code, &fixture->table.format.layout, use);
    return status == BATON_OK
               ? program_run(&program, tuple_of_row(&fixture->table.format, fixture->row), &fixture->run)
               : status;
}

static int run_built(struct fixture *fixture)
{
    assert_int_equal(baton_program_finish(fixture->built), BATON_OK);
    return run_code(fixture, baton_queue_bytes(&fixture->built->code), PROGRAM_ON_KEY);
}

static void a_loop_runs_to_its_end_and_reads_its_own_writes(void **state)
{
    struct fixture *fixture = *state;
    baton_program *program = start(fixture);
    enum { LEFT, SUM, ONE };
    int again = baton_program_label(program), done = baton_program_label(program);
    baton_program_constant(program, ONE, baton_int(1));
    baton_program_move(program, SUM, ONE);
    baton_program_place(program, again);
    baton_program_read(program, LEFT, COUNT);
    baton_program_jump_if(program, LEFT, BATON_LESS_OR_EQUAL, ONE, done);
    baton_program_compute(program, SUM, SUM, BATON_ADD, LEFT);
    baton_program_compute(program, LEFT, LEFT, BATON_SUBTRACT, ONE);
    baton_program_write(program, COUNT, LEFT);
    baton_program_jump(program, again);
    baton_program_place(program, done);
    baton_program_output(program, SUM);
    assert_int_equal(run_built(fixture), BATON_OK);
    assert_int_equal(fixture->run.output.count, 1);
    assert_same_value(fixture->run.output.values[0], baton_int(55));
    assert_same_value(tuple_edit_get(&fixture->run.edit, COUNT), baton_int(1));
    assert_same_value(tuple_edit_get(&fixture->run.edit, NOTE), baton_text("note"));
}

static void arithmetic_is_exact_or_fails(void **state)
{
    (void)state;
    const struct {
        baton_value a, b, result;
        int operation, status;
    } cases[] = {
        {baton_int(INT64_MAX), baton_int(1), baton_uint(UINT64_C(1) << 63), BATON_ADD, BATON_OK},
        {baton_uint(1), baton_uint(2), baton_int(-1), BATON_SUBTRACT, BATON_OK},
        {baton_int(INT64_MIN), baton_int(-1), baton_uint(UINT64_C(1) << 63), BATON_DIVIDE, BATON_OK},
        {baton_int(INT64_MIN), baton_int(-1), baton_int(0), BATON_REMAINDER, BATON_OK},
        {baton_int(-7), baton_int(2), baton_int(-3), BATON_DIVIDE, BATON_OK},
        {baton_int(-7), baton_int(2), baton_int(-1), BATON_REMAINDER, BATON_OK},
        {baton_int(-7), baton_real(2), baton_real(-3.5), BATON_DIVIDE, BATON_OK},
        {baton_real(1.5), baton_uint(3), baton_real(4.5), BATON_MULTIPLY, BATON_OK},
        {baton_uint(UINT64_MAX), baton_int(1), {0}, BATON_ADD, BATON_OUT_OF_RANGE},
        {baton_int(INT64_MIN), baton_int(1), {0}, BATON_SUBTRACT, BATON_OUT_OF_RANGE},
        {baton_uint(UINT64_MAX), baton_uint(UINT64_MAX), {0}, BATON_MULTIPLY, BATON_OUT_OF_RANGE},
        {baton_int(1), baton_real(-0.0), {0}, BATON_DIVIDE, BATON_DIVISION_BY_ZERO},
        {baton_int(1), baton_uint(0), {0}, BATON_REMAINDER, BATON_DIVISION_BY_ZERO},
        {baton_int(1), baton_null(), {0}, BATON_ADD, BATON_NULL_ARITHMETIC},
        {baton_text("1"), baton_int(1), {0}, BATON_ADD, BATON_TYPE_MISMATCH},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        baton_value result = baton_null();
        assert_int_equal(value_compute(cases[i].operation, cases[i].a, cases[i].b, &result), cases[i].status);
        assert_same_value(result, cases[i].result);
    }
}

static void numbers_of_any_kinds_compare_exactly(void **state)
{
    struct fixture *fixture = *state;
    const baton_value rising[] = {baton_null(),
                                  baton_real(-INFINITY),
                                  baton_int(INT64_MIN),
                                  baton_real(-0.5),
                                  baton_uint(0),
                                  baton_real(0x1p53),
                                  baton_int((INT64_C(1) << 53) + 1),
                                  baton_uint(UINT64_MAX),
                                  baton_real(0x1p64),
                                  baton_real(NAN)};
    for (size_t pair = 0; pair < COUNT_OF(rising) * COUNT_OF(rising); pair++) {
        size_t a = pair / COUNT_OF(rising), b = pair % COUNT_OF(rising);
        const bool holds[] = {
            [BATON_LESS] = (a < b),    [BATON_EQUAL] = a == b,     [BATON_LESS_OR_EQUAL] = a <= b,
            [BATON_GREATER] = (a > b), [BATON_NOT_EQUAL] = a != b, [BATON_GREATER_OR_EQUAL] = a >= b};
        for (int comparison = BATON_LESS; comparison <= BATON_GREATER_OR_EQUAL; comparison++) {
            baton_program *program = start(fixture);
            int end = baton_program_label(program);
            baton_program_constant(program, 0, rising[a]);
            baton_program_constant(program, 1, rising[b]);
            baton_program_jump_if(program, 0, comparison, 1, end);
            baton_program_reject(program);
            baton_program_place(program, end);
            assert_int_equal(run_built(fixture), holds[comparison] ? BATON_OK : BATON_NO_SUCH_ROW);
        }
    }
}

static void long_values_use_up_steps_and_outputs_are_bounded(void **state)
{
    struct fixture *fixture = *state;
    static const char zeros[256 * 6000];
    for (int writes = 1; writes <= 2; writes++) {
        baton_program_constant(start(fixture), 0, baton_bytes(zeros, sizeof zeros));
        for (int i = 0; i < writes; i++)
            baton_program_write(fixture->built, NOTE, 0);
        assert_int_equal(run_built(fixture), writes == 1 ? BATON_OK : BATON_STEP_LIMIT);
    }
    for (int outputs = BATON_COLUMNS_MAX; outputs <= BATON_COLUMNS_MAX + 1; outputs++) {
        start(fixture);
        for (int i = 0; i < outputs; i++)
            baton_program_output(fixture->built, 0);
        assert_int_equal(run_built(fixture), outputs == BATON_COLUMNS_MAX ? BATON_OK : BATON_TOO_LARGE);
    }
}

struct code {
    struct baton_wire_program header;
    struct baton_wire_instruction instructions[8];
    uint8_t constants[24];
};

static void the_verifier_refuses_a_wrong_instruction_even_if_it_would_not_run(void **state)
{
    const struct {
        struct baton_wire_instruction instruction;
        int status;
    } cases[] = {
        {{0}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_MOVE, .target = BATON_PROGRAM_REGISTERS}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_ADD, .right = BATON_PROGRAM_REGISTERS}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_CONSTANT, .operand = UINT32_MAX}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_READ, .operand = COLUMNS}, BATON_NO_SUCH_COLUMN},
        {{BATON_WIRE_OP_WRITE, .operand = ID}, BATON_KEY_COLUMN},
        {{BATON_WIRE_OP_WRITE, .operand = COUNT}, BATON_BAD_PROGRAM},
        {{.operation = BATON_WIRE_OP_OUTPUT}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_JUMP, .operand = 2}, BATON_OK},
        {{BATON_WIRE_OP_JUMP, .operand = 3}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_JUMP_IF, .target = 7}, BATON_BAD_PROGRAM},
        {{BATON_WIRE_OP_ABORT, .operand = BATON_NO_SUCH_ROW}, BATON_BAD_PROGRAM},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct code code = {{2, 0}, {{.operation = BATON_WIRE_OP_ACCEPT}, cases[i].instruction}, {0}};
        assert_int_equal(run_code(*state, bytes_of(&code, sizeof code), PROGRAM_AS_FILTER), cases[i].status);
        assert_int_equal(run_code(*state, bytes_of(&code, 23), PROGRAM_AS_FILTER), BATON_BAD_PROGRAM);
    }
}

static struct code random_code(struct random *random)
{
    static const uint8_t OPERATIONS[] = {1, 1, 2, 3, 3, 3, 4, 4, 5, 16, 17, 18, 19, 20, 32, 33, 33, 48};
    struct code code = {.header.instruction_count = COUNT_OF(code.instructions)};
    baton_wire_value_write(code.constants,
                           baton_int((int64_t)random_next(random) >> random_below(random, 64)));
    for (size_t i = 0; i < COUNT_OF(code.instructions); i++)
        code.instructions[i] = (struct baton_wire_instruction){
            OPERATIONS[random_below(random, COUNT_OF(OPERATIONS))], 1 + random_below(random, 2),
            1 + random_below(random, 2), 1 + random_below(random, 2), random_below(random, COLUMNS)};
    return code;
}

static void any_program_ends_and_leaves_a_well_formed_row(void **state)
{
    struct fixture *fixture = *state;
    struct random random = {1};
    int edits = 0, stopped = 0;
    for (int round = 0; round < 5000; round++) {
        struct code code = random_code(&random);
        int status = run_code(fixture, bytes_of(&code, sizeof code), PROGRAM_ON_KEY);
        assert_in_range(fixture->run.steps, 0, BATON_PROGRAM_STEPS_MAX + 1);
        stopped += status == BATON_STEP_LIMIT;
        if (status != BATON_OK || !fixture->run.edit.changed)
            continue;
        uint8_t value[64];
        tuple_edit_write(&fixture->run.edit, value);
        size_t length = tuple_edit_measure(&fixture->run.edit);
        assert_int_equal(tuple_check_value(&fixture->table.format.layout, bytes_of(value, length)), BATON_OK);
        edits++;
    }
    assert_true(edits > 10 && stopped > 10);
}

static void the_builders_first_error_sticks(void **state)
{
    struct fixture *fixture = *state;
    baton_program_move(start(fixture), BATON_PROGRAM_REGISTERS, 0);
    baton_program_accept(fixture->built);
    assert_int_equal(baton_program_finish(fixture->built), BATON_BAD_PROGRAM);

    int label = baton_program_label(start(fixture));
    baton_program_jump(fixture->built, label);
    assert_int_equal(baton_program_finish(fixture->built), BATON_BAD_PROGRAM);

    label = baton_program_label(start(fixture));
    baton_program_place(fixture->built, label);
    baton_program_place(fixture->built, label);
    assert_int_equal(baton_program_finish(fixture->built), BATON_BAD_PROGRAM);

    start(fixture);
    for (int i = 0; i <= BATON_PROGRAM_INSTRUCTIONS_MAX; i++)
        baton_program_accept(fixture->built);
    assert_int_equal(baton_program_finish(fixture->built), BATON_BAD_PROGRAM);

    assert_int_equal(baton_program_finish(start(fixture)), BATON_OK);
    baton_program_accept(fixture->built);
    assert_int_equal(baton_program_finish(fixture->built), BATON_BAD_CALL);

    baton_program_constant(NULL, 0, baton_int(1));
    baton_program_place(NULL, baton_program_label(NULL));
    assert_int_equal(baton_program_finish(NULL), BATON_CLIENT_OUT_OF_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_loop_runs_to_its_end_and_reads_its_own_writes),
        FIXTURE_TEST(arithmetic_is_exact_or_fails),
        FIXTURE_TEST(numbers_of_any_kinds_compare_exactly),
        FIXTURE_TEST(long_values_use_up_steps_and_outputs_are_bounded),
        FIXTURE_TEST(the_verifier_refuses_a_wrong_instruction_even_if_it_would_not_run),
        FIXTURE_TEST(any_program_ends_and_leaves_a_well_formed_row),
        FIXTURE_TEST(the_builders_first_error_sticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
