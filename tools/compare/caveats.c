#include "compare/caveats.h"

#include "compare/phrase.h"

#include <stdlib.h>

#define NOISY_SPREAD 0.20
#define DISTURBED_RUN_DELAY 0.05

enum { RIVALS_NAMED_MAX = 4 };

static const char *remedy_for_doubt(const struct verdict *verdict, const struct comparison *comparison)
{
    if (verdict->is_dead_heat)
        return "They are within 3% of each other, so more repeats won't help: any of them will do for this "
               "load.";
    if (run_repeats(verdict->best) < DEFAULT_REPEATS)
        return "So few repeats say little about the noise: leave out --repeat, and it adds as many as may "
               "help.";
    if (run_is_client_bound(verdict->best))
        return "The client set the pace, so give it more CPUs, or a machine of its own with --host.";
    if (!comparison->request.adds_repeats && run_repeats(verdict->best) < VERDICT_REPEATS_MAX)
        return "Raise --repeat, or leave it out, so that it adds as many as may help.";
    return "Measure for longer, as with --seconds 2, or quiet the machine: `baton doctor` names what "
           "disturbs it.";
}

static void note_doubt(struct verdict *verdict, const struct comparison *comparison)
{
    struct phrase phrase;
    FILE *names = phrase_open(&phrase);
    size_t count = 0, repeats = run_repeats(verdict->best);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if (verdict_is_unseparated(verdict, comparison, run) && count++ < RIVALS_NAMED_MAX)
            fprintf(names, "%s%s", count > 1 ? ", " : "", run->label);
    if (count > RIVALS_NAMED_MAX)
        fprintf(names, " and %zu more", count - RIVALS_NAMED_MAX);
    char *rivals = phrase_close(&phrase);
    notices_add(&verdict->caveats,
                "The result is inconclusive: %zu repeat%s could not separate %s from %s. %s", repeats,
                print_plural(repeats), verdict->best->label, rivals, remedy_for_doubt(verdict, comparison));
    free(rivals);
}

static void note_errors(struct verdict *verdict, const struct comparison *comparison)
{
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if (run->errors)
            notices_add(&verdict->caveats, "%s is ruled out by %llu error%s, first in %s", run->label,
                        (unsigned long long)run->errors, print_plural(run->errors), run->first_error.message);
}

/* A connection stays with one recv and one tc. */
static unsigned connections_needed(const struct run *run)
{
    return (unsigned)MAX(run_threads_of_type(run, BLOCK_RECV), run_threads_of_type(run, BLOCK_TC));
}

static void note_idle_threads(struct verdict *verdict, const struct comparison *comparison)
{
    unsigned connections = comparison->request.load.connections;
    const struct run *widest = comparison->runs;
    size_t count = 0;
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        count += connections_needed(run) > connections;
        widest = connections_needed(run) > connections_needed(widest) ? run : widest;
    }
    if (count)
        notices_add(
            &verdict->caveats,
            "Too few connections left threads idle in %s%s: the load had %u, and each uses one recv and one "
            "tc thread. If your clients have more, use -t %u -con %u or above.",
            widest->label, count > 1 ? " and others" : "", connections, connections_needed(widest),
            connections_needed(widest));
}

static bool only_reads(const struct load_options *load)
{
    return load->workload == LOAD_FLEXASYNCH
               ? load->step != LOAD_STEP_UPDATE
               : load->workload == LOAD_SCAN || load->workload == LOAD_LOOKUP ||
                     (load->workload == LOAD_MIXED && load->read_percent == 100);
}

static void note_durability(struct verdict *verdict, const struct comparison *comparison)
{
    const struct request *request = &comparison->request;
    const char *writing_load = only_reads(&request->load) ? " --workload mixed" : "";
    if (verdict->recommended->config.settings.durability != DURABILITY_NONE) {
        if (*writing_load)
            notices_add(
                &verdict->caveats,
                "The ranking is by reads, which durability hardly changes. To rank by a load that also "
                "waits for the disk, add%s.",
                writing_load);
    } else if (request_is_remote(request)) {
        notices_add(&verdict->caveats,
                    "The node has Durability=none. With durability, writes would wait for its disk, "
                    "and one more thread would want a CPU; reads would hardly change.");
    } else {
        notices_add(
            &verdict->caveats,
            "This was measured without durability, which a node has by default. With it, writes wait for the "
            "disk, which then sets their latency, and one more thread wants a CPU; reads hardly change. To "
            "measure that, add%s --set Durability=commit --set DataDir=DIR.",
            writing_load);
    }
}

