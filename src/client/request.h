/* The one way in which the library's calls reach the node: issue a request, and be called with its reply.
 * Only the thread that owns the connection. */
#pragma once

#include "base/bytes.h"

#include <baton/baton.h>

struct baton_request {
    uint8_t opcode;
    uint8_t flags; /* the transaction's are added */
    uint16_t partition_key_length;
    uint32_t table;
    baton_transaction *transaction; /* or NULL */
    struct bytes key;
    struct bytes value;
};

/* Copies the request into the connection's output. After BATON_OK the callback, which may be NULL, runs
 * exactly once. An error dooms the request's transaction. baton_await() turns this into a blocking call. */
int baton_request_issue(baton_connection *connection, const struct baton_request *request,
                        baton_callback *callback, void *context);

/* The same, but takes only the lengths of the key and value. The caller writes the two, one after the other,
 * at `*payload`, before its next call on the connection. */
int baton_request_issue_in_place(baton_connection *connection, const struct baton_request *request,
                                 baton_callback *callback, void *context, uint8_t **payload);

/* Issues a request and blocks for its reply, which is then baton_last_result(). */
int baton_request_call(baton_connection *connection, const struct baton_request *request);

/* For a request that is refused before it is issued: dooms `transaction`, if any. Returns `status`. */
int baton_request_refuse(baton_transaction *transaction, int status);

/* Issues a COMMIT or ROLLBACK. If it can't, it gives up the socket, so that the node frees the locks. */
int baton_request_end(baton_transaction *transaction, uint8_t opcode, baton_callback *callback,
                      void *context);
