#include "config/pinning.h"

static void bind_thread(struct thread_plan *thread, int cpu)
{
    require(cpu >= 0);
    thread->cpus = cpu_list_of(cpu);
    thread->is_pinned = true;
}

bool pinning_is_ours(const struct machine *machine)
{
    return machine->usable_cpus == (unsigned)CPU_COUNT(&machine->cpus);
}

void pinning_spread(struct layout *layout, const struct machine *machine)
{
    if (!pinning_is_ours(machine) || layout->thread_count > machine->usable_cpus)
        return;

    cpu_set_t later = machine_later_siblings(machine), chosen = cpu_list_without(&machine->cpus, &later);
    CPU_LIST_FOREACH (cpu, &later) {
        if ((size_t)CPU_COUNT(&chosen) < layout->thread_count)
            CPU_SET(cpu, &chosen);
    }
    int cpu = -1;
    for (size_t i = 0; i < layout->thread_count; i++) {
        cpu = cpu_list_next(&chosen, cpu + 1);
        bind_thread(&layout->threads[i], cpu);
    }
}

/* NDB lets threads share these CPUs only in the small layouts that it had first. */
static bool may_share_locked_cpus(const struct layout *layout)
{
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (layout->threads[i].type == BLOCK_TC || layout->threads[i].type == BLOCK_SEND)
            return false;
    }
    return layout_count(layout, BLOCK_RECV) == 1;
}

bool pinning_lock(struct layout *layout, const cpu_set_t *cpus, struct failure *failure)
{
    static const enum block_type order[] = {BLOCK_MAIN, BLOCK_LDM,   BLOCK_RECV, BLOCK_TC,
                                            BLOCK_SEND, BLOCK_QUERY, BLOCK_LOG};
    cpu_set_t free_cpus = *cpus;
    int unpinned = 0;
    for (size_t i = 0; i < layout->thread_count; i++) {
        free_cpus = cpu_list_without(&free_cpus, &layout->threads[i].cpus);
        unpinned += !layout->threads[i].is_pinned;
    }
    if (!unpinned)
        notices_add(&layout->notices,
                    "LockExecuteThreadToCPU is ignored, because ThreadConfig gives every thread its CPUs");
    if (CPU_COUNT(&free_cpus) < unpinned && !may_share_locked_cpus(layout))
        return failure_set(
            failure,
            "%d threads need a CPU from LockExecuteThreadToCPU, which has only %d free; list more "
            "CPUs there, or use fewer threads",
            unpinned, CPU_COUNT(&free_cpus));
    if (!CPU_COUNT(&free_cpus))
        free_cpus = *cpus;

    int cpu = -1;
    for (size_t turn = 0; turn < COUNT_OF(order); turn++) {
        for (size_t i = 0; i < layout->thread_count; i++) {
            if (layout->threads[i].type != order[turn] || layout->threads[i].is_pinned)
                continue;
            cpu = cpu_list_next(&free_cpus, cpu + 1);
            cpu = cpu >= 0 ? cpu : cpu_list_next(&free_cpus, 0);
            bind_thread(&layout->threads[i], cpu);
        }
    }
    return true;
}

static bool check_thread(const struct thread_plan *thread, const struct machine *machine,
                         struct failure *failure)
{
    cpu_set_t allowed = machine_allowed_cpus(machine), missing = cpu_list_without(&thread->cpus, &allowed);
    return !CPU_COUNT(&missing) ||
           failure_set(failure,
                       "%.*s is bound to CPU %d, but this process may use only CPU%s %s; choose from those",
                       (int)strcspn(thread->name, "-"), thread->name, cpu_list_next(&missing, 0),
                       CPU_COUNT(&allowed) > 1 ? "s" : "", cpu_list_format(&allowed).text);
}

bool pinning_check(const struct layout *layout, const struct machine *machine, struct failure *failure)
{
    for (size_t i = 0; i < layout->thread_count; i++) {
        if (!check_thread(&layout->threads[i], machine, failure))
            return false;
    }
    return check_thread(&layout->io, machine, failure) && check_thread(&layout->rep, machine, failure) &&
           check_thread(&layout->watchdog, machine, failure);
}
