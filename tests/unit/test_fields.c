/* Hashes, sets and sorted sets, below the commands. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "disk/record.h"
#include "store/row_cursor.h"
#include "types/sorted_set.h"
#include "unit_test.h"

enum key { LIVE, COPY, KEY_COUNT };
enum { NAME_BYTES_MAX = 300 };

struct fixture {
    struct store store;
    struct random random;
    enum row_kind kind;
    unsigned partitions[KEY_COUNT];
    struct buffer log;
    struct record_writer writer;
    bool is_logging;
};

static int set_up(void **state)
{
    struct fixture *f = *state = memory_need_aligned(sizeof *f);
    struct key_hasher hasher;
    for (size_t i = 0; i < sizeof hasher.secret; i++)
        hasher.secret[i] = (uint8_t)random_next(&f->random);
    store_init(&f->store, 2, 64 * MIB, &hasher, ROW_TYPES);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    store_destroy(&f->store);
    assert_int_equal(quota_used(&f->store.memory), 0);
    buffer_free(&f->log);
    free(f);
    return 0;
}

static struct bytes name_of_key(enum key key)
{
    return bytes_of_string(key == LIVE ? "live" : "copy");
}

static struct row_cursor seek(struct fixture *f, enum key key)
{
    struct partition *partition = f->store.partitions[f->partitions[key]];
    struct row_cursor cursor;
    row_cursor_seek(&cursor, partition, partition_use_fragment(partition, database_table(0)),
                    key_hash(&f->store.hasher, name_of_key(key)), name_of_key(key));
    return cursor;
}

static void apply(struct fixture *f, enum key key, struct change change)
{
    struct row_cursor cursor = seek(f, key);
    change.key = name_of_key(key);
    assert_true(types_accept(&change));
    if (key == LIVE && f->is_logging)
        record_write_change(&f->writer, &f->log, &change);
    row_cursor_apply(&cursor, &change, true);
}

static void put(struct fixture *f, struct field field)
{
    uint8_t pack[FIELD_PACK_BYTES_MAX];
    size_t size = PACK_FORMS[f->kind]->with(bytes_of(NULL, 0), field, pack);
    if (!seek(f, LIVE).row)
        apply(f, LIVE, (struct change){CHANGE_PUT, f->kind, .is_large = !size, .value = {pack, size}});
    apply(f, LIVE, (struct change){CHANGE_PUT_PART, f->kind, .part = field.name, .value = field.value});
}

static void put_number(struct fixture *f, unsigned number)
{
    char name[16];
    uint8_t score[SCORE_BYTES_MAX];
    put(f, (struct field){bytes_of(name, (size_t)sprintf(name, "%u", number)),
                          score_write(score, f->kind == ROW_SET ? 0 : number)});
}

static void put_filled(struct fixture *f, unsigned number, uint8_t filling, size_t length)
{
    char name[16];
    uint8_t *value = memset(malloc(length + 1), filling, length);
    put(f, (struct field){bytes_of(name, (size_t)sprintf(name, "%u", number)), bytes_of(value, length)});
    free(value);
}

static void delete_number(struct fixture *f, unsigned number)
{
    char name[16];
    apply(f, LIVE,
          (struct change){CHANGE_DELETE_PART, f->kind,
                          .part = {(uint8_t *)name, (size_t)sprintf(name, "%u", number)}});
}

static void delete_range(struct fixture *f, struct score_point first, uint64_t last_number)
{
    uint8_t last[] = {[sizeof last_number] = '5'};
    memcpy(last, &last_number, sizeof last_number);
    apply(f, LIVE,
          (struct change){CHANGE_DELETE_RANGE, f->kind, .number = first.number, .part = first.member,
                          .value = bytes_of(last, sizeof last)});
}

static void change_at_random(struct fixture *f, unsigned names, bool has_texts)
{
    char text[NAME_BYTES_MAX + 1];
    uint8_t room[SCORE_BYTES_MAX];
    int number = (int)random_below(&f->random, names) - 5;
    int width = !has_texts ? 1 : number == 17 ? NAME_BYTES_MAX : number % 7;
    double score = (double)random_below(&f->random, 40) / 3 - 2;
    struct field field = {bytes_of(text, (size_t)sprintf(text, "%0*d", width, number * abs(number))),
                          score_write(room, f->kind == ROW_SET ? 0 : score)};
    uint64_t way = random_below(&f->random, 1000);
    if (way < 700)
        put(f, field);
    else if (way < 720 && f->kind == ROW_SORTED_SET)
        delete_range(f, score_point_of(field), score_number(score + (way == 700 ? 9 : 0.4)));
    else
        apply(f, LIVE, (struct change){CHANGE_DELETE_PART, f->kind, .part = field.name});
    if (way == 999 || hash_count(seek(f, LIVE).row) == 0)
        apply(f, LIVE, (struct change){.type = CHANGE_DELETE});
}

static void assert_is_in(void *row, struct field field)
{
    struct bytes value;
    assert_true(hash_find(row, field.name, &value) && bytes_equal(value, field.value));
}

static void assert_is_in_order(struct row *row)
{
    struct sorted_reader reader;
    struct score_point previous = {0};
    sorted_reader_seek(&reader, row, 0);
    for (size_t rank = 0; rank < hash_count(row); rank++, sorted_reader_step(&reader, false)) {
        struct score_point point = score_point_of(sorted_reader_field(&reader));
        assert_is_in(row, sorted_reader_field(&reader));
        assert_true(score_point_is_before(previous, point));
        assert_int_equal(sorted_set_count_before(row, point), rank);
        previous = point;
    }
}

static void assert_copy_is_as_live(struct fixture *f)
{
    struct row *live = seek(f, LIVE).row, *copy = seek(f, COPY).row;
    assert_int_equal(!copy, !live);
    assert_int_equal(hash_count(copy), hash_count(live));
    for (uint64_t at = 0; at != ROW_SLICES_END;)
        at = hash_visit_slice(live, at, HASH_INDEX_END, assert_is_in, copy);
    if (copy && !copy->is_large)
        assert_true(PACK_FORMS[f->kind]->is_valid(row_value(copy)));
    if (copy && f->kind == ROW_SORTED_SET)
        assert_is_in_order(copy);
}

static void copy_part(void *f, struct change *part)
{
    apply(f, COPY, *part);
}

static void change_some(struct fixture *f, unsigned most, unsigned names, bool has_texts)
{
    for (uint64_t left = random_below(&f->random, most); left > 0; left--)
        change_at_random(f, names, has_texts);
}

static void replay(struct fixture *f)
{
    struct record_reader reader = {.has_table = true};
    struct record record;
    struct change change;
    for (struct bytes log = buffer_bytes(&f->log); record_take(&log, &record);)
        if (record_read(&reader, &record, &change))
            apply(f, COPY, change);
    buffer_clear(&f->log);
    f->writer = (struct record_writer){0};
}

static void the_log_mends_a_row_that_was_copied_at_any_later_moments(void **state)
{
    static const unsigned NAMES[] = {3, 30, 300, 2000};
    static const enum row_kind KINDS[] = {ROW_HASH, ROW_SET, ROW_SORTED_SET};
    struct fixture *f = *state;
    for (unsigned round = 0; round < 360; round++) {
        unsigned names = NAMES[round % COUNT_OF(NAMES)];
        bool has_texts = random_below(&f->random, 2);
        f->kind = KINDS[round % COUNT_OF(KINDS)];
        f->is_logging = false;
        apply(f, LIVE, (struct change){.type = CHANGE_DELETE});
        apply(f, COPY, (struct change){.type = CHANGE_DELETE});
        change_some(f, names, names, has_texts);

        f->is_logging = true;
        change_some(f, 100, names, has_texts);
        const struct row *row = seek(f, LIVE).row;
        if (row)
            apply(f, COPY, change_of_row(row));
        for (uint64_t at = 0; row && row->is_large && at != ROW_SLICES_END;) {
            change_some(f, 20, names, has_texts);
            if ((row = seek(f, LIVE).row) && row->is_large)
                at = ROW_TYPES[f->kind]->copy_slice(row_body(row), at, 2 * KIB, copy_part, f);
        }
        change_some(f, 100, names, has_texts);
        replay(f);
        assert_copy_is_as_live(f);
    }
}

enum { THINNED_FIELDS = 200000, KEPT_ONE_IN = 16 };

/* Some of a hash's values are too long for a page. */
static size_t thinned_value_length(unsigned number)
{
    return number % 5 ? 4 : 300;
}

