#include "blocks/main/stats_json.h"

#include <jansson.h>
#include <unistd.h>

#include "base/json_build.h"
#include "machine/machine_json.h"

static json_t *figure_json(enum figure_unit unit, uint64_t value)
{
    if (value == FIGURE_UNAVAILABLE)
        return json_null();
    if (unit == UNIT_PER_MILLE)
        return json_real((double)value / PER_MILLE);
    return unit == UNIT_FLAG ? json_boolean(value) : json_integer((json_int_t)value);
}

static json_t *with_figures(json_t *object, const struct figure *table, const uint64_t *values)
{
    for (size_t i = 0; table[i].name; i++)
        object = json_with_member(object, table[i].name, figure_json(table[i].unit, values[i]));
    return object;
}

static json_t *thread_json(const struct thread_snapshot *thread)
{
    json_t *blocks = json_array();
    for (size_t i = 0; i < thread->block_count; i++) {
        json_t *block = json_pack("{s:s}", "type", block_type_name(thread->blocks[i].type));
        blocks =
            json_with_item(blocks, with_figures(block, BLOCK_FIGURE_TABLE, thread->blocks[i].figures.values));
    }
    json_t *object = json_pack("{s:s, s:s, s:i}", "name", thread->plan->name, "type",
                               block_type_name(thread->plan->type), "tid", thread->tid);
    object = json_with_member(object, "cpus", cpus_to_json(&thread->plan->cpus));
    object = with_figures(object, THREAD_FIGURE_TABLE, thread->figures.values);
    return json_with_member(object, "blocks", blocks);
}

static json_t *tables_json(const struct snapshot *snapshot)
{
    json_t *tables = json_array();
    for (size_t i = 0; i < snapshot->table_count; i++)
        tables = json_with_item(tables, with_figures(json_pack("{s:s}", "name", snapshot->tables[i].name),
                                                     TABLE_FIGURE_TABLE, snapshot->tables[i].figures.values));
    return tables;
}

static json_t *count_json(const struct counter *counter)
{
    return json_integer((json_int_t)counter_get(counter));
}

static json_t *errors_json(const struct tally *tally)
{
    json_t *errors = json_object();
    for (enum error_name name = 0; name < ERROR_NAME_COUNT; name++)
        if (counter_get(&tally->errors[name]))
            errors = json_with_member(errors, ERROR_NAMES[name], count_json(&tally->errors[name]));
    return errors;
}

static json_t *latencies_json(const struct latencies *latencies)
{
    json_t *bounds = json_array(), *counts = json_array();
    for (size_t i = 0; i < COUNT_OF(LATENCY_BOUNDS_NS); i++)
        bounds = json_with_item(bounds, json_integer((json_int_t)LATENCY_BOUNDS_NS[i]));
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        counts = json_with_item(counts, count_json(&latencies->counts[i]));
    json_t *histogram = json_with_member(json_object(), "bounds_ns", bounds);
    return json_with_member(json_with_member(histogram, "counts", counts), "sum_ns",
                            count_json(&latencies->sum_ns));
}

static json_t *node_json(const struct snapshot *snapshot)
{
    const struct layout *layout = snapshot->layout;
    json_t *node = json_pack("{s:s, s:i, s:s, s:s, s:s}", "version", BATON_VERSION, "pid", getpid(), "state",
                             snapshot->is_ready ? "ready" : "loading", "layout", layout->name,
                             "thread_config", layout->thread_config);
    node = with_figures(node, NODE_FIGURE_TABLE, snapshot->node.values);
    node = json_with_member(node, "errors", errors_json(&snapshot->tally));
    node = json_with_member(node, "request_latency", latencies_json(&snapshot->tally.request_latencies));
    node = json_with_member(node, "sync_latency", latencies_json(&snapshot->tally.sync_latencies));
    node = json_with_member(node, "tables", tables_json(snapshot));
    node = json_with_member(node, "machine", machine_to_json(snapshot->machine));

    json_t *durability = json_pack("{s:s}", "mode", snapshot->durability_mode);
    durability = with_figures(durability, DURABILITY_FIGURE_TABLE, snapshot->durability.values);
    node = json_with_member(node, "durability", durability);

    json_t *threads = json_array();
    for (size_t i = 0; i < layout->thread_count; i++)
        threads = json_with_item(threads, thread_json(&snapshot->threads[i]));
    node = json_with_member(node, "threads", threads);

    bool is_in_group = snapshot->is_in_group;
    node = json_with_member(
        node, "group",
        is_in_group ? with_figures(json_object(), GROUP_FIGURE_TABLE, snapshot->group.values) : json_null());
    node = json_with_member(node, "rep_thread",
                            is_in_group ? thread_json(&snapshot->threads[layout->thread_count + 1])
                                        : json_null());

    bool has_io = snapshot->thread_count > layout->thread_count;
    return json_with_member(node, "io_thread",
                            has_io ? thread_json(&snapshot->threads[layout->thread_count]) : json_null());
}

static int append(const char *part, size_t length, void *text)
{
    buffer_append(text, bytes_of(part, length));
    return 0;
}

bool stats_json_write(struct buffer *text, const struct snapshot *snapshot)
{
    json_t *node = node_json(snapshot);
    bool is_written =
        node && json_dump_callback(node, append, text, JSON_COMPACT | JSON_REAL_PRECISION(4)) == 0;
    json_decref(node);
    return is_written && !text->failed;
}
