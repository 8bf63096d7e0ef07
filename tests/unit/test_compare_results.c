#include "compare_fixture.h"

#include "base/random.h"
#include "compare/phrase.h"
#include "compare/rate_search.h"
#include "compare/render.h"

#include <math.h>
#include <stdlib.h>

#define SERIES(...) (&(struct series){{__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__}))})
#define assert_near(value, expected) assert_true(fabs((value) - (expected)) <= 1e-6 * (expected))

static void statistics_follow_the_repeats(void **state)
{
    (void)state;
    assert_near(series_median(SERIES(9, 1, 4)), 4);
    assert_near(series_median(SERIES(9, 1, 4, 2)), 3);
    assert_near(series_spread(SERIES(90, 100, 120)), 0.3);
    assert_near(series_spread(SERIES(1, 95, 100, 105, 900)), 0.1);
    assert_true(isnan(series_spread(SERIES(100))));
    assert_true(isnan(series_median(&(struct series){0})));
}

static void a_tie_is_a_difference_within_the_noise(void **state)
{
    (void)state;
    assert_true(series_tie(SERIES(90, 100, 110), SERIES(105, 112, 120)));
    assert_false(series_tie(SERIES(99, 100, 101), SERIES(110, 112, 120)));
    assert_true(series_tie(SERIES(100), SERIES(102)));
    assert_false(series_tie(SERIES(99, 100, 101), SERIES(50, 200, 201)));
}

/* The probe numbered `stall` misses, whatever its rate. */
static double search_up_to(double capacity, double peak, unsigned stall)
{
    struct rate_search search = rate_search_start(peak);
    while (search.rate > 0)
        rate_search_report(&search, search.rate <= capacity && search.probes != stall);
    assert_in_range(search.probes, 1, RATE_SEARCH_PROBES_MAX);
    return search.highest_met;
}

static void search_ends_close_below_the_capacity_despite_a_stall(void **state)
{
    (void)state;
    for (unsigned percent = 4; percent < 200; percent++)
        for (unsigned stall = 0; stall < RATE_SEARCH_PROBES_MAX; stall++)
            assert_in_range(search_up_to(percent * 1e4, 1e6, stall), percent * 9e3, percent * 1e4);
    assert_int_equal(search_up_to(0, 1e6, 0), 0);
    assert_int_equal(search_up_to(3, 3, RATE_SEARCH_PROBES_MAX), 3);
}

static void costs_are_the_growth_of_the_counters_for_each_operation(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(8, WORDS("three-stage"));
    plan(&comparison);
    struct run *run = &comparison.runs[0];
    add_trial(run, 1e6, 100);

    assert_near(run_median(run, FIGURE_BUSY_NS), 125 + 250 + 375);
    assert_near(run_median(run, FIGURE_SYSCALLS), 0.003);
    assert_near(run_median(run, FIGURE_BATCH), 50);
    assert_near(run_median(run, FIGURE_PROJECTED), 1e9 / 375);
    assert_near(series_median(&run->stages[BLOCK_TC].busy_ns), 250);
    assert_true(isnan(run_median(run, FIGURE_IPC)));
    assert_int_equal(run_bottleneck(run).stage, BLOCK_LDM);
    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, 2, shares);
    assert_near(shares[ACTIVITY_SLEEP], 0.5);
    comparison_free(&comparison);
}

static enum limit limit_with(double work, double run_delay, unsigned client_bound_trials)
{
    struct comparison comparison = comparison_on(8, WORDS("single"));
    plan(&comparison);
    struct run *run = &comparison.runs[0];
    add_trial(run, 1e6, 100);
    const double shares[ACTIVITY_COUNT] = {work, 0, run_delay, 1 - work - run_delay};
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        run->threads[0].shares[i] = *SERIES(shares[i]);
    run->client_bound_trials = client_bound_trials;
    enum limit limit = run_bottleneck(run).limit;
    comparison_free(&comparison);
    return limit;
}

