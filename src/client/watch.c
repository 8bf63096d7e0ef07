#include <baton/watch.h>

#include "client/connection.h"
#include "client/deadline.h"
#include "client/row.h"

#include <stdlib.h>

struct baton_watch {
    baton_connection *connection;
    baton_table *table;
    baton_place place;
    struct baton_wire_changes reply; /* the last */
    struct baton_queue changes;      /* its bytes */
    struct bytes rest;               /* of those, what is not yet given */
    baton_change change;
    baton_value row[BATON_COLUMNS_MAX];
};

static int call(baton_watch *watch, uint16_t wait_ms, uint16_t flags)
{
    const struct baton_wire_watch body = {watch->reply.next, watch->reply.watch, watch->table->header.id,
                                          wait_ms, flags};
    const struct baton_request request = {
        .opcode = BATON_WIRE_WATCH, .table = watch->table->header.id, .value = bytes_of(&body, sizeof body)};
    return baton_request_call(watch->connection, &request);
}

static int take_reply(baton_watch *watch)
{
    const baton_result *result = baton_last_result(watch->connection);
    struct baton_wire_changes reply;
    if (result->length < sizeof reply)
        return BATON_BAD_REPLY;
    memcpy(&reply, result->data, sizeof reply);
    baton_queue_clear(&watch->changes);
    if (!baton_queue_append(&watch->changes, bytes_of(result->data, result->length)))
        return BATON_CLIENT_OUT_OF_MEMORY;
    struct bytes rest =
        bytes_of(baton_queue_front(&watch->changes) + sizeof reply, result->length - sizeof reply);
    if (reply.schema_length ? !baton_table_parse(watch->table, &rest) : !baton_table_is_open(watch->table))
        return BATON_BAD_REPLY;
    watch->reply = reply;
    watch->rest = rest;
    if (!rest.length)
        watch->place = reply.next;
    return BATON_OK;
}

static int fetch(baton_watch *watch, uint16_t wait_ms)
{
    int status = call(watch, wait_ms, 0);
    if (status != BATON_OK)
        return status;
    status = take_reply(watch);
    return status == BATON_OK ? status : baton_refuse_call(watch->connection, status);
}

/* It takes over the table. */
static int begin(baton_connection *connection, baton_table *table, baton_place place, baton_watch **watch)
{
    baton_watch *begun = table ? calloc(1, sizeof *begun) : NULL;
    if (!begun) {
        baton_table_free(table);
        return baton_refuse_call(connection, BATON_CLIENT_OUT_OF_MEMORY);
    }
    begun->connection = connection;
    begun->table = table;
    begun->place = begun->reply.next = place;
    int status = fetch(begun, 0);
    if (status == BATON_OK)
        *watch = begun;
    else
        baton_watch_close(begun);
    return status;
}

int baton_watch_open(baton_connection *connection, const char *table, uint64_t from_epoch,
                     baton_watch **watch)
{
    *watch = NULL;
    if (!baton_may_block(connection) || !table)
        return BATON_BAD_CALL;
    int status;
    do {
        baton_table *opened = NULL;
        status = baton_table_open(connection, table, &opened);
        if (status == BATON_OK)
            status = begin(connection, opened, (baton_place){.epoch = from_epoch}, watch);
    } while (status == BATON_TABLE_CHANGED);
    return status;
}

int baton_watch_resume(baton_connection *connection, const baton_place *place, baton_watch **watch)
{
    *watch = NULL;
    if (!baton_may_block(connection))
        return BATON_BAD_CALL;
    if (!place || !place->table)
        return baton_refuse_call(connection, BATON_BAD_CALL);
    return begin(connection, baton_table_new("", 0), *place, watch);
}

static bool unpack(baton_watch *watch, uint32_t kind, const baton_packed_row *row)
{
    const baton_table *table = watch->table;
    if (kind == BATON_CHANGE_PUT && baton_row_is_sound(table, row)) {
        baton_row_get_all(table, row, watch->row);
        return true;
    }
    if (kind != BATON_CHANGE_DELETE || !baton_wire_key_is_exact(&table->layout, row->key, row->key_length))
        return false;
    for (size_t i = 0; i < table->layout.column_count; i++)
        watch->row[i] = table->public_columns[i].flags & BATON_COLUMN_KEY
                            ? baton_wire_row_get(&table->layout, row->key, row->value, i)
                            : (baton_value){.kind = BATON_KIND_NULL};
    return true;
}

static bool take_change(baton_watch *watch)
{
    struct baton_wire_change header;
    if (watch->rest.length < sizeof header)
        return false;
    memcpy(&header, watch->rest.data, sizeof header);
    struct bytes rest = bytes_of(watch->rest.data + sizeof header, watch->rest.length - sizeof header);
    baton_packed_row row;
    if (!baton_row_cut(&rest, &row) || !unpack(watch, header.kind, &row))
        return false;
    watch->rest = rest;
    watch->place = rest.length ? header.after : watch->reply.next;
    watch->change = (baton_change){header.after.epoch, (enum baton_change_kind)header.kind,
                                   header.ends_epoch != 0, watch->table, watch->row};
    return true;
}

/* Each request must be answered well within the connection's timeout. */
static uint16_t wait_ms_until(const baton_watch *watch, uint64_t deadline_ns)
{
    int left_ms = deadline_left_ms(deadline_ns), timeout_ms = watch->connection->timeout_ms;
    int wait_ms = left_ms < 0 ? BATON_WATCH_WAIT_MS_MAX : MIN(left_ms, BATON_WATCH_WAIT_MS_MAX);
    return (uint16_t)(timeout_ms < 0 ? wait_ms : MIN(wait_ms, timeout_ms / 2));
}

int baton_watch_next(baton_watch *watch, int wait_ms, const baton_change **change)
{
    *change = NULL;
    if (!watch || !baton_may_block(watch->connection))
        return BATON_BAD_CALL;
    if (!watch->rest.length) {
        uint64_t deadline_ns = deadline_after(wait_ms);
        do {
            int status = fetch(watch, wait_ms_until(watch, deadline_ns));
            if (status != BATON_OK)
                return status;
        } while (!watch->rest.length && (!watch->reply.is_caught_up || !deadline_passed(deadline_ns)));
    }
    if (!watch->rest.length)
        return BATON_NO_SUCH_ROW;
    if (!take_change(watch))
        return baton_refuse_call(watch->connection, BATON_BAD_REPLY);
    *change = &watch->change;
    return BATON_OK;
}

baton_place baton_watch_place(const baton_watch *watch)
{
    return watch->place;
}

const baton_table *baton_watch_table(const baton_watch *watch)
{
    return watch->table;
}

void baton_watch_close(baton_watch *watch)
{
    if (!watch)
        return;
    if (watch->reply.watch && baton_may_block(watch->connection))
        call(watch, 0, BATON_WIRE_WATCH_ENDS);
    baton_queue_free(&watch->changes);
    baton_table_free(watch->table);
    free(watch);
}
