#include "config/automatic_layout.h"

#include <stdio.h>

#include "config/pinning.h"
#include "machine/cpu_deck.h"

enum { ONE_THREAD_BELOW_CPUS = 4, NO_PIPELINE_BELOW_CPUS = 8, NO_LOG_THREAD_BELOW_CPUS = 16 };
/* For main and io; and on a larger machine also for log and for the kernel's network work. */
enum { FEW_SPARE_CPUS = 2, SPARE_CPUS = 4 };
enum { STAGES_MIN = 3 };

struct counts {
    unsigned of[BLOCK_TYPE_COUNT];
};

/* With few CPUs, a thread for each stage would leave some idle. So each thread runs every stage, and one CPU
 * is left for io and the kernel's network work. */
static struct counts whole_pipelines(unsigned cpus, unsigned ldms_max)
{
    if (cpus < ONE_THREAD_BELOW_CPUS)
        return (struct counts){{[BLOCK_RECV] = 1}};
    return (struct counts){{[BLOCK_RECV] = MIN(cpus - 1, ldms_max), [BLOCK_IO] = 1}};
}

/* Each NUMA node gets the same. recv parses and makes the system calls, so it needs more threads than tc,
 * which mostly routes. */
static struct counts stages(unsigned cpus, unsigned numa_nodes, unsigned ldms_max)
{
    bool has_log = cpus >= NO_LOG_THREAD_BELOW_CPUS;
    unsigned working = cpus - (has_log ? SPARE_CPUS : FEW_SPARE_CPUS);
    unsigned nodes = working / numa_nodes >= STAGES_MIN && ldms_max >= numa_nodes ? numa_nodes : 1;
    unsigned ldm = working / nodes / 2, others = working / nodes - ldm;
    unsigned tc = MAX(others / 4, 1), send = others / 6;
    return (struct counts){{[BLOCK_RECV] = nodes * (others - tc - send),
                            [BLOCK_TC] = nodes * tc,
                            [BLOCK_LDM] = nodes * MIN(ldm, ldms_max / nodes),
                            [BLOCK_SEND] = nodes * send,
                            [BLOCK_MAIN] = 1,
                            [BLOCK_LOG] = has_log,
                            [BLOCK_IO] = 1}};
}

/* ldm draws first, so no two ldms share a core: they would both wait for memory, and crowd one cache. Their
 * siblings run the stages that compute and call the kernel. */
static char *write_string(const struct counts *counts, struct cpu_deck *deck)
{
    static const enum block_type order[] = {BLOCK_LDM,  BLOCK_RECV, BLOCK_TC, BLOCK_SEND,
                                            BLOCK_MAIN, BLOCK_LOG,  BLOCK_IO};
    char *string = NULL;
    size_t length = 0;
    FILE *text = open_memstream(&string, &length);
    require(text);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        unsigned count = counts->of[order[i]];
        if (order[i] == BLOCK_IO && !count)
            continue;
        fprintf(text, "%s%s={count=%u", i ? "," : "", block_type_name(order[i]), count);
        if (deck && count) {
            cpu_set_t cpus = cpu_deck_draw(deck, count);
            fprintf(text, ",cpubind=%s", cpu_list_format(&cpus).text);
        }
        fputc('}', text);
    }
    require(fclose(text) == 0);
    return string;
}

static unsigned count_cpus(const struct settings *settings, const struct machine *machine)
{
    unsigned locked = (unsigned)CPU_COUNT(&settings->execute_cpus);
    if (settings->num_cpus)
        return settings->num_cpus;
    if (locked)
        return machine->has_cpu_quota ? MIN(MAX((unsigned)machine->cpu_quota, 1), locked) : locked;
    return machine->usable_cpus;
}

char *automatic_layout(const struct settings *settings, const struct machine *machine, bool is_for_start)
{
    bool is_pinned = !settings->num_cpus && !CPU_COUNT(&settings->execute_cpus) && pinning_is_ours(machine);
    unsigned cpus = count_cpus(settings, machine);
    unsigned ldms_max = settings->partitions_per_node ? settings->partitions_per_node : PARTITIONS_MAX;
    struct counts counts = cpus < NO_PIPELINE_BELOW_CPUS
                               ? whole_pipelines(cpus, ldms_max)
                               : stages(cpus, is_pinned ? machine_count_numa_nodes(machine) : 1, ldms_max);
    if (settings->durability == DURABILITY_NONE)
        counts.of[BLOCK_LOG] = counts.of[BLOCK_IO] = 0;
    if (!is_for_start)
        counts.of[BLOCK_IO] = 0;

    struct cpu_deck deck;
    cpu_deck_init(&deck, machine);
    return write_string(&counts, is_pinned ? &deck : NULL);
}
