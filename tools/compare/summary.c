#include "compare/summary.h"

#include "base/text.h"
#include "bench/load.h"
#include "compare/phrase.h"

#include <math.h>

/* A layout with more threads than this shows only the busiest of each type. */
enum { THREADS_LISTED_MAX = 8 };

const char *summary_standing(const struct comparison *comparison, const struct verdict *verdict,
                             const struct run *run)
{
    if (run->errors)
        return "errors";
    if (run == verdict->recommended)
        return "recommended";
    if (comparison_twin_of(comparison, run))
        return "same";
    return run == verdict->best || verdict_is_tie(verdict, comparison, run) ? "tie" : "";
}

static struct sheet start_sheet(const char *note)
{
    struct sheet sheet = {.note = note};
    sheet_add_column(&sheet, "layout", COLUMN_TEXT);
    return sheet;
}

static void add_numbers(struct sheet *sheet, const char *const *headings)
{
    for (; *headings; headings++)
        sheet_add_column(sheet, *headings, COLUMN_NUMBER);
}

static struct sheet_row *start_row(struct sheet *sheet, const struct verdict *verdict, const struct run *run)
{
    struct sheet_row *row = sheet_add_row(sheet);
    row->is_recommended = run == verdict->recommended;
    sheet_add_cell(row, "%s", run->label);
    return row;
}

static void add(struct sheet_row *row, struct quantity quantity)
{
    sheet_add_cell(row, "%s", quantity.text);
}

/* The cells from "threads" to the bar. */
static void add_rate(struct sheet_row *row, const struct comparison *comparison, const struct run *run,
                     enum figure figure)
{
    double highest = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        highest = fmax(highest, run_median(&comparison->runs[i], figure));
    double share = run_median(run, figure) / highest;
    sheet_add_cell(row, "%zu%s", run_thread_count(run), run->is_oversubscribed ? "*" : " ");
    add(row, phrase_rate(run_median(run, figure)));
    add(row, phrase_percent(series_spread(&run->figures[figure])));
    sheet_add_bar(row, &share, 1);
}

static void add_rate_columns(struct sheet *sheet)
{
    add_numbers(sheet, (const char *[]){"threads", "ops/s", "spread", NULL});
    sheet_add_column(sheet, "", COLUMN_BAR);
}

static void add_standing(struct sheet_row *row, const struct comparison *comparison,
                         const struct verdict *verdict, const struct run *run)
{
    sheet_add_cell(row, "%s", row->is_recommended ? "pick" : summary_standing(comparison, verdict, run));
}

struct sheet summary_measured(const struct comparison *comparison, const struct verdict *verdict)
{
    const struct request *request = &comparison->request;
    struct sheet sheet = start_sheet(
        "* oversubscribed: too few CPUs to give each thread its own. spread: how far the repeats lie apart; "
        "a tie is within that noise of the best. p50, p99: the time within which 50% and 99% of the requests "
        "were answered. CPU/op: the node's work for one operation. batch: requests handled in one go.");
    size_t most = comparison_most_repeats(comparison);
    if (most > request->repeats)
        sheet_set_title(&sheet,
                        "Measured: the %s phase, median of %u repeats, or of up to %zu in a close race",
                        load_measured_phase(&request->load), request->repeats, most);
    else
        sheet_set_title(&sheet, "Measured: the %s phase, median of %u repeat%s",
                        load_measured_phase(&request->load), request->repeats,
                        print_plural(request->repeats));
    add_rate_columns(&sheet);
    add_numbers(&sheet, (const char *[]){"p50", "p99", "CPU/op", "batch", NULL});
    sheet_add_column(&sheet, "", COLUMN_TEXT);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        add_rate(row, comparison, run, FIGURE_OPS_PER_SEC);
        add(row, phrase_microseconds(run_median(run, FIGURE_P50_US)));
        add(row, phrase_microseconds(run_median(run, FIGURE_P99_US)));
        add(row, phrase_microseconds(run_median(run, FIGURE_BUSY_NS) / 1000));
        add(row, phrase_number(run_median(run, FIGURE_BATCH)));
        if (verdict->goal != GOAL_RATE_AT_TARGET)
            add_standing(row, comparison, verdict, run);
    }
    return sheet;
}

struct sheet summary_target(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet =
        start_sheet("Requests were sent at a steady rate, and timed from when each was due. p99: the time "
                    "within which 99% were answered. A rate of 0 means that none that was tried met the "
                    "target. best p99: the lowest seen at any rate. met in: the repeats that met the target. "
                    "* oversubscribed: too few CPUs to give each thread its own.");
    if (verdict->goal != GOAL_RATE_AT_TARGET)
        return sheet;
    sheet_set_title(&sheet, "Measured: the highest rate with a p99 within %s",
                    phrase_trimmed(phrase_microseconds(comparison->request.p99_target_us)).text);
    add_rate_columns(&sheet);
    add_numbers(&sheet, (const char *[]){"p99 there", "best p99", "met in", NULL});
    sheet_add_column(&sheet, "", COLUMN_TEXT);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        add_rate(row, comparison, run, FIGURE_TARGET_RATE);
        add(row, phrase_microseconds(run_median(run, FIGURE_TARGET_P99_US)));
        add(row, phrase_microseconds(run_lowest_p99_probe(run) ? run_lowest_p99_probe(run)->p99_us : NAN));
        sheet_add_cell(row, "%zu of %zu", run->figures[FIGURE_TARGET_P99_US].count,
                       run->figures[FIGURE_TARGET_RATE].count);
        add_standing(row, comparison, verdict, run);
    }
    return sheet;
}

