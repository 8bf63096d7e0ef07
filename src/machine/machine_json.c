#include "machine/machine_json.h"

#include "base/json_build.h"

json_t *cpus_to_json(const cpu_set_t *cpus)
{
    json_t *array = json_array();
    CPU_LIST_FOREACH (cpu, cpus)
        array = json_with_item(array, json_integer(cpu));
    return array;
}

static json_t *groups_to_json(const struct machine *machine,
                              cpu_set_t (*group_of)(const struct machine *machine, int cpu))
{
    json_t *groups = json_array();
    for (cpu_set_t rest = machine->cpus; CPU_COUNT(&rest);) {
        cpu_set_t group = group_of(machine, cpu_list_next(&rest, 0));
        groups = json_with_item(groups, cpus_to_json(&group));
        rest = cpu_list_without(&rest, &group);
    }
    return groups;
}

json_t *machine_to_json(const struct machine *machine)
{
    return json_pack("{so so si so sI so so}", "cpus", cpus_to_json(&machine->cpus), "other_cpus",
                     cpus_to_json(&machine->other_cpus), "usable_cpus", (int)machine->usable_cpus,
                     "cpu_quota", machine->has_cpu_quota ? json_real(machine->cpu_quota) : json_null(),
                     "memory", (json_int_t)machine->memory_bytes, "cores",
                     groups_to_json(machine, machine_core_of), "numa_nodes",
                     groups_to_json(machine, machine_numa_node_of));
}

static cpu_set_t cpus_from_json(const json_t *array)
{
    cpu_set_t cpus = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        json_int_t cpu = json_integer_value(json_array_get(array, i));
        if (cpu >= 0 && cpu < CPU_LIST_CPUS_MAX)
            CPU_SET(cpu, &cpus);
    }
    return cpus;
}

bool machine_from_json(struct machine *machine, const json_t *json)
{
    const json_t *quota = json_object_get(json, "cpu_quota"), *cores = json_object_get(json, "cores"),
                 *nodes = json_object_get(json, "numa_nodes");
    *machine = (struct machine){
        .cpus = cpus_from_json(json_object_get(json, "cpus")),
        .other_cpus = cpus_from_json(json_object_get(json, "other_cpus")),
        .usable_cpus = (unsigned)json_integer_value(json_object_get(json, "usable_cpus")),
        .has_cpu_quota = json_is_number(quota),
        .cpu_quota = json_number_value(quota),
        .memory_bytes = (size_t)json_integer_value(json_object_get(json, "memory")),
    };
    for (size_t i = 0; i < json_array_size(cores); i++) {
        cpu_set_t core = cpus_from_json(json_array_get(cores, i));
        CPU_LIST_FOREACH (cpu, &core)
            machine->places[cpu].core = (int16_t)cpu_list_next(&core, 0);
    }
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        cpu_set_t node = cpus_from_json(json_array_get(nodes, i));
        CPU_LIST_FOREACH (cpu, &node)
            machine->places[cpu].numa_node = (int16_t)i;
    }
    return machine->usable_cpus >= 1 && machine->usable_cpus <= (unsigned)CPU_COUNT(&machine->cpus);
}
