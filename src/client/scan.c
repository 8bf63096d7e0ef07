#include "client/scan.h"

#include "client/connection.h"
#include "client/row.h"

#include <stdlib.h>

static size_t chosen_column_count(const baton_scan *scan)
{
    return scan->parts[BATON_SCAN_COLUMNS].end / sizeof(uint16_t) +
           scan->parts[BATON_SCAN_TERMS].end / sizeof(struct baton_term);
}

static bool row_is_sound(const baton_scan *scan, const baton_packed_row *row)
{
    if (chosen_column_count(scan) == 0)
        return baton_row_is_sound(scan->table, row);
    baton_value values[BATON_COLUMNS_MAX];
    size_t count = chosen_column_count(scan);
    return baton_values_unpack(&(baton_result){BATON_OK, row->value, row->value_length}, values, &count) ==
               BATON_OK &&
           count == chosen_column_count(scan);
}

/* Checks every row, so that taking one can't fail. */
static int load_batch(baton_scan *scan, const baton_result *result)
{
    struct baton_wire_batch header;
    scan->number = 0;
    if (result->status != BATON_OK)
        return result->status;
    if (result->length < sizeof(header))
        return BATON_BAD_REPLY;
    memcpy(&header, result->data, sizeof(header));
    scan->number = header.scan;
    if (scan->closed)
        return BATON_OK;

    const struct bytes rows =
        bytes_of((const uint8_t *)result->data + sizeof(header), result->length - sizeof(header));
    baton_packed_row row;
    for (struct bytes rest = rows; rest.length;)
        if (!baton_row_cut(&rest, &row) || !row_is_sound(scan, &row))
            return BATON_BAD_REPLY;
    return baton_queue_append(&scan->batch, rows) ? BATON_OK : BATON_CLIENT_OUT_OF_MEMORY;
}

size_t baton_scan_measure(const baton_scan *scan)
{
    size_t length = sizeof scan->header;
    for (int part = BATON_SCAN_LOW; part < BATON_SCAN_PARTS; part++)
        length += scan->parts[part].end;
    return length;
}

void baton_scan_write(const baton_scan *scan, uint8_t *out)
{
    struct baton_wire_scan header = scan->header;
    header.low_length = (uint32_t)scan->parts[BATON_SCAN_LOW].end;
    header.high_length = (uint32_t)scan->parts[BATON_SCAN_HIGH].end;
    header.columns_length = (uint32_t)scan->parts[BATON_SCAN_COLUMNS].end;
    header.filter_length = (uint32_t)scan->parts[BATON_SCAN_FILTER].end;
    header.terms_length = scan->parts[BATON_SCAN_TERMS].end;
    out = bytes_copy(out, bytes_of(&header, sizeof header));
    for (int part = BATON_SCAN_LOW; part < BATON_SCAN_PARTS; part++)
        out = bytes_copy(out, baton_queue_bytes(&scan->parts[part]));
}

static int issue_open(baton_scan *scan, baton_callback *callback)
{
    struct baton_request request = {.opcode = BATON_WIRE_SCAN_OPEN,
                                    .table = scan->table->header.id,
                                    .transaction = scan->transaction,
                                    .key = baton_queue_bytes(&scan->parts[BATON_SCAN_PARTITION_KEY]),
                                    .value.length = baton_scan_measure(scan)};
    uint8_t *out = NULL;
    int status = baton_request_issue_in_place(scan->connection, &request, callback, scan, &out);
    if (status == BATON_OK)
        baton_scan_write(scan, bytes_copy(out, request.key));
    scan->reconnections = baton_reconnections(scan->connection);
    return status;
}

static int issue_by_number(baton_scan *scan, uint8_t opcode, baton_callback *callback)
{
    if (scan->reconnections != baton_reconnections(scan->connection))
        return BATON_CONNECTION_LOST;
    struct baton_request request = {.opcode = opcode,
                                    .transaction = opcode == BATON_WIRE_SCAN_NEXT ? scan->transaction : NULL,
                                    .value = bytes_of(&scan->number, sizeof(scan->number))};
    return baton_request_issue(scan->connection, &request, callback, scan);
}

