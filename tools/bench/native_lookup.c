#include "bench/native_lookup.h"

#include "base/require.h"

#include <baton/wire_table.h>

static const baton_table *table_of(const struct native_link *native, const struct operation *operation)
{
    return native->tables[operation->row % native->link.options->tables];
}

/* As packed bytes, like a key read's, so that the two cost the client the same. */
static void check_row(struct native_link *native, const struct operation *operation,
                      const baton_result *result)
{
    struct {
        struct baton_wire_batch_row lengths;
        uint64_t key;
    } start = {0};
    memcpy(&start, result->data, MIN(result->length, sizeof start));
    if (result->length < sizeof start || start.lengths.key_length != sizeof start.key ||
        start.key != operation->row)
        link_blame_wrong(&native->link, operation, "the unique index gave another row");
    else
        link_check_value(
            &native->link, operation,
            bytes_of((const uint8_t *)result->data + sizeof start, result->length - sizeof start));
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
