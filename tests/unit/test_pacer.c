#include "blocks/main/pacer.h"
#include "unit_test.h"

enum { STEPS_ALLOWED = 200 };

/* A checkpoint that would end just in time with the share `needed_per_mille`. Returns when it did end, as a
 * percentage of the time allowed. */
static unsigned run_checkpoint(struct pacer *pacer, double needed_per_mille)
{
    struct pacer_reading reading = {0};
    pacer_begin(pacer);
    for (unsigned share = (unsigned)pacer->per_mille; reading.progress < 1;
         share = pacer_adjust(pacer, reading)) {
        reading.progress += share / needed_per_mille / STEPS_ALLOWED;
        reading.spent += 1.0 / STEPS_ALLOWED;
    }
    return (unsigned)(reading.spent * 100);
}

static void a_checkpoint_ends_about_when_the_next_is_due_whatever_the_last_one_needed(void **state)
{
    (void)state;
    const double needs[] = {30, 800, 100, 400, 40};
    struct pacer pacer;
    pacer_init(&pacer);
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        assert_in_range(run_checkpoint(&pacer, needs[i]), 85, 105);
}

static void the_share_stays_within_its_bounds(void **state)
{
    (void)state;
    struct pacer pacer;
    pacer_init(&pacer);
    assert_in_range(run_checkpoint(&pacer, 3000), 300, 320);
    assert_int_equal(pacer.per_mille, PACER_PER_MILLE_MAX);
    run_checkpoint(&pacer, 19);
    run_checkpoint(&pacer, 5);
    assert_in_range(pacer.per_mille, PACER_PER_MILLE_MIN, 2 * PACER_PER_MILLE_MIN);
}

static void what_a_burst_of_writes_left_undone_is_spread_over_the_rest(void **state)
{
    (void)state;
    struct pacer pacer;
    pacer_init(&pacer);
    pacer_plan_anew(&pacer, (struct pacer_reading){.progress = 0.3, .spent = 0.2});
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.3, 0.29}), PACER_IN_TIME);
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.41, 0.6}), PACER_BEHIND);

    pacer_plan_anew(&pacer, (struct pacer_reading){.progress = 0.4, .spent = 0.6});
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.41, 0.6}), PACER_AHEAD);
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.69, 0.8}), PACER_BEHIND);
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.71, 0.8}), PACER_IN_TIME);
    pacer_plan_anew(&pacer, (struct pacer_reading){.progress = 0.9, .spent = 1});
    assert_int_equal(pacer_judge(&pacer, (struct pacer_reading){0.99, 1}), PACER_BEHIND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkpoint_ends_about_when_the_next_is_due_whatever_the_last_one_needed),
        cmocka_unit_test(the_share_stays_within_its_bounds),
        cmocka_unit_test(what_a_burst_of_writes_left_undone_is_spread_over_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
