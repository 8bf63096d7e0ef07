#include "protocol/http.h"
#include "unit_test.h"

static enum http_verdict recognize(const char *text)
{
    return http_recognize(bytes_of_string(text));
}

static enum http_route route_of(const char *text)
{
    struct http_request request;
    assert_true(http_parse(bytes_of_string(text), &request));
    return request.route;
}

static void redis_commands_are_never_taken_for_http(void **state)
{
    (void)state;
    assert_int_equal(recognize("*"), HTTP_VERDICT_NO);
    assert_int_equal(recognize("GET /metrics\r\n"), HTTP_VERDICT_NO);
    assert_int_equal(recognize("SET /metrics HTTP/1.1\r\n"), HTTP_VERDICT_NO);
    assert_int_equal(recognize("DEL key\nGET / HTTP/1.1\r\n"), HTTP_VERDICT_NO);
    assert_int_equal(recognize("\r\n"), HTTP_VERDICT_NO);
}

static void a_request_split_at_any_byte_is_neither_refused_nor_answered_early(void **state)
{
    (void)state;
    const char *text = "GET /ready HTTP/1.1\r\nHost: node\r\n\r\n";
    struct http_request request;
    for (size_t length = 0; length < strlen(text); length++) {
        assert_int_not_equal(http_recognize(bytes_of(text, length)), HTTP_VERDICT_NO);
        assert_false(http_parse(bytes_of(text, length), &request));
    }
    assert_int_equal(recognize(text), HTTP_VERDICT_YES);
    assert_int_equal(route_of(text), HTTP_ROUTE_READY);
}

static void each_request_finds_its_route(void **state)
{
    (void)state;
    assert_int_equal(route_of("GET /metrics?format=text HTTP/1.1\r\n\r\n"), HTTP_ROUTE_METRICS);
    assert_int_equal(route_of("HEAD /health HTTP/1.0\n\n"), HTTP_ROUTE_HEALTH);
    assert_int_equal(route_of("GET /metrics/ HTTP/1.1\r\n\r\n"), HTTP_ROUTE_UNKNOWN_PATH);
    assert_int_equal(route_of("POST /metrics HTTP/1.1\r\n\r\nSET a b\r\n"), HTTP_ROUTE_WRONG_METHOD);
    assert_int_equal(route_of("GET /metrics HTTP/2.0\r\n\r\n"), HTTP_ROUTE_MALFORMED);
    assert_int_equal(route_of("POST \r\n\r\n"), HTTP_ROUTE_MALFORMED);
}

static void an_endless_head_is_refused_at_the_limit(void **state)
{
    (void)state;
    char text[HTTP_HEAD_BYTES_MAX + 1] = "GET /";
    memset(text + strlen(text), 'a', HTTP_HEAD_BYTES_MAX - strlen(text));
    assert_int_equal(recognize(text), HTTP_VERDICT_YES);
    assert_int_equal(route_of(text), HTTP_ROUTE_TOO_LARGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(redis_commands_are_never_taken_for_http),
        cmocka_unit_test(a_request_split_at_any_byte_is_neither_refused_nor_answered_early),
        cmocka_unit_test(each_request_finds_its_route),
        cmocka_unit_test(an_endless_head_is_refused_at_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
