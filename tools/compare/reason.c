#include "compare/reason.h"

#include "compare/phrase.h"

#include <math.h>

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
    fprintf(out, " on %zu thread%s. ", threads, print_plural(threads));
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
    const struct run *rival = verdict_best_except(verdict, comparison, chosen);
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
    } else if (chosen->config.settings.responsiveness == RESPONSIVENESS_DEFAULT &&
               rival->config.settings.responsiveness != RESPONSIVENESS_DEFAULT) {
        fputs(". That is within the noise, so the default responsiveness stays.", out);
    } else {
        fputs(". That is within the noise, so either would do.", out);
    }
}

static void write_missed_target(FILE *out, const struct comparison *comparison)
{
    fprintf(out, "No layout kept its p99 within %s, free of errors and in most repeats, at any rate tried. ",
            phrase_trimmed(phrase_microseconds(comparison->request.p99_target_us)).text);
    const struct run *lowest = verdict_lowest_p99_run(comparison);
    if (lowest)
        fprintf(out, "The best p99 seen was %s, from %s at %s ops/s. ",
                phrase_microseconds(run_lowest_p99_probe(lowest)->p99_us).text, lowest->label,
                quantity_count(run_lowest_p99_probe(lowest)->ops_per_sec).text);
    fputs("Raise the target, or run `baton doctor` on the node's machine to see what costs it latency.", out);
}

char *reason_explain(const struct verdict *verdict, const struct comparison *comparison)
{
    struct phrase phrase;
    FILE *out = phrase_open(&phrase);
    if (verdict->recommended) {
        write_achievement(out, verdict, &comparison->request);
        write_rival(out, verdict, comparison);
    } else if (verdict->goal == GOAL_RATE_AT_TARGET) {
        write_missed_target(out, comparison);
    } else {
        fputs("No layout ran the load without errors.", out);
    }
    return phrase_close(&phrase);
}
