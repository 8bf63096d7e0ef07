/* libbaton against a scripted peer on a socket pair. tests/system has it against a real node. */
#include "base/memory.h"
#include "base/random.h"
#include "client/connection.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit_test.h"

enum { PATIENCE_MS = 60000 };

struct pair {
    baton_connection *connection;
    int peer;
    pthread_t echo;
    bool is_echoing;
};

struct outcome {
    int calls, status;
    char data[64];
};

static int open_pair(void **state)
{
    struct pair *pair = *state = memory_need(sizeof *pair);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return -1;
    pair->peer = ends[1];
    pair->connection = baton_connection_create(PATIENCE_MS);
    return baton_connection_adopt(pair->connection, (struct baton_transport){.descriptor = ends[0]});
}

static int close_pair(void **state)
{
    struct pair *pair = *state;
    baton_close(pair->connection);
    if (pair->is_echoing)
        pthread_join(pair->echo, NULL);
    close(pair->peer);
    free(pair);
    return 0;
}

static void record(const baton_result *result, void *context)
{
    struct outcome *outcome = context;
    *outcome = (struct outcome){.calls = outcome->calls + 1, .status = result->status};
    memcpy(outcome->data, result->data, MIN(result->length, sizeof outcome->data - 1));
}

static void define_read(baton_connection *connection, struct outcome *outcome)
{
    assert_int_equal(baton_read(connection, NULL, "k", 1, BATON_COMMITTED, record, outcome), BATON_OK);
}

static struct baton_wire_request take_request(const struct pair *pair)
{
    struct baton_wire_request header;
    assert_int_equal(recv(pair->peer, &header, sizeof header, MSG_DONTWAIT), sizeof header);
    char payload[64];
    size_t length = header.length - sizeof header;
    if (length)
        assert_int_equal(recv(pair->peer, payload, length, MSG_DONTWAIT), length);
    return header;
}

static uint32_t send_read(const struct pair *pair, baton_connection *connection, struct outcome *outcome)
{
    define_read(connection, outcome);
    assert_int_equal(baton_send(connection), BATON_OK);
    return take_request(pair).id;
}

static void say(const struct pair *pair, const void *bytes, size_t length)
{
    assert_int_equal(send(pair->peer, bytes, length, MSG_NOSIGNAL), length);
}

static void answer(const struct pair *pair, uint32_t id, int status, const char *body)
{
    struct baton_wire_reply header = {sizeof header + strlen(body), id, (uint16_t)status, 0};
    say(pair, &header, sizeof header);
    say(pair, body, strlen(body));
}

/* Answers each request with its own payload, and reads no further until that reply is written. */
static void *echo(void *context)
{
    int peer = ((struct pair *)context)->peer;
    struct baton_wire_request request;
    while (recv(peer, &request, sizeof request, MSG_WAITALL) == sizeof request) {
        size_t length = request.length - sizeof request;
        struct baton_wire_reply header = {sizeof header + length, request.id, BATON_OK, 0};
        uint8_t *reply = malloc(header.length);
        memcpy(reply, &header, sizeof header);
        if (length)
            recv(peer, reply + sizeof header, length, MSG_WAITALL);
        send(peer, reply, header.length, MSG_NOSIGNAL);
        free(reply);
    }
    return NULL;
}

static void start_echo(struct pair *pair)
{
    assert_int_equal(pthread_create(&pair->echo, NULL, echo, pair), 0);
    pair->is_echoing = true;
}

static void replies_in_any_order_reach_their_own_callbacks(void **state)
{
    struct pair *pair = *state;
    struct outcome first = {0}, second = {0};
    uint32_t first_id = send_read(pair, pair->connection, &first);
    answer(pair, send_read(pair, pair->connection, &second), BATON_NO_SUCH_ROW, "");
    assert_int_equal(baton_poll(pair->connection, 1, PATIENCE_MS), BATON_OK);
    assert_int_equal(second.status, BATON_NO_SUCH_ROW);
    assert_int_equal(baton_poll(pair->connection, 1, 1), BATON_TIMED_OUT);
    assert_int_equal(baton_pending(pair->connection), 1);

    answer(pair, first_id, BATON_OK, "one");
    assert_int_equal(baton_poll(pair->connection, BATON_ALL, BATON_FOREVER), BATON_OK);
    assert_string_equal(first.data, "one");
    assert_int_equal(first.calls + second.calls, 2);
}