static void assert_has_what_was_kept(struct fixture *f, struct row *row)
{
    assert_int_equal(hash_count(row), THINNED_FIELDS / KEPT_ONE_IN);
    for (unsigned i = 0; i < THINNED_FIELDS; i += KEPT_ONE_IN) {
        char name[16];
        struct bytes value;
        assert_true(hash_find(row, bytes_of(name, (size_t)sprintf(name, "%u", i)), &value));
        if (f->kind == ROW_HASH)
            assert_true(value.length == thinned_value_length(i) &&
                        value.data[value.length - 1] == (uint8_t)i);
    }
    if (f->kind == ROW_SORTED_SET)
        assert_is_in_order(row);
}

static void thin_out_compact_and_hand_over(struct fixture *f, enum row_kind kind)
{
    f->kind = kind;
    for (unsigned i = 0; i < THINNED_FIELDS; i++) {
        if (kind == ROW_HASH)
            put_filled(f, i, (uint8_t)i, thinned_value_length(i));
        else
            put_number(f, i);
    }
    struct partition *partition = f->store.partitions[0];
    size_t estimate = types_memory_bytes(seek(f, LIVE).row);
    assert_in_range(counter_get(&partition->arena.used_bytes), estimate * 3 / 4, estimate * 4 / 3);
    for (unsigned i = 0; i < THINNED_FIELDS; i++)
        if (i % KEPT_ONE_IN)
            delete_number(f, i);
    while (partition_tidy(partition) || compaction_run_slice(partition)) {
    }
#ifndef BATON_SANITIZED
    assert_true(partition->arena.moved_bytes > 0);
    assert_in_range(arena_waste_bytes(&partition->arena), 0, 768 * KIB);
#endif
    assert_has_what_was_kept(f, seek(f, LIVE).row);

    f->partitions[COPY] = 1;
    struct row_cursor source = seek(f, LIVE), target = seek(f, COPY);
    row_cursor_rename(&source, &target, name_of_key(COPY));
    assert_in_range(counter_get(&partition->arena.used_bytes), 0, 16 * KIB);
    assert_has_what_was_kept(f, seek(f, COPY).row);
}

