#include "config/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "config/automatic_layout.h"
#include "config/layout_notices.h"
#include "config/layout_string.h"
#include "config/named_layouts.h"
#include "config/pinning.h"
#include "config/responsiveness.h"
#include "config/spinning.h"
#include "config/thread_config.h"

const char *block_type_name(enum block_type type)
{
    return thread_config_type_name(type);
}

unsigned layout_count(const struct layout *layout, enum block_type type)
{
    unsigned count = thread_plan_runs(&layout->io, type);
    for (size_t i = 0; i < layout->thread_count; i++)
        count += thread_plan_runs(&layout->threads[i], type);
    return count;
}

bool thread_plan_is_placed_like(const struct thread_plan *a, const struct thread_plan *b)
{
    return CPU_EQUAL(&a->cpus, &b->cpus) && a->is_realtime == b->is_realtime && a->has_nice == b->has_nice &&
           a->nice == b->nice;
}

/* A thread whose entry has no attributes. */
static struct thread_plan plain_thread(const struct settings *settings)
{
    static const unsigned adaptive_spin_us_max[] = {
        [SPIN_METHOD_AUTO] = 100,
        [SPIN_METHOD_COST_BASED] = 100,
        [SPIN_METHOD_LATENCY_OPTIMISED] = 200,
        [SPIN_METHOD_DATABASE_MACHINE] = 500,
    };
    struct thread_plan thread = {.is_realtime = settings->realtime_scheduler,
                                 .spin_us = SPIN_ADAPTIVE,
                                 .adaptive_spin_us_max = adaptive_spin_us_max[settings->spin_method]};
    bool has_timer = settings->spin_timer_us != SPIN_TIMER_ADAPTIVE;
    if (settings->spin_method == SPIN_METHOD_STATIC ||
        (settings->spin_method == SPIN_METHOD_AUTO && has_timer))
        thread.spin_us = has_timer ? (int)settings->spin_timer_us : 0;
    return thread;
}

static struct thread_plan thread_of_entry(const struct thread_entry *entry, struct thread_plan thread)
{
    thread.type = entry->type == THREAD_WATCHDOG ? BLOCK_IO : entry->type;
    thread.blocks = entry->type == THREAD_WATCHDOG ? 0 : 1U << entry->type;
    thread.cpus = entry->cpus;
    thread.is_pinned = CPU_COUNT(&entry->cpus) > 0;
    thread.nosend = entry->numbers[ATTRIBUTE_NOSEND] || entry->type == BLOCK_LOG || entry->type == BLOCK_REP;
    thread.has_nice = entry->has[ATTRIBUTE_THREAD_PRIO];
    if (thread.has_nice)
        thread.nice = thread_config_nice(entry->numbers[ATTRIBUTE_THREAD_PRIO]);
    if (entry->has[ATTRIBUTE_REALTIME] || thread.has_nice)
        thread.is_realtime = entry->numbers[ATTRIBUTE_REALTIME];
    if (entry->has[ATTRIBUTE_SPINTIME])
        thread.spin_us = (int)MIN(entry->numbers[ATTRIBUTE_SPINTIME], SPINTIME_US_MAX);
    return thread;
}

/* Fills in all the threads of one type, and returns their number. */
static size_t make_threads(struct thread_plan *threads, unsigned type, const struct thread_config *config,
                           const struct thread_plan *plain)
{
    uint16_t made = 0;
    for (const struct thread_entry *entry = config->entries; entry < config->entries + config->entry_count;
         entry++) {
        int cpu = -1;
        for (uint32_t i = 0; entry->type == type && i < entry->numbers[ATTRIBUTE_COUNT]; i++, made++) {
            threads[made] = thread_of_entry(entry, *plain);
            snprintf(threads[made].name, sizeof threads[made].name, "%s-%u", thread_config_type_name(type),
                     made);
            if (thread_entry_binds(entry)) {
                cpu = cpu_list_next(&entry->cpus, cpu + 1);
                threads[made].cpus = cpu_list_of(cpu);
            }
        }
    }
    return made;
}

