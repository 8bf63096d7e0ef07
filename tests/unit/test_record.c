/* Records, and the translation of format 1's. */
#include <baton/wire.h>

#include "disk/catalog.h"
#include "disk/format_1.h"
#include "disk/record.h"
#include "types/types.h"
#include "unit_test.h"

#define TEXT(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

enum { TABLE = 512 };

static const uint8_t ZEROS[BATON_KEY_BYTES_MAX + 1];

static bool is_sound(const struct buffer *records)
{
    struct catalog catalog = {0};
    bool sound = catalog_absorb(&catalog, buffer_bytes(records));
    catalog_free(&catalog);
    return sound;
}

static struct buffer records_of(const struct change *changes, size_t count)
{
    struct buffer records = {0};
    struct record_writer writer = {0};
    for (size_t i = 0; i < count; i++) {
        record_write_table(&writer, &records, TABLE, 0);
        record_write_change(&writer, &records, &changes[i]);
    }
    return records;
}

static void assert_holds(const struct buffer *buffer, const struct change *changes, size_t count)
{
    assert_true(is_sound(buffer));
    struct bytes records = buffer_bytes(buffer);
    struct record_reader reader = {0};
    const struct change *change = changes;
    for (struct record record; record_take(&records, &record);) {
        struct change back;
        if (!record_read(&reader, &record, &back))
            continue;
        assert_true(change < changes + count);
        assert_true(back.type == change->type && reader.table == TABLE);
        assert_true(back.kind == change->kind && back.is_large == change->is_large);
        assert_true(back.number == change->number && back.deadline_ms == change->deadline_ms);
        assert_true(bytes_equal(back.key, change->key) && bytes_equal(back.part, change->part));
        assert_true(bytes_equal(back.value, change->value));
        change++;
    }
    assert_ptr_equal(change, changes + count);
}

static size_t count_of_type(const struct buffer *buffer, enum record_type type)
{
    size_t count = 0;
    struct bytes records = buffer_bytes(buffer);
    for (struct record record; record_take(&records, &record);)
        count += record.type == type;
    return count;
}

static void every_change_comes_back_whichever_comes_before_it(void **state)
{
    (void)state;
    const struct bytes key = TEXT("key"), longest = {ZEROS, BATON_KEY_BYTES_MAX}, value = TEXT("value");
    const struct change changes[] = {
        {.type = CHANGE_PUT, .kind = ROW_STRING, .key = longest, .value = value},
        {.type = CHANGE_PUT, .kind = ROW_HASH, .key = key, .value = value},
        {.type = CHANGE_PUT, .kind = ROW_HASH, .is_large = true, .deadline_ms = INT64_MAX},
        {.type = CHANGE_PUT, .kind = ROW_TUPLE, .key = key, .value = value},
        {.type = CHANGE_DELETE, .key = key},
        {.type = CHANGE_DEADLINE, .key = TEXT("kex"), .deadline_ms = -1},
        {.type = CHANGE_PUT_PART, .key = key, .number = 7, .value = value},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = key, .part = longest, .value = value},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = key, .value = value},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH},
        {.type = CHANGE_DELETE_PART, .kind = ROW_HASH, .key = key, .part = TEXT("f")},
    };
    const size_t count = COUNT_OF(changes);
    for (size_t i = 0; i < count * count * count; i++) {
        const struct change run[] = {changes[i % count], changes[i / count % count],
                                     changes[i / count / count]};
        struct buffer records = records_of(run, COUNT_OF(run));
        assert_holds(&records, run, COUNT_OF(run));
        buffer_free(&records);
    }
}

static void the_bytes_are_those_that_the_file_format_gives(void **state)
{
    (void)state;
    const struct change changes[] = {
        {.type = CHANGE_PUT, .kind = ROW_HASH, .is_large = true, .key = TEXT("k"), .deadline_ms = 9},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = TEXT("k"), .part = TEXT("f"), .value = TEXT("vv")},
        {.type = CHANGE_DELETE_PART, .kind = ROW_HASH, .key = TEXT("j"), .part = TEXT("f")},
    };
    struct buffer records = records_of(changes, COUNT_OF(changes));
    assert_true(bytes_equal(buffer_bytes(&records), TEXT("\5\0\10\0\0\0\0\0\0\2\0\0"
                                                         "\1\141\2\0\0\0\0\0\11\0\0\0\0\0\0\0k"
                                                         "\20\1\2\0\10\0\0\0fvv"
                                                         "\4\0\2\0\0\0\0\0j"
                                                         "\21\1\2\0\0\0\0\0f")));
    struct record record;
    for (size_t length = 0; length < RECORD_HEADER_BYTES + sizeof(uint32_t); length++)
        assert_false(record_take(&(struct bytes){records.data, length}, &record));
    buffer_free(&records);
}

