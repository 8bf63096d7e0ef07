#include "table_fixture.h"

enum { ROUNDS = 500 };

struct sample {
    struct test_table table;
    size_t key_count, count;
    struct baton_value values[FIXTURE_COLUMNS_MAX];
    struct row *row;
    size_t partition_key_length;
};

static void draw(struct sample *sample, struct random *random)
{
    sample->key_count = 1 + random_below(random, 3);
    sample->count = sample->key_count + 1 + random_below(random, FIXTURE_COLUMNS_MAX - 3);
    test_table_init_random(&sample->table, random, sample->key_count, sample->count);
    for (size_t i = 0; i < sample->count; i++)
        sample->values[i] = random_value(random, &sample->table.slots[i]);
    sample->row = test_table_row(&sample->table, sample->values);
    sample->partition_key_length =
        baton_wire_tuple_measure(&sample->table.format.layout, BATON_WIRE_PARTITION_TUPLE, sample->values);
}

static void assert_row_is(struct tuple row, const struct baton_value *values)
{
    for (size_t i = 0; i < row.layout->column_count; i++)
        assert_same_value(tuple_get(row, i), values[i]);
}

static void a_packed_row_passes_the_checks_and_gives_back_its_values(void **state)
{
    (void)state;
    struct random random = {1};
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sample;
        draw(&sample, &random);
        const struct baton_wire_layout *layout = &sample.table.format.layout;
        assert_int_equal(tuple_check_key(layout, row_key(sample.row), sample.partition_key_length), BATON_OK);
        assert_int_equal(tuple_check_value(layout, row_value(sample.row)), BATON_OK);
        assert_row_is(tuple_of_row(&sample.table.format, sample.row), sample.values);
        free(sample.row);
    }
}

static void a_row_of_another_length_or_partition_key_is_refused(void **state)
{
    (void)state;
    struct random random = {2};
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sample;
        draw(&sample, &random);
        const struct baton_wire_layout *layout = &sample.table.format.layout;
        struct bytes key = row_key(sample.row), value = row_value(sample.row);
        assert_int_equal(tuple_check_key(layout, key, sample.partition_key_length + 1), BATON_BAD_REQUEST);
        for (size_t length = 0; length <= key.length + 1; length++)
            assert_int_equal(tuple_check_key(layout, bytes_of(key.data, length), sample.partition_key_length),
                             length == key.length ? BATON_OK : BATON_BAD_REQUEST);
        for (size_t length = 0; length < value.length; length++)
            assert_int_equal(tuple_check_value(layout, bytes_of(value.data, length)), BATON_BAD_REQUEST);
        free(sample.row);
    }
}

static void an_edit_changes_just_its_columns(void **state)
{
    (void)state;
    struct random random = {3};
    for (int round = 0; round < ROUNDS; round++) {
        struct sample sample;
        draw(&sample, &random);
        uint8_t changes[256], *end = changes, edited[1024];
        for (int i = 0; i < 3; i++) {
            uint16_t column =
                (uint16_t)(sample.key_count + random_below(&random, sample.count - sample.key_count));
            sample.values[column] = random_value(&random, &sample.table.slots[column]);
            end = baton_wire_value_write(bytes_copy(end, bytes_of(&column, sizeof column)),
                                         sample.values[column]);
        }
        struct tuple row = tuple_of_row(&sample.table.format, sample.row);
        struct tuple_edit edit;
        tuple_edit_begin(&edit, row);
        assert_int_equal(tuple_edit_apply(&edit, bytes_of(changes, (size_t)(end - changes) - 1)),
                         BATON_BAD_REQUEST);
        assert_int_equal(tuple_edit_apply(&edit, bytes_of(changes, (size_t)(end - changes))), BATON_OK);
        tuple_edit_write(&edit, edited);
        assert_int_equal(tuple_check_value(row.layout, bytes_of(edited, tuple_edit_measure(&edit))),
                         BATON_OK);
        assert_row_is((struct tuple){row.format, row.layout, row.key, edited}, sample.values);
        free(sample.row);
    }
}

static int fit(enum baton_type type, uint32_t size, struct baton_value value)
{
    struct test_table table;
    test_table_init(&table, &(struct baton_wire_column){.type = type, .size = size}, 1);
    return baton_wire_value_fit(table.slots, &value);
}

static void a_number_fits_only_within_its_columns_range(void **state)
{
    (void)state;
    for (int i = 0, bits = 8; bits <= 64; i++, bits *= 2) {
        uint64_t half = UINT64_C(1) << (bits - 1);
        assert_int_equal(fit(BATON_TYPE_INT8 + i, 0, baton_uint(half - 1)), BATON_OK);
        assert_int_equal(fit(BATON_TYPE_INT8 + i, 0, baton_uint(half)), BATON_OUT_OF_RANGE);
        assert_int_equal(fit(BATON_TYPE_INT8 + i, 0, baton_int((int64_t)-half)), BATON_OK);
        assert_int_equal(fit(BATON_TYPE_UINT8 + i, 0, baton_uint(2 * half - 1)), BATON_OK);
        assert_int_equal(fit(BATON_TYPE_UINT8 + i, 0, baton_int(-1)), BATON_OUT_OF_RANGE);
        if (bits < 64) {
            assert_int_equal(fit(BATON_TYPE_INT8 + i, 0, baton_int((int64_t)-half - 1)), BATON_OUT_OF_RANGE);
            assert_int_equal(fit(BATON_TYPE_UINT8 + i, 0, baton_uint(2 * half)), BATON_OUT_OF_RANGE);
        }
    }
    assert_int_equal(fit(BATON_TYPE_FLOAT32, 0, baton_real(1e39)), BATON_OUT_OF_RANGE);
    assert_int_equal(fit(BATON_TYPE_FLOAT32, 0, baton_int(7)), BATON_OK);
    assert_int_equal(fit(BATON_TYPE_INT64, 0, baton_real(7)), BATON_TYPE_MISMATCH);
}

static void text_must_be_utf8_and_bytes_within_their_size(void **state)
{
    (void)state;
    const char *const wrong[] = {"\x80",         "\xc0\xaf",         "\xe2\x82",
                                 "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe0\x9f\xbf"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(fit(BATON_TYPE_TEXT, 0, baton_text(wrong[i])), BATON_TYPE_MISMATCH);
        assert_int_equal(fit(BATON_TYPE_BYTES, 4, baton_text(wrong[i])), BATON_OK);
    }
    assert_int_equal(fit(BATON_TYPE_TEXT, 7, baton_text("\xe2\x82\xac\xf4\x8f\xbf\xbf")), BATON_OK);
    assert_int_equal(fit(BATON_TYPE_TEXT, 2, baton_text("\xe2\x82\xac")), BATON_OUT_OF_RANGE);
    assert_int_equal(fit(BATON_TYPE_BINARY, 2, baton_text("a")), BATON_OUT_OF_RANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packed_row_passes_the_checks_and_gives_back_its_values),
        cmocka_unit_test(a_row_of_another_length_or_partition_key_is_refused),
        cmocka_unit_test(an_edit_changes_just_its_columns),
        cmocka_unit_test(a_number_fits_only_within_its_columns_range),
        cmocka_unit_test(text_must_be_utf8_and_bytes_within_their_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
