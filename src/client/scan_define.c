#include "client/connection.h"
#include "client/program.h"
#include "client/row.h"
#include "client/scan.h"

#include <baton/query.h>
#include <stdlib.h>

baton_scan *baton_scan_new(baton_connection *connection, const baton_table *table, const char *index)
{
    baton_scan *scan = calloc(1, sizeof(*scan));
    if (!scan)
        return NULL;
    scan->connection = connection;
    scan->table = table;
    if (!baton_table_is_open(table))
        scan->status = BATON_BAD_CALL;
    else if (index && (!*index || !baton_name_copy(scan->header.index, index)))
        scan->status = BATON_NO_SUCH_INDEX;
    return scan;
}

/* Whether the definition goes on, given that the step at hand has this status. */
static bool proceed(baton_scan *scan, int status)
{
    if (!scan || scan->status != BATON_OK)
        return false;
    scan->status = scan->started ? BATON_BAD_CALL : status;
    return scan->status == BATON_OK;
}

/* Room for a part, in place of what it held; NULL after an error. */
static uint8_t *replace_part(baton_scan *scan, enum baton_scan_part part, size_t length)
{
    if (!proceed(scan, length <= BATON_VALUE_BYTES_MAX ? BATON_OK : BATON_TOO_LARGE))
        return NULL;
    baton_queue_clear(&scan->parts[part]);
    uint8_t *room = baton_queue_extend(&scan->parts[part], length);
    proceed(scan, room ? BATON_OK : BATON_CLIENT_OUT_OF_MEMORY);
    return room;
}

static void set_part(baton_scan *scan, enum baton_scan_part part, struct bytes bytes)
{
    uint8_t *room = replace_part(scan, part, bytes.length);
    if (room)
        bytes_copy(room, bytes);
}

static void set_bound(baton_scan *scan, enum baton_scan_part part, const baton_value *values, size_t count,
                      bool inclusive)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += baton_wire_value_length(values[i]);
    uint8_t *out = replace_part(scan, part, length);
    if (!out)
        return;
    for (size_t i = 0; i < count; i++)
        out = baton_wire_value_write(out, values[i]);
    uint32_t exclusive = part == BATON_SCAN_LOW ? BATON_WIRE_SCAN_ABOVE_LOW : BATON_WIRE_SCAN_BELOW_HIGH;
    scan->header.flags = inclusive ? scan->header.flags & ~exclusive : scan->header.flags | exclusive;
}

void baton_scan_low(baton_scan *scan, const baton_value *values, size_t count, bool inclusive)
{
    set_bound(scan, BATON_SCAN_LOW, values, count, inclusive);
}

void baton_scan_high(baton_scan *scan, const baton_value *values, size_t count, bool inclusive)
{
    set_bound(scan, BATON_SCAN_HIGH, values, count, inclusive);
}

void baton_scan_descending(baton_scan *scan)
{
    if (proceed(scan, BATON_OK))
        scan->header.flags |= BATON_WIRE_SCAN_DESCENDING;
}

void baton_scan_partition(baton_scan *scan, const baton_value *values)
{
    if (!proceed(scan, BATON_OK))
        return;
    const struct baton_wire_layout *layout = &scan->table->layout;
    baton_value row[BATON_COLUMNS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < layout->column_count; i++)
        if (layout->slots[i].tuple == BATON_WIRE_PARTITION_TUPLE &&
            !proceed(scan, baton_row_set(scan->connection, scan->table, row, i, values[count++])))
            return;
    if (!proceed(scan, count ? BATON_OK : BATON_BAD_CALL))
        return;
    size_t length = baton_wire_tuple_measure(layout, BATON_WIRE_PARTITION_TUPLE, row);
    uint8_t *out = replace_part(scan, BATON_SCAN_PARTITION_KEY, length);
    if (out)
        baton_wire_tuple_pack(layout, BATON_WIRE_PARTITION_TUPLE, row, out);
}

void baton_scan_columns(baton_scan *scan, const uint16_t *columns, size_t count)
{
    if (proceed(scan, count >= 1 && count <= BATON_COLUMNS_MAX ? BATON_OK : BATON_BAD_CALL))
        set_part(scan, BATON_SCAN_COLUMNS, bytes_of(columns, count * sizeof(*columns)));
}

void baton_scan_aggregate(baton_scan *scan, const baton_term *terms, size_t count)
{
    if (proceed(scan, count >= 1 && count <= BATON_TERMS_MAX ? BATON_OK : BATON_BAD_CALL))
        set_part(scan, BATON_SCAN_TERMS, bytes_of(terms, count * sizeof(*terms)));
}

void baton_scan_filter(baton_scan *scan, const baton_program *program)
{
    if (proceed(scan, baton_program_state(program)))
        set_part(scan, BATON_SCAN_FILTER, baton_queue_bytes(&program->code));
}

void baton_scan_transaction(baton_scan *scan, baton_transaction *transaction)
{
    if (proceed(scan, BATON_OK)) {
        scan->transaction = transaction;
        scan->transaction_number = transaction ? transaction->number : 0;
    }
}

void baton_scan_limit(baton_scan *scan, uint64_t rows)
{
    if (proceed(scan, BATON_OK))
        scan->header.limit = rows;
}

void baton_scan_batch_rows(baton_scan *scan, uint32_t rows)
{
    if (proceed(scan, BATON_OK))
        scan->header.batch_rows = rows;
}
