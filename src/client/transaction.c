/* Transaction handles. The node hears of a transaction with its first operation. */
#include "client/connection.h"
#include "client/reconnect.h"
#include "client/request.h"

#include <stdlib.h>

int baton_begin(baton_connection *connection, baton_transaction **transaction)
{
    if (!transaction)
        return BATON_BAD_CALL;
    *transaction = NULL;
    int status = connection ? baton_reconnect_if_idle(connection) : BATON_BAD_CALL;
    if (status != BATON_OK)
        return status;

    baton_transaction *begun = LIST_FIRST(&connection->spare_transactions);
    if (begun)
        LIST_REMOVE(begun, link);
    else
        begun = malloc(sizeof *begun);
    if (!begun)
        return BATON_CLIENT_OUT_OF_MEMORY;

    *begun = (baton_transaction){.connection = connection,
                                 .number = baton_socket_number_transaction(connection->socket)};
    LIST_INSERT_HEAD(&connection->open_transactions, begun, link);
    *transaction = begun;
    return BATON_OK;
}

static int end(baton_transaction *transaction, uint8_t opcode, baton_callback *callback, void *context)
{
    if (!transaction || !transaction->connection)
        return BATON_BAD_CALL;
    int status = baton_request_end(transaction, opcode, callback, context);
    LIST_REMOVE(transaction, link);
    LIST_INSERT_HEAD(&transaction->connection->spare_transactions, transaction, link);
    transaction->connection = NULL;
    return status;
}

int baton_commit(baton_transaction *transaction, baton_callback *callback, void *context)
{
    int refusal = transaction && transaction->connection ? transaction->refusal : BATON_OK;
    if (refusal == BATON_OK)
        return end(transaction, BATON_WIRE_COMMIT, callback, context);

    /* The node never saw the operation that failed, and would commit the others. */
    baton_connection *connection = transaction->connection;
    end(transaction, BATON_WIRE_ROLLBACK, NULL, NULL);
    baton_send(connection);
    return refusal;
}

int baton_rollback(baton_transaction *transaction, baton_callback *callback, void *context)
{
    return end(transaction, BATON_WIRE_ROLLBACK, callback, context);
}

void baton_ignore_errors(baton_transaction *transaction, int is_on)
{
    if (transaction)
        transaction->ignores_errors = is_on;
}
