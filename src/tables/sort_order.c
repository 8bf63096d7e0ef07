#include "tables/sort_order.h"

#include "tables/value.h"

#include <endian.h>

#define SIGN_BIT (UINT64_C(1) << 63)

void sort_order_init(struct sort_order *order, const struct table_format *format,
                     const struct baton_wire_index *index)
{
    const struct baton_wire_layout *layout = &format->layout;
    *order = (struct sort_order){.format = format};
    bool is_taken[BATON_COLUMNS_MAX] = {false};
    for (size_t i = 0; i < index->column_count; i++) {
        order->columns[order->column_count++] = index->columns[i];
        is_taken[index->columns[i]] = true;
    }
    for (size_t column = 0; column < layout->column_count; column++)
        if (layout->slots[column].tuple != BATON_WIRE_VALUE_TUPLE && !is_taken[column])
            order->columns[order->column_count++] = (uint16_t)column;
    require(order->column_count <= SORT_COLUMNS_MAX);
}

/* Bits that sort as the number does, starting at the top. */
static uint64_t sortable_bits(const struct baton_wire_slot *slot, struct baton_value value)
{
    if (value.kind == BATON_KIND_NULL)
        return 0;
    if (value.kind != BATON_KIND_REAL)
        return value.natural << (64 - 8 * slot->width) ^ (value.kind == BATON_KIND_UINT ? 0 : SIGN_BIT);
    if (isnan(value.real))
        return UINT64_MAX;
    return value.real < 0 ? ~value.natural : value.natural | SIGN_BIT; /* so -0 is 0 */
}

struct abbreviator {
    uint8_t bytes[sizeof(struct abbreviation) + sizeof(uint64_t)]; /* a number may reach past the end */
    size_t length;
};

static void abbreviate_value(struct abbreviator *out, const struct baton_wire_slot *slot,
                             struct baton_value value)
{
    if (slot->null_bit != BATON_WIRE_NOWHERE)
        out->bytes[out->length++] = value.kind != BATON_KIND_NULL;
    if (slot->kind != BATON_KIND_BYTES) {
        uint64_t bits = htobe64(sortable_bits(slot, value));
        memcpy(out->bytes + out->length, &bits, sizeof bits);
        out->length += slot->kind == BATON_KIND_REAL ? sizeof bits : slot->width;
        return;
    }
    /* A varying column takes all the room: what followed a short value would be held against a long one's
     * tail. */
    size_t room = sizeof(struct abbreviation) - out->length;
    size_t width = slot->varies ? room : MIN(slot->width, room);
    memset(out->bytes + out->length, 0, width);
    bytes_copy(out->bytes + out->length, bytes_of(value.bytes, MIN(value.length, width)));
    out->length += width;
}

static void abbreviate(struct sort_point *point, const struct sort_order *order)
{
    struct abbreviator out = {0};
    for (size_t i = 0; i < point->value_count && out.length < sizeof(struct abbreviation); i++)
        abbreviate_value(&out, &order->format->layout.slots[order->columns[i]], point->values[i]);
    if (point->side == SORT_AFTER && out.length < sizeof(struct abbreviation))
        memset(out.bytes + out.length, UINT8_MAX, sizeof(struct abbreviation) - out.length);
    uint64_t halves[2];
    memcpy(halves, out.bytes, sizeof halves);
    point->abbreviation = (struct abbreviation){be64toh(halves[0]), be64toh(halves[1])};
}

void sort_point_of_row(struct sort_point *point, const struct sort_order *order, const struct row *row)
{
    point->is_abbreviated = true;
    point->side = SORT_AT;
    point->value_count = order->column_count;
    for (size_t i = 0; i < order->column_count; i++)
        point->values[i] = tuple_get(tuple_of_row(order->format, row), order->columns[i]);
    abbreviate(point, order);
}

/* Only as much of a long value counts as an abbreviation holds, so it is not worth checking as text. */
static bool fits(const struct baton_wire_slot *slot, struct baton_value *value)
{
    return (slot->varies && value->kind == BATON_KIND_BYTES) || baton_wire_value_fit(slot, value) == BATON_OK;
}

int sort_point_parse(struct sort_point *point, const struct sort_order *order, struct bytes values,
                     enum sort_side side)
{
    point->is_abbreviated = true;
    point->side = side;
    point->value_count = 0;
    for (size_t at = 0, length = 0; at < values.length; at += length) {
        struct baton_value value;
        length = baton_wire_value_read(values.data + at, values.length - at, &value);
        if (length == 0 || point->value_count == order->column_count)
            return BATON_BAD_REQUEST;
        const struct baton_wire_slot *slot = &order->format->layout.slots[order->columns[point->value_count]];
        if (!value_kinds_compare(value.kind, slot->kind))
            return BATON_TYPE_MISMATCH;
        point->is_abbreviated &= fits(slot, &value);
        point->values[point->value_count++] = value;
    }
    if (point->is_abbreviated)
        abbreviate(point, order);
    return BATON_OK;
}

void sort_order_write(const struct sort_order *order, const struct row *row, struct buffer *out)
{
    for (size_t i = 0; i < order->column_count; i++)
        tuple_append_column(tuple_of_row(order->format, row), order->columns[i], out);
}

int sort_point_compare_row(const struct sort_point *point, const struct sort_order *order,
                           const struct row *row)
{
    for (size_t i = 0; i < point->value_count; i++) {
        int result =
            value_compare(point->values[i], tuple_get(tuple_of_row(order->format, row), order->columns[i]));
        if (result)
            return result;
    }
    return point->side;
}

int sort_order_compare_tuples(const struct sort_order *order, struct tuple a, struct tuple b)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < order->column_count; i++)
        result = value_compare(tuple_get(a, order->columns[i]), tuple_get(b, order->columns[i]));
    return result;
}

int sort_order_compare_rows(const struct sort_order *order, const struct row *a, const struct row *b)
{
    return sort_order_compare_tuples(order, tuple_of_row(order->format, a), tuple_of_row(order->format, b));
}

static struct baton_value take_value(struct bytes *values)
{
    struct baton_value value;
    size_t length = baton_wire_value_read(values->data, values->length, &value);
    require(length > 0);
    *values = bytes_of(values->data + length, values->length - length);
    return value;
}

int sort_order_compare_written(struct bytes a, struct bytes b)
{
    int result = 0;
    while (result == 0 && a.length > 0)
        result = value_compare(take_value(&a), take_value(&b));
    return result;
}
