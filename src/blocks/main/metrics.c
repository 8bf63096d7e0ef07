#include "blocks/main/metrics.h"

#include <inttypes.h>
#include <stdio.h>

static void write_heading_as(struct buffer *text, const char *metric, const char *help, const char *type)
{
    buffer_printf(text, "# HELP %s %s.\n# TYPE %s %s\n", metric, help, metric, type);
}

static void write_heading(struct buffer *text, const char *metric, const char *help)
{
    const char *suffix = strrchr(metric, '_');
    bool is_counter = suffix && strcmp(suffix, "_total") == 0;
    write_heading_as(text, metric, help, is_counter ? "counter" : "gauge");
}

static void write_sample(struct buffer *text, const struct figure *figure, const char *labels, uint64_t value)
{
    if (value == FIGURE_UNAVAILABLE)
        return;
    buffer_printf(text, "%s%s ", figure->metric, labels);
    if (figure->unit == UNIT_NS)
        buffer_printf(text, "%" PRIu64 ".%09" PRIu64 "\n", value / NS_PER_SECOND, value % NS_PER_SECOND);
    else if (figure->unit == UNIT_PER_MILLE)
        buffer_printf(text, "%.3f\n", (double)value / PER_MILLE);
    else
        buffer_printf(text, "%" PRIu64 "\n", value);
}

static void write_label_value(struct buffer *text, const char *value)
{
    for (; *value; value++) {
        if (*value == '\n' || *value == '"' || *value == '\\')
            buffer_printf(text, "\\%c", *value == '\n' ? 'n' : *value);
        else
            buffer_append(text, bytes_of(value, 1));
    }
}

static void write_identity(struct buffer *text, const struct snapshot *snapshot)
{
    write_heading(text, "baton_info", "Always 1; the labels describe the node");
    buffer_printf(text, "baton_info{version=\"%s\",durability=\"%s\",layout=\"", BATON_VERSION,
                  snapshot->durability_mode);
    write_label_value(text, snapshot->layout->name);
    buffer_printf(text, "\"} 1\n");

    write_heading(text, "baton_ready", "Whether the node has loaded its data");
    buffer_printf(text, "baton_ready %d\n", snapshot->is_ready);
}

static void write_unlabelled(struct buffer *text, const struct figure *table, const uint64_t *values)
{
    for (size_t i = 0; table[i].name; i++) {
        write_heading(text, table[i].metric, table[i].help);
        write_sample(text, &table[i], "", values[i]);
    }
}

static void write_thread_figure(struct buffer *text, const struct snapshot *snapshot, size_t row)
{
    const struct figure *figure = &THREAD_FIGURE_TABLE[row];
    write_heading(text, figure->metric, figure->help);
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        char labels[64];
        snprintf(labels, sizeof labels, "{thread=\"%s\"}", snapshot->threads[i].plan->name);
        write_sample(text, figure, labels, snapshot->threads[i].figures.values[row]);
    }
}

static void write_block_figure(struct buffer *text, const struct snapshot *snapshot, size_t row)
{
    const struct figure *figure = &BLOCK_FIGURE_TABLE[row];
    write_heading(text, figure->metric, figure->help);
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const struct thread_snapshot *thread = &snapshot->threads[i];
        for (size_t j = 0; j < thread->block_count; j++) {
            char labels[64];
            snprintf(labels, sizeof labels, "{thread=\"%s\",block=\"%s\"}", thread->plan->name,
                     block_type_name(thread->blocks[j].type));
            write_sample(text, figure, labels, thread->blocks[j].figures.values[row]);
        }
    }
}

static void write_table_figure(struct buffer *text, const struct snapshot *snapshot, size_t row)
{
    const struct figure *figure = &TABLE_FIGURE_TABLE[row];
    write_heading(text, figure->metric, figure->help);
    for (const struct table_snapshot *table = snapshot->tables;
         table < snapshot->tables + snapshot->table_count; table++) {
        buffer_printf(text, "%s{table=\"", figure->metric);
        write_label_value(text, table->name);
        buffer_printf(text, "\"} %" PRIu64 "\n", table->figures.values[row]);
    }
}

/* Each name is there from the start, or the first error would show in no rate. */
static void write_errors(struct buffer *text, const struct tally *tally)
{
    write_heading(text, "baton_errors_total", "Errors that clients were sent, by name");
    for (enum error_name name = 0; name < ERROR_NAME_COUNT; name++)
        if (name != ERROR_NAME_OK && name != ERROR_NAME_NO_SUCH_ROW)
            buffer_printf(text, "baton_errors_total{error=\"%s\"} %" PRIu64 "\n", ERROR_NAMES[name],
                          counter_get(&tally->errors[name]));
}

static void write_histogram(struct buffer *text, const char *metric, const char *help,
                            const struct latencies *latencies)
{
    write_heading_as(text, metric, help, "histogram");
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        count += counter_get(&latencies->counts[i]);
        if (i < COUNT_OF(LATENCY_BOUNDS_NS))
            buffer_printf(text, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", metric,
                          (double)LATENCY_BOUNDS_NS[i] / NS_PER_SECOND, count);
    }
    buffer_printf(text, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_count %" PRIu64 "\n", metric, count, metric,
                  count);
    write_sample(text, &(struct figure){.metric = metric, .unit = UNIT_NS}, "_sum",
                 counter_get(&latencies->sum_ns));
}

void metrics_write(struct buffer *text, const struct snapshot *snapshot)
{
    write_identity(text, snapshot);
    write_unlabelled(text, NODE_FIGURE_TABLE, snapshot->node.values);
    write_unlabelled(text, DURABILITY_FIGURE_TABLE, snapshot->durability.values);
    if (snapshot->is_in_group)
        write_unlabelled(text, GROUP_FIGURE_TABLE, snapshot->group.values);
    write_errors(text, &snapshot->tally);
    write_histogram(text, "baton_request_duration_seconds",
                    "Time from reading a request to writing its reply", &snapshot->tally.request_latencies);
    write_histogram(text, "baton_sync_duration_seconds",
                    "Time to write one epoch to the redo log, and sync it", &snapshot->tally.sync_latencies);
    for (size_t row = 0; TABLE_FIGURE_TABLE[row].name; row++)
        write_table_figure(text, snapshot, row);
    for (size_t row = 0; THREAD_FIGURE_TABLE[row].name; row++)
        write_thread_figure(text, snapshot, row);
    for (size_t row = 0; BLOCK_FIGURE_TABLE[row].name; row++)
        write_block_figure(text, snapshot, row);
}
