#include "node/check.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/json_build.h"
#include "base/text.h"
#include "base/units.h"
#include "config/thread_config.h"
#include "machine/machine_json.h"
#include "node/client_limits.h"
#include "node/placement.h"

static char *setting_text(const struct settings *settings, const struct setting *setting)
{
    struct buffer value = {0};
    settings_show(settings, setting, &value);
    require(!value.failed);
    char *text = text_trimmed((const char *)value.data, value.length);
    buffer_free(&value);
    return text;
}

static json_t *setting_to_json(const struct settings *settings, const struct setting *setting)
{
    uint64_t number = 0;
    if (settings_number(settings, setting, &number))
        return setting->kind == SETTING_BOOLEAN ? json_boolean(number) : json_integer((json_int_t)number);
    char *text = setting_text(settings, setting);
    json_t *value = json_of_text(text);
    free(text);
    return value;
}

static json_t *thread_to_json(const struct thread_plan *thread, unsigned type)
{
    json_t *blocks = json_array();
    for (enum block_type block = 0; block < BLOCK_TYPE_COUNT; block++) {
        if (thread_plan_runs(thread, block))
            json_array_append_new(blocks, json_string(block_type_name(block)));
    }
    json_t *object =
        json_pack("{ss ss so so sb so}", "name", thread->name, "type", thread_config_type_name(type), "cpus",
                  cpus_to_json(&thread->cpus), "blocks", blocks, "realtime", thread->is_realtime, "nice",
                  thread->has_nice ? json_integer(thread->nice) : json_null());
    json_object_set_new(object, "numa_node",
                        thread->numa_node == NUMA_NODE_NONE ? json_null() : json_integer(thread->numa_node));
    if (type < BLOCK_IO) {
        json_object_set_new(object, "nosend", json_boolean(thread->nosend));
        json_object_set_new(object, "spintime",
                            thread->spin_us == SPIN_ADAPTIVE ? json_string("adaptive")
                                                             : json_integer(thread->spin_us));
        json_object_set_new(object, "shares_cpu", json_boolean(thread->shares_cpu));
        json_object_set_new(object, "never_spins",
                            thread->never_spins ? json_string(thread->never_spins) : json_null());
    }
    return object;
}

static void print_json(const struct config *config, const struct settings *in_force,
                       const struct notices *notices, FILE *output)
{
    const struct layout *layout = &config->layout;
    json_t *settings = json_object(), *threads = json_array(), *lines = json_array();
    for (size_t i = 0; i < SETTING_COUNT; i++)
        json_object_set_new(settings, SETTINGS[i].name, setting_to_json(in_force, &SETTINGS[i]));
    for (size_t i = 0; i < layout->thread_count; i++)
        json_array_append_new(threads, thread_to_json(&layout->threads[i], layout->threads[i].type));
    for (size_t i = 0; i < notices->count; i++)
        json_array_append_new(lines, json_of_text(notices->lines[i]));

    json_t *report =
        json_pack("{so so so so ss so so}", "settings", settings, "threads", threads, "io_thread",
                  thread_to_json(&layout->io, BLOCK_IO), "watchdog_thread",
                  thread_to_json(&layout->watchdog, THREAD_WATCHDOG), "thread_config", layout->thread_config,
                  "machine", machine_to_json(&config->machine), "notices", lines);
    json_object_set_new(report, "rep_thread",
                        config->settings.arbiter ? thread_to_json(&layout->rep, BLOCK_REP) : json_null());
    json_dumpf(report, output, JSON_INDENT(2));
    fputc('\n', output);
    json_decref(report);
}

static int print_text(const char *text, FILE *output)
{
    char *printable = text_printable(text);
    int width = fprintf(output, "%s", printable);
    free(printable);
    return width;
}

static void print_padding(int width, int column_width, FILE *output)
{
    fprintf(output, "%*s", MAX(column_width - width, 0) + 2, "");
}

