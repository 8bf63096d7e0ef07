#include "compare/charts.h"

#include "compare/phrase.h"
#include "compare/summary.h"
#include "compare/svg.h"

#include <math.h>

enum {
    TOP = 6,
    ROW_HEIGHT = 34,
    BAR_HEIGHT = 20,
    AXIS_HEIGHT = 44,
    LETTER_WIDTH = 7,
    VALUE_WIDTH = 72,
    LATENCY_HEIGHT = 330,
    LATENCY_LEFT = 70,
};

static double row_middle(size_t row)
{
    return TOP + ((double)row + 0.5) * ROW_HEIGHT;
}

static void draw_x_axis(FILE *out, const struct axis *axis, double bottom, const char *title)
{
    for (unsigned i = 0; i < axis_tick_count(axis); i++) {
        double x = axis_position(axis, axis_tick(axis, i));
        svg_line(out, x, TOP, x, bottom, i ? "grid" : "baseline");
        svg_text(out, x, bottom + 13, "muted middle", phrase_trimmed(phrase_rate(axis_tick(axis, i))).text);
    }
    svg_text(out, (axis->start + axis->end) / 2, bottom + 33, "muted middle", title);
}

/* Opens a chart with a labelled row for each run. */
static struct axis open_rows(FILE *out, const struct comparison *comparison, double width, double highest,
                             const char *title)
{
    size_t letters = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        letters = MAX(letters, strlen(comparison->runs[i].label));
    struct axis axis = axis_linear(highest, (double)(letters + 3) * LETTER_WIDTH, width - VALUE_WIDTH);
    double bottom = TOP + (double)comparison->run_count * ROW_HEIGHT;

    svg_open(out, width, bottom + AXIS_HEIGHT, title);
    draw_x_axis(out, &axis, bottom, title);
    for (size_t i = 0; i < comparison->run_count; i++) {
        char label[LABEL_BYTES + 2];
        const struct run *run = &comparison->runs[i];
        snprintf(label, sizeof label, "%s%s", run->label, run->is_oversubscribed ? "*" : "");
        svg_text(out, axis.start - 10, row_middle(i), "end", label);
    }
    return axis;
}

static struct box bar_box(const struct axis *axis, size_t row, double from, double to)
{
    double left = axis_position(axis, from);
    return (struct box){left, row_middle(row) - BAR_HEIGHT / 2.0, axis_position(axis, to) - left, BAR_HEIGHT};
}

static double highest_value(const struct series *series)
{
    double highest = 0;
    for (size_t i = 0; i < series->count; i++)
        highest = fmax(highest, series->values[i]);
    return highest;
}

static void draw_repeats(FILE *out, const struct axis *axis, double y, const struct series *series)
{
    if (series->count < 2)
        return;
    struct range range = series_range(series);
    svg_line(out, axis_position(axis, range.low), y, axis_position(axis, range.high), y, "whisker");
    for (size_t i = 0; i < series->count; i++) {
        char tooltip[64];
        snprintf(tooltip, sizeof tooltip, "repeat %zu: %s ops/s", i + 1, phrase_rate(series->values[i]).text);
        svg_dot(out, axis_position(axis, series->values[i]), y, 2.6, "repeat", tooltip);
    }
}

void charts_rates(FILE *out, const struct comparison *comparison, const struct verdict *verdict,
                  enum figure figure)
{
    double highest = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        highest = fmax(highest, highest_value(&comparison->runs[i].figures[figure]));
    struct axis axis = open_rows(out, comparison, CHART_NARROW, highest, "operations a second");

    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        const struct series *series = &run->figures[figure];
        const char *standing =
            figure == verdict_figure(verdict) ? summary_standing(comparison, verdict, run) : "";
        char classes[32];
        char value[48];
        snprintf(classes, sizeof classes, "bar %s", standing);
        snprintf(value, sizeof value, "%s %s", phrase_rate(series_median(series)).text,
                 run == verdict->recommended ? "" : standing);
        svg_rect(out, bar_box(&axis, i, 0, series_median(series)), classes, NULL);
        draw_repeats(out, &axis, row_middle(i), series);
        svg_text(out, axis_position(&axis, highest_value(series)) + 9, row_middle(i), "strong", value);
    }
    svg_close(out);
}

/* The stages, then the rest. */
static double part_ns(const struct run *run, size_t part)
{
    return part < STAGE_COUNT ? fmax(series_median(&run->stages[part].busy_ns), 0) : run_other_ns(run);
}

static double total_ns(const struct run *run)
{
    double total = 0;
    for (size_t part = 0; part <= STAGE_COUNT; part++)
        total += part_ns(run, part);
    return total;
}

