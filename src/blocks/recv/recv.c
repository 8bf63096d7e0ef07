#include "blocks/recv/recv.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "blocks/recv/blocked_clients.h"
#include "blocks/recv/clients.h"
#include "blocks/recv/closing.h"
#include "blocks/recv/front_ends.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/login.h"
#include "blocks/recv/monitoring.h"
#include "blocks/recv/patrol.h"
#include "blocks/recv/places.h"
#include "blocks/recv/reading.h"
#include "blocks/recv/shortage.h"
#include "blocks/recv/tls_front.h"
#include "net/tls_stream.h"

/* Receipts don't wake a thread that isn't waiting for them. It looks in after this long, to free their
 * buffers. */
#define COLLECT_RECEIPTS_NS (100 * NS_PER_MS)
#define WARNING_INTERVAL_NS (10 * NS_PER_SECOND)

/* Bounds a turn in which sockets bring bytes but few whole requests. */
enum { READS_FOR_A_TURN = 128, READS_FOR_A_QUOTA_CHECK = 8 };

static void on_socket_ready(struct watcher *watcher, unsigned readiness)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, reading.watcher);
    struct recv *recv = recv_of(connection->recv);
    if (readiness & READY_TO_WRITE)
        reading_report_writable(recv, connection);
    if (unlikely(connection->reading.has_unsent_tls))
        tls_front_on_writable(connection);
    if (unlikely(readiness & READY_HUNG_UP) && !connection->reading.has_hung_up) {
        connection->reading.has_hung_up = true;
        blocked_clients_on_hang_up(recv, connection);
    }
    connection->reading.is_readable |= (readiness & READY_TO_READ) != 0;
    if (connection->reading.is_readable && connection->reading.state == READING_IDLE)
        reading_set_state(recv, connection, READING_READY);
    else if (connection->reading.state >= READING_ENDED && (readiness & READY_TO_READ))
        closing_note_input(recv, connection);
}

/* False if nothing more will come. */
static bool read_socket(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    struct network *network = recv->pipeline->outside.network;
    struct input_buffer *input = reading->input;
    if (input->length == reading->unread_at)
        reading->unfinished_since_ns = recv->block.worker->now_ns;
    if (unlikely(connection->tls))
        return tls_front_read(recv, connection);
    size_t room = input->capacity - input->length;
    ssize_t received = network->receive(network, connection->socket, input->bytes + input->length, room);
    counter_add(&recv->block.worker->counters.syscalls, 1);
    if (received > 0)
        input->length += (size_t)received;

    /* A short read has emptied the socket, and more bytes bring a new event. An end that came with them does
     * not. */
    reading->is_readable = received == (ssize_t)room || (received > 0 && reading->has_hung_up);
    return received > 0 || received == -EAGAIN || (received == 0 && reading->has_deferred);
}

/* False if the connection has ended, or waits for memory. */
static bool refill(struct recv *recv, struct connection *connection)
{
    if (unlikely(!input_make_room(&recv->buffers, connection))) {
        connection->reading.must_refuse = !shortage_is_worth_waiting(recv, connection);
        if (!connection->reading.must_refuse)
            reading_set_state(recv, connection, READING_HELD);
        return connection->reading.must_refuse;
    }
    connection->reading.gives_up_ns = 0;
    size_t length_before = connection->reading.input->length;
    bool goes_on = read_socket(recv, connection);
    counter_add(&recv->outbox.tally->received_bytes, connection->reading.input->length - length_before);
    if (goes_on)
        return true;
    /* TLS can end before its socket does. */
    connection->reading.is_at_end = !connection->tls;
    connection->reading.is_readable |= connection->tls != NULL;
    reading_stop(recv, connection);
    return false;
}

/* A connection keeps its place at the head of the queue until the bytes of one read are used up. */
static void serve(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (!reading->has_untaken && reading->is_readable && !reading->must_refuse && !refill(recv, connection))
        return;
    enum take_result result = front_ends_take(recv, connection);
    if (unlikely(reading->must_refuse) && result == TAKE_NEEDS_BYTES)
        result = front_ends_refuse_unfinished(recv, connection);
    reading->has_untaken = result == TAKE_PAUSED;
    if (result == TAKE_ENDS) {
        reading_stop(recv, connection);
    } else if (result == TAKE_NEEDS_BYTES) {
        /* An end that was read while requests were deferred brings no second event. */
        reading->is_readable |= reading->has_hung_up && !reading->has_deferred;
        if (!reading->is_readable || intake_unread(connection).length == 0)
            input_shrink(&recv->buffers, reading);
        reading_set_state(recv, connection, reading->is_readable ? READING_READY : READING_IDLE);
    } else if (recv->pause != READING_READY) {
        reading_set_state(recv, connection, recv->pause);
    }
}

