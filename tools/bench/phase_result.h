/* What one phase of a load measured. Any thread. */
#pragma once

#include "bench/tatp_result.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { PHASE_ERROR_BYTES = 200 };

struct phase_result {
    const char *name; /* a string constant */
    double seconds;
    uint64_t ops; /* that succeeded */
    uint64_t transactions;
    double ops_per_sec;

    uint64_t errors;       /* failed transactions, `wrong_values` among them */
    uint64_t wrong_values; /* transactions that read a wrong value, or missed a row */
    uint64_t retries;      /* tries that met a temporary error, such as a lock timeout; not errors */
    char first_error[PHASE_ERROR_BYTES];

    /* Of a transaction. In an open loop, from when it was due. */
    double p50_us;
    double p90_us;
    double p99_us;
    double p999_us;
    double max_us;

    double offered_ops_per_sec; /* 0 in a closed loop */
    uint64_t unsent;            /* operations that were due, but still waited for their turn at the end */

    double client_busy; /* the share of a CPU that the load's busiest thread worked, 0-1 */
    double client_ns_per_op;

    struct tatp_result tatp;
};

/* The client, and not the server, set the pace. */
bool phase_result_is_client_bound(const struct phase_result *result);

/* One element of "phases". */
json_t *phase_result_json(const struct phase_result *result);