static void a_thinned_out_hash_is_compacted_and_handed_over(void **state)
{
    thin_out_compact_and_hand_over(*state, ROW_HASH);
}

static void a_thinned_out_sorted_set_is_compacted_and_handed_over(void **state)
{
    thin_out_compact_and_hand_over(*state, ROW_SORTED_SET);
}

enum { MODEL_NAMES = 3000, MODEL_VALUE_BYTES_MAX = 600, ABSENT = -1 };

/* A hash whose names are numbers, and whose values repeat one byte. */
struct model {
    int lengths[MODEL_NAMES];
    uint8_t fillings[MODEL_NAMES];
    unsigned visits[MODEL_NAMES];
    bool has_changed[MODEL_NAMES];
};

static unsigned number_in(struct bytes name)
{
    unsigned number = 0;
    for (size_t i = 0; i < name.length; i++)
        number = number * 10 + (unsigned)(name.data[i] - '0');
    return number;
}

/* The lengths lie on both sides of what a page holds itself. */
static void change_model(struct fixture *f, struct model *model, unsigned put_percent)
{
    static const int LENGTHS[] = {0, 1, 8, 8, 8, 40, 250, 251, 252, MODEL_VALUE_BYTES_MAX};
    unsigned number = (unsigned)random_below(&f->random, MODEL_NAMES);
    bool puts = random_below(&f->random, 100) < put_percent;
    model->lengths[number] = puts ? LENGTHS[random_below(&f->random, COUNT_OF(LENGTHS))] : ABSENT;
    model->fillings[number] = (uint8_t)random_next(&f->random);
    model->has_changed[number] = true;
    if (puts)
        put_filled(f, number, model->fillings[number], (size_t)model->lengths[number]);
    else
        delete_number(f, number);
}

static void check_with_model(void *context, struct change *part)
{
    struct model *model = context;
    unsigned number = number_in(part->part);
    assert_int_equal(part->value.length, model->lengths[number]);
    for (size_t i = 0; i < part->value.length; i++)
        assert_int_equal(part->value.data[i], model->fillings[number]);
    assert_int_equal(model->visits[number]++, 0);
}

static void assert_is_as_model(const struct row *row, const struct model *model)
{
    struct body_size size = {0};
    for (unsigned number = 0; number < MODEL_NAMES; number++) {
        char text[16];
        struct bytes name = bytes_of(text, (size_t)sprintf(text, "%u", number)), value;
        bool is_there = model->lengths[number] != ABSENT;
        assert_int_equal(hash_find(row, name, &value), is_there);
        assert_true(model->has_changed[number] || model->visits[number] == is_there);
        size.parts += is_there;
        size.bytes += is_there ? name.length + value.length : 0;
    }
    assert_int_equal(types_measure(row).parts, size.parts);
    assert_int_equal(types_measure(row).bytes, size.bytes);
}

