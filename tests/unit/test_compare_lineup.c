#include "compare_fixture.h"

#include "compare/candidates.h"
#include "compare/cpu_split.h"
#include "config/named_layouts.h"

#include <stdlib.h>

#define assert_cpus(cpus, expected) assert_string_equal(cpu_list_format(cpus).text, expected)

static void assert_refused(struct comparison comparison, const char *cause)
{
    struct failure failure;
    assert_false(lineup_plan(&comparison, &failure));
    assert_contains(failure.message, cause);
    comparison_free(&comparison);
}

static void two_cpus_get_the_named_layouts_and_only_one_thread_fits(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(2, (struct words){0});
    plan(&comparison);
    assert_int_equal(comparison.run_count, NAMED_LAYOUT_COUNT);
    for (size_t i = 0; i < comparison.run_count; i++) {
        const struct run *run = &comparison.runs[i];
        bool fits = run_thread_count(run) == 1;
        assert_int_equal(run->is_oversubscribed, !fits);
        assert_cpus(&run->client_cpus, fits ? "1" : "");
        assert_cpus(&run->config.machine.cpus, fits ? "0" : "0-1");
        assert_int_equal(run->config.settings.durability, DURABILITY_NONE);
    }
    comparison_free(&comparison);
}

static void one_cpu_is_shared_with_the_client(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(1, WORDS("single"));
    plan(&comparison);
    assert_true(comparison.runs[0].is_oversubscribed);
    assert_cpus(&comparison.runs[0].client_cpus, "");
    comparison_free(&comparison);
}

static void assert_has_cpus_of_its_own(const struct run *run, size_t budget)
{
    cpu_set_t taken = run->client_cpus;
    assert_true(CPU_COUNT(&taken) > 0);
    assert_in_range(run_thread_count(run), 1, budget);
    for (size_t i = 0; i < run_thread_count(run); i++) {
        const cpu_set_t *cpus = &run->config.layout.threads[i].cpus;
        assert_int_equal(CPU_COUNT(cpus), 1);
        assert_false(CPU_ISSET(cpu_list_next(cpus, 0), &taken));
        CPU_OR(&taken, &taken, cpus);
    }
    assert_false(run->is_oversubscribed);
}

static void every_layout_within_a_budget_has_a_cpu_for_each_thread_and_leaves_the_clients(void **state)
{
    (void)state;
    static const unsigned BUDGETS[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 17, 48, 200, 1000};
    for (size_t i = 0; i < COUNT_OF(BUDGETS); i++) {
        struct comparison comparison = comparison_on(BUDGETS[i] + 3, (struct words){0});
        comparison.request.cpu_budget = BUDGETS[i];
        plan(&comparison);
        size_t that_fill_the_budget = 0;
        for (const struct run *run = comparison.runs; run < comparison.runs + comparison.run_count; run++) {
            assert_has_cpus_of_its_own(run, BUDGETS[i]);
            that_fill_the_budget += run->is_generated && run_thread_count(run) == BUDGETS[i];
        }
        assert_int_equal(that_fill_the_budget >= 3, BUDGETS[i] >= CANDIDATES_CPUS_MIN);
        comparison_free(&comparison);
    }
}

static void client_takes_whole_cores_and_nodes_prefer_a_core_for_each_thread(void **state)
{
    (void)state;
    struct failure failure;
    struct machine machine = {0};
    struct cpu_split split;
    machine_pretend_topology(&machine, (struct topology){1, 8, 2});
    struct cpu_demand demand = {.client_threads_max = 4, .node_budget = 7};
    assert_true(cpu_split_plan(&split, &machine, &demand, &failure));
    assert_cpus(&split.client, "6-7,14-15");
    assert_cpus(&split.node, "0-5,8");
    struct machine narrow = machine_narrow(&machine, &split.node);
    cpu_set_t later = machine_later_siblings(&narrow);
    assert_cpus(&later, "8");
}

static void a_quota_limits_the_cpus_that_are_handed_out(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(64, WORDS("two-stage", "three-stage"));
    comparison.machine.usable_cpus = 3;
    plan(&comparison);
    assert_cpus(&comparison.runs[0].config.machine.cpus, "0-1");
    assert_false(comparison.runs[0].is_oversubscribed);
    assert_true(comparison.runs[1].is_oversubscribed);
    comparison_free(&comparison);
}

static void client_moves_away_from_an_explicit_binding(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(2, WORDS("main={count=0},ldm={count=0},recv={cpubind=1}"));
    plan(&comparison);
    assert_cpus(&comparison.runs[0].client_cpus, "0");
    comparison_free(&comparison);
}

static void layouts_are_crossed_with_levels_and_labelled_apart(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(8, WORDS("Single", "single", "tc={count=2}"));
    comparison.request.responsiveness[1] = 10;
    comparison.request.responsiveness_count = 2;
    plan(&comparison);
    const char *labels[] = {"single r=0",    "single r=10",  "layout#2 r=0",
                            "layout#2 r=10", "layout#3 r=0", "layout#3 r=10"};
    assert_int_equal(comparison.run_count, COUNT_OF(labels));
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        assert_string_equal(comparison.runs[i].label, labels[i]);
        assert_int_equal(comparison.runs[i].config.settings.responsiveness, i % 2 * 10);
    }
    comparison_free(&comparison);
}

static void what_cannot_run_is_refused_with_its_cause(void **state)
{
    (void)state;
    assert_refused(comparison_on(2, WORDS("single", "three-stag")), "three-stage");
    assert_refused(comparison_on(2, WORDS("ldm={cpubind=9}")), "CPU 9");
    assert_refused(comparison_on(2, WORDS(" ")), "empty");
    assert_refused(comparison_on(2, WORDS("/")), "not a regular file");
    assert_refused(comparison_on(2, WORDS("absent.conf")), "absent.conf");

    struct comparison comparison = comparison_on(8, WORDS("wide"));
    comparison.request.cpu_budget = 4;
    assert_refused(comparison, "more than --cpu-budget 4");
    comparison = comparison_on(8, WORDS("wide"));
    comparison.request.cpu_budget = 9;
    assert_refused(comparison, "may use only 8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_cpus_get_the_named_layouts_and_only_one_thread_fits),
        cmocka_unit_test(one_cpu_is_shared_with_the_client),
        cmocka_unit_test(every_layout_within_a_budget_has_a_cpu_for_each_thread_and_leaves_the_clients),
        cmocka_unit_test(client_takes_whole_cores_and_nodes_prefer_a_core_for_each_thread),
        cmocka_unit_test(a_quota_limits_the_cpus_that_are_handed_out),
        cmocka_unit_test(client_moves_away_from_an_explicit_binding),
        cmocka_unit_test(layouts_are_crossed_with_levels_and_labelled_apart),
        cmocka_unit_test(what_cannot_run_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
