#include "keyspace_fixture.h"
#include "types/list.h"
#include "unit_test.h"

enum { MODEL_COUNT_MAX = 1 << 14, WIDTH_MAX = 6000 };

/* Its text is the number, with zeros before it up to the width. */
struct element {
    int width, number;
};

#define ELEMENT "%0*d"
#define TEXT_OF(element) (element).width, (element).number

/* The model holds what LIVE should. */
struct fixture {
    struct sandbox *sandbox;
    size_t count;
    struct element model[MODEL_COUNT_MAX];
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_need_aligned(sizeof *fixture);
    fixture->sandbox = sandbox_create();
    return 0;
}

static int tear_down(void **state)
{
    sandbox_destroy(((struct fixture *)*state)->sandbox);
    free(*state);
    return 0;
}

static size_t below(struct fixture *fixture, size_t limit)
{
    return random_below(&fixture->sandbox->random, limit);
}

static const struct row *live_row(struct fixture *fixture)
{
    return sandbox_seek(fixture->sandbox, LIVE).row;
}

static void assert_is_the_model(struct fixture *fixture, const char *key)
{
    struct buffer expected = {0};
    reply_array(&expected, fixture->count);
    for (const struct element *element = fixture->model; element < fixture->model + fixture->count; element++)
        buffer_printf(&expected, "$%d\r\n" ELEMENT "\r\n", element->width, TEXT_OF(*element));
    require(expected.data);
    assert_true(bytes_equal(sandbox_run(fixture->sandbox, "lrange %s 0 -1", key), buffer_bytes(&expected)));
    assert_true((sandbox_seek(fixture->sandbox, key).row != NULL) == (fixture->count > 0));
    buffer_free(&expected);
}

static void model_insert(struct fixture *fixture, size_t index, struct element element)
{
    assert_in_range(fixture->count, index, MODEL_COUNT_MAX - 1);
    memmove(&fixture->model[index + 1], &fixture->model[index], (fixture->count++ - index) * sizeof element);
    fixture->model[index] = element;
}

static void model_remove(struct fixture *fixture, size_t index, size_t count)
{
    fixture->count -= count;
    memmove(&fixture->model[index], &fixture->model[index + count],
            (fixture->count - index) * sizeof *fixture->model);
}

static bool model_has_at(const struct fixture *fixture, size_t index, struct element element)
{
    return fixture->model[index].width == element.width && fixture->model[index].number == element.number;
}

static void push(struct fixture *fixture, enum list_end end, struct element element, size_t times)
{
    struct buffer words = {0};
    for (size_t i = 0; i < times; i++) {
        buffer_printf(&words, " " ELEMENT, TEXT_OF(element));
        model_insert(fixture, end == LIST_HEAD_END ? 0 : fixture->count, element);
    }
    sandbox_run(fixture->sandbox, "%cpush " LIVE "%.*s", "lr"[end], (int)words.length, (char *)words.data);
    buffer_free(&words);
}

static void pop(struct fixture *fixture, enum list_end end, size_t count)
{
    sandbox_run(fixture->sandbox, "%cpop " LIVE " %zu", "lr"[end], count);
    count = MIN(count, fixture->count);
    model_remove(fixture, end == LIST_HEAD_END ? 0 : fixture->count - count, count);
}

static void insert(struct fixture *fixture, struct element pivot, bool is_after, struct element element)
{
    sandbox_run(fixture->sandbox, "linsert " LIVE " %s " ELEMENT " " ELEMENT, is_after ? "after" : "before",
                TEXT_OF(pivot), TEXT_OF(element));
    size_t index = 0;
    while (!model_has_at(fixture, index, pivot))
        index++;
    model_insert(fixture, index + is_after, element);
}

static void remove_equal(struct fixture *fixture, struct element element, int count)
{
    sandbox_run(fixture->sandbox, "lrem " LIVE " %d " ELEMENT, count, TEXT_OF(element));
    size_t left = count ? (size_t)abs(count) : SIZE_MAX;
    for (size_t passed = 0; passed < fixture->count && left > 0;) {
        size_t index = count < 0 ? fixture->count - 1 - passed : passed;
        bool goes = model_has_at(fixture, index, element);
        model_remove(fixture, index, goes);
        left -= goes;
        passed += !goes;
    }
}

