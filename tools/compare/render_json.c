#include "compare/render.h"

#include "base/json_build.h"
#include "bench/load.h"
#include "machine/machine_json.h"

#include <math.h>
#include <stdlib.h>

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/* null for what is not available. */
static json_t *number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_of_text(text) : json_null();
}

static json_t *median(const struct series *series)
{
    return number(series_median(series));
}

static json_t *phases_json(const struct run *run)
{
    json_t *list = json_array();
    for (const struct phase_figures *phase = run->phases; phase < run->phases + run->phase_count; phase++) {
        json_t *json =
            json_pack("{s:s, s:I}", "name", phase->name, "ops", (json_int_t)series_median(&phase->ops));
        set(json, "ops_per_sec", median(&phase->ops_per_sec));
        set(json, "errors", json_integer((json_int_t)phase->errors));
        set(json, "p50_us", median(&phase->p50_us));
        set(json, "p99_us", median(&phase->p99_us));
        set(json, "p999_us", median(&phase->p999_us));
        set(json, "max_us", median(&phase->max_us));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *thread_json(const struct run *run, size_t index)
{
    const struct thread_plan *plan = &run->config.layout.threads[index];
    json_t *blocks = json_array();
    for (enum block_type type = 0; type < BLOCK_TYPE_COUNT; type++)
        if (thread_plan_runs(plan, type))
            json_array_append_new(blocks, json_string(block_type_name(type)));
    json_t *json = json_pack("{s:s, s:s, s:o, s:o}", "name", plan->name, "type", block_type_name(plan->type),
                             "cpus", cpus_to_json(&plan->cpus), "blocks", blocks);

    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, index, shares);
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        set(json, activity_name(activity), number(shares[activity]));
    set(json, "busy_ns_per_op", median(&run->threads[index].busy_ns));
    set(json, "signals_per_flush", median(&run->threads[index].signals_per_flush));
    return json;
}

static void add_breakdown(json_t *json, const struct run *run)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < run_thread_count(run); i++)
        json_array_append_new(threads, thread_json(run, i));
    set(json, "time_by_thread", threads);

    json_t *stages = json_array();
    for (enum block_type type = 0; (int)type < STAGE_COUNT; type++)
        if (run->stages[type].busy_ns.count)
            json_array_append_new(stages, json_pack("{s:s, s:o, s:o}", "name", block_type_name(type),
                                                    "busy_ns_per_op", median(&run->stages[type].busy_ns),
                                                    "avg_batch", median(&run->stages[type].batch)));
    set(json, "stages", stages);

    struct bottleneck bottleneck = run_bottleneck(run);
    set(json, "bottleneck",
        json_pack("{s:s, s:s, s:s, s:o}", "limit", limit_name(bottleneck.limit), "stage",
                  block_type_name(bottleneck.stage), "thread",
                  run->config.layout.threads[bottleneck.thread].name, "work", number(bottleneck.work_share)));
    set(json, "client_bottleneck", json_boolean(run_is_client_bound(run)));
}

static void add_paced_results(json_t *json, const struct run *run)
{
    json_t *curve = json_array();
    for (const struct curve_point *point = run->curve; point < run->curve + CURVE_POINTS; point++)
        if (point->offered.count)
            json_array_append_new(curve, json_pack("{s:o, s:o, s:o, s:o}", "offered_ops_per_sec",
                                                   median(&point->offered), "ops_per_sec",
                                                   median(&point->ops_per_sec), "p50_us",
                                                   median(&point->p50_us), "p99_us", median(&point->p99_us)));
    set(json, "curve", curve);

    json_t *probes = json_array();
    for (size_t i = 0; i < run->probe_count; i++) {
        const struct probe *probe = &run->probes[i];
        json_array_append_new(probes, json_pack("{s:i, s:f, s:o, s:o, s:b}", "repeat", probe->repeat + 1,
                                                "offered_ops_per_sec", probe->offered, "ops_per_sec",
                                                number(probe->ops_per_sec), "p99_us", number(probe->p99_us),
                                                "met", probe->met));
    }
    set(json, "probes", probes);
}

static json_t *spread_json(const struct series *series)
{
    json_t *repeats = json_array();
    for (size_t i = 0; i < series->count; i++)
        json_array_append_new(repeats, json_real(series->values[i]));
    struct range range = series_range(series);
    return json_pack("{s:o, s:o, s:o, s:o}", "low", number(range.low), "high", number(range.high), "relative",
                     number(series_spread(series)), "repeats", repeats);
}

