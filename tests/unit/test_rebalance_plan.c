#include "cluster/plan.h"
#include "unit_test.h"

#include <stdlib.h>
#include <sys/param.h>

enum { GROUPS_MAX = 24 };

struct cluster {
    struct holding groups[GROUPS_MAX];
    size_t count;
    unsigned moves_made;
};

/* Numbers differ from places, so that a mix-up of the two shows. */
static struct holding *add_group(struct cluster *cluster, const char *ranges)
{
    struct holding *holding = &cluster->groups[cluster->count];
    *holding = (struct holding){.group = 10 * (unsigned)cluster->count++};
    assert_true(slot_set_parse(&holding->slots, ranges));
    return holding;
}

static void assert_ranges(const struct slot_set *slots, const char *expected)
{
    char *text = slot_set_format(slots);
    assert_string_equal(text, expected);
    free(text);
}

/* As the command does: only the first move of each plan. Returns how many slots moved. */
static unsigned rebalance(struct cluster *cluster, unsigned drained)
{
    for (unsigned moved = 0, planned = 0;;) {
        struct plan plan = plan_make(cluster->groups, cluster->count, drained);
        planned = moved ? planned : plan.slot_count;
        assert_int_equal(moved + plan.slot_count, planned);
        if (plan.move_count == 0)
            return moved;
        assert_true(slot_set_covers(&cluster->groups[plan.moves[0].from / 10].slots, &plan.moves[0].slots));
        assert_true(slot_set_count(&plan.moves[0].slots) > 0);
        moved += slot_set_count(&plan.moves[0].slots);
        cluster->moves_made++;
        plan.move_count = 1;
        for (size_t i = 0; i < cluster->count; i++)
            cluster->groups[i].slots = plan_slots_after(&plan, &cluster->groups[i]);
        plan_free(&plan);
    }
}

static void assert_even(const struct cluster *cluster, unsigned drained)
{
    unsigned share = SLOT_COUNT / (unsigned)(cluster->count - (drained != NO_SUCH_GROUP)), sum = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        unsigned count = slot_set_count(&cluster->groups[i].slots);
        bool is_drained = cluster->groups[i].group == drained;
        assert_in_range(count, is_drained ? 0 : share, is_drained ? 0 : share + 1);
        sum += count;
    }
    assert_int_equal(sum, SLOT_COUNT);
}

static void up_to_three_groups_have_one_range_each_as_they_come_and_go(void **state)
{
    (void)state;
    struct cluster cluster = {0};
    add_group(&cluster, "0-16383");
    assert_int_equal(rebalance(&cluster, NO_SUCH_GROUP), 0);
    add_group(&cluster, "");
    assert_int_equal(rebalance(&cluster, NO_SUCH_GROUP), 8192);
    assert_ranges(&cluster.groups[1].slots, "8192-16383");
    add_group(&cluster, "");
    assert_int_equal(rebalance(&cluster, NO_SUCH_GROUP), 5461);
    assert_int_equal(cluster.moves_made, 1 + 2);
    assert_ranges(&cluster.groups[0].slots, "0-5461");
    assert_ranges(&cluster.groups[1].slots, "10923-16383");
    assert_ranges(&cluster.groups[2].slots, "5462-10922");
    assert_int_equal(rebalance(&cluster, 20), 5461);
    assert_ranges(&cluster.groups[0].slots, "0-8191");
    assert_ranges(&cluster.groups[1].slots, "8192-16383");
}

/* Every old group must give, which would add a range each if no two gave neighbouring slots. */
static void a_new_group_gets_just_its_share_and_in_few_ranges(void **state)
{
    (void)state;
    struct cluster cluster = {0};
    add_group(&cluster, "0-16383");
    unsigned ranges = 0;
    while (cluster.count < 16) {
        add_group(&cluster, "");
        assert_int_equal(rebalance(&cluster, NO_SUCH_GROUP), SLOT_COUNT / cluster.count);
        assert_even(&cluster, NO_SUCH_GROUP);
    }
    for (size_t i = 0; i < cluster.count; i++)
        for (struct slot_range range = {0}; slot_set_next_range(&cluster.groups[i].slots, &range);)
            ranges++;
    assert_in_range(ranges, 16, 16 * 15 / 4 + 16);
}