static void reply_may_arrive_a_byte_at_a_time(void **state)
{
    struct pair *pair = *state;
    struct outcome outcome = {0};
    struct {
        struct baton_wire_reply header;
        char body[4];
    } reply = {{sizeof reply, send_read(pair, pair->connection, &outcome), BATON_OK, 0}, "abc"};
    for (size_t i = 0; i < sizeof reply; i++) {
        assert_int_equal(outcome.calls, 0);
        say(pair, (char *)&reply + i, 1);
        assert_int_equal(baton_poll(pair->connection, 0, 0), BATON_OK);
    }
    assert_string_equal(outcome.data, "abc");
}

static void lost_socket_delivers_what_came_and_fails_the_rest_once(void **state)
{
    struct pair *pair = *state;
    struct outcome answered = {0}, sent = {0}, unsent = {0};
    answer(pair, send_read(pair, pair->connection, &answered), BATON_OK, "in time");
    send_read(pair, pair->connection, &sent);
    shutdown(pair->peer, SHUT_RDWR);
    define_read(pair->connection, &unsent);

    assert_int_equal(baton_poll(pair->connection, BATON_ALL, BATON_FOREVER), BATON_CONNECTION_LOST);
    assert_string_equal(answered.data, "in time");
    assert_int_equal(sent.status, BATON_CONNECTION_LOST);
    assert_int_equal(unsent.status, BATON_CONNECTION_LOST);
    assert_int_equal(baton_put(pair->connection, "k", 1, "v", 1), BATON_CONNECTION_LOST);
    assert_int_equal(baton_poll(pair->connection, 1, BATON_FOREVER), BATON_CONNECTION_LOST);
    assert_int_equal(answered.calls + sent.calls + unsent.calls, 3);
}

/* No packet has the time to live that the peer asks for, so it answers nothing, like a dead machine. */
static void vanished_node_is_noticed_with_a_request_on_its_way(void **state)
{
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address) | listen(listener, 1), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    char error[BATON_ERROR_BYTES];
    struct baton_transport transport;
    baton_options options = {.host = "127.0.0.1", .port = ntohs(address.sin_port)};
    assert_int_equal(baton_transport_open_plain(&transport, &options, UINT64_MAX, error), BATON_OK);
    int descriptor = transport.descriptor;
    int peer = accept(listener, NULL, NULL);
    assert_int_equal(setsockopt(peer, IPPROTO_IP, IP_MINTTL, &(int){MAXTTL}, sizeof(int)), 0);
    assert_int_equal(setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &(int){1}, sizeof(int)), 0);

    baton_connection *connection = baton_connection_create(PATIENCE_MS);
    assert_int_equal(baton_connection_adopt(connection, transport), BATON_OK);
    struct outcome outcome = {0};
    define_read(connection, &outcome);
    assert_int_equal(baton_poll(connection, 1, PATIENCE_MS), BATON_CONNECTION_LOST);
    assert_non_null(strstr(baton_error(connection), "stopped answering"));
    baton_close(connection);
    close(peer);
    close(listener);
}

static void farewell_explains_the_loss_and_answers_no_operation(void **state)
{
    struct pair *pair = *state;
    struct outcome late = {0}, lost = {0};
    send_read(pair, pair->connection, &lost);
    uint32_t late_id = send_read(pair, pair->connection, &late);
    answer(pair, BATON_WIRE_FAREWELL_ID, BATON_BUFFERS_FULL, "");
    answer(pair, late_id, BATON_OK, "late");
    shutdown(pair->peer, SHUT_RDWR);
    assert_int_equal(baton_poll(pair->connection, BATON_ALL, BATON_FOREVER), BATON_CONNECTION_LOST);
    assert_string_equal(late.data, "late");
    assert_int_equal(lost.status, BATON_CONNECTION_LOST);
    assert_non_null(strstr(baton_error(pair->connection), baton_status_text(BATON_BUFFERS_FULL)));
}

