#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/resp_encode.h"
#include "protocol/resp_inline.h"
#include "unit_test.h"

#define LITERAL(text) bytes_of(text, sizeof(text) - 1)

static void assert_text(struct bytes actual, struct bytes expected)
{
    assert_int_equal(actual.length, expected.length);
    assert_memory_equal(actual.data, expected.data, expected.length);
}

static enum resp_outcome parse(struct bytes input, bool trusted, struct resp_request *request)
{
    struct resp_parser parser = {0};
    return resp_parser_next(&parser, input, trusted, request);
}

static void assert_refused(const char *input, bool trusted, const char *error)
{
    struct resp_request request;
    assert_int_equal(parse(bytes_of_string(input), trusted, &request), RESP_MALFORMED);
    assert_string_equal(request.error, error);
}

static void a_request_split_at_any_byte_parses_the_same(void **state)
{
    (void)state;
    struct bytes whole =
        LITERAL("*5\r\n$3\r\nSET\r\n$0\r\n\r\n$12\r\nbinary\r\n\0$*1\r\n$2\r\nEX\r\n$1\r\n9\r\n");
    for (size_t step = 1; step <= whole.length; step++) {
        struct resp_parser parser = {0};
        struct resp_request request;
        for (size_t length = step; length < whole.length; length += step) {
            uint8_t *moved = malloc(length);
            memcpy(moved, whole.data, length);
            assert_int_equal(resp_parser_next(&parser, bytes_of(moved, length), true, &request),
                             RESP_INCOMPLETE);
            free(moved);
        }
        assert_int_equal(resp_parser_next(&parser, whole, true, &request), RESP_REQUEST);
        assert_int_equal(request.size, whole.length);
        assert_int_equal(request.count, 5);
        assert_text(request.leading[0], LITERAL("SET"));
        assert_text(request.leading[1], LITERAL(""));
        assert_text(request.leading[2], LITERAL("binary\r\n\0$*1"));
        assert_text(resp_request_after(&request, 2), LITERAL("$2\r\nEX\r\n$1\r\n9\r\n"));
    }
}

static void an_empty_array_asks_for_nothing(void **state)
{
    (void)state;
    struct resp_request request;
    assert_int_equal(parse(LITERAL("*0\r\n*1"), true, &request), RESP_BLANK);
    assert_int_equal(request.size, 4);
    assert_int_equal(parse(LITERAL("*-1\r\n"), true, &request), RESP_BLANK);
    assert_int_equal(request.size, 5);
}

static void malformed_requests_get_redis_errors(void **state)
{
    (void)state;
    assert_refused("*x\r\n", true, "invalid multibulk length");
    assert_refused("*01\r\n$4\r\nPING\r\n", true, "invalid multibulk length");
    assert_refused("*111111111111111111111", true, "invalid multibulk length");
    assert_refused("*1\r\n+PING\r\n", true, "expected '$', got '+'");
    assert_refused("*1\r\n$-1\r\n", true, "invalid bulk length");
    assert_refused("*1\r\n$\r\n", true, "invalid bulk length");
    assert_refused("*1\r\n$4\rxPING\r\n", true, "invalid bulk length");
    assert_refused("*1\r\n$3\r\nPING\r\n", true, "invalid CRLF in request");
}

static void a_claim_past_a_limit_is_refused_before_its_bytes_arrive(void **state)
{
    (void)state;
    struct resp_request request;
    assert_int_equal(parse(LITERAL("*1048576\r\n$67108864\r\n"), true, &request), RESP_INCOMPLETE);
    assert_refused("*1048577\r\n", true, "invalid multibulk length");
    assert_refused("*1\r\n$67108865\r\n", true, "invalid bulk length");
    assert_int_equal(parse(LITERAL("*10\r\n$16384\r\n"), false, &request), RESP_INCOMPLETE);
    assert_refused("*11\r\n", false, "unauthenticated multibulk length");
    assert_refused("*1\r\n$16385\r\n", false, "unauthenticated bulk length");

    static char endless_line[64 * KIB + 2];
    memset(endless_line, 'a', sizeof endless_line - 1);
    assert_refused(endless_line, true, "too big inline request");
    assert_refused(endless_line + 32 * KIB, false, "too big inline request");
}

/* The parser steps over the arguments, so their pages are never touched. */
static enum resp_outcome parse_claims(size_t count, size_t each, size_t last, bool is_trusted)
{
    size_t size = count * (each + 32), length = 0;
    char *text = calloc(size, 1);
    length += (size_t)snprintf(text, size, "*%zu\r\n", count);
    for (size_t i = 1; i < count; i++) {
        length += (size_t)snprintf(text + length, size - length, "$%zu\r\n", each) + each;
        length += (size_t)snprintf(text + length, size - length, "\r\n");
    }
    length += (size_t)snprintf(text + length, size - length, "$%zu\r\n", last);
    struct resp_request request;
    enum resp_outcome outcome = parse(bytes_of(text, length), is_trusted, &request);
    free(text);
    return outcome;
}

