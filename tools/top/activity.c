#include "top/activity.h"

#include "base/clock.h"
#include "common/report.h"
#include "common/traffic.h"

#include <math.h>
#include <stdbool.h>

/* Two readings of the node, or of one thread or block. */
struct span {
    const json_t *before, *after;
    double ns;
};

static double growth(struct span span, const char *name)
{
    return fmax(report_number(span.after, name) - report_number(span.before, name), 0);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double per_second(struct span span, const char *name)
{
    return ratio(growth(span, name) * NS_PER_SECOND, span.ns);
}

static double share(struct span span, const char *name)
{
    return fmin(ratio(growth(span, name), span.ns), 1);
}

static bool find_part(struct span whole, const char *list, size_t index, struct span *part)
{
    *part = (struct span){json_array_get(json_object_get(whole.before, list), index),
                          json_array_get(json_object_get(whole.after, list), index), whole.ns};
    return part->after != NULL;
}

/* Blocks are timed in samples and by the clock, which goes on while their thread waits for a CPU. The
 * threads' time is exact, and the blocks' together can't exceed it. */
static double block_scale_of(struct span node)
{
    double threads_ns = 0;
    double blocks_ns = 0;
    struct span thread;
    struct span block;
    for (size_t i = 0; find_part(node, "threads", i, &thread); i++) {
        threads_ns += growth(thread, "busy_ns");
        for (size_t j = 0; find_part(thread, "blocks", j, &block); j++)
            blocks_ns += growth(block, "busy_ns");
    }
    return fmin(ratio(threads_ns, blocks_ns), 1);
}

static json_t *block_activity(struct span block, double scale)
{
    return json_pack("{ss sf sf sf sI}", "type", report_string(block.after, "type").text, "work",
                     fmin(ratio(growth(block, "busy_ns") * scale, block.ns), 1), "signals_per_sec",
                     per_second(block, "signals"), "batch",
                     ratio(growth(block, "signals"), growth(block, "batches")), "queue_depth",
                     json_integer_value(json_object_get(block.after, "queue_depth")));
}

static json_t *thread_activity(struct span thread, double block_scale)
{
    json_t *blocks = json_array();
    double signals = 0;
    double batches = 0;
    double queue_depth = 0;
    struct span block;
    for (size_t i = 0; find_part(thread, "blocks", i, &block); i++) {
        json_array_append_new(blocks, block_activity(block, block_scale));
        signals += growth(block, "signals");
        batches += growth(block, "batches");
        queue_depth += report_number(block.after, "queue_depth");
    }

    json_t *activity = json_object();
    json_object_set_new(activity, "name", json_string(report_string(thread.after, "name").text));
    json_object_set_new(activity, "cpus", json_deep_copy(json_object_get(thread.after, "cpus")));
    json_object_set_new(activity, "work", json_real(share(thread, "busy_ns")));
    json_object_set_new(activity, "spin", json_real(share(thread, "spin_ns")));
    json_object_set_new(activity, "run_delay", json_real(share(thread, "run_delay_ns")));
    json_object_set_new(activity, "signals_per_sec", json_real(per_second(thread, "signals")));
    json_object_set_new(activity, "wakeups_per_sec", json_real(per_second(thread, "wakeups")));
    json_object_set_new(activity, "batch", json_real(ratio(signals, batches)));
    json_object_set_new(activity, "queue_depth", json_integer((json_int_t)fmin(queue_depth, UINT32_MAX)));
    json_object_set_new(activity, "blocks", blocks);
    return activity;
}

static bool is_unchanged(struct span node, const char *name)
{
    return report_number(node.before, name) == report_number(node.after, name);
}

json_t *activity_between(const json_t *before, const json_t *after)
{
    struct span node = {before, after,
                        report_number(after, "uptime_ns") - report_number(before, "uptime_ns")};
    if (!before || node.ns <= 0 || !is_unchanged(node, "pid") || !is_unchanged(node, "reshapes"))
        return NULL;

    json_t *threads = json_array(), *tables = json_deep_copy(json_object_get(after, "tables"));
    double block_scale = block_scale_of(node);
    struct span thread;
    for (size_t i = 0; find_part(node, "threads", i, &thread); i++)
        json_array_append_new(threads, thread_activity(thread, block_scale));
    return json_pack(
        "{ss sf sf sf sf sI so so so}", "layout", report_string(after, "layout").text, "seconds",
        node.ns / NS_PER_SECOND, "ops_per_sec", per_second(node, "ops"), "syscalls_per_op",
        ratio(growth(node, "syscalls"), growth(node, "ops")), "query_read_share",
        ratio(growth(node, "query_reads"), growth(node, "query_reads") + growth(node, "ldm_reads")),
        "memory_resident", (json_int_t)report_number(after, "memory_resident"), "traffic",
        traffic_between(before, after), "tables", tables ? tables : json_array(), "threads", threads);
}
