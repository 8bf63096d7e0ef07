#include "store_fixture.h"
#include "types/hash.h"

enum { KEYS = 20000 };

static int set_up(void **state)
{
    *state = fixture_create(2, 0);
    return 0;
}

static const struct row *find(struct fixture *fixture, uint32_t key)
{
    return seek(fixture, &key).row;
}

static bool put(struct fixture *fixture, uint32_t key, size_t length, int64_t deadline_ms)
{
    static const uint8_t zeros[4096];
    return apply(fixture, key,
                 (struct change){CHANGE_PUT, .value = bytes_of(zeros, length), .deadline_ms = deadline_ms});
}

static size_t row_count(const struct fixture *fixture)
{
    return counter_get(&fixture->partition->kv.rows.count);
}

static size_t tidied_memory(struct fixture *fixture)
{
    while (partition_tidy(fixture->partition)) {
    }
    return counter_get(&fixture->partition->arena.used_bytes);
}

static void rows_agree_with_an_array_while_the_index_grows_and_shrinks(void **state)
{
    struct fixture *fixture = *state;
    size_t empty_bytes = tidied_memory(fixture);
    static size_t lengths[KEYS];
    for (int step = 0; step < 20 * KEYS; step++) {
        uint32_t key = (uint32_t)random_below(&fixture->random, KEYS);
        const struct row *row = find(fixture, key);
        assert_int_equal(row ? row->value_length : 0, lengths[key]);
        bool is_filling = step / (5 * KEYS) % 2 == 0;
        lengths[key] = random_below(&fixture->random, 100) < (is_filling ? 90 : 2)
                           ? 1 + random_below(&fixture->random, 200)
                           : 0;
        if (lengths[key])
            assert_true(put(fixture, key, lengths[key], NO_DEADLINE));
        else
            erase(fixture, key);
    }
    for (uint32_t key = 0; key < KEYS; key++)
        erase(fixture, key);
    assert_int_equal(row_count(fixture), 0);
    assert_in_range(tidied_memory(fixture), empty_bytes, empty_bytes + CACHE_LINE_BYTES);
}

static bool count_visit(void *context, struct row *row)
{
    uint32_t key;
    memcpy(&key, row->bytes, sizeof key);
    ((unsigned *)context)[key]++;
    return false;
}

static void a_cursor_meets_each_lasting_row_once_while_the_index_changes_size(void **state)
{
    enum { LASTING = 500 };
    static unsigned visits[KEYS];
    struct fixture *fixture = *state;
    for (uint32_t key = 0; key < LASTING; key++)
        put(fixture, key, 1, NO_DEADLINE);

    uint64_t position = 0;
    for (int step = 0; position < HASH_INDEX_END; step++) {
        uint64_t until = MIN(position + random_below(&fixture->random, HASH_INDEX_END / 20), HASH_INDEX_END);
        position = hash_index_walk(&fixture->partition->kv.rows, position, until, 100, count_visit, visits);
        uint32_t changed = (uint32_t)random_below(&fixture->random, KEYS);
        for (uint32_t key = LASTING; key < changed; key++)
            step / 4 % 2 ? erase(fixture, key) : (void)put(fixture, key, 1, NO_DEADLINE);
    }
    for (uint32_t key = 0; key < KEYS; key++)
        assert_in_range(visits[key], key < LASTING, 1);
}

static void a_full_partition_refuses_growth_and_takes_everything_else(void **state)
{
    struct fixture *fixture = *state;
    fixture->store.memory.limit = MIB;
    uint32_t count = 0;
    while (put(fixture, count, 1000, NO_DEADLINE))
        count++;
    assert_in_range(count, 900, 1024);
    assert_null(find(fixture, count));

    assert_false(put(fixture, 0, 4000, NO_DEADLINE));
    assert_int_equal(find(fixture, 0)->value_length, 1000);
    assert_true(put(fixture, 0, 1000, NO_DEADLINE));
    assert_true(put(fixture, 1, 10, NO_DEADLINE));
    erase(fixture, 2);
    assert_true(put(fixture, count, 1000, NO_DEADLINE));
}

