#include "client/row.h"

#include "client/connection.h"

#include <stdio.h>

int baton_row_explain(baton_connection *connection, const baton_column *column, baton_value value, int status)
{
    if (!connection)
        return status;
    char size[16] = "", length[64];
    if (column->type == BATON_TYPE_DECIMAL)
        snprintf(size, sizeof size, "(%u,%u)", BATON_DECIMAL_PRECISION(column->size),
                 BATON_DECIMAL_SCALE(column->size));
    else if (column->size)
        snprintf(size, sizeof size, ":%u", column->size);
    const char *cause = baton_status_text(status);
    if (value.kind == BATON_KIND_BYTES && status == BATON_OUT_OF_RANGE) {
        snprintf(length, sizeof length, "the value is too %s: it has %zu bytes",
                 value.length < column->size ? "short" : "long", (size_t)value.length);
        cause = length;
    } else if (value.kind == BATON_KIND_BYTES && column->type == BATON_TYPE_TEXT) {
        cause = "the value is not valid UTF-8";
    } else if (column->type == BATON_TYPE_DECIMAL && status == BATON_OUT_OF_RANGE) {
        cause = "the value has too many digits before or after the point";
    } else if (column->type == BATON_TYPE_DATE && status == BATON_OUT_OF_RANGE) {
        cause = "a date has no time of day, and lies in the years 1 to 9999";
    }
    connection->value_error_status = status;
    snprintf(connection->value_error, sizeof connection->value_error, "column %s (%s%s): %s", column->name,
             baton_type_name(column->type), size, cause);
    if (connection->state == BATON_OK)
        snprintf(connection->error, sizeof connection->error, "%s", connection->value_error);
    return status;
}

/* Of a key whose tuples are whole. One that is too long for the header makes the node refuse it. */
static uint16_t partition_key_length(size_t length)
{
    return (uint16_t)MIN(length, UINT16_MAX);
}

/* `row` has fitted values in its key columns. */
static int issue_with_key_of(const baton_value *row, baton_connection *connection,
                             struct baton_request *request, const baton_table *table,
                             baton_callback *callback, void *context, uint8_t **value)
{
    size_t first = baton_wire_tuple_measure(&table->layout, BATON_WIRE_PARTITION_TUPLE, row);
    request->table = table->header.id;
    request->partition_key_length = partition_key_length(first);
    request->key.length = first + baton_wire_tuple_measure(&table->layout, BATON_WIRE_KEY_TUPLE, row);
    uint8_t *out = NULL;
    int status = baton_request_issue_in_place(connection, request, callback, context, &out);
    if (status == BATON_OK) {
        out = baton_wire_tuple_pack(&table->layout, BATON_WIRE_PARTITION_TUPLE, row, out);
        *value = baton_wire_tuple_pack(&table->layout, BATON_WIRE_KEY_TUPLE, row, out);
    }
    return status;
}

int baton_row_issue(baton_connection *connection, struct baton_request *request, const baton_table *table,
                    const baton_value *key, baton_callback *callback, void *context, uint8_t **value)
{
    if (!baton_table_is_open(table))
        return baton_request_refuse(request->transaction, BATON_BAD_CALL);
    baton_value row[BATON_COLUMNS_MAX];
    memset(row, 0, table->layout.column_count * sizeof(*row));
    int status = BATON_OK;
    for (size_t i = 0; status == BATON_OK && i < table->key_column_count; i++)
        status = baton_row_set(connection, table, row, table->key_columns[i], key[i]);
    if (status != BATON_OK)
        return baton_request_refuse(request->transaction, status);
    return issue_with_key_of(row, connection, request, table, callback, context, value);
}

int baton_row_read(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                   const baton_value *key, enum baton_lock lock, baton_callback *callback, void *context)
{
    struct baton_request request = {
        .opcode = BATON_WIRE_READ, .flags = (uint8_t)lock, .transaction = transaction};
    uint8_t *out = NULL;
    return baton_row_issue(connection, &request, table, key, callback, context, &out);
}

