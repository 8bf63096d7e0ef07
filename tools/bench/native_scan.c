#include "bench/native_scan.h"

#include <baton/scan.h>

static baton_callback on_batch;

static bool scans_all_rows(const struct load_options *options)
{
    return options->scan_rows == options->keys;
}

void native_scan_start(struct native_link *native, struct transaction *transaction)
{
    const struct load_options *options = native->link.options;
    baton_scan *scan = baton_scan_new(native->connection, native->tables[0],
                                      scans_all_rows(options) ? NULL : NATIVE_SCAN_INDEX);
    if (!scans_all_rows(options)) {
        baton_value low = baton_uint(transaction->operations[0].row);
        baton_value high = baton_uint(low.natural + options->scan_rows);
        baton_scan_low(scan, &low, 1, true);
        baton_scan_high(scan, &high, 1, false);
    }
    transaction->progress.handle = scan;
    STAILQ_INSERT_TAIL(&native->scans, transaction, queue);
    native_link_note(native, baton_scan_fetch(scan, on_batch, transaction));
}

static void check_row(struct link *link, struct transaction *transaction, const baton_packed_row *row)
{
    uint64_t key = UINT64_MAX;
    if (row->key_length == sizeof key)
        memcpy(&key, row->key, sizeof key);
    uint64_t key_in_order = (uint64_t)transaction->operations[0].row + transaction->progress.read++;

    /* In no order, a row that comes twice in place of another still shows, in a sum of hashes. */
    const struct operation operation = {transaction, (uint32_t)key};
    if (scans_all_rows(link->options))
        transaction->progress.checksum += rows_stamp(key, 0) - rows_stamp(key_in_order, 0);
    else if (key != key_in_order)
        link_blame_wrong(link, &operation, "the scan gave this row out of turn");
    link_check_value(link, &operation, bytes_of(row->value, row->value_length));
}

static void close_scan(struct native_link *native, struct transaction *transaction)
{
    baton_scan_close(transaction->progress.handle);
    STAILQ_REMOVE(&native->scans, transaction, transaction, queue);
}

static void on_batch(const baton_result *result, void *context)
{
    struct transaction *transaction = context;
    struct link *link = transaction->link;
    struct native_link *native = native_link_of(link);
    baton_scan *scan = transaction->progress.handle;
    if (result->status != BATON_OK)
        native_link_blame(&transaction->operations[0], result);
    for (baton_packed_row row; transaction->outcome == OUTCOME_DONE && baton_scan_take_packed(scan, &row);)
        check_row(link, transaction, &row);

    if (transaction->outcome == OUTCOME_DONE && !baton_scan_has_ended(scan)) {
        native_link_note(native, baton_scan_fetch(scan, on_batch, transaction));
        return;
    }
    bool is_whole =
        transaction->progress.read == link->options->scan_rows && transaction->progress.checksum == 0;
    if (transaction->outcome == OUTCOME_DONE && !is_whole)
        link_blame_wrong(link, &transaction->operations[0], "the scan from here on missed or repeated rows");
    close_scan(native, transaction);
    link_finish(link, transaction);
}

void native_scan_close_all(struct native_link *native)
{
    while (!STAILQ_EMPTY(&native->scans))
        close_scan(native, STAILQ_FIRST(&native->scans));
}