static void the_odd_slot_stays_where_it_is(void **state)
{
    (void)state;
    struct cluster cluster = {0};
    add_group(&cluster, "0-5460");
    add_group(&cluster, "5461-10921");
    add_group(&cluster, "10922-16383");
    assert_int_equal(rebalance(&cluster, NO_SUCH_GROUP), 0);
}

static void any_map_becomes_even_with_the_fewest_slots_moved(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 1; round < 20; round++) {
        struct cluster cluster = {0};
        add_group(&cluster, "");
        for (int more = 1 + rand_r(&seed) % 7; more > 0; more--)
            add_group(&cluster, "");
        for (unsigned slot = 0, owner = 0; slot < SLOT_COUNT; slot++) {
            owner = rand_r(&seed) % 500 ? owner : (unsigned)rand_r(&seed) % (unsigned)cluster.count;
            slot_set_put(&cluster.groups[owner].slots, slot, true);
        }
        unsigned drained = round % 2 ? 10 : NO_SUCH_GROUP, keepers = (unsigned)cluster.count - round % 2;
        unsigned share = SLOT_COUNT / keepers, kept = 0, above_share = 0;
        for (size_t i = 0; i < cluster.count; i++) {
            unsigned count =
                cluster.groups[i].group == drained ? 0 : slot_set_count(&cluster.groups[i].slots);
            kept += MIN(count, share);
            above_share += count > share;
        }
        kept += MIN(above_share, SLOT_COUNT % keepers);
        assert_int_equal(rebalance(&cluster, drained), SLOT_COUNT - kept);
        assert_even(&cluster, drained);
    }
}

static void a_large_share_moves_in_parts_of_at_most_a_gibibyte(void **state)
{
    (void)state;
    struct cluster cluster = {0};
    struct holding *full = add_group(&cluster, "0-16383"), *empty = add_group(&cluster, "");
    full->keys = 1000 * SLOT_COUNT;
    full->key_bytes = 9.0 * GIB;
    struct plan plan = plan_make(cluster.groups, cluster.count, NO_SUCH_GROUP);
    assert_int_equal(plan.move_count, 5);
    for (size_t i = 0; i < plan.move_count; i++) {
        assert_in_range(plan.moves[i].bytes, GIB / 2, GIB);
        assert_int_equal(plan.moves[i].keys, 1000 * slot_set_count(&plan.moves[i].slots));
    }
    struct slot_set taken = plan_slots_after(&plan, empty);
    assert_ranges(&taken, "8192-16383");
    assert_int_equal(plan_bytes_to(&plan, empty->group), 9 * GIB / 2);
    plan_free(&plan);
}

static void slots_that_are_larger_than_a_move_go_one_by_one(void **state)
{
    (void)state;
    struct cluster cluster = {0};
    add_group(&cluster, "3-16383");
    add_group(&cluster, "0-2")->key_bytes = 30.0 * GIB;
    struct plan plan = plan_make(cluster.groups, cluster.count, 10);
    assert_int_equal(plan.move_count, 3);
    assert_ranges(&plan.moves[2].slots, "2");
    plan_free(&plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(up_to_three_groups_have_one_range_each_as_they_come_and_go),
        cmocka_unit_test(a_new_group_gets_just_its_share_and_in_few_ranges),
        cmocka_unit_test(the_odd_slot_stays_where_it_is),
        cmocka_unit_test(any_map_becomes_even_with_the_fewest_slots_moved),
        cmocka_unit_test(a_large_share_moves_in_parts_of_at_most_a_gibibyte),
        cmocka_unit_test(slots_that_are_larger_than_a_move_go_one_by_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
