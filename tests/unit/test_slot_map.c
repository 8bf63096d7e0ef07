#include <stdlib.h>

#include "base/random.h"
#include "cluster/slot_map.h"
#include "unit_test.h"

enum { MAP_ID = 7, GROUPS = 3, MOVES = 6, SEEDS = 40 };

/* The map, and what each group has logged, after each move. */
static struct moment {
    struct slot_map map;
    struct owned_slots logs[GROUPS];
} history[MOVES + 1];

static struct slot_map map;

static struct slot_set draw_range(struct random *random)
{
    struct slot_set slots = {0};
    uint64_t first = random_below(random, SLOT_COUNT),
             end = first + 1 + random_below(random, SLOT_COUNT - first);
    for (; first < end; first++)
        slot_set_put(&slots, (unsigned)first, true);
    return slots;
}

static void make_history(struct random *random)
{
    struct moment now = {.logs = {{.group = 0}, {.group = 1}, {.group = 2}}};
    slot_map_init(&now.map, MAP_ID, 0);
    struct slot_set slots = slot_map_slots_of(&now.map, NO_GROUP);
    for (size_t move = 0; move <= MOVES; move++) {
        unsigned to = move ? (unsigned)random_below(random, GROUPS) : 0;
        struct slot_set has = slot_map_slots_of(&now.map, to);
        slot_set_subtract(&slots, &has);
        slot_map_assign(&now.map, &slots, to);
        for (size_t group = 0; group < GROUPS; group++)
            assert_false(slot_map_reconcile(&now.map, &now.logs[group]));
        history[move] = now;
        slots = draw_range(random);
    }
}

/* Each group in turn, from any on, until the map has stopped changing. */
static void let_groups_mend(struct owned_slots *logs, struct random *random)
{
    size_t first = random_below(random, GROUPS);
    for (size_t turn = 0; turn < 2 * (size_t)GROUPS; turn++)
        slot_map_reconcile(&map, &logs[(first + turn) % GROUPS]);
    for (unsigned group = 0; group < GROUPS; group++) {
        assert_false(slot_map_reconcile(&map, &logs[group]));
        struct slot_set given = slot_map_slots_of(&map, group);
        assert_true(slot_set_equals(&given, &logs[group].set));
    }
}

static void a_log_from_any_moment_catches_up_with_the_map(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        make_history(&random);
        map = history[MOVES].map;
        for (size_t group = 0; group < GROUPS; group++) {
            struct owned_slots log = history[random_below(&random, MOVES + 1)].logs[group];
            assert_false(slot_map_reconcile(&map, &log));
            assert_true(slot_set_equals(&log.set, &history[MOVES].logs[group].set));
        }
    }
}

static void the_groups_mend_a_map_that_is_lost_or_has_gone_back_and_none_loses_a_slot(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        make_history(&random);
        map = history[random_below(&random, MOVES)].map;
        if (seed % 2)
            slot_map_init(&map, MAP_ID, 0);
        struct moment last = history[MOVES];
        let_groups_mend(last.logs, &random);
        assert_memory_equal(map.owners, history[MOVES].map.owners, sizeof map.owners);
    }
}

static void of_two_logs_that_have_a_slot_the_later_keeps_it(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        make_history(&random);
        slot_map_init(&map, MAP_ID, 0);
        struct owned_slots logs[GROUPS] = {history[0].logs[0], history[MOVES].logs[1],
                                           history[MOVES].logs[2]};
        let_groups_mend(logs, &random);
        assert_memory_equal(map.owners, history[MOVES].map.owners, sizeof map.owners);
    }
}

static void a_map_comes_back_from_its_text(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        make_history(&random);
        struct slot_map *original = &history[MOVES].map;
        if ((original->has_move = seed % 2))
            original->move = (struct slot_move){1, 2, seed, slot_map_slots_of(original, 1)};
        char *text = slot_map_encode(original);
        assert_true(slot_map_decode(&map, bytes_of_string(text)));
        assert_memory_equal(map.owners, original->owners, sizeof map.owners);
        assert_memory_equal(map.since, original->since, sizeof map.since);
        assert_true(map.has_move == original->has_move && map.move.term == original->move.term);
        assert_true(slot_set_equals(&map.move.slots, &original->move.slots));
        free(text);
    }
}

static bool decodes_with_ranges(const char *ranges)
{
    struct buffer text = {0};
    buffer_printf(
        &text,
        "{\"id\":\"7\",\"version\":2,\"mended_version\":0,\"table_group\":0,\"move\":null,\"ranges\":[%s]}",
        ranges);
    bool is_sound = slot_map_decode(&map, buffer_bytes(&text));
    buffer_free(&text);
    return is_sound;
}

#define RANGE(first, last, group, since) \
    "{\"first\":" #first ",\"last\":" #last ",\"group\":" #group ",\"since\":" #since "}"

static void a_map_that_could_mislead_is_refused(void **state)
{
    (void)state;
    assert_true(decodes_with_ranges(RANGE(0, 9, 0, 1) "," RANGE(10, 16383, 1023, 2)));
    const char *wrong[] = {RANGE(0, 10, 0, 1) "," RANGE(10, 20, 1, 1),
                           RANGE(0, 16384, 0, 1),
                           RANGE(-1, 5, 0, 1),
                           RANGE(0, 5, 1024, 1),
                           RANGE(0, 5, 0, 3),
                           RANGE(0, 5, 0, 0),
                           "7",
                           "{"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(decodes_with_ranges(wrong[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_from_any_moment_catches_up_with_the_map),
        cmocka_unit_test(the_groups_mend_a_map_that_is_lost_or_has_gone_back_and_none_loses_a_slot),
        cmocka_unit_test(of_two_logs_that_have_a_slot_the_later_keeps_it),
        cmocka_unit_test(a_map_comes_back_from_its_text),
        cmocka_unit_test(a_map_that_could_mislead_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
