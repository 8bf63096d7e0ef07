#include "tables/tuple.h"

#include "base/require.h"

/* Room for every column of the largest row. */
#define OUTPUT_BYTES_MAX (BATON_VALUE_BYTES_MAX + 2 * BATON_KEY_BYTES_MAX)

void tuple_append_older_value(struct tuple row, struct buffer *out)
{
    const struct baton_wire_layout *layout = &row.format->layout;
    struct baton_value values[BATON_COLUMNS_MAX];
    for (size_t i = 0; i < layout->column_count; i++)
        values[i] = tuple_get(row, i);
    size_t length = baton_wire_tuple_measure(layout, BATON_WIRE_VALUE_TUPLE, values);
    uint8_t *room = buffer_reserve(out, length);
    if (room) {
        baton_wire_tuple_pack(layout, BATON_WIRE_VALUE_TUPLE, values, room);
        out->length += length;
    }
}

void tuple_append_row(struct tuple row, size_t key_length, struct buffer *out)
{
    struct baton_wire_batch_row header = {.key_length = (uint32_t)key_length};
    size_t header_at = out->length;
    uint8_t *room = buffer_reserve(out, sizeof header + key_length);
    if (!room)
        return;
    bytes_copy(room + sizeof header, bytes_of(row.key, key_length));
    size_t value_at = out->length += sizeof header + key_length;
    tuple_append_value(row, out);
    header.value_length = (uint32_t)(out->length - value_at);
    memcpy(out->data + header_at, &header, sizeof header);
}

int64_t tuple_deadline_ms(struct tuple row)
{
    enum { US_PER_MS = 1000, MS_PER_SECOND = 1000 };
    const struct baton_wire_extras *ttl = &row.format->ttl;
    struct baton_value time = ttl->has_ttl ? tuple_get(row, ttl->ttl_column) : baton_null();
    if (time.kind == BATON_KIND_NULL)
        return NO_DEADLINE;
    return MAX(time.integer / US_PER_MS + (int64_t)ttl->ttl_seconds * MS_PER_SECOND, NO_DEADLINE + 1);
}

int tuple_check_rules(const struct baton_wire_layout *layout, enum baton_wire_tuple tuple,
                      const uint8_t *data)
{
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct baton_wire_slot *slot = &layout->slots[i];
        if (slot->tuple != tuple || !baton_wire_slot_has_rules(slot))
            continue;
        struct baton_value value = baton_wire_row_get(layout, data, data, i);
        int status = baton_wire_value_fit(slot, &value);
        if (status != BATON_OK)
            return status;
    }
    return BATON_OK;
}

int tuple_check_key_with_rules(const struct baton_wire_layout *layout, struct bytes key,
                               size_t partition_key_length)
{
    if (!baton_wire_key_is_exact(layout, key.data, key.length))
        return BATON_BAD_REQUEST;
    size_t actual_length = baton_wire_tuple_length(layout, BATON_WIRE_PARTITION_TUPLE, key.data);
    if (actual_length != partition_key_length)
        return actual_length > UINT16_MAX ? BATON_TOO_LARGE : BATON_BAD_REQUEST;
    int status = tuple_check_rules(layout, BATON_WIRE_PARTITION_TUPLE, key.data);
    return status == BATON_OK ? tuple_check_rules(layout, BATON_WIRE_KEY_TUPLE, key.data) : status;
}

int tuple_output_add(struct tuple_output *output, struct baton_value value)
{
    size_t length = output->length + baton_wire_value_length(value);
    if (output->count == COUNT_OF(output->values) || length > OUTPUT_BYTES_MAX)
        return BATON_TOO_LARGE;
    output->values[output->count++] = value;
    output->length = length;
    return BATON_OK;
}

void tuple_output_write(const struct tuple_output *output, uint8_t *out)
{
    for (size_t i = 0; i < output->count; i++)
        out = baton_wire_value_write(out, output->values[i]);
}

void tuple_output_append_row(const struct tuple_output *output, struct buffer *rows)
{
    struct baton_wire_batch_row header = {0, (uint32_t)output->length};
    uint8_t *out = buffer_reserve(rows, sizeof header + output->length);
    if (out) {
        tuple_output_write(output, bytes_copy(out, bytes_of(&header, sizeof header)));
        rows->length += sizeof header + output->length;
    }
}

static uint16_t column_at(struct bytes list, size_t offset)
{
    uint16_t column = 0;
    memcpy(&column, list.data + offset, sizeof(column));
    return column;
}

int tuple_check_columns(const struct baton_wire_layout *layout, struct bytes columns)
{
    if (columns.length % sizeof(uint16_t) || columns.length > BATON_COLUMNS_MAX * sizeof(uint16_t))
        return BATON_BAD_REQUEST;
    for (size_t at = 0; at < columns.length; at += sizeof(uint16_t))
        if (column_at(columns, at) >= layout->column_count)
            return BATON_NO_SUCH_COLUMN;
    return BATON_OK;
}

int tuple_project(struct tuple row, struct bytes columns, struct tuple_output *output)
{
    tuple_output_clear(output);
    int status = BATON_OK;
    for (size_t at = 0; status == BATON_OK && at < columns.length; at += sizeof(uint16_t))
        status = tuple_output_add(output, tuple_get(row, column_at(columns, at)));
    return status;
}

int tuple_edit_set(struct tuple_edit *edit, size_t column, struct baton_value value)
{
    const struct baton_wire_layout *layout = &edit->row.format->layout;
    if (column >= layout->column_count)
        return BATON_NO_SUCH_COLUMN;
    if (layout->slots[column].tuple != BATON_WIRE_VALUE_TUPLE)
        return BATON_KEY_COLUMN;
    int status = baton_wire_value_fit(&layout->slots[column], &value);
    if (status != BATON_OK)
        return status;
    for (size_t i = 0; !edit->changed && i < layout->column_count; i++)
        edit->values[i] = tuple_get(edit->row, i);
    edit->values[column] = value;
    edit->changed = true;
    return BATON_OK;
}

int tuple_edit_apply(struct tuple_edit *edit, struct bytes changes)
{
    for (size_t at = 0, count = 0; at < changes.length; count++) {
        struct baton_value value;
        size_t value_at = MIN(at + sizeof(uint16_t), changes.length);
        size_t length = baton_wire_value_read(changes.data + value_at, changes.length - value_at, &value);
        if (length == 0 || count == BATON_COLUMNS_MAX)
            return BATON_BAD_REQUEST;
        int status = tuple_edit_set(edit, column_at(changes, at), value);
        if (status != BATON_OK)
            return status;
        at = value_at + length;
    }
    return BATON_OK;
}

size_t tuple_edit_measure(const struct tuple_edit *edit)
{
    require(edit->changed);
    return baton_wire_tuple_measure(&edit->row.format->layout, BATON_WIRE_VALUE_TUPLE, edit->values);
}

void tuple_edit_write(const struct tuple_edit *edit, uint8_t *out)
{
    require(edit->changed);
    baton_wire_tuple_pack(&edit->row.format->layout, BATON_WIRE_VALUE_TUPLE, edit->values, out);
}