/* When the node admits more or less than before, the connections with deferred frames get a turn. */
static void follow_admission(struct recv *recv)
{
    enum admission_level admission = atomic_load(&recv->pipeline->admission.level);
    if (unlikely(atomic_load(&recv->pipeline->admission.transaction_holds)))
        admission = MAX(admission, ADMIT_OPEN_WORK);
    if (likely(admission == recv->admission))
        return;
    recv->admission = admission;
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv->all, reading.in_all) {
        if (connection->reading.has_deferred && connection->reading.state == READING_IDLE) {
            connection->reading.is_readable = connection->reading.has_untaken = true;
            reading_set_state(recv, connection, READING_READY);
        }
    }
}

static void measure_rate(struct recv *recv)
{
    struct request_rate *rate = &recv->rate;
    uint64_t elapsed_ns = recv->block.worker->now_ns - counter_get(&rate->until_ns);
    if (likely(elapsed_ns < REQUEST_RATE_WINDOW_NS))
        return;
    uint64_t requests = counter_get(&recv->outbox.tally->requests);
    counter_set(&rate->per_second,
                (uint64_t)((double)(requests - rate->requests_before) * NS_PER_SECOND / (double)elapsed_ns));
    counter_set(&rate->until_ns, recv->block.worker->now_ns);
    rate->requests_before = requests;
}

static size_t recv_work(struct block *block, size_t limit)
{
    struct recv *recv = recv_of(block);
    follow_admission(recv);
    measure_rate(recv);
    recv->turn_left = limit;
    size_t served = 0;
    while (!TAILQ_EMPTY(&recv->ready) && recv->turn_left && recv->credits &&
           recv->admission != ADMIT_NOTHING && served < READS_FOR_A_TURN) {
        serve(recv, TAILQ_FIRST(&recv->ready));
        if (++served % READS_FOR_A_QUOTA_CHECK == 0 && worker_check_quota(block->worker))
            break;
    }
    block->awaits_quiet = recv->waiting_count > 0 || recv->credits == 0;
    if (recv->credits < RECV_CREDITS)
        block_set_timer(block, block->worker->now_ns + COLLECT_RECEIPTS_NS);
    return MAX(limit - recv->turn_left, served > 0);
}

static void on_receipt(struct recv *recv, const struct receipt *receipt)
{
    struct connection *connection = receipt->connection;
    input_release(&recv->buffers, receipt->input, receipt->input_references);
    recv->credits += receipt->credits;
    connection->reading.credits -= receipt->credits;
    connection->reading.answered += receipt->answered;
    if (connection->reading.state == READING_AWAITS_ANSWER)
        reading_set_state(recv, connection, READING_READY);
    else if (connection->reading.state == READING_ENDED)
        reading_close_if_answered(recv, connection);
}

void recv_forget(struct recv *recv, struct connection *connection)
{
    closing_forget(recv, connection);
    patrol_forget(recv, connection);
    blocked_clients_forget(recv, connection);
    tls_front_forget(recv, connection);
    reading_leave_state(recv, connection);
    TAILQ_REMOVE(&recv->all, connection, reading.in_all);
    atomic_fetch_sub(&recv->pipeline->shape->connection_counts[recv->block.index], 1);
}

static void welcome(struct recv *recv, struct connection *connection)
{
    counter_add(&recv->outbox.tally->connections, 1);
    if (log_shows(LOG_LEVEL_VERBOSE))
        log_verbose("connection %" PRIu64 " has come from %s", connection->id,
                    recv_name_peer(recv, connection).text);
    login_start_over(recv, connection);
    recv_adopt(&recv->block, connection);
}

static void on_connection_signal(struct recv *recv, enum signal_kind kind, struct connection *connection)
{
    struct poller *poller = recv->block.home->doorbell.poller;
    if (kind == SIGNAL_ADOPT) {
        welcome(recv, connection);
    } else if (kind == SIGNAL_SOCKET_FULL) {
        connection->reading.awaits_writable = true;
        poller->rearm(poller, connection->socket, &connection->reading.watcher);
    } else if (kind == SIGNAL_INPUT_IS_SHORT) {
        shortage_refuse_stalled(recv);
    } else if (kind == SIGNAL_DROPPED) {
        reading_report_writable(recv, connection);
        reading_stop(recv, connection);
    } else {
        require(kind == SIGNAL_CLOSED);
        closing_on_all_sent(recv, connection);
    }
}

static size_t recv_execute(struct block *block, const struct signal *signals, size_t count)
{
    if (unlikely(signals->kind == SIGNAL_CLIENT_LISTING)) {
        clients_on_listing(recv_of(block), ((const struct client_listing_signal *)signals)->listing);
        return 1;
    }
    if (signals->kind != SIGNAL_RECEIPT) {
        on_connection_signal(recv_of(block), signals->kind,
                             ((const struct connection_signal *)signals)->connection);
        return 1;
    }
    count = signal_run_length(signals, count);
    for (size_t i = 0; i < count; i++)
        on_receipt(recv_of(block), (const struct receipt *)&signals[i]);
    return count;
}

static void recv_on_timer(struct block *block)
{
    struct recv *recv = recv_of(block);
    while (!TAILQ_EMPTY(&recv->held))
        reading_set_state(recv, TAILQ_FIRST(&recv->held), READING_READY);
    closing_on_timer(recv);
    patrol_on_timer(recv);
    blocked_clients_on_timer(recv);
    tls_front_on_timer(recv);
}

