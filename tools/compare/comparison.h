/* What a comparison sets out to measure, and all that it has measured. The main thread only.
 *
 * A *run* is one layout at one responsiveness. A *trial* is one repeat of a run, on a node of its own or on
 * the user's running one; it adds a value to each of the run's series. Reports show their medians. */
#pragma once

#include "bench/load_options.h"
#include "bench/phase_result.h"
#include "common/target.h"
#include "compare/series.h"
#include "config/config.h"
#include "config/responsiveness.h"

/* X(NAME, key in JSON and CSV). All but the last two are of the measured phase. */
#define FIGURE_TABLE(X)                            \
    X(OPS_PER_SEC, "ops_per_sec")                  \
    X(P50_US, "p50_us")                            \
    X(P99_US, "p99_us")                            \
    X(P999_US, "p999_us")                          \
    X(BUSY_NS, "busy_ns_per_op")                   \
    X(CPU_NS, "cpu_ns_per_op")                     \
    X(BATCH, "avg_batch")                          \
    X(SYSCALLS, "syscalls_per_op")                 \
    X(WAKEUPS, "wakeups_per_op")                   \
    X(CONTEXT_SWITCHES, "context_switches_per_op") \
    X(PAGE_FAULTS, "page_faults_per_op")           \
    X(IPC, "ipc")                                  \
    X(CACHE_MISSES, "cache_misses_per_op")         \
    X(CLIENT_BUSY, "client_busy")                  \
    X(PROJECTED, "projected_ops_per_sec")          \
    X(TARGET_RATE, "ops_per_sec_at_target")        \
    X(TARGET_P99_US, "p99_us_at_target")

#define FIGURE_ENUMERATOR(name, key) FIGURE_##name,
enum figure { FIGURE_TABLE(FIGURE_ENUMERATOR) FIGURE_COUNT };
#undef FIGURE_ENUMERATOR

/* What a thread is doing at any moment. */
enum activity { ACTIVITY_WORK, ACTIVITY_SPIN, ACTIVITY_RUN_DELAY, ACTIVITY_SLEEP, ACTIVITY_COUNT };

enum {
    STAGE_COUNT = BLOCK_MAIN, /* the block types that a request passes */
    DEFAULT_REPEATS = 3,
    PHASES_MAX = 8,
    CURVE_POINTS = 5,
    LABEL_BYTES = 25,
};

struct thread_figures {
    struct series shares[ACTIVITY_COUNT]; /* of the phase's time */
    struct series busy_ns;                /* for each operation of the node, as are the stages' */
    struct series stage_ns[STAGE_COUNT];
    struct series signals_per_flush;
};

struct stage_figures {
    struct series busy_ns;
    struct series batch;
};

struct phase_figures {
    const char *name;
    struct series ops, ops_per_sec, p50_us, p99_us, p999_us, max_us;
    uint64_t errors;
};

/* The rates at which the latency curve is measured. */
extern const struct curve_step {
    double share_of_peak;
    const char *name;
} CURVE_STEPS[CURVE_POINTS];

struct curve_point {
    struct series offered, ops_per_sec, p50_us, p99_us;
};

/* One step of the search for the highest rate that meets the latency target. */
struct probe {
    unsigned repeat;
    double offered, ops_per_sec, p99_us;
    bool met;
};

struct run {
    char *layout;            /* a name, a string or a path, as the user would give it */
    char label[LABEL_BYTES]; /* short, unique and ASCII */
    bool is_abbreviated;     /* the label doesn't say which layout it is */
    bool is_file;
    bool is_generated;
    bool is_automatic;
    int responsiveness_asked; /* or -1 */

    struct config config;  /* as the node will resolve it; `machine.cpus` are the node's CPUs */
    cpu_set_t client_cpus; /* empty: it competes with the node */
    unsigned client_threads;
    bool is_oversubscribed;

    struct series figures[FIGURE_COUNT];
    struct thread_figures *threads; /* one for each of the layout's */
    struct stage_figures stages[STAGE_COUNT];
    struct phase_figures phases[PHASES_MAX];
    size_t phase_count;
    struct curve_point curve[CURVE_POINTS];
    struct probe *probes;
    size_t probe_count;
    unsigned client_bound_trials;
    uint64_t errors, wrong_values;   /* of all phases and trials */
    struct series qualified_per_sec; /* of TATP; empty for other workloads */
    const char *stray_tatp_kind;     /* one whose share of successes was far from the expected, or NULL */
    struct failure first_error;
};

/* What the user asked for. The strings are the command line's. */
struct request {
    struct words layouts;
    struct words assignments;
    int responsiveness[RESPONSIVENESS_MAX + 1];
    size_t responsiveness_count;
    unsigned repeats;
    bool adds_repeats;    /* beyond those, for the runs that are not yet told apart */
    struct target target; /* a running node to use; without a host, nodes are started */
    unsigned cpu_budget;  /* 0: all that the client leaves */
    double p99_target_us; /* 0: none */
    bool wants_curve;
    double probe_seconds;
    struct load_options load;
};

/* What a running node has, which a comparison must work within. */
struct running_node {
    enum durability durability;
    unsigned partitions;
    unsigned responsiveness;
};

struct comparison {
    struct request request;
    struct running_node running;
    struct machine machine; /* the nodes' */
    char cpu_model[128];    /* this and the kernel are empty for a running node */
    char kernel[80];
    char *command_line;
    struct run *runs;
    size_t run_count;
};

/* What set a run's pace: its busiest thread, or what kept that thread from working all the time. */
enum limit { LIMIT_THREAD, LIMIT_CLIENT, LIMIT_CPUS, LIMIT_WAITS };

struct bottleneck {
    enum limit limit;
    size_t thread;         /* the busiest */
    enum block_type stage; /* its heaviest */
    double work_share;
};

void comparison_free(struct comparison *comparison);
size_t comparison_most_repeats(const struct comparison *comparison);
/* For the automatic layout: another run that has the very same threads, or NULL. */
const struct run *comparison_twin_of(const struct comparison *comparison, const struct run *run);

const char *figure_key(enum figure figure);
const char *activity_name(enum activity activity);
const char *limit_name(enum limit limit);

static inline bool request_has_five_phases(const struct request *request)
{
    return request->load.workload == LOAD_FLEXASYNCH && request->load.step == LOAD_STEP_ALL;
}

static inline bool request_is_remote(const struct request *request)
{
    return request->target.host;
}

static inline size_t run_repeats(const struct run *run)
{
    return run->figures[FIGURE_OPS_PER_SEC].count;
}

static inline double run_median(const struct run *run, enum figure figure)
{
    return series_median(&run->figures[figure]);
}

static inline size_t run_thread_count(const struct run *run)
{
    return run->config.layout.thread_count;
}

/* Medians, scaled so that they add up to 1. */
void run_thread_shares(const struct run *run, size_t thread, double shares[ACTIVITY_COUNT]);

/* The busiest thread of a type, or of all for BLOCK_TYPE_COUNT. There must be one. */
size_t run_busiest_thread(const struct run *run, enum block_type type);
size_t run_threads_of_type(const struct run *run, enum block_type type);

struct bottleneck run_bottleneck(const struct run *run);

/* Work for each operation that belongs to no stage: the scheduler, polling and housekeeping. */
double run_other_ns(const struct run *run);

/* The probe with the lowest p99 among those of a search; NULL if there was none. */
const struct probe *run_lowest_p99_probe(const struct run *run);

/* In most trials, the client and not the node set the pace. */
bool run_is_client_bound(const struct run *run);

void run_free(struct run *run);
