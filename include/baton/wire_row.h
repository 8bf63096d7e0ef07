/* How a row of a table travels, which is also how the node stores it. A row is three tuples:
 *
 *     |<---------------- key ---------------->|<----- value ----->|
 *     | partition columns | other key columns | all other columns |
 *
 * and a tuple, which is empty if it has no columns, is
 *
 *     | a bit for each nullable column | a slot for each column | the bytes of text and bytes columns |
 *
 * A slot holds a number or a binary column itself; for text and bytes, it holds the 32-bit offset in the
 * tuple at which they end. So any column is found without looking at the others. A set bit means NULL.
 */
#ifndef BATON_WIRE_ROW_H
#define BATON_WIRE_ROW_H

#include <float.h>
#include <math.h>

#include <baton/status.h>
#include <baton/wire_table.h>
#include <baton/wire_value.h>

enum baton_wire_tuple {
    BATON_WIRE_PARTITION_TUPLE,
    BATON_WIRE_KEY_TUPLE,
    BATON_WIRE_VALUE_TUPLE,
    BATON_WIRE_TUPLES
};

#define BATON_WIRE_NOWHERE UINT32_MAX

struct baton_wire_slot {
    uint32_t offset;
    uint32_t width;
    uint32_t bytes_max;    /* of a value of the kind BYTES. For a decimal: its column's size */
    uint32_t previous_end; /* the offset of the slot of the varying column before this one, or NOWHERE */
    uint32_t null_bit;     /* or NOWHERE */
    uint8_t tuple, type, kind;
    bool varies;
};

struct baton_wire_shape {
    uint32_t fixed_length; /* of its bits and slots */
    uint32_t last_end;     /* the offset of the slot of its last varying column, or NOWHERE */
    bool has_rules;        /* some bytes are no value of one of its columns */
};

struct baton_wire_layout {
    size_t column_count;
    struct baton_wire_shape tuples[BATON_WIRE_TUPLES];
    struct baton_wire_slot *slots; /* one for each column */
};

enum { BATON_WIRE_BINARY_BYTES_MAX = 64 << 10 };

static inline uint32_t baton_wire_slot_width(const struct baton_wire_column *column)
{
#define BATON_TYPE_TEST(name, code, spelling, kind, width) \
    if ((width) != 0 && column->type == (code))            \
        return width;
    BATON_TYPE_TABLE(BATON_TYPE_TEST)
#undef BATON_TYPE_TEST
    return column->type == BATON_TYPE_BINARY ? column->size : (uint32_t)sizeof(uint32_t);
}

static inline uint8_t baton_wire_tuple_of(const struct baton_wire_column *column)
{
    if (column->flags & BATON_COLUMN_PARTITION)
        return BATON_WIRE_PARTITION_TUPLE;
    return column->flags & BATON_COLUMN_KEY ? BATON_WIRE_KEY_TUPLE : BATON_WIRE_VALUE_TUPLE;
}

/* Whether a layout can be made with this column. */
static inline bool baton_wire_column_is_sound(const struct baton_wire_column *column)
{
    if ((column->flags & BATON_COLUMN_NULLABLE) && baton_wire_tuple_of(column) != BATON_WIRE_VALUE_TUPLE)
        return false;
    if (column->type == BATON_TYPE_BINARY)
        return column->size >= 1 && column->size <= BATON_WIRE_BINARY_BYTES_MAX;
    if (column->type == BATON_TYPE_DECIMAL)
        return BATON_DECIMAL_PRECISION(column->size) >= 1 &&
               BATON_DECIMAL_PRECISION(column->size) <= BATON_DECIMAL_DIGITS_MAX &&
               BATON_DECIMAL_SCALE(column->size) <= BATON_DECIMAL_PRECISION(column->size);
    if (baton_type_kind(column->type) == BATON_KIND_BYTES)
        return column->size <= BATON_VALUE_BYTES_MAX;
    return baton_type_name(column->type) && column->size == 0;
}

static inline bool baton_wire_slot_has_rules(const struct baton_wire_slot *slot)
{
    return slot->varies || slot->type == BATON_TYPE_BOOL || slot->type == BATON_TYPE_DATE ||
           slot->type == BATON_TYPE_DECIMAL;
}

