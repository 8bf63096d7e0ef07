/* Deleting what a scan gives: a batch of keys, and then a DELETE_IF for each. */
#include "client/connection.h"
#include "client/row.h"
#include "client/scan.h"

#include <baton/query.h>

/* Each delete carries the whole scan. */
enum { ROUND_ROWS_MAX = 1024, ROUND_BYTES = 4 * MIB };

struct deletion {
    baton_scan *scan;
    uint64_t deleted_count;
    size_t pending_count;
    int status;
};

static void on_deleted(const baton_result *result, void *context)
{
    struct deletion *deletion = context;
    deletion->pending_count--;
    deletion->deleted_count += result->status == BATON_OK;
    if (deletion->status == BATON_OK && result->status != BATON_NO_SUCH_ROW)
        deletion->status = result->status;
}

/* A row that has changed since the scan gave it is no reason to roll a transaction back. */
static int issue_delete(struct deletion *deletion, const baton_value *key)
{
    const baton_scan *scan = deletion->scan;
    struct baton_request request = {.opcode = BATON_WIRE_DELETE_IF,
                                    .flags = scan->transaction ? BATON_WIRE_IGNORE_ERROR : 0,
                                    .transaction = scan->transaction,
                                    .value.length = baton_scan_measure(scan)};
    uint8_t *out = NULL;
    int status = baton_row_issue(scan->connection, &request, scan->table, key, on_deleted, deletion, &out);
    if (status == BATON_OK) {
        baton_scan_write(scan, out);
        deletion->pending_count++;
    }
    return status;
}

/* Deletes the row with that key, and the rest of its batch. */
static int run_round(struct deletion *deletion, baton_value *key)
{
    baton_connection *connection = deletion->scan->connection;
    int status = BATON_OK;
    do
        status = issue_delete(deletion, key);
    while (status == BATON_OK && baton_scan_take(deletion->scan, key));
    while (deletion->pending_count > 0) {
        if (baton_poll(connection, 1, connection->timeout_ms) == BATON_TIMED_OUT) {
            baton_forget(connection, deletion);
            return BATON_TIMED_OUT;
        }
    }
    return deletion->status != BATON_OK ? deletion->status : status;
}

int baton_scan_delete(baton_scan *scan, uint64_t *count)
{
    *count = 0;
    if (!scan)
        return BATON_CLIENT_OUT_OF_MEMORY;
    if (scan->started || scan->parts[BATON_SCAN_TERMS].end)
        return baton_refuse_call(scan->connection, BATON_BAD_CALL);
    if (scan->status == BATON_OK)
        baton_scan_columns(scan, scan->table->key_columns, scan->table->key_column_count);
    baton_scan_batch_rows(scan, (uint32_t)MIN(ROUND_BYTES / baton_scan_measure(scan) + 1, ROUND_ROWS_MAX));

    struct deletion deletion = {.scan = scan};
    baton_value key[BATON_KEY_COLUMNS_MAX];
    int status = BATON_OK;
    while ((status = baton_scan_next(scan, key)) == BATON_OK) {
        status = run_round(&deletion, key);
        *count = deletion.deleted_count;
        if (status != BATON_OK)
            return baton_refuse_call(scan->connection, baton_request_refuse(scan->transaction, status));
    }
    return status == BATON_NO_SUCH_ROW ? BATON_OK : baton_request_refuse(scan->transaction, status);
}
