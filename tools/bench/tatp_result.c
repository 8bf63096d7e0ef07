#include "bench/tatp_result.h"

#include "base/clock.h"

#include <math.h>

static const double SLACK_SHARE = 0.01;
static const double CHANCE_DEVIATIONS = 4;

void tatp_tally_merge(struct tatp_tally *sum, const struct tatp_tally *part)
{
    for (size_t i = 0; i < TATP_KINDS; i++) {
        sum->successes[i] += part->successes[i];
        histogram_merge(&sum->latencies_ns[i], &part->latencies_ns[i]);
    }
}

/* The chance that two draws give the same subscriber, roughly. The higher it is, the more a few subscribers'
 * rows decide the shares, however long the run. */
static double chance_of_repeat(const struct load_options *options)
{
    double subscribers = options->keys;
    if (options->distribution == LOAD_UNIFORM)
        return 1 / subscribers;
    if (options->distribution == LOAD_NURAND)
        return pow(subscribers, log2(10.0 / 16)); /* two draws agree in a bit 10 times out of 16 */
    return fmin(pow(options->zipf_exponent, 2) / 16, 1);
}

static bool is_far(const struct tatp_kind_result *kind, const struct tatp_rule *rule,
                   const struct load_options *options)
{
    double variance =
        rule->success_high * (1 - rule->success_high) * (1 / (double)kind->count + chance_of_repeat(options));
    double margin = SLACK_SHARE + CHANCE_DEVIATIONS * sqrt(variance);
    return kind->success_share < rule->success_low - margin ||
           kind->success_share > rule->success_high + margin;
}

static double percentile_us(const struct histogram *latencies_ns, double percent)
{
    return (double)histogram_percentile(latencies_ns, percent) / NS_PER_US;
}

struct tatp_result tatp_result_of(const struct tatp_tally *tally, const struct load_options *options,
                                  double seconds)
{
    struct tatp_result result = {.is_present = true};
    for (size_t i = 0; i < TATP_KINDS; i++) {
        const struct histogram *latencies = &tally->latencies_ns[i];
        if (latencies->count == 0)
            continue;
        struct tatp_kind_result *kind = &result.kinds[i];
        *kind =
            (struct tatp_kind_result){.count = latencies->count,
                                      .successes = tally->successes[i],
                                      .success_share = (double)tally->successes[i] / (double)latencies->count,
                                      .p50_us = percentile_us(latencies, 50),
                                      .p90_us = percentile_us(latencies, 90),
                                      .p99_us = percentile_us(latencies, 99),
                                      .p999_us = percentile_us(latencies, 99.9),
                                      .max_us = percentile_us(latencies, 100)};
        kind->is_far_from_expected = is_far(kind, &TATP_RULES[i], options);
        result.qualified_per_sec += (double)kind->successes / seconds;
    }
    return result;
}

void tatp_result_add_json(const struct tatp_result *result, json_t *phase)
{
    json_t *kinds = json_array();
    for (size_t i = 0; i < TATP_KINDS; i++) {
        const struct tatp_kind_result *kind = &result->kinds[i];
        json_array_append_new(
            kinds,
            json_pack("{s:s, s:I, s:I, s:f, s:f, s:b, s:f, s:f, s:f, s:f, s:f}",                      //
                      "name", TATP_RULES[i].name, "count", (json_int_t)kind->count,                   //
                      "successes", (json_int_t)kind->successes, "success_share", kind->success_share, //
                      "expected_share", TATP_RULES[i].expected_success,                               //
                      "far_from_expected", kind->is_far_from_expected,                                //
                      "p50_us", kind->p50_us, "p90_us", kind->p90_us, "p99_us", kind->p99_us,         //
                      "p999_us", kind->p999_us, "max_us", kind->max_us));
    }
    json_object_set_new(phase, "qualified_per_sec", json_real(result->qualified_per_sec));
    json_object_set_new(phase, "kinds", kinds);
}
