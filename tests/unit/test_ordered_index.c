/* The ordered index against a sorted array, whose order is worked out here and shares no code with it. */
#include "base/progress.h"
#include "table_fixture.h"
#include "tables/index_loader.h"

enum { COLUMNS = 6, KEY_COLUMNS = 2, ROWS_MAX = 40000 };

struct item {
    struct baton_value values[COLUMNS];
    struct row *row;
};

struct fixture {
    struct random random;
    struct quota memory;
    struct heap_pool heaps;
    struct arena arena;
    struct test_table table;
    struct baton_wire_index definition;
    struct ordered_index index;
    size_t count;
    struct item *sorted[ROWS_MAX];
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof *fixture);
    fixture->memory.limit = 64 * MIB;
    heap_pool_init(&fixture->heaps, fixture->memory.limit, 1);
    arena_init(&fixture->arena, &fixture->memory, &fixture->heaps, 0);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(counter_get(&fixture->arena.used_bytes), 0);
    arena_destroy(&fixture->arena);
    heap_pool_destroy(&fixture->heaps);
    free(fixture);
    return 0;
}

static void start_index(struct fixture *fixture)
{
    fixture->index = (struct ordered_index){.arena = &fixture->arena};
    sort_order_init(&fixture->index.order, &fixture->table.format, &fixture->definition);
}

static void start_random_index(struct fixture *fixture)
{
    test_table_init_random(&fixture->table, &fixture->random, KEY_COLUMNS, COLUMNS);
    fixture->definition.column_count = 1 + (uint16_t)random_below(&fixture->random, 3);
    size_t first = random_below(&fixture->random, COLUMNS);
    for (size_t i = 0; i < fixture->definition.column_count; i++)
        fixture->definition.columns[i] = (uint16_t)((first + COLUMNS - i) % COLUMNS);
    start_index(fixture);
}

static bool is_less(struct baton_value a, struct baton_value b)
{
    if (a.kind == BATON_KIND_NULL || b.kind == BATON_KIND_NULL)
        return b.kind != BATON_KIND_NULL;
    if (a.kind == BATON_KIND_REAL)
        return !isnan(a.real) && (isnan(b.real) || a.real < b.real);
    if (a.kind != BATON_KIND_BYTES)
        return a.kind == BATON_KIND_UINT ? a.natural < b.natural : a.integer < b.integer;
    int order = memcmp(a.bytes, b.bytes, MIN(a.length, b.length));
    return order ? order < 0 : a.length < b.length;
}

/* By the first `count` of the index's columns and then the key's. */
static int compare(const struct fixture *fixture, const struct item *a, const struct item *b, size_t count)
{
    const struct baton_wire_index *index = &fixture->definition;
    for (size_t i = 0; i < count; i++) {
        size_t column = i < index->column_count ? index->columns[i] : i - index->column_count;
        int order =
            is_less(b->values[column], a->values[column]) - is_less(a->values[column], b->values[column]);
        if (order)
            return order;
    }
    return 0;
}

/* How many items come before the probe; with SORT_AFTER, those that tie with it too. */
static size_t rank_of(const struct fixture *fixture, const struct item *probe, size_t count,
                      enum sort_side side)
{
    size_t low = 0, high = fixture->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare(fixture, fixture->sorted[middle], probe, count) < (side == SORT_AFTER))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct item random_item(struct fixture *fixture)
{
    struct item item = {0};
    for (size_t i = 0; i < COLUMNS; i++)
        item.values[i] = random_value(&fixture->random, &fixture->table.slots[i]);
    return item;
}

/* The row is freed, so that the index's use of it would show. */
static void forget(struct fixture *fixture, size_t at)
{
    free(fixture->sorted[at]->row);
    free(fixture->sorted[at]);
    memmove(&fixture->sorted[at], &fixture->sorted[at + 1], (--fixture->count - at) * sizeof(struct item *));
}