static void malformed_reply_ends_the_connection(void **state)
{
    /* The two requests have the ids 1 and 2. */
    const struct baton_wire_reply scripts[][2] = {
        {{.length = 11, .id = 1}},          {{.length = UINT32_MAX, .id = 1}},
        {{.length = 12, .id = UINT32_MAX}}, {{.length = 12, .id = 3}},
        {{.length = 0, .id = 0}},           {{.length = 12, .id = 2}, {.length = 12, .id = 2}},
    };
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        close_pair(state);
        assert_int_equal(open_pair(state), 0);
        struct pair *pair = *state;
        struct outcome first = {0}, second = {0};
        assert_int_equal(send_read(pair, pair->connection, &first), 1);
        send_read(pair, pair->connection, &second);
        say(pair, scripts[i], scripts[i][1].length ? sizeof scripts[i] : sizeof scripts[i][0]);
        assert_int_equal(baton_poll(pair->connection, BATON_ALL, PATIENCE_MS), BATON_CONNECTION_LOST);
        assert_int_equal(first.status, BATON_CONNECTION_LOST);
        assert_true(first.calls == 1 && second.calls == 1);
    }
}

static void late_reply_to_a_blocking_call_is_dropped(void **state)
{
    struct pair *pair = *state;
    baton_set_timeout(pair->connection, 1);
    assert_int_equal(baton_put(pair->connection, "k", 1, "v", 1), BATON_TIMED_OUT);
    answer(pair, take_request(pair).id, BATON_OK, "late");

    start_echo(pair);
    baton_set_timeout(pair->connection, PATIENCE_MS);
    const char *value = NULL;
    assert_int_equal(baton_get(pair->connection, "fresh", 5, &value, NULL), BATON_OK);
    assert_string_equal(value, "fresh");
    assert_int_equal(baton_pending(pair->connection), 0);
}

static void operation_that_cannot_be_defined_turns_the_commit_into_a_rollback(void **state)
{
    struct pair *pair = *state;
    baton_transaction *transaction = NULL;
    assert_int_equal(baton_begin(pair->connection, &transaction), BATON_OK);
    assert_int_equal(baton_write(pair->connection, transaction, "a", 1, "v", 1, NULL, NULL), BATON_OK);
    assert_int_equal(
        baton_write(pair->connection, transaction, "b", 1, "v", BATON_VALUE_BYTES_MAX + 1, NULL, NULL),
        BATON_TOO_LARGE);
    assert_int_equal(baton_commit(transaction, NULL, NULL), BATON_TOO_LARGE);

    struct baton_wire_request write = take_request(pair), end = take_request(pair);
    assert_true(write.flags == BATON_WIRE_BEGIN && write.transaction != 0);
    assert_true(end.opcode == BATON_WIRE_ROLLBACK && end.flags == 0 && end.transaction == write.transaction);
}

static void closing_one_connection_rolls_it_back_and_spares_the_others(void **state)
{
    struct pair *pair = *state;
    baton_connection *other = NULL;
    baton_transaction *transaction = NULL;
    struct outcome closed = {0}, spared = {0};
    assert_int_equal(baton_share(&other, pair->connection), BATON_OK);
    assert_int_equal(baton_begin(other, &transaction), BATON_OK);
    assert_int_equal(baton_delete(other, transaction, "k", 1, record, &closed), BATON_OK);
    assert_int_equal(baton_close(other), BATON_OK);
    assert_int_equal(closed.status, BATON_CONNECTION_LOST);

    struct baton_wire_request delete = take_request(pair), end = take_request(pair);
    assert_int_equal(end.opcode, BATON_WIRE_ROLLBACK);
    uint32_t id = send_read(pair, pair->connection, &spared);
    answer(pair, delete.id, BATON_OK, "not yours");
    answer(pair, id, BATON_OK, "yours");
    answer(pair, end.id, BATON_OK, "");
    assert_int_equal(baton_poll(pair->connection, BATON_ALL, PATIENCE_MS), BATON_OK);
    assert_string_equal(spared.data, "yours");
    assert_int_equal(closed.calls, 1);
}

