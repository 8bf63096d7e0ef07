/* What a load does. Any thread. */
#pragma once

#include <jansson.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum load_protocol { LOAD_NATIVE, LOAD_RESP, LOAD_PROTOCOLS };
enum load_workload {
    LOAD_FLEXASYNCH,
    LOAD_MIXED,
    LOAD_TRANSFER,
    LOAD_SCAN,
    LOAD_COUNTERS,
    LOAD_LOOKUP,
    LOAD_TATP,
    LOAD_WORKLOADS
};
enum load_distribution { LOAD_UNIFORM, LOAD_ZIPF, LOAD_NURAND, LOAD_DISTRIBUTIONS };
enum load_read_lock {
    LOAD_READ_COMMITTED,
    LOAD_READ_SHARED,
    LOAD_READ_EXCLUSIVE,
    LOAD_READ_SIMPLE,
    LOAD_READ_LOCKS
};
enum load_sending { LOAD_SEND_ADAPTIVE, LOAD_SEND_FORCED, LOAD_SEND_TIMED, LOAD_SENDINGS };

/* The steps that a flag can ask for alone. */
enum load_step {
    LOAD_STEP_ALL,
    LOAD_STEP_CREATE_TABLE,
    LOAD_STEP_INSERT,
    LOAD_STEP_READ,
    LOAD_STEP_UPDATE,
    LOAD_STEP_DELETE,
    LOAD_STEP_DROP_TABLE,
    LOAD_STEPS
};

enum { LOAD_TABLES_MAX = 128 };

struct load_options {
    enum load_protocol protocol;
    enum load_workload workload;
    enum load_step step;

    /* A requester is one of flexAsynch's threads: it sends `parallel` transactions, and waits for them all.
     */
    uint32_t requesters;  /* -t */
    uint32_t connections; /* -con */
    uint32_t parallel;    /* -p */
    uint32_t rounds;      /* -o */
    uint32_t operations;  /* -c */
    uint32_t loops;       /* -l; 0 is forever */
    uint32_t extra_reads; /* -r */
    cpu_set_t cpus; /* -executor_cpus: the load has these to itself, a thread on each. Empty: unpinned */
    enum load_sending sending;

    double seconds; /* of each timed phase; 0: flexasynch makes one pass, and the others take their default */
    double rate;    /* operations a second; 0 is a closed loop */
    double timeout_seconds; /* a server that is silent for longer is given up on */
    double warm_up_seconds;
    double cool_down_seconds;

    uint32_t columns;      /* -a */
    uint32_t column_words; /* -s */
    uint32_t tables;       /* -num_tables */
    uint32_t indexes;      /* -num_indexes */
    uint32_t table_number; /* -table */
    bool fixed_name;       /* later runs can find the rows, by `table_number` */
    bool existing_table;   /* -no_table_create */
    bool on_kv;            /* the rows are in `kv`, not in tables of the run's own */
    bool existing_rows;    /* --reuse */
    bool temporary;        /* -temp */
    bool overwrite;        /* -write */
    bool by_key;           /* --by-key */
    enum load_read_lock read_lock;

    uint32_t keys; /* rows in all; for flexasynch, t x p x o x c */
    uint32_t value_bytes;
    uint32_t read_percent;
    enum load_distribution distribution;
    double zipf_exponent;
    uint32_t fields; /* of a hash; 0: rows are strings */
    uint32_t fields_read;
    uint32_t scan_rows;
    uint32_t seed;
};

extern const char *const LOAD_PROTOCOL_NAMES[LOAD_PROTOCOLS];
extern const char *const LOAD_WORKLOAD_NAMES[LOAD_WORKLOADS];
extern const char *const LOAD_DISTRIBUTION_NAMES[LOAD_DISTRIBUTIONS];

/* flexAsynch's defaults. Those that depend on the workload are left to load_flags_resolve(). */
void load_options_init(struct load_options *options);

/* The load in a sentence. The caller frees it. */
char *load_options_describe(const struct load_options *options);
json_t *load_options_json(const struct load_options *options);

/* How many threads the load runs on. Each drives several requesters, so this is often less than -t. */
unsigned load_options_thread_count(const struct load_options *options);
