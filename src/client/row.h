/* What programs and scans share with the operations on rows. Only the thread that owns the connection. */
#pragma once

#include "base/hints.h"
#include "client/request.h"
#include "client/table.h"

/* Issues `request` on the row with this key. The caller writes the request's value at `*value`. */
int baton_row_issue(baton_connection *connection, struct baton_request *request, const baton_table *table,
                    const baton_value *key, baton_callback *callback, void *context, uint8_t **value);

/* Makes baton_error() name the column that `value` does not fit. Returns `status`. */
__attribute__((cold)) int baton_row_explain(baton_connection *connection, const baton_column *column,
                                            baton_value value, int status);

/* Sets `row[column]` to `value` as that column would hold it, or returns why it can't. */
static inline int baton_row_set(baton_connection *connection, const baton_table *table, baton_value *row,
                                size_t column, baton_value value)
{
    row[column] = value;
    int status = baton_wire_value_fit(&table->layout.slots[column], &row[column]);
    return likely(status == BATON_OK)
               ? status
               : baton_row_explain(connection, &table->public_columns[column], value, status);
}

/* Steps over the row at the start of `*rows`, which are as in a batch. False if there is no whole one. */
bool baton_row_cut(struct bytes *rows, baton_packed_row *row);

static inline bool baton_row_is_sound(const baton_table *table, const baton_packed_row *row)
{
    return baton_wire_key_is_exact(&table->layout, row->key, row->key_length) &&
           baton_wire_tuple_is_exact(&table->layout, BATON_WIRE_VALUE_TUPLE, row->value, row->value_length);
}

/* Of a sound one. */
static inline void baton_row_get_all(const baton_table *table, const baton_packed_row *row,
                                     baton_value *values)
{
    for (size_t i = 0; i < table->layout.column_count; i++)
        values[i] = baton_wire_row_get(&table->layout, row->key, row->value, i);
}