static void a_large_rows_key_and_its_table_are_written_once(void **state)
{
    (void)state;
    struct change changes[1000] = {
        {.type = CHANGE_PUT, .kind = ROW_HASH, .is_large = true, .key = {ZEROS, 100}}};
    for (size_t i = 1; i < COUNT_OF(changes); i++)
        changes[i] = (struct change){
            .type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = {ZEROS, 100}, .part = TEXT("f")};
    struct buffer records = records_of(changes, COUNT_OF(changes));
    assert_int_equal(records.length, 12 + 108 + 999 * 9);
    buffer_free(&records);
}

static void no_change_takes_more_than_its_bytes_and_the_stated_overhead(void **state)
{
    (void)state;
    struct buffer records = {0};
    struct record_writer writer = {0};
    record_write_table(&writer, &records, TABLE, 1);
    assert_int_equal(records.length, RECORD_TABLE_BYTES_MAX);
    record_write_change(&writer, &records, &(struct change){.type = CHANGE_PUT_PART, .number = 1});
    assert_int_equal(records.length, RECORD_TABLE_BYTES_MAX + RECORD_OVERHEAD_BYTES_MAX);
    buffer_free(&records);
}

static void a_part_is_malformed_unless_a_row_was_named_since_the_last_table(void **state)
{
    (void)state;
    const struct record table = {.type = RECORD_TABLE, .key = {ZEROS, 4}}, key = {.type = RECORD_KEY},
                        delete = {.type = RECORD_DELETE}, part = {.type = RECORD_PUT_PART};
    const struct record *const runs[][4] = {{&table, &key, &delete, &part},
                                            {&part},
                                            {&key, &part},
                                            {&table, &delete, &part},
                                            {&table, &key, &table, &part}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct buffer records = {0};
        for (size_t j = 0; j < COUNT_OF(runs[i]) && runs[i][j]; j++)
            record_append(&records, runs[i][j]);
        assert_int_equal(is_sound(&records), i == 0);
        buffer_free(&records);
    }
}

static void unknown_types_kinds_and_bits_and_impossible_fields_are_malformed(void **state)
{
    (void)state;
    const struct record flawed[] = {
        {.type = 0},
        {.type = RECORD_ORDER + 1},
        {.type = RECORD_ORDER, .key = TEXT("k")},
        {.type = RECORD_DELETE_PART + 1, .kind = ROW_HASH},
        {.type = RECORD_PUT | 1 << 15},
        {.type = RECORD_PUT | 1 << 16},
        {.type = RECORD_PUT, .kind = RECORD_KIND_MASK},
        {.type = RECORD_PUT, .key = {ZEROS, sizeof ZEROS}},
        {.type = RECORD_PUT, .kind = ROW_TUPLE, .is_large = true},
        {.type = RECORD_PUT, .kind = ROW_HASH, .is_large = true, .value = TEXT("v")},
        {.type = RECORD_KEY, .value = TEXT("v")},
        {.type = RECORD_DELETE, .kind = ROW_HASH},
        {.type = RECORD_TABLE, .key = TEXT("abc")},
        {.type = RECORD_PUT_PART, .kind = ROW_TUPLE},
        {.type = RECORD_PUT_PART, .kind = ROW_STRING, .key = TEXT("name")},
        {.type = RECORD_PUT_PART, .kind = ROW_STRING, .number = UINT64_MAX, .value = TEXT("v")},
        {.type = RECORD_DELETE_PART, .kind = ROW_STRING},
        {.type = RECORD_DELETE_PART, .kind = ROW_HASH, .value = TEXT("v")},
    };
    for (size_t i = 0; i < COUNT_OF(flawed); i++) {
        struct buffer records = records_of(&(struct change){.type = CHANGE_PUT}, 1);
        assert_true(is_sound(&records));
        record_append(&records, &flawed[i]);
        assert_false(is_sound(&records));
        buffer_free(&records);
    }
}

static void the_catalog_counts_only_the_rows_of_a_tables_last_generation(void **state)
{
    (void)state;
    const uint64_t generations[] = {1, 2, 1, 2};
    struct buffer records = {0};
    struct record_writer writer = {0};
    for (size_t i = 0; i < COUNT_OF(generations); i++) {
        record_write_table(&writer, &records, 5, generations[i]);
        record_write_change(&writer, &records, &(struct change){.type = CHANGE_PUT});
    }
    struct catalog catalog = {0};
    assert_true(catalog_absorb(&catalog, buffer_bytes(&records)));
    assert_int_equal(catalog_table(&catalog, 5).generation, 2);
    assert_int_equal(catalog_table(&catalog, 5).rows, 2);
    catalog_free(&catalog);
    buffer_free(&records);
}

