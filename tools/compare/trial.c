#include "compare/trial.h"

#include "base/memory.h"
#include "compare/phrase.h"
#include "compare/rate_search.h"
#include "compare/record.h"
#include "compare/verdict.h"

#include <baton/baton.h>
#include <math.h>

enum { STATS_TIMEOUT_MS = 60000 };

struct trial {
    const struct request *request;
    struct run *run;
    struct trial_turn turn;
    struct failure *failure;
    struct load_options options;
    baton_options target;
    baton_connection *observer;
    bool lost_observer;

    const char *announced; /* a warm-up is not, and is reported only for its errors */
    bool is_probing;       /* the phases that run now are not the load's own */
    /* Of a phase that runs several times, the last counts. */
    struct phase_result phases[PHASES_MAX];
    size_t phase_count;
    struct phase_result measured;
    json_t *stats_before, *stats_after;
};

static void read_stats(struct trial *trial, json_t **stats)
{
    json_decref(*stats);
    *stats = NULL;
    if (baton_await(trial->observer, baton_stats(trial->observer, NULL, NULL)) == BATON_OK)
        *stats = json_loads(baton_last_result(trial->observer)->data, 0, NULL);
    trial->lost_observer |= !*stats;
}

static bool is_measured(const struct trial *trial, const char *phase)
{
    return !trial->is_probing && strcmp(phase, load_measured_phase(&trial->options)) == 0;
}

static void before_phase(void *context, const char *name)
{
    struct trial *trial = context;
    trial->announced = name;
    if (is_measured(trial, name))
        read_stats(trial, &trial->stats_before);
}

static void after_phase(void *context, const struct phase_result *result)
{
    struct trial *trial = context;
    if (is_measured(trial, result->name)) {
        read_stats(trial, &trial->stats_after);
        trial->measured = *result;
    }
    record_errors(trial->run, result);
    if (trial->is_probing || result->name != trial->announced)
        return;
    size_t slot = 0;
    while (slot < trial->phase_count && strcmp(trial->phases[slot].name, result->name) != 0)
        slot++;
    require(slot < PHASES_MAX);
    trial->phases[slot] = *result;
    trial->phase_count = MAX(trial->phase_count, slot + 1);
}

static void show_progress(void *context, const char *name, double done, double ops_per_sec)
{
    (void)done;
    const struct trial *trial = context;
    char label[32];
    char detail[96];
    if (trial->turn.repeat < trial->request->repeats)
        snprintf(label, sizeof label, "repeat %u/%u", trial->turn.repeat + 1, trial->request->repeats);
    else
        snprintf(label, sizeof label, "close race, repeat %u", trial->turn.repeat + 1);
    snprintf(detail, sizeof detail, "%s, %s%s: %s ops/s", trial->run->label,
             trial->is_probing ? "paced " : "", name, phrase_rate(ops_per_sec).text);
    progress_draw(trial->turn.progress, label, trial->turn.done, detail);
}

static bool is_cancelled(void *context)
{
    const struct trial *trial = context;
    return trial->turn.interruption && interruption_has_come(trial->turn.interruption);
}

static struct load *open_load(struct trial *trial)
{
    struct load_hooks hooks = {.before_phase = before_phase,
                               .after_phase = after_phase,
                               .progress = show_progress,
                               .cancelled = is_cancelled,
                               .context = trial};
    return load_open(&trial->options, &trial->target, &hooks, trial->failure);
}

/* A node that is about to be thrown away keeps the rows. */
static bool close_load(struct trial *trial, struct load *load, bool ran)
{
    if (request_is_remote(trial->request))
        ran = load_finish(load, ran, trial->failure);
    load_close(load);
    return ran;
}

static bool probe(struct trial *trial, struct load *load, double rate, struct phase_result *result)
{
    return load_measure(load, rate, trial->request->probe_seconds, result, trial->failure);
}

static bool trace_curve(struct trial *trial, struct load *load, double peak)
{
    for (size_t i = 0; i < CURVE_POINTS; i++) {
        struct curve_point *point = &trial->run->curve[i];
        double offered = ceil(fmax(peak * CURVE_STEPS[i].share_of_peak, 1));
        struct phase_result result;
        if (!probe(trial, load, offered, &result))
            return false;
        series_add(&point->offered, offered);
        series_add(&point->ops_per_sec, result.ops_per_sec);
        series_add(&point->p50_us, result.p50_us);
        series_add(&point->p99_us, result.p99_us);
    }
    return true;
}