static void trim(struct fixture *fixture, size_t from, size_t until)
{
    sandbox_run(fixture->sandbox, "ltrim " LIVE " %zu %zu", from, until - 1);
    model_remove(fixture, until, fixture->count - until);
    model_remove(fixture, 0, from);
}

static void rotate(struct fixture *fixture, enum list_end from, enum list_end to)
{
    static const char *const ends[] = {"left", "right"};
    sandbox_run(fixture->sandbox, "lmove " LIVE " " LIVE " %s %s", ends[from], ends[to]);
    size_t index = from == LIST_HEAD_END ? 0 : fixture->count - 1;
    struct element element = fixture->model[index];
    model_remove(fixture, index, 1);
    model_insert(fixture, to == LIST_HEAD_END ? 0 : fixture->count, element);
}

static struct element some_element(struct fixture *fixture)
{
    static const int widths[] = {1, 1, 1, 9, 9, 9, 9, 60, 60, 127, 128, 300};
    if (below(fixture, 5) == 0)
        return (struct element){6, 100000 + (int)below(fixture, 10)};
    return (struct element){below(fixture, 60) ? widths[below(fixture, COUNT_OF(widths))]
                                               : 1 + (int)below(fixture, WIDTH_MAX),
                            (int)below(fixture, 10)};
}

static void change_once(struct fixture *fixture)
{
    size_t choice = below(fixture, 1000), index = below(fixture, fixture->count);
    size_t amount = 1 + below(fixture, below(fixture, 10) ? 3 : 80);
    enum list_end end = (enum list_end)below(fixture, 2);
    struct element element = some_element(fixture);
    if (choice < 350 || fixture->count == 0) {
        push(fixture, end, element, element.width < 1000 ? amount : 1);
    } else if (choice < 620) {
        pop(fixture, end, amount);
    } else if (choice < 700) {
        rotate(fixture, end, (enum list_end)below(fixture, 2));
    } else if (choice < 850) {
        insert(fixture, fixture->model[index], end, element);
    } else if (choice < 930) {
        sandbox_run(fixture->sandbox, "lset " LIVE " %zu " ELEMENT, index, TEXT_OF(element));
        fixture->model[index] = element;
    } else if (choice < 990) {
        remove_equal(fixture, fixture->model[index], (int)below(fixture, 9) - 4);
    } else if (choice < 998) {
        trim(fixture, index / 8, fixture->count - (fixture->count - index) / 8);
    } else {
        pop(fixture, end, fixture->count);
    }
}

typedef void changer(struct fixture *fixture);

static void change_at_random(struct fixture *fixture, changer *change, size_t most)
{
    for (size_t left = below(fixture, most + 1); left > 0; left--)
        change(fixture);
}

static void check_a_replay(struct fixture *fixture, changer *change, size_t most)
{
    sandbox_start_log(fixture->sandbox);
    change_at_random(fixture, change, below(fixture, 2) ? most : 0);
    struct sandbox_copy copy = sandbox_start_copy(fixture->sandbox);
    size_t between_max = below(fixture, most / 4), bytes = below(fixture, 6000);
    while (sandbox_copy_slice(&copy, bytes)) {
        change_at_random(fixture, change, between_max);
        sandbox_replay_some(fixture->sandbox);
        /* A backup begins beside it. */
        if (below(fixture, 10) == 0 && live_row(fixture) && live_row(fixture)->is_large)
            LIST_TYPE.copy_slice(row_body(live_row(fixture)), 0, 0, sandbox_ignore_part, NULL);
    }
    change_at_random(fixture, change, below(fixture, 2) ? most : 0);
    sandbox_replay_log(fixture->sandbox);
    assert_is_the_model(fixture, LIVE);
    assert_is_the_model(fixture, OTHER);
}

static void a_replay_over_a_copy_of_later_moments_gives_the_live_list(void **state)
{
    struct fixture *fixture = *state;
    unsigned large_count = 0;
    for (int round = 0; round < 400; round++) {
        if (round % 50 < 20)
            pop(fixture, LIST_HEAD_END, fixture->count);
        change_at_random(fixture, change_once, round % 50 < 20 ? 5 : 100);
        large_count += live_row(fixture) && live_row(fixture)->is_large;
        check_a_replay(fixture, change_once, round % 50 < 20 ? 8 : 60);
    }
    assert_in_range(large_count, 200, 350);
}

static const struct element PIVOT = {2, 1};

