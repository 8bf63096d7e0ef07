#include "blocks/recv/tls_front.h"

#include "base/log.h"
#include "blocks/recv/closing.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/patrol.h"
#include "blocks/recv/reading.h"
#include "net/tls_stream.h"

#define SLICE_NS (200 * NS_PER_US)
/* After this long, a handshake gives way to one that waits for its place. */
#define STALLED_NS NS_PER_SECOND
#define AWAIT_PLACE_NS NS_PER_MS
/* The most that a client can make OpenSSL keep for a handshake. */
#define HANDSHAKE_BYTES (256 * KIB)

enum { HANDSHAKE_RECORD = 22, TLS_HEADER_BYTES = 5, TLS_RECORD_BYTES_MAX = TLS_HEADER_BYTES + (16 << 10) };
enum { BEGUN_MIN = 32, BEGUN_MAX = 1024 };

bool tls_front_recognizes(struct bytes first)
{
    return first.length > 0 && first.data[0] == HANDSHAKE_RECORD;
}

static size_t first_record_length(struct bytes first)
{
    if (first.length < TLS_HEADER_BYTES)
        return TLS_HEADER_BYTES;
    size_t length = TLS_HEADER_BYTES + ((size_t)first.data[3] << 8 | first.data[4]);
    /* OpenSSL needs no more than the header to refuse it. */
    return length <= TLS_RECORD_BYTES_MAX ? length : TLS_HEADER_BYTES;
}

static enum take_result take(struct recv *recv, struct connection *connection)
{
    if (!connection->tls) {
        size_t needed = first_record_length(intake_unread(connection));
        if (intake_unread(connection).length < needed)
            return intake_need_bytes(connection, needed);
        input_shrink(&recv->buffers, &connection->reading);
    }
    block_set_timer(&recv->block, recv->handshakes.resume_ns);
    intake_pause(recv, connection->tls ? READING_CONTINUES_TLS : READING_BEGINS_TLS);
    return TAKE_PAUSED;
}

void tls_front_open(struct recv *recv, struct connection *connection)
{
    static const struct front_end front_end = {.take = take};
    struct connection_reading *reading = &connection->reading;
    reading->front_end = &front_end;
    reading->tls_stage = TLS_SHAKES_HANDS;
    /* It had no deadline so far, and may have been silent for long. */
    if (!reading->needs_login && reading->place == PLACE_CLIENT)
        reading->since_ns = recv->block.worker->now_ns;
    patrol_watch(recv, connection);
}

void tls_front_adopt(struct recv *recv, struct connection *connection)
{
    if (connection->reading.tls_stage != TLS_SHAKES_HANDS)
        return;
    block_set_timer(&recv->block, 0);
    if (connection->tls) {
        TAILQ_INSERT_TAIL(&recv->handshakes.begun, connection, reading.in_begun);
        recv->handshakes.begun_count++;
        connection->reading.tls_begun_ns = MAX(recv->block.worker->now_ns, 1);
    }
}

void tls_front_forget(struct recv *recv, struct connection *connection)
{
    if (!connection->reading.tls_begun_ns)
        return;
    TAILQ_REMOVE(&recv->handshakes.begun, connection, reading.in_begun);
    recv->handshakes.begun_count--;
    connection->reading.tls_begun_ns = 0;
}

static void warn(struct recv *recv, const struct connection *connection, const char *fault)
{
    if (!recv_may_warn(recv, WARNING_TLS_FAILED))
        return;
    log_warning(
        "closing connection %lu from %s: %s: %s", connection->id, recv_name_peer(recv, connection).text,
        connection->reading.tls_stage == TLS_SHAKES_HANDS ? "its TLS handshake failed" : "TLS failed", fault);
}

static void note(struct recv *recv, struct connection *connection, const struct tls_outcome *outcome)
{
    counter_add(&recv->block.worker->counters.syscalls, outcome->syscalls);
    connection->reading.has_unsent_tls = outcome->has_unsent;
    connection->reading.is_readable = outcome->has_more;
    if (unlikely(outcome->fault))
        warn(recv, connection, outcome->fault);
}

static void end_handshake(struct recv *recv, struct connection *connection, enum tls_stage stage)
{
    tls_front_forget(recv, connection);
    connection->reading.tls_stage = stage;
    connection->reading.front_end = NULL;
    connection->reading.has_untaken = false;
    connection->reading.bytes_needed = 0;
}

/* Until the last step, `has_untaken` stays set, so that recv leaves the socket to this front end. */
static void step(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    struct tls_outcome outcome = tls_stream_shake_hands(connection->tls);
    note(recv, connection, &outcome);
    if (outcome.fault || outcome.is_at_end) {
        end_handshake(recv, connection, TLS_FAILED);
        reading->is_readable = true;
        reading_stop(recv, connection);
    } else if (outcome.is_established) {
        end_handshake(recv, connection, TLS_ESTABLISHED);
        reading_set_state(recv, connection, READING_READY);
    } else {
        reading_set_state(recv, connection,
                          outcome.has_more || reading->has_hung_up ? READING_CONTINUES_TLS : READING_IDLE);
    }
}