static void put(struct fixture *fixture, struct item values)
{
    struct item *item = malloc(sizeof *item);
    *item = values;
    item->row = test_table_row(&fixture->table, item->values);
    ordered_index_put(&fixture->index, item->row);
    size_t all = fixture->definition.column_count + KEY_COLUMNS,
           at = rank_of(fixture, item, all, SORT_BEFORE);
    if (at < fixture->count && compare(fixture, fixture->sorted[at], item, all) == 0)
        forget(fixture, at);
    memmove(&fixture->sorted[at + 1], &fixture->sorted[at], (fixture->count++ - at) * sizeof(struct item *));
    fixture->sorted[at] = item;
}

static void remove_at(struct fixture *fixture, size_t at)
{
    ordered_index_remove(&fixture->index, fixture->sorted[at]->row);
    ordered_index_remove(&fixture->index, fixture->sorted[at]->row); /* which must do nothing */
    forget(fixture, at);
}

/* Seeks the place that the probe's first `count` columns give, and walks up to `steps` rows both ways. */
static void check_seek(struct fixture *fixture, const struct item *probe, size_t count, enum sort_side side,
                       size_t steps)
{
    uint8_t bound[256], *end = bound;
    for (size_t i = 0; i < count; i++)
        end = baton_wire_value_write(end, probe->values[fixture->definition.columns[i]]);
    struct sort_point point;
    assert_int_equal(
        sort_point_parse(&point, &fixture->index.order, bytes_of(bound, (size_t)(end - bound)), side),
        BATON_OK);
    size_t rank = rank_of(fixture, probe, count, side);
    for (int direction = -1; direction <= 1; direction += 2) {
        struct ordered_cursor cursor = {.index = &fixture->index};
        ordered_cursors_seek(&cursor, 1, &point, direction);
        size_t left = direction > 0 ? fixture->count - rank : rank;
        for (size_t i = 0; i < MIN(left, steps); i++, ordered_cursor_advance(&cursor)) {
            assert_non_null(cursor.entry);
            assert_ptr_equal(cursor.entry->row,
                             fixture->sorted[direction > 0 ? rank + i : rank - 1 - i]->row);
        }
        assert_int_equal(cursor.entry != NULL, left > steps);
    }
}

static void check_all(struct fixture *fixture)
{
    check_seek(fixture, NULL, 0, SORT_BEFORE, SIZE_MAX);
    check_seek(fixture, NULL, 0, SORT_AFTER, SIZE_MAX);
    for (int i = 0; i < 30; i++) {
        struct item probe = random_item(fixture);
        size_t count = 1 + random_below(&fixture->random, fixture->definition.column_count);
        check_seek(fixture, &probe, count, i % 2 ? SORT_AFTER : SORT_BEFORE, 40);
    }
}

static void it_agrees_with_a_sorted_array_for_any_columns_while_it_grows_and_empties(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 60; round++) {
        start_random_index(fixture);
        int growing_steps = round % 10 ? 400 : 4000;
        for (int step = 0; step < growing_steps || fixture->count > 0; step++) {
            if (fixture->count == 0 || (random_below(&fixture->random, 5) > 0) == (step < growing_steps))
                put(fixture, random_item(fixture));
            else
                remove_at(fixture, random_below(&fixture->random, fixture->count));
            if (step % 200 == 0)
                check_all(fixture);
        }
        assert_null(fixture->index.root);
    }
}

static void fill_in_order(struct fixture *fixture, int count, int direction)
{
    struct baton_wire_column columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = (struct baton_wire_column){.type = BATON_TYPE_INT32,
                                                .flags = i < KEY_COLUMNS ? BATON_COLUMN_KEY : 0};
    test_table_init(&fixture->table, columns, COLUMNS);
    fixture->definition = (struct baton_wire_index){.column_count = 1};
    start_index(fixture);
    for (int i = 0; i < count; i++) {
        struct item item = random_item(fixture);
        item.values[0] = baton_int((int64_t)(i - count / 2) * direction);
        put(fixture, item);
    }
    check_all(fixture);
}