static void try_forbidden_calls(const baton_result *result, void *context)
{
    baton_connection *connection = context;
    assert_int_equal(result->status, BATON_OK);
    assert_int_equal(baton_poll(connection, 1, 0), BATON_BAD_CALL);
    assert_int_equal(baton_process(connection), BATON_BAD_CALL);
    assert_int_equal(baton_put(connection, "k", 1, "v", 1), BATON_BAD_CALL);
    assert_int_equal(baton_close(connection), BATON_BAD_CALL);
    assert_int_equal(baton_pending(connection), 0);
}

static void wrong_calls_return_an_error(void **state)
{
    struct pair *pair = *state;
    baton_connection *connection = pair->connection, *other = NULL;
    baton_transaction *transaction = NULL;
    assert_int_equal(baton_put(NULL, "k", 1, "v", 1), BATON_BAD_CALL);
    assert_int_equal(baton_put(connection, NULL, 1, "v", 1), BATON_BAD_CALL);
    assert_int_equal(baton_put(connection, "k", SIZE_MAX, "v", 1), BATON_TOO_LARGE);
    assert_int_equal(baton_read(connection, NULL, "k", 1, 1, NULL, NULL), BATON_BAD_CALL);
    assert_int_equal(baton_await(connection, BATON_OK), BATON_BAD_CALL);
    assert_int_equal(baton_commit(NULL, NULL, NULL), BATON_BAD_CALL);
    assert_int_equal(baton_share(&other, connection), BATON_OK);
    assert_int_equal(baton_begin(other, &transaction), BATON_OK);
    assert_int_equal(baton_delete(connection, transaction, "k", 1, NULL, NULL), BATON_BAD_CALL);
    assert_int_equal(baton_close(other), BATON_OK);

    start_echo(pair);
    assert_int_equal(baton_stats(connection, try_forbidden_calls, connection), BATON_OK);
    assert_int_equal(baton_poll(connection, BATON_ALL, PATIENCE_MS), BATON_OK);
}

/* Keeps `window` operations in flight. Each carries its driver's address, which the echo must bring back. */
struct driver {
    baton_connection *connection;
    struct random random;
    size_t window, left, right, value_bytes_max;
    pthread_t thread;
};

static void drive_one(struct driver *driver);

static void on_echo(const baton_result *result, void *context)
{
    struct driver *driver = context;
    driver->right += result->status == BATON_OK && result->length >= sizeof driver &&
                     memcmp(result->data, &driver, sizeof driver) == 0;
    drive_one(driver);
}

static void drive_one(struct driver *driver)
{
    static const char zeros[1 << 20];
    if (driver->left == 0)
        return;
    driver->left--;
    baton_write(driver->connection, NULL, &driver, sizeof driver, zeros,
                random_below(&driver->random, driver->value_bytes_max), on_echo, driver);
}

static void *drive(void *context)
{
    struct driver *driver = context;
    for (size_t i = 0; i < driver->window; i++)
        drive_one(driver);
    baton_poll(driver->connection, BATON_ALL, PATIENCE_MS);
    return NULL;
}

static void expect_of_options(const baton_options *options, int status, const char *cause)
{
    baton_connection *connection;
    assert_int_equal(baton_connect_with(&connection, options), status);
    assert_non_null(strstr(baton_error(connection), cause));
    baton_close(connection);
}