static void the_arguments_together_have_a_limit_too(void **state)
{
    (void)state;
    assert_int_equal(parse_claims(8, 64 * MIB, 64 * MIB - KIB, true), RESP_INCOMPLETE);
    assert_int_equal(parse_claims(8, 64 * MIB, 64 * MIB, true), RESP_MALFORMED);
    assert_int_equal(parse_claims(2, 16 * KIB, 900, false), RESP_INCOMPLETE);
    assert_int_equal(parse_claims(2, 16 * KIB, KIB, false), RESP_MALFORMED);
}

static void http_is_recognised_whatever_its_method(void **state)
{
    (void)state;
    const char *lines[] = {"GET /metrics HTTP/1.1\r\n", "SET /key HTTP/1.0\n", "FLUSHALL / HTTP/1.1 \r\n",
                           "PRI * HTTP/2.0\r\n",        "post /\r\n",          "Host: example\r\n"};
    struct resp_request request;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_int_equal(parse(bytes_of_string(lines[i]), true, &request), RESP_HTTP);
    assert_int_equal(parse(LITERAL("SET version \"HTTP/1.1\"\r\n"), true, &request), RESP_INLINE);
}

static void inline_words_follow_redis_quoting(void **state)
{
    (void)state;
    struct buffer scratch = {0};
    struct resp_request request;
    struct bytes line = LITERAL("  set\t\"a \\x00\\n\\\"\" 'it\\'s \\n' \"\" x\"y z\"\r\n");
    assert_int_equal(resp_inline_translate(line, &scratch, &request), RESP_REQUEST);
    assert_int_equal(request.count, 5);
    assert_text(request.arguments,
                LITERAL("$3\r\nset\r\n$5\r\na \0\n\"\r\n$7\r\nit's \\n\r\n$0\r\n\r\n$4\r\nxy z\r\n"));

    assert_int_equal(resp_inline_translate(LITERAL(" \r\n"), &scratch, &request), RESP_BLANK);
    assert_int_equal(resp_inline_translate(LITERAL("get \"a\r\n"), &scratch, &request), RESP_MALFORMED);
    assert_int_equal(resp_inline_translate(LITERAL("get 'a'b\r\n"), &scratch, &request), RESP_MALFORMED);
    assert_string_equal(request.error, "unbalanced quotes in request");
    buffer_free(&scratch);
}

static void numbers_of_every_length_are_written_as_printf_does(void **state)
{
    (void)state;
    for (uint64_t power = 1, digits = 1; digits <= RESP_NUMBER_BYTES_MAX; power *= 10, digits++) {
        const uint64_t numbers[] = {power - 1, power, UINT64_MAX / power};
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            uint8_t text[RESP_NUMBER_BYTES_MAX];
            char expected[RESP_NUMBER_BYTES_MAX + 1];
            snprintf(expected, sizeof expected, "%" PRIu64, numbers[i]);
            assert_text(bytes_of(text, (size_t)(resp_number_write_unsigned(text, numbers[i]) - text)),
                        bytes_of_string(expected));
        }
    }
}

static void numbers_have_one_spelling(void **state)
{
    (void)state;
    const char *valid[] = {"0", "7", "-1", "1000", "9223372036854775807", "-9223372036854775808"};
    const char *invalid[] = {
        "", "-", "-0", "01", "+1", " 1", "1 ", "1.0", "9223372036854775808", "-9223372036854775809"};
    int64_t number = 0;
    for (size_t i = 0; i < COUNT_OF(valid); i++) {
        uint8_t text[RESP_NUMBER_BYTES_MAX];
        assert_true(resp_number_parse(bytes_of_string(valid[i]), &number));
        assert_text(resp_number_text(text, number), bytes_of_string(valid[i]));
    }
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_false(resp_number_parse(bytes_of_string(invalid[i]), &number));
}

static struct bytes encode_samples(uint8_t *room, enum resp_version version)
{
    uint8_t *out = resp_encode_map(room, version, 2);
    out = resp_encode_null(out, version);
    out = resp_encode_null_array(out, version);
    out = resp_encode_verbatim(out, version, LITERAL("hi"));
    out = resp_encode_error(out, LITERAL("ERR a\r\n+OK"));
    return bytes_of(room, (size_t)(out - room));
}

static void replies_follow_the_version_and_an_error_is_one_line(void **state)
{
    (void)state;
    uint8_t room[128];
    assert_text(encode_samples(room, RESP2), LITERAL("*4\r\n$-1\r\n*-1\r\n$2\r\nhi\r\n-ERR a  +OK\r\n"));
    assert_text(encode_samples(room, RESP3), LITERAL("%2\r\n_\r\n_\r\n=6\r\ntxt:hi\r\n-ERR a  +OK\r\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_split_at_any_byte_parses_the_same),
        cmocka_unit_test(an_empty_array_asks_for_nothing),
        cmocka_unit_test(malformed_requests_get_redis_errors),
        cmocka_unit_test(a_claim_past_a_limit_is_refused_before_its_bytes_arrive),
        cmocka_unit_test(the_arguments_together_have_a_limit_too),
        cmocka_unit_test(http_is_recognised_whatever_its_method),
        cmocka_unit_test(inline_words_follow_redis_quoting),
        cmocka_unit_test(numbers_of_every_length_are_written_as_printf_does),
        cmocka_unit_test(numbers_have_one_spelling),
        cmocka_unit_test(replies_follow_the_version_and_an_error_is_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
