#include "compare/verdict.h"

#include "compare/caveats.h"
#include "compare/phrase.h"
#include "compare/reason.h"

#include <stdlib.h>

#define KEEPS_UP_SHARE 0.95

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
    if (run->errors || comparison_twin_of(comparison, run))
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

const struct run *verdict_best_except(const struct verdict *verdict, const struct comparison *comparison,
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

static const struct series *scores_of(const struct verdict *verdict, const struct run *run)
{
    return &run->figures[verdict_figure(verdict)];
}

static bool is_rival(const struct verdict *verdict, const struct comparison *comparison,
                     const struct run *run)
{
    return verdict->best && run != verdict->best && qualifies(verdict, comparison, run);
}

bool verdict_is_tie(const struct verdict *verdict, const struct comparison *comparison, const struct run *run)
{
    return is_rival(verdict, comparison, run) &&
           series_tie(scores_of(verdict, run), scores_of(verdict, verdict->best));
}

bool verdict_is_unseparated(const struct verdict *verdict, const struct comparison *comparison,
                            const struct run *run)
{
    return is_rival(verdict, comparison, run) &&
           !series_differ(scores_of(verdict, run), scores_of(verdict, verdict->best));
}

static int distance_from_default(const struct run *run)
{
    return abs((int)run->config.settings.responsiveness - RESPONSIVENESS_DEFAULT);
}

static bool is_plainer(const struct run *run, const struct run *other)
{
    if (run_thread_count(run) != run_thread_count(other))
        return run_thread_count(run) < run_thread_count(other);
    return distance_from_default(run) < distance_from_default(other);
}

/* Among equals the first listed wins, and not the one that noise has put ahead. So the next comparison
 * agrees. */
static const struct run *plainest_tie(const struct verdict *verdict, const struct comparison *comparison)
{
    const struct run *plainest = NULL;
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if ((run == verdict->best || verdict_is_tie(verdict, comparison, run)) &&
            (!plainest || is_plainer(run, plainest)))
            plainest = run;
    return plainest;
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

static struct verdict rank(const struct comparison *comparison)
{
    const struct request *request = &comparison->request;
    struct verdict verdict = {.goal = request->p99_target_us > 0 ? GOAL_RATE_AT_TARGET
                                      : request->load.rate > 0   ? GOAL_LATENCY
                                                                 : GOAL_THROUGHPUT};
    if (verdict.goal == GOAL_LATENCY && !verdict_best_except(&verdict, comparison, NULL))
        verdict.goal = GOAL_THROUGHPUT;
    verdict.best = verdict_best_except(&verdict, comparison, NULL);
    verdict.recommended = plainest_tie(&verdict, comparison);
    verdict.is_conclusive = verdict.is_dead_heat = true;
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        if (!verdict_is_unseparated(&verdict, comparison, run))
            continue;
        verdict.is_conclusive = false;
        verdict.is_dead_heat &= series_match(scores_of(&verdict, run), scores_of(&verdict, verdict.best));
    }
    verdict.is_dead_heat &= !verdict.is_conclusive;
    return verdict;
}

size_t verdict_list_close_race(struct comparison *comparison, struct run **runs)
{
    struct verdict verdict = rank(comparison);
    size_t count = 0;
    for (size_t i = 0; !verdict.is_conclusive && !verdict.is_dead_heat && i < comparison->run_count; i++)
        if (&comparison->runs[i] == verdict.best ||
            verdict_is_unseparated(&verdict, comparison, &comparison->runs[i]))
            runs[count++] = &comparison->runs[i];
    return count;
}

const struct run *verdict_lowest_p99_run(const struct comparison *comparison)
{
    const struct run *lowest = NULL;
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++)
        if (!run->errors && run_lowest_p99_probe(run) &&
            (!lowest || run_lowest_p99_probe(run)->p99_us < run_lowest_p99_probe(lowest)->p99_us))
            lowest = run;
    return lowest;
}

struct verdict verdict_reach(const struct comparison *comparison)
{
    struct verdict verdict = rank(comparison);
    verdict.reason = reason_explain(&verdict, comparison);
    verdict.paste = verdict.recommended ? lines_to_paste(verdict.recommended) : NULL;
    caveats_note(&verdict, comparison);
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    free(verdict->reason);
    free(verdict->paste);
    notices_free(&verdict->caveats);
}
