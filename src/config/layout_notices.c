#include "config/layout_notices.h"

static bool has_attributes(const struct thread_entry *entry)
{
    for (unsigned attribute = 0; attribute < ATTRIBUTES; attribute++) {
        if (attribute != ATTRIBUTE_COUNT && entry->has[attribute])
            return true;
    }
    return false;
}

static bool is_idle_type(unsigned type, const struct settings *settings)
{
    return type > THREAD_WATCHDOG || (type == BLOCK_REP && !settings->arbiter);
}

/* `noted` has a bit for each type, so that a thousand entries don't give a thousand lines. */
static void note_idle_attributes(struct notices *notices, const struct thread_entry *entry,
                                 const struct settings *settings, unsigned *noted)
{
    if (is_idle_type(entry->type, settings) || (*noted >> entry->type & 1U) || !has_attributes(entry))
        return;
    const char *type = thread_config_type_name(entry->type);
    uint32_t count = entry->numbers[ATTRIBUTE_COUNT];
    if (count == 0)
        notices_add(notices, "ThreadConfig: %s has count=0, so its other attributes are ignored", type);
    else if ((entry->type == BLOCK_IO || entry->type == BLOCK_LOG) && settings->durability == DURABILITY_NONE)
        notices_add(notices,
                    "ThreadConfig: Durability=none starts no %s thread, so its attributes are ignored", type);
    else if (thread_entry_binds(entry) && (uint32_t)CPU_COUNT(&entry->cpus) > count)
        notices_add(notices,
                    "ThreadConfig: %s has count=%u, so it uses only %u of the %d CPUs in its cpubind; raise "
                    "count, or use cpuset",
                    type, count, count, CPU_COUNT(&entry->cpus));
    else
        return;
    *noted |= 1U << entry->type;
}

void layout_notices_on_entries(struct notices *notices, const struct thread_config *config,
                               const struct settings *settings)
{
    for (unsigned type = 0; type < THREAD_TYPE_COUNT; type++) {
        if (config->thread_counts[type] && is_idle_type(type, settings))
            notices_add(notices, "ThreadConfig: baton has no work for %s threads, so it starts none",
                        thread_config_type_name(type));
    }
    bool is_exclusive = false, is_spintime_cut = false;
    unsigned noted = 0;
    for (const struct thread_entry *entry = config->entries; entry < config->entries + config->entry_count;
         entry++) {
        is_exclusive |= entry->has[ATTRIBUTE_CPUBIND_EXCLUSIVE] || entry->has[ATTRIBUTE_CPUSET_EXCLUSIVE];
        is_spintime_cut |= entry->numbers[ATTRIBUTE_SPINTIME] > SPINTIME_US_MAX;
        note_idle_attributes(notices, entry, settings, &noted);
    }
    if (is_exclusive)
        notices_add(notices, "ThreadConfig: Linux can't reserve CPUs for a thread, so cpubind_exclusive and "
                             "cpuset_exclusive work as cpubind and cpuset");
    if (is_spintime_cut)
        notices_add(notices, "ThreadConfig: spintime is cut to %d microseconds", SPINTIME_US_MAX);
}

static void note_spinning(struct layout *layout, const struct settings *settings,
                          const struct machine *machine)
{
    size_t sharing = 0;
    for (const struct thread_plan *thread = layout->threads; thread < layout->threads + layout->thread_count;
         thread++) {
        sharing += thread->shares_cpu;
        bool is_asked_to_spin = thread->spin_us == SPIN_ADAPTIVE ? settings->spin_method != SPIN_METHOD_AUTO
                                                                 : thread->spin_us > 0;
        if (thread->never_spins && !thread->shares_cpu && !machine->has_cpu_quota && is_asked_to_spin)
            notices_add(&layout->notices, "%s never spins, because %s; io={cpubind=N} gives io another CPU",
                        thread->name, thread->never_spins);
    }
    if (machine->has_cpu_quota)
        notices_add(&layout->notices, "this process has a CPU quota of %.4g CPUs, so its threads never spin",
                    machine->cpu_quota);
    else if (sharing)
        notices_add(&layout->notices, "%zu of the layout's %zu threads share CPUs, so they never spin",
                    sharing, layout->thread_count);
}

/* With isolcpus that is intended, but with taskset it is probably a mistake. */
static void note_cpus_beyond_mask(struct layout *layout, const struct machine *machine)
{
    cpu_set_t pinned;
    CPU_OR(&pinned, &layout->io.cpus, &layout->watchdog.cpus);
    CPU_OR(&pinned, &pinned, &layout->rep.cpus);
    for (size_t i = 0; i < layout->thread_count; i++)
        CPU_OR(&pinned, &pinned, &layout->threads[i].cpus);
    cpu_set_t beyond = cpu_list_without(&pinned, &machine->cpus);
    if (CPU_COUNT(&beyond))
        notices_add(&layout->notices,
                    "threads are pinned to CPU%s %s, outside the inherited affinity mask, %s",
                    CPU_COUNT(&beyond) > 1 ? "s" : "", cpu_list_format(&beyond).text,
                    cpu_list_format(&machine->cpus).text);
}

void layout_notices_on_plan(struct layout *layout, const struct settings *settings,
                            const struct machine *machine)
{
    note_spinning(layout, settings, machine);
    note_cpus_beyond_mask(layout, machine);
    if (layout->max_batch_size && settings->max_batch_size > 1)
        notices_add(&layout->notices, "MaxBatchSize is ignored, because the unbatched layout wins over it");
}