static void slices_meet_each_lasting_field_once_while_pages_split_and_join(void **state)
{
    static const unsigned PUT_PERCENTS[] = {100, 90, 90, 50, 5, 0, 0, 0, 0, 0, 0, 70};
    struct fixture *f = *state;
    struct model model;
    memset(model.lengths, ABSENT, sizeof model.lengths);
    f->kind = ROW_HASH;
    apply(f, LIVE, (struct change){CHANGE_PUT, ROW_HASH, .is_large = true});
    const struct row *row = seek(f, LIVE).row;
    for (unsigned round = 0; round < 3 * COUNT_OF(PUT_PERCENTS); round++) {
        unsigned put_percent = PUT_PERCENTS[round % COUNT_OF(PUT_PERCENTS)], changes = 0;
        memset(model.visits, 0, sizeof model.visits);
        memset(model.has_changed, 0, sizeof model.has_changed);
        for (uint64_t at = 0; at != ROW_SLICES_END;) {
            at = HASH_TYPE.copy_slice(row_body(row), at, 1 + random_below(&f->random, 8 * KIB),
                                      check_with_model, &model);
            for (unsigned i = 0; i < 20; i++, changes++)
                change_model(f, &model, put_percent);
        }
        assert_is_as_model(row, &model);
        for (; changes < 2 * MODEL_NAMES; changes++)
            change_model(f, &model, put_percent);
    }
}

static void count_part(void *count, struct change *part)
{
    (void)part;
    ++*(size_t *)count;
}

static void a_slice_has_only_one_value_that_is_larger_than_itself(void **state)
{
    enum { FIELDS = 100 };
    struct fixture *f = *state;
    f->kind = ROW_HASH;
    for (unsigned i = 0; i < FIELDS; i++)
        put_filled(f, i, 'v', 20 * KIB);
    size_t total = 0;
    for (uint64_t at = 0; at != ROW_SLICES_END;) {
        size_t count = 0;
        at = HASH_TYPE.copy_slice(row_body(seek(f, LIVE).row), at, 16 * KIB, count_part, &count);
        assert_in_range(count, 0, 1);
        total += count;
    }
    assert_int_equal(total, FIELDS);
}

static void count_pick(void *tallies, struct field field)
{
    ((unsigned *)tallies)[number_in(field.name)]++;
}

/* By the chi-squared test, whose sum is about the count of members, give or take the root of twice that. */
static void assert_is_fair(struct fixture *f, unsigned members, size_t sample_size)
{
    enum { PICKS_OF_EACH = 100 };
    unsigned *tallies = calloc(members, sizeof *tallies);
    size_t samples = (size_t)members * PICKS_OF_EACH / sample_size;
    const struct row *row = seek(f, LIVE).row;
    for (size_t i = 0; i < samples; i++) {
        hash_visit_sample(row, sample_size, &f->random, count_pick, tallies);
        for (unsigned member = 0; i == 0 && member < members; member++)
            assert_in_range(tallies[member], 0, 1);
    }
    double expected = (double)(samples * sample_size) / members, sum = 0;
    for (unsigned member = 0; member < members; member++)
        sum += pow(tallies[member] - expected, 2) / expected;
    assert_true(sum < members + 5 * sqrt(2 * members));
    free(tallies);
}

static void each_member_is_picked_as_often_as_any_other(void **state)
{
    static const unsigned SIZES[] = {20, 600, 2000};
    struct fixture *f = *state;
    for (f->kind = ROW_SET; f->kind <= ROW_SORTED_SET; f->kind++) {
        apply(f, LIVE, (struct change){.type = CHANGE_DELETE});
        for (unsigned i = 0, members = 0; i < COUNT_OF(SIZES); i++) {
            while (members < SIZES[i])
                put_number(f, members++);
            assert_is_fair(f, members, 1);
            assert_is_fair(f, members, 2 + members / 20);
            assert_is_fair(f, members, members / 2);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_log_mends_a_row_that_was_copied_at_any_later_moments),
        FIXTURE_TEST(slices_meet_each_lasting_field_once_while_pages_split_and_join),
        FIXTURE_TEST(a_slice_has_only_one_value_that_is_larger_than_itself),
        FIXTURE_TEST(a_thinned_out_hash_is_compacted_and_handed_over),
        FIXTURE_TEST(a_thinned_out_sorted_set_is_compacted_and_handed_over),
        FIXTURE_TEST(each_member_is_picked_as_often_as_any_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