/* If no thread has `guest` as its type, each thread that runs `host` runs one too. */
static void place_beside(struct layout *layout, enum block_type guest, enum block_type host)
{
    if (layout_count(layout, guest))
        return;
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (thread_plan_runs(&layout->threads[i], host))
            layout->threads[i].blocks |= 1U << guest;
    }
}

/* A recv thread that may send has a send block. Those of the others go to the next threads that may. */
static void place_send(struct layout *layout, unsigned recv_count)
{
    if (layout_count(layout, BLOCK_SEND))
        return;
    for (size_t i = 0, placed = 0; i < layout->thread_count && placed < recv_count; i++) {
        if (!layout->threads[i].nosend) {
            layout->threads[i].blocks |= 1U << BLOCK_SEND;
            placed++;
        }
    }
}

static void place_blocks(struct layout *layout, const struct thread_config *config,
                         const struct thread_plan *plain, bool is_durable)
{
    enum block_type types_end = is_durable ? BLOCK_IO : BLOCK_LOG;
    size_t thread_count = 0;
    for (enum block_type type = 0; type < types_end; type++)
        thread_count += config->thread_counts[type];
    layout->threads = memory_need(thread_count * sizeof *layout->threads);
    for (enum block_type type = 0; type < types_end; type++)
        layout->thread_count += make_threads(&layout->threads[layout->thread_count], type, config, plain);
    make_threads(&layout->io, BLOCK_IO, config, plain);
    make_threads(&layout->watchdog, THREAD_WATCHDOG, config, plain);

    place_beside(layout, BLOCK_TC, BLOCK_MAIN);
    place_beside(layout, BLOCK_TC, BLOCK_RECV);
    place_beside(layout, BLOCK_LDM, BLOCK_TC);
    place_send(layout, config->thread_counts[BLOCK_RECV]);
    if (!config->thread_counts[BLOCK_MAIN])
        layout->threads[0].blocks |= 1U << BLOCK_MAIN;
}

/* A node of a group has the thread whatever its entry's count is. */
static void place_rep(struct layout *layout, const struct thread_config *config,
                      const struct thread_plan *plain, bool has_arbiter)
{
    if (!has_arbiter || !make_threads(&layout->rep, BLOCK_REP, config, plain))
        layout->rep = thread_of_entry(&(struct thread_entry){.type = BLOCK_REP}, *plain);
    snprintf(layout->rep.name, sizeof layout->rep.name, "rep-0");
    layout->rep.never_spins = "it waits for other nodes";
}

static void keep_running_thread(struct layout *layout, struct thread_plan *thread,
                                const struct thread_plan *running, const struct thread_plan *plain)
{
    if (!thread_plan_is_placed_like(thread, running) && !thread_plan_is_placed_like(thread, plain))
        notices_add(
            &layout->notices,
            "ThreadConfig: a reshape leaves %s as it is, so its attributes are ignored; they need a restart",
            thread->name);
    *thread = *running;
}

static bool check_blocks(const struct layout *layout, const struct settings *settings,
                         struct failure *failure)
{
    unsigned ldms = layout_count(layout, BLOCK_LDM);
    if (settings->partitions_per_node && ldms > settings->partitions_per_node)
        return failure_set(
            failure,
            "the layout has %u ldms, but PartitionsPerNode is %u, and each ldm needs a partition; "
            "use fewer ldms, or start the node with PartitionsPerNode=%u",
            ldms, settings->partitions_per_node, ldms);
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (!layout->threads[i].nosend)
            return true;
    }
    return failure_set(failure,
                       "every thread has nosend=1, so none could send a reply; add a send thread, or "
                       "remove one nosend");
}

static bool pin_threads(struct layout *layout, bool pins_itself, const struct settings *settings,
                        const struct machine *machine, struct failure *failure)
{
    if (CPU_COUNT(&settings->execute_cpus))
        return pinning_lock(layout, &settings->execute_cpus, failure);
    if (pins_itself)
        pinning_spread(layout, machine);
    return true;
}

