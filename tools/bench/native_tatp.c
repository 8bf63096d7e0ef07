#include "bench/native_tatp.h"

#include "bench/tatp_rows.h"

static struct tatp_key key_of(const struct transaction *transaction, enum tatp_table table)
{
    return (struct tatp_key){table, transaction->operations[0].row + 1, transaction->tatp.type,
                             transaction->tatp.start_time};
}

/* Of several reads, the operation that is a reply's context tells which one it answers. */
static unsigned place_of(const struct operation *operation)
{
    return (unsigned)(operation - operation->transaction->operations);
}

/* ---- Defining operations. Each makes the transaction await one more reply ---- */

struct key_values {
    baton_value values[3];
};

static struct key_values values_of(struct tatp_key key)
{
    return (struct key_values){{baton_uint(key.s_id), baton_uint(key.type), baton_uint(key.start_time)}};
}

static struct native_link *await_reply(struct transaction *transaction)
{
    transaction->progress.awaited++;
    return native_link_of(transaction->link);
}

static void read_row(struct operation *operation, struct tatp_key key, baton_callback *callback)
{
    struct native_link *native = await_reply(operation->transaction);
    native_link_note(native, baton_row_read(native->connection, operation->transaction->progress.handle,
                                            native->tables[key.table], values_of(key).values, BATON_COMMITTED,
                                            callback, operation));
}

static void insert_row(struct transaction *transaction, enum tatp_table table, const struct tatp_row *row,
                       baton_callback *callback)
{
    struct native_link *native = await_reply(transaction);
    native_link_note(native,
                     baton_row_insert(native->connection, transaction->progress.handle, native->tables[table],
                                      row->values, callback, transaction->operations));
}

static void update_column(struct transaction *transaction, enum tatp_table table, uint16_t column,
                          uint64_t number, baton_callback *callback)
{
    struct native_link *native = await_reply(transaction);
    const baton_value value = baton_uint(number);
    native_link_note(native, baton_row_update_columns(native->connection, transaction->progress.handle,
                                                      native->tables[table],
                                                      values_of(key_of(transaction, table)).values, &column,
                                                      &value, 1, callback, transaction->operations));
}

static void delete_row(struct transaction *transaction, struct tatp_key key, baton_callback *callback)
{
    struct native_link *native = await_reply(transaction);
    native_link_note(native, baton_row_delete(native->connection, transaction->progress.handle,
                                              native->tables[key.table], values_of(key).values, callback,
                                              transaction->operations));
}

static bool begin(struct native_link *native, struct transaction *transaction)
{
    baton_transaction *handle = NULL;
    native_link_note(native, baton_begin(native->connection, &handle));
    transaction->progress.handle = handle;
    return handle != NULL;
}

static void commit(struct transaction *transaction)
{
    native_link_commit(native_link_of(transaction->link), transaction);
}

static void roll_back(struct transaction *transaction)
{
    native_link_note(await_reply(transaction), baton_rollback(transaction->progress.handle,
                                                              native_link_on_reply, transaction->operations));
}

/* ---- Checking replies ---- */

static void blame_row(const struct operation *operation, struct tatp_key key, const char *fault)
{
    char reason[PHASE_ERROR_BYTES];
    snprintf(reason, sizeof reason, "%s of s_id %u: %s", TATP_TABLE_NAMES[key.table], key.s_id, fault);
    link_blame_wrong(operation->transaction->link, operation, reason);
}

/* Whether the operation found its row. A forwarding may be there or not, but only if its facility is. */
static bool check_presence(const struct operation *operation, struct tatp_key key, const baton_result *result)
{
    struct tatp_key lasting = key;
    if (key.table == TATP_CALL_FORWARDING)
        lasting.table = TATP_SPECIAL_FACILITY;
    if (result->status == BATON_OK && !tatp_rows_is_populated(lasting))
        blame_row(operation, key, "the row should not exist");
    else if (result->status == BATON_NO_SUCH_ROW && key.table == lasting.table && tatp_rows_is_populated(key))
        blame_row(operation, key, "the row is missing");
    else if (result->status != BATON_OK && result->status != BATON_NO_SUCH_ROW)
        native_link_blame(operation, result);
    return result->status == BATON_OK;
}

/* Whether `row` was found, and is right. */
static bool check_read(const struct operation *operation, struct tatp_key key, const baton_result *result,
                       baton_value row[TATP_COLUMNS_MAX])
{
    if (!check_presence(operation, key, result))
        return false;
    const struct transaction *transaction = operation->transaction;
    const baton_table *table = native_link_of(transaction->link)->tables[key.table];
    bool is_lookup = key.table == TATP_SUBSCRIBER && transaction->tatp.kind != TATP_GET_SUBSCRIBER_DATA;
    const struct key_values known = values_of(key);
    memcpy(row, known.values, sizeof known.values);
    int status =
        is_lookup ? baton_row_unpack_whole(table, result, row) : baton_row_unpack(table, result, row);
    if (status == BATON_OK && tatp_rows_is_right(key, row))
        return true;
    blame_row(operation, key, "wrong value");
    return false;
}

