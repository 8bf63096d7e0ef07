/* The rows of typed tables: checking what a client sent, reading chosen columns, and changing some.
 * baton/wire_row.h has the format. Functions that return int return an enum baton_status. Any thread. */
#pragma once

#include "tables/table_format.h"

/* A row that passed the checks. Whatever its version, it reads as if it had the present columns. */
struct tuple {
    const struct table_format *format;
    const struct baton_wire_layout *layout; /* that it was written with */
    const uint8_t *key;
    const uint8_t *value;
};

static inline struct tuple tuple_of_stored(const struct table_format *format, unsigned kind, struct bytes key,
                                           struct bytes value)
{
    return (struct tuple){format, table_format_layout(format, table_format_version_of(kind, value)), key.data,
                          value.data};
}

static inline struct tuple tuple_of_row(const struct table_format *format, const struct row *row)
{
    return tuple_of_stored(format, row->kind, row_key(row), row_value(row));
}

/* One with the present columns. */
static inline struct tuple tuple_of_sent(const struct table_format *format, struct bytes key,
                                         struct bytes value)
{
    return (struct tuple){format, &format->layout, key.data, value.data};
}

static inline struct baton_value tuple_get(struct tuple row, size_t column)
{
    if (unlikely(row.layout->slots[column].tuple == SLOT_IS_ABSENT))
        return row.format->defaults[column];
    return baton_wire_row_get(row.layout, row.key, row.value, column);
}

void tuple_append_older_value(struct tuple row, struct buffer *out);

/* Appends its value as a client gets it. */
static inline void tuple_append_value(struct tuple row, struct buffer *out)
{
    if (likely(row.layout == &row.format->layout))
        buffer_append(
            out, bytes_of(row.value, baton_wire_tuple_length(row.layout, BATON_WIRE_VALUE_TUPLE, row.value)));
    else
        tuple_append_older_value(row, out);
}

/* Appends it as a tagged value. */
static inline void tuple_append_column(struct tuple row, size_t column, struct buffer *out)
{
    struct baton_value value = tuple_get(row, column);
    uint8_t *room = buffer_reserve(out, baton_wire_value_length(value));
    if (room)
        out->length += (size_t)(baton_wire_value_write(room, value) - room);
}

/* Appends the whole of it, as in a batch. */
void tuple_append_row(struct tuple row, size_t key_length, struct buffer *out);

/* When it expires, or NO_DEADLINE. */
int64_t tuple_deadline_ms(struct tuple row);

/* Checks the columns of one tuple against their sizes and types. `data` is the row's key or its value. */
int tuple_check_rules(const struct baton_wire_layout *layout, enum baton_wire_tuple tuple,
                      const uint8_t *data);
int tuple_check_key_with_rules(const struct baton_wire_layout *layout, struct bytes key,
                               size_t partition_key_length);

/* A key is canonical: two that pass are equal in their columns only if they are in their bytes. */
static inline int tuple_check_key(const struct baton_wire_layout *layout, struct bytes key,
                                  size_t partition_key_length)
{
    const struct baton_wire_shape *first = &layout->tuples[BATON_WIRE_PARTITION_TUPLE];
    const struct baton_wire_shape *second = &layout->tuples[BATON_WIRE_KEY_TUPLE];
    if (first->has_rules || second->has_rules)
        return tuple_check_key_with_rules(layout, key, partition_key_length);
    return key.length == first->fixed_length + second->fixed_length &&
                   partition_key_length == first->fixed_length
               ? BATON_OK
               : BATON_BAD_REQUEST;
}

static inline int tuple_check_value(const struct baton_wire_layout *layout, struct bytes value)
{
    if (!baton_wire_tuple_is_exact(layout, BATON_WIRE_VALUE_TUPLE, value.data, value.length))
        return BATON_BAD_REQUEST;
    if (!layout->tuples[BATON_WIRE_VALUE_TUPLE].has_rules)
        return BATON_OK;
    return tuple_check_rules(layout, BATON_WIRE_VALUE_TUPLE, value.data);
}

/* Values on their way to a client, as tagged values. They point into the row or the program that they came
 * from. */
struct tuple_output {
    size_t count;
    size_t length; /* once written */
    struct baton_value values[BATON_COLUMNS_MAX];
};

static inline void tuple_output_clear(struct tuple_output *output)
{
    output->count = output->length = 0;
}

int tuple_output_add(struct tuple_output *output, struct baton_value value);
/* Writes `output->length` bytes. */
void tuple_output_write(const struct tuple_output *output, uint8_t *out);
/* Appends them as a row of a batch. */
void tuple_output_append_row(const struct tuple_output *output, struct buffer *rows);

/* `columns` is a list of 16-bit column numbers. */
int tuple_check_columns(const struct baton_wire_layout *layout, struct bytes columns);
/* Makes `output` those columns, which passed the check. */
int tuple_project(struct tuple row, struct bytes columns, struct tuple_output *output);

/* Changes to a row, which stays as it is. They end as a new value. */
struct tuple_edit {
    struct tuple row;
    bool changed;                                 /* until then, `values` is not filled in */
    struct baton_value values[BATON_COLUMNS_MAX]; /* they point into the row, or to what was set */
};

static inline void tuple_edit_begin(struct tuple_edit *edit, struct tuple row)
{
    edit->row = row;
    edit->changed = false;
}

static inline struct baton_value tuple_edit_get(const struct tuple_edit *edit, size_t column)
{
    return edit->changed ? edit->values[column] : tuple_get(edit->row, column);
}

int tuple_edit_set(struct tuple_edit *edit, size_t column, struct baton_value value);
/* `changes` is the value of an UPDATE_COLUMNS request. */
int tuple_edit_apply(struct tuple_edit *edit, struct bytes changes);

/* For an edit that has changed something: the new value's length, which may be too large, and its bytes. */
size_t tuple_edit_measure(const struct tuple_edit *edit);
void tuple_edit_write(const struct tuple_edit *edit, uint8_t *out);