static void a_thread_with_time_to_spare_is_not_called_the_limit(void **state)
{
    (void)state;
    assert_int_equal(limit_with(0.95, 0, 0), LIMIT_THREAD);
    assert_int_equal(limit_with(0.6, 0, 1), LIMIT_CLIENT);
    assert_int_equal(limit_with(0.6, 0.3, 0), LIMIT_CPUS);
    assert_int_equal(limit_with(0.1, 0.01, 0), LIMIT_WAITS);
}

static struct comparison wide_against_single(double single_ops_per_sec)
{
    struct comparison comparison = comparison_on(8, WORDS("wide", "single"));
    plan(&comparison);
    add_trials(&comparison.runs[0], 2.8e6, 3e6, 3.2e6);
    add_trials(&comparison.runs[1], single_ops_per_sec - 1e5, single_ops_per_sec, single_ops_per_sec + 1e5);
    return comparison;
}

static void assert_verdict(struct comparison comparison, const char *layout, const char *reason)
{
    struct verdict verdict = verdict_reach(&comparison);
    assert_string_equal(verdict.recommended ? verdict.recommended->layout : "none", layout);
    assert_contains(verdict.reason, reason);
    verdict_free(&verdict);
    comparison_free(&comparison);
}

static void the_fastest_wins_whatever_the_projections_say(void **state)
{
    (void)state;
    struct comparison comparison = wide_against_single(1.5e6);
    assert_true(run_median(&comparison.runs[1], FIGURE_PROJECTED) >
                run_median(&comparison.runs[0], FIGURE_PROJECTED));
    assert_verdict(comparison, "wide", "50% less, and their repeats don't overlap");
}

static void within_the_noise_fewer_threads_win(void **state)
{
    (void)state;
    assert_verdict(wide_against_single(2.75e6), "single", "fewer threads win");
}

static void a_layout_with_errors_is_never_recommended(void **state)
{
    (void)state;
    struct comparison comparison = wide_against_single(1e6);
    record_errors(&comparison.runs[0], &(struct phase_result){.name = "update", .errors = 1});
    assert_verdict(comparison, "single", "No other layout qualified");
}

static void a_latency_target_ranks_by_the_rate_that_meets_it(void **state)
{
    (void)state;
    for (unsigned rate = 0; rate <= 5000; rate += 5000) {
        struct comparison comparison = wide_against_single(1e6);
        comparison.request.p99_target_us = 50;
        series_add(&comparison.runs[0].figures[FIGURE_TARGET_RATE], 0);
        series_add(&comparison.runs[1].figures[FIGURE_TARGET_RATE], rate);
        series_add(&comparison.runs[1].figures[FIGURE_TARGET_P99_US], rate ? 40 : NAN);
        assert_verdict(comparison, rate ? "single" : "none", "p99 within 50");
    }
}

static void a_fixed_rate_ranks_by_latency_those_that_keep_up(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(8, WORDS("single", "two-stage", "wide"));
    comparison.request.load.rate = 1e6;
    plan(&comparison);
    add_trial(&comparison.runs[0], 0.5e6, 10);
    add_trial(&comparison.runs[1], 1e6, 90);
    add_trial(&comparison.runs[2], 0.99e6, 40);
    assert_verdict(comparison, "wide", "a p99 of 40");
}

/* A large machine, long labels, and text of the user's that must stay text. */
static struct comparison awkward_comparison(void)
{
    struct comparison comparison = comparison_on(192, (struct words){0});
    comparison.request.responsiveness[1] = 10;
    comparison.request.responsiveness_count = 2;
    comparison.request.wants_curve = true;
    plan(&comparison);
    for (size_t i = 0; i < comparison.run_count; i++) {
        add_trials(&comparison.runs[i], 1e3, 1e3 * (double)(i + 1), 1e8);
        comparison.runs[i].client_bound_trials = 3;
    }
    struct run *first = &comparison.runs[0];
    free(first->layout);
    first->layout = strdup("=<script>\"a,b\"\033[31m\xff.conf");
    first->is_file = first->is_abbreviated = true;
    return comparison;
}

static void render_text_in_ascii(FILE *out, const struct comparison *comparison,
                                 const struct verdict *verdict)
{
    render_text(out, comparison, verdict, (struct text_style){.is_verbose = true});
}