static void begin(struct recv *recv, struct connection *connection)
{
    const struct surroundings *outside = &recv->pipeline->outside;
    struct bytes first = intake_unread(connection);
    if (outside->tls)
        connection->tls = tls_stream_create(outside->tls, outside->network, connection->socket, first);
    if (!connection->tls) {
        warn(recv, connection, outside->tls ? "there is no memory for it" : "TLS has just been turned off");
        reading_stop(recv, connection);
        return;
    }
    connection->reading.unread_at += first.length;
    input_shrink(&recv->buffers, &connection->reading);
    tls_front_adopt(recv, connection);
    step(recv, connection);
}

static bool make_place(struct recv *recv)
{
    const struct pipeline *pipeline = recv->pipeline;
    size_t places = MIN(pipeline->settings->client_buffer_memory / HANDSHAKE_BYTES, BEGUN_MAX);
    if (recv->handshakes.begun_count < MAX(places / pipeline->shape->counts[BLOCK_RECV], BEGUN_MIN))
        return true;
    struct connection *oldest = TAILQ_FIRST(&recv->handshakes.begun);
    if (recv->block.worker->now_ns < oldest->reading.tls_begun_ns + STALLED_NS)
        return false;
    warn(recv, oldest, "it has taken over a second, and others wait for its place");
    end_handshake(recv, oldest, TLS_FAILED);
    closing_cut_off(recv, oldest);
    return true;
}

/* The two queues take turns, so that neither a crowd of new clients nor one of slow ones stops the other.
 * False if there was nothing that could be done. */
static bool take_step(struct recv *recv)
{
    struct connection *begun = TAILQ_FIRST(&recv->handshakes.to_continue);
    recv->handshakes.is_turn_to_begin = !recv->handshakes.is_turn_to_begin;
    if ((recv->handshakes.is_turn_to_begin || !begun) && !TAILQ_EMPTY(&recv->handshakes.to_begin) &&
        make_place(recv)) {
        begin(recv, TAILQ_FIRST(&recv->handshakes.to_begin));
        return true;
    }
    if (begun)
        step(recv, begun);
    return begun;
}

static bool has_steps(const struct recv *recv)
{
    return !TAILQ_EMPTY(&recv->handshakes.to_begin) || !TAILQ_EMPTY(&recv->handshakes.to_continue);
}

static bool have_requests_waited(struct recv *recv)
{
    worker_poll(recv->block.worker, 0);
    const struct connection *connection;
    TAILQ_FOREACH (connection, &recv->ready, reading.in_queue)
        if (connection->reading.front_end && connection->reading.tls_stage != TLS_SHAKES_HANDS)
            return true;
    return worker_has_input(recv->block.worker);
}

/* Returns when the next may run. If it has held requests up, they get the thread for as long as it took. A
 * moment without work would be no sign that they are done: their clients send more once they are answered. */
static uint64_t run_slice(struct recv *recv)
{
    struct worker *worker = recv->block.worker;
    uint64_t started_ns = worker_read_clock(worker), ended_ns = started_ns;
    for (; ended_ns < started_ns + SLICE_NS && has_steps(recv); ended_ns = worker_read_clock(worker))
        if (!take_step(recv))
            return ended_ns + AWAIT_PLACE_NS;
    return have_requests_waited(recv) ? ended_ns + (ended_ns - started_ns) : 0;
}

void tls_front_on_timer(struct recv *recv)
{
    struct worker *worker = recv->block.worker;
    if (!has_steps(recv))
        return;
    if (worker->now_ns < recv->handshakes.resume_ns || worker->crew->is_settling) {
        block_set_timer(&recv->block, recv->handshakes.resume_ns);
        return;
    }
    recv->handshakes.resume_ns = run_slice(recv);
    /* Its poll may have found work for a block whose turn in this round is over. */
    block_set_timer(&recv->block, 0);
}

OFF_PATH bool tls_front_read(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    struct input_buffer *input = reading->input;
    struct tls_outcome outcome =
        tls_stream_receive(connection->tls, input->bytes + input->length, input->capacity - input->length);
    note(recv, connection, &outcome);
    input->length += outcome.length;
    reading->is_readable |= outcome.length > 0 && reading->has_hung_up;
    return !outcome.fault && (!outcome.is_at_end || reading->has_deferred);
}

OFF_PATH void tls_front_on_writable(struct connection *connection)
{
    connection->reading.has_unsent_tls = !tls_stream_flush(connection->tls);
}