static void count_reply(struct transaction *transaction)
{
    if (--transaction->progress.awaited == 0)
        link_finish(transaction->link, transaction);
}

/* ---- GET_SUBSCRIBER_DATA and GET_ACCESS_DATA ---- */

static struct tatp_key lone_key_of(const struct transaction *transaction)
{
    return key_of(transaction,
                  transaction->tatp.kind == TATP_GET_ACCESS_DATA ? TATP_ACCESS_INFO : TATP_SUBSCRIBER);
}

static void on_lone_row(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    baton_value row[TATP_COLUMNS_MAX];
    transaction->progress.tatp.has_succeeded = check_read(operation, lone_key_of(transaction), result, row);
    count_reply(transaction);
}

/* ---- GET_NEW_DESTINATION: the facility and each early enough forwarding, in one round trip ---- */

static struct tatp_key destination_key_of(const struct operation *operation)
{
    unsigned place = place_of(operation);
    struct tatp_key key = key_of(operation->transaction,
                                 place < TATP_START_TIMES ? TATP_CALL_FORWARDING : TATP_SPECIAL_FACILITY);
    key.start_time = (uint8_t)(place * TATP_START_TIME_STEP);
    return key;
}

static void on_destination_row(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    struct tatp_progress *progress = &transaction->progress.tatp;
    struct tatp_key key = destination_key_of(operation);
    baton_value row[TATP_COLUMNS_MAX];
    if (check_read(operation, key, result, row)) {
        if (key.table == TATP_SPECIAL_FACILITY)
            progress->has_facility = row[TATP_IS_ACTIVE].natural;
        else
            progress->has_forwarding |= transaction->tatp.end_time < row[TATP_END_TIME].natural;
    }
    progress->has_succeeded = progress->has_facility && progress->has_forwarding;
    count_reply(transaction);
}

static void get_new_destination(struct transaction *transaction)
{
    for (unsigned place = 0; place <= TATP_START_TIMES; place++) {
        struct operation *operation = &transaction->operations[place];
        struct tatp_key key = destination_key_of(operation);
        if (key.table == TATP_SPECIAL_FACILITY || key.start_time <= transaction->tatp.start_time)
            read_row(operation, key, on_destination_row);
    }
}

/* ---- UPDATE_SUBSCRIBER_DATA: if the facility is missing, the first update is rolled back ---- */

static void on_facility_updated(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    transaction->progress.tatp.has_succeeded =
        check_presence(operation, key_of(transaction, TATP_SPECIAL_FACILITY), result);
    if (transaction->outcome == OUTCOME_DONE && transaction->progress.tatp.has_succeeded)
        commit(transaction);
    else
        roll_back(transaction);
    count_reply(transaction);
}

static void update_subscriber_data(struct transaction *transaction)
{
    uint8_t data_a = tatp_rows_data_a(key_of(transaction, TATP_SPECIAL_FACILITY), transaction->version >> 1);
    update_column(transaction, TATP_SUBSCRIBER, TATP_BIT_1, transaction->version & 1, native_link_on_reply);
    /* Else a missing facility could fail the first update too, and look like a missing subscriber. */
    baton_ignore_errors(transaction->progress.handle, true);
    update_column(transaction, TATP_SPECIAL_FACILITY, TATP_DATA_A, data_a, on_facility_updated);
}

/* ---- The three that find the subscriber by sub_nbr, and write when their reads are answered ---- */

static void on_forwarding_inserted(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    operation->transaction->progress.tatp.has_succeeded = result->status == BATON_OK;
    if (result->status == BATON_ROW_EXISTS)
        count_reply(operation->transaction);
    else
        native_link_on_reply(result, context);
}

static void on_forwarding_deleted(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    transaction->progress.tatp.has_succeeded =
        check_presence(operation, key_of(transaction, TATP_CALL_FORWARDING), result);
    count_reply(transaction);
}

static void write_and_commit(struct transaction *transaction)
{
    struct tatp_key key = key_of(transaction, TATP_CALL_FORWARDING);
    /* So that the commit need not wait to hear whether a forwarding was there. */
    baton_ignore_errors(transaction->progress.handle, transaction->tatp.kind != TATP_UPDATE_LOCATION);
    if (transaction->tatp.kind == TATP_UPDATE_LOCATION) {
        transaction->progress.tatp.has_succeeded = true;
        update_column(transaction, TATP_SUBSCRIBER, TATP_VLR_LOCATION,
                      tatp_rows_vlr_location(key.s_id, transaction->version), native_link_on_reply);
    } else if (transaction->tatp.kind == TATP_DELETE_CALL_FORWARDING) {
        delete_row(transaction, key, on_forwarding_deleted);
    } else if (transaction->progress.tatp.has_facility) {
        struct tatp_row row;
        tatp_rows_make_forwarding(key, transaction->tatp.end_time, &row);
        insert_row(transaction, TATP_CALL_FORWARDING, &row, on_forwarding_inserted);
    }
    commit(transaction);
}