void charts_stages(FILE *out, const struct comparison *comparison, double width)
{
    double highest = 0;
    for (size_t i = 0; i < comparison->run_count; i++)
        highest = fmax(highest, total_ns(&comparison->runs[i]));
    struct axis axis = open_rows(out, comparison, width, highest, "nanoseconds of work for an operation");

    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        double stacked = 0;
        for (size_t part = 0; part <= STAGE_COUNT; part++) {
            const char *name = part < STAGE_COUNT ? block_type_name((enum block_type)part) : "other";
            double ns = part_ns(run, part);
            char classes[32];
            char tooltip[64];
            snprintf(classes, sizeof classes, "part %s", name);
            snprintf(tooltip, sizeof tooltip, "%s: %s", name, quantity_duration(ns).text);
            if (ns > 0)
                svg_rect(out, bar_box(&axis, i, stacked, stacked + ns), classes, tooltip);
            stacked += ns;
        }
        svg_text(out, axis_position(&axis, stacked) + 9, row_middle(i), "strong",
                 phrase_microseconds(run_median(run, FIGURE_BUSY_NS) / 1000).text);
    }
    svg_close(out);
}

struct plot {
    struct axis rate, latency;
};

static struct plot fit_plot(const struct comparison *comparison)
{
    double target_us = comparison->request.p99_target_us;
    double highest_rate = 0;
    struct range latency = {target_us > 0 ? target_us : INFINITY, target_us};
    for (size_t i = 0; i < comparison->run_count; i++) {
        for (size_t step = 0; step < CURVE_POINTS; step++) {
            const struct curve_point *point = &comparison->runs[i].curve[step];
            highest_rate = fmax(highest_rate, series_median(&point->ops_per_sec));
            latency.low = fmin(latency.low, series_median(&point->p99_us));
            latency.high = fmax(latency.high, series_median(&point->p99_us));
        }
    }
    return (struct plot){axis_linear(highest_rate, LATENCY_LEFT, CHART_WIDE - 24),
                         axis_logarithmic(latency.low, latency.high, LATENCY_HEIGHT - AXIS_HEIGHT, TOP)};
}

static void draw_curve(FILE *out, const struct plot *plot, const struct run *run)
{
    double previous_x = 0;
    double previous_y = 0;
    for (size_t step = 0; step < CURVE_POINTS; step++) {
        const struct curve_point *point = &run->curve[step];
        double rate = series_median(&point->ops_per_sec);
        double offered = series_median(&point->offered);
        double x = axis_position(&plot->rate, rate);
        double y = axis_position(&plot->latency, series_median(&point->p99_us));
        char tooltip[192];
        snprintf(tooltip, sizeof tooltip, "%s: %s of %s ops/s offered, p50 %s, p99 %s", run->label,
                 phrase_rate(rate).text, phrase_rate(offered).text,
                 phrase_microseconds(series_median(&point->p50_us)).text,
                 phrase_microseconds(series_median(&point->p99_us)).text);
        if (step)
            svg_line(out, previous_x, previous_y, x, y, "curve");
        svg_dot(out, x, y, 4, verdict_keeps_up(rate, offered) ? "point" : "point behind", tooltip);
        previous_x = x;
        previous_y = y;
    }
}

void charts_latency(FILE *out, const struct comparison *comparison, const struct verdict *verdict)
{
    struct plot plot = fit_plot(comparison);
    svg_open(out, CHART_WIDE, LATENCY_HEIGHT, "p99 latency against load");
    draw_x_axis(out, &plot.rate, plot.latency.start, "operations a second achieved");
    for (unsigned i = 0; i < axis_tick_count(&plot.latency); i++) {
        double us = axis_tick(&plot.latency, i);
        double y = axis_position(&plot.latency, us);
        svg_line(out, plot.rate.start, y, plot.rate.end, y, i ? "grid" : "baseline");
        svg_text(out, plot.rate.start - 9, y, "muted end", phrase_trimmed(phrase_microseconds(us)).text);
    }
    if (comparison->request.p99_target_us > 0) {
        double y = axis_position(&plot.latency, comparison->request.p99_target_us);
        svg_line(out, plot.rate.start, y, plot.rate.end, y, "target");
        svg_text(out, plot.rate.end - 6, y + 12, "strong end", "target");
    }
    for (size_t i = 0; i < comparison->run_count; i++) {
        const struct run *run = &comparison->runs[i];
        fprintf(out, "<g class=\"run%zu%s\">\n", i % RUN_COLOURS,
                run == verdict->recommended ? " chosen" : "");
        draw_curve(out, &plot, run);
        fputs("</g>\n", out);
    }
    svg_close(out);
}
