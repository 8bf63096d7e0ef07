#include "bench/native_link.h"

#include "base/memory.h"
#include "base/require.h"
#include "bench/native_lookup.h"
#include "bench/native_scan.h"
#include "bench/native_tatp.h"
#include "bench/native_transfer.h"
#include "common/shards.h"

#include <stdlib.h>

void native_link_blame(const struct operation *operation, const baton_result *result)
{
    enum outcome outcome = OUTCOME_FAILED;
    if (baton_status_class_of(result->status) == BATON_CLASS_TEMPORARY)
        outcome = OUTCOME_RETRY;
    if (result->status == BATON_NO_SUCH_ROW)
        outcome = operation->transaction->kind == TRANSACTION_PURGE ? OUTCOME_DONE : OUTCOME_WRONG;

    char reason[PHASE_ERROR_BYTES];
    snprintf(reason, sizeof reason, "error %d, %s%s%.*s", result->status, baton_status_text(result->status),
             result->length ? ": " : "", (int)MIN(result->length, sizeof reason), (const char *)result->data);
    link_blame(operation->transaction->link, operation, outcome, bytes_of_string(reason));
}

void native_link_on_reply(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    if (unlikely(result->status != BATON_OK))
        native_link_blame(operation, result);
    if (--transaction->progress.awaited == 0)
        link_finish(transaction->link, transaction);
}

static void on_read(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    if (likely(result->status == BATON_OK))
        link_check_value(operation->transaction->link, operation, bytes_of(result->data, result->length));
    native_link_on_reply(result, context);
}

void native_link_commit(struct native_link *native, struct transaction *transaction)
{
    transaction->progress.awaited++;
    native_link_note(native, baton_commit(transaction->progress.handle, native_link_on_reply,
                                          &transaction->operations[0]));
}

static enum baton_lock lock_of(const struct load_options *options)
{
    static const enum baton_lock locks[LOAD_READ_LOCKS] = {[LOAD_READ_COMMITTED] = BATON_COMMITTED,
                                                           [LOAD_READ_SHARED] = BATON_SHARED,
                                                           [LOAD_READ_EXCLUSIVE] = BATON_EXCLUSIVE,
                                                           [LOAD_READ_SIMPLE] = BATON_SHARED};
    return locks[options->read_lock];
}

/* Valid until the next call. */
static struct bytes value_for(struct native_link *native, const struct operation *operation)
{
    if (!transaction_writes_values(operation->transaction))
        return bytes_of(NULL, 0);
    if (native->link.options->workload == LOAD_TRANSFER)
        return bytes_of_string(ACCOUNT_OPENING_TEXT);
    rows_write_value(native->link.rows, operation->row, operation->transaction->version, native->value);
    return bytes_of(native->value, native->link.rows->value_bytes);
}

static int define_on_kv(struct native_link *native, baton_transaction *handle, struct operation *operation)
{
    baton_connection *connection = native->connection;
    uint8_t key[ROW_KEY_BYTES];
    rows_write_key(native->link.rows, operation->row, key);
    struct bytes value = value_for(native, operation);
    switch (operation->transaction->kind) {
    case TRANSACTION_READ:
        return baton_read(connection, handle, key, sizeof key, lock_of(native->link.options), on_read,
                          operation);
    case TRANSACTION_INSERT:
        return baton_insert(connection, handle, key, sizeof key, value.data, value.length,
                            native_link_on_reply, operation);
    case TRANSACTION_UPDATE:
        return baton_update(connection, handle, key, sizeof key, value.data, value.length,
                            native_link_on_reply, operation);
    case TRANSACTION_WRITE:
        return baton_write(connection, handle, key, sizeof key, value.data, value.length,
                           native_link_on_reply, operation);
    default:
        return baton_delete(connection, handle, key, sizeof key, native_link_on_reply, operation);
    }
}

static int define_on_table(struct native_link *native, baton_transaction *handle, struct operation *operation)
{
    static const enum baton_wire_opcode opcodes[] = {
        [TRANSACTION_READ] = BATON_WIRE_READ,     [TRANSACTION_INSERT] = BATON_WIRE_INSERT,
        [TRANSACTION_UPDATE] = BATON_WIRE_UPDATE, [TRANSACTION_WRITE] = BATON_WIRE_WRITE,
        [TRANSACTION_DELETE] = BATON_WIRE_DELETE, [TRANSACTION_PURGE] = BATON_WIRE_DELETE};
    const struct load_options *options = native->link.options;
    enum transaction_kind kind = operation->transaction->kind;
    uint64_t key = operation->row;
    struct bytes value = value_for(native, operation);
    const baton_packed_row row = {&key, sizeof key, value.data, value.length};
    return baton_row_packed(native->connection, handle, native->tables[operation->row % options->tables],
                            opcodes[kind], &row, lock_of(options),
                            kind == TRANSACTION_READ ? on_read : native_link_on_reply, operation);
}

