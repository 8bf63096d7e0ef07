#include "compare/verdict.h"

#include "common/print.h"
#include "compare/phrase.h"

#include <math.h>
#include <stdlib.h>

#define KEEPS_UP_SHARE 0.95
#define NOISY_SPREAD 0.20
#define DISTURBED_RUN_DELAY 0.05

bool verdict_keeps_up(double ops_per_sec, double offered)
{
    return ops_per_sec >= offered * KEEPS_UP_SHARE;
}

enum figure verdict_figure(const struct verdict *verdict)
{
    static const enum figure FIGURES[] = {
        [GOAL_THROUGHPUT] = FIGURE_OPS_PER_SEC,
        [GOAL_RATE_AT_TARGET] = FIGURE_TARGET_RATE,
        [GOAL_LATENCY] = FIGURE_P99_US,
    };
    return FIGURES[verdict->goal];
}

static bool qualifies(const struct verdict *verdict, const struct comparison *comparison,
                      const struct run *run)
{
    if (run->errors)
        return false;
    if (verdict->goal == GOAL_LATENCY)
        return verdict_keeps_up(run_median(run, FIGURE_OPS_PER_SEC), comparison->request.load.rate);
    if (verdict->goal == GOAL_RATE_AT_TARGET) /* most repeats must have met the target */
        return 2 * run->figures[FIGURE_TARGET_P99_US].count > run->figures[FIGURE_TARGET_RATE].count;
    return run_median(run, FIGURE_OPS_PER_SEC) > 0;
}

static bool beats(const struct verdict *verdict, const struct run *run, const struct run *rival)
{
    double lead = run_median(run, verdict_figure(verdict)) - run_median(rival, verdict_figure(verdict));
    return verdict->goal == GOAL_LATENCY ? lead < 0 : lead > 0;
}

/* NULL if there is none. */
static const struct run *best_except(const struct verdict *verdict, const struct comparison *comparison,
                                     const struct run *excepted)
{
    const struct run *best = NULL;
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        if (run != excepted && qualifies(verdict, comparison, run) && (!best || beats(verdict, run, best)))
            best = run;
    }
    return best;
}

bool verdict_is_tie(const struct verdict *verdict, const struct comparison *comparison, const struct run *run)
{
    enum figure figure = verdict_figure(verdict);
    return verdict->best && run != verdict->best && qualifies(verdict, comparison, run) &&
           series_tie(&run->figures[figure], &verdict->best->figures[figure]);
}

static const struct run *leanest_tie(const struct verdict *verdict, const struct comparison *comparison)
{
    const struct run *leanest = verdict->best;
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        if (!verdict_is_tie(verdict, comparison, run) || run_thread_count(run) > run_thread_count(leanest))
            continue;
        if (run_thread_count(run) < run_thread_count(leanest) || beats(verdict, run, leanest))
            leanest = run;
    }
    return leanest;
}

static void write_score(FILE *out, const struct verdict *verdict, const struct run *run)
{
    double score = run_median(run, verdict_figure(verdict));
    if (verdict->goal == GOAL_LATENCY)
        fprintf(out, "a p99 of %s", phrase_microseconds(score).text);
    else
        fprintf(out, "%s ops/s", quantity_count(score).text);
}

static void write_achievement(FILE *out, const struct verdict *verdict, const struct request *request)
{
    fprintf(out, "%s reached ", verdict->recommended->label);
    write_score(out, verdict, verdict->recommended);
    if (verdict->goal == GOAL_RATE_AT_TARGET)
        fprintf(out, " with a p99 within %s",
                phrase_trimmed(phrase_microseconds(request->p99_target_us)).text);
    else if (verdict->goal == GOAL_LATENCY)
        fprintf(out, " at %s ops/s", quantity_count(request->load.rate).text);
    size_t threads = run_thread_count(verdict->recommended);
    fprintf(out, " on %zu thread%s. ", threads, phrase_plural(threads));
}

static void write_lead(FILE *out, const struct series *ours, const struct series *theirs)
{
    double difference = series_median(theirs) / series_median(ours) - 1;
    fprintf(out, ": %.0f%% %s", fabs(difference) * 100, difference > 0 ? "more" : "less");
    if (ours->count > 1)
        fputs(series_overlap(ours, theirs) ? ", though their repeats overlap"
                                           : ", and their repeats don't overlap",
              out);
    fputc('.', out);
}

