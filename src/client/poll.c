/* Sending what is defined, and turning replies into callbacks. */
#include "client/connection.h"
#include "client/deadline.h"
#include "client/dial.h"

static int notice_loss(baton_connection *connection)
{
    char reason[BATON_LOSS_BYTES];
    baton_socket_loss(connection->socket, reason);
    return baton_connection_fail(connection, BATON_CONNECTION_LOST, reason);
}

int baton_send(baton_connection *connection)
{
    if (baton_state(connection) != BATON_OK)
        return baton_state(connection);
    size_t count = connection->request_count;
    connection->request_count = 0;
    if (count > 0 &&
        !baton_socket_send(connection->socket, connection->mailbox, &connection->requests, count))
        return notice_loss(connection);
    return BATON_OK;
}

/* The slot is freed first, so that an operation which the callback defines finds it still in the cache. */
static inline void complete(baton_connection *connection, uint32_t index, const baton_result *result)
{
    struct baton_slot *slot = &connection->slots[index];
    slot->next_free = connection->free_slot;
    connection->free_slot = index;
    connection->newest_slot = BATON_NO_SLOT;
    connection->pending--;
    if (slot->callback)
        slot->callback(result, slot->context);
}

void baton_connection_fail_pending(baton_connection *connection)
{
    const baton_result lost = {BATON_CONNECTION_LOST, connection->error, strlen(connection->error)};
    connection->is_calling_back = true;
    for (uint32_t i = 0; connection->pending > 0; i++)
        if (connection->slots[i].next_free == BATON_SLOT_PENDING)
            complete(connection, i, &lost);
    connection->is_calling_back = false;
}

/* Adds to `*completed`. False at a reply to nothing that is pending. */
static bool call_back(baton_connection *connection, size_t *completed)
{
    struct baton_wire_reply header;
    size_t length = baton_queue_length(&connection->replies);
    for (size_t offset = 0; offset < length; offset += header.length) {
        const uint8_t *frame = baton_queue_front(&connection->replies) + offset;
        memcpy(&header, frame, sizeof header);
        if (unlikely(connection->slots[header.id].next_free != BATON_SLOT_PENDING))
            return false;
        const baton_result result = {header.status, frame + sizeof header, header.length - sizeof header};
        connection->may_not_be_primary |= header.status == BATON_NOT_PRIMARY;
        complete(connection, header.id, &result);
        ++*completed;
    }
    return true;
}

/* Runs the callbacks that are due, sends what they defined, and returns how many ran. */
static size_t deliver(baton_connection *connection)
{
    size_t completed = 0;
    bool is_alive = baton_socket_collect(connection->socket, connection->mailbox, &connection->replies);
    connection->is_calling_back = true;
    if (!call_back(connection, &completed)) {
        baton_socket_abandon(connection->socket, "the node answered a request that is not pending");
        is_alive = false;
    }
    connection->is_calling_back = false;
    baton_queue_clear(&connection->replies);

    if (is_alive) {
        baton_send(connection);
    } else {
        notice_loss(connection);
        baton_connection_fail_pending(connection);
    }
    return completed;
}

static int check_may_poll(const baton_connection *connection)
{
    if (!connection || connection->is_calling_back)
        return BATON_BAD_CALL;
    return connection->socket ? BATON_OK : connection->state;
}

/* By the clock, so that work which consists of many short waits can be stopped too. */
static bool is_told_to_stop(baton_connection *connection)
{
    if (!deadline_passed(connection->stop_check_ns))
        return false;
    connection->stop_check_ns = deadline_after(BATON_STOP_CHECK_MS);
    return connection->should_stop(connection->should_stop_context);
}

int baton_poll(baton_connection *connection, size_t minimum, int timeout_ms)
{
    int status = check_may_poll(connection);
    if (status != BATON_OK)
        return status;
    uint64_t deadline_ns = minimum == 0 ? DEADLINE_PAST : deadline_after(timeout_ms);
    baton_send(connection);

    size_t completed = 0;
    for (;;) {
        uint64_t wake_ns = connection->pending > 0 ? deadline_ns : DEADLINE_PAST;
        if (connection->should_stop && wake_ns != DEADLINE_PAST) {
            if (is_told_to_stop(connection))
                return BATON_TIMED_OUT;
            wake_ns = MIN(wake_ns, connection->stop_check_ns);
        }
        baton_socket_wait(connection->socket, connection->mailbox, wake_ns);
        completed += deliver(connection);
        /* A loss that a send noticed leaves replies in the mailbox, and one more round delivers them. */
        if (connection->state != BATON_OK && connection->pending > 0)
            continue;
        if (connection->pending == 0 || completed >= minimum)
            return connection->state;
        if (deadline_passed(deadline_ns))
            return BATON_TIMED_OUT;
    }
}

int baton_process(baton_connection *connection)
{
    int status = check_may_poll(connection);
    if (status != BATON_OK)
        return status;
    struct baton_socket *socket = connection->socket;
    baton_send(connection);
    baton_socket_exchange(socket);
    for (baton_connection *ready = NULL; (ready = baton_socket_next_ready(socket));)
        if (!ready->is_calling_back)
            deliver(ready);
    return baton_socket_is_lost(socket) ? BATON_CONNECTION_LOST : BATON_OK;
}
