#include "compare/record.h"

#include "common/report.h"

#include <math.h>

struct stage_totals {
    double busy_ns, signals, batches;
    bool is_present;
};

void record_phase(struct run *run, const struct phase_result *result)
{
    struct phase_figures *phase = run->phases;
    while (phase < run->phases + run->phase_count && strcmp(phase->name, result->name) != 0)
        phase++;
    if (phase == run->phases + run->phase_count) {
        require(run->phase_count++ < PHASES_MAX);
        phase->name = result->name;
    }
    series_add(&phase->ops, (double)result->ops);
    series_add(&phase->ops_per_sec, result->ops_per_sec);
    series_add(&phase->p50_us, result->p50_us);
    series_add(&phase->p99_us, result->p99_us);
    series_add(&phase->p999_us, result->p999_us);
    series_add(&phase->max_us, result->max_us);
    phase->errors += result->errors;
    if (result->tatp.is_present)
        series_add(&run->qualified_per_sec, result->tatp.qualified_per_sec);
    for (size_t i = 0; i < TATP_KINDS; i++)
        if (result->tatp.kinds[i].is_far_from_expected)
            run->stray_tatp_kind = TATP_RULES[i].name;
}

void record_errors(struct run *run, const struct phase_result *result)
{
    if (result->errors && !run->errors)
        failure_set(&run->first_error, "%s: %s", result->name, result->first_error);
    run->errors += result->errors;
    run->wrong_values += result->wrong_values;
}

/* NAN if the node has no such counter. */
static double growth(struct report_span span, const char *counter)
{
    struct report_span values = report_member(span, counter);
    return json_is_number(values.before) && json_is_number(values.after) ? report_growth(span, counter) : NAN;
}

/* The node lists its threads in the order of its layout. */
static struct report_span thread_of(struct report_span node, size_t thread)
{
    return report_item(node, "threads", thread);
}

static double growth_of_all_threads(struct report_span node, const struct run *run, const char *counter)
{
    double total = 0;
    for (size_t i = 0; i < run_thread_count(run); i++)
        total += growth(thread_of(node, i), counter);
    return total;
}

static void record_activities(struct thread_figures *figures, struct report_span thread, double elapsed_ns)
{
    double work = growth(thread, "busy_ns") / elapsed_ns;
    double spin = growth(thread, "spin_ns") / elapsed_ns;
    double run_delay = fmax(growth(thread, "run_delay_ns") / elapsed_ns, 0);
    series_add(&figures->shares[ACTIVITY_WORK], work);
    series_add(&figures->shares[ACTIVITY_SPIN], spin);
    series_add(&figures->shares[ACTIVITY_RUN_DELAY], run_delay);
    series_add(&figures->shares[ACTIVITY_SLEEP], fmax(1 - work - spin - run_delay, 0));
}

static struct report_span block_of(struct report_span thread, enum block_type stage)
{
    for (size_t i = 0;; i++) {
        struct report_span block = report_item(thread, "blocks", i);
        const char *type = json_string_value(json_object_get(block.after, "type"));
        if (!type || strcmp(type, block_type_name(stage)) == 0)
            return block;
    }
}

/* Of the blocks that never leave their thread. */
static double resident_blocks_ns(struct report_span thread)
{
    double total = 0;
    for (enum block_type stage = 0; stage < BLOCK_SEND; stage++)
        total += fmax(growth(block_of(thread, stage), "busy_ns"), 0);
    return total;
}

/* Any thread that may send runs the send blocks. Their time is divided by this weight: the work that a
 * thread's own blocks leave unexplained. */
static double sending_weight(const struct run *run, struct report_span node, size_t index)
{
    struct report_span thread = thread_of(node, index);
    if (run->config.layout.threads[index].nosend)
        return 0;
    return fmax(growth(thread, "busy_ns") - resident_blocks_ns(thread), 1);
}

static double send_ns_for_unit_of_weight(const struct run *run, struct report_span node)
{
    double send_ns = 0;
    double weight = 0;
    for (size_t i = 0; i < run_thread_count(run); i++) {
        send_ns += fmax(growth(block_of(thread_of(node, i), BLOCK_SEND), "busy_ns"), 0);
        weight += sending_weight(run, node, i);
    }
    return send_ns / weight;
}

