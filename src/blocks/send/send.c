#include "blocks/send/send.h"

#include <errno.h>

#include "base/log.h"
#include "base/memory.h"
#include "blocks/send/delivery.h"
#include "blocks/send/ordering.h"
#include "blocks/send/output.h"
#include "blocks/send/subscribers.h"
#include "net/tls_stream.h"

#define UNAUTHENTICATED_OUTPUT_BYTES (16 * KIB)
/* Gathering more than this saves nothing, and lets the bytes go cold. */
#define GATHERED_BYTES_MAX (256 * KIB)
/* A broadcast goes on gathering up to this much, since its bytes are spread over many sockets. */
#define PUSHED_BYTES_MAX (4 * MIB)

/* Writing to many subscribers takes long, and hardly longer for many messages than for one. So messages then
 * gather for twice as long as it took, while requests are served. One that comes after a quiet spell leaves
 * at once. */
#define PAUSE_NS_MAX (2 * NS_PER_MS)
#define PAUSED_BYTES_MAX (32 * KIB)
enum { SOCKETS_WORTH_A_PAUSE = 16 };

#define LEASE_POLL_NS NS_PER_MS
#define WARNING_INTERVAL_NS (10 * NS_PER_SECOND)

enum { PIECES_FOR_A_WRITE = 64 };

static struct send *send_of(struct block *block)
{
    return CONTAINER_OF(block, struct send, block);
}

static size_t backlog_of(const struct connection *connection)
{
    return connection->writing.output.bytes + connection->writing.early_bytes;
}

static void set_state(struct send *send, struct connection *connection, enum writing_state state)
{
    struct connection_writing *writing = &connection->writing;
    if (writing->state != WRITING_IDLE)
        TAILQ_REMOVE(&send->queues[writing->state], connection, writing.in_state);
    if (state == WRITING_DUE && TAILQ_EMPTY(&send->queues[WRITING_DUE]))
        send->gathering_since_ns = send->block.worker->now_ns;
    if (state != WRITING_IDLE)
        TAILQ_INSERT_TAIL(&send->queues[state], connection, writing.in_state);
    writing->state = state;
}

void send_free_output(struct connection *connection)
{
    output_consume(&connection->writing.output, connection->writing.output.bytes);
    ordering_drop_bytes(&connection->writing);
    free(connection->writing.early);
    connection->writing.early = NULL;
    connection->writing.early_capacity = 0;
}

/* Puts it in the queue that its output calls for, or tells recv that all is sent. Its socket must not be
 * full. It may be gone afterwards. */
static void update_state(struct send *send, struct connection *connection)
{
    const struct output *output = &connection->writing.output;
    if (output->bytes) {
        set_state(send, connection, output_is_held(output, send->durable_epoch) ? WRITING_HELD : WRITING_DUE);
        return;
    }
    set_state(send, connection, WRITING_IDLE);
    if (connection->writing.must_close) {
        send_free_output(connection);
        connection_post(&send->block, connection->recv, SIGNAL_CLOSED, connection);
    }
}

/* Throws away its unsent and future replies, and has recv end it. One whose socket is full stays
 * WRITING_BLOCKED until recv answers SIGNAL_SOCKET_FULL, since that answer must find it alive. */
static void discard_output(struct send *send, struct connection *connection)
{
    connection->writing.is_given_up = true;
    atomic_store(&connection->is_dropped, true);
    send->unsent_bytes -= backlog_of(connection);
    output_consume(&connection->writing.output, connection->writing.output.bytes);
    ordering_drop_bytes(&connection->writing);
    counter_set(&connection->writing.stuck_bytes, 0);
    connection_post(&send->block, connection->recv, SIGNAL_DROPPED, connection);
    if (connection->writing.state != WRITING_BLOCKED)
        update_state(send, connection);
}

/* For a client that is still there. With no `reason`, it is counted but not logged. */
OFF_PATH static void drop(struct send *send, struct connection *connection, const char *reason)
{
    if (reason)
        log_warning("closing connection %lu, with %zu bytes of replies unread: %s", connection->id,
                    backlog_of(connection), reason);
    counter_add(&send->tally->dropped_connections, 1);
    discard_output(send, connection);
}

/* Anyone who can reach the port can bring this about, and must not fill the log with it. */
OFF_PATH static void drop_unauthenticated(struct send *send, struct connection *connection)
{
    uint64_t now_ns = send->block.worker->now_ns;
    bool is_logged = now_ns >= send->next_warning_ns;
    if (is_logged)
        send->next_warning_ns = now_ns + WARNING_INTERVAL_NS;
    drop(send, connection, is_logged ? "it has not authenticated" : NULL);
}

