#include "compare/comparison.h"

#include <math.h>
#include <stdlib.h>

const struct curve_step CURVE_STEPS[CURVE_POINTS] = {
    {0.1, "10%"}, {0.3, "30%"}, {0.5, "50%"}, {0.7, "70%"}, {0.9, "90%"},
};

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->run_count; i++)
        run_free(&comparison->runs[i]);
    free(comparison->runs);
    free(comparison->command_line);
    free(comparison->request.assignments.items);
}

size_t comparison_most_repeats(const struct comparison *comparison)
{
    size_t most = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        most = MAX(most, run_repeats(&comparison->runs[i]));
    return most;
}

const struct run *comparison_twin_of(const struct comparison *comparison, const struct run *run)
{
    for (size_t i = 0; run->is_automatic && i < comparison->run_count; i++) {
        const struct run *other = &comparison->runs[i];
        if (!other->is_automatic && !other->is_file && !other->config.layout.max_batch_size &&
            other->config.settings.responsiveness == run->config.settings.responsiveness &&
            strcmp(other->config.layout.thread_config, run->config.layout.thread_config) == 0)
            return other;
    }
    return NULL;
}

const char *figure_key(enum figure figure)
{
#define FIGURE_KEY(name, key) key,
    static const char *const KEYS[] = {FIGURE_TABLE(FIGURE_KEY)};
#undef FIGURE_KEY
    return KEYS[figure];
}

const char *activity_name(enum activity activity)
{
    static const char *const NAMES[ACTIVITY_COUNT] = {"work", "spin", "run_delay", "sleep"};
    return NAMES[activity];
}

void run_thread_shares(const struct run *run, size_t thread, double shares[ACTIVITY_COUNT])
{
    double total = 0;
    for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
        shares[i] = fmax(series_median(&run->threads[thread].shares[i]), 0);
        total += shares[i];
    }
    for (size_t i = 0; total > 0 && i < ACTIVITY_COUNT; i++)
        shares[i] /= total;
}

static double work_share(const struct run *run, size_t thread)
{
    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, thread, shares);
    return shares[ACTIVITY_WORK];
}

size_t run_busiest_thread(const struct run *run, enum block_type type)
{
    size_t busiest = SIZE_MAX;
    for (size_t i = 0; i < run_thread_count(run); i++) {
        bool counts = type == BLOCK_TYPE_COUNT || run->config.layout.threads[i].type == type;
        if (counts && (busiest == SIZE_MAX || work_share(run, i) > work_share(run, busiest)))
            busiest = i;
    }
    require(busiest != SIZE_MAX);
    return busiest;
}

size_t run_threads_of_type(const struct run *run, enum block_type type)
{
    size_t count = 0;
    for (size_t i = 0; i < run_thread_count(run); i++)
        count += run->config.layout.threads[i].type == type;
    return count;
}

const char *limit_name(enum limit limit)
{
    static const char *const NAMES[] = {
        [LIMIT_THREAD] = "thread", [LIMIT_CLIENT] = "client", [LIMIT_CPUS] = "CPUs", [LIMIT_WAITS] = "waits"};
    return NAMES[limit];
}

static enum limit limit_of(const struct run *run, size_t busiest)
{
    static const double SATURATED_WORK = 0.8;
    static const double CROWDED_RUN_DELAY = 0.1;
    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, busiest, shares);
    if (run_is_client_bound(run))
        return LIMIT_CLIENT;
    if (shares[ACTIVITY_WORK] >= SATURATED_WORK)
        return LIMIT_THREAD;
    return shares[ACTIVITY_RUN_DELAY] >= CROWDED_RUN_DELAY ? LIMIT_CPUS : LIMIT_WAITS;
}

struct bottleneck run_bottleneck(const struct run *run)
{
    size_t thread = run_busiest_thread(run, BLOCK_TYPE_COUNT);
    struct bottleneck bottleneck = {limit_of(run, thread), thread, run->config.layout.threads[thread].type,
                                    work_share(run, thread)};
    double heaviest_ns = 0;
    for (enum block_type stage = 0; (int)stage < STAGE_COUNT; stage++) {
        double ns = series_median(&run->threads[thread].stage_ns[stage]);
        if (ns > heaviest_ns) {
            heaviest_ns = ns;
            bottleneck.stage = stage;
        }
    }
    return bottleneck;
}

double run_other_ns(const struct run *run)
{
    double rest = run_median(run, FIGURE_BUSY_NS);
    for (size_t stage = 0; stage < STAGE_COUNT; stage++)
        rest -= fmax(series_median(&run->stages[stage].busy_ns), 0);
    return fmax(rest, 0);
}

const struct probe *run_lowest_p99_probe(const struct run *run)
{
    const struct probe *lowest = NULL;
    for (const struct probe *probe = run->probes; probe && probe < run->probes + run->probe_count; probe++)
        if (probe->ops_per_sec > 0 && (!lowest || probe->p99_us < lowest->p99_us))
            lowest = probe;
    return lowest;
}

bool run_is_client_bound(const struct run *run)
{
    return 2 * (size_t)run->client_bound_trials > run_repeats(run);
}

void run_free(struct run *run)
{
    config_free(&run->config);
    free(run->layout);
    free(run->threads);
    free(run->probes);
}
