/* Each test leaves a little of one kind of memory on many pages, and checks that they are given back. */
#include "store_fixture.h"
#include "tables/table_fragment.h"
#include "types/hash.h"

/* Each size keeps a few pages that are being filled. */
#define WASTE_LEFT_BYTES (256 * KIB)

enum { KEPT_ONE_IN = 16, DATABASE = 9 };

static int set_up(void **state)
{
    *state = fixture_create(1, DATABASE);
    return 0;
}

/* A field's value starts with its name. */
static void put_fields(struct fixture *fixture, enum row_kind kind, uint32_t key, uint32_t field_count,
                       size_t value_bytes)
{
    uint32_t value[64] = {0};
    apply(fixture, key, (struct change){.type = CHANGE_PUT, .kind = kind, .is_large = true});
    for (; value[0] < field_count; value[0]++)
        apply(fixture, key,
              (struct change){CHANGE_PUT_PART, kind, .part = bytes_of(value, sizeof *value),
                              .value = bytes_of(value, value_bytes)});
}

static void put_hash(struct fixture *fixture, uint32_t key, uint32_t field_count, size_t value_bytes)
{
    put_fields(fixture, ROW_HASH, key, field_count, value_bytes);
}

static void thin_out(struct fixture *fixture, uint32_t key, uint32_t field_count)
{
    uint8_t kind = seek(fixture, &key).row->kind;
    for (uint32_t field = 0; field < field_count; field++)
        if (field % KEPT_ONE_IN)
            apply(fixture, key,
                  (struct change){CHANGE_DELETE_PART, kind, .part = bytes_of(&field, sizeof field)});
}

static void check_hash(struct fixture *fixture, uint32_t key, uint32_t field_count, uint32_t stride)
{
    const struct row *row = seek(fixture, &key).row;
    assert_int_equal(hash_count(row), howmany(field_count, stride));
    for (uint32_t field = 0; field < field_count; field += stride) {
        struct bytes value;
        assert_true(hash_find(row, bytes_of(&field, sizeof field), &value));
        assert_memory_equal(value.data, &field, sizeof field);
    }
}

static size_t tidied_waste_bytes(struct fixture *fixture)
{
    while (partition_tidy(fixture->partition)) {
    }
    return arena_waste_bytes(&fixture->partition->arena);
}

static void check_pages_are_given_back(struct fixture *fixture)
{
    struct arena *arena = &fixture->partition->arena;
    assert_true(tidied_waste_bytes(fixture) > arena->tolerated_waste_bytes);
    for (size_t moved_bytes = 0; compaction_run_slice(fixture->partition); moved_bytes = arena->moved_bytes)
        assert_in_range(arena->moved_bytes - moved_bytes, 0, 64 * KIB);
    assert_in_range(arena_waste_bytes(arena), 0, WASTE_LEFT_BYTES);
}

static void the_fields_of_a_huge_hash_are_moved_together_in_slices(void **state)
{
    skip_if_sanitized();
    enum { FIELDS = 100000 };
    put_hash(*state, 1, FIELDS, 200);
    thin_out(*state, 1, FIELDS);
    check_pages_are_given_back(*state);
    check_hash(*state, 1, FIELDS, KEPT_ONE_IN);
}

static void the_bodies_and_pages_of_many_hashes_are_moved_together(void **state)
{
    skip_if_sanitized();
    enum { HASHES = 20000, FIELDS = 20 };
    for (uint32_t key = 0; key < HASHES; key++)
        put_hash(*state, key, FIELDS, 4);
    for (uint32_t key = 0; key < HASHES; key++)
        if (key % KEPT_ONE_IN)
            erase(*state, key);
    check_pages_are_given_back(*state);
    for (uint32_t key = 0; key < HASHES; key += KEPT_ONE_IN)
        check_hash(*state, key, FIELDS, 1);
}

/* With no idle time and no compaction. */
static void check_shrinks(struct fixture *fixture, enum row_kind kind, size_t value_bytes,
                          size_t bytes_for_a_field_max)
{
    enum { OTHER_BYTES_MAX = 512 };
    for (uint32_t fields = 100; fields < 20000; fields += fields / 4) {
        size_t bytes_before = store_used_bytes(&fixture->store);
        put_fields(fixture, kind, fields, fields, value_bytes);
        thin_out(fixture, fields, fields);
        assert_in_range(store_used_bytes(&fixture->store) - bytes_before, 0,
                        fields / KEPT_ONE_IN * bytes_for_a_field_max + OTHER_BYTES_MAX);
    }
}

static void the_pages_of_a_hash_join_as_it_shrinks(void **state)
{
    /* A field takes 9 bytes, and its share of a page that is a quarter full and of the tree. */
    check_shrinks(*state, ROW_HASH, 4, 48);
}

static void the_index_and_the_tree_of_a_sorted_set_shrink_with_it(void **state)
{
    /* A row of 16 bytes, three buckets during a resize, and an entry in a leaf that is a quarter full. */
    check_shrinks(*state, ROW_SORTED_SET, 0, 16 + 3 * CACHE_LINE_BYTES + 64);
}

static void rows_that_grow_leave_no_pages_behind_however_much_waste_is_tolerated(void **state)
{
    skip_if_sanitized();
    enum { ROWS = 20000, STRIDE = 7919, STEP_BYTES = 16 };
    static const uint8_t VALUE[20 * STEP_BYTES];
    struct fixture *fixture = *state;
    struct arena *arena = &fixture->partition->arena;
    arena->tolerated_waste_bytes = GIB;
    for (uint32_t length = STEP_BYTES, stride = 1; length <= sizeof VALUE; length += STEP_BYTES) {
        stride = stride * STRIDE % ROWS;
        for (uint32_t i = 0; i < ROWS; i++)
            apply(fixture, i * stride % ROWS, (struct change){CHANGE_PUT, .value = bytes_of(VALUE, length)});
    }
    assert_false(compaction_run_slice(fixture->partition));
    assert_in_range(tidied_waste_bytes(fixture), 0, MIB);
}

