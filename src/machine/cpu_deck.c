#include "machine/cpu_deck.h"

#include "base/require.h"

/* Takes the next CPU of the NUMA node that has given the smallest share of those that it has in the round. */
static int take_in_turn(const struct machine *machine, const cpu_set_t *round, cpu_set_t *left)
{
    int chosen = -1;
    double least_given = 1;
    for (cpu_set_t unseen = *left; CPU_COUNT(&unseen);) {
        int cpu = cpu_list_next(&unseen, 0);
        cpu_set_t node = machine_numa_node_of(machine, cpu);
        CPU_AND(&node, &node, round);
        cpu_set_t given = cpu_list_without(&node, left);
        double share = (CPU_COUNT(&given) + 0.5) / CPU_COUNT(&node);
        if (share < least_given) {
            least_given = share;
            chosen = cpu;
        }
        unseen = cpu_list_without(&unseen, &node);
    }
    CPU_CLR(chosen, left);
    return chosen;
}

void cpu_deck_init(struct cpu_deck *deck, const struct machine *machine)
{
    deck->count = deck->drawn = 0;
    for (struct machine rest = *machine; CPU_COUNT(&rest.cpus);) {
        cpu_set_t later = machine_later_siblings(&rest), round = cpu_list_without(&rest.cpus, &later);
        for (cpu_set_t left = round; CPU_COUNT(&left);)
            deck->cpus[deck->count++] = (int16_t)take_in_turn(&rest, &round, &left);
        rest.cpus = later;
    }
}

cpu_set_t cpu_deck_draw(struct cpu_deck *deck, unsigned count)
{
    require(count <= deck->count - deck->drawn);
    cpu_set_t cpus = {0};
    for (; count; count--, deck->drawn++)
        CPU_SET(deck->cpus[deck->drawn], &cpus);
    return cpus;
}
