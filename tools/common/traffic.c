#include "common/traffic.h"

#include <math.h>

#include "base/bytes.h"
#include "common/print.h"

static double growth(const json_t *before, const json_t *after)
{
    return fmax(json_number_value(after) - json_number_value(before), 0);
}

static json_t *growth_of_member(const json_t *before, const json_t *after, const char *name)
{
    return json_integer((json_int_t)growth(json_object_get(before, name), json_object_get(after, name)));
}

/* The bound of the bucket that reaches this share. null if there is no sample; past the last bound, twice
 * that. */
static json_t *percentile_ns(const json_t *before, const json_t *after, double share)
{
    const json_t *earlier = json_object_get(before, "counts"), *counts = json_object_get(after, "counts");
    const json_t *bounds = json_object_get(after, "bounds_ns");
    double total = 0, reached = 0, bound_ns = 0;
    for (size_t i = 0; i < json_array_size(counts); i++)
        total += growth(json_array_get(earlier, i), json_array_get(counts, i));
    for (size_t i = 0; reached < share * total; i++) {
        reached += growth(json_array_get(earlier, i), json_array_get(counts, i));
        bound_ns = i < json_array_size(bounds) ? json_number_value(json_array_get(bounds, i)) : 2 * bound_ns;
    }
    return total > 0 ? json_integer((json_int_t)bound_ns) : json_null();
}

static json_t *percentiles(const json_t *before, const json_t *after, const char *name)
{
    const json_t *earlier = json_object_get(before, name), *histogram = json_object_get(after, name);
    return json_pack("{so so}", "p50_ns", percentile_ns(earlier, histogram, 0.5), "p99_ns",
                     percentile_ns(earlier, histogram, 0.99));
}

static json_t *new_errors(const json_t *before, json_t *after)
{
    json_t *errors = json_object();
    const char *name;
    const json_t *count;
    json_object_foreach (after, name, count) {
        if (growth(json_object_get(before, name), count) > 0)
            json_object_set_new(errors, name, growth_of_member(before, after, name));
    }
    return errors;
}

json_t *traffic_between(const json_t *before, const json_t *after)
{
    static const char *const counts[] = {"hits",    "misses", "expired",   "evicted",
                                         "commits", "aborts", "lock_waits"};
    json_t *traffic =
        json_pack("{so so so}", "request_latency", percentiles(before, after, "request_latency"),
                  "sync_latency", percentiles(before, after, "sync_latency"), "errors",
                  new_errors(json_object_get(before, "errors"), json_object_get(after, "errors")));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(traffic, counts[i], growth_of_member(before, after, counts[i]));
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
    describe_percentiles(&line, "syncs", json_object_get(traffic, "sync_latency"));
    return *line.text ? line : (struct report_text){"no requests"};
}

static struct report_text describe_keys(const json_t *traffic)
{
    struct report_text line = {""};
    double hits = report_number(traffic, "hits"), reads = hits + report_number(traffic, "misses");
    if (reads > 0)
        report_append(&line, "%.1f%% of %.0f reads found theirs; ", 100 * hits / reads, reads);
    report_append(&line, "%.0f expired, %.0f evicted", report_number(traffic, "expired"),
                  report_number(traffic, "evicted"));
    return line;
}

static struct report_text describe_transactions(const json_t *traffic)
{
    struct report_text line = {""};
    report_append(&line, "%.0f committed, %.0f aborted; %.0f waits for a lock",
                  report_number(traffic, "commits"), report_number(traffic, "aborts"),
                  report_number(traffic, "lock_waits"));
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