static void an_emptied_partition_has_room_before_its_rows_are_freed(void **state)
{
    struct fixture *fixture = *state;
    fixture->store.memory.limit = MIB;
    for (uint32_t key = 0; put(fixture, key, 1000, NO_DEADLINE);)
        key++;
    partition_empty_database(fixture->partition, 0, 1);
    assert_int_equal(row_count(fixture), 0);
    assert_true(put(fixture, 0, 4000, NO_DEADLINE));
}

static bool count_delete(void *context, struct partition *partition, const struct key_name *name)
{
    (void)partition;
    uint32_t key;
    memcpy(&key, name->key.data, sizeof key);
    return ++((unsigned *)context)[key];
}

static void the_sweep_logs_and_takes_just_the_expired_rows(void **state)
{
    static unsigned visits[KEYS];
    struct fixture *fixture = *state;
    for (uint32_t key = 0; key < KEYS; key++)
        put(fixture, key, 1, key % 100);
    apply(fixture, 1, (struct change){.type = CHANGE_DEADLINE, .deadline_ms = NO_DEADLINE});

    for (int64_t now_ms = 10; now_ms <= 100; now_ms += 30) {
        struct expiry_walk walk = {fixture->partition, &fixture->partition->kv, now_ms, count_delete,
                                   .context = visits};
        while (expiry_sweep(&walk)) {
        }
        for (uint32_t key = 0; key < KEYS; key++)
            assert_int_equal(find(fixture, key) != NULL,
                             key == 1 || key % 100 == NO_DEADLINE || key % 100 >= now_ms);
    }
    assert_int_equal(counter_get(&fixture->partition->kv.expiry->count), 0);
    for (uint32_t key = 0; key < KEYS; key++)
        assert_int_equal(visits[key], !find(fixture, key));
}

static void put_large_hash(struct fixture *fixture, uint32_t key, uint32_t field_count)
{
    apply(fixture, key, (struct change){.type = CHANGE_PUT, .kind = ROW_HASH, .is_large = true});
    for (uint32_t field = 0; field < field_count; field++)
        apply(fixture, key,
              (struct change){CHANGE_PUT_PART, ROW_HASH, .part = bytes_of(&field, sizeof field),
                              .value = bytes_of_string("ab")});
}

static void a_large_hash_keeps_its_fields_through_a_new_deadline_and_frees_them_with_its_row(void **state)
{
    struct fixture *fixture = *state;
    size_t empty_bytes = tidied_memory(fixture);
    put_large_hash(fixture, 7, 1000);
    apply(fixture, 7, (struct change){.type = CHANGE_DEADLINE, .deadline_ms = 5});
    assert_int_equal(types_measure(find(fixture, 7)).bytes, 6000);

    put(fixture, 7, 1, NO_DEADLINE);
    erase(fixture, 7);
    assert_int_equal(tidied_memory(fixture), empty_bytes);
}

static void a_hash_renamed_into_another_partition_leaves_no_memory_behind(void **state)
{
    struct fixture *fixture = *state;
    struct partition *other = fixture->store.partitions[1];
    size_t empty_bytes = tidied_memory(fixture);
    put_large_hash(fixture, 7, KEYS);

    struct bytes name = bytes_of_string("new");
    struct row_cursor source = seek(fixture, &(uint32_t){7}), target;
    row_cursor_seek(&target, other, &other->kv, key_hash(&fixture->store.hasher, name), name);
    row_cursor_rename(&source, &target, name);
    assert_int_equal(counter_get(&fixture->partition->arena.used_bytes), empty_bytes);
    assert_int_equal(hash_count(target.row), KEYS);
    for (uint32_t field = 0; field < KEYS; field++)
        assert_true(hash_find(target.row, bytes_of(&field, sizeof field), &(struct bytes){0}));
}

struct manual_grace {
    struct grace_periods periods;
    atomic_bool *has_ended;
};

