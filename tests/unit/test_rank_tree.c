#include <endian.h>

#include "base/random.h"
#include "types/rank_tree.h"
#include "unit_test.h"

enum { IDS = 12000, IDS_FOR_A_NUMBER = 5 };

/* The model is an array by id. An id's entry sorts as the id does. */
struct fixture {
    struct quota memory;
    struct heap_pool heaps;
    struct arena arenas[2];
    struct rank_tree tree;
    struct random random;
    bool is_present[IDS];
    uint8_t weights[IDS];
};

static uint64_t weigh(const struct row *part)
{
    return row_value(part).data[0];
}

static uint32_t id_of(const struct row *part)
{
    uint32_t key;
    memcpy(&key, part->bytes, sizeof key);
    return be32toh(key);
}

static struct rank_entry make_entry(struct fixture *f, uint32_t id)
{
    uint32_t key = htobe32(id);
    struct row *part = arena_allocate_always(f->tree.arena, row_size_for(sizeof key, 1, false));
    *part = (struct row){.key_length = sizeof key, .value_length = 1};
    f->weights[id] = f->tree.weigh ? (uint8_t)random_below(&f->random, 4) : 1;
    *bytes_copy(part->bytes, bytes_of(&key, sizeof key)) = f->weights[id];
    f->is_present[id] = true;
    return (struct rank_entry){id / IDS_FOR_A_NUMBER, part};
}

static void assert_at_or_after(struct fixture *f, const struct rank_cursor *cursor, uint32_t id)
{
    while (id < IDS && !f->is_present[id])
        id++;
    assert_int_equal(rank_cursor_is_at_end(cursor) ? IDS : id_of(rank_cursor_entry(cursor).part), id);
}

static void seek(struct fixture *f, struct rank_cursor *cursor, uint32_t id)
{
    uint32_t key = htobe32(id);
    bool is_found = rank_cursor_seek(cursor, &f->tree, id / IDS_FOR_A_NUMBER, bytes_of(&key, sizeof key));
    assert_int_equal(is_found, !rank_cursor_is_at_end(cursor));
    assert_int_equal(rank_cursor_is_at(cursor, id / IDS_FOR_A_NUMBER, bytes_of(&key, sizeof key)),
                     f->is_present[id]);
}

static void put(struct fixture *f, uint32_t id)
{
    struct rank_cursor cursor;
    seek(f, &cursor, id);
    if (f->is_present[id]) {
        struct row *old_part = rank_cursor_entry(&cursor).part;
        rank_cursor_replace(&cursor, make_entry(f, id));
        arena_free(f->tree.arena, memset(old_part, 0xff, row_size(old_part)), row_size_for(4, 1, false));
    } else {
        rank_cursor_insert(&cursor, make_entry(f, id));
    }
    assert_at_or_after(f, &cursor, id);
}

static void remove_run(struct fixture *f, uint32_t id, uint64_t count)
{
    struct rank_cursor cursor;
    seek(f, &cursor, id);
    for (bool has_more = !rank_cursor_is_at_end(&cursor); has_more && count > 0; count--) {
        struct row *part = rank_cursor_entry(&cursor).part;
        has_more = rank_cursor_remove(&cursor);
        f->is_present[id = id_of(part)] = false;
        arena_free(f->tree.arena, memset(part, 0xff, row_size(part)), row_size_for(4, 1, false));
        assert_at_or_after(f, &cursor, id);
    }
}

static void check(struct fixture *f)
{
    struct rank_cursor walk, found;
    uint64_t rank = 0, count = 0, offset;
    rank_cursor_first(&walk, &f->tree);
    for (uint32_t id = 0; id < IDS; id++) {
        if (!f->is_present[id])
            continue;
        assert_at_or_after(f, &walk, id);
        assert_int_equal(rank_cursor_rank(&walk), rank);
        for (uint64_t i = 0; i < f->weights[id]; i++) {
            assert_true(rank_cursor_seek_rank(&found, &f->tree, rank++, &offset));
            assert_at_or_after(f, &found, id);
            assert_int_equal(offset, i);
        }
        assert_int_equal(rank_cursor_next(&walk), ++count < f->tree.count);
    }
    assert_int_equal(f->tree.count, count);
    assert_int_equal(f->tree.weight, rank);
    assert_false(rank_cursor_seek_rank(&walk, &f->tree, rank, NULL));
    assert_int_equal(rank_cursor_rank(&walk), rank);
    for (uint32_t id = IDS; id-- > 0;) {
        if (f->is_present[id]) {
            assert_true(rank_cursor_previous(&walk));
            assert_at_or_after(f, &walk, id);
        }
    }
    assert_false(rank_cursor_previous(&walk));
}

