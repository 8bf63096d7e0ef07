/* A logical connection: all that one thread needs to define operations and call them back, with no lock.
 *
 *   define -> requests -> (socket) -> mailbox -> replies -> callback
 *       `------------> slot: callback, context <-----'
 */
#pragma once

#include "client/socket.h"

#include <baton/value.h>

#define BATON_NO_SLOT UINT32_MAX
#define BATON_SLOT_PENDING (UINT32_MAX - 1)

struct baton_slot {
    baton_callback *callback;
    void *context;
    uint32_t id;        /* on the wire */
    uint32_t next_free; /* or BATON_SLOT_PENDING */
};

struct baton_transaction {
    baton_connection *connection;
    uint32_t number;
    bool has_begun; /* on the wire */
    bool ignores_errors;
    bool is_lost; /* with an earlier transport of the socket */
    int refusal;  /* of the first operation that could not be defined */
    LIST_ENTRY(baton_transaction) link;
};

struct baton_connection {
    int state;
    bool is_calling_back;
    struct baton_socket *socket; /* NULL if it never connected */
    struct baton_mailbox *mailbox;

    struct baton_queue requests; /* defined and not sent */
    size_t request_count;
    struct baton_queue replies; /* being called back */

    struct baton_slot *slots;
    uint32_t slot_count;
    uint32_t slot_capacity;
    uint32_t free_slot;
    uint32_t newest_slot; /* for baton_await(); none once a callback has run */
    size_t pending;

    LIST_HEAD(, baton_transaction) open_transactions, spare_transactions;

    /* For reconnect.c. */
    struct baton_redial *redial; /* NULL without `reconnect` */
    uint64_t reconnections;
    bool may_not_be_primary; /* the node has said that it is not, or has not answered in time */
    size_t forgotten;        /* the pending operations whose outcome nobody waits for */

    int (*should_stop)(void *context);
    void *should_stop_context;
    uint64_t stop_check_ns; /* when to ask it next */
    int timeout_ms;
    baton_result last_result;
    struct baton_queue last_data;
    char error[BATON_ERROR_BYTES];

    /* Why the latest value that did not fit its column was refused, for baton_await(). */
    int value_error_status;
    char value_error[BATON_NAME_BYTES_MAX + 128];
};

/* A connection with no socket, or NULL. */
baton_connection *baton_connection_create(int timeout_ms);

/* What baton_connect() does. The timeout is taken as it is. */
int baton_connection_open(baton_connection **connection, baton_options options, baton_transport_opener *open);

/* The same for just one node, and with no reconnection. */
int baton_connection_dial(baton_connection **connection, baton_options options, baton_transport_opener *open,
                          bool needs_primary);

/* Gives it a connected transport, which it closes, on failure too. It sends nothing. */
int baton_connection_adopt(baton_connection *connection, struct baton_transport transport);

/* Puts it out of use, unless it already is, and returns its state. */
int baton_connection_fail(baton_connection *connection, int status, const char *reason);

/* The same, but in place of any earlier failure. */
int baton_connection_fail_instead(baton_connection *connection, int status, const char *reason);

/* Nobody waits for the outcome of this pending operation, so it does not hold up a reconnection. */
void baton_slot_forget(baton_connection *connection, uint32_t slot);

/* For a caller whose own wait has timed out: forgets every pending operation, as baton_await() does one. */
void baton_connection_time_out_pending(baton_connection *connection);

/* Calls back every pending operation with BATON_CONNECTION_LOST. The connection has failed. */
void baton_connection_fail_pending(baton_connection *connection);

/* For a blocking call that fails in the client: sets the last error, which a plain return would not. */
static inline int baton_refuse_call(baton_connection *connection, int status)
{
    return baton_await(connection, status);
}

static inline bool baton_may_block(const baton_connection *connection)
{
    return connection && !connection->is_calling_back;
}