static inline void baton_wire_layout_init(struct baton_wire_layout *layout, struct baton_wire_slot *slots,
                                          const struct baton_wire_column *columns, size_t count)
{
    layout->slots = slots;
    uint32_t null_bits = 0;
    for (size_t i = 0; i < count; i++)
        layout->slots[i].null_bit =
            columns[i].flags & BATON_COLUMN_NULLABLE ? null_bits++ : BATON_WIRE_NOWHERE;
    for (int tuple = 0; tuple < BATON_WIRE_TUPLES; tuple++) {
        layout->tuples[tuple].fixed_length = tuple == BATON_WIRE_VALUE_TUPLE ? (null_bits + 7) / 8 : 0;
        layout->tuples[tuple].last_end = BATON_WIRE_NOWHERE;
        layout->tuples[tuple].has_rules = false;
    }
    for (size_t i = 0; i < count; i++) {
        struct baton_wire_slot *slot = &layout->slots[i];
        slot->tuple = baton_wire_tuple_of(&columns[i]);
        slot->type = columns[i].type;
        slot->kind = (uint8_t)baton_type_kind(slot->type);
        slot->varies = slot->kind == BATON_KIND_BYTES && slot->type != BATON_TYPE_BINARY;
        slot->width = baton_wire_slot_width(&columns[i]);
        slot->bytes_max = columns[i].size ? columns[i].size : (uint32_t)BATON_VALUE_BYTES_MAX;

        struct baton_wire_shape *shape = &layout->tuples[slot->tuple];
        slot->offset = shape->fixed_length;
        slot->previous_end = shape->last_end;
        shape->fixed_length += slot->width;
        shape->has_rules = shape->has_rules || baton_wire_slot_has_rules(slot);
        if (slot->varies)
            shape->last_end = slot->offset;
    }
    layout->column_count = count;
}

/* Values for a unique index's columns travel as the key of a table that has just those columns. */
static inline void baton_wire_index_layout_init(struct baton_wire_layout *layout,
                                                struct baton_wire_slot *slots,
                                                const struct baton_wire_column *columns,
                                                const struct baton_wire_index *index)
{
    struct baton_wire_column key[BATON_KEY_COLUMNS_MAX];
    memset(key, 0, sizeof(key));
    for (size_t i = 0; i < index->column_count; i++) {
        key[i] = columns[index->columns[i]];
        key[i].flags = BATON_COLUMN_KEY;
    }
    baton_wire_layout_init(layout, slots, key, index->column_count);
}

/* Where the varying column with its slot at `offset` ends; for NOWHERE, where the first one starts. */
static inline uint32_t baton_wire_end_at(const struct baton_wire_shape *shape, const uint8_t *tuple,
                                         uint32_t offset)
{
    uint32_t end = shape->fixed_length;
    if (offset != BATON_WIRE_NOWHERE)
        memcpy(&end, tuple + offset, sizeof(end));
    return end;
}

static inline uint32_t baton_wire_tuple_length(const struct baton_wire_layout *layout, int tuple,
                                               const uint8_t *data)
{
    return baton_wire_end_at(&layout->tuples[tuple], data, layout->tuples[tuple].last_end);
}

/* Checks that `data` starts with a tuple whose columns all lie within it. */
static inline bool baton_wire_tuple_is_whole(const struct baton_wire_layout *layout, int tuple,
                                             const uint8_t *data, size_t length)
{
    const struct baton_wire_shape *shape = &layout->tuples[tuple];
    if (length < shape->fixed_length)
        return false;
    if (shape->last_end == BATON_WIRE_NOWHERE)
        return true;
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct baton_wire_slot *slot = &layout->slots[i];
        if (slot->tuple == tuple && slot->varies &&
            baton_wire_end_at(shape, data, slot->offset) < baton_wire_end_at(shape, data, slot->previous_end))
            return false;
    }
    return baton_wire_tuple_length(layout, tuple, data) <= length;
}

/* Checks that `data` is such a tuple, and no more. */
static inline bool baton_wire_tuple_is_exact(const struct baton_wire_layout *layout, int tuple,
                                             const uint8_t *data, size_t length)
{
    return baton_wire_tuple_is_whole(layout, tuple, data, length) &&
           baton_wire_tuple_length(layout, tuple, data) == length;
}

static inline bool baton_wire_key_is_exact(const struct baton_wire_layout *layout, const uint8_t *key,
                                           size_t length)
{
    if (length == 0 || !baton_wire_tuple_is_whole(layout, BATON_WIRE_PARTITION_TUPLE, key, length))
        return false;
    size_t first = baton_wire_tuple_length(layout, BATON_WIRE_PARTITION_TUPLE, key);
    return baton_wire_tuple_is_exact(layout, BATON_WIRE_KEY_TUPLE, key + first, length - first);
}

