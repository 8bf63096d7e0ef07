#include "client/connection.h"

#include "client/addresses.h"
#include "client/deadline.h"
#include "client/redial.h"
#include "client/request.h"

#include <stdio.h>
#include <stdlib.h>

const char *baton_version(void)
{
    return BATON_VERSION;
}

baton_connection *baton_connection_create(int timeout_ms)
{
    baton_connection *connection = malloc(sizeof *connection);
    if (connection)
        *connection = (baton_connection){.free_slot = BATON_NO_SLOT,
                                         .newest_slot = BATON_NO_SLOT,
                                         .timeout_ms = timeout_ms,
                                         .last_result = {.data = ""}};
    return connection;
}

int baton_connection_fail(baton_connection *connection, int status, const char *reason)
{
    if (connection->state == BATON_OK) {
        connection->state = status;
        snprintf(connection->error, sizeof connection->error, "%s",
                 reason ? reason : baton_status_text(status));
    }
    return connection->state;
}

int baton_connection_fail_instead(baton_connection *connection, int status, const char *reason)
{
    connection->state = BATON_OK;
    return baton_connection_fail(connection, status, reason);
}

int baton_connection_adopt(baton_connection *connection, struct baton_transport transport)
{
    connection->socket = baton_socket_create(transport, connection, &connection->mailbox);
    if (connection->socket)
        return BATON_OK;
    baton_transport_close(&transport);
    return baton_connection_fail(connection, BATON_CLIENT_OUT_OF_MEMORY, NULL);
}

static int greet(baton_connection *connection, const baton_options *options, bool needs_primary,
                 uint64_t deadline_ns)
{
    struct baton_wire_preamble preamble = {.version = BATON_WIRE_VERSION};
    memcpy(preamble.magic, BATON_WIRE_MAGIC, sizeof preamble.magic);
    if (!baton_queue_append(&connection->requests, bytes_of(&preamble, sizeof preamble)))
        return baton_connection_fail(connection, BATON_CLIENT_OUT_OF_MEMORY, NULL);

    int timeout_ms = connection->timeout_ms;
    connection->timeout_ms = deadline_left_ms(deadline_ns);
    const struct baton_request hello = {.opcode = BATON_WIRE_HELLO,
                                        .flags = (options->is_operator ? BATON_WIRE_OPERATOR : 0) |
                                                 (needs_primary ? BATON_WIRE_PRIMARY_ONLY : 0) |
                                                 (options->for_tables ? BATON_WIRE_FOR_TABLES : 0) |
                                                 (options->describe_shards ? BATON_WIRE_DESCRIBE_SHARDS : 0),
                                        .key = bytes_of_string(options->user),
                                        .value = bytes_of_string(options->password)};
    int status = baton_request_call(connection, &hello);
    connection->timeout_ms = timeout_ms;

    if (status == BATON_OK)
        return BATON_OK;

    baton_socket_abandon(connection->socket, "the greeting failed");
    int farewell = baton_socket_farewell(connection->socket);
    connection->state = status;
    if (farewell != BATON_OK)
        baton_connection_fail_instead(connection, farewell, NULL);

    /* In TLS 1.3, the node refuses a client's certificate only after the client has finished its part. */
    const char *fault = baton_socket_tls_fault(connection->socket);
    if (fault) {
        connection->state = BATON_TLS_FAILED;
        snprintf(connection->error, sizeof connection->error, "%s: %s", baton_status_text(BATON_TLS_FAILED),
                 fault);
    }
    return connection->state;
}

int baton_connection_dial(baton_connection **connection, baton_options options, baton_transport_opener *open,
                          bool needs_primary)
{
    baton_connection *opened = *connection = baton_connection_create(options.timeout_ms);
    if (!opened)
        return BATON_CLIENT_OUT_OF_MEMORY;
    opened->should_stop = options.should_stop;
    opened->should_stop_context = options.should_stop_context;
    options.host = options.host ? options.host : "127.0.0.1";
    options.port = options.port ? options.port : BATON_DEFAULT_PORT;
    options.user = options.user ? options.user : "";
    options.password = options.password ? options.password : "";
    if (options.port < 0 || options.port > UINT16_MAX)
        return baton_connection_fail(opened, BATON_BAD_CALL, "a port is a number from 1 to 65535");
    if (strlen(options.user) > BATON_USER_BYTES_MAX)
        return baton_connection_fail(opened, BATON_ACCESS_DENIED,
                                     "the user's name is longer than any node's");
    if (strlen(options.password) > BATON_PASSWORD_BYTES_MAX)
        return baton_connection_fail(opened, BATON_ACCESS_DENIED, "the password is longer than any node's");

    uint64_t deadline_ns = deadline_after(options.timeout_ms);
    char reason[BATON_ERROR_BYTES];
    struct baton_transport transport;
    int status = open(&transport, &options, deadline_ns, reason);
    if (status != BATON_OK)
        return baton_connection_fail(opened, status, reason);
    status = baton_connection_adopt(opened, transport);
    return status == BATON_OK ? greet(opened, &options, needs_primary, deadline_ns) : status;
}