static bool is_resting(const struct connection *connection)
{
    return connection->writing.state == WRITING_IDLE || connection->writing.state == WRITING_PAUSED;
}

/* False if that has cost the connection. */
static bool append(struct send *send, struct connection *connection, const struct reply *reply)
{
    struct connection_writing *writing = &connection->writing;
    size_t bytes_before = writing->output.bytes;
    bool is_appended = output_append(&writing->output, reply, send->durable_epoch);
    send->unsent_bytes += writing->output.bytes - bytes_before;
    send->gathered_bytes += reply->length;
    if (!is_appended)
        drop(send, connection, "there is no memory for them");
    return is_appended;
}

static void look_for_probed_reply(struct connection *connection)
{
    struct connection_writing *writing = &connection->writing;
    const struct latency_probe *probe = &connection->probe;
    if (!writing->probed_bytes && atomic_load_explicit(&probe->since_ns, memory_order_acquire) &&
        (int32_t)(writing->next_id - probe->until) >= 0)
        writing->probed_bytes = writing->output.bytes;
}

/* Ends the latency probe once its reply has left. It reads the clock, since the request may have come in this
 * same round. */
static void count_sent(struct send *send, struct connection *connection, size_t bytes)
{
    struct connection_writing *writing = &connection->writing;
    struct latency_probe *probe = &connection->probe;
    counter_add(&send->tally->sent_bytes, bytes);
    if (!writing->probed_bytes || (writing->probed_bytes -= MIN(writing->probed_bytes, bytes)) > 0)
        return;
    uint64_t since_ns = atomic_load_explicit(&probe->since_ns, memory_order_relaxed);
    latencies_add(&send->tally->request_latencies, worker_read_clock(send->block.worker) - since_ns,
                  probe->request_count);
    atomic_store_explicit(&probe->since_ns, 0, memory_order_release);
}

/* Returns how many requests it answers. */
static uint32_t deliver(struct send *send, struct connection *connection, const struct reply *reply)
{
    struct connection_writing *writing = &connection->writing;
    writing->next_id += reply->answered;
    writing->epoch = MAX(writing->epoch, reply->epoch);
    send->gathered_replies += reply->answered;
    if (reply->length && !connection_is_dropped(connection) && append(send, connection, reply) &&
        is_resting(connection))
        update_state(send, connection);
    look_for_probed_reply(connection);
    if (unlikely(reply->messages))
        broadcast_publish(&send->block, send->pipeline, reply->messages, writing->epoch);
    reply_chunk_release(reply->chunk);
    return reply->answered;
}

static uint32_t deliver_in_order(struct send *send, struct connection *connection, const struct reply *reply)
{
    struct connection_writing *writing = &connection->writing;
    if (connection->is_ordered && reply->id != writing->next_id) {
        ordering_keep(writing, reply);
        send->unsent_bytes += reply->length;
        return 0;
    }
    uint32_t answered = deliver(send, connection, reply);
    for (struct reply next; ordering_take_next(writing, &next);) {
        send->unsent_bytes -= next.length;
        answered += deliver(send, connection, &next);
    }
    return answered;
}

static void check_backlog(struct send *send, struct connection *connection)
{
    size_t backlog = backlog_of(connection);
    if (likely(backlog <= UNAUTHENTICATED_OUTPUT_BYTES))
        return;
    if (connection->writing.state == WRITING_BLOCKED)
        counter_set(&connection->writing.stuck_bytes, backlog);
    if (!connection_has_allowance(connection))
        drop_unauthenticated(send, connection);
    else if (backlog > send->pipeline->settings->client_output_limit)
        drop(send, connection, "that is past ClientOutputLimit");
}

static void update_state_after_push(struct send *send, struct connection *connection)
{
    if (send->block.worker->now_ns >= send->pause_end_ns ||
        connection->writing.output.bytes > PAUSED_BYTES_MAX) {
        send->pushed_sockets++;
        update_state(send, connection);
    } else if (connection->writing.state == WRITING_IDLE) {
        set_state(send, connection, WRITING_PAUSED);
    }
}

static void end_pause(struct send *send)
{
    for (struct connection *paused; (paused = TAILQ_FIRST(&send->queues[WRITING_PAUSED]));) {
        send->pushed_sockets++;
        update_state(send, paused);
    }
}

void send_push(struct send *send, struct connection *connection, const struct reply *push)
{
    if (connection_is_dropped(connection))
        return;
    if (push->is_lost)
        drop(send, connection, "there is no memory for a message");
    else if (append(send, connection, push) && is_resting(connection))
        update_state_after_push(send, connection);
    check_backlog(send, connection);
}