static void note_grace(struct grace_periods *periods, atomic_bool *has_ended)
{
    CONTAINER_OF(periods, struct manual_grace, periods)->has_ended = has_ended;
}

static void with_readers_an_old_row_stays_whole_until_its_grace_period_ends(void **state)
{
    struct fixture *fixture = *state;
    struct manual_grace grace = {.periods.begin = note_grace};
    fixture->partition->arena.readers = &grace.periods;
    apply(fixture, 1, (struct change){CHANGE_PUT, .value = bytes_of_string("old")});
    const struct row *old_row = find(fixture, 1);
    apply(fixture, 1, (struct change){CHANGE_PUT, .value = bytes_of_string("new")});

    assert_true(arena_reclaim(&fixture->partition->arena));
    assert_memory_equal(row_value(old_row).data, "old", 3);
    assert_memory_equal(row_value(find(fixture, 1)).data, "new", 3);
    atomic_store(grace.has_ended, true);
    assert_false(arena_reclaim(&fixture->partition->arena));
}

static void compaction_gives_back_the_pages_of_sparse_rows_and_changes_none(void **state)
{
    skip_if_sanitized();
    struct fixture *fixture = *state;
    struct partition *partition = fixture->partition;
    uint32_t value[250] = {0};
    struct change put = {.type = CHANGE_PUT, .value = bytes_of(value, sizeof value), .deadline_ms = 7};
    for (value[0] = 0; value[0] < KEYS; value[0]++)
        assert_true(apply(fixture, value[0], put));
    for (uint32_t key = 0; key < KEYS; key++)
        assert_true(key % 4 == 0 || apply(fixture, key, (struct change){.type = CHANGE_DELETE}));
    size_t used_bytes = counter_get(&partition->arena.used_bytes);
    assert_true(arena_waste_bytes(&partition->arena) > 2 * used_bytes);

    while (compaction_run_slice(partition)) {
    }
    assert_true(arena_waste_bytes(&partition->arena) < used_bytes / 4);
    assert_false(compaction_run_slice(partition));
    assert_int_equal(counter_get(&partition->kv.expiry->count), KEYS / 4);
    for (value[0] = 0; value[0] < KEYS; value[0] += 4) {
        assert_true(bytes_equal(row_value(find(fixture, value[0])), put.value));
        assert_int_equal(row_deadline(find(fixture, value[0])), 7);
    }
}

static void an_index_that_recovery_has_sized_shrinks_only_afterwards(void **state)
{
    struct fixture *fixture = *state;
    hash_index_reserve(&fixture->fragment->rows, KEYS);
    size_t sized_bytes = store_used_bytes(&fixture->store);
    for (uint32_t key = 0; key < KEYS; key++) {
        put(fixture, key, 0, NO_DEADLINE);
        erase(fixture, key);
    }
    assert_int_equal(store_used_bytes(&fixture->store), sized_bytes);
    assert_in_range(tidied_memory(fixture), 0, sized_bytes / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(rows_agree_with_an_array_while_the_index_grows_and_shrinks),
        FIXTURE_TEST(a_cursor_meets_each_lasting_row_once_while_the_index_changes_size),
        FIXTURE_TEST(an_index_that_recovery_has_sized_shrinks_only_afterwards),
        FIXTURE_TEST(a_full_partition_refuses_growth_and_takes_everything_else),
        FIXTURE_TEST(an_emptied_partition_has_room_before_its_rows_are_freed),
        FIXTURE_TEST(the_sweep_logs_and_takes_just_the_expired_rows),
        FIXTURE_TEST(compaction_gives_back_the_pages_of_sparse_rows_and_changes_none),
        FIXTURE_TEST(a_large_hash_keeps_its_fields_through_a_new_deadline_and_frees_them_with_its_row),
        FIXTURE_TEST(a_hash_renamed_into_another_partition_leaves_no_memory_behind),
        FIXTURE_TEST(with_readers_an_old_row_stays_whole_until_its_grace_period_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
