#include "compare/render.h"

#include "base/text.h"
#include "bench/load.h"
#include "compare/charts.h"
#include "compare/phrase.h"
#include "compare/render_style.h"
#include "compare/summary.h"
#include "compare/svg.h"

#include <stdlib.h>

struct page {
    FILE *out;
    const struct comparison *comparison;
    const struct verdict *verdict;
};

/* Every string that is not the report's own goes through here or through svg_escape(). */
static void write_element(FILE *out, const char *opening, const char *text)
{
    fprintf(out, "<%s>", opening);
    svg_escape(out, text);
    fprintf(out, "</%.*s>", (int)strcspn(opening, " "), opening);
}

/* What stands between backticks is shown as code. */
static void write_prose(FILE *out, const char *element, const char *prose)
{
    char *copy = text_format("%s", prose);
    fprintf(out, "<%s>", element);
    for (char *rest = copy; rest;) {
        svg_escape(out, strsep(&rest, "`"));
        if (rest)
            write_element(out, "code", strsep(&rest, "`"));
    }
    fprintf(out, "</%s>\n", element);
    free(copy);
}

/* A browser would break the line inside an entry, after a "=". */
static void write_thread_config(FILE *out, const char *line)
{
    while (*line) {
        const char *end = strstr(line, "},");
        char *entry = text_format("%.*s", (int)(end ? (size_t)(end - line) + 2 : strlen(line)), line);
        write_element(out, "span class=\"entry\"", entry);
        line += strlen(entry);
        free(entry);
    }
}

static void write_note(FILE *out, const char *text)
{
    write_element(out, "p class=\"note\"", text);
}

static void write_note_and_free(FILE *out, char *text)
{
    write_note(out, text);
    free(text);
}

static void open_card(FILE *out, const char *classes, const char *title)
{
    fprintf(out, "<section class=\"card %s\">\n", classes);
    write_element(out, "h3", title);
}

static void write_lines_to_paste(FILE *out, const char *paste)
{
    char *lines = text_format("%s", paste);
    write_note(out, "For the node's configuration file:");
    fputs("<pre>", out);
    for (char *rest = lines; *rest;) {
        write_thread_config(out, strsep(&rest, "\n"));
        fputc('\n', out);
    }
    fputs("</pre>\n", out);
    free(lines);
}

static void write_verdict(const struct page *page)
{
    FILE *out = page->out;
    const struct verdict *verdict = page->verdict;
    fprintf(out, "<section class=\"card wide verdict%s\">\n<div><h2>", verdict->recommended ? "" : " none");
    svg_escape(out, summary_headline(verdict).text);
    fputs("</h2>\n", out);
    write_prose(out, "p", verdict->reason);
    fputs("</div>\n<ul class=\"note\">\n", out);
    for (size_t i = 0; i < verdict->caveats.count; i++)
        write_prose(out, "li", verdict->caveats.lines[i]);
    fputs("</ul>\n<div class=\"wide\">", out);
    if (verdict->paste)
        write_lines_to_paste(out, verdict->paste);
    fputs("</div></section>\n", out);
}

static void write_target_chart(const struct page *page)
{
    char title[96];
    snprintf(title, sizeof title, "Highest rate with a p99 within %s",
             phrase_trimmed(phrase_microseconds(page->comparison->request.p99_target_us)).text);
    open_card(page->out, "", title);
    write_note(page->out, "Requests were sent at steady rates, and each repeat searched for the highest "
                          "anew. This decides the recommendation.");
    charts_rates(page->out, page->comparison, page->verdict, FIGURE_TARGET_RATE);
    fputs("</section>\n", page->out);
}

static void write_throughput_chart(const struct page *page)
{
    open_card(page->out, "", "Throughput");
    write_note_and_free(page->out, text_format("Median of the %s phase, with a dot for each repeat. * had "
                                               "too few CPUs to give each thread its own.",
                                               load_measured_phase(&page->comparison->request.load)));
    charts_rates(page->out, page->comparison, page->verdict, FIGURE_OPS_PER_SEC);
    fputs("</section>\n", page->out);
}

static void write_stage_chart(const struct page *page, bool is_wide)
{
    open_card(page->out, is_wide ? "wide" : "", "Time by stage");
    fputs("<div class=\"legend\">", page->out);
    for (enum block_type stage = 0; (int)stage < STAGE_COUNT; stage++)
        fprintf(page->out, "<span class=\"%s\">%s</span>", block_type_name(stage), block_type_name(stage));
    fputs("<span class=\"other\">other</span></div>\n", page->out);
    charts_stages(page->out, page->comparison, is_wide ? CHART_WIDE : CHART_NARROW);
    fputs("</section>\n", page->out);
}

static void write_latency_chart(const struct page *page)
{
    FILE *out = page->out;
    open_card(out, "wide", "Latency against load");
    write_note(out, "Requests were sent at steady rates. This is the time within which 99% were answered, "
                    "counted from when each was due, on a logarithmic scale. At a hollow point the layout "
                    "fell behind the offered rate.");
    fputs("<div class=\"legend\">", out);
    for (size_t i = 0; i < page->comparison->run_count; i++) {
        char opening[32];
        snprintf(opening, sizeof opening, "span class=\"run%zu\"", i % RUN_COLOURS);
        write_element(out, opening, page->comparison->runs[i].label);
    }
    fputs("</div>\n", out);
    charts_latency(out, page->comparison, page->verdict);
    fputs("</section>\n", out);
}