int baton_row_read_unique(baton_connection *connection, baton_transaction *transaction,
                          const baton_table *table, size_t index, const baton_value *values,
                          enum baton_lock lock, baton_callback *callback, void *context)
{
    if (!baton_table_is_open(table))
        return baton_request_refuse(transaction, BATON_BAD_CALL);
    if (index >= table->header.index_count || !(table->indexes[index].flags & BATON_INDEX_UNIQUE))
        return baton_request_refuse(transaction, BATON_NO_SUCH_INDEX);
    const struct baton_wire_index *definition = &table->indexes[index];
    const struct baton_wire_layout *layout = &table->index_layouts[index].layout;
    baton_value fitted[BATON_KEY_COLUMNS_MAX];
    for (size_t i = 0; i < layout->column_count; i++) {
        fitted[i] = values[i];
        int status = baton_wire_value_fit(&layout->slots[i], &fitted[i]);
        if (unlikely(status != BATON_OK)) {
            baton_row_explain(connection, &table->public_columns[definition->columns[i]], values[i], status);
            return baton_request_refuse(transaction, status);
        }
    }
    struct baton_request request = {.opcode = BATON_WIRE_READ_UNIQUE,
                                    .flags = (uint8_t)lock,
                                    .table = table->header.id,
                                    .transaction = transaction,
                                    .key.length =
                                        baton_wire_tuple_measure(layout, BATON_WIRE_KEY_TUPLE, fitted),
                                    .value = bytes_of(&definition->id, sizeof definition->id)};
    uint8_t *out = NULL;
    int status = baton_request_issue_in_place(connection, &request, callback, context, &out);
    if (status == BATON_OK)
        bytes_copy(baton_wire_tuple_pack(layout, BATON_WIRE_KEY_TUPLE, fitted, out), request.value);
    return status;
}

int baton_row_delete(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                     const baton_value *key, baton_callback *callback, void *context)
{
    struct baton_request request = {.opcode = BATON_WIRE_DELETE, .transaction = transaction};
    uint8_t *out = NULL;
    return baton_row_issue(connection, &request, table, key, callback, context, &out);
}

int baton_row_read_columns(baton_connection *connection, baton_transaction *transaction,
                           const baton_table *table, const baton_value *key, const uint16_t *columns,
                           size_t count, enum baton_lock lock, baton_callback *callback, void *context)
{
    if (count > BATON_COLUMNS_MAX)
        return baton_request_refuse(transaction, BATON_BAD_CALL);
    struct baton_request request = {.opcode = BATON_WIRE_READ_COLUMNS,
                                    .flags = (uint8_t)lock,
                                    .transaction = transaction,
                                    .value = bytes_of(columns, count * sizeof(*columns))};
    uint8_t *out = NULL;
    int status = baton_row_issue(connection, &request, table, key, callback, context, &out);
    if (out)
        bytes_copy(out, request.value);
    return status;
}

int baton_row_update_columns(baton_connection *connection, baton_transaction *transaction,
                             const baton_table *table, const baton_value *key, const uint16_t *columns,
                             const baton_value *values, size_t count, baton_callback *callback, void *context)
{
    baton_value fitted[BATON_COLUMNS_MAX];
    int status = count <= BATON_COLUMNS_MAX && baton_table_is_open(table) ? BATON_OK : BATON_BAD_CALL;
    for (size_t i = 0; status == BATON_OK && i < count; i++)
        if (columns[i] < table->layout.column_count)
            status = baton_row_set(connection, table, fitted, columns[i], values[i]);
    if (status != BATON_OK)
        return baton_request_refuse(transaction, status);

    struct baton_request request = {.opcode = BATON_WIRE_UPDATE_COLUMNS, .transaction = transaction};
    for (size_t i = 0; i < count; i++)
        request.value.length += sizeof(*columns) + baton_wire_value_length(values[i]);
    uint8_t *out = NULL;
    status = baton_row_issue(connection, &request, table, key, callback, context, &out);
    for (size_t i = 0; out && i < count; i++)
        out = baton_wire_value_write(bytes_copy(out, bytes_of(&columns[i], sizeof(*columns))), values[i]);
    return status;
}

static int issue_whole_row(uint8_t opcode, baton_connection *connection, baton_transaction *transaction,
                           const baton_table *table, const baton_value *row, baton_callback *callback,
                           void *context)
{
    baton_value fitted[BATON_COLUMNS_MAX];
    int status = baton_table_is_open(table) ? BATON_OK : BATON_BAD_CALL;
    for (size_t i = 0; status == BATON_OK && i < table->layout.column_count; i++)
        status = baton_row_set(connection, table, fitted, i, row[i]);
    if (status != BATON_OK)
        return baton_request_refuse(transaction, status);

    struct baton_request request = {.opcode = opcode, .transaction = transaction};
    request.value.length = baton_wire_tuple_measure(&table->layout, BATON_WIRE_VALUE_TUPLE, fitted);
    uint8_t *out = NULL;
    status = issue_with_key_of(fitted, connection, &request, table, callback, context, &out);
    if (status == BATON_OK)
        baton_wire_tuple_pack(&table->layout, BATON_WIRE_VALUE_TUPLE, fitted, out);
    return status;
}