static inline struct baton_value baton_wire_number_get(const struct baton_wire_slot *slot, const uint8_t *at)
{
    if (slot->type == BATON_TYPE_FLOAT32) {
        float narrow = 0;
        memcpy(&narrow, at, sizeof(narrow));
        return baton_real(narrow);
    }
    struct baton_value value = {(enum baton_kind)slot->kind, 0, {0}};
    uint32_t word = 0;
    if (slot->width == sizeof(value.natural)) {
        memcpy(&value.natural, at, sizeof(value.natural));
        value.length = slot->kind == BATON_KIND_DECIMAL ? BATON_DECIMAL_SCALE(slot->bytes_max) : 0;
        return value;
    }
    if (slot->width == sizeof(word))
        memcpy(&word, at, sizeof(word));
    else
        word = slot->width == 1 ? at[0] : at[0] | (uint32_t)at[1] << 8;
    uint64_t sign = slot->kind == BATON_KIND_INT ? UINT64_C(1) << (slot->width * 8 - 1) : 0;
    value.natural = (word ^ sign) - sign;
    return value;
}

/* One column of a row whose tuples are whole. Only the one of `key` and `value` that holds it is read. */
static inline struct baton_value baton_wire_row_get(const struct baton_wire_layout *layout,
                                                    const uint8_t *key, const uint8_t *value, size_t column)
{
    const struct baton_wire_slot *slot = &layout->slots[column];
    const uint8_t *tuple = slot->tuple == BATON_WIRE_VALUE_TUPLE ? value : key;
    if (slot->tuple == BATON_WIRE_KEY_TUPLE)
        tuple += baton_wire_tuple_length(layout, BATON_WIRE_PARTITION_TUPLE, key);
    if (slot->null_bit != BATON_WIRE_NOWHERE && (tuple[slot->null_bit / 8] >> slot->null_bit % 8 & 1))
        return baton_null();
    if (slot->kind != BATON_KIND_BYTES)
        return baton_wire_number_get(slot, tuple + slot->offset);
    if (!slot->varies)
        return baton_bytes(tuple + slot->offset, slot->width);
    uint32_t start = baton_wire_end_at(&layout->tuples[slot->tuple], tuple, slot->previous_end);
    return baton_bytes(tuple + start,
                       baton_wire_end_at(&layout->tuples[slot->tuple], tuple, slot->offset) - start);
}

