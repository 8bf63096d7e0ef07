/* The blocking calls: an operation whose callback keeps its result, and a poll until that has run. */
#include "client/connection.h"
#include "client/deadline.h"

#include <stdio.h>

struct waiter {
    baton_connection *connection;
    bool is_done;
};

static int keep(baton_connection *connection, int status, struct bytes data)
{
    struct baton_queue *kept = &connection->last_data;
    baton_queue_clear(kept);
    uint8_t *copy = baton_queue_reserve(kept, data.length + 1);
    if (copy) {
        *bytes_copy(copy, data) = '\0';
        connection->last_result = (baton_result){status, copy, data.length};
    } else {
        connection->last_result = (baton_result){data.length ? BATON_CLIENT_OUT_OF_MEMORY : status, "", 0};
    }

    const baton_result *result = &connection->last_result;
    if (connection->state == BATON_OK && result->status == BATON_OTHER_GROUP && result->length > 0) {
        snprintf(connection->error, sizeof connection->error, "%s: ask %s", baton_status_text(result->status),
                 (const char *)result->data);
    } else if (connection->state == BATON_OK) {
        const char *cause = result->length > 0 ? result->data : baton_status_text(result->status);
        snprintf(connection->error, sizeof connection->error, "%s", result->status == BATON_OK ? "" : cause);
    }
    return result->status;
}

static void on_result(const baton_result *result, void *context)
{
    struct waiter *waiter = context;
    waiter->is_done = true;
    keep(waiter->connection, result->status, bytes_of(result->data, result->length));
}

static void on_forgotten_result(const baton_result *result, void *context)
{
    (void)result;
    baton_connection *connection = context;
    connection->forgotten--;
}

void baton_slot_forget(baton_connection *connection, uint32_t slot)
{
    connection->forgotten += connection->slots[slot].callback != on_forgotten_result;
    connection->slots[slot].callback = on_forgotten_result;
    connection->slots[slot].context = connection;
}

void baton_connection_time_out_pending(baton_connection *connection)
{
    for (uint32_t slot = 0; slot < connection->slot_count; slot++)
        if (connection->slots[slot].next_free == BATON_SLOT_PENDING)
            baton_slot_forget(connection, slot);
    connection->may_not_be_primary = true;
}

int baton_await(baton_connection *connection, int defined)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    uint32_t slot = connection->newest_slot;
    connection->newest_slot = BATON_NO_SLOT;
    /* What is pending keeps the connection from dialling, and a program of blocking calls never polls. */
    if (defined != BATON_OK && connection->redial && connection->state != BATON_OK)
        baton_poll(connection, 0, 0);
    if (defined != BATON_OK && defined == connection->value_error_status)
        return keep(connection, defined, bytes_of_string(connection->value_error));
    if (defined != BATON_OK || slot == BATON_NO_SLOT)
        return keep(connection, defined != BATON_OK ? defined : BATON_BAD_CALL, bytes_of(NULL, 0));

    struct waiter waiter = {connection, false};
    connection->forgotten -= connection->slots[slot].callback == on_forgotten_result;
    connection->slots[slot].callback = on_result;
    connection->slots[slot].context = &waiter;
    uint64_t deadline_ns = deadline_after(connection->timeout_ms);
    int status = BATON_OK;
    do
        status = baton_poll(connection, 1, deadline_left_ms(deadline_ns));
    while (!waiter.is_done && status != BATON_TIMED_OUT && !deadline_passed(deadline_ns));
    if (waiter.is_done)
        return connection->last_result.status;

    baton_slot_forget(connection, slot);
    connection->may_not_be_primary = true;
    return keep(connection, BATON_TIMED_OUT, bytes_of(NULL, 0));
}

const baton_result *baton_last_result(const baton_connection *connection)
{
    static const baton_result none = {BATON_BAD_CALL, "", 0};
    return connection ? &connection->last_result : &none;
}

int baton_get(baton_connection *connection, const void *key, size_t key_length, const char **value,
              size_t *value_length)
{
    int status = BATON_BAD_CALL;
    if (baton_may_block(connection))
        status = baton_await(connection,
                             baton_read(connection, NULL, key, key_length, BATON_COMMITTED, NULL, NULL));
    if (value)
        *value = status == BATON_OK ? connection->last_result.data : NULL;
    if (value_length)
        *value_length = status == BATON_OK ? connection->last_result.length : 0;
    return status;
}

int baton_put(baton_connection *connection, const void *key, size_t key_length, const void *value,
              size_t value_length)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    return baton_await(connection,
                       baton_write(connection, NULL, key, key_length, value, value_length, NULL, NULL));
}

int baton_del(baton_connection *connection, const void *key, size_t key_length)
{
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    return baton_await(connection, baton_delete(connection, NULL, key, key_length, NULL, NULL));
}
