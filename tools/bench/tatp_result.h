/* What a phase measured for each of TATP's transactions. One thread at a time.
 *
 * A transaction *succeeds* if it finds, changes or inserts its row. One that rightly does not is no error. */
#pragma once

#include "base/histogram.h"
#include "bench/load_options.h"
#include "bench/tatp_mix.h"

struct tatp_tally {
    uint64_t successes[TATP_KINDS];
    struct histogram latencies_ns[TATP_KINDS]; /* of all that ended without an error */
};

struct tatp_result {
    bool is_present;
    double qualified_per_sec; /* successes */
    struct tatp_kind_result {
        uint64_t count;
        uint64_t successes;
        double success_share;
        bool is_far_from_expected;
        double p50_us, p90_us, p99_us, p999_us, max_us;
    } kinds[TATP_KINDS];
};

void tatp_tally_merge(struct tatp_tally *sum, const struct tatp_tally *part);
struct tatp_result tatp_result_of(const struct tatp_tally *tally, const struct load_options *options,
                                  double seconds);

/* Adds its keys to a phase's object. */
void tatp_result_add_json(const struct tatp_result *result, json_t *phase);