static void recv_before_flush(struct block *block)
{
    outbox_seal(&recv_of(block)->outbox);
    write_gate_close(recv_of(block));
    monitoring_flush(recv_of(block));
}

void recv_adopt(struct block *block, struct connection *connection)
{
    struct recv *recv = recv_of(block);
    struct poller *poller = block->home->doorbell.poller;
    TAILQ_INSERT_TAIL(&recv->all, connection, reading.in_all);
    reading_enter_state(recv, connection,
                        connection->reading.state == READING_HELD ? READING_READY
                                                                  : connection->reading.state);
    connection->reading.watcher.on_ready = on_socket_ready;
    patrol_watch(recv, connection);
    blocked_clients_adopt(recv, connection);
    tls_front_adopt(recv, connection);
    if (!poller->watch(poller, connection->socket, &connection->reading.watcher))
        reading_stop(recv, connection);
}

struct connection *recv_take_connection(struct block *block)
{
    struct connection *connection = TAILQ_FIRST(&recv_of(block)->all);
    if (connection)
        recv_forget(recv_of(block), connection);
    return connection;
}

void recv_follow_settings(struct block *block)
{
    struct recv *recv = recv_of(block);
    recv->patrol.deadlines_due_ns = recv->patrol.slice_due_ns = 0;
    block_set_timer(block, 0);
}

void recv_follow_users(struct block *block)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &recv_of(block)->all, reading.in_all)
        login_follow_users(recv_of(block), connection);
}

void recv_stop_reading_all(struct block *block)
{
    struct recv *recv = recv_of(block);
    for (struct connection *connection = TAILQ_FIRST(&recv->all), *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, reading.in_all);
        connection->reading.must_not_linger = true;
        if (connection->reading.state == READING_LINGERING)
            closing_cut_off(recv, connection);
        else
            reading_stop(recv, connection);
    }
}

void recv_destroy_connection(struct pipeline *pipeline, struct recv *recv, struct connection *connection)
{
    if (connection->reading.front_end && connection->reading.front_end->close)
        connection->reading.front_end->close(pipeline, recv, connection);
    log_verbose("connection %" PRIu64 " is closed", connection->id);
    buffer_free(&connection->name);
    input_release(NULL, connection->reading.input, 1);
    places_give_back(&pipeline->admission, connection);
    tls_stream_destroy(connection->tls);
    if (connection->socket >= 0)
        pipeline->outside.network->close(pipeline->outside.network, connection->socket);
    free(connection);
}

struct peer_name recv_name_peer(const struct recv *recv, const struct connection *connection)
{
    struct network *network = recv->pipeline->outside.network;
    struct peer_name name;
    network->name_peer(network, connection->socket, name.text, sizeof name.text);
    return name;
}

bool recv_may_warn(struct recv *recv, enum recv_warning warning)
{
    if (recv->block.worker->now_ns < recv->next_warning_ns[warning])
        return false;
    recv->next_warning_ns[warning] = recv->block.worker->now_ns + WARNING_INTERVAL_NS;
    return true;
}

struct block *recv_create(struct pipeline *pipeline, unsigned id, unsigned index)
{
    static const struct block_class class = {.type = BLOCK_RECV,
                                             .execute = recv_execute,
                                             .work = recv_work,
                                             .on_timer = recv_on_timer,
                                             .before_flush = recv_before_flush};
    struct recv *recv = memory_need_aligned(sizeof *recv);
    block_init(&recv->block, &class, id, index);
    recv->pipeline = pipeline;
    recv->credits = RECV_CREDITS;
    recv->admission = ADMIT_NOTHING;
    recv->has_query = pipeline->shape->counts[BLOCK_QUERY] > 0;
    recv->gate.is_durable = pipeline_is_durable(pipeline);
    outbox_init(&recv->outbox, &recv->block, &pipeline->tallies);
    recv->stopwatch = (struct stopwatch){pipeline, .tally = recv->outbox.tally};
    input_pool_init(&recv->buffers, &pipeline->buffers.input);
    ticket_follower_init(&recv->send_follower, &pipeline->shape->send_tickets);
    TAILQ_INIT(&recv->all);
    TAILQ_INIT(&recv->ready);
    TAILQ_INIT(&recv->held);
    TAILQ_INIT(&recv->discarding);
    TAILQ_INIT(&recv->patrol.timed);
    TAILQ_INIT(&recv->handshakes.to_begin);
    TAILQ_INIT(&recv->handshakes.to_continue);
    TAILQ_INIT(&recv->handshakes.begun);
    return &recv->block;
}

void recv_destroy(struct block *block)
{
    require(TAILQ_EMPTY(&recv_of(block)->all));
    timer_heap_destroy(&recv_of(block)->block_timeouts);
    ticket_follower_destroy(&recv_of(block)->send_follower);
    input_pool_destroy(&recv_of(block)->buffers);
    block_destroy(block);
    free(recv_of(block));
}
