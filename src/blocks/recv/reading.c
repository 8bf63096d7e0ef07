#include "blocks/recv/reading.h"

#include "blocks/recv/blocked_clients.h"
#include "blocks/recv/closing.h"
#include "blocks/recv/intake.h"
#include "blocks/recv/subscribing.h"

#define RETRY_HELD_NS NS_PER_MS

static bool needs_receipt(enum reading_state state)
{
    return state == READING_AWAITS_ANSWER || state == READING_ENDED;
}

static struct connection_queue *queue_for(struct recv *recv, enum reading_state state)
{
    if (state == READING_READY)
        return &recv->ready;
    if (likely(state < READING_HELD || state >= READING_ENDED))
        return NULL;
    if (state == READING_HELD)
        return &recv->held;
    return state == READING_BEGINS_TLS ? &recv->handshakes.to_begin : &recv->handshakes.to_continue;
}

void reading_enter_state(struct recv *recv, struct connection *connection, enum reading_state state)
{
    connection->reading.state = state;
    recv->waiting_count += needs_receipt(state);
    if (queue_for(recv, state))
        TAILQ_INSERT_TAIL(queue_for(recv, state), connection, reading.in_queue);
    if (state == READING_HELD)
        block_set_timer(&recv->block, recv->block.worker->now_ns + RETRY_HELD_NS);
}

void reading_leave_state(struct recv *recv, struct connection *connection)
{
    recv->waiting_count -= needs_receipt(connection->reading.state);
    if (queue_for(recv, connection->reading.state))
        TAILQ_REMOVE(queue_for(recv, connection->reading.state), connection, reading.in_queue);
}

void reading_set_state(struct recv *recv, struct connection *connection, enum reading_state state)
{
    reading_leave_state(recv, connection);
    reading_enter_state(recv, connection, state);
}

void reading_report_writable(struct recv *recv, struct connection *connection)
{
    if (connection->reading.awaits_writable)
        connection_post(&recv->block, connection->send, SIGNAL_SOCKET_WRITABLE, connection);
    connection->reading.awaits_writable = false;
}

void reading_close_if_answered(struct recv *recv, struct connection *connection)
{
    if (intake_in_flight(connection) > 0 || connection->reading.credits > 0)
        return;
    reading_set_state(recv, connection, READING_CLOSING);
    if (unlikely(connection_count_subscriptions(connection) || connection_is_monitor(connection)))
        subscribing_follow_messages(recv);
    connection_post(&recv->block, connection->send, SIGNAL_CLOSE, connection);
}

void reading_stop(struct recv *recv, struct connection *connection)
{
    struct connection_reading *reading = &connection->reading;
    if (reading->state >= READING_ENDED)
        return;
    input_release(&recv->buffers, reading->input, 1);
    reading->input = NULL;
    blocked_clients_end(recv, connection, reading->has_hung_up ? BLOCKING_TIMES_OUT : BLOCKING_ENDS_SILENTLY);
    if (reading->has_work_in_tc)
        intake_issue_client_gone(recv, connection);
    reading_set_state(recv, connection, READING_ENDED);
    reading->since_ns = recv->block.worker->now_ns;
    if (reading->is_readable)
        closing_note_input(recv, connection);
    reading_close_if_answered(recv, connection);
}
