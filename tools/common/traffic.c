#include "common/traffic.h"

#include <math.h>

#include "base/bytes.h"
#include "common/print.h"

static json_t *growth_json(struct report_span span, const char *name)
{
    return json_integer((json_int_t)report_growth(span, name));
}

static double samples_in_bucket(struct report_span histogram, size_t bucket)
{
    struct report_span count = report_item(histogram, "counts", bucket);
    return fmax(json_number_value(count.after) - json_number_value(count.before), 0);
}

/* The upper bound of the bucket in which this share of the samples is reached, or null if there is no sample.
 * The last bucket has no bound, and counts as twice the one before. */
static json_t *percentile_ns(struct report_span histogram, double share)
{
    const json_t *bounds = json_object_get(histogram.after, "bounds_ns");
    double total = 0, reached = 0, bound_ns = 0;
    for (size_t i = 0; report_item(histogram, "counts", i).after; i++)
        total += samples_in_bucket(histogram, i);
    for (size_t i = 0; reached < share * total; i++) {
        reached += samples_in_bucket(histogram, i);
        bound_ns = i < json_array_size(bounds) ? json_number_value(json_array_get(bounds, i)) : 2 * bound_ns;
    }
    return total > 0 ? json_integer((json_int_t)bound_ns) : json_null();
}

static json_t *percentiles(struct report_span histogram)
{
    return json_pack("{so so}", "p50_ns", percentile_ns(histogram, 0.5), "p99_ns",
                     percentile_ns(histogram, 0.99));
}

static json_t *new_errors(struct report_span counts)
{
    json_t *errors = json_object();
    const char *name;
    const json_t *count;
    json_object_foreach ((json_t *)counts.after, name, count) {
        if (report_growth(counts, name) > 0)
            json_object_set_new(errors, name, growth_json(counts, name));
    }
    return errors;
}

json_t *traffic_between(const json_t *before, const json_t *after)
{
    static const char *const counts[] = {"hits",    "misses", "expired",   "evicted",
                                         "commits", "aborts", "lock_waits"};
    struct report_span node = {before, after};
    json_t *traffic =
        json_pack("{so so so}", "request_latency", percentiles(report_member(node, "request_latency")),
                  "sync_latency", percentiles(report_member(node, "sync_latency")), "errors",
                  new_errors(report_member(node, "errors")));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(traffic, counts[i], growth_json(node, counts[i]));
    return traffic;
}

static void describe_percentiles(struct report_text *line, const char *what, const json_t *latency)
{
    if (report_number(latency, "p50_ns") > 0)
        report_append(line, "%s%s p50 <= %s, p99 <= %s", *line->text ? "; " : "", what,
                      quantity_duration(report_number(latency, "p50_ns")).text,
                      quantity_duration(report_number(latency, "p99_ns")).text);
}

static struct report_text describe_latency(const json_t *traffic)
{
    struct report_text line = {""};
    describe_percentiles(&line, "requests", json_object_get(traffic, "request_latency"));
    describe_percentiles(&line, "disk syncs", json_object_get(traffic, "sync_latency"));
    return *line.text ? line : (struct report_text){"no requests"};
}

static struct report_text describe_keys(const json_t *traffic)
{
    struct report_text line = {""};
    double hits = report_number(traffic, "hits"), reads = hits + report_number(traffic, "misses");
    if (reads > 0)
        report_append(&line, "%.1f%% of %.0f reads found their key; ", 100 * hits / reads, reads);
    report_append(&line, "%.0f expired, %.0f evicted", report_number(traffic, "expired"),
                  report_number(traffic, "evicted"));
    return line;
}

static struct report_text describe_transactions(const json_t *traffic)
{
    struct report_text line = {""};
    double waits = report_number(traffic, "lock_waits");
    report_append(&line, "%.0f committed, %.0f aborted; %.0f wait%s for a lock",
                  report_number(traffic, "commits"), report_number(traffic, "aborts"), waits,
                  print_plural((uint64_t)waits));
    return line;
}

static struct report_text describe_errors(json_t *errors)
{
    struct report_text line = {""};
    const char *name;
    const json_t *count;
    json_object_foreach (errors, name, count)
        report_append(&line, "%s%.0f %s", *line.text ? ", " : "", json_number_value(count),
                      report_printable(name).text);
    return *line.text ? line : (struct report_text){"none"};
}

void traffic_describe(const json_t *traffic, struct report_line lines[TRAFFIC_LINES])
{
    lines[0] = (struct report_line){"latency", describe_latency(traffic)};
    lines[1] = (struct report_line){"keys", describe_keys(traffic)};
    lines[2] = (struct report_line){"transactions", describe_transactions(traffic)};
    lines[3] = (struct report_line){"errors", describe_errors(json_object_get(traffic, "errors"))};
}
