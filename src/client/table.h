/* A table as the client knows it: its schema, and the layout of its rows. Any thread, while none changes it.
 */
#pragma once

#include "base/bytes.h"

#include <baton/table.h>
#include <baton/wire_row.h>

struct baton_table {
    int status;                     /* the first error in its definition */
    struct baton_wire_table header; /* with an id of 0 until the node has it */
    struct baton_wire_column columns[BATON_COLUMNS_MAX];
    struct baton_wire_index indexes[BATON_INDEXES_MAX];
    baton_column public_columns[BATON_COLUMNS_MAX];
    baton_index public_indexes[BATON_INDEXES_MAX];
    struct baton_wire_layout layout;
    struct baton_wire_slot slots[BATON_COLUMNS_MAX];
    uint16_t key_columns[BATON_KEY_COLUMNS_MAX];
    size_t key_column_count;
    struct baton_index_layout {
        struct baton_wire_layout layout;
        struct baton_wire_slot slots[BATON_KEY_COLUMNS_MAX];
    } index_layouts[BATON_INDEXES_MAX];

    struct baton_wire_extras extras;
    size_t defaults_length, last_default_at;
    uint8_t defaults[BATON_DEFAULTS_BYTES_MAX]; /* a tagged value for each column */
};

/* False if `name` is too long for a name on the wire, which must be all zeros before. */
bool baton_name_copy(char *wire_name, const char *name);

int baton_index_define(struct baton_wire_index *index, const char *name, const uint16_t *columns,
                       size_t count, uint16_t flags);
int baton_column_define(struct baton_wire_column *column, const char *name, enum baton_type type,
                        uint32_t size, unsigned flags);

/* Writes baton_wire_table_length() of its header. */
void baton_table_write(const baton_table *table, uint8_t *out);

/* Makes `table` the schema at the start of `*input`, which a node sent, and steps over it. If that is
 * malformed, it returns false and changes nothing. */
bool baton_table_parse(baton_table *table, struct bytes *input);

/* Whether operations can be defined on it. */
static inline bool baton_table_is_open(const baton_table *table)
{
    return table && table->header.id != BATON_TABLE_KV;
}
