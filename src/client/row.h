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
