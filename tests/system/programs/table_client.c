/* libbaton's calls on tables where the guide doesn't go, against the node whose port is the argument. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <baton/scan.h>
#include <cmocka.h>

enum { ID, NOTE, COLUMNS, ROWS = 100, PATIENCE_MS = 60000 };

static int port;
static baton_connection *db;
static baton_table *table;

static int set_up(void **state)
{
    (void)state;
    table = baton_table_new("notes", 0);
    baton_table_add_column(table, "id", BATON_TYPE_INT16, 0, BATON_COLUMN_KEY);
    baton_table_add_column(table, "note", BATON_TYPE_TEXT, 0, BATON_COLUMN_NULLABLE);
    assert_int_equal(baton_connect(&db, NULL, port, NULL, PATIENCE_MS), BATON_OK);
    assert_int_equal(baton_table_create(db, table), BATON_OK);
    for (int id = 0; id < ROWS; id++)
        baton_row_insert(db, NULL, table, (baton_value[]){baton_int(id), baton_text("")}, NULL, NULL);
    return baton_poll(db, BATON_ALL, PATIENCE_MS);
}

static bool has_no_open_scans(void)
{
    assert_int_equal(baton_await(db, baton_stats(db, NULL, NULL)), BATON_OK);
    return strstr(baton_last_result(db)->data, "\"open_scans\":0") != NULL;
}

/* No test may leave a scan open in the node. */
static int tear_down(void **state)
{
    (void)state;
    assert_int_equal(baton_poll(db, BATON_ALL, PATIENCE_MS), BATON_OK);
    for (int waited_ms = 0; !has_no_open_scans(); waited_ms++) {
        assert_true(waited_ms < PATIENCE_MS);
        usleep(1000);
    }
    assert_int_equal(baton_table_drop(db, "notes"), BATON_OK);
    baton_table_free(table);
    return baton_close(db);
}

static baton_scan *scan_by_tens(void)
{
    baton_scan *scan = baton_scan_new(db, table, NULL);
    baton_scan_batch_rows(scan, 10);
    return scan;
}

static void never_called(const baton_result *result, void *context)
{
    (void)result, (void)context;
    fail();
}

static void close_it(const baton_result *result, void *scan)
{
    assert_int_equal(result->status, BATON_OK);
    baton_scan_close(scan);
}

static void a_scan_may_be_closed_before_during_and_after_a_fetch(void **state)
{
    (void)state;
    baton_scan_close(scan_by_tens());
    baton_scan *scan = scan_by_tens();
    assert_int_equal(baton_scan_fetch(scan, never_called, NULL), BATON_OK);
    assert_int_equal(baton_scan_fetch(scan, never_called, NULL), BATON_BAD_CALL);
    baton_scan_close(scan);
    scan = scan_by_tens();
    assert_int_equal(baton_scan_fetch(scan, close_it, scan), BATON_OK);
    scan = scan_by_tens();
    assert_int_equal(baton_scan_next(scan, (baton_value[COLUMNS]){0}), BATON_OK);
    baton_scan_close(scan);
}

static void expect_failure(baton_scan *scan, int status)
{
    for (int i = 0; i < 2; i++)
        assert_int_equal(baton_scan_next(scan, (baton_value[COLUMNS]){0}), status);
    assert_true(baton_scan_has_ended(scan));
    baton_scan_close(scan);
}

static void a_scans_first_error_sticks(void **state)
{
    (void)state;
    expect_failure(NULL, BATON_CLIENT_OUT_OF_MEMORY);
    expect_failure(baton_scan_new(db, table, "missing"), BATON_NO_SUCH_INDEX);
    baton_scan *scan = scan_by_tens();
    baton_scan_partition(scan, &(baton_value){0});
    expect_failure(scan, BATON_BAD_CALL);
    scan = scan_by_tens();
    baton_scan_filter(scan, NULL);
    expect_failure(scan, BATON_CLIENT_OUT_OF_MEMORY);
}

static void a_value_that_does_not_fit_fails_its_transaction(void **state)
{
    (void)state;
    baton_transaction *transaction;
    baton_value key = baton_int(0), too_large = baton_int(INT16_MAX + 1), note = baton_null();
    assert_int_equal(baton_begin(db, &transaction), BATON_OK);
    assert_int_equal(baton_row_delete(db, transaction, table, &key, NULL, NULL), BATON_OK);
    assert_int_equal(baton_row_delete(db, transaction, table, &too_large, never_called, NULL),
                     BATON_OUT_OF_RANGE);
    assert_int_equal(baton_await(db, baton_commit(transaction, NULL, NULL)), BATON_OUT_OF_RANGE);
    assert_string_equal(baton_error(db), "column id (int16): the value is out of range");

    baton_await(
        db, baton_row_read_columns(db, NULL, table, &key, &(uint16_t){NOTE}, 1, BATON_SHARED, NULL, NULL));
    assert_int_equal(baton_values_unpack(baton_last_result(db), &note, &(size_t){0}), BATON_BAD_CALL);
    assert_int_equal(baton_values_unpack(baton_last_result(db), &note, &(size_t){1}), BATON_OK);
    assert_true(note.kind == BATON_KIND_BYTES && note.length == 0);
}

static void a_table_is_of_no_use_until_it_is_created(void **state)
{
    (void)state;
    baton_table *draft = baton_table_new("draft", 0);
    assert_int_equal(baton_table_add_column(draft, "id", 99, 0, BATON_COLUMN_KEY), BATON_BAD_SCHEMA);
    assert_int_equal(baton_table_create(db, draft), BATON_BAD_SCHEMA);
    assert_int_equal(baton_row_delete(db, NULL, draft, &(baton_value){0}, never_called, NULL),
                     BATON_BAD_CALL);
    expect_failure(baton_scan_new(db, draft, NULL), BATON_BAD_CALL);
    assert_int_equal(baton_table_add_column(table, "late", BATON_TYPE_INT8, 0, 0), BATON_BAD_CALL);
    baton_table_free(draft);
}

int main(int argc, char **argv)
{
    port = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_scan_may_be_closed_before_during_and_after_a_fetch),
        TEST(a_scans_first_error_sticks),
        TEST(a_value_that_does_not_fit_fails_its_transaction),
        TEST(a_table_is_of_no_use_until_it_is_created),
    };
    return port ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}
