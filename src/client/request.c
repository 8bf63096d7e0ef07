#include "client/request.h"

#include "client/connection.h"
#include "client/reconnect.h"

#include <stdlib.h>

static __attribute__((cold)) bool add_slots(baton_connection *connection)
{
    uint32_t first = connection->slot_count;
    if (first == connection->slot_capacity) {
        size_t capacity = MAX((size_t)first * 2, BATON_BLOCK_IDS);
        struct baton_slot *slots =
            capacity < BATON_SLOT_PENDING ? reallocarray(connection->slots, capacity, sizeof *slots) : NULL;
        if (!slots)
            return false;
        connection->slots = slots;
        connection->slot_capacity = (uint32_t)capacity;
    }

    uint32_t first_id = 0;
    if (!baton_socket_deal_ids(connection->socket, connection->mailbox, first, &first_id))
        return false;
    for (uint32_t i = BATON_BLOCK_IDS; i-- > 0;) {
        connection->slots[first + i] =
            (struct baton_slot){.id = first_id + i, .next_free = connection->free_slot};
        connection->free_slot = first + i;
    }
    connection->slot_count += BATON_BLOCK_IDS;
    return true;
}

/* Returns the id for the request. There is a free slot. */
static inline uint32_t take_slot(baton_connection *connection, baton_callback *callback, void *context)
{
    struct baton_slot *slot = &connection->slots[connection->free_slot];
    connection->newest_slot = connection->free_slot;
    connection->free_slot = slot->next_free;
    connection->pending++;
    slot->next_free = BATON_SLOT_PENDING;
    slot->callback = callback;
    slot->context = context;
    return slot->id;
}

int baton_request_refuse(baton_transaction *transaction, int status)
{
    if (transaction && transaction->refusal == BATON_OK &&
        !(transaction->ignores_errors && baton_status_class_of(status) == BATON_CLASS_PERMANENT))
        transaction->refusal = status;
    return status;
}

static inline int check(baton_connection *connection, const struct baton_request *request)
{
    if (unlikely(!connection || (request->transaction && request->transaction->connection != connection)))
        return BATON_BAD_CALL;
    if (unlikely(request->key.length > BATON_KEY_BYTES_MAX || request->value.length > BATON_VALUE_BYTES_MAX))
        return BATON_TOO_LARGE;
    return connection->redial ? baton_reconnect_admit(connection, request) : connection->state;
}

static inline uint8_t flags_in(const baton_transaction *transaction)
{
    return (transaction->has_begun ? 0 : BATON_WIRE_BEGIN) |
           (transaction->ignores_errors ? BATON_WIRE_IGNORE_ERROR : 0);
}

static inline int issue(baton_connection *connection, const struct baton_request *request,
                        baton_callback *callback, void *context, uint8_t **payload)
{
    baton_transaction *transaction = request->transaction;
    int status = check(connection, request);
    if (unlikely(status != BATON_OK))
        return baton_request_refuse(transaction, status);

    size_t length = sizeof(struct baton_wire_request) + request->key.length + request->value.length;
    uint8_t *frame = baton_queue_reserve(&connection->requests, length);
    if (unlikely(!frame || (connection->free_slot == BATON_NO_SLOT && !add_slots(connection))))
        return baton_request_refuse(transaction, BATON_CLIENT_OUT_OF_MEMORY);

    const struct baton_wire_request header = {
        .length = (uint32_t)length,
        .id = take_slot(connection, callback, context),
        .opcode = request->opcode,
        .flags = request->flags | (transaction ? flags_in(transaction) : 0),
        .partition_key_length = request->partition_key_length,
        .key_length = (uint32_t)request->key.length,
        .table = request->table,
        .transaction = transaction ? transaction->number : 0,
    };
    memcpy(frame, &header, sizeof header);
    if (unlikely(request->opcode == BATON_WIRE_ROLLBACK || request->opcode == BATON_WIRE_SCAN_CLOSE) &&
        !callback)
        baton_slot_forget(connection, connection->newest_slot);
    if (transaction)
        transaction->has_begun = true;
    connection->requests.end += length;
    connection->request_count++;
    *payload = frame + sizeof header;
    return BATON_OK;
}

int baton_request_issue_in_place(baton_connection *connection, const struct baton_request *request,
                                 baton_callback *callback, void *context, uint8_t **payload)
{
    return issue(connection, request, callback, context, payload);
}

int baton_request_issue(baton_connection *connection, const struct baton_request *request,
                        baton_callback *callback, void *context)
{
    if (unlikely((!request->key.data && request->key.length) ||
                 (!request->value.data && request->value.length)))
        return baton_request_refuse(request->transaction, BATON_BAD_CALL);
    uint8_t *payload = NULL;
    int status = issue(connection, request, callback, context, &payload);
    if (likely(status == BATON_OK))
        bytes_copy(bytes_copy(payload, request->key), request->value);
    return status;
}

int baton_request_call(baton_connection *connection, const struct baton_request *request)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    return baton_await(connection, baton_request_issue(connection, request, NULL, NULL));
}

int baton_request_end(baton_transaction *transaction, uint8_t opcode, baton_callback *callback, void *context)
{
    baton_connection *connection = transaction->connection;
    const struct baton_request request = {.opcode = opcode, .transaction = transaction};
    int status = baton_request_issue(connection, &request, callback, context);
    if (status == BATON_CLIENT_OUT_OF_MEMORY)
        baton_socket_abandon(connection->socket, "the client has no memory to end a transaction");
    return status;
}