static void post_receipt(struct send *send, const struct reply *reply, uint32_t answered)
{
    struct receipt *receipt = send->receipt;
    if (!receipt || receipt->connection != reply->connection || receipt->input != reply->input) {
        receipt = send->receipt = block_post_quietly(&send->block, reply->connection->recv);
        *receipt =
            (struct receipt){.kind = SIGNAL_RECEIPT, .connection = reply->connection, .input = reply->input};
    }
    receipt->answered += answered;
    receipt->credits += reply->credits;
    receipt->input_references += reply->input_references;
}

void send_take_reply(struct send *send, struct reply reply)
{
    struct connection *connection = reply.connection;
    if (reply.chunk) {
        send->charged_bytes += reply.chunk->charged_bytes;
        reply.chunk->charged_bytes = 0;
    }
    if (unlikely(reply.is_lost) && !connection->writing.is_given_up)
        drop(send, connection, "a reply is past ClientOutputLimit, or has no room in ClientBufferMemory");
    if (unlikely(connection_is_dropped(connection))) {
        reply_chunk_release(reply.chunk);
        reply.chunk = NULL;
        reply.length = 0;
    }
    uint32_t answered = reply.answered ? deliver_in_order(send, connection, &reply) : 0;
    check_backlog(send, connection);
    post_receipt(send, &reply, answered);
}

static void on_epoch_durable(struct send *send)
{
    send->durable_epoch = atomic_load(&send->pipeline->durability.epochs.released);
    for (struct connection *connection = TAILQ_FIRST(&send->queues[WRITING_HELD]), *next; connection;
         connection = next) {
        next = TAILQ_NEXT(connection, writing.in_state);
        if (!output_is_held(&connection->writing.output, send->durable_epoch))
            set_state(send, connection, WRITING_DUE);
    }
    /* These replies have waited long enough, so they count as a full batch. They wait just one more round, in
     * which a thread that also runs log can hand the disk its next epoch, to be written while the sockets
     * are. */
    send->gathered_replies += send->pipeline->shape->send_signals;
    send->lets_next_epoch_go_first = !send->has_let_an_epoch_go_first;
}

static void on_connection_signal(struct send *send, const struct connection_signal *signal)
{
    struct connection *connection = signal->connection;
    if (signal->kind == SIGNAL_CLOSE) {
        connection->writing.must_close = true;
        subscribers_end_all(send, connection);
    }
    if (signal->kind == SIGNAL_SOCKET_WRITABLE)
        counter_set(&connection->writing.stuck_bytes, 0);
    if (signal->kind == SIGNAL_SOCKET_WRITABLE || is_resting(connection))
        update_state(send, connection);
}

/* No thread comes back to a send block by itself, so it asks for a turn for the signals that have waited. */
static size_t on_broadcasts(struct send *send, const struct signal *signals, size_t count)
{
    bool has_waiting_inputs = send->block.has_waiting_inputs;
    size_t done = 0;
    struct delivery delivery = {.send = send};
    for (; done < count && signals[done].kind == SIGNAL_BROADCAST && !send->block.worker->is_overdue &&
           ticket_take_turn(&send->block, &send->served_ticket, (const struct ticket_signal *)&signals[done]);
         done++)
        delivery_add(&delivery, (const struct broadcast_signal *)&signals[done]);
    delivery_end(&delivery);
    if (done && has_waiting_inputs)
        block_wake(&send->block, &send->block);
    return done;
}

static size_t send_execute(struct block *block, const struct signal *signals, size_t count)
{
    struct send *send = send_of(block);
    const void *signal = signals;
    switch (signals->kind) {
    case SIGNAL_REPLY:
        count = signal_run_length(signals, count);
        for (size_t i = 0; i < count; i++)
            send_take_reply(send, *(const struct reply *)&signals[i]);
        return count;
    case SIGNAL_EPOCH_DURABLE:
        on_epoch_durable(send);
        break;
    case SIGNAL_BROADCAST:
        return on_broadcasts(send, signals, count);
    case SIGNAL_AWAIT_TICKET:
        return ((const struct ticket_signal *)signal)->ticket <= send->served_ticket;
    case SIGNAL_SUBSCRIPTION:
        subscribers_on_request(send, signal);
        break;
    case SIGNAL_CLOSE:
    case SIGNAL_SOCKET_WRITABLE:
        on_connection_signal(send, signal);
        break;
    default:
        fail_fast("send got the signal %s", signal_name(signals->kind));
    }
    return 1;
}

/* Without its leases, a primary can't know that no other node has taken over, and answered differently. The
 * clock is read after the reply was made, so a pause at any point does no harm. */