static void hashes_may_change_or_go_between_two_slices(void **state)
{
    skip_if_sanitized();
    enum { HASHES = 12, FIELDS = 16000 };
    struct fixture *fixture = *state;
    uint32_t field_counts[HASHES], strides[HASHES];
    for (uint32_t key = 0; key < HASHES; key++)
        put_hash(fixture, key, field_counts[key] = FIELDS, 100);
    for (uint32_t key = 0; key < HASHES; key++) {
        thin_out(fixture, key, FIELDS);
        strides[key] = KEPT_ONE_IN;
    }
    size_t slices = 0;
    for (; compaction_run_slice(fixture->partition); slices++) {
        if (slices % 5)
            continue;
        uint32_t key = (uint32_t)random_below(&fixture->random, HASHES);
        field_counts[key] = (uint32_t)random_below(&fixture->random, 3) * 2000;
        strides[key] = 1;
        if (field_counts[key])
            put_hash(fixture, key, field_counts[key], 100);
        else
            erase(fixture, key);
        tidied_waste_bytes(fixture);
    }
    assert_true(slices > HASHES);
    for (uint32_t key = 0; key < HASHES; key++)
        check_hash(fixture, key, field_counts[key], strides[key]);
}

static void end_grace_at_once(struct grace_periods *periods, atomic_bool *has_ended)
{
    (void)periods;
    atomic_store(has_ended, true);
}

static void linked_buckets_that_readers_can_reach_are_freed_only_after_a_grace_period(void **state)
{
    skip_if_sanitized();
    enum { ROWS = 80000 };
    struct fixture *fixture = *state;
    struct arena *arena = &fixture->partition->arena;
    hash_index_reserve(&fixture->fragment->rows, ROWS);
    static void *spacers[ROWS];
    for (uint32_t key = 0; key < ROWS; key++) {
        apply(fixture, key, (struct change){.type = CHANGE_PUT});
        spacers[key] = arena_allocate_always(arena, CACHE_LINE_BYTES);
    }
    for (uint32_t key = 0; key < ROWS; key++)
        arena_free(arena, spacers[key], CACHE_LINE_BYTES);

    struct grace_periods periods = {.begin = end_grace_at_once};
    arena->readers = &periods;
    while (compaction_run_slice(fixture->partition)) {
    }
    assert_true(arena->moved_bytes > 1000 * CACHE_LINE_BYTES);
    assert_int_equal(arena->retired.bytes, arena->moved_bytes);
    while (arena_reclaim(arena)) {
    }
    arena->readers = NULL;
    arena_flush_cache(arena);
    assert_in_range(arena_waste_bytes(arena), 0, WASTE_LEFT_BYTES);
    for (uint32_t key = 0; key < ROWS; key++)
        assert_non_null(seek(fixture, &key).row);
}

static void the_nodes_of_ordered_indexes_are_moved_together(void **state)
{
    skip_if_sanitized();
    enum { ROWS = 150000, RUN_ROWS = 30, TABLE = 1 };
    static const struct schema schema = {
        .table = {.id = TABLE, .column_count = 1, .index_count = 2},
        .columns = {{"id", .type = BATON_TYPE_UINT32, .flags = BATON_COLUMN_KEY}},
        .indexes = {{"a", .id = 2, .column_count = 1}, {"b", .id = 3, .column_count = 1}}};
    struct fixture *fixture = *state;
    table_fragment_define(fixture->partition, &schema);
    fixture->fragment =
        table_fragment_add(fixture->partition, partition_blank(fixture->partition, TABLE), true);
    for (uint32_t key = 0; key < ROWS; key++)
        apply(fixture, key, (struct change){.type = CHANGE_PUT, .kind = ROW_TUPLE});
    for (uint32_t key = 0; key < ROWS; key++)
        if (key / RUN_ROWS % KEPT_ONE_IN)
            erase(fixture, key);
    check_pages_are_given_back(fixture);

    struct ordered_cursor cursor = {.index = &table_fragment_index(fixture->fragment, "a")->tree};
    ordered_cursors_seek(&cursor, 1, &(struct sort_point){.side = SORT_BEFORE}, 1);
    for (uint32_t key = 0; key < ROWS; key++) {
        if (key / RUN_ROWS % KEPT_ONE_IN)
            continue;
        assert_ptr_equal(cursor.entry->row, seek(fixture, &key).row);
        ordered_cursor_advance(&cursor);
    }
    assert_null(cursor.entry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_fields_of_a_huge_hash_are_moved_together_in_slices),
        FIXTURE_TEST(the_bodies_and_pages_of_many_hashes_are_moved_together),
        FIXTURE_TEST(the_pages_of_a_hash_join_as_it_shrinks),
        FIXTURE_TEST(the_index_and_the_tree_of_a_sorted_set_shrink_with_it),
        FIXTURE_TEST(rows_that_grow_leave_no_pages_behind_however_much_waste_is_tolerated),
        FIXTURE_TEST(hashes_may_change_or_go_between_two_slices),
        FIXTURE_TEST(linked_buckets_that_readers_can_reach_are_freed_only_after_a_grace_period),
        FIXTURE_TEST(the_nodes_of_ordered_indexes_are_moved_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