int baton_row_insert(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                     const baton_value *row, baton_callback *callback, void *context)
{
    return issue_whole_row(BATON_WIRE_INSERT, connection, transaction, table, row, callback, context);
}

int baton_row_update(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                     const baton_value *row, baton_callback *callback, void *context)
{
    return issue_whole_row(BATON_WIRE_UPDATE, connection, transaction, table, row, callback, context);
}

int baton_row_write(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                    const baton_value *row, baton_callback *callback, void *context)
{
    return issue_whole_row(BATON_WIRE_WRITE, connection, transaction, table, row, callback, context);
}

int baton_row_packed(baton_connection *connection, baton_transaction *transaction, const baton_table *table,
                     enum baton_wire_opcode opcode, const baton_packed_row *row, enum baton_lock lock,
                     baton_callback *callback, void *context)
{
    if (!baton_table_is_open(table) || opcode < BATON_WIRE_READ || opcode > BATON_WIRE_DELETE ||
        !baton_wire_tuple_is_whole(&table->layout, BATON_WIRE_PARTITION_TUPLE, row->key, row->key_length))
        return baton_request_refuse(transaction, BATON_BAD_CALL);
    struct baton_request request = {.opcode = (uint8_t)opcode,
                                    .flags = opcode == BATON_WIRE_READ ? (uint8_t)lock : 0,
                                    .partition_key_length = partition_key_length(baton_wire_tuple_length(
                                        &table->layout, BATON_WIRE_PARTITION_TUPLE, row->key)),
                                    .table = table->header.id,
                                    .transaction = transaction,
                                    .key = bytes_of(row->key, row->key_length),
                                    .value = bytes_of(row->value, row->value_length)};
    return baton_request_issue(connection, &request, callback, context);
}

int baton_row_unpack(const baton_table *table, const baton_result *result, baton_value *row)
{
    if (result->status != BATON_OK)
        return result->status;
    if (!baton_table_is_open(table))
        return BATON_BAD_CALL;
    const struct baton_wire_layout *layout = &table->layout;
    if (!baton_wire_tuple_is_exact(layout, BATON_WIRE_VALUE_TUPLE, result->data, result->length))
        return BATON_BAD_REPLY;
    for (size_t i = 0; i < layout->column_count; i++)
        if (layout->slots[i].tuple == BATON_WIRE_VALUE_TUPLE)
            row[i] = baton_wire_row_get(layout, NULL, result->data, i);
    return BATON_OK;
}

bool baton_row_cut(struct bytes *rows, baton_packed_row *row)
{
    struct baton_wire_batch_row header;
    if (rows->length < sizeof(header))
        return false;
    memcpy(&header, rows->data, sizeof(header));
    size_t length = sizeof(header) + header.key_length + header.value_length;
    if (length > rows->length)
        return false;
    const uint8_t *key = rows->data + sizeof(header);
    *row = (baton_packed_row){key, header.key_length, key + header.key_length, header.value_length};
    *rows = bytes_of(rows->data + length, rows->length - length);
    return true;
}

int baton_row_unpack_whole(const baton_table *table, const baton_result *result, baton_value *row)
{
    if (result->status != BATON_OK)
        return result->status;
    if (!baton_table_is_open(table))
        return BATON_BAD_CALL;
    struct bytes rest = bytes_of(result->data, result->length);
    baton_packed_row packed;
    if (!baton_row_cut(&rest, &packed) || !baton_row_is_sound(table, &packed))
        return BATON_BAD_REPLY;
    baton_row_get_all(table, &packed, row);
    return BATON_OK;
}

int baton_values_unpack(const baton_result *result, baton_value *values, size_t *count)
{
    size_t room = *count;
    *count = 0;
    if (result->status != BATON_OK)
        return result->status;
    for (size_t at = 0, size = 0; at < result->length; at += size) {
        if (*count == room)
            return BATON_BAD_CALL;
        size =
            baton_wire_value_read((const uint8_t *)result->data + at, result->length - at, &values[*count]);
        if (size == 0)
            return BATON_BAD_REPLY;
        ++*count;
    }
    return BATON_OK;
}
