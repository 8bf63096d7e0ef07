/* What `baton bench` prints: a row as each phase ends and then a summary, or one JSON object at the end.
 * The main thread only. */
#pragma once

#include "bench/load_options.h"
#include "bench/phase_result.h"

struct bench_report {
    const struct load_options *options;
    bool as_json;
    json_t *phases;
    uint64_t errors;
    uint64_t wrong_values;
};

void bench_report_begin(struct bench_report *report, const struct load_options *options, bool as_json);
void bench_report_add(struct bench_report *report, const struct phase_result *result);

/* `failure` says why the run ended early, or is NULL. */
void bench_report_end(struct bench_report *report, const char *failure);