static void write_rival(FILE *out, const struct verdict *verdict, const struct comparison *comparison)
{
    const struct run *chosen = verdict->recommended;
    const struct run *rival = best_except(verdict, comparison, chosen);
    if (!rival) {
        fputs(comparison->run_count == 1 ? "It was the only layout measured." : "No other layout qualified.",
              out);
        return;
    }
    fprintf(out, "%s, %s, reached ", chosen == verdict->best ? "The next best" : "The best median",
            rival->label);
    write_score(out, verdict, rival);
    if (chosen == verdict->best && !verdict_is_tie(verdict, comparison, rival)) {
        write_lead(out, &chosen->figures[verdict_figure(verdict)], &rival->figures[verdict_figure(verdict)]);
    } else if (run_thread_count(rival) > run_thread_count(chosen)) {
        fprintf(out, " on %zu threads. That is within the noise, so fewer threads win.",
                run_thread_count(rival));
    } else {
        fputs(". That is within the noise, so either would do.", out);
    }
}

static char *explain(const struct verdict *verdict, const struct comparison *comparison)
{
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    if (verdict->recommended) {
        write_achievement(out, verdict, &comparison->request);
        write_rival(out, verdict, comparison);
    } else if (verdict->goal == GOAL_RATE_AT_TARGET) {
        fprintf(out,
                "No layout kept its p99 within %s, free of errors and in most repeats, at any rate tried. "
                "Raise the target, or run "
                "`baton doctor` to see what costs this machine latency.",
                phrase_trimmed(phrase_microseconds(comparison->request.p99_target_us)).text);
    } else {
        fputs("No layout ran the load without errors.", out);
    }
    return phrase_close(&phrase);
}

static char *lines_to_paste(const struct run *run)
{
    struct settings settings = layout_settings_in_force(&run->config.layout, &run->config.settings);
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    fprintf(out, "ThreadConfig = \"%s\";\n", run->config.layout.thread_config);
    fprintf(out, "SchedulerResponsiveness = %u;\n", settings.responsiveness);
    if (run->config.layout.max_batch_size || run->config.settings.max_batch_size)
        fprintf(out, "MaxBatchSize = %u;\n", settings.max_batch_size);
    return phrase_close(&phrase);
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
        notices_add(
            &verdict->caveats,
            "Something else was using the CPUs: %s of %s waited for one %s of the time. `baton doctor` "
            "can name it.",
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
                    "%zu of %zu layouts had more threads, with the client's, than the %u CPU%s here. Their "
                    "figures show the cost of sharing CPUs, not what they do with a CPU for each thread.",
                    oversubscribed, comparison->run_count, comparison->machine.usable_cpus,
                    phrase_plural(comparison->machine.usable_cpus));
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
    if (comparison->request.repeats == 1)
        notices_add(&verdict->caveats, "One repeat says nothing about the noise: use --repeat 3 or more.");
    else if (spread > NOISY_SPREAD)
        notices_add(&verdict->caveats, "The repeats of %s spread over %.0f%%: raise --repeat or --seconds.",
                    chosen->label, spread * 100);
    if (chosen->is_file || comparison->request.assignments.count)
        notices_add(&verdict->caveats, "The result holds with the other settings %s.",
                    chosen->is_file ? "of that layout's file" : "that --set gave");
}

struct verdict verdict_reach(const struct comparison *comparison)
{
    const struct request *request = &comparison->request;
    struct verdict verdict = {.goal = request->p99_target_us > 0 ? GOAL_RATE_AT_TARGET
                                      : request->load.rate > 0   ? GOAL_LATENCY
                                                                 : GOAL_THROUGHPUT};
    if (verdict.goal == GOAL_LATENCY && !best_except(&verdict, comparison, NULL))
        verdict.goal = GOAL_THROUGHPUT;
    verdict.best = best_except(&verdict, comparison, NULL);
    verdict.recommended = leanest_tie(&verdict, comparison);
    verdict.reason = explain(&verdict, comparison);

    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if (run->errors)
            notices_add(&verdict.caveats, "%s is ruled out by %llu error%s, first in %s", run->label,
                        (unsigned long long)run->errors, phrase_plural(run->errors),
                        run->first_error.message);
    if (verdict.recommended) {
        verdict.paste = lines_to_paste(verdict.recommended);
        note_limits_of_result(&verdict, comparison);
    }
    note_disturbance(&verdict, comparison);
    note_limits_of_machine(&verdict, comparison);
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->reason);
    free(verdict->paste);
    notices_free(&verdict->caveats);
}
