#include "top/activity.h"

#include "base/clock.h"
#include "common/report.h"
#include "common/traffic.h"

#include <math.h>
#include <stdbool.h>

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double per_second(struct report_span span, const char *name, double elapsed_ns)
{
    return ratio(report_growth(span, name) * NS_PER_SECOND, elapsed_ns);
}

static double share(struct report_span span, const char *name, double elapsed_ns)
{
    return fmin(ratio(report_growth(span, name), elapsed_ns), 1);
}

/* Blocks are timed in samples and by the clock, which goes on while their thread waits for a CPU. The
 * threads' time is exact, and the blocks' together can't exceed it. */
static double block_scale_of(struct report_span node)
{
    double threads_ns = 0;
    double blocks_ns = 0;
    struct report_span thread;
    struct report_span block;
    for (size_t i = 0; (thread = report_item(node, "threads", i)).after; i++) {
        threads_ns += report_growth(thread, "busy_ns");
        for (size_t j = 0; (block = report_item(thread, "blocks", j)).after; j++)
            blocks_ns += report_growth(block, "busy_ns");
    }
    return fmin(ratio(threads_ns, blocks_ns), 1);
}

static json_t *block_activity(struct report_span block, double elapsed_ns, double scale)
{
    return json_pack("{ss sf sf sf sI}", "type", report_string(block.after, "type").text, "work",
                     fmin(ratio(report_growth(block, "busy_ns") * scale, elapsed_ns), 1), "signals_per_sec",
                     per_second(block, "signals", elapsed_ns), "batch",
                     ratio(report_growth(block, "signals"), report_growth(block, "batches")), "queue_depth",
                     json_integer_value(json_object_get(block.after, "queue_depth")));
}

static json_t *thread_activity(struct report_span thread, double elapsed_ns, double block_scale)
{
    json_t *blocks = json_array();
    double signals = 0;
    double batches = 0;
    double queue_depth = 0;
    struct report_span block;
    for (size_t i = 0; (block = report_item(thread, "blocks", i)).after; i++) {
        json_array_append_new(blocks, block_activity(block, elapsed_ns, block_scale));
        signals += report_growth(block, "signals");
        batches += report_growth(block, "batches");
        queue_depth += report_number(block.after, "queue_depth");
    }

    json_t *activity = json_object();
    json_object_set_new(activity, "name", json_string(report_string(thread.after, "name").text));
    json_object_set_new(activity, "cpus", json_deep_copy(json_object_get(thread.after, "cpus")));
    json_object_set_new(activity, "work", json_real(share(thread, "busy_ns", elapsed_ns)));
    json_object_set_new(activity, "spin", json_real(share(thread, "spin_ns", elapsed_ns)));
    json_object_set_new(activity, "run_delay", json_real(share(thread, "run_delay_ns", elapsed_ns)));
    json_object_set_new(activity, "signals_per_sec", json_real(per_second(thread, "signals", elapsed_ns)));
    json_object_set_new(activity, "wakeups_per_sec", json_real(per_second(thread, "wakeups", elapsed_ns)));
    json_object_set_new(activity, "batch", json_real(ratio(signals, batches)));
    json_object_set_new(activity, "queue_depth", json_integer((json_int_t)fmin(queue_depth, UINT32_MAX)));
    json_object_set_new(activity, "blocks", blocks);
    return activity;
}

static bool is_unchanged(struct report_span node, const char *name)
{
    return report_number(node.before, name) == report_number(node.after, name);
}

json_t *activity_between(const json_t *before, const json_t *after)
{
    struct report_span node = {before, after};
    double elapsed_ns = report_growth(node, "uptime_ns");
    if (!before || elapsed_ns <= 0 || !is_unchanged(node, "pid") || !is_unchanged(node, "reshapes"))
        return NULL;

    json_t *threads = json_array(), *tables = json_deep_copy(json_object_get(after, "tables"));
    double block_scale = block_scale_of(node);
    struct report_span thread;
    for (size_t i = 0; (thread = report_item(node, "threads", i)).after; i++)
        json_array_append_new(threads, thread_activity(thread, elapsed_ns, block_scale));
    return json_pack(
        "{ss sf sf sf sf sI so so so}", "layout", report_string(after, "layout").text, "seconds",
        elapsed_ns / NS_PER_SECOND, "ops_per_sec", per_second(node, "ops", elapsed_ns), "syscalls_per_op",
        ratio(report_growth(node, "syscalls"), report_growth(node, "ops")), "query_read_share",
        ratio(report_growth(node, "query_reads"),
              report_growth(node, "query_reads") + report_growth(node, "ldm_reads")),
        "memory_resident", (json_int_t)report_number(after, "memory_resident"), "traffic",
        traffic_between(before, after), "tables", tables ? tables : json_array(), "threads", threads);
}