struct sheet summary_phases(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet = start_sheet(NULL);
    const struct run *first = &comparison->runs[0];
    if (first->phase_count < 2)
        return sheet;
    sheet_set_title(&sheet, "Operations a second in each phase");
    for (size_t i = 0; i < first->phase_count; i++)
        sheet_add_column(&sheet, first->phases[i].name, COLUMN_NUMBER);
    sheet_add_column(&sheet, "errors", COLUMN_NUMBER);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        for (size_t i = 0; i < first->phase_count; i++)
            add(row, phrase_rate(series_median(&run->phases[i].ops_per_sec)));
        add(row, phrase_rate((double)run->errors));
    }
    return sheet;
}

struct sheet summary_curve(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet = start_sheet(NULL);
    if (!comparison->request.wants_curve)
        return sheet;
    sheet_set_title(&sheet,
                    "The time within which 99%% were answered, at a share of each layout's own peak rate");
    for (size_t i = 0; i < CURVE_POINTS; i++)
        sheet_add_column(&sheet, CURVE_STEPS[i].name, COLUMN_NUMBER);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        for (size_t i = 0; i < CURVE_POINTS; i++)
            add(row, phrase_microseconds(series_median(&run->curve[i].p99_us)));
    }
    return sheet;
}

static void add_thread_row(struct sheet *sheet, const struct run *run, size_t thread, bool is_first)
{
    const struct thread_plan *plan = &run->config.layout.threads[thread];
    size_t peers = run_threads_of_type(run, plan->type);
    double shares[ACTIVITY_COUNT];
    run_thread_shares(run, thread, shares);

    struct sheet_row *row = sheet_add_row(sheet);
    sheet_add_cell(row, "%s", is_first ? run->label : "");
    if (run_thread_count(run) > THREADS_LISTED_MAX && peers > 1)
        sheet_add_cell(row, "%s of %zu", plan->name, peers);
    else
        sheet_add_cell(row, "%s", plan->name);
    sheet_add_bar(row, shares, BAR_PARTS);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        add(row, phrase_percent(shares[i]));
    add(row, phrase_number(series_median(&run->threads[thread].signals_per_flush)));
}

struct sheet summary_threads(const struct comparison *comparison, const struct verdict *verdict)
{
    (void)verdict;
    struct sheet sheet = start_sheet(
        "spin: awake and looking for work. queued: ready to run, but waiting for a CPU. handed on: how many "
        "messages the thread passes on at a time. Of many threads, the busiest of each type is shown. A "
        "thread is named after its stage; see the table of stages.");
    sheet_set_title(&sheet, "Where each thread's time goes");
    sheet_add_column(&sheet, "thread", COLUMN_TEXT);
    sheet_add_column(&sheet, "", COLUMN_BAR);
    add_numbers(&sheet, (const char *[]){"work", "spin", "queued", "sleep", "handed on", NULL});
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        bool lists_all = run_thread_count(run) <= THREADS_LISTED_MAX;
        for (size_t i = 0; i < run_thread_count(run);) {
            enum block_type type = run->config.layout.threads[i].type;
            add_thread_row(&sheet, run, lists_all ? i : run_busiest_thread(run, type), i == 0);
            i += lists_all ? 1 : run_threads_of_type(run, type);
        }
    }
    return sheet;
}

static void add_stage(struct sheet_row *row, const struct stage_figures *stage)
{
    if (stage->batch.count)
        sheet_add_cell(row, "%s/%.0f", phrase_rate(round(series_median(&stage->busy_ns))).text,
                       series_median(&stage->batch));
    else
        add(row, phrase_rate(round(series_median(&stage->busy_ns))));
}

struct cell summary_bottleneck(const struct bottleneck *bottleneck)
{
    static const char *const LIMITS[] = {
        [LIMIT_CLIENT] = "the client", [LIMIT_CPUS] = "too few CPUs", [LIMIT_WAITS] = "waiting"};
    struct cell cell;
    if (bottleneck->limit == LIMIT_THREAD)
        snprintf(cell.text, sizeof cell.text, "work in %s", block_type_name(bottleneck->stage));
    else
        snprintf(cell.text, sizeof cell.text, "%s", LIMITS[bottleneck->limit]);
    return cell;
}