static bool search_rate(struct trial *trial, struct load *load, double peak)
{
    struct run *run = trial->run;
    struct probe highest = {.p99_us = NAN};
    for (struct rate_search search = rate_search_start(peak); search.rate > 0;) {
        struct phase_result result;
        if (!probe(trial, load, search.rate, &result))
            return false;
        bool met = result.errors == 0 && result.p99_us <= trial->request->p99_target_us &&
                   verdict_keeps_up(result.ops_per_sec, search.rate);
        struct probe step = {trial->turn.repeat, search.rate, result.ops_per_sec, result.p99_us, met};
        run->probes = memory_need_resize(run->probes, (run->probe_count + 1) * sizeof *run->probes);
        run->probes[run->probe_count++] = step;
        if (met)
            highest = step;
        rate_search_report(&search, met);
    }
    series_add(&run->figures[FIGURE_TARGET_RATE], highest.ops_per_sec);
    series_add(&run->figures[FIGURE_TARGET_P99_US], highest.p99_us);
    return true;
}

static bool wants_probes(const struct request *request)
{
    return request->wants_curve || request->p99_target_us > 0;
}

/* On rows that are there already. */
static bool run_probes(struct trial *trial, struct load *load)
{
    trial->is_probing = true;
    struct phase_result saturated = trial->measured;
    if (trial->options.rate > 0 && !probe(trial, load, 0, &saturated))
        return false;
    if (trial->request->wants_curve && !trace_curve(trial, load, saturated.ops_per_sec))
        return false;
    return trial->request->p99_target_us == 0 || search_rate(trial, load, saturated.ops_per_sec);
}

/* flexAsynch's five phases end with an empty table, so the probes need a load of their own. */
static bool run_five_phases(struct trial *trial)
{
    struct load *load = open_load(trial);
    bool ran = load && load_run(load, trial->failure);
    load_close(load);
    if (!ran || !wants_probes(trial->request))
        return ran;

    trial->is_probing = true;
    load = open_load(trial);
    return load && close_load(trial, load, load_prepare(load, trial->failure) && run_probes(trial, load));
}

static bool run_one_phase(struct trial *trial)
{
    struct load *load = open_load(trial);
    if (!load)
        return false;
    struct phase_result result;
    bool ran = load_prepare(load, trial->failure) &&
               load_measure(load, trial->options.rate, trial->options.seconds, &result, trial->failure) &&
               (!wants_probes(trial->request) || run_probes(trial, load));
    return close_load(trial, load, ran);
}

static bool was_reshaped(const struct trial *trial)
{
    const char *thread_config = json_string_value(json_object_get(trial->stats_after, "thread_config"));
    return !thread_config || strcmp(thread_config, trial->run->config.layout.thread_config) != 0 ||
           !json_equal(json_object_get(trial->stats_before, "reshapes"),
                       json_object_get(trial->stats_after, "reshapes"));
}

static bool load_node(struct trial *trial)
{
    baton_options target = trial->target;
    target.timeout_ms = request_is_remote(trial->request) ? (int)ceil(trial->options.timeout_seconds * 1000)
                                                          : STATS_TIMEOUT_MS;
    if (baton_connect_with(&trial->observer, &target) != BATON_OK)
        return failure_set(trial->failure, "%s", baton_error(trial->observer));
    if (!(request_has_five_phases(trial->request) ? run_five_phases(trial) : run_one_phase(trial)))
        return false;
    if (trial->lost_observer)
        return failure_set(trial->failure, "can't read the node's statistics: %s",
                           baton_error(trial->observer));
    if (!trial->measured.name)
        return failure_set(trial->failure, "the load ended before its measured phase: %s",
                           trial->run->first_error.message);
    if (request_is_remote(trial->request) && was_reshaped(trial))
        return failure_set(trial->failure, "someone else reshaped the node meanwhile");

    for (size_t i = 0; i < trial->phase_count; i++)
        record_phase(trial->run, &trial->phases[i]);
    record_measured_phase(trial->run, &trial->measured, trial->stats_before, trial->stats_after);
    return true;
}

bool trial_run(const struct request *request, struct run *run, baton_options target, struct trial_turn turn,
               struct failure *failure)
{
    struct trial trial = {.request = request,
                          .run = run,
                          .turn = turn,
                          .failure = failure,
                          .options = request->load,
                          .target = target};
    trial.options.cpus = run->client_cpus;
    bool ran = load_node(&trial);
    baton_close(trial.observer);
    json_decref(trial.stats_before);
    json_decref(trial.stats_after);
    return ran;
}