static void record_blocks(struct thread_figures *figures, struct report_span thread, double send_ns,
                          double ops, struct stage_totals totals[STAGE_COUNT])
{
    /* A block's time is an estimate from samples, and its thread's is exact: the parts can't exceed it. */
    double scale = fmin(growth(thread, "busy_ns") / (resident_blocks_ns(thread) + send_ns), 1);
    for (enum block_type stage = 0; (int)stage < STAGE_COUNT; stage++) {
        struct report_span block = block_of(thread, stage);
        double busy_ns = fmax(stage == BLOCK_SEND ? send_ns : growth(block, "busy_ns"), 0) * scale;
        series_add(&figures->stage_ns[stage], busy_ns / ops);
        totals[stage].busy_ns += busy_ns;
        if (block.after) {
            totals[stage].signals += growth(block, "signals");
            totals[stage].batches += growth(block, "batches");
            totals[stage].is_present = true;
        }
    }
}

static void record_stages(struct run *run, const struct stage_totals totals[STAGE_COUNT], double ops)
{
    double signals = 0;
    double batches = 0;
    for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
        if (!totals[stage].is_present)
            continue;
        series_add(&run->stages[stage].busy_ns, totals[stage].busy_ns / ops);
        series_add(&run->stages[stage].batch, totals[stage].signals / totals[stage].batches);
        /* Only between recv and send does a signal stand for one request. */
        if (stage != BLOCK_RECV && stage != BLOCK_SEND) {
            signals += totals[stage].signals;
            batches += totals[stage].batches;
        }
    }
    series_add(&run->figures[FIGURE_BATCH], signals / batches);
}

static void record_threads(struct run *run, struct report_span node, double ops, double elapsed_ns)
{
    struct stage_totals totals[STAGE_COUNT] = {0};
    double send_ns = send_ns_for_unit_of_weight(run, node);
    double busiest_ns = 0;
    for (size_t i = 0; i < run_thread_count(run); i++) {
        struct report_span thread = thread_of(node, i);
        struct thread_figures *figures = &run->threads[i];
        record_activities(figures, thread, elapsed_ns);
        record_blocks(figures, thread, send_ns * sending_weight(run, node, i), ops, totals);
        series_add(&figures->busy_ns, growth(thread, "busy_ns") / ops);
        series_add(&figures->signals_per_flush, growth(thread, "signals") / growth(thread, "flushes"));
        busiest_ns = fmax(busiest_ns, growth(thread, "busy_ns"));
    }
    record_stages(run, totals, ops);
    /* A thread can't work for longer than the phase lasted, so the bound is never below the measurement. */
    series_add(&run->figures[FIGURE_PROJECTED], ops / fmin(busiest_ns, elapsed_ns) * 1e9);
}

void record_measured_phase(struct run *run, const struct phase_result *result, const json_t *before,
                           const json_t *after)
{
    static const struct {
        enum figure figure;
        const char *counter;
    } COSTS[] = {
        {FIGURE_BUSY_NS, "busy_ns"},
        {FIGURE_CPU_NS, "cpu_ns"},
        {FIGURE_SYSCALLS, "syscalls"},
        {FIGURE_WAKEUPS, "wakeups"},
        {FIGURE_CONTEXT_SWITCHES, "context_switches"},
        {FIGURE_PAGE_FAULTS, "page_faults"},
        {FIGURE_CACHE_MISSES, "cache_misses"},
    };
    struct report_span node = {before, after};
    double ops = (double)result->ops;

    series_add(&run->figures[FIGURE_OPS_PER_SEC], result->ops_per_sec);
    series_add(&run->figures[FIGURE_P50_US], result->p50_us);
    series_add(&run->figures[FIGURE_P99_US], result->p99_us);
    series_add(&run->figures[FIGURE_P999_US], result->p999_us);
    series_add(&run->figures[FIGURE_CLIENT_BUSY], result->client_busy);
    run->client_bound_trials += phase_result_is_client_bound(result);

    for (size_t i = 0; i < COUNT_OF(COSTS); i++)
        series_add(&run->figures[COSTS[i].figure], growth_of_all_threads(node, run, COSTS[i].counter) / ops);
    series_add(&run->figures[FIGURE_IPC],
               growth_of_all_threads(node, run, "instructions") / growth_of_all_threads(node, run, "cycles"));
    record_threads(run, node, ops, result->seconds * 1e9);
}
