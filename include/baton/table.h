/* libbaton's calls on tables and their rows. docs/reference/libbaton-tables.md is the guide; baton.h has the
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

/* `flags` are of enum baton_table_flag. NULL if memory ran out, which the calls below take too. */
BATON_API baton_table *baton_table_new(const char *name, unsigned flags);
/* `size` is 0 but for text, bytes, binary and decimal. `flags` are of enum baton_column_flag. */
BATON_API int baton_table_add_column(baton_table *table, const char *name, enum baton_type type,
                                     uint32_t size, unsigned flags);
BATON_API int baton_table_add_index(baton_table *table, const char *name, const uint16_t *columns,
                                    size_t count);
/* A row with a NULL in one of its columns is no duplicate of any. */
BATON_API int baton_table_add_unique_index(baton_table *table, const char *name, const uint16_t *columns,
                                           size_t count);
/* Gives the column that was added last a default, for baton_row_defaults(). The bytes are copied. */
BATON_API int baton_table_set_default(baton_table *table, baton_value value);
/* A row expires that many seconds after the time in this column, a timestamp or a date.
 * A row with NULL there never expires. */
BATON_API int baton_table_set_ttl(baton_table *table, size_t column, uint32_t seconds);

/* ---- The dictionary. These calls block ---- */

/* After BATON_OK, `table` is ready for use. */
BATON_API int baton_table_create(baton_connection *connection, baton_table *table);
/* On failure `*table` is NULL. */
BATON_API int baton_table_open(baton_connection *connection, const char *name, baton_table **table);
BATON_API int baton_table_drop(baton_connection *connection, const char *name);
/* All tables, by name, and then a NULL. On failure `*tables` is NULL. */
BATON_API int baton_table_list(baton_connection *connection, baton_table ***tables);
/* Returns when the index is built; the table stays in use meanwhile. It updates `table`, as all below do. */
BATON_API int baton_index_create(baton_connection *connection, baton_table *table, const char *name,
                                 const uint16_t *columns, size_t count);
/* BATON_DUPLICATE if two rows have the same values. */
BATON_API int baton_unique_index_create(baton_connection *connection, baton_table *table, const char *name,
                                        const uint16_t *columns, size_t count);
BATON_API int baton_index_drop(baton_connection *connection, baton_table *table, const char *name);

/* These three touch no row. From then on, every other handle of the table gets BATON_TABLE_CHANGED. */
/* It becomes the last column. The rows that exist get the default, which is NULL only for a nullable one. */
BATON_API int baton_column_add(baton_connection *connection, baton_table *table, const char *name,
                               enum baton_type type, uint32_t size, unsigned flags,
                               baton_value default_value);
/* The later columns' numbers go down by one. */
BATON_API int baton_column_drop(baton_connection *connection, baton_table *table, const char *name);
BATON_API int baton_table_rename(baton_connection *connection, baton_table *table, const char *name);

/* Both take NULL. */
BATON_API void baton_table_free(baton_table *table);
BATON_API void baton_table_list_free(baton_table **tables);

/* ---- What a table is like ---- */

/* Only the library makes these two, so later versions may add members at the end. */
typedef struct baton_column {
    const char *name;
    enum baton_type type;
    uint32_t size;
    unsigned flags;            /* a partition column has BATON_COLUMN_KEY too */
    baton_value default_value; /* NULL if it has none */
} baton_column;

typedef struct baton_index {
    const char *name;
    const uint16_t *columns;
    size_t column_count;
    unsigned flags; /* of enum baton_index_flag */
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
/* The same for an index. */
BATON_API int baton_table_find_index(const baton_table *table, const char *name);
/* The number of the column by which its rows expire, or -1. `seconds` may be NULL. */
BATON_API int baton_table_ttl(const baton_table *table, uint32_t *seconds);

/* Sets each value of `row` to its column's default, or to NULL. */
BATON_API void baton_row_defaults(const baton_table *table, baton_value *row);

/* ---- Defining operations on rows, like those on kv in baton.h ----
 *
 * On a table that was dropped or changed since it was opened, they end with BATON_TABLE_CHANGED. A write that
 * would give two rows the same values in a unique index ends with BATON_DUPLICATE. */

/* Give the result to baton_row_unpack(). */
BATON_API int baton_row_read(baton_connection *connection, baton_transaction *transaction,
                             const baton_table *table, const baton_value *key, enum baton_lock lock,
                             baton_callback *callback, void *context);
/* Reads the row that has these values in the unique index with this number. Give the result to
 * baton_row_unpack_whole(). */
BATON_API int baton_row_read_unique(baton_connection *connection, baton_transaction *transaction,
                                    const baton_table *table, size_t index, const baton_value *values,
                                    enum baton_lock lock, baton_callback *callback, void *context);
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

/* ---- Results. The values point into the result. All return the result's status if it is an error ---- */

/* Fills in all of `row` but the columns of the primary key, which it leaves as they are. */
BATON_API int baton_row_unpack(const baton_table *table, const baton_result *result, baton_value *row);
/* For a read by a unique index. It fills in the primary key too. */
BATON_API int baton_row_unpack_whole(const baton_table *table, const baton_result *result, baton_value *row);
/* For chosen columns and a program's outputs. `*count` is the room in `values` before, and their number
 * after. */
BATON_API int baton_values_unpack(const baton_result *result, baton_value *values, size_t *count);

/* ---- Values from text ---- */

/* Reads a value of any type but text, bytes and binary, as docs/reference/tables.md writes them, in any
 * locale. Returns NULL, or else a sentence that says how to write it. Whether it is in a column's range is
 * not checked. */
BATON_API const char *baton_value_parse(enum baton_type type, const char *text, baton_value *value);
/* The same for bytes and binary: 0x00ff is decoded in place, and any other text stands for itself. */
BATON_API const char *baton_value_parse_bytes(char *text, baton_value *value);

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
