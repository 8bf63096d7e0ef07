/* The operations on the kv table and on the node, as requests. */
#include "client/request.h"

enum { RESPONSIVENESS_MAX = UINT8_MAX }; /* what the wire can carry; the node knows the real range */

int baton_read(baton_connection *connection, baton_transaction *transaction, const void *key,
               size_t key_length, enum baton_lock lock, baton_callback *callback, void *context)
{
    if (lock != BATON_COMMITTED && lock != BATON_SHARED && lock != BATON_EXCLUSIVE)
        return baton_request_refuse(transaction, BATON_BAD_CALL);
    const struct baton_request request = {
        .opcode = BATON_WIRE_READ, .flags = lock, .transaction = transaction, .key = {key, key_length}};
    return baton_request_issue(connection, &request, callback, context);
}

static int change(uint8_t opcode, baton_connection *connection, baton_transaction *transaction,
                  struct bytes key, struct bytes value, baton_callback *callback, void *context)
{
    const struct baton_request request = {
        .opcode = opcode, .transaction = transaction, .key = key, .value = value};
    return baton_request_issue(connection, &request, callback, context);
}

int baton_insert(baton_connection *connection, baton_transaction *transaction, const void *key,
                 size_t key_length, const void *value, size_t value_length, baton_callback *callback,
                 void *context)
{
    return change(BATON_WIRE_INSERT, connection, transaction, bytes_of(key, key_length),
                  bytes_of(value, value_length), callback, context);
}

int baton_update(baton_connection *connection, baton_transaction *transaction, const void *key,
                 size_t key_length, const void *value, size_t value_length, baton_callback *callback,
                 void *context)
{
    return change(BATON_WIRE_UPDATE, connection, transaction, bytes_of(key, key_length),
                  bytes_of(value, value_length), callback, context);
}

int baton_write(baton_connection *connection, baton_transaction *transaction, const void *key,
                size_t key_length, const void *value, size_t value_length, baton_callback *callback,
                void *context)
{
    return change(BATON_WIRE_WRITE, connection, transaction, bytes_of(key, key_length),
                  bytes_of(value, value_length), callback, context);
}

int baton_delete(baton_connection *connection, baton_transaction *transaction, const void *key,
                 size_t key_length, baton_callback *callback, void *context)
{
    return change(BATON_WIRE_DELETE, connection, transaction, bytes_of(key, key_length), bytes_of(NULL, 0),
                  callback, context);
}

int baton_stats(baton_connection *connection, baton_callback *callback, void *context)
{
    const struct baton_request request = {.opcode = BATON_WIRE_STATS};
    return baton_request_issue(connection, &request, callback, context);
}

int baton_reshape(baton_connection *connection, const char *layout, int responsiveness,
                  baton_callback *callback, void *context)
{
    if (responsiveness < BATON_KEEP_RESPONSIVENESS || responsiveness > RESPONSIVENESS_MAX)
        return BATON_BAD_CALL;
    const uint8_t level = (uint8_t)responsiveness;
    const struct baton_request request = {
        .opcode = BATON_WIRE_RESHAPE,
        .key = {&level, responsiveness == BATON_KEEP_RESPONSIVENESS ? 0 : 1},
        .value = bytes_of_string(layout ? layout : "")};
    return baton_request_issue(connection, &request, callback, context);
}

int baton_checkpoint(baton_connection *connection, baton_callback *callback, void *context)
{
    return baton_checkpoint_within(connection, 0, callback, context);
}

int baton_checkpoint_within(baton_connection *connection, uint32_t milliseconds, baton_callback *callback,
                            void *context)
{
    const struct baton_request request = {
        .opcode = BATON_WIRE_CHECKPOINT,
        .value = bytes_of(&milliseconds, milliseconds ? sizeof milliseconds : 0)};
    return baton_request_issue(connection, &request, callback, context);
}

int baton_cluster(baton_connection *connection, enum baton_wire_cluster_verb verb, const char *address,
                  baton_callback *callback, void *context)
{
    const uint8_t key = (uint8_t)verb;
    const struct baton_request request = {
        .opcode = BATON_WIRE_CLUSTER, .key = {&key, 1}, .value = bytes_of_string(address ? address : "")};
    return baton_request_issue(connection, &request, callback, context);
}