static void append_old(struct buffer *out, unsigned type, unsigned kind, uint64_t number, struct bytes key,
                       struct bytes value)
{
    uint64_t header = type | kind << 4 | (number ? 0x80 : 0) | key.length << 8 | value.length << 32;
    buffer_append_needed(out, bytes_of(&header, sizeof header));
    buffer_append_needed(out, bytes_of(&number, number ? sizeof number : 0));
    buffer_append_needed(out, key);
    buffer_append_needed(out, value);
}

static void format_1_translates_to_the_same_changes_and_leaves_earlier_groups_alone(void **state)
{
    (void)state;
    const struct bytes k = TEXT("k"), j = TEXT("j"), f = TEXT("f"), v = TEXT("v"), none = {0};
    const struct change changes[] = {
        {.type = CHANGE_DELETE, .key = j},
        {.type = CHANGE_PUT, .kind = ROW_STRING, .key = j, .value = v, .deadline_ms = 5},
        {.type = CHANGE_PUT, .kind = ROW_HASH, .key = j, .value = v},
        {.type = CHANGE_PUT, .kind = ROW_TUPLE, .key = j, .value = v},
        {.type = CHANGE_PUT, .kind = ROW_HASH, .is_large = true, .key = k},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = k, .part = f, .value = v},
        {.type = CHANGE_DELETE, .key = j},
        {.type = CHANGE_DELETE_PART, .kind = ROW_HASH, .key = k, .part = f},
        {.type = CHANGE_PUT_PART, .key = j, .number = 3, .value = v},
        {.type = CHANGE_DEADLINE, .key = k, .deadline_ms = 6},
        {.type = CHANGE_PUT_PART, .kind = ROW_HASH, .key = k, .value = v},
    };
    struct buffer records = records_of(changes, 1);
    size_t offset = records.length;
    append_old(&records, 15, 0, 0, none, v);
    append_old(&records, 14, 0, 0, TEXT("\0\2\0\0"), none);
    append_old(&records, 1, 0, 5, j, v);
    append_old(&records, 1, 1, 0, j, v);
    append_old(&records, 1, 3, 0, j, v);
    append_old(&records, 1, 2, 0, k, none);
    append_old(&records, 5, 0, 1, k, TEXT("fv"));
    append_old(&records, 2, 0, 0, j, none);
    append_old(&records, 6, 0, 1, k, f);
    append_old(&records, 4, 0, 3, j, v);
    append_old(&records, 3, 0, 6, k, none);
    append_old(&records, 14, 0, 1, TEXT("\0\2\0\0"), none);
    append_old(&records, 5, 0, 0, k, v);
    assert_true(format_1_translate(&records, offset));
    assert_holds(&records, changes, COUNT_OF(changes));
    assert_int_equal(count_of_type(&records, RECORD_KEY), 2);
    assert_int_equal(count_of_type(&records, RECORD_DICTIONARY), 1);
    buffer_free(&records);
}

static void malformed_records_of_format_1_are_not_translated(void **state)
{
    (void)state;
    struct buffer flawed[5] = {0};
    append_old(&flawed[0], 7, 0, 0, TEXT("k"), TEXT("v"));
    append_old(&flawed[1], 1, 4, 0, TEXT("k"), TEXT("v"));
    append_old(&flawed[2], 5, 0, 2, TEXT("k"), TEXT("f"));
    append_old(&flawed[3], 1, 0, 0, bytes_of(ZEROS, sizeof ZEROS), TEXT("v"));
    append_old(&flawed[4], 1, 0, 0, TEXT("k"), TEXT("v"));
    flawed[4].length--;
    for (size_t i = 0; i < COUNT_OF(flawed); i++) {
        assert_false(format_1_translate(&flawed[i], 0));
        buffer_free(&flawed[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_comes_back_whichever_comes_before_it),
        cmocka_unit_test(the_bytes_are_those_that_the_file_format_gives),
        cmocka_unit_test(a_large_rows_key_and_its_table_are_written_once),
        cmocka_unit_test(no_change_takes_more_than_its_bytes_and_the_stated_overhead),
        cmocka_unit_test(a_part_is_malformed_unless_a_row_was_named_since_the_last_table),
        cmocka_unit_test(unknown_types_kinds_and_bits_and_impossible_fields_are_malformed),
        cmocka_unit_test(the_catalog_counts_only_the_rows_of_a_tables_last_generation),
        cmocka_unit_test(format_1_translates_to_the_same_changes_and_leaves_earlier_groups_alone),
        cmocka_unit_test(malformed_records_of_format_1_are_not_translated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