static char *render(void (*report)(FILE *, const struct comparison *, const struct verdict *))
{
    struct comparison comparison = awkward_comparison();
    struct verdict verdict = verdict_reach(&comparison);
    struct phrase phrase;
    report(phrase_open(&phrase), &comparison, &verdict);
    verdict_free(&verdict);
    comparison_free(&comparison);
    return phrase_close(&phrase);
}

static void terminal_report_fits_its_columns_and_escapes_control_characters(void **state)
{
    (void)state;
    char *text = render(render_text_in_ascii);
    assert_contains(text, "not available");
    assert_contains(text, "Projected, not measured");
    assert_contains(text, " the client\n");
    assert_null(strchr(text, '\033'));
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        if (strlen(line) > REPORT_COLUMNS)
            assert_contains(line, "ThreadConfig = ");
    }
    free(text);
}

static void csv_quotes_text_and_starts_no_formula(void **state)
{
    (void)state;
    char *csv = render(render_csv);
    assert_contains(csv, "\n\"'=<script>\"\"a,b\"\"\\x1b[31m\\xff.conf\",0,1,false,1000,");
    free(csv);
}

static void html_escapes_text_and_holds_only_finite_coordinates(void **state)
{
    (void)state;
    char *html = render(render_html);
    assert_contains(html, "=&lt;script&gt;&quot;a,b&quot;");
    assert_null(strstr(html, "<script"));
    assert_null(strstr(html, "nan\""));
    assert_null(strstr(html, "inf\""));
    free(html);
}

static void a_difference_needs_more_repeats_the_smaller_it_is(void **state)
{
    (void)state;
    assert_false(series_differ(SERIES(100), SERIES(300)));
    assert_true(series_differ(SERIES(90, 110), SERIES(140, 180)));
    assert_true(series_differ(SERIES(99, 100, 101), SERIES(109, 110, 111)));
    assert_false(series_differ(SERIES(95, 100, 104), SERIES(105, 110, 115)));
    assert_true(series_differ(SERIES(95, 100, 104, 97, 102), SERIES(105, 110, 115, 107, 112)));
    assert_false(series_differ(SERIES(100, 100, 100, 100, 100), SERIES(102, 102, 102, 102, 102)));
}

static void assert_caveat(const struct verdict *verdict, const char *part, bool is_expected)
{
    bool is_there = false;
    for (size_t i = 0; i < verdict->caveats.count; i++)
        is_there |= strstr(verdict->caveats.lines[i], part) != NULL;
    if (is_there != is_expected)
        fail_msg("a caveat with '%s' is %s", part, is_there ? "there" : "missing");
}

/* Repeats as `baton compare` does, with layouts whose rates stray by up to a tenth. Returns the answer's
 * index. */
static size_t race(const double rates[3], struct random *random, bool *is_conclusive, size_t *repeats)
{
    struct comparison comparison = comparison_on(8, WORDS("two-stage", "single", "wide"));
    plan(&comparison);
    struct run *racers[] = {&comparison.runs[0], &comparison.runs[1], &comparison.runs[2]};
    size_t count = COUNT_OF(racers);
    for (*repeats = 0; count && *repeats < VERDICT_REPEATS_MAX;) {
        for (size_t i = 0; i < count; i++)
            add_trial(racers[i],
                      rates[racers[i] - comparison.runs] * (double)(900 + random_below(random, 200)), 100);
        if (++*repeats >= 3)
            count = verdict_list_close_race(&comparison, racers);
    }
    struct verdict verdict = verdict_reach(&comparison);
    size_t answer = (size_t)(verdict.recommended - comparison.runs);
    *is_conclusive = verdict.is_conclusive;
    assert_caveat(&verdict, "inconclusive", !verdict.is_conclusive);
    verdict_free(&verdict);
    comparison_free(&comparison);
    return answer;
}

