#include "compare/cpu_split.h"

#include <sys/param.h>

static unsigned count_of(const cpu_set_t *cpus)
{
    return (unsigned)CPU_COUNT(cpus);
}

unsigned cpu_split_client_share(const struct machine *machine)
{
    return MAX(machine->usable_cpus / 3, 1);
}

cpu_set_t cpu_split_highest(const cpu_set_t *cpus, unsigned count)
{
    cpu_set_t highest = {0};
    for (int cpu = CPU_LIST_CPUS_MAX - 1; cpu >= 0 && count_of(&highest) < count; cpu--)
        if (CPU_ISSET(cpu, cpus))
            CPU_SET(cpu, &highest);
    return highest;
}

/* From the top, a core at a time, so that the client shares as few cores with the node as it can. */
static cpu_set_t highest_cores(const struct machine *machine, unsigned count)
{
    cpu_set_t taken = {0};
    for (int cpu = CPU_LIST_CPUS_MAX - 1; cpu >= 0 && count_of(&taken) < count; cpu--) {
        if (!CPU_ISSET(cpu, &machine->cpus))
            continue;
        cpu_set_t core = machine_core_of(machine, cpu);
        core = cpu_list_without(&core, &taken);
        core = cpu_split_highest(&core, count - count_of(&taken));
        CPU_OR(&taken, &taken, &core);
    }
    return taken;
}

static void take_lowest(cpu_set_t *taken, const cpu_set_t *from, unsigned total)
{
    for (int cpu = cpu_list_next(from, 0); cpu >= 0 && count_of(taken) < total;
         cpu = cpu_list_next(from, cpu + 1))
        CPU_SET(cpu, taken);
}

/* A core for each thread while they last, and only then their second hardware threads. */
static cpu_set_t lowest_cores(const struct machine *machine, const cpu_set_t *from, unsigned count)
{
    cpu_set_t taken = {0};
    cpu_set_t later = machine_later_siblings(machine), first_siblings = cpu_list_without(from, &later);
    take_lowest(&taken, &first_siblings, count);
    take_lowest(&taken, from, count);
    return taken;
}

bool cpu_split_plan(struct cpu_split *split, const struct machine *machine, const struct cpu_demand *demand,
                    struct failure *failure)
{
    unsigned usable = machine->usable_cpus;
    cpu_set_t allowed = machine_allowed_cpus(machine),
              foreign = cpu_list_without(&demand->client_cpus, &allowed);
    if (count_of(&foreign))
        return failure_set(failure, "-executor_cpus names CPU %d, but this process may use only CPUs %s",
                           cpu_list_next(&foreign, 0), cpu_list_format(&allowed).text);
    if (demand->node_budget > usable)
        return failure_set(failure, "--cpu-budget is %u, but this process may use only %u",
                           demand->node_budget, usable);

    unsigned spare =
        demand->node_budget ? usable - demand->node_budget : MIN(cpu_split_client_share(machine), usable - 1);
    split->client = count_of(&demand->client_cpus)
                        ? demand->client_cpus
                        : highest_cores(machine, MIN(spare, demand->client_threads_max));

    cpu_set_t taken = cpu_list_without(&split->client, &machine->other_cpus);
    unsigned left = usable - MIN(count_of(&taken), usable);
    if (left < MAX(demand->node_budget, 1))
        return failure_set(failure, "-executor_cpus leaves the nodes %u of %u CPUs, and they need %u", left,
                           usable, MAX(demand->node_budget, 1));
    cpu_set_t rest = cpu_list_without(&machine->cpus, &split->client);
    split->node = lowest_cores(machine, &rest, demand->node_budget ? demand->node_budget : left);
    return true;
}