static void note_automatic(struct verdict *verdict, const struct comparison *comparison)
{
    const struct run *run = comparison->runs;
    while (!run->is_automatic)
        if (++run == comparison->runs + comparison->run_count)
            return;
    struct layout whole;
    struct failure failure;
    struct settings settings = run->config.settings;
    if (!config_origin(&run->config, settings_find("PartitionsPerNode")))
        settings.partitions_per_node = 0;
    if (!layout_plan(&whole, run->layout, &settings, &comparison->machine, &failure))
        return;
    if (whole.thread_count != run_thread_count(run))
        notices_add(
            &verdict->caveats,
            "The client took CPUs from the nodes. With all %u, automatic has %zu threads, not %zu. To "
            "measure that, run the load on another machine, with --host.",
            comparison->machine.usable_cpus, whole.thread_count, run_thread_count(run));
    layout_free(&whole);
}

/* A layout that had CPUs of its own should never wait for one. */
static void note_disturbance(struct verdict *verdict, const struct comparison *comparison)
{
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        double shares[ACTIVITY_COUNT];
        size_t thread = run_bottleneck(run).thread;
        const struct thread_plan *plan = &run->config.layout.threads[thread];
        run_thread_shares(run, thread, shares);
        if (run->is_oversubscribed || plan->shares_cpu || shares[ACTIVITY_RUN_DELAY] < DISTURBED_RUN_DELAY)
            continue;
        notices_add(&verdict->caveats,
                    "Something else was using the CPUs: the thread %s of layout %s waited for one %s of the "
                    "time. `baton doctor` can name it.",
                    plan->name, run->label, phrase_percent(shares[ACTIVITY_RUN_DELAY]).text);
        return;
    }
}

static void note_limits_of_machine(struct verdict *verdict, const struct comparison *comparison)
{
    size_t oversubscribed = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        oversubscribed += comparison->runs[i].is_oversubscribed;
    if (oversubscribed)
        notices_add(&verdict->caveats,
                    "%zu of %zu layouts had more threads%s than the machine's %u CPU%s. Their "
                    "figures show the cost of sharing CPUs, not what they do with a CPU for each thread.",
                    oversubscribed, comparison->run_count,
                    request_is_remote(&comparison->request) ? "" : ", with the client's,",
                    comparison->machine.usable_cpus, print_plural(comparison->machine.usable_cpus));
    if (comparison->machine.has_cpu_quota)
        notices_add(&verdict->caveats, "A cgroup quota of %.3g CPUs applies: throttling can add to latency.",
                    comparison->machine.cpu_quota);
}

static void note_limits_of_result(struct verdict *verdict, const struct comparison *comparison)
{
    const struct run *chosen = verdict->recommended;
    double spread = series_spread(&chosen->figures[verdict_figure(verdict)]);
    if (comparison->request.load.rate > 0 && verdict->goal != GOAL_LATENCY)
        notices_add(&verdict->caveats, "No layout kept up with %s ops/s, so they are ranked by throughput.",
                    quantity_count(comparison->request.load.rate).text);
    if (run_is_client_bound(chosen))
        notices_add(&verdict->caveats, "The client was the bottleneck for %s, which may be able to do more.",
                    chosen->label);
    if (verdict->is_conclusive && run_repeats(chosen) == 1)
        notices_add(&verdict->caveats, "One repeat says nothing about the noise: use --repeat 3 or more.");
    else if (verdict->is_conclusive && spread > NOISY_SPREAD)
        notices_add(&verdict->caveats, "The repeats of %s spread over %.0f%%: raise --repeat or --seconds.",
                    chosen->label, spread * 100);
    if ((chosen->is_file && !request_is_remote(&comparison->request)) ||
        comparison->request.assignments.count)
        notices_add(&verdict->caveats, "This was measured with the other settings %s, so keep those too.",
                    chosen->is_file ? "of that layout's file" : "that --set gave");
}

static void note_tatp(struct verdict *verdict, const struct comparison *comparison)
{
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if (run->stray_tatp_kind) {
            notices_add(&verdict->caveats,
                        "In %s, the share of %s that succeeded was far from what TATP expects. "
                        "baton bench --workload tatp shows the shares.",
                        run->label, run->stray_tatp_kind);
            break;
        }
    if (verdict->recommended && verdict->recommended->qualified_per_sec.count)
        notices_add(&verdict->caveats,
                    "An operation is a TATP transaction, whether or not it finds its row. Counting only "
                    "those that do, %s has a qualified throughput of %.0f a second.",
                    verdict->recommended->label, series_median(&verdict->recommended->qualified_per_sec));
}

void caveats_note(struct verdict *verdict, const struct comparison *comparison)
{
    if (!verdict->is_conclusive)
        note_doubt(verdict, comparison);
    note_errors(verdict, comparison);
    note_tatp(verdict, comparison);
    note_idle_threads(verdict, comparison);
    if (verdict->recommended)
        note_limits_of_result(verdict, comparison);
    note_disturbance(verdict, comparison);
    note_limits_of_machine(verdict, comparison);
    if (!request_is_remote(&comparison->request) && !comparison->request.cpu_budget)
        note_automatic(verdict, comparison);
    if (verdict->recommended)
        note_durability(verdict, comparison);
}