static void races_give_the_same_answer_time_after_time(void **state)
{
    (void)state;
    static const struct {
        double rates[3];
        size_t answer, repeats_max;
        bool is_conclusive;
    } RACES[] = {{{1000, 1000, 1000}, 1, VERDICT_REPEATS_MAX, false},
                 {{1000, 1000, 1170}, 2, VERDICT_REPEATS_MAX, true},
                 {{2000, 1000, 1000}, 0, 3, true}};
    struct random random = {1};
    for (size_t i = 0; i < COUNT_OF(RACES); i++) {
        unsigned as_expected = 0;
        for (int round = 0; round < 50; round++) {
            bool is_conclusive;
            size_t repeats, answer = race(RACES[i].rates, &random, &is_conclusive, &repeats);
            as_expected += answer == RACES[i].answer && is_conclusive == RACES[i].is_conclusive;
            assert_in_range(repeats, 3, RACES[i].repeats_max);
        }
        assert_in_range(as_expected, 45, 50);
    }
}

static void a_tie_keeps_the_default_responsiveness(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(8, WORDS("single"));
    memcpy(comparison.request.responsiveness, (int[]){0, 5, 10}, 3 * sizeof(int));
    comparison.request.responsiveness_count = 3;
    plan(&comparison);
    add_trials(&comparison.runs[0], 1.0e6, 1.1e6, 1.2e6);
    add_trials(&comparison.runs[1], 0.9e6, 1.0e6, 1.1e6);
    add_trials(&comparison.runs[2], 1.0e6, 1.05e6, 1.1e6);
    assert_verdict(comparison, "single", "so the default responsiveness stays");
}

static void automatic_is_no_rival_of_the_layout_that_it_equals(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(2, WORDS("automatic", "single"));
    plan(&comparison);
    add_trials(&comparison.runs[0], 1.0e6, 1.1e6, 1.2e6);
    add_trials(&comparison.runs[1], 0.9e6, 1.0e6, 1.1e6);
    struct verdict verdict = verdict_reach(&comparison);
    assert_true(verdict.is_conclusive && verdict.recommended == &comparison.runs[1]);
    assert_caveat(&verdict, "The client took CPUs", false);
    assert_caveat(&verdict, "left threads idle", false);
    verdict_free(&verdict);
    comparison_free(&comparison);
}

static void it_says_how_production_would_differ(void **state)
{
    (void)state;
    struct comparison comparison = comparison_on(32, WORDS("automatic"));
    plan(&comparison);
    add_trial(&comparison.runs[0], 1e6, 100);
    struct verdict verdict = verdict_reach(&comparison);
    assert_caveat(&verdict, "With all 32, automatic has 29 threads, not 25", true);
    assert_caveat(&verdict, "left threads idle in automatic: the load had 4", true);
    assert_caveat(&verdict, "--workload mixed --set Durability=commit", true);
    verdict_free(&verdict);
    comparison_free(&comparison);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_follow_the_repeats),
        cmocka_unit_test(a_tie_is_a_difference_within_the_noise),
        cmocka_unit_test(search_ends_close_below_the_capacity_despite_a_stall),
        cmocka_unit_test(costs_are_the_growth_of_the_counters_for_each_operation),
        cmocka_unit_test(a_thread_with_time_to_spare_is_not_called_the_limit),
        cmocka_unit_test(the_fastest_wins_whatever_the_projections_say),
        cmocka_unit_test(within_the_noise_fewer_threads_win),
        cmocka_unit_test(a_layout_with_errors_is_never_recommended),
        cmocka_unit_test(a_latency_target_ranks_by_the_rate_that_meets_it),
        cmocka_unit_test(a_fixed_rate_ranks_by_latency_those_that_keep_up),
        cmocka_unit_test(terminal_report_fits_its_columns_and_escapes_control_characters),
        cmocka_unit_test(csv_quotes_text_and_starts_no_formula),
        cmocka_unit_test(html_escapes_text_and_holds_only_finite_coordinates),
        cmocka_unit_test(a_difference_needs_more_repeats_the_smaller_it_is),
        cmocka_unit_test(races_give_the_same_answer_time_after_time),
        cmocka_unit_test(a_tie_keeps_the_default_responsiveness),
        cmocka_unit_test(automatic_is_no_rival_of_the_layout_that_it_equals),
        cmocka_unit_test(it_says_how_production_would_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
