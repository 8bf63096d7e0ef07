#include "runtime/watchdog.h"
#include "unit_test.h"

#define INTERVAL_NS NS_PER_SECOND

struct patient {
    struct stall stall;
    struct pulse pulse;
    unsigned warnings;
};

/* How many checks it took to find the thread stuck; 0 if none of them did. */
static unsigned watch(struct patient *patient, unsigned checks, uint64_t rounds_each, uint64_t cpu_ns_each)
{
    for (unsigned check = 1; check <= checks; check++) {
        patient->pulse.progress += rounds_each;
        patient->pulse.cpu_ns += cpu_ns_each;
        enum diagnosis diagnosis = watchdog_diagnose(&patient->stall, patient->pulse, INTERVAL_NS);
        if (diagnosis == DIAGNOSIS_STUCK)
            return check;
        patient->warnings += diagnosis == DIAGNOSIS_HELD_UP;
    }
    return 0;
}

static void a_busy_or_sleeping_thread_is_left_alone(void **state)
{
    (void)state;
    struct patient patient = {0};
    assert_int_equal(watch(&patient, 100, 1, INTERVAL_NS), 0);
    patient.pulse.is_asleep = true;
    assert_int_equal(watch(&patient, 100, 0, 0), 0);
    assert_int_equal(patient.warnings, 0);
}

static void a_thread_that_burns_three_intervals_is_stuck_even_under_a_quota(void **state)
{
    (void)state;
    assert_int_equal(watch(&(struct patient){0}, 100, 0, INTERVAL_NS), 3);
    assert_int_equal(watch(&(struct patient){0}, 100, 0, INTERVAL_NS / 10), 30);
}

static void a_starved_thread_gets_ever_rarer_warnings_and_is_never_stopped(void **state)
{
    (void)state;
    struct patient patient = {0};
    assert_int_equal(watch(&patient, 1024, 0, 0), 0);
    assert_int_equal(patient.warnings, 10);
}

static void a_pause_that_is_charged_as_cpu_time_is_forgiven(void **state)
{
    (void)state;
    struct patient patient = {0};
    for (int pause = 0; pause < 10; pause++) {
        assert_int_equal(watch(&patient, 1, 0, 3600 * NS_PER_SECOND), 0);
        assert_int_equal(watch(&patient, 1, 1, INTERVAL_NS), 0);
    }
    assert_int_equal(patient.warnings, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_busy_or_sleeping_thread_is_left_alone),
        cmocka_unit_test(a_thread_that_burns_three_intervals_is_stuck_even_under_a_quota),
        cmocka_unit_test(a_starved_thread_gets_ever_rarer_warnings_and_is_never_stopped),
        cmocka_unit_test(a_pause_that_is_charged_as_cpu_time_is_forgiven),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