/* One round trip: the commit follows the operations without waiting for them. */
static void start_key_operations(struct native_link *native, struct transaction *transaction)
{
    const struct load_options *options = native->link.options;
    bool drops_locks_at_once =
        transaction->kind == TRANSACTION_READ && options->read_lock == LOAD_READ_SIMPLE;
    baton_transaction *handle = NULL;
    if (transaction->count > 1 && !drops_locks_at_once)
        native_link_note(native, baton_begin(native->connection, &handle));

    transaction->progress.awaited = transaction->count;
    transaction->progress.handle = handle;
    for (uint32_t i = 0; i < transaction->count && native->refusal == BATON_OK; i++)
        native_link_note(native, options->on_kv
                                     ? define_on_kv(native, handle, &transaction->operations[i])
                                     : define_on_table(native, handle, &transaction->operations[i]));
    if (handle)
        native_link_commit(native, transaction);
}

static void start(struct link *link, struct transaction *transaction)
{
    if (transaction->kind == TRANSACTION_SCAN)
        native_scan_start(native_link_of(link), transaction);
    else if (transaction->kind == TRANSACTION_TRANSFER || transaction->kind == TRANSACTION_AUDIT)
        native_transfer_start(native_link_of(link), transaction);
    else if (transaction->kind == TRANSACTION_LOOKUP)
        native_lookup_start(native_link_of(link), transaction, lock_of(link->options));
    else
        start_key_operations(native_link_of(link), transaction);
}

static void start_tatp(struct link *link, struct transaction *transaction)
{
    native_tatp_start(native_link_of(link), transaction);
}

static bool is_usable(const struct native_link *native, int status, struct failure *failure)
{
    if (status != BATON_OK)
        return failure_set(failure, "%s", baton_error(native->connection));
    return native->refusal == BATON_OK || failure_set(failure, "%s", baton_status_text(native->refusal));
}

static bool send_defined(struct link *link, struct failure *failure)
{
    struct native_link *native = native_link_of(link);
    return is_usable(native, baton_send(native->connection), failure);
}

static bool receive(struct link *link, struct failure *failure)
{
    struct native_link *native = native_link_of(link);
    return is_usable(native, baton_process(native->connection), failure);
}

static struct pollfd awaited_events(const struct link *link)
{
    const baton_connection *connection = native_link_of(link)->connection;
    return (struct pollfd){.fd = baton_descriptor(connection), .events = baton_events(connection)};
}

static void close_link(struct link *link)
{
    struct native_link *native = native_link_of(link);
    native_scan_close_all(native);
    baton_close(native->connection);
    for (size_t i = 0; i < COUNT_OF(native->tables); i++)
        baton_table_free(native->tables[i]);
    json_decref(link->shards);
    free(native->value);
    free(native);
}

struct link *native_link_open(const struct load_options *options, const struct rows *rows,
                              const baton_options *target, struct failure *failure)
{
    static const struct link_methods methods = {.start = start,
                                                .send = send_defined,
                                                .receive = receive,
                                                .awaited_events = awaited_events,
                                                .close = close_link};
    static const struct link_methods tatp_methods = {.start = start_tatp,
                                                     .send = send_defined,
                                                     .receive = receive,
                                                     .awaited_events = awaited_events,
                                                     .close = close_link};

    struct native_link *native = memory_need_aligned(sizeof *native);
    link_init(&native->link, options->workload == LOAD_TATP ? &tatp_methods : &methods, options, rows);
    native->value = memory_need_aligned(rows->value_bytes);
    STAILQ_INIT(&native->scans);
    baton_options timed = *target;
    timed.timeout_ms = (int)(options->timeout_seconds * 1000);
    timed.describe_shards = true;
    int status = baton_connect_with(&native->connection, &timed);
    native->link.shards = status == BATON_OK ? shards_of(native->connection) : NULL;
    if (is_usable(native, status, failure) && shards_allow_load(native->link.shards, options->on_kv, failure))
        return &native->link;
    close_link(&native->link);
    return NULL;
}
