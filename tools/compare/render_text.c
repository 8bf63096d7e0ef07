#include "compare/render.h"

#include "base/text.h"
#include "common/terminal.h"
#include "compare/phrase.h"
#include "compare/summary.h"

#include <math.h>
#include <stdlib.h>

enum { INDENT = 2, GAP = 2, BAR_WIDTH_MIN = 8, BAR_WIDTH_MAX = 40 };

struct page {
    FILE *out;
    bool utf8;
};

static const char *style(const struct page *page, enum style wanted)
{
    return terminal_style(page->out, wanted);
}

static void write_paragraph(const struct page *page, const char *lead, const char *words)
{
    fputs(lead, page->out);
    print_wrapped(page->out, words, strlen(lead), REPORT_COLUMNS);
}

static void write_and_free(const struct page *page, const char *lead, char *words)
{
    write_paragraph(page, lead, words);
    free(words);
}

static void write_title(const struct page *page, const char *title)
{
    fprintf(page->out, "\n%s%s%s\n", style(page, STYLE_BOLD), title, style(page, STYLE_RESET));
}

static const char *bar_glyph(const struct page *page, size_t part)
{
    static const char *const GLYPHS[][BAR_PARTS] = {{"#", "+", "."}, {"█", "▒", "░"}};
    return GLYPHS[page->utf8][part];
}

static void write_bar(const struct page *page, FILE *line, const struct sheet_row *row, size_t width)
{
    const enum style styles[BAR_PARTS] = {row->is_recommended ? STYLE_GREEN : STYLE_CYAN, STYLE_YELLOW,
                                          STYLE_RED};
    size_t drawn = 0;
    double total = 0;
    for (size_t part = 0; part < BAR_PARTS; part++) {
        total += row->bar[part];
        fputs(style(page, styles[part]), line);
        for (; drawn < MIN((size_t)lround(total * (double)width), width); drawn++)
            fputs(bar_glyph(page, part), line);
    }
    fprintf(line, "%s%*s", style(page, STYLE_RESET), (int)(width - drawn), "");
}

struct grid {
    size_t widths[SHEET_COLUMNS_MAX];
    size_t gap;
};

/* The bar gets what the other columns leave. If that is too little, the gaps between them give way. */
static struct grid fit_columns(const struct sheet *sheet)
{
    struct grid grid = {.gap = GAP};
    size_t used = INDENT;
    size_t *bar_width = NULL;
    for (size_t column = 0; column < sheet->column_count; column++) {
        size_t *width = &grid.widths[column];
        *width = strlen(sheet->columns[column].heading);
        for (size_t row = 0; row < sheet->row_count; row++)
            *width = MAX(*width, strlen(sheet->rows[row].cells[column].text));
        used += *width;
        if (sheet->columns[column].kind == COLUMN_BAR)
            bar_width = width;
    }
    size_t gaps = sheet->column_count - 1;
    if (used + gaps * GAP + (bar_width ? BAR_WIDTH_MIN : 0) > REPORT_COLUMNS)
        grid.gap = 1;
    used += gaps * grid.gap;
    if (bar_width)
        *bar_width = MIN(REPORT_COLUMNS - MIN(used, REPORT_COLUMNS), BAR_WIDTH_MAX);
    return grid;
}

static void write_row(const struct page *page, const struct sheet *sheet, const struct grid *grid,
                      const struct sheet_row *row)
{
    struct phrase phrase;
    FILE *line = phrase_open(&phrase);
    for (size_t column = 0; column < row->cell_count; column++) {
        int width = (int)grid->widths[column];
        enum column_kind kind = sheet->columns[column].kind;
        fprintf(line, "%*s", column ? (int)grid->gap : INDENT, "");
        if (kind == COLUMN_BAR)
            write_bar(page, line, row, grid->widths[column]);
        else
            fprintf(line, "%*s", kind == COLUMN_TEXT ? -width : width, row->cells[column].text);
    }
    char *cells = phrase_close(&phrase);
    while (phrase.length && cells[phrase.length - 1] == ' ')
        phrase.length--;
    fprintf(page->out, "%.*s\n", (int)phrase.length, cells);
    free(cells);
}

