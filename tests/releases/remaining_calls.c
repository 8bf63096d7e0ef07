/* The functions of libbaton 1.0.0 that neither its guide nor its own test programs call, against the durable
 * node whose port is the argument. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <baton/backup.h>
#include <baton/program.h>
#include <baton/scan.h>
#include <cmocka.h>

enum { ID, AMOUNT, COLUMNS, PATIENCE_MS = 60000 };

static baton_connection *db;
static baton_table *table;

static void expect(int defined, int status)
{
    assert_int_equal(baton_await(db, defined), status);
}

static void expect_in_result(const char *text)
{
    char *copy = strndup(baton_last_result(db)->data, baton_last_result(db)->length);
    assert_non_null(strstr(copy, text));
    free(copy);
}

static int64_t amount_of(int64_t id)
{
    baton_value row[COLUMNS];
    expect(baton_row_read(db, NULL, table, (baton_value[]){baton_int(id)}, BATON_COMMITTED, NULL, NULL),
           BATON_OK);
    assert_int_equal(baton_row_unpack(table, baton_last_result(db), row), BATON_OK);
    return row[AMOUNT].integer;
}

static int create_table(void **state)
{
    (void)state;
    table = baton_table_new("sums", 0);
    baton_table_add_column(table, "id", BATON_TYPE_INT64, 0, BATON_COLUMN_KEY);
    baton_table_add_column(table, "amount", BATON_TYPE_INT64, 0, 0);
    baton_table_add_index(table, "by_amount", (uint16_t[]){AMOUNT}, 1);
    assert_int_equal(baton_table_create(db, table), BATON_OK);
    return baton_await(
        db, baton_row_insert(db, NULL, table, (baton_value[]){baton_int(1), baton_int(10)}, NULL, NULL));
}

static int drop_table(void **state)
{
    (void)state;
    baton_table_free(table);
    return baton_table_drop(db, "sums");
}

static void updates_and_deletes_need_their_row(void **state)
{
    (void)state;
    baton_set_timeout(db, BATON_FOREVER);
    expect(baton_update(db, NULL, "key", 3, "new", 3, NULL, NULL), BATON_NO_SUCH_ROW);
    assert_int_equal(baton_put(db, "key", 3, "old", 3), BATON_OK);
    expect(baton_update(db, NULL, "key", 3, "new", 3, NULL, NULL), BATON_OK);
    expect(baton_read(db, NULL, "key", 3, BATON_SHARED, NULL, NULL), BATON_OK);
    expect_in_result("new");
    expect(baton_delete(db, NULL, "key", 3, NULL, NULL), BATON_OK);
    expect(baton_delete(db, NULL, "key", 3, NULL, NULL), BATON_NO_SUCH_ROW);

    expect(baton_row_update(db, NULL, table, (baton_value[]){baton_int(2), baton_int(5)}, NULL, NULL),
           BATON_NO_SUCH_ROW);
    expect(baton_row_update(db, NULL, table, (baton_value[]){baton_int(1), baton_int(5)}, NULL, NULL),
           BATON_OK);
    assert_int_equal(amount_of(1), 5);
}

static void the_node_gives_figures_a_checkpoint_and_a_backup(void **state)
{
    (void)state;
    assert_true(strlen(baton_version()) >= strlen("1.0.0"));
    expect(baton_stats(db, NULL, NULL), BATON_OK);
    expect_in_result("\"connections\"");
    expect(baton_checkpoint(db, NULL, NULL), BATON_OK);
    size_t length = 0;
    for (baton_backup backup = {0}; !backup.is_complete; length += backup.length)
        assert_int_equal(baton_backup_read(db, &backup), BATON_OK);
    assert_true(length > 0);
}

static void the_list_describes_each_table(void **state)
{
    (void)state;
    baton_table **tables;
    assert_int_equal(baton_table_list(db, &tables), BATON_OK);
    assert_string_equal(baton_table_name(tables[0]), "sums");
    assert_int_equal(baton_table_flags(tables[0]), 0);
    assert_int_equal(baton_table_column_count(tables[0]), COLUMNS);
    assert_string_equal(baton_table_column(tables[0], AMOUNT)->name, "amount");
    assert_int_equal(baton_table_column(tables[0], AMOUNT)->type, BATON_TYPE_INT64);
    assert_int_equal(baton_table_index_count(tables[0]), 1);
    assert_int_equal(baton_table_index(tables[0], 0)->columns[0], AMOUNT);
    assert_null(tables[1]);
    baton_table_list_free(tables);
}

static void a_program_moves_jumps_and_accepts(void **state)
{
    (void)state;
    baton_program *program = baton_program_new();
    int past_reject = baton_program_label(program);
    baton_program_constant(program, 0, baton_int(42));
    baton_program_move(program, 1, 0);
    baton_program_jump(program, past_reject);
    baton_program_reject(program);
    baton_program_place(program, past_reject);
    baton_program_write(program, AMOUNT, 1);
    baton_program_accept(program);
    baton_program_reject(program);
    assert_int_equal(baton_program_finish(program), BATON_OK);
    expect(baton_row_run(db, NULL, table, (baton_value[]){baton_int(1)}, program, NULL, NULL), BATON_OK);
    baton_program_free(program);
    assert_int_equal(amount_of(1), 42);
}

static void a_scan_gives_packed_rows(void **state)
{
    (void)state;
    baton_scan *scan = baton_scan_new(db, table, "by_amount");
    assert_int_equal(baton_scan_fetch(scan, NULL, NULL), BATON_OK);
    assert_int_equal(baton_poll(db, BATON_ALL, PATIENCE_MS), BATON_OK);
    baton_packed_row row;
    assert_true(baton_scan_take_packed(scan, &row));
    assert_int_equal(row.key_length + row.value_length, 2 * sizeof(int64_t));
    assert_memory_equal(row.key, &(int64_t){1}, sizeof(int64_t));
    assert_memory_equal(row.value, &(int64_t){10}, sizeof(int64_t));
    assert_false(baton_scan_take_packed(scan, &row));
    baton_scan_close(scan);
}

static void an_opened_table_gains_and_loses_an_index(void **state)
{
    (void)state;
    baton_table *opened;
    assert_int_equal(baton_table_open(db, "sums", &opened), BATON_OK);
    assert_int_equal(baton_table_find_column(opened, "amount"), AMOUNT);
    assert_int_equal(baton_index_create(db, opened, "both", (uint16_t[]){AMOUNT, ID}, 2), BATON_OK);
    assert_int_equal(baton_index_drop(db, opened, "by_amount"), BATON_OK);
    assert_int_equal(baton_table_index_count(opened), 1);
    assert_string_equal(baton_table_index(opened, 0)->name, "both");
    baton_table_free(opened);
}

static void a_packed_write_counts_unless_it_is_rolled_back(void **state)
{
    (void)state;
    const baton_packed_row row = {&(int64_t){1}, sizeof(int64_t), &(int64_t){77}, sizeof(int64_t)};
    baton_transaction *transaction;
    assert_int_equal(baton_begin(db, &transaction), BATON_OK);
    expect(baton_row_packed(db, transaction, table, BATON_WIRE_WRITE, &row, BATON_COMMITTED, NULL, NULL),
           BATON_OK);
    expect(baton_rollback(transaction, NULL, NULL), BATON_OK);
    assert_int_equal(amount_of(1), 10);
    expect(baton_row_packed(db, NULL, table, BATON_WIRE_WRITE, &row, BATON_COMMITTED, NULL, NULL), BATON_OK);
    assert_int_equal(amount_of(1), 77);
    assert_int_equal(baton_state(db), BATON_OK);
}

#define TABLE_TEST(name) cmocka_unit_test_setup_teardown(name, create_table, drop_table)

int main(int argc, char **argv)
{
    if (argc != 2 || baton_connect(&db, NULL, (int)strtol(argv[1], NULL, 10), NULL, PATIENCE_MS) != BATON_OK)
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        TABLE_TEST(updates_and_deletes_need_their_row),
        TABLE_TEST(the_node_gives_figures_a_checkpoint_and_a_backup),
        TABLE_TEST(the_list_describes_each_table),
        TABLE_TEST(a_program_moves_jumps_and_accepts),
        TABLE_TEST(a_scan_gives_packed_rows),
        TABLE_TEST(an_opened_table_gains_and_loses_an_index),
        TABLE_TEST(a_packed_write_counts_unless_it_is_rolled_back),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    baton_close(db);
    return failures;
}