static void options_of_a_later_release_are_taken_unless_a_new_one_is_set(void **state)
{
    (void)state;
    /* No socket can have this path, so options that are taken end in a failure to connect. */
    struct {
        baton_options known;
        int added;
    } later = {.known.host = "/dev/null/node"};
    expect_of_options(&later.known, BATON_BAD_CALL, "size must be set");
    later.known.size = SIZE_MAX;
    expect_of_options(&later.known, BATON_BAD_CALL, "size must be set");
    later.known.size = sizeof later.known + sizeof later.added;
    expect_of_options(&later.known, BATON_UNREACHABLE, later.known.host);
    later.added = 1;
    expect_of_options(&later.known, BATON_BAD_CALL, "only a later libbaton");
}

static void both_directions_full_is_no_deadlock(void **state)
{
    struct pair *pair = *state;
    start_echo(pair);
    struct driver driver = {pair->connection, .window = 32, .left = 32, .value_bytes_max = 1 << 20};
    drive(&driver);
    assert_int_equal(driver.right, 32);
}

static void threads_that_share_a_socket_get_their_own_replies(void **state)
{
    struct pair *pair = *state;
    start_echo(pair);
    struct driver drivers[6];
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        drivers[i] = (struct driver){
            .random = {i}, .window = 1 + i * 40, .left = 1000, .value_bytes_max = i == 3 ? 30000 : 100};
        assert_int_equal(baton_share(&drivers[i].connection, pair->connection), BATON_OK);
        assert_int_equal(pthread_create(&drivers[i].thread, NULL, drive, &drivers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        pthread_join(drivers[i].thread, NULL);
        assert_int_equal(drivers[i].right, 1000);
        baton_close(drivers[i].connection);
    }
}

static void own_poll_loop_serves_thousands_of_connections(void **state)
{
    enum { COUNT = 3000 };
    struct pair *pair = *state;
    start_echo(pair);
    struct driver *drivers = calloc(COUNT, sizeof *drivers);
    for (size_t i = 0; i < COUNT; i++) {
        drivers[i] = (struct driver){.random = {i}, .left = 2, .value_bytes_max = 500};
        assert_int_equal(baton_share(&drivers[i].connection, pair->connection), BATON_OK);
        drive_one(&drivers[i]);
        assert_int_equal(baton_send(drivers[i].connection), BATON_OK);
    }
    for (size_t i = 0; i < COUNT; i++) {
        while (baton_pending(drivers[i].connection) > 0) {
            struct pollfd wanted = {baton_descriptor(pair->connection), baton_events(pair->connection), 0};
            assert_int_equal(poll(&wanted, 1, PATIENCE_MS), 1);
            assert_int_equal(baton_process(pair->connection), BATON_OK);
        }
        assert_int_equal(drivers[i].right, 2);
        baton_close(drivers[i].connection);
    }
    free(drivers);
}

#define PAIR_TEST(name) cmocka_unit_test_setup_teardown(name, open_pair, close_pair)

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAIR_TEST(replies_in_any_order_reach_their_own_callbacks),
        PAIR_TEST(reply_may_arrive_a_byte_at_a_time),
        PAIR_TEST(lost_socket_delivers_what_came_and_fails_the_rest_once),
        cmocka_unit_test(vanished_node_is_noticed_with_a_request_on_its_way),
        PAIR_TEST(farewell_explains_the_loss_and_answers_no_operation),
        PAIR_TEST(malformed_reply_ends_the_connection),
        PAIR_TEST(late_reply_to_a_blocking_call_is_dropped),
        PAIR_TEST(operation_that_cannot_be_defined_turns_the_commit_into_a_rollback),
        PAIR_TEST(closing_one_connection_rolls_it_back_and_spares_the_others),
        PAIR_TEST(wrong_calls_return_an_error),
        cmocka_unit_test(options_of_a_later_release_are_taken_unless_a_new_one_is_set),
        PAIR_TEST(both_directions_full_is_no_deadlock),
        PAIR_TEST(threads_that_share_a_socket_get_their_own_replies),
        PAIR_TEST(own_poll_loop_serves_thousands_of_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