/* For up to BATON_DECIMAL_DIGITS_MAX. */
static inline int64_t baton_wire_power_of_ten(unsigned exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* Gives a decimal that many digits after the point. False if it can't; its worth stays in any case. */
static inline bool baton_wire_decimal_rescale(struct baton_value *value, unsigned scale)
{
    for (; value->length > scale && value->integer % 10 == 0; value->length--)
        value->integer /= 10;
    for (; value->length < scale && value->integer <= INT64_MAX / 10 && value->integer >= INT64_MIN / 10;
         value->length++)
        value->integer *= 10;
    return value->length == scale;
}

static inline double baton_wire_decimal_to_real(struct baton_value value)
{
    return (double)value.integer / (double)baton_wire_power_of_ten(value.length);
}

static inline int baton_wire_decimal_fit(const struct baton_wire_slot *slot, struct baton_value *value)
{
    if (value->kind == BATON_KIND_REAL)
        return BATON_TYPE_MISMATCH;
    if (value->kind == BATON_KIND_UINT && value->natural > INT64_MAX)
        return BATON_OUT_OF_RANGE;
    if (value->kind != BATON_KIND_DECIMAL)
        *value = baton_decimal(value->integer, 0);
    int64_t bound = baton_wire_power_of_ten(BATON_DECIMAL_PRECISION(slot->bytes_max));
    return baton_wire_decimal_rescale(value, BATON_DECIMAL_SCALE(slot->bytes_max)) &&
                   value->integer < bound && value->integer > -bound
               ? BATON_OK
               : BATON_OUT_OF_RANGE;
}

static inline int baton_wire_integer_fit(const struct baton_wire_slot *slot, struct baton_value *value)
{
    if (value->kind == BATON_KIND_DECIMAL && baton_wire_decimal_rescale(value, 0))
        value->kind = BATON_KIND_INT;
    if (value->kind == BATON_KIND_REAL || value->kind == BATON_KIND_DECIMAL)
        return BATON_TYPE_MISMATCH;
    bool is_signed = slot->kind == BATON_KIND_INT;
    uint64_t largest = slot->type == BATON_TYPE_BOOL ? 1 : UINT64_MAX >> (64 - slot->width * 8 + is_signed);
    bool negative = value->kind == BATON_KIND_INT && value->integer < 0;
    if (negative ? !is_signed || ~value->natural > largest : value->natural > largest)
        return BATON_OUT_OF_RANGE;
    if (slot->type == BATON_TYPE_DATE && (value->integer % BATON_US_PER_DAY != 0 ||
                                          value->integer < BATON_DATE_MIN || value->integer > BATON_DATE_MAX))
        return BATON_OUT_OF_RANGE;
    value->kind = (enum baton_kind)slot->kind;
    return BATON_OK;
}

static inline int baton_wire_real_fit(const struct baton_wire_slot *slot, struct baton_value *value)
{
    if (value->kind == BATON_KIND_DECIMAL)
        *value = baton_real(baton_wire_decimal_to_real(*value));
    else if (value->kind != BATON_KIND_REAL)
        *value = baton_real(value->kind == BATON_KIND_INT ? (double)value->integer : (double)value->natural);
    if (slot->type == BATON_TYPE_FLOAT64)
        return BATON_OK;
    if (isfinite(value->real) && (value->real > FLT_MAX || value->real < -FLT_MAX))
        return BATON_OUT_OF_RANGE;
    value->real = (float)value->real;
    return BATON_OK;
}

/* Turns `value` into what the column would hold, or returns the status that says why it can't. */
static inline int baton_wire_value_fit(const struct baton_wire_slot *slot, struct baton_value *value)
{
    if (value->kind == BATON_KIND_NULL)
        return slot->null_bit == BATON_WIRE_NOWHERE ? BATON_NULL_NOT_ALLOWED : BATON_OK;
    if ((value->kind == BATON_KIND_BYTES) != (slot->kind == BATON_KIND_BYTES))
        return BATON_TYPE_MISMATCH;
    if (value->kind == BATON_KIND_DECIMAL && value->length > BATON_DECIMAL_DIGITS_MAX)
        return BATON_OUT_OF_RANGE;
    if (slot->kind == BATON_KIND_REAL)
        return baton_wire_real_fit(slot, value);
    if (slot->kind == BATON_KIND_DECIMAL)
        return baton_wire_decimal_fit(slot, value);
    if (slot->kind != BATON_KIND_BYTES)
        return baton_wire_integer_fit(slot, value);
    if (slot->varies ? value->length > slot->bytes_max : value->length != slot->width)
        return BATON_OUT_OF_RANGE;
    return slot->type != BATON_TYPE_TEXT || baton_wire_is_text(value->bytes, value->length)
               ? BATON_OK
               : BATON_TYPE_MISMATCH;
}

/* `values` has a fitted value for each column of the table; those of other tuples are not read. */
static inline size_t baton_wire_tuple_measure(const struct baton_wire_layout *layout, int tuple,
                                              const struct baton_value *values)
{
    size_t length = layout->tuples[tuple].fixed_length;
    if (layout->tuples[tuple].last_end != BATON_WIRE_NOWHERE)
        for (size_t i = 0; i < layout->column_count; i++)
            if (layout->slots[i].tuple == tuple && layout->slots[i].varies &&
                values[i].kind != BATON_KIND_NULL)
                length += values[i].length;
    return length;
}

static inline void baton_wire_slot_put(const struct baton_wire_slot *slot, uint8_t *at,
                                       struct baton_value value)
{
    if (slot->type == BATON_TYPE_FLOAT32) {
        float narrow = (float)value.real;
        memcpy(at, &narrow, sizeof(narrow));
    } else {
        memcpy(at, slot->kind == BATON_KIND_BYTES ? value.bytes : &value.natural, slot->width);
    }
}

/* Writes as many bytes as baton_wire_tuple_measure() gave, and returns their end. */
static inline uint8_t *baton_wire_tuple_pack(const struct baton_wire_layout *layout, int tuple,
                                             const struct baton_value *values, uint8_t *out)
{
    uint32_t end = layout->tuples[tuple].fixed_length;
    memset(out, 0, end);
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct baton_wire_slot *slot = &layout->slots[i];
        if (slot->tuple != tuple)
            continue;
        if (values[i].kind == BATON_KIND_NULL) {
            out[slot->null_bit / 8] |= (uint8_t)(1U << slot->null_bit % 8);
        } else if (!slot->varies) {
            baton_wire_slot_put(slot, out + slot->offset, values[i]);
        } else if (values[i].length) {
            memcpy(out + end, values[i].bytes, values[i].length);
            end += values[i].length;
        }
        if (slot->varies)
            memcpy(out + slot->offset, &end, sizeof(end));
    }
    return out + end;
}

#endif