int baton_connection_open(baton_connection **connection, baton_options options, baton_transport_opener *open)
{
    if (!connection)
        return BATON_BAD_CALL;
    int status = baton_addresses_open(connection, options, open);
    if (status != BATON_OK || !options.reconnect)
        return status;
    baton_connection *opened = *connection;
    /* Only a sharded node answers a greeting with a text. */
    bool seeks_primary =
        baton_addresses_are_several(options.host) || (options.for_tables && opened->last_result.length > 0);
    opened->redial = baton_redial_create(&options, open, seeks_primary);
    return opened->redial ? BATON_OK : baton_connection_fail(opened, BATON_CLIENT_OUT_OF_MEMORY, NULL);
}

int baton_connect(baton_connection **connection, const char *host, int port, const char *password,
                  int timeout_ms)
{
    baton_options options = {.host = host, .port = port, .password = password, .timeout_ms = timeout_ms};
    return baton_connection_open(connection, options, baton_transport_open_plain);
}

int baton_connect_as_operator(baton_connection **connection, const char *host, int port, const char *password,
                              int timeout_ms)
{
    baton_options options = {
        .host = host, .port = port, .password = password, .timeout_ms = timeout_ms, .is_operator = true};
    return baton_connection_open(connection, options, baton_transport_open_plain);
}

int baton_share(baton_connection **connection, baton_connection *existing)
{
    if (!connection)
        return BATON_BAD_CALL;
    *connection = NULL;
    if (baton_state(existing) != BATON_OK && !(existing && existing->redial))
        return baton_state(existing);

    baton_connection *opened = baton_connection_create(existing->timeout_ms);
    if (!opened)
        return BATON_CLIENT_OUT_OF_MEMORY;
    opened->should_stop = existing->should_stop;
    opened->should_stop_context = existing->should_stop_context;
    opened->socket = existing->socket;
    opened->mailbox = baton_socket_attach(existing->socket, opened);
    if (!opened->mailbox) {
        free(opened);
        return BATON_CLIENT_OUT_OF_MEMORY;
    }
    if (existing->redial) {
        opened->redial = baton_redial_share(existing->redial);
        baton_socket_rejoin(opened->socket, opened->mailbox, &opened->reconnections);
    }
    *connection = opened;
    return BATON_OK;
}

static void free_transactions(baton_transaction *next)
{
    while (next) {
        baton_transaction *transaction = next;
        next = LIST_NEXT(transaction, link);
        free(transaction);
    }
}

/* The socket may live on with other connections, so the node must be told. The handles stay valid, since the
 * callbacks that the close runs may still end them. */
static void roll_back_open_transactions(baton_connection *connection)
{
    baton_transaction *transaction = NULL;
    LIST_FOREACH (transaction, &connection->open_transactions, link)
        baton_request_end(transaction, BATON_WIRE_ROLLBACK, NULL, NULL);
    baton_send(connection);
}

int baton_close(baton_connection *connection)
{
    if (!connection)
        return BATON_OK;
    if (connection->is_calling_back)
        return BATON_BAD_CALL;

    roll_back_open_transactions(connection);
    baton_connection_fail(connection, BATON_CONNECTION_LOST, "the connection was closed");
    baton_connection_fail_pending(connection);
    if (connection->socket)
        baton_socket_detach(connection->socket, connection->mailbox);

    baton_redial_release(connection->redial);
    free_transactions(LIST_FIRST(&connection->open_transactions));
    free_transactions(LIST_FIRST(&connection->spare_transactions));
    baton_queue_free(&connection->requests);
    baton_queue_free(&connection->replies);
    baton_queue_free(&connection->last_data);
    free(connection->slots);
    free(connection);
    return BATON_OK;
}

int baton_state(const baton_connection *connection)
{
    return connection ? connection->state : BATON_BAD_CALL;
}

const char *baton_error(const baton_connection *connection)
{
    return connection ? connection->error : baton_status_text(BATON_CLIENT_OUT_OF_MEMORY);
}

void baton_set_timeout(baton_connection *connection, int timeout_ms)
{
    if (connection)
        connection->timeout_ms = timeout_ms;
}

size_t baton_pending(const baton_connection *connection)
{
    return connection ? connection->pending : 0;
}

void baton_forget(baton_connection *connection, const void *context)
{
    for (uint32_t i = 0; connection && connection->pending > 0 && i < connection->slot_count; i++)
        if (connection->slots[i].next_free == BATON_SLOT_PENDING && connection->slots[i].context == context)
            baton_slot_forget(connection, i);
}

int baton_descriptor(const baton_connection *connection)
{
    return connection && connection->socket ? baton_socket_descriptor(connection->socket) : -1;
}

short baton_events(const baton_connection *connection)
{
    if (!connection || !connection->socket)
        return 0;
    return baton_socket_events(connection->socket);
}