static int issue_fetch(baton_scan *scan, baton_callback *callback)
{
    if (!scan || scan->status != BATON_OK)
        return scan ? scan->status : BATON_CLIENT_OUT_OF_MEMORY;
    /* The handle of a transaction that has ended may stand for another by now. */
    bool has_lost_transaction = scan->transaction && scan->transaction->number != scan->transaction_number;
    if (scan->fetching || baton_scan_has_ended(scan) || has_lost_transaction)
        return BATON_BAD_CALL;
    int status =
        scan->started ? issue_by_number(scan, BATON_WIRE_SCAN_NEXT, callback) : issue_open(scan, callback);
    if (status == BATON_OK) {
        scan->started = scan->fetching = true;
        baton_queue_clear(&scan->batch);
    }
    return status;
}

static void on_batch(const baton_result *result, void *context)
{
    baton_scan *scan = context;
    scan->fetching = false;
    scan->status = load_batch(scan, result);
    if (scan->closed)
        baton_scan_close(scan);
    else if (scan->callback)
        scan->callback(scan->status == result->status ? result : &(baton_result){scan->status, "", 0},
                       scan->context);
}

int baton_scan_fetch(baton_scan *scan, baton_callback *callback, void *context)
{
    int status = issue_fetch(scan, on_batch);
    if (status == BATON_OK) {
        scan->callback = callback;
        scan->context = context;
    }
    return status;
}

bool baton_scan_take_packed(baton_scan *scan, baton_packed_row *row)
{
    if (!scan)
        return false;
    struct bytes rest = baton_queue_bytes(&scan->batch);
    if (!baton_row_cut(&rest, row))
        return false;
    baton_queue_drop(&scan->batch, baton_queue_length(&scan->batch) - rest.length);
    return true;
}

bool baton_scan_take(baton_scan *scan, baton_value *values)
{
    baton_packed_row row;
    if (!baton_scan_take_packed(scan, &row))
        return false;
    size_t count = chosen_column_count(scan);
    if (count)
        return baton_values_unpack(&(baton_result){BATON_OK, row.value, row.value_length}, values, &count) ==
               BATON_OK;
    baton_row_get_all(scan->table, &row, values);
    return true;
}

int baton_scan_next(baton_scan *scan, baton_value *values)
{
    if (!scan)
        return BATON_CLIENT_OUT_OF_MEMORY;
    while (!baton_scan_take(scan, values)) {
        if (scan->status == BATON_OK && baton_scan_has_ended(scan))
            return BATON_NO_SUCH_ROW;
        int status = baton_may_block(scan->connection) ? issue_fetch(scan, NULL) : BATON_BAD_CALL;
        if (status != BATON_OK)
            return baton_await(scan->connection, status);
        status = baton_await(scan->connection, status);
        scan->fetching = false;
        scan->status = status == BATON_OK ? load_batch(scan, baton_last_result(scan->connection)) : status;
        if (scan->status != BATON_OK)
            return scan->status;
    }
    return BATON_OK;
}

bool baton_scan_has_ended(const baton_scan *scan)
{
    return !scan || scan->status != BATON_OK || (scan->started && !scan->fetching && scan->number == 0);
}

void baton_scan_close(baton_scan *scan)
{
    if (!scan)
        return;
    scan->closed = true;
    if (scan->fetching)
        return;
    if (scan->number)
        issue_by_number(scan, BATON_WIRE_SCAN_CLOSE,
                        NULL); /* should this fail, the node's timeout closes it */
    for (int part = 0; part < BATON_SCAN_PARTS; part++)
        baton_queue_free(&scan->parts[part]);
    baton_queue_free(&scan->batch);
    free(scan);
}
