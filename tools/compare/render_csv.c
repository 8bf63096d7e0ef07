#include "compare/render.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>

static void write_text(FILE *out, const char *bytes)
{
    char *text = text_printable(bytes);
    bool needs_quotes = strpbrk(text, ",\";") != NULL;
    fputs(needs_quotes ? "\"" : "", out);
    if (*text && strchr("=+-@", *text)) /* a spreadsheet would run it as a formula */
        fputc('\'', out);
    for (const char *c = text; *c; c++)
        *c == '"' ? fputs("\"\"", out) : fputc(*c, out);
    fputs(needs_quotes ? "\"" : "", out);
    free(text);
}

/* An empty field for what is not available. */
static void write_number(FILE *out, double value)
{
    fputc(',', out);
    if (isfinite(value))
        fprintf(out, fabs(value) >= 1e5 ? "%.0f" : "%.6g", value);
}

static void write_boolean(FILE *out, bool value)
{
    fputs(value ? ",true" : ",false", out);
}

static void write_heading(FILE *out)
{
    fputs("layout,responsiveness,threads,oversubscribed", out);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        fprintf(out, ",%s", figure_key(figure));
    for (enum block_type stage = 0; (int)stage < STAGE_COUNT; stage++)
        fprintf(out, ",%s_ns_per_op,%s_batch", block_type_name(stage), block_type_name(stage));
    fputs(",errors,spread,tie,recommended,client_bottleneck,bottleneck,thread_config\n", out);
}

void render_csv(FILE *out, const struct comparison *comparison, const struct verdict *verdict)
{
    write_heading(out);
    for (const struct run *run = comparison->runs; run < comparison->runs + comparison->run_count; run++) {
        write_text(out, run->layout);
        write_number(out, run->config.settings.responsiveness);
        write_number(out, (double)run_thread_count(run));
        write_boolean(out, run->is_oversubscribed);
        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            write_number(out, run_median(run, figure));
        for (size_t stage = 0; stage < STAGE_COUNT; stage++) {
            write_number(out, series_median(&run->stages[stage].busy_ns));
            write_number(out, series_median(&run->stages[stage].batch));
        }
        write_number(out, (double)run->errors);
        write_number(out, series_spread(&run->figures[verdict_figure(verdict)]));
        write_boolean(out, verdict_is_tie(verdict, comparison, run));
        write_boolean(out, run == verdict->recommended);
        write_boolean(out, run_is_client_bound(run));
        fprintf(out, ",%s,", block_type_name(run_bottleneck(run).stage));
        write_text(out, run->config.layout.thread_config);
        fputc('\n', out);
    }
}