static void write_layout(const struct page *page, const struct run *run)
{
    FILE *out = page->out;
    const char *standing = summary_standing(page->comparison, page->verdict, run);
    fputs("<section class=\"card\">\n<h3>", out);
    svg_escape(out, run->label);
    if (*standing)
        fprintf(out, "<span class=\"badge %s\">%s</span>", standing, standing);
    if (run->is_oversubscribed)
        fputs("<span class=\"badge\">oversubscribed</span>", out);
    fputs("</h3>\n", out);

    char *placement = summary_placement(page->comparison, run);
    struct bottleneck bottleneck = run_bottleneck(run);
    write_note_and_free(out, text_format("%s ops/s; %s. It was limited by %s, and %s was its busiest thread.",
                                         phrase_rate(run_median(run, FIGURE_OPS_PER_SEC)).text, placement,
                                         summary_bottleneck(&bottleneck).text,
                                         run->config.layout.threads[bottleneck.thread].name));
    free(placement);
    charts_layout(out, run);
    if (run->is_file)
        write_note(out, run->layout);
    fputs("<p class=\"note\"><code>", out);
    write_thread_config(out, run->config.layout.thread_config);
    fputs("</code></p></section>\n", out);
}

static void write_layouts(const struct page *page)
{
    fputs(
        "<h2>The layouts</h2>\n"
        "<p class=\"note\">A box is a thread, with the blocks that it ran and the share of its time that it "
        "worked. The busiest has a dark outline. recv reads requests, tc routes them, ldm reads and writes "
        "the rows, query serves reads, and send writes replies.</p>\n"
        "<div class=\"legend\"><span class=\"work\">work</span><span class=\"spin\">spin</span>"
        "<span class=\"run_delay\">queued for a CPU</span><span class=\"sleep\">sleep</span></div>\n"
        "<div class=\"cards\" id=\"layouts\">\n",
        page->out);
    for (size_t i = 0; i < page->comparison->run_count; i++)
        write_layout(page, &page->comparison->runs[i]);
    fputs("</div>\n", page->out);
}

static void write_row(FILE *out, const struct sheet *sheet, const struct sheet_row *row)
{
    fputs(row->is_recommended ? "<tr class=\"chosen\">" : "<tr>", out);
    for (size_t column = 0; column < sheet->column_count; column++) {
        enum column_kind kind = sheet->columns[column].kind;
        if (kind != COLUMN_BAR) {
            write_element(out, kind == COLUMN_NUMBER ? "td class=\"number\"" : "td", row->cells[column].text);
            continue;
        }
        fputs("<td class=\"meter\">", out);
        for (enum activity part = 0; (int)part < BAR_PARTS; part++)
            if (row->bar[part] > 0)
                fprintf(out, "<i class=\"%s\" style=\"width: %.1f%%\"></i>", activity_name(part),
                        row->bar[part] * 100);
        fputs("</td>", out);
    }
    fputs("</tr>\n", out);
}

static void write_sheet(const struct page *page, summary_sheet *build, const char *classes)
{
    FILE *out = page->out;
    struct sheet sheet = build(page->comparison, page->verdict);
    if (sheet.row_count) {
        open_card(out, classes, sheet.title);
        fputs("<table>\n<tr>", out);
        for (const struct column *column = sheet.columns; column < sheet.columns + sheet.column_count;
             column++)
            write_element(out, column->kind == COLUMN_NUMBER ? "th class=\"number\"" : "th", column->heading);
        fputs("</tr>\n", out);
        for (size_t row = 0; row < sheet.row_count; row++)
            write_row(out, &sheet, &sheet.rows[row]);
        fputs("</table>\n", out);
        if (sheet.note)
            write_note(out, sheet.note);
        fputs("</section>\n", out);
    }
    sheet_free(&sheet);
}

static void write_sheets(const struct page *page)
{
    static summary_sheet *const SHEETS[] = {summary_target, summary_measured, summary_phases, summary_curve,
                                            summary_stages, summary_threads,  summary_kernel};
    fputs("<h2>The measurements</h2>\n<div class=\"cards\">\n", page->out);
    for (size_t i = 0; i < COUNT_OF(SHEETS); i++)
        write_sheet(page, SHEETS[i], "wide");
    fputs("</div>\n<h2>Beyond this machine</h2>\n<div class=\"cards\">\n", page->out);
    write_sheet(page, summary_projected, "wide projection");
    fputs("</div>\n", page->out);
}

void render_html(FILE *out, const struct comparison *comparison, const struct verdict *verdict)
{
    struct page page = {out, comparison, verdict};
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>baton compare</title>\n<style>\n%s</style>\n</head>\n<body>\n<main>\n"
            "<h1>Which layout should this machine run?</h1>\n",
            REPORT_STYLE);
    write_note_and_free(out, summary_machine(comparison));
    write_note_and_free(out, load_options_describe(&comparison->request.load));

    fputs("<div class=\"cards\">\n", out);
    write_verdict(&page);
    bool has_target = verdict->goal == GOAL_RATE_AT_TARGET;
    if (has_target)
        write_target_chart(&page);
    write_throughput_chart(&page);
    if (!has_target)
        write_stage_chart(&page, false);
    write_latency_chart(&page);
    if (has_target)
        write_stage_chart(&page, true);
    fputs("</div>\n", out);

    write_layouts(&page);
    write_sheets(&page);
    fputs("<h2>To measure this again</h2>\n", out);
    write_element(out, "pre", comparison->command_line);
    write_note(out, "baton " BATON_VERSION);
    fputs("</main>\n</body>\n</html>\n", out);
}
