/* Rows of typed tables, made from values, for the tests of what works on them. */
#pragma once

#include <stdlib.h>

#include "base/random.h"
#include "tables/sort_order.h"
#include "types/types.h"
#include "unit_test.h"

enum { FIXTURE_COLUMNS_MAX = 24 };

struct test_table {
    struct table_format format; /* of version 0 */
    struct baton_wire_slot slots[FIXTURE_COLUMNS_MAX];
};

static inline void test_table_init(struct test_table *table, const struct baton_wire_column *columns,
                                   size_t count)
{
    table->format = (struct table_format){0};
    baton_wire_layout_init(&table->format.layout, table->slots, columns, count);
}

/* The values fit their columns. free() releases the row. */
static inline struct row *test_table_row(const struct test_table *table, const struct baton_value *values)
{
    size_t lengths[BATON_WIRE_TUPLES];
    for (int tuple = 0; tuple < BATON_WIRE_TUPLES; tuple++)
        lengths[tuple] = baton_wire_tuple_measure(&table->format.layout, tuple, values);
    size_t key_length = lengths[BATON_WIRE_PARTITION_TUPLE] + lengths[BATON_WIRE_KEY_TUPLE];
    struct row *row = malloc(row_size_for(key_length, lengths[BATON_WIRE_VALUE_TUPLE], false));
    *row = (struct row){(uint32_t)lengths[BATON_WIRE_VALUE_TUPLE], (uint32_t)key_length, .kind = ROW_TUPLE};
    uint8_t *out = row->bytes;
    for (int tuple = 0; tuple < BATON_WIRE_TUPLES; tuple++)
        out = baton_wire_tuple_pack(&table->format.layout, tuple, values, out);
    return row;
}

static inline struct baton_value random_bytes(struct random *random, const struct baton_wire_slot *slot)
{
    /* Zeros, a byte with its top bit set, and long common beginnings are what an abbreviation can get wrong.
     */
    static const char TEXTS[][24] = {"", "a\0\0b", "aaaaaaaaaaaaaaaaaaaab", "aaaaaaaaaaaaaaaaaaaac", "b"};
    static const char NO_TEXT[24] = "\xff\xff\x80";
    size_t choice = random_below(random, COUNT_OF(TEXTS) + (slot->type != BATON_TYPE_TEXT));
    size_t length = random_below(random, 2) ? random_below(random, 5) : 14 + random_below(random, 9);
    return baton_bytes(choice < COUNT_OF(TEXTS) ? TEXTS[choice] : NO_TEXT,
                       slot->varies ? length : slot->width);
}

static inline struct baton_value random_number(struct random *random, const struct baton_wire_slot *slot)
{
    static const double REALS[] = {-INFINITY, -1e30, -2.5, -0.0, 0.0, 1e-40, 2.5, 1e30, INFINITY, NAN, -NAN};
    if (slot->kind == BATON_KIND_REAL)
        return baton_real((float)REALS[random_below(random, COUNT_OF(REALS))]);
    if (slot->type == BATON_TYPE_BOOL)
        return baton_uint(random_below(random, 2));
    if (slot->type == BATON_TYPE_DATE)
        return baton_int(((int64_t)random_below(random, 5) - 2) * BATON_US_PER_DAY);
    if (slot->type == BATON_TYPE_DECIMAL)
        return baton_decimal((int64_t)random_below(random, 301) - 150, BATON_DECIMAL_SCALE(slot->bytes_max));
    uint64_t bits = random_next(random);
    if (random_below(random, 2)) /* around zero, or around the sign bit */
        bits = (random_below(random, 2) << (8 * slot->width - 1)) + random_below(random, 5) - 2;
    unsigned unused = 64 - 8 * slot->width;
    return slot->kind == BATON_KIND_INT ? baton_int((int64_t)(bits << unused) >> unused)
                                        : baton_uint(bits << unused >> unused);
}

/* One that fits, and that often ties with others. */
static inline struct baton_value random_value(struct random *random, const struct baton_wire_slot *slot)
{
    if (slot->null_bit != BATON_WIRE_NOWHERE && random_below(random, 4) == 0)
        return baton_null();
    return slot->kind == BATON_KIND_BYTES ? random_bytes(random, slot) : random_number(random, slot);
}

/* The first `key_count` are the primary key, of which some may be the partition key. */
static inline void test_table_init_random(struct test_table *table, struct random *random, size_t key_count,
                                          size_t count)
{
    struct baton_wire_column columns[FIXTURE_COLUMNS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        do
            columns[i].type = (uint8_t)(1 + random_below(random, BATON_TYPE_DECIMAL));
        while (i < key_count && baton_type_kind(columns[i].type) == BATON_KIND_REAL);
        columns[i].size = columns[i].type == BATON_TYPE_BINARY ? 1 + (uint32_t)random_below(random, 22) : 0;
        if (columns[i].type == BATON_TYPE_DECIMAL)
            columns[i].size = BATON_DECIMAL_SIZE(5, random_below(random, 4));
        bool coin = random_below(random, 2);
        columns[i].flags = i >= key_count ? coin * BATON_COLUMN_NULLABLE
                           : coin         ? BATON_COLUMN_KEY
                                          : BATON_COLUMN_PARTITION;
    }
    test_table_init(table, columns, count);
}

static inline void assert_same_value(struct baton_value actual, struct baton_value expected)
{
    assert_int_equal(actual.kind, expected.kind);
    assert_int_equal(actual.length, expected.length);
    if (expected.kind == BATON_KIND_BYTES)
        assert_memory_equal(actual.bytes, expected.bytes, expected.length);
    else
        assert_int_equal(actual.natural, expected.natural);
}
