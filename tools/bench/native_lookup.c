#include "bench/native_lookup.h"

#include "base/require.h"

static const baton_table *table_of(const struct native_link *native, const struct operation *operation)
{
    return native->tables[operation->row % native->link.options->tables];
}

static void check_row(struct native_link *native, const struct operation *operation,
                      const baton_result *result)
{
    baton_value row[BATON_COLUMNS_MAX];
    if (baton_row_unpack_whole(table_of(native, operation), result, row) != BATON_OK ||
        row[0].natural != operation->row) {
        link_blame_wrong(&native->link, operation, "the unique index gave another row");
        return;
    }
    for (uint32_t i = 1; i < native->link.options->columns; i++) {
        uint32_t word = (uint32_t)row[i].natural;
        memcpy(native->value + (i - 1) * sizeof word, &word, sizeof word);
    }
    link_check_value(&native->link, operation, bytes_of(native->value, native->link.rows->value_bytes));
}

static void on_row(const baton_result *result, void *context)
{
    const struct operation *operation = context;
    if (likely(result->status == BATON_OK))
        check_row(native_link_of(operation->transaction->link), operation, result);
    native_link_on_reply(result, context);
}

void native_lookup_start(struct native_link *native, struct transaction *transaction, enum baton_lock lock)
{
    struct operation *operation = &transaction->operations[0];
    uint64_t stamp = rows_stamp(operation->row, ROW_VERSION_INSERTED);
    const baton_value values[NATIVE_LOOKUP_COLUMNS] = {baton_uint((uint32_t)stamp), baton_uint(stamp >> 32)};
    transaction->progress.awaited = 1;
    native_link_note(native, baton_row_read_unique(native->connection, NULL, table_of(native, operation),
                                                   NATIVE_LOOKUP_INDEX, values, lock, on_row, operation));
}
