#include "bench/native_transfer.h"

#include <inttypes.h>

static baton_callback on_locked;

static void lock_next_account(struct native_link *native, struct transaction *transaction)
{
    struct operation *operation = &transaction->operations[transaction->progress.read];
    uint8_t key[ROW_KEY_BYTES];
    rows_write_key(native->link.rows, operation->row, key);
    enum baton_lock lock = transaction->kind == TRANSACTION_AUDIT ? BATON_SHARED : BATON_EXCLUSIVE;
    native_link_note(native, baton_read(native->connection, transaction->progress.handle, key, sizeof key,
                                        lock, on_locked, operation));
}

void native_transfer_start(struct native_link *native, struct transaction *transaction)
{
    baton_transaction *handle = NULL;
    native_link_note(native, baton_begin(native->connection, &handle));
    transaction->progress.handle = handle;
    if (handle)
        lock_next_account(native, transaction);
}

static void set_balance(struct native_link *native, struct operation *operation, int64_t balance)
{
    struct transaction *transaction = operation->transaction;
    uint8_t key[ROW_KEY_BYTES];
    rows_write_key(native->link.rows, operation->row, key);
    char text[24];
    int length = snprintf(text, sizeof text, "%" PRId64, balance);
    transaction->progress.awaited++;
    native_link_note(native, baton_update(native->connection, transaction->progress.handle, key, sizeof key,
                                          text, (size_t)length, native_link_on_reply, operation));
}

static void conclude(struct native_link *native, struct transaction *transaction)
{
    const int64_t *balances = transaction->progress.balances;
    if (transaction->kind == TRANSACTION_AUDIT) {
        link_check_total(&native->link, transaction, balances[0] + balances[1]);
    } else {
        set_balance(native, &transaction->operations[0], balances[0] - transaction->amount);
        set_balance(native, &transaction->operations[1], balances[1] + transaction->amount);
    }
    native_link_commit(native, transaction);
}

static void on_locked(const baton_result *result, void *context)
{
    struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    struct transaction_progress *progress = &transaction->progress;
    struct native_link *native = native_link_of(transaction->link);
    if (result->status == BATON_OK)
        link_add_balance(&native->link, operation, bytes_of(result->data, result->length),
                         &progress->balances[MIN(progress->read, 1)]);
    else
        native_link_blame(operation, result);

    if (transaction->outcome != OUTCOME_DONE) {
        progress->awaited++;
        native_link_note(native, baton_rollback(progress->handle, native_link_on_reply, operation));
    } else if (++progress->read < transaction->count) {
        lock_next_account(native, transaction);
    } else {
        conclude(native, transaction);
    }
}
