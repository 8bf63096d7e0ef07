#include "blocks/recv/closing.h"

#include <errno.h>

#include "blocks/recv/link_front.h"
#include "blocks/recv/patrol.h"
#include "blocks/recv/reading.h"
#include "net/tls_stream.h"

#define DISCARD_BYTES (64 * KIB)

/* In reads of DISCARD_BYTES. Those before a close are enough to empty a socket's buffer. */
enum { DISCARDS_FOR_A_TURN = 16, DISCARDS_BEFORE_A_CLOSE = 128 };

/* True if there may be more. */
static bool discard(struct recv *recv, struct connection *connection)
{
    struct network *network = recv->pipeline->outside.network;
    uint8_t bytes[DISCARD_BYTES];
    ssize_t received = network->receive(network, connection->socket, bytes, sizeof bytes);
    counter_add(&recv->block.worker->counters.syscalls, 1);
    connection->reading.is_at_end = received <= 0 && received != -EAGAIN;
    if (received > 0)
        connection->reading.discarded_ns = recv->block.worker->now_ns;
    return received > 0;
}

static void close_now(struct recv *recv, struct connection *connection)
{
    bool has_input = !connection->reading.is_at_end && !connection_is_dropped(connection);
    for (unsigned i = 0; has_input && i < DISCARDS_BEFORE_A_CLOSE; i++)
        has_input = discard(recv, connection);
    recv_forget(recv, connection);
    recv_destroy_connection(recv->pipeline, recv, connection);
}

void closing_note_input(struct recv *recv, struct connection *connection)
{
    if (connection->reading.is_discarding || connection->reading.is_at_end)
        return;
    connection->reading.is_discarding = true;
    TAILQ_INSERT_TAIL(&recv->discarding, connection, reading.in_queue);
    block_set_timer(&recv->block, 0);
}

void closing_forget(struct recv *recv, struct connection *connection)
{
    if (connection->reading.is_discarding)
        TAILQ_REMOVE(&recv->discarding, connection, reading.in_queue);
    connection->reading.is_discarding = false;
}

void closing_on_timer(struct recv *recv)
{
    for (unsigned i = 0; i < DISCARDS_FOR_A_TURN && !TAILQ_EMPTY(&recv->discarding); i++) {
        struct connection *connection = TAILQ_FIRST(&recv->discarding);
        closing_forget(recv, connection);
        if (discard(recv, connection))
            closing_note_input(recv, connection);
        else if (connection->reading.is_at_end && connection->reading.state == READING_LINGERING)
            close_now(recv, connection);
    }
    if (!TAILQ_EMPTY(&recv->discarding))
        block_set_timer(&recv->block, 0);
}

void closing_on_all_sent(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (reading->is_link)
        link_front_hand_over(recv, connection);
    if (connection->tls && !connection_is_dropped(connection))
        tls_stream_say_goodbye(connection->tls);
    if (reading->is_at_end || reading->must_not_linger || reading->place == PLACE_SPARE ||
        connection_is_dropped(connection)) {
        close_now(recv, connection);
        return;
    }
    struct network *network = recv->pipeline->outside.network;
    network->shut_down(network, connection->socket);
    reading_set_state(recv, connection, READING_LINGERING);
    reading->since_ns = recv->block.worker->now_ns;
    patrol_watch(recv, connection);
}

/* After the shutdown, send's next write fails, and it gives up on the rest. */
void closing_cut_off(struct recv *recv, struct connection *connection)
{
    if (connection->reading.state == READING_LINGERING) {
        close_now(recv, connection);
        return;
    }
    struct network *network = recv->pipeline->outside.network;
    network->shut_down(network, connection->socket);
    connection->reading.must_not_linger = connection->reading.is_cut_off = true;
    reading_report_writable(recv, connection);
    reading_stop(recv, connection);
}
