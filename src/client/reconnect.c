#include "client/reconnect.h"

#include "client/connection.h"
#include "client/redial.h"

/* A transaction that has not tried any operation yet loses nothing. */
static void leave_transport(baton_connection *connection)
{
    baton_poll(connection, 0, 0);
    baton_queue_clear(&connection->requests);
    connection->request_count = 0;
    baton_transaction *transaction = NULL;
    LIST_FOREACH (transaction, &connection->open_transactions, link)
        transaction->is_lost = transaction->has_begun || transaction->refusal != BATON_OK;
}

static int renew_socket(baton_connection *connection)
{
    baton_connection *fresh = NULL;
    int status = baton_redial_open(connection->redial, connection->timeout_ms, &fresh);
    if (status == BATON_OK)
        baton_socket_renew(connection->socket, fresh->socket);
    else
        baton_connection_fail_instead(connection, status, baton_error(fresh));
    baton_close(fresh);
    return status;
}

static bool rejoin(baton_connection *connection)
{
    if (!baton_socket_rejoin(connection->socket, connection->mailbox, &connection->reconnections))
        return false;
    connection->state = BATON_OK;
    connection->error[0] = '\0';
    return true;
}

int baton_reconnect_if_idle(baton_connection *connection)
{
    if (!connection->redial || connection->is_calling_back || connection->pending > connection->forgotten)
        return connection->state;
    if (!baton_socket_has_cut_off(connection->socket, connection->mailbox)) {
        if (!connection->may_not_be_primary || !baton_redial_seeks_primary(connection->redial))
            return connection->state;
        baton_socket_abandon(connection->socket, "the node may no longer be the primary");
    }
    leave_transport(connection);
    connection->may_not_be_primary = false;
    /* Another connection of the socket may have dialled already. */
    if (!rejoin(connection) && renew_socket(connection) == BATON_OK)
        rejoin(connection);
    return connection->state;
}

int baton_reconnect(baton_connection *connection)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    if (connection->redial && connection->pending > 0 &&
        baton_socket_has_cut_off(connection->socket, connection->mailbox))
        baton_poll(connection, 0, 0);
    return baton_reconnect_if_idle(connection);
}

uint64_t baton_reconnections(const baton_connection *connection)
{
    return connection ? connection->reconnections : 0;
}

static bool may_dial_for(const struct baton_request *request)
{
    const baton_transaction *transaction = request->transaction;
    if (request->opcode == BATON_WIRE_SCAN_NEXT || request->opcode == BATON_WIRE_SCAN_CLOSE)
        return false;
    return !transaction || (!transaction->has_begun && transaction->refusal == BATON_OK &&
                            request->opcode != BATON_WIRE_ROLLBACK);
}

int baton_reconnect_admit(baton_connection *connection, const struct baton_request *request)
{
    if (request->transaction && request->transaction->is_lost)
        return BATON_CONNECTION_LOST;
    return may_dial_for(request) ? baton_reconnect_if_idle(connection) : connection->state;
}
