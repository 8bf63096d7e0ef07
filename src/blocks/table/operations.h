/* The operations on one row of a typed table: rows of the table in blocks/operation.h. */
#pragma once

#define TABLE_OPERATIONS(X)                                           \
    X(TABLE_READ, table_read, OPERATION_IS_SHAREABLE)                 \
    X(TABLE_READ_COLUMNS, table_read_columns, OPERATION_IS_SHAREABLE) \
    X(TABLE_INSERT, table_insert, OPERATION_WRITES)                   \
    X(TABLE_UPDATE, table_update, OPERATION_WRITES)                   \
    X(TABLE_WRITE, table_write, OPERATION_WRITES)                     \
    X(TABLE_DELETE, table_delete, OPERATION_WRITES | OPERATION_FREES) \
    X(TABLE_UPDATE_COLUMNS, table_update_columns, OPERATION_WRITES)   \
    X(TABLE_PROGRAM, table_run_program, OPERATION_WRITES)
