
#include "unit_test.h"

#include "bench/bench_report.h"
#include "bench/rows.h"
#include "bench/zipf.h"
#include "common/resp_element.h"

#include <math.h>
#include <unistd.h>

static void a_key_is_the_runs_name_and_the_row_in_hex(void **state)
{
    (void)state;
    const struct rows rows = {.prefix = "benchXyz"};
    struct random random = {1};
    for (int i = 0; i < 1000; i++) {
        uint32_t row = (uint32_t)random_next(&random);
        char expected[ROW_KEY_BYTES + 1];
        uint8_t key[ROW_KEY_BYTES];
        snprintf(expected, sizeof expected, "benchXyz%08x", row);
        rows_write_key(&rows, row, key);
        assert_memory_equal(key, expected, sizeof key);
    }
}

static void a_change_to_any_byte_of_a_value_is_caught(void **state)
{
    (void)state;
    uint8_t value[150];
    for (uint32_t size = 1; size <= sizeof value; size++) {
        struct rows rows;
        rows_init(&rows, &(struct load_options){.value_bytes = size});
        rows_write_value(&rows, 77, 3, value);
        assert_true(rows_value_is_right(&rows, 77, 3, bytes_of(value, size)));
        assert_true(rows_value_is_right(&rows, 77, ROW_VERSION_ANY, bytes_of(value, size)));
        assert_false(rows_value_is_right(&rows, 77, 4, bytes_of(value, size)));
        assert_false(rows_value_is_right(&rows, 77, 3, bytes_of(value, size - 1)));
        assert_true(size == 1 || !rows_value_is_right(&rows, 78, ROW_VERSION_ANY, bytes_of(value, size)));
        for (uint32_t i = 0; i < size; i++) {
            value[i] ^= 1;
            assert_false(rows_value_is_right(&rows, 77, 3, bytes_of(value, size)));
            value[i] ^= 1;
        }
        rows_free(&rows);
    }
}

static void zipf_draws_each_rank_as_often_as_its_weight_says(void **state)
{
    (void)state;
    enum { RANKS = 20, DRAWS = 50000 };
    const double exponents[] = {0.01, 0.99, 1, 2.5};
    for (size_t i = 0; i < COUNT_OF(exponents); i++) {
        struct zipf zipf;
        struct random random = {i};
        double drawn[RANKS] = {0};
        double total_weight = 0;
        zipf_init(&zipf, RANKS, exponents[i]);
        for (int draw = 0; draw < DRAWS; draw++) {
            uint32_t rank = zipf_draw(&zipf, &random);
            assert_in_range(rank, 0, RANKS - 1);
            drawn[rank]++;
        }
        for (int rank = 0; rank < RANKS; rank++)
            total_weight += pow(rank + 1, -exponents[i]);
        for (int rank = 0; rank < RANKS; rank++) {
            double expected = DRAWS * pow(rank + 1, -exponents[i]) / total_weight;
            assert_true(fabs(drawn[rank] - expected) < 4 * sqrt(expected));
        }
    }
}

static void a_reply_is_incomplete_until_its_last_byte(void **state)
{
    (void)state;
    const struct {
        const char *text;
        enum resp_element_type type;
    } replies[] = {{"+OK\r\n", RESP_ELEMENT_STATUS},   {"-ERR no\r\n", RESP_ELEMENT_ERROR},
                   {":-12\r\n", RESP_ELEMENT_INTEGER}, {"$4\r\na\r\nb\r\n", RESP_ELEMENT_BULK},
                   {"$0\r\n\r\n", RESP_ELEMENT_BULK},  {"$-1\r\n", RESP_ELEMENT_NULL},
                   {"*2\r\n", RESP_ELEMENT_ARRAY},     {"$1\r\nab\r", RESP_ELEMENT_MALFORMED},
                   {"$x\r\n", RESP_ELEMENT_MALFORMED}, {"$99999999999999999999\r\n", RESP_ELEMENT_MALFORMED}};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        struct bytes whole = bytes_of_string(replies[i].text);
        struct resp_element element;
        for (size_t length = 0; length < whole.length; length++)
            assert_int_equal(resp_element_parse(bytes_of(whole.data, length), &element),
                             RESP_ELEMENT_INCOMPLETE);
        assert_int_equal(resp_element_parse(whole, &element), replies[i].type);
        assert_int_equal(element.length, whole.length);
    }
}

static bool report_blames_the_client(struct phase_result result)
{
    struct load_options options;
    struct bench_report report;
    load_options_init(&options);
    result.name = "read";

    FILE *captured = tmpfile();
    int original = dup(STDOUT_FILENO);
    fflush(stdout);
    dup2(fileno(captured), STDOUT_FILENO);
    bench_report_begin(&report, &options, false);
    bench_report_add(&report, &result);
    bench_report_end(&report, NULL);
    fflush(stdout);
    dup2(original, STDOUT_FILENO);
    close(original);

    char text[1024] = {0};
    assert_true(pread(fileno(captured), text, sizeof text - 1, 0) > 0);
    fclose(captured);
    return strstr(text, "the client was the bottleneck") != NULL;
}

static void the_report_says_when_the_client_was_the_bottleneck(void **state)
{
    (void)state;
    assert_true(report_blames_the_client((struct phase_result){.ops_per_sec = 100, .client_busy = 0.95}));
    assert_false(report_blames_the_client((struct phase_result){.ops_per_sec = 100, .client_busy = 0.7}));
    assert_true(report_blames_the_client(
        (struct phase_result){.ops_per_sec = 100, .offered_ops_per_sec = 200, .client_busy = 1}));
    assert_false(report_blames_the_client(
        (struct phase_result){.ops_per_sec = 100, .offered_ops_per_sec = 100, .client_busy = 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_the_runs_name_and_the_row_in_hex),
        cmocka_unit_test(a_change_to_any_byte_of_a_value_is_caught),
        cmocka_unit_test(zipf_draws_each_rank_as_often_as_its_weight_says),
        cmocka_unit_test(a_reply_is_incomplete_until_its_last_byte),
        cmocka_unit_test(the_report_says_when_the_client_was_the_bottleneck),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