NOT_INLINED static bool awaits_lease(struct send *send, struct connection *connection)
{
    if (membership_has_lease(send->pipeline->membership))
        return false;
    set_state(send, connection, WRITING_PAUSED);
    send->pause_end_ns = send->block.worker->now_ns + LEASE_POLL_NS;
    return true;
}

static void write_socket(struct send *send, struct connection *connection)
{
    if (unlikely(atomic_load_explicit(&connection->needs_lease, memory_order_relaxed)) &&
        awaits_lease(send, connection))
        return;
    struct iovec pieces[PIECES_FOR_A_WRITE];
    size_t count = output_gather(&connection->writing.output, send->durable_epoch, pieces, COUNT_OF(pieces));
    size_t offered = 0;
    for (size_t i = 0; i < count; i++)
        offered += pieces[i].iov_len;

    struct network *network = send->pipeline->outside.network;
    ssize_t sent;
    if (unlikely(connection->tls)) {
        sent = tls_stream_send(connection->tls, pieces, count);
        offered = MIN(offered, TLS_SEND_BYTES_MAX);
    } else {
        sent = network->send(network, connection->socket, pieces, count);
    }
    counter_add(&send->block.worker->counters.syscalls, 1);
    counter_add(&send->block.worker->counters.sends, 1);
    if (sent < 0 && sent != -EAGAIN) {
        discard_output(send, connection);
        return;
    }
    output_consume(&connection->writing.output, (size_t)MAX(sent, 0));
    send->unsent_bytes -= (size_t)MAX(sent, 0);
    count_sent(send, connection, (size_t)MAX(sent, 0));
    if (sent == (ssize_t)offered) {
        update_state(send, connection);
        return;
    }
    set_state(send, connection, WRITING_BLOCKED);
    counter_set(&connection->writing.stuck_bytes, backlog_of(connection));
    connection_post(&send->block, connection->recv, SIGNAL_SOCKET_FULL, connection);
}

/* Writes each socket that is due, once. One that has more to write goes to the end of the queue, for the next
 * time. With `may_leave_newest`, the last to become due waits too: a batch seldom ends where a connection's
 * requests do, and the rest of its replies would cost a second write. */
static void write_sockets(struct send *send, bool may_leave_newest)
{
    struct connection_queue *due = &send->queues[WRITING_DUE];
    const struct connection *last = TAILQ_LAST(due, connection_queue);
    if (may_leave_newest && last != TAILQ_FIRST(due))
        last = TAILQ_PREV(last, connection_queue, writing.in_state);
    struct worker *worker = send->block.worker;
    uint64_t started_ns =
        unlikely(send->pushed_sockets >= SOCKETS_WORTH_A_PAUSE) ? worker_read_clock(worker) : 0;
    for (bool is_last = false; !is_last;) {
        struct connection *connection = TAILQ_FIRST(due);
        is_last = connection == last;
        write_socket(send, connection);
    }
    /* A pause that grew longer might never end. */
    if (unlikely(started_ns) && TAILQ_EMPTY(&send->queues[WRITING_PAUSED])) {
        uint64_t ended_ns = worker_read_clock(worker);
        send->pause_end_ns = ended_ns + MIN(2 * (ended_ns - started_ns), PAUSE_NS_MAX);
    }
    send->gathered_replies = send->gathered_bytes = send->pushed_sockets = 0;
    send->has_let_an_epoch_go_first = false;
    send->written_ns = send->gathering_since_ns = send->block.worker->now_ns;
}

static uint64_t write_if_due(struct send *send, bool is_idle)
{
    const struct block *block = &send->block;
    if (TAILQ_EMPTY(&send->queues[WRITING_DUE]))
        return CLOCK_NEVER;
    uint64_t now_ns = block->worker->now_ns;
    bool has_plenty = send->gathered_bytes >= GATHERED_BYTES_MAX;

    /* MaxSendDelay spaces the writes, so it holds a reply back only under load. */
    uint64_t delay_ns = send->pipeline->settings->max_send_delay_us * NS_PER_US;
    if (delay_ns && now_ns < send->written_ns + delay_ns && !has_plenty && !block->worker->crew->is_settling)
        return send->written_ns + delay_ns;

    if (unlikely(send->lets_next_epoch_go_first)) {
        send->lets_next_epoch_go_first = false;
        send->has_let_an_epoch_go_first = true;
        if (!is_idle)
            return now_ns;
    }
    bool is_urgent = is_idle || has_plenty || now_ns > send->gathering_since_ns + TIME_QUOTA_NS;
    if (is_urgent || send->gathered_replies >= send->pipeline->shape->send_signals)
        write_sockets(send, !is_urgent);
    return TAILQ_EMPTY(&send->queues[WRITING_DUE]) ? CLOCK_NEVER : now_ns;
}