static void print_setting(const struct config *config, const struct settings *in_force,
                          const struct setting *setting, FILE *output)
{
    uint64_t bytes = 0;
    bool is_size = setting->kind == SETTING_SIZE && settings_number(in_force, setting, &bytes);
    char *value = is_size ? text_format("%s", units_format(bytes).text) : setting_text(in_force, setting);
    fprintf(output, "  %-35s  ", setting->name);
    int width = print_text(*value ? value : "(none)", output);
    free(value);

    const char *origin = config_origin(config, setting);
    if (origin) {
        print_padding(width, 14, output);
        fputs("from ", output);
        print_text(origin, output);
    }
    fputc('\n', output);
}

static void print_thread(const struct thread_plan *thread, FILE *output)
{
    fprintf(output, "  %-10s  %-8s  ", thread->name,
            thread->is_pinned ? cpu_list_format(&thread->cpus).text : "any");
    int width = thread->blocks ? 0 : fprintf(output, "-");
    for (enum block_type block = 0; block < BLOCK_TYPE_COUNT; block++) {
        if (thread_plan_runs(thread, block))
            width += fprintf(output, "%s%s", width ? "+" : "", block_type_name(block));
    }
    bool has_spintime = thread->type < BLOCK_IO && thread->spin_us != SPIN_ADAPTIVE;
    bool is_kept_from_spinning = thread->type < BLOCK_IO && thread->never_spins;
    if (thread->nosend || thread->is_realtime || thread->has_nice || has_spintime || is_kept_from_spinning)
        print_padding(width, 20, output);
    fprintf(output, "%s%s", thread->nosend ? " nosend" : "", thread->is_realtime ? " realtime" : "");
    if (thread->has_nice)
        fprintf(output, " nice=%d", thread->nice);
    if (has_spintime)
        fprintf(output, " spintime=%d", thread->spin_us);
    if (is_kept_from_spinning)
        fprintf(output, " never spins: %s", thread->never_spins);
    fputc('\n', output);
}

static void print_report(const struct config *config, const struct settings *in_force,
                         const struct notices *notices, FILE *output)
{
    const struct machine *machine = &config->machine;
    unsigned cores = machine_count_cores(machine), numa_nodes = machine_count_numa_nodes(machine);
    fprintf(output,
            "Machine\n  CPUs %s (%u usable), %s of memory\n  %u core%s on %u NUMA node%s\n\nSettings\n",
            cpu_list_format(&machine->cpus).text, machine->usable_cpus,
            units_describe_bytes(machine->memory_bytes).text, cores, cores > 1 ? "s" : "", numa_nodes,
            numa_nodes > 1 ? "s" : "");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        print_setting(config, in_force, &SETTINGS[i], output);

    fprintf(output, "\n%-12s  %-8s  Blocks\n", "Threads", "CPUs");
    for (size_t i = 0; i < config->layout.thread_count; i++)
        print_thread(&config->layout.threads[i], output);
    if (config->settings.durability != DURABILITY_NONE)
        print_thread(&config->layout.io, output);
    if (config->settings.arbiter)
        print_thread(&config->layout.rep, output);
    print_thread(&config->layout.watchdog, output);
    fprintf(output, "\nThe same threads, spelled out\n  ThreadConfig = \"%s\";\n",
            config->layout.thread_config);

    for (size_t i = 0; i < notices->count; i++) {
        fputs(i ? "  " : "\nNotices\n  ", output);
        print_text(notices->lines[i], output);
        fputc('\n', output);
    }
}

void check_print(const struct config *config, bool as_json, FILE *output)
{
    struct settings in_force = layout_settings_in_force(&config->layout, &config->settings);
    struct notices notices = {0};
    notices_add_all(&notices, &config->notices);
    /* The default is only an upper bound, which nobody asked for. */
    if (config_origin(config, settings_find("MaxClients")))
        client_limits_plan(config, &notices);
    placement_rehearse(config->layout.threads, config->layout.thread_count, &notices);
    placement_rehearse(&config->layout.io, config->settings.durability != DURABILITY_NONE, &notices);
    placement_rehearse(&config->layout.rep, config->settings.arbiter != NULL, &notices);
    placement_rehearse(&config->layout.watchdog, 1, &notices);
    if (as_json)
        print_json(config, &in_force, &notices, output);
    else
        print_report(config, &in_force, &notices, output);
    notices_free(&notices);
}
