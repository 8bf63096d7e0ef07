/* libbaton's calls on tables and their rows. docs/libbaton-tables.md is the guide; baton.h has the
 * conventions.
 *
 * Columns are numbered from 0, in the order defined. A *row* is an array with a value for each column; a
 * *key* has one for each column of the primary key, in the same order. A table may be used with any
 * connection to its node, and by many threads at once while none of them changes or frees it. */
#ifndef BATON_TABLE_H
#define BATON_TABLE_H

#include <baton/baton.h>
#include <baton/value.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct baton_table baton_table;
typedef struct baton_value baton_value;

/* ---- Defining a table. The first error sticks, and baton_table_create() returns it ---- */

/* `flags` are of enum baton_table_flag. NULL if memory ran out, which the next three calls take too. */
BATON_API baton_table *baton_table_new(const char *name, unsigned flags);
/* `size` is 0 but for text, bytes and binary. `flags` are of enum baton_column_flag. */
BATON_API int baton_table_add_column(baton_table *table, const char *name, enum baton_type type,
                                     uint32_t size, unsigned flags);
BATON_API int baton_table_add_index(baton_table *table, const char *name, const uint16_t *columns,
                                    size_t count);

/* ---- The dictionary. These calls block ---- */

/* After BATON_OK, `table` is ready for use. */
BATON_API int baton_table_create(baton_connection *connection, baton_table *table);
/* On failure `*table` is NULL. */
BATON_API int baton_table_open(baton_connection *connection, const char *name, baton_table **table);
BATON_API int baton_table_drop(baton_connection *connection, const char *name);
/* All tables, by name, and then a NULL. On failure `*tables` is NULL. */
BATON_API int baton_table_list(baton_connection *connection, baton_table ***tables);
/* Returns when the index is built; the table stays in use meanwhile. It updates `table`, as the next does. */
BATON_API int baton_index_create(baton_connection *connection, baton_table *table, const char *name,
                                 const uint16_t *columns, size_t count);
BATON_API int baton_index_drop(baton_connection *connection, baton_table *table, const char *name);

/* Both take NULL. */
BATON_API void baton_table_free(baton_table *table);
BATON_API void baton_table_list_free(baton_table **tables);

/* ---- What a table is like ---- */

/* Only the library makes these two, so later versions may add members at the end. */
typedef struct baton_column {
    const char *name;
    enum baton_type type;
    uint32_t size;
    unsigned flags; /* a partition column has BATON_COLUMN_KEY too */
} baton_column;

typedef struct baton_index {
    const char *name;
    const uint16_t *columns;
    size_t column_count;
} baton_index;

BATON_API const char *baton_table_name(const baton_table *table);
BATON_API unsigned baton_table_flags(const baton_table *table);
BATON_API size_t baton_table_column_count(const baton_table *table);
BATON_API size_t baton_table_index_count(const baton_table *table);
/* NULL past the last. Valid until the table is changed or freed. */
BATON_API const baton_column *baton_table_column(const baton_table *table, size_t number);
BATON_API const baton_index *baton_table_index(const baton_table *table, size_t number);
/* The number of the column with this name, in any letter case, or -1. */
BATON_API int baton_table_find_column(const baton_table *table, const char *name);

/* ---- Defining operations on rows, like those on kv in baton.h ----
 *
 * On a table that was dropped since it was opened, they end with BATON_TABLE_CHANGED. */

/* Give the result to baton_row_unpack(). */
BATON_API int baton_row_read(baton_connection *connection, baton_transaction *transaction,
                             const baton_table *table, const baton_value *key, enum baton_lock lock,
                             baton_callback *callback, void *context);
/* Give the result to baton_values_unpack(). */
BATON_API int baton_row_read_columns(baton_connection *connection, baton_transaction *transaction,
                                     const baton_table *table, const baton_value *key,
                                     const uint16_t *columns, size_t count, enum baton_lock lock,
                                     baton_callback *callback, void *context);
BATON_API int baton_row_insert(baton_connection *connection, baton_transaction *transaction,
                               const baton_table *table, const baton_value *row, baton_callback *callback,
                               void *context);
BATON_API int baton_row_update(baton_connection *connection, baton_transaction *transaction,
                               const baton_table *table, const baton_value *row, baton_callback *callback,
                               void *context);
BATON_API int baton_row_write(baton_connection *connection, baton_transaction *transaction,
                              const baton_table *table, const baton_value *row, baton_callback *callback,
                              void *context);
/* Sets `columns[i]` to `values[i]`, and leaves the others. The primary key can't be changed. */
BATON_API int baton_row_update_columns(baton_connection *connection, baton_transaction *transaction,
                                       const baton_table *table, const baton_value *key,
                                       const uint16_t *columns, const baton_value *values, size_t count,
                                       baton_callback *callback, void *context);
BATON_API int baton_row_delete(baton_connection *connection, baton_transaction *transaction,
                               const baton_table *table, const baton_value *key, baton_callback *callback,
                               void *context);

/* ---- Results. The values point into the result. Both return the result's status if it is an error ---- */

/* Fills in all of `row` but the columns of the primary key, which it leaves as they are. */
BATON_API int baton_row_unpack(const baton_table *table, const baton_result *result, baton_value *row);
/* For chosen columns and a program's outputs. `*count` is the room in `values` before, and their number
 * after. */
BATON_API int baton_values_unpack(const baton_result *result, baton_value *values, size_t *count);

/* ---- Packed rows, for the least work ----
 *
 * wire_row.h has the format. If no column is nullable, text or bytes, and there is no partition key, then the
 * key and the value are just their columns one after the other, little-endian and unpadded: a packed C
 * struct. The result of a read is the packed value. */

typedef struct baton_packed_row {
    const void *key;
    size_t key_length;
    const void *value;
    size_t value_length; /* 0 for a read or a delete */
} baton_packed_row;

/* `opcode` is BATON_WIRE_READ, INSERT, UPDATE, WRITE or DELETE. Only a read heeds `lock`. */
BATON_API int baton_row_packed(baton_connection *connection, baton_transaction *transaction,
                               const baton_table *table, enum baton_wire_opcode opcode,
                               const baton_packed_row *row, enum baton_lock lock, baton_callback *callback,
                               void *context);

#ifdef __cplusplus
}
#endif

#endif