static uint64_t send_transmit(struct block *block, bool is_idle)
{
    struct send *send = send_of(block);
    const struct connection_queue *paused = &send->queues[WRITING_PAUSED];
    if (unlikely(!TAILQ_EMPTY(paused)) &&
        (block->worker->now_ns >= send->pause_end_ns || block->worker->crew->is_settling))
        end_pause(send);
    uint64_t next_ns = write_if_due(send, is_idle);
    return likely(TAILQ_EMPTY(paused)) ? next_ns : MIN(next_ns, send->pause_end_ns);
}

static void charge_quota(struct send *send)
{
    if (send->unsent_bytes == send->charged_bytes)
        return;
    quota_force(&send->pipeline->buffers.output, send->unsent_bytes - send->charged_bytes);
    send->charged_bytes = send->unsent_bytes;
}

static struct connection *largest_backlog(struct send *send)
{
    struct connection *largest = NULL, *connection;
    for (int state = WRITING_IDLE + 1; state < WRITING_STATE_COUNT; state++)
        TAILQ_FOREACH (connection, &send->queues[state], writing.in_state)
            if (backlog_of(connection) > (largest ? backlog_of(largest) : REPLY_BLAMELESS_BYTES))
                largest = connection;
    return largest;
}

/* A block that holds less than its even share leaves the choice of a victim to the others. */
static bool must_make_room(const struct send *send)
{
    const struct quota *quota = &send->pipeline->buffers.output;
    return quota_used(quota) > quota->limit &&
           send->unsent_bytes > quota->limit / send->pipeline->shape->counts[BLOCK_SEND];
}

static void write_all_now(struct send *send)
{
    end_pause(send);
    if (!TAILQ_EMPTY(&send->queues[WRITING_DUE]))
        write_sockets(send, false);
    charge_quota(send);
}

/* All sockets are written first, so that no client is closed for replies that it had no chance to read. */
OFF_PATH static void make_room(struct send *send)
{
    write_all_now(send);
    for (struct connection *largest; must_make_room(send) && (largest = largest_backlog(send));
         charge_quota(send))
        drop(send, largest, "all clients together are past their share of ClientBufferMemory");
}

static void keep_within_quota(struct send *send)
{
    charge_quota(send);
    if (unlikely(must_make_room(send)))
        make_room(send);
}

void send_limit_backlog(struct send *send)
{
    if (send->gathered_bytes < PUSHED_BYTES_MAX)
        return;
    write_all_now(send);
    keep_within_quota(send);
}

static void send_before_flush(struct block *block)
{
    send_of(block)->receipt = NULL;
    keep_within_quota(send_of(block));
}

void send_give_up_connection(struct block *block, struct connection *connection)
{
    struct send *send = send_of(block);
    if (connection->writing.state != WRITING_IDLE)
        TAILQ_REMOVE(&send->queues[connection->writing.state], connection, writing.in_state);
    send->unsent_bytes -= backlog_of(connection);
    charge_quota(send);
    subscribers_give_up(send, connection);
}

void send_adopt(struct block *block, struct connection *connection)
{
    struct send *send = send_of(block);
    if (connection->writing.state != WRITING_IDLE)
        TAILQ_INSERT_TAIL(&send->queues[connection->writing.state], connection, writing.in_state);
    /* No signal tells that a lease is back. */
    block->is_pending |= connection->writing.state == WRITING_PAUSED;
    send->unsent_bytes += backlog_of(connection);
    charge_quota(send);
    subscribers_adopt(send, connection);
}

struct block *send_create(struct pipeline *pipeline, unsigned id, unsigned index)
{
    static const struct block_class class = {.type = BLOCK_SEND,
                                             .execute = send_execute,
                                             .before_flush = send_before_flush,
                                             .transmit = send_transmit};
    struct send *send = memory_need_aligned(sizeof *send);
    block_init(&send->block, &class, id, index);
    send->pipeline = pipeline;
    send->tally = tallies_of_block(&pipeline->tallies, id);
    send->topics = &pipeline->shape->topics.tables[index];
    send->durable_epoch = atomic_load(&pipeline->durability.epochs.released);
    for (int state = 0; state < WRITING_STATE_COUNT; state++)
        TAILQ_INIT(&send->queues[state]);
    return &send->block;
}

void send_destroy(struct block *block)
{
    require(send_of(block)->unsent_bytes == 0);
    block_destroy(block);
    free(send_of(block));
}