static json_t *planned_run_json(const struct run *run)
{
    json_t *json = json_object();
    set(json, "layout", json_of_text(run->layout));
    set(json, "label", json_string(run->label));
    set(json, "thread_config", json_of_text(run->config.layout.thread_config));
    set(json, "generated", json_boolean(run->is_generated));
    set(json, "responsiveness", json_integer(run->config.settings.responsiveness));
    set(json, "threads", json_integer((json_int_t)run_thread_count(run)));
    set(json, "oversubscribed", json_boolean(run->is_oversubscribed));
    set(json, "node_cpus", cpus_to_json(&run->config.machine.cpus));
    set(json, "client_cpus", cpus_to_json(&run->client_cpus));
    set(json, "client_threads", json_integer(run->client_threads));
    return json;
}

static json_t *best_p99_json(const struct run *run)
{
    return run && run_lowest_p99_probe(run) ? number(run_lowest_p99_probe(run)->p99_us) : json_null();
}

static json_t *run_json(const struct comparison *comparison, const struct verdict *verdict,
                        const struct run *run)
{
    json_t *json = planned_run_json(run);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        set(json, figure_key(figure), median(&run->figures[figure]));
    set(json, "errors", json_integer((json_int_t)run->errors));
    if (run->qualified_per_sec.count)
        set(json, "qualified_per_sec", json_real(series_median(&run->qualified_per_sec)));
    set(json, "spread", spread_json(&run->figures[verdict_figure(verdict)]));
    set(json, "tie", json_boolean(verdict_is_tie(verdict, comparison, run)));
    const struct run *twin = comparison_twin_of(comparison, run);
    set(json, "same_as", twin ? json_of_text(twin->layout) : json_null());
    set(json, "best_p99_us", best_p99_json(run));
    set(json, "phases", phases_json(run));
    add_breakdown(json, run);
    add_paced_results(json, run);
    return json;
}

static json_t *setting_json(const struct comparison *comparison)
{
    const struct request *request = &comparison->request;
    const struct machine *machine = &comparison->machine;
    json_t *json = json_object();
    set(json, "machine",
        json_pack("{s:i, s:o, s:o, s:o, s:I, s:o}", "cpus", machine->usable_cpus, "cpu_list",
                  cpus_to_json(&machine->cpus), "cpu_quota",
                  number(machine->has_cpu_quota ? machine->cpu_quota : NAN), "cpu_model",
                  text_or_null(comparison->cpu_model), "memory", (json_int_t)machine->memory_bytes, "kernel",
                  text_or_null(comparison->kernel)));
    set(json, "host", text_or_null(request->target.host));
    set(json, "port", request_is_remote(request) ? json_integer(request->target.port) : json_null());
    set(json, "version", json_string(BATON_VERSION));
    set(json, "command", json_of_text(comparison->command_line));
    set(json, "load", load_options_json(&request->load));
    set(json, "measured_phase", json_string(load_measured_phase(&request->load)));
    set(json, "repeats",
        json_integer((json_int_t)MAX(request->repeats, comparison_most_repeats(comparison))));
    set(json, "p99_target_us", number(request->p99_target_us > 0 ? request->p99_target_us : NAN));
    return json;
}

json_t *render_json_plan(const struct comparison *comparison)
{
    json_t *json = setting_json(comparison);
    json_t *runs = json_array();
    for (size_t i = 0; i < comparison->run_count; i++)
        json_array_append_new(runs, planned_run_json(&comparison->runs[i]));
    set(json, "runs", runs);
    return json;
}

static json_t *recommendation_json(const struct comparison *comparison, const struct verdict *verdict)
{
    const struct run *chosen = verdict->recommended;
    json_t *caveats = json_array();
    for (size_t i = 0; i < verdict->caveats.count; i++)
        json_array_append_new(caveats, json_of_text(verdict->caveats.lines[i]));
    json_t *json = json_object();
    set(json, "run", chosen ? json_integer(chosen - comparison->runs) : json_null());
    set(json, "ranked_by", json_string(figure_key(verdict_figure(verdict))));
    set(json, "reason", json_of_text(verdict->reason));
    set(json, "paste", chosen ? json_of_text(verdict->paste) : json_null());
    set(json, "best_p99_us", best_p99_json(verdict_lowest_p99_run(comparison)));
    set(json, "caveats", caveats);
    return json;
}

json_t *render_json(const struct comparison *comparison, const struct verdict *verdict)
{
    json_t *json = setting_json(comparison);
    json_t *runs = json_array();
    for (size_t i = 0; i < comparison->run_count; i++)
        json_array_append_new(runs, run_json(comparison, verdict, &comparison->runs[i]));
    set(json, "runs", runs);
    set(json, "recommended", verdict->recommended ? json_of_text(verdict->recommended->layout) : json_null());
    set(json, "conclusive", json_boolean(verdict->is_conclusive));
    set(json, "recommendation", recommendation_json(comparison, verdict));
    return json;
}
