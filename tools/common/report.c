#include "common/report.h"

#include "common/print.h"

#include <math.h>
#include <stdarg.h>

double report_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

bool report_is_true(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

double report_growth(struct report_span span, const char *name)
{
    return fmax(report_number(span.after, name) - report_number(span.before, name), 0);
}

struct report_span report_member(struct report_span span, const char *name)
{
    return (struct report_span){json_object_get(span.before, name), json_object_get(span.after, name)};
}

struct report_span report_item(struct report_span span, const char *list, size_t index)
{
    struct report_span lists = report_member(span, list);
    return (struct report_span){json_array_get(lists.before, index), json_array_get(lists.after, index)};
}

void report_append(struct report_text *to, const char *format, ...)
{
    size_t length = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
    va_end(arguments);
}

struct report_text report_printable(const char *string)
{
    struct report_text shown = {""};
    report_append(&shown, "%s", string ? string : "");
    for (char *next = shown.text; *next; next++)
        if (*next < ' ' || *next > '~')
            *next = *next == '\n' || *next == '\t' ? ' ' : '?';
    return shown;
}

struct report_text report_string(const json_t *object, const char *name)
{
    return report_printable(json_string_value(json_object_get(object, name)));
}

struct report_text report_cpus(const json_t *thread)
{
    const json_t *cpus = json_object_get(thread, "cpus");
    size_t count = json_array_size(cpus);
    struct report_text list = {""};
    for (size_t i = 0; i < count; i++) {
        double first = json_number_value(json_array_get(cpus, i));
        double last = first;
        for (; i + 1 < count && json_number_value(json_array_get(cpus, i + 1)) == last + 1; i++)
            last++;
        report_append(&list, "%s%.0f", *list.text ? "," : "", first);
        if (last > first)
            report_append(&list, "-%.0f", last);
    }
    return count ? list : (struct report_text){"any"};
}

struct report_text report_blocks(const json_t *thread)
{
    const json_t *blocks = json_object_get(thread, "blocks");
    struct report_text list = {""};
    for (size_t i = 0; i < json_array_size(blocks); i++)
        report_append(&list, "%s%s", i ? "+" : "", report_string(json_array_get(blocks, i), "type").text);
    return list;
}

const json_t *report_thread(const json_t *stats, size_t index)
{
    const json_t *threads = json_object_get(stats, "threads");
    if (index < json_array_size(threads) || index > json_array_size(threads) + 1)
        return json_array_get(threads, index);
    const json_t *thread =
        json_object_get(stats, index == json_array_size(threads) ? "io_thread" : "rep_thread");
    return json_is_object(thread) ? thread : NULL;
}

static struct report_text describe_node(const json_t *stats)
{
    struct report_text line = report_string(stats, "state");
    if (strcmp(line.text, "loading") == 0)
        report_append(&line, " %.0f%%",
                      100 * report_number(json_object_get(stats, "durability"), "recovery_progress"));
    report_append(&line, ", version %s, pid %.0f, up %s", report_string(stats, "version").text,
                  report_number(stats, "pid"), quantity_duration(report_number(stats, "uptime_ns")).text);
    return line;
}

static struct report_text describe_layout(const json_t *stats)
{
    struct report_text line = report_string(stats, "layout");
    report_append(&line, ", responsiveness %.0f, %.0f partitions", report_number(stats, "responsiveness"),
                  report_number(stats, "partitions"));
    return line;
}

static struct report_text describe_data(const json_t *stats)
{
    struct report_text line = {""};
    double rows = report_number(stats, "rows");
    report_append(&line, "%.0f row%s in %s, of %s allowed", rows, print_plural((uint64_t)rows),
                  quantity_bytes(report_number(stats, "memory_used")).text,
                  quantity_bytes(report_number(stats, "memory_limit")).text);
    if (report_number(stats, "memory_resident") > 0)
        report_append(&line, "; the whole process takes %s",
                      quantity_bytes(report_number(stats, "memory_resident")).text);
    return line;
}

static struct report_text describe_clients(const json_t *stats)
{
    struct report_text line = {""};
    report_append(&line, "%.0f connected, %.0f open transactions", report_number(stats, "connections"),
                  report_number(stats, "open_transactions"));
    return line;
}

static struct report_text describe_durability(const json_t *durability)
{
    struct report_text line = report_string(durability, "mode");
    report_append(&line, ", epoch %.0f (on disk up to %.0f), redo %s of %s",
                  report_number(durability, "epoch"), report_number(durability, "durable_epoch"),
                  quantity_bytes(report_number(durability, "redo_used")).text,
                  quantity_bytes(report_number(durability, "redo_size")).text);
    return line;
}

static struct report_text describe_checkpoints(const json_t *durability)
{
    struct report_text line = {""};
    report_append(&line, "%.0f done", report_number(durability, "checkpoints"));
    if (report_is_true(durability, "checkpoint_running") ||
        report_number(durability, "checkpoint_running") > 0)
        report_append(&line, ", one at %.0f%%", 100 * report_number(durability, "checkpoint_progress"));
    report_append(&line, ", background share %.0f%%", 100 * report_number(durability, "background_share"));
    return line;
}

static struct report_text describe_group(const json_t *group)
{
    struct report_text line = {""};
    report_append(&line, "%s, term %.0f, %.0f of %.0f in sync, lag %.0f epochs (%s)%s",
                  report_is_true(group, "primary") ? "primary" : "not the primary",
                  report_number(group, "term"), report_number(group, "in_sync"),
                  report_number(group, "members"), report_number(group, "lag_epochs"),
                  quantity_duration(report_number(group, "lag_ns")).text,
                  report_is_true(group, "arbiter_up") ? "" : ", can't reach etcd");
    return line;
}

size_t report_summary(const json_t *stats, struct report_line lines[REPORT_LINES_MAX])
{
    size_t count = 0;
    lines[count++] = (struct report_line){"node", describe_node(stats)};
    lines[count++] = (struct report_line){"layout", describe_layout(stats)};
    lines[count++] = (struct report_line){"data", describe_data(stats)};
    lines[count++] = (struct report_line){"clients", describe_clients(stats)};

    const json_t *durability = json_object_get(stats, "durability");
    if (strcmp(report_string(durability, "mode").text, "none") == 0) {
        lines[count++] = (struct report_line){"durability", {"none"}};
    } else {
        lines[count++] = (struct report_line){"durability", describe_durability(durability)};
        lines[count++] = (struct report_line){"checkpoints", describe_checkpoints(durability)};
    }
    if (json_is_object(json_object_get(stats, "group")))
        lines[count++] = (struct report_line){"group", describe_group(json_object_get(stats, "group"))};
    return count;
}