static void write_sheet(const struct page *page, const struct sheet *sheet)
{
    struct grid grid = fit_columns(sheet);
    struct sheet_row headings = {0};
    for (size_t column = 0; column < sheet->column_count; column++)
        sheet_add_cell(&headings, "%s", sheet->columns[column].heading);

    write_title(page, sheet->title);
    write_row(page, sheet, &grid, &headings);
    for (size_t row = 0; row < sheet->row_count; row++)
        write_row(page, sheet, &grid, &sheet->rows[row]);
    if (sheet->note) {
        fputs(style(page, STYLE_DIM), page->out);
        write_paragraph(page, "  ", sheet->note);
        fputs(style(page, STYLE_RESET), page->out);
    }
}

static void write_setting(const struct page *page, const struct comparison *comparison)
{
    write_and_free(page, "Machine  ", summary_machine(comparison));
    write_and_free(page, "Load     ", load_options_describe(&comparison->request.load));
}

/* Says what each abbreviated label stands for, once for a layout that has several runs. */
static void write_legend(const struct page *page, const struct comparison *comparison)
{
    size_t levels = MAX(comparison->request.responsiveness_count, 1);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count;
         run += levels)
        if (run->is_abbreviated)
            write_and_free(page, "Layout   ",
                           text_format("%.*s is %s", (int)strcspn(run->label, " "), run->label, run->layout));
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count;
         run += levels) {
        const struct run *twin = comparison_twin_of(comparison, run);
        if (twin)
            write_and_free(page, "Layout   ",
                           text_format("automatic, the default, is the same as %.*s here",
                                       (int)strcspn(twin->label, " "), twin->label));
    }
    if (levels > 1)
        write_paragraph(
            page, "         ",
            "r is the setting SchedulerResponsiveness: 0 has the largest batches, and 10 the smallest");
}

static void write_verdict(const struct page *page, const struct verdict *verdict)
{
    write_title(page, summary_headline(verdict).text);
    write_paragraph(page, "  ", verdict->reason);
    for (size_t i = 0; i < verdict->caveats.count; i++)
        write_paragraph(page, "  - ", verdict->caveats.lines[i]);
    if (verdict->paste)
        fprintf(page->out, "\nFor the node's configuration file:\n%s%s%s", style(page, STYLE_GREEN),
                verdict->paste, style(page, STYLE_RESET));
}

static void write_summary(const struct page *page, summary_sheet *build, const struct comparison *comparison,
                          const struct verdict *verdict)
{
    struct sheet sheet = build(comparison, verdict);
    if (sheet.row_count)
        write_sheet(page, &sheet);
    if (build == summary_threads)
        fprintf(page->out, "  Bars: %s work, %s spin, %s queued.\n", bar_glyph(page, ACTIVITY_WORK),
                bar_glyph(page, ACTIVITY_SPIN), bar_glyph(page, ACTIVITY_RUN_DELAY));
    sheet_free(&sheet);
}

/* The answer comes last, where a terminal leaves it in view. */
void render_text(FILE *out, const struct comparison *comparison, const struct verdict *verdict,
                 struct text_style style)
{
    static summary_sheet *const DETAILS[] = {summary_threads, summary_stages, summary_kernel, summary_phases,
                                             summary_projected};
    struct page page = {out, style.is_utf8};
    bool has_target = verdict->goal == GOAL_RATE_AT_TARGET;
    write_setting(&page, comparison);
    write_legend(&page, comparison);
    for (size_t i = 0; style.is_verbose && i < COUNT_OF(DETAILS); i++)
        write_summary(&page, DETAILS[i], comparison, verdict);
    if (style.is_verbose || style.shows_curve)
        write_summary(&page, summary_curve, comparison, verdict);
    if (style.is_verbose && has_target)
        write_summary(&page, summary_measured, comparison, verdict);
    write_summary(&page, has_target ? summary_target : summary_measured, comparison, verdict);
    write_verdict(&page, verdict);
}

void render_text_plan(FILE *out, const struct comparison *comparison)
{
    struct page page = {out, false};
    write_setting(&page, comparison);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        char *placement = summary_placement(comparison, run);
        size_t threads = run_thread_count(run);
        write_title(&page, run->label);
        write_and_free(
            &page, "  ",
            text_format("%zu thread%s; %s%s", threads, print_plural(threads), placement,
                        run->is_oversubscribed ? "; too few CPUs to give each thread its own" : ""));
        write_paragraph(&page, "  ", run->config.layout.thread_config);
        free(placement);
    }
}