static size_t used_bytes(struct fixture *f)
{
    return counter_get(&f->arenas[0].used_bytes) + counter_get(&f->arenas[1].used_bytes);
}

static int set_up(void **state)
{
    struct fixture *f = *state = test_calloc(1, sizeof *f);
    f->memory.limit = GIB;
    heap_pool_init(&f->heaps, f->memory.limit, 2);
    arena_init(&f->arenas[0], &f->memory, &f->heaps, 0);
    arena_init(&f->arenas[1], &f->memory, &f->heaps, 1);
    f->tree.arena = &f->arenas[0];
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    while (rank_tree_free_slice(&f->tree, NULL, NULL))
        continue;
    size_t leaked_bytes = used_bytes(f);
    arena_destroy(&f->arenas[0]);
    arena_destroy(&f->arenas[1]);
    heap_pool_destroy(&f->heaps);
    test_free(f);
    return leaked_bytes != 0;
}

static struct row *move_part(void *context, struct row *part)
{
    struct fixture *f = context;
    size_t size = row_size(part);
    struct row *copy = memcpy(arena_allocate_always(f->tree.arena, size), part, size);
    arena_free(f->tree.arena, memset(part, 0xff, size), size);
    return copy;
}

static void follow_the_model(struct fixture *f)
{
    for (unsigned round = 0; round < 60; round++) {
        uint32_t span = round % 4 ? IDS : 100, start = (uint32_t)random_below(&f->random, IDS);
        uint64_t way = random_below(&f->random, 5), position = 0;
        for (uint32_t i = 0; i < span; i++) {
            uint32_t any = (uint32_t)random_below(&f->random, span);
            if (way == 0)
                put(f, any);
            else if (way == 1 && start + i < IDS)
                put(f, start + i);
            else if (way == 2 && i <= start)
                put(f, start - i);
            else if (way == 3)
                remove_run(f, any, i % 2);
            else if (way == 4 && i < 8)
                remove_run(f, i ? any : 0, start);
            if (i % 64 == 0)
                position = rank_tree_compact_slice(&f->tree, position, move_part, f);
        }
        if (round % 7 == 0)
            rank_tree_hand_over(&f->tree, &f->arenas[f->tree.arena == f->arenas], NULL, NULL);
        assert_int_equal(counter_get(&f->tree.arena->used_bytes), used_bytes(f));
        check(f);
    }
}

static void entries_of_one_weight_follow_the_model(void **state)
{
    follow_the_model(*state);
}

static void weighed_entries_follow_the_model(void **state)
{
    struct fixture *f = *state;
    f->tree.weigh = weigh;
    f->random.state = 1;
    follow_the_model(f);
}

static void nodes_are_full_after_appending_and_go_with_their_entries(void **state)
{
    struct fixture *f = *state;
    size_t entry_bytes = arena_block_size(row_size_for(4, 1, false)) + sizeof(struct rank_entry);
    for (uint32_t i = 0; i < IDS / 2; i++) {
        put(f, IDS / 2 + i);
        put(f, IDS / 2 - 1 - i);
    }
    assert_in_range(used_bytes(f), IDS * entry_bytes, IDS * (entry_bytes + 2));
    for (uint32_t id = 0; id < IDS; id += 100)
        remove_run(f, id, 99);
    assert_in_range(used_bytes(f), 1, f->tree.count * entry_bytes * 8);
    remove_run(f, 0, f->tree.count - 1);
    assert_in_range(used_bytes(f), 1, 3 * entry_bytes);
    remove_run(f, 0, 1);
    assert_int_equal(used_bytes(f), 0);
}

static struct row *count_part(void *count, struct row *part)
{
    ++*(size_t *)count;
    return part;
}

static void compaction_meets_each_part_once(void **state)
{
    struct fixture *f = *state;
    for (uint32_t i = 0; i < IDS; i++)
        put(f, (uint32_t)random_below(&f->random, IDS));
    size_t count = 0;
    for (uint64_t position = 0; position != ROW_SLICES_END;)
        position = rank_tree_compact_slice(&f->tree, position, count_part, &count);
    assert_int_equal(count, f->tree.count);
    for (int i = 0; i < 100; i++)
        rank_tree_compact_slice(&f->tree, random_next(&f->random), NULL, NULL);
    check(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(entries_of_one_weight_follow_the_model),
        FIXTURE_TEST(weighed_entries_follow_the_model),
        FIXTURE_TEST(nodes_are_full_after_appending_and_go_with_their_entries),
        FIXTURE_TEST(compaction_meets_each_part_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