static void insert_beside_the_pivot(struct fixture *fixture)
{
    insert(fixture, PIVOT, below(fixture, 4), (struct element){2100, (int)below(fixture, 10)});
}

/* Each of these makes a chunk, so the numbers between two run out after a dozen. */
static void insertions_in_one_place_renumber_few_chunks_and_can_be_replayed(void **state)
{
    struct fixture *fixture = *state;
    push(fixture, LIST_TAIL_END, (struct element){100, 0}, 1000);
    push(fixture, LIST_TAIL_END, PIVOT, 1);
    push(fixture, LIST_TAIL_END, (struct element){100, 2}, 1000);
    for (int round = 0; round < 8; round++)
        check_a_replay(fixture, insert_beside_the_pivot, 12);

    enum { INSERTIONS = 500 };
    size_t most_logged = 0;
    sandbox_start_log(fixture->sandbox);
    for (int i = 0; i < INSERTIONS; i++) {
        size_t before = fixture->sandbox->redo.records.length;
        insert_beside_the_pivot(fixture);
        most_logged = MAX(most_logged, fixture->sandbox->redo.records.length - before);
    }
    assert_is_the_model(fixture, LIVE);
    assert_true(most_logged > 4 * LIST_CHUNK_BYTES);
    assert_in_range(fixture->sandbox->redo.records.length, 0, INSERTIONS * 6 * LIST_CHUNK_BYTES);
}

static void push_at_either_end(struct fixture *fixture)
{
    push(fixture, (enum list_end)below(fixture, 2), (struct element){900, (int)below(fixture, 10)}, 2);
}

/* As after terabytes have gone through a queue that was never empty. */
static void a_list_grows_on_when_its_ends_have_no_numbers_left(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t numbers[] = {1, 2, ROW_SLICES_END - 3, ROW_SLICES_END - 2}, version = 0;
    sandbox_apply(fixture->sandbox, LIVE, (struct change){CHANGE_PUT, ROW_LIST, .is_large = true});
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sandbox_apply(fixture->sandbox, LIVE,
                      (struct change){CHANGE_PUT_PART, ROW_LIST, .number = numbers[i],
                                      .part = bytes_of(&version, sizeof version),
                                      .value = bytes_of((char[]){1, (char)('0' + i), 1}, 3)});
        model_insert(fixture, i, (struct element){1, (int)i});
    }
    for (int round = 0; round < 6; round++)
        check_a_replay(fixture, push_at_either_end, 12);
    sandbox_start_log(fixture->sandbox);
    push(fixture, LIST_HEAD_END, PIVOT, 1);
    push(fixture, LIST_TAIL_END, PIVOT, 1);
    assert_in_range(fixture->sandbox->redo.records.length, 1, 128);
}

static void a_copy_comes_in_small_slices_and_ends_though_a_queue_outruns_it(void **state)
{
    struct fixture *fixture = *state;
    push(fixture, LIST_TAIL_END, (struct element){100, 0}, 4000);
    sandbox_start_log(fixture->sandbox);
    struct sandbox_copy copy = sandbox_start_copy(fixture->sandbox);
    for (int slices = 0; sandbox_copy_slice(&copy, 2 * KIB); slices++, copy.size.bytes = 0) {
        assert_in_range(copy.size.bytes, 0, 2 * KIB + LIST_CHUNK_BYTES);
        assert_in_range(slices, 0, 110);
        push(fixture, LIST_TAIL_END, (struct element){100, slices % 10}, 100);
        pop(fixture, LIST_HEAD_END, 100);
    }
    sandbox_replay_log(fixture->sandbox);
    assert_is_the_model(fixture, OTHER);
}

static void a_list_is_the_same_when_it_is_copied_or_handed_over(void **state)
{
    struct fixture *fixture = *state;
    for (int round = 0; round < 20; round++) {
        change_at_random(fixture, change_once, 300);
        push(fixture, LIST_HEAD_END, PIVOT, 1);
        sandbox_copy_whole(fixture->sandbox, below(fixture, 20000));
        assert_is_the_model(fixture, OTHER);
        sandbox_move(fixture->sandbox, LIVE, OTHER);
        assert_is_the_model(fixture, OTHER);
        sandbox_move(fixture->sandbox, OTHER, LIVE);
    }
}