static void write_after_last_read(struct transaction *transaction)
{
    if (--transaction->progress.awaited > 0)
        return;
    if (transaction->outcome == OUTCOME_DONE)
        write_and_commit(transaction);
    else
        roll_back(transaction);
}

static struct tatp_key facility_key_of(const struct operation *operation)
{
    struct tatp_key key = key_of(operation->transaction, TATP_SPECIAL_FACILITY);
    key.type = (uint8_t)(place_of(operation) + 1);
    return key;
}

static void on_facility(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    struct tatp_key key = facility_key_of(operation);
    baton_value row[TATP_COLUMNS_MAX];
    if (check_read(operation, key, result, row) && key.type == transaction->tatp.type)
        transaction->progress.tatp.has_facility = true;
    write_after_last_read(transaction);
}

/* The load could work out the s_id, but an application would have to wait for it. So the rest does too. */
static void on_subscriber_found(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    struct transaction *transaction = operation->transaction;
    baton_value row[TATP_COLUMNS_MAX];
    if (check_read(operation, key_of(transaction, TATP_SUBSCRIBER), result, row) &&
        transaction->tatp.kind == TATP_INSERT_CALL_FORWARDING)
        for (size_t i = 0; i < TATP_TYPES; i++)
            read_row(&transaction->operations[i], facility_key_of(&transaction->operations[i]), on_facility);
    write_after_last_read(transaction);
}

static void find_subscriber(struct transaction *transaction)
{
    struct native_link *native = await_reply(transaction);
    char digits[TATP_NUMBER_DIGITS];
    tatp_rows_write_sub_nbr(key_of(transaction, TATP_SUBSCRIBER).s_id, digits);
    const baton_value sub_nbr = baton_bytes(digits, sizeof digits);
    enum baton_lock lock = transaction->tatp.kind == TATP_UPDATE_LOCATION ? BATON_EXCLUSIVE : BATON_SHARED;
    native_link_note(native,
                     baton_row_read_unique(native->connection, transaction->progress.handle,
                                           native->tables[TATP_SUBSCRIBER], TATP_SUB_NBR_INDEX, &sub_nbr,
                                           lock, on_subscriber_found, transaction->operations));
}

/* ---- A subscriber with all its rows ---- */

static void insert_or_purge_row(struct transaction *transaction, struct tatp_key key)
{
    if (transaction->kind == TRANSACTION_PURGE) {
        delete_row(transaction, key, native_link_on_reply);
    } else if (tatp_rows_is_populated(key)) {
        struct tatp_row row;
        tatp_rows_make(key, &row);
        insert_row(transaction, key.table, &row, native_link_on_reply);
    }
}

static void insert_or_purge_subscriber(struct transaction *transaction)
{
    uint32_t s_id = key_of(transaction, TATP_SUBSCRIBER).s_id;
    baton_ignore_errors(transaction->progress.handle, transaction->kind == TRANSACTION_PURGE);
    insert_or_purge_row(transaction, (struct tatp_key){TATP_SUBSCRIBER, s_id, 0, 0});
    for (unsigned type = 1; type <= TATP_TYPES; type++) {
        insert_or_purge_row(transaction, (struct tatp_key){TATP_ACCESS_INFO, s_id, (uint8_t)type, 0});
        insert_or_purge_row(transaction, (struct tatp_key){TATP_SPECIAL_FACILITY, s_id, (uint8_t)type, 0});
        for (unsigned hour = 0; hour < TATP_HOURS; hour += TATP_START_TIME_STEP)
            insert_or_purge_row(transaction,
                                (struct tatp_key){TATP_CALL_FORWARDING, s_id, (uint8_t)type, (uint8_t)hour});
    }
    commit(transaction);
}

void native_tatp_start(struct native_link *native, struct transaction *transaction)
{
    if (transaction->kind != TRANSACTION_TATP) {
        if (begin(native, transaction))
            insert_or_purge_subscriber(transaction);
        return;
    }
    switch (transaction->tatp.kind) {
    case TATP_GET_SUBSCRIBER_DATA:
    case TATP_GET_ACCESS_DATA:
        read_row(transaction->operations, lone_key_of(transaction), on_lone_row);
        break;
    case TATP_GET_NEW_DESTINATION:
        get_new_destination(transaction);
        break;
    case TATP_UPDATE_SUBSCRIBER_DATA:
        if (begin(native, transaction))
            update_subscriber_data(transaction);
        break;
    default:
        if (begin(native, transaction))
            find_subscriber(transaction);
    }
}
