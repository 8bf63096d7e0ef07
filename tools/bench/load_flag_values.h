/* The load flags as they were typed, between the table that sets them and the rules that judge them.
 * The main thread only. */
#pragma once

#include "bench/load_flags.h"

enum { FLAG_NOT_GIVEN = -1, LOAD_FLAG_ROWS_MAX = 80 };

/* X(name, argument): flexAsynch's flags about clusters or NDB's client library. They earn a notice. */
#define IGNORED_FLAG_TABLE(X) \
    X(local, "N")             \
    X(d, "N")                 \
    X(definer_cpus, "LIST")   \
    X(receive_cpus, "LIST")   \
    X(load_factor, "N")       \
    X(new, NULL)              \
    X(ndbrecord, NULL)        \
    X(no_hint, NULL)          \
    X(immediate, NULL)        \
    X(dirty_write, NULL)

/* A number is FLAG_NOT_GIVEN, a text NULL and a switch false until its flag appears. */
struct load_flags {
    struct load_options defaults;
    struct flag rows[LOAD_FLAG_ROWS_MAX];

    int64_t requesters, connections, parallel, rounds, operations, loops, extra_reads;
    int64_t columns, column_words, tables, indexes, table_number;
    int64_t keys, read_percent, fields, fields_read, scan_rows, seed;
    double seconds, rate, warm_up_seconds, cool_down_seconds, zipf_exponent;
    const char *protocol, *workload, *distribution, *value_size, *cpus;
    bool steps[LOAD_STEPS], read_locks[LOAD_READ_LOCKS], sendings[LOAD_SENDINGS];
    bool fixed_name, existing_table, existing_rows, on_kv, overwrite, temporary, by_key;

#define IGNORED_FLAG_MEMBER(name, argument) \
    const char *name##_value;               \
    bool name##_given;
    IGNORED_FLAG_TABLE(IGNORED_FLAG_MEMBER)
#undef IGNORED_FLAG_MEMBER
};