/* Query threads would see the list between two. */
static void a_trim_at_both_ends_of_a_small_list_is_one_change(void **state)
{
    struct fixture *fixture = *state;
    push(fixture, LIST_TAIL_END, PIVOT, 5);
    sandbox_start_log(fixture->sandbox);
    trim(fixture, 1, 4);
    struct bytes records = buffer_bytes(&fixture->sandbox->redo.records);
    unsigned puts = 0;
    for (struct record record; record_take(&records, &record);)
        puts += record.type == RECORD_PUT;
    assert_int_equal(puts, 1);
    assert_is_the_model(fixture, LIVE);
}

static void a_list_is_freed_in_slices(void **state)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < 8000; i++)
        push(fixture, LIST_TAIL_END, (struct element){4000, 0}, 1);
    assert_in_range(sandbox_free_in_slices(fixture->sandbox, (struct change){.type = CHANGE_DELETE}), 1,
                    2 * MIB + 64 * KIB);
    assert_in_range(store_used_bytes(&fixture->sandbox->store), 0, 32 * KIB);
}

static void compaction_gathers_what_is_left_of_the_chunks(void **state)
{
    skip_if_sanitized();
    struct fixture *fixture = *state;
    for (int i = 0; i < 8000; i++)
        push(fixture, LIST_TAIL_END, (struct element){2400, i % 8 == 0}, 1);
    remove_equal(fixture, (struct element){2400, 0}, 0);
    struct partition *partition = sandbox_seek(fixture->sandbox, LIVE).partition;
    assert_true(arena_waste_bytes(&partition->arena) > partition->arena.tolerated_waste_bytes);
    while (compaction_run_slice(partition)) {
    }
    assert_in_range(arena_waste_bytes(&partition->arena), 0, MIB);
    assert_is_the_model(fixture, LIVE);
}

static void a_number_takes_as_few_bytes_as_it_needs_and_comes_back_as_its_text(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        size_t size;
    } cases[] = {{"7", 3},
                 {"255", 3},
                 {"256", 4},
                 {"9999999", 5},
                 {"9223372036854775807", 10},
                 {"0255", 6},
                 {"-255", 6},
                 {"25x", 5},
                 {"9223372036854775808", 21}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t room[32], digits[RESP_NUMBER_BYTES_MAX];
        struct bytes text = bytes_of_string(cases[i].text), run = bytes_of(room, cases[i].size);
        assert_int_equal(element_run_size_of(text), run.length);
        assert_ptr_equal(element_run_write(room, text), room + run.length);
        assert_true(element_run_is_valid(run));
        assert_true(
            bytes_equal(stored_element_text(element_run_take(&run, (enum list_end)(i % 2)), digits), text));
    }
}

static void only_a_chunk_of_one_element_may_be_larger_than_a_page(void **state)
{
    (void)state;
    static uint8_t element[LIST_CHUNK_BYTES], run[2 * LIST_CHUNK_BYTES];
    uint8_t *first_end = element_run_write(run, bytes_of(element, sizeof element));
    uint8_t *second_end = element_run_write(first_end, bytes_of(element, 1));
    struct change put = {CHANGE_PUT_PART, ROW_LIST, .number = 1, .part = bytes_of(element, sizeof(uint64_t))};
    put.value = bytes_of(run, (size_t)(first_end - run));
    assert_true(types_accept(&put));
    put.value = bytes_of(run, (size_t)(second_end - run));
    assert_false(types_accept(&put));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_replay_over_a_copy_of_later_moments_gives_the_live_list),
        FIXTURE_TEST(insertions_in_one_place_renumber_few_chunks_and_can_be_replayed),
        FIXTURE_TEST(a_list_grows_on_when_its_ends_have_no_numbers_left),
        FIXTURE_TEST(a_copy_comes_in_small_slices_and_ends_though_a_queue_outruns_it),
        FIXTURE_TEST(a_list_is_the_same_when_it_is_copied_or_handed_over),
        FIXTURE_TEST(a_trim_at_both_ends_of_a_small_list_is_one_change),
        FIXTURE_TEST(a_list_is_freed_in_slices),
        FIXTURE_TEST(compaction_gathers_what_is_left_of_the_chunks),
        FIXTURE_TEST(a_number_takes_as_few_bytes_as_it_needs_and_comes_back_as_its_text),
        FIXTURE_TEST(only_a_chunk_of_one_element_may_be_larger_than_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