static void find_numa_nodes(struct layout *layout, const struct machine *machine)
{
    for (size_t i = 0; i < layout->thread_count; i++)
        layout->threads[i].numa_node = machine_common_numa_node(machine, &layout->threads[i].cpus);
    layout->io.numa_node = machine_common_numa_node(machine, &layout->io.cpus);
    layout->rep.numa_node = machine_common_numa_node(machine, &layout->rep.cpus);
    layout->watchdog.numa_node = machine_common_numa_node(machine, &layout->watchdog.cpus);
}

static bool plan_string(struct layout *layout, const char *text, bool pins_itself, const struct layout *first,
                        const struct settings *settings, const struct machine *machine,
                        struct failure *failure)
{
    struct thread_config config;
    if (!thread_config_parse(&config, text, failure))
        return false;
    struct thread_plan plain = plain_thread(settings);
    place_blocks(layout, &config, &plain, settings->durability != DURABILITY_NONE);
    place_rep(layout, &config, &plain, settings->arbiter);
    layout_notices_on_entries(&layout->notices, &config, settings);
    thread_config_free(&config);

    if (!pin_threads(layout, pins_itself, settings, machine, failure) ||
        !pinning_check(layout, machine, failure) || !check_blocks(layout, settings, failure))
        return false;
    if (first) {
        keep_running_thread(layout, &layout->io, &first->io, &plain);
        keep_running_thread(layout, &layout->rep, &first->rep, &plain);
        keep_running_thread(layout, &layout->watchdog, &first->watchdog, &plain);
    }
    find_numa_nodes(layout, machine);
    spinning_plan(layout, settings, machine);
    layout_notices_on_plan(layout, settings, machine);
    layout->thread_config = layout_string_format(layout, &plain);
    return true;
}

bool layout_plan(struct layout *layout, const char *name_or_string, const struct settings *settings,
                 const struct machine *machine, struct failure *failure)
{
    return layout_replan(layout, name_or_string, NULL, settings, machine, failure);
}

bool layout_replan(struct layout *layout, const char *name_or_string, const struct layout *first,
                   const struct settings *settings, const struct machine *machine, struct failure *failure)
{
    const char *text =
        name_or_string && *text_skip_blanks(name_or_string) ? name_or_string : settings->thread_config;
    const struct named_layout *named = text ? named_layouts_find(text) : NULL;
    char *generated = NULL;
    if (!text && settings->max_execution_threads && !settings->automatic_thread_config)
        generated = named_layouts_for_execution_threads(settings->max_execution_threads);
    else if (!text || (named && !named->thread_config))
        generated = automatic_layout(settings, machine, !first);

    *layout = (struct layout){.is_unasked = !text, .max_batch_size = named ? named->max_batch_size : 0};
    const char *string = generated ? generated : named ? named->thread_config : text;
    bool is_planned = plan_string(layout, string, named && !generated, first, settings, machine, failure);
    free(generated);
    if (!is_planned) {
        layout_free(layout);
        return failure_set(failure, "ThreadConfig: %s", failure->message);
    }
    if (!text)
        text = layout->thread_count == 1 ? "single" : layout->thread_config;
    layout->name = named ? text_format("%s", named->name) : text_trimmed(text, strlen(text));
    return true;
}

void layout_free(struct layout *layout)
{
    free(layout->threads);
    free(layout->name);
    free(layout->thread_config);
    notices_free(&layout->notices);
    *layout = (struct layout){0};
}

void layout_note_fixed_batches(const struct layout *layout, const struct settings *settings,
                               struct notices *notices)
{
    if (layout->max_batch_size || settings->max_batch_size)
        notices_add(
            notices,
            "MaxBatchSize is fixed at %u, so the responsiveness sets only how often sockets are written",
            layout->max_batch_size ? layout->max_batch_size : settings->max_batch_size);
}

struct settings layout_settings_in_force(const struct layout *layout, const struct settings *settings)
{
    struct settings in_force = *settings;
    in_force.thread_config = layout->name;
    if (layout->max_batch_size)
        in_force.max_batch_size = layout->max_batch_size;
    else if (!settings->max_batch_size)
        in_force.max_batch_size = responsiveness_flush_signals(settings->responsiveness);
    return in_force;
}