struct sheet summary_stages(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet = start_sheet(
        "recv reads requests, tc routes them, ldm reads and writes the rows, query serves reads, and send "
        "writes replies. heaviest: the stage that takes most of the busiest thread's time. That work is the "
        "limit, unless the thread had time to spare. Then the limit is the client, too few CPUs, or waiting "
        "for requests, locks or the disk. Outside transactions tc does almost nothing, so a thread of its "
        "own can't pay off; try --workload transfer.");
    sheet_set_title(&sheet,
                    "Each stage: nanoseconds of work for an operation / messages that it takes at a time");
    for (enum block_type stage = 0; (int)stage < STAGE_COUNT; stage++)
        sheet_add_column(&sheet, block_type_name(stage), COLUMN_NUMBER);
    sheet_add_column(&sheet, "other", COLUMN_NUMBER);
    sheet_add_column(&sheet, "heaviest", COLUMN_TEXT);
    sheet_add_column(&sheet, "limited by", COLUMN_TEXT);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        for (size_t stage = 0; stage < STAGE_COUNT; stage++)
            add_stage(row, &run->stages[stage]);
        add(row, phrase_rate(round(run_other_ns(run))));
        struct bottleneck bottleneck = run_bottleneck(run);
        sheet_add_cell(row, "%s", block_type_name(bottleneck.stage));
        sheet_add_cell(row, "%s", summary_bottleneck(&bottleneck).text);
    }
    return sheet;
}

static void add_hardware_figure(struct sheet_row *row, double value)
{
    sheet_add_cell(row, "%s", isnan(value) ? "not available" : phrase_number(value).text);
}

struct sheet summary_kernel(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet =
        start_sheet("syscalls: calls to the kernel. wake-ups: one thread woke another. switches: a CPU went "
                    "over to another thread. faults: the kernel had to supply a page of memory. Fewer is "
                    "better for all of those. IPC is the instructions done in a CPU cycle, where more is "
                    "better; it and cache misses need hardware counters.");
    sheet_set_title(&sheet, "Kernel and hardware events for 1,000 operations");
    add_numbers(&sheet,
                (const char *[]){"syscalls", "wake-ups", "switches", "faults", "cache misses", "IPC", NULL});
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        for (enum figure figure = FIGURE_SYSCALLS; figure <= FIGURE_PAGE_FAULTS; figure++)
            add(row, phrase_number(run_median(run, figure) * 1000));
        add_hardware_figure(row, run_median(run, FIGURE_CACHE_MISSES) * 1000);
        add_hardware_figure(row, run_median(run, FIGURE_IPC));
    }
    return sheet;
}

struct sheet summary_projected(const struct comparison *comparison, const struct verdict *verdict)
{
    struct sheet sheet =
        start_sheet("The rate at which the busiest thread would be working all the time. It plays "
                    "no part in the recommendation.");
    sheet_set_title(&sheet, "Projected, not measured: an upper bound with a CPU for each thread");
    add_numbers(&sheet, (const char *[]){"projected ops/s", NULL});
    sheet_add_column(&sheet, "busiest thread", COLUMN_TEXT);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        struct sheet_row *row = start_row(&sheet, verdict, run);
        row->is_recommended = false;
        sheet_add_cell(row, "at most %s", phrase_rate(run_median(run, FIGURE_PROJECTED)).text);
        sheet_add_cell(row, "%s", run->config.layout.threads[run_bottleneck(run).thread].name);
    }
    return sheet;
}

char *summary_machine(const struct comparison *comparison)
{
    unsigned cpus = comparison->machine.usable_cpus;
    const struct target *target = &comparison->request.target;
    if (request_is_remote(&comparison->request))
        return text_format("%u CPU%s under the node at %s, port %d, which is loaded from here", cpus,
                           print_plural(cpus), target->host, (int)target->port);
    return text_format("%u CPU%s of %s, Linux %s", cpus, print_plural(cpus), comparison->cpu_model,
                       comparison->kernel);
}

struct headline summary_headline(const struct verdict *verdict)
{
    struct headline headline;
    snprintf(headline.text, sizeof headline.text, "Recommended: %s%s",
             verdict->recommended ? verdict->recommended->label : "none",
             verdict->is_conclusive ? "" : " (inconclusive)");
    return headline;
}

char *summary_placement(const struct comparison *comparison, const struct run *run)
{
    const cpu_set_t *cpus = &run->config.machine.cpus;
    if (request_is_remote(&comparison->request))
        return text_format("node on CPU%s %s of its machine", print_plural((uint64_t)CPU_COUNT(cpus)),
                           cpu_list_format(cpus).text);
    cpu_set_t node = cpu_list_without(cpus, &run->client_cpus);
    const char *plural = print_plural((uint64_t)CPU_COUNT(&node));
    if (CPU_COUNT(&run->client_cpus) == 0)
        return text_format("node and client share CPU%s %s", plural, cpu_list_format(cpus).text);
    return text_format("node on CPU%s %s, client on %s", plural, cpu_list_format(&node).text,
                       cpu_list_format(&run->client_cpus).text);
}
