#include "bench/bench_report.h"

#include "common/print.h"
#include "common/report.h"
#include "common/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { COLUMNS = 100 };

static const char NOTE[] =
    "p50, p99, p99.9: the time within which that percentage of the transactions was answered.\n"
    "retries: tries that met a temporary error. client: how busy bench's own busiest thread was.\n";

static void print_heading(const struct load_options *options)
{
    char *description = load_options_describe(options);
    print_wrapped(stdout, description, 0, COLUMNS);
    free(description);
    printf("\n%s%-10s %8s %8s %8s", terminal_style(stdout, STYLE_BOLD), "phase", "ops", "time", "ops/s");
    if (options->rate > 0)
        printf(" %8s", "offered");
    printf(" %8s %8s %8s %8s %7s %7s %6s%s\n", "p50", "p99", "p99.9", "max", "errors", "retries", "client",
           terminal_style(stdout, STYLE_RESET));
    fflush(stdout);
}

void bench_report_begin(struct bench_report *report, const struct load_options *options, bool as_json)
{
    *report = (struct bench_report){.options = options, .as_json = as_json, .phases = json_array()};
}

static void print_row(const struct load_options *options, const struct phase_result *result)
{
    printf("%-10s %8s %8s %8s", result->name, quantity_count((double)result->ops).text,
           quantity_duration(result->seconds * 1e9).text, quantity_count(result->ops_per_sec).text);
    if (options->rate > 0)
        printf(" %8s",
               result->offered_ops_per_sec > 0 ? quantity_count(result->offered_ops_per_sec).text : "-");
    const double latencies_us[] = {result->p50_us, result->p99_us, result->p999_us, result->max_us};
    for (size_t i = 0; i < COUNT_OF(latencies_us); i++)
        printf(" %8s", quantity_duration(latencies_us[i] * 1e3).text);

    const char *reset = terminal_style(stdout, STYLE_RESET);
    printf(" %s%7" PRIu64 "%s %7" PRIu64 " %s%5.0f%%%s\n",
           result->errors ? terminal_style(stdout, STYLE_RED) : "", result->errors, reset, result->retries,
           phase_result_is_client_bound(result) ? terminal_style(stdout, STYLE_YELLOW) : "",
           result->client_busy * 100, reset);
    fflush(stdout);
}

static void print_tatp(const struct tatp_result *result)
{
    printf("\n  %s%-22s %8s %9s %8s %8s %8s %8s %8s%s\n", terminal_style(stdout, STYLE_BOLD), "transaction",
           "count", "succeeded", "expected", "p50", "p99", "p99.9", "max",
           terminal_style(stdout, STYLE_RESET));
    for (size_t i = 0; i < TATP_KINDS; i++) {
        const struct tatp_kind_result *kind = &result->kinds[i];
        printf("  %-22s %8s %8.1f%% %7.1f%%", TATP_RULES[i].name, quantity_count((double)kind->count).text,
               kind->success_share * 100, TATP_RULES[i].expected_success * 100);
        const double latencies_us[] = {kind->p50_us, kind->p99_us, kind->p999_us, kind->max_us};
        for (size_t j = 0; j < COUNT_OF(latencies_us); j++)
            printf(" %8s", quantity_duration(latencies_us[j] * 1e3).text);
        putchar('\n');
    }
    const struct tatp_rule *destination = &TATP_RULES[TATP_GET_NEW_DESTINATION];
    printf("  A transaction succeeds if it finds or inserts its row; some are meant not to.\n"
           "  TATP expects %.1f%% of %s to succeed, but its own rules lead to %.1f%% to %.1f%%.\n",
           destination->expected_success * 100, destination->name, destination->success_low * 100,
           destination->success_high * 100);
    printf("  qualified throughput: %.0f successful transactions a second\n", result->qualified_per_sec);
    fflush(stdout);
}

void bench_report_add(struct bench_report *report, const struct phase_result *result)
{
    if (!report->as_json && json_array_size(report->phases) == 0)
        print_heading(report->options);
    if (!report->as_json)
        print_row(report->options, result);
    if (!report->as_json && result->tatp.is_present)
        print_tatp(&result->tatp);
    json_array_append_new(report->phases, phase_result_json(result));
    report->errors += result->errors;
    report->wrong_values += result->wrong_values;
}

/* The phases of one name. */
struct series {
    double count;
    double sum;
    double sum_of_squares;
    double min;
    double max;
    double unsent;
    bool client_bottleneck;
};

static struct series series_of(const json_t *phases, const char *name)
{
    struct series series = {.min = INFINITY};
    size_t i = 0;
    const json_t *phase = NULL;
    json_array_foreach (phases, i, phase) {
        if (strcmp(json_string_value(json_object_get(phase, "name")), name) != 0)
            continue;
        double rate = report_number(phase, "ops_per_sec");
        series.count++;
        series.sum += rate;
        series.sum_of_squares += rate * rate;
        series.min = fmin(series.min, rate);
        series.max = fmax(series.max, rate);
        series.unsent += report_number(phase, "unsent");
        series.client_bottleneck |= report_is_true(phase, "client_bottleneck");
    }
    return series;
}

/* In flexAsynch's words, which scripts look for. */
static void print_average(const char *name, const struct series *series)
{
    double mean = series->sum / series->count;
    double deviation = sqrt(fmax(series->sum_of_squares / series->count - mean * mean, 0));
    printf("%s average: %.0f/s min: %.0f/s max: %.0f/s stddev: %.0f%%\n", name, mean, series->min,
           series->max, mean > 0 ? deviation / mean * 100 : 0);
}

static void print_summary(const struct bench_report *report)
{
    const char *const flexasynch[] = {"insert", "read", "update", "reread", "delete", NULL};
    const char *const other[] = {LOAD_WORKLOAD_NAMES[report->options->workload], NULL};
    const char *const *names = report->options->workload == LOAD_FLEXASYNCH ? flexasynch : other;

    printf("\n%s%s%s\n", terminal_style(stdout, STYLE_DIM), NOTE, terminal_style(stdout, STYLE_RESET));
    for (; *names; names++) {
        struct series series = series_of(report->phases, *names);
        if (series.count > 0)
            print_average(*names, &series);
        if (series.unsent > 0)
            printf("  the rate was not kept: %s operations were due but never sent\n",
                   quantity_count(series.unsent).text);
        if (series.client_bottleneck)
            puts("  the client was the bottleneck: give it more CPUs with -executor_cpus, and a connection "
                 "for each");
    }
}

void bench_report_end(struct bench_report *report, const char *failure)
{
    if (report->as_json) {
        json_t *json =
            json_pack("{s:o, s:O}", "load", load_options_json(report->options), "phases", report->phases);
        if (failure)
            json_object_set_new(json, "failure", print_bytes_to_json(bytes_of_string(failure)));
        print_json(json);
    } else if (json_array_size(report->phases) > 0) {
        print_summary(report);
    }
    json_decref(report->phases);
}