static void rows_may_come_and_go_at_either_end(void **state)
{
    struct fixture *fixture = *state;
    for (int way = 0; way < 4; way++) {
        fill_in_order(fixture, 2000, way / 2 ? 1 : -1);
        while (fixture->count > 0) {
            remove_at(fixture, way % 2 ? fixture->count - 1 : 0);
            if (fixture->count % 250 == 0)
                check_all(fixture);
        }
    }
}

static void rows_that_come_in_order_fill_its_nodes_and_it_is_freed_in_slices(void **state)
{
    struct fixture *fixture = *state;
    fill_in_order(fixture, ROWS_MAX, 1);
    assert_in_range(counter_get(&fixture->arena.used_bytes) / ROWS_MAX, sizeof(struct ordered_entry), 27);
    while (fixture->count > 0)
        forget(fixture, fixture->count - 1);
    int slices = 1;
    while (ordered_index_dismantle(&fixture->index, 100))
        slices++;
    assert_true(slices > 10);
}

static void a_search_among_long_values_shows_the_watchdog_progress(void **state)
{
    struct fixture *fixture = *state;
    static const uint8_t zeros[MIB];
    const struct baton_wire_column columns[] = {{.type = BATON_TYPE_INT32, .flags = BATON_COLUMN_KEY},
                                                {.type = BATON_TYPE_BYTES}};
    test_table_init(&fixture->table, columns, COUNT_OF(columns));
    fixture->definition = (struct baton_wire_index){.column_count = 1, .columns = {1}};
    start_index(fixture);
    struct counter steps = {0};
    struct row *rows[2];
    progress_count_in(&steps);
    for (int i = 0; i < 2; i++) {
        const struct baton_value values[] = {baton_int(i), baton_bytes(zeros, sizeof zeros)};
        ordered_index_put(&fixture->index, rows[i] = test_table_row(&fixture->table, values));
    }
    progress_count_in(NULL);
    assert_true(counter_get(&steps) > 0);
    ordered_index_dismantle(&fixture->index, 1);
    free(rows[0]);
    free(rows[1]);
}

/* Each try is given up one slice later than the one before, until one finishes. */
static void a_load_gives_the_same_order_in_no_more_memory_and_can_be_given_up(void **state)
{
    struct fixture *fixture = *state;
    static const struct key_hasher hasher = {{1, 2, 3}};
    fill_in_order(fixture, 9000, 1);
    struct hash_index rows;
    hash_index_init(&rows, &fixture->arena, &hasher);
    for (size_t i = 0; i < fixture->count; i++)
        hash_index_insert(&rows, key_hash(&hasher, row_key(fixture->sorted[i]->row)),
                          fixture->sorted[i]->row);
    uint64_t used_bytes = counter_get(&fixture->arena.used_bytes);

    bool has_more = true;
    for (int slices = 1; has_more; slices++) {
        ordered_index_dismantle(&fixture->index, SIZE_MAX);
        struct index_loader *loader = index_loader_create(&fixture->index, &rows);
        for (int i = 0; i < slices && has_more; i++) {
            has_more = index_loader_run_slice(loader);
            assert_in_range(counter_get(&fixture->arena.used_bytes), 0, used_bytes + 8 * KIB);
        }
        index_loader_destroy(loader);
    }
    assert_int_equal(counter_get(&fixture->arena.used_bytes), used_bytes);
    check_all(fixture);
    hash_index_destroy(&rows);
    while (fixture->count > 0)
        remove_at(fixture, fixture->count / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(it_agrees_with_a_sorted_array_for_any_columns_while_it_grows_and_empties),
        FIXTURE_TEST(rows_may_come_and_go_at_either_end),
        FIXTURE_TEST(rows_that_come_in_order_fill_its_nodes_and_it_is_freed_in_slices),
        FIXTURE_TEST(a_search_among_long_values_shows_the_watchdog_progress),
        FIXTURE_TEST(a_load_gives_the_same_order_in_no_more_memory_and_can_be_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
