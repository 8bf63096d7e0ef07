#include "bench/load_options.h"

#include "base/buffer.h"
#include "base/text.h"
#include "common/print.h"

const char *const LOAD_PROTOCOL_NAMES[LOAD_PROTOCOLS] = {"native", "resp"};
const char *const LOAD_WORKLOAD_NAMES[LOAD_WORKLOADS] = {"flexasynch", "mixed",  "transfer", "scan",
                                                         "counters",   "lookup", "tatp"};
const char *const LOAD_DISTRIBUTION_NAMES[LOAD_DISTRIBUTIONS] = {"uniform", "zipf", "nurand"};

void load_options_init(struct load_options *options)
{
    *options = (struct load_options){.requesters = 1,
                                     .connections = 1,
                                     .parallel = 32,
                                     .rounds = 500,
                                     .operations = 1,
                                     .loops = 1,
                                     .timeout_seconds = 30,
                                     .columns = 25,
                                     .column_words = 1,
                                     .tables = 1,
                                     .zipf_exponent = 0.99,
                                     .scan_rows = 100,
                                     .seed = 1};
}

static void describe_rows(const struct load_options *options, struct buffer *text)
{
    if (options->workload == LOAD_TRANSFER)
        buffer_printf(text, "%u accounts", options->keys);
    else if (options->workload == LOAD_COUNTERS)
        buffer_printf(text, "%u counters", options->keys);
    else if (options->workload == LOAD_TATP)
        buffer_printf(text, "%u subscribers%s", options->keys,
                      options->distribution == LOAD_UNIFORM ? ", uniform" : "");
    else if (options->fields)
        buffer_printf(text, "%u hashes of %u fields", options->keys, options->fields);
    else if (options->on_kv)
        buffer_printf(text, "%u rows of %u bytes", options->keys, options->value_bytes);
    else
        buffer_printf(text, "%u rows of %u columns", options->keys, options->columns);

    if (options->workload == LOAD_MIXED || options->workload == LOAD_TRANSFER)
        buffer_printf(text, ", %u%% reads", options->read_percent);
    if (options->workload == LOAD_SCAN)
        buffer_printf(text, ", %u rows in each scan", options->scan_rows);
    if (options->workload == LOAD_LOOKUP)
        buffer_printf(text, ", by %s", options->by_key ? "key" : "a unique index");
    if (options->distribution == LOAD_ZIPF)
        buffer_printf(text, ", Zipf %g", options->zipf_exponent);
}

char *load_options_describe(const struct load_options *options)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s workload, %s protocol: ", LOAD_WORKLOAD_NAMES[options->workload],
                  LOAD_PROTOCOL_NAMES[options->protocol]);
    describe_rows(options, &line);
    buffer_printf(&line,
                  "; %u thread%s (-t) on %u connection%s (-con), each with %u transaction%s in flight (-p)",
                  options->requesters, print_plural(options->requesters), options->connections,
                  print_plural(options->connections), options->parallel, print_plural(options->parallel));
    if (options->operations > 1)
        buffer_printf(&line, " of %u operations (-c)", options->operations);
    if (options->rate > 0)
        buffer_printf(&line, ", at %.10g operations a second (--rate)", options->rate);
    char *text = text_format("%.*s", (int)line.length, line.data ? (const char *)line.data : "");
    buffer_free(&line);
    return text;
}

static void set_number(json_t *object, const char *name, uint32_t number)
{
    json_object_set_new(object, name, json_integer(number));
}

json_t *load_options_json(const struct load_options *options)
{
    json_t *json = json_pack("{s:s, s:s, s:b}", "workload", LOAD_WORKLOAD_NAMES[options->workload],
                             "protocol", LOAD_PROTOCOL_NAMES[options->protocol], "kv", options->on_kv);
    set_number(json, "threads", options->requesters);
    set_number(json, "system_threads", load_options_thread_count(options));
    set_number(json, "connections", options->connections);
    set_number(json, "parallel", options->parallel);
    set_number(json, "operations", options->operations);
    set_number(json, "rows", options->keys);
    if (options->workload != LOAD_TRANSFER && options->workload != LOAD_COUNTERS &&
        options->workload != LOAD_TATP)
        set_number(json, "value_bytes", options->value_bytes);
    if (!options->on_kv && options->workload != LOAD_TATP)
        set_number(json, "columns", options->columns);
    if (options->workload == LOAD_MIXED || options->workload == LOAD_TRANSFER)
        set_number(json, "read_share", options->read_percent);
    if (options->workload == LOAD_LOOKUP)
        json_object_set_new(json, "by_key", json_boolean(options->by_key));
    if (options->workload != LOAD_FLEXASYNCH)
        json_object_set_new(json, "distribution",
                            json_string(LOAD_DISTRIBUTION_NAMES[options->distribution]));
    return json;
}

unsigned load_options_thread_count(const struct load_options *options)
{
    int cpus = CPU_COUNT(&options->cpus);
    cpu_set_t usable;
    /* Unless it is given CPUs, the load leaves half of them to a server on the same machine. */
    if (cpus == 0 && sched_getaffinity(0, sizeof usable, &usable) == 0)
        cpus = CPU_COUNT(&usable) / 2;
    return MIN(options->connections, (unsigned)MAX(cpus, 1));
}
