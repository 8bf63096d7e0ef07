#include "machine/machine.h"

#include <ctype.h>
#include <errno.h>
#include <numa.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/require.h"
#include "machine/cgroup.h"
#include "machine/kernel_file.h"
#include "machine/mapping_limit.h"

/* The kernel refuses a mask that is smaller than its own, and can be built for up to this many CPUs. */
enum { KERNEL_CPUS_MAX = 8192 };

bool machine_affinity(pid_t thread, cpu_set_t *cpus)
{
    cpu_set_t whole[KERNEL_CPUS_MAX / CPU_SETSIZE];
    if (sched_getaffinity(thread, sizeof whole, whole) != 0)
        return false;
    *cpus = whole[0];
    return true;
}

cpu_set_t machine_siblings(const char *root, int cpu)
{
    struct kernel_file file =
        kernel_file_read("%s/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", root, cpu);
    struct failure ignored;
    cpu_set_t siblings;
    return cpu_list_parse(&siblings, file.text, &ignored) ? siblings : cpu_list_of(cpu);
}

static void find_places(struct machine *machine)
{
    cpu_set_t allowed = machine_allowed_cpus(machine);
    bool has_numa = numa_available() >= 0;
    CPU_LIST_FOREACH (cpu, &allowed) {
        cpu_set_t siblings = machine_siblings("", cpu);
        machine->places[cpu].core = (int16_t)cpu_list_next(&siblings, 0);
        machine->places[cpu].numa_node = (int16_t)(has_numa ? numa_node_of_cpu(cpu) : NUMA_NODE_NONE);
    }
}

static void *ask_for_all_cpus(void *granted)
{
    cpu_set_t all;
    memset(&all, UINT8_MAX, sizeof all);
    if (sched_setaffinity(0, sizeof all, &all) == 0)
        machine_affinity(0, granted);
    return NULL;
}

/* Asks for all CPUs, since the kernel cuts such a request down to those that the process may use. The request
 * would stay in force, so a short-lived thread makes it. */
static void find_other_cpus(struct machine *machine)
{
    if (CPU_COUNT(&machine->cpus) == sysconf(_SC_NPROCESSORS_ONLN))
        return;
    cpu_set_t granted = {0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, ask_for_all_cpus, &granted) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    machine->other_cpus = cpu_list_without(&granted, &machine->cpus);
}

cpu_set_t machine_allowed_cpus(const struct machine *machine)
{
    cpu_set_t allowed;
    CPU_OR(&allowed, &machine->cpus, &machine->other_cpus);
    return allowed;
}

static size_t usable_memory(const struct cgroup_limits *limits)
{
    size_t ram_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return MIN(MIN(ram_bytes, limits->memory_bytes), mapping_limit_bytes());
}

void machine_detect(struct machine *machine)
{
    struct cgroup_limits limits;
    cgroup_read_limits(&limits, "", "self");
    *machine = (struct machine){.memory_bytes = usable_memory(&limits)};

    if (!machine_affinity(0, &machine->cpus))
        fail_outside("can't ask the system which CPUs this process may use: %m");
    find_other_cpus(machine);
    find_places(machine);
    unsigned cpus = (unsigned)CPU_COUNT(&machine->cpus);

    machine->has_cpu_quota = limits.cpu_quota > 0 && limits.cpu_quota < (double)sysconf(_SC_NPROCESSORS_ONLN);
    if (machine->has_cpu_quota) {
        machine->cpu_quota = limits.cpu_quota;
        /* Rounded down: one busy thread too many gets all of them throttled. */
        cpus = MIN(cpus, (unsigned)limits.cpu_quota);
    }
    machine->usable_cpus = MAX(cpus, 1);
}

void machine_pretend(struct machine *machine, unsigned cpus)
{
    machine_pretend_topology(machine, (struct topology){1, cpus, 1});
}

void machine_pretend_topology(struct machine *machine, struct topology topology)
{
    unsigned cores = topology.sockets * topology.cores, cpus = cores * topology.threads;
    require(cpus >= 1 && cpus <= CPU_LIST_CPUS_MAX);
    *machine = (struct machine){.usable_cpus = cpus, .memory_bytes = machine->memory_bytes};
    for (unsigned cpu = 0; cpu < cpus; cpu++) {
        CPU_SET(cpu, &machine->cpus);
        machine->places[cpu].core = (int16_t)(cpu % cores);
        machine->places[cpu].numa_node = (int16_t)(cpu % cores / topology.cores);
    }
}

/* 0 unless a number of a possible size stands there, with `separator` after it in either letter case. */
static unsigned take_factor(const char **cursor, char separator)
{
    if (!isdigit((unsigned char)**cursor))
        return 0;
    char *end;
    unsigned long factor = strtoul(*cursor, &end, 10);
    *cursor = *end ? end + 1 : end;
    return tolower((unsigned char)*end) == separator && factor <= CPU_LIST_CPUS_MAX ? (unsigned)factor : 0;
}

bool machine_parse_topology(struct topology *topology, const char *text, struct failure *failure)
{
    const char *cursor = text;
    topology->sockets = take_factor(&cursor, 'x');
    topology->cores = take_factor(&cursor, 'x');
    topology->threads = take_factor(&cursor, '\0');
    unsigned cpus = topology->sockets * topology->cores * topology->threads;
    return (cpus >= 1 && cpus <= CPU_LIST_CPUS_MAX) ||
           failure_set(
               failure,
               "--topology: \"%.64s\" is not valid; give the sockets, the cores of each and the threads of "
               "each core, as in 2x16x2, for 1 to %d CPUs in all",
               text, CPU_LIST_CPUS_MAX);
}

struct machine machine_narrow(const struct machine *machine, const cpu_set_t *cpus)
{
    struct machine narrow = *machine;
    narrow.cpus = *cpus;
    narrow.usable_cpus = MIN((unsigned)CPU_COUNT(cpus), machine->usable_cpus);
    CPU_ZERO(&narrow.other_cpus);
    return narrow;
}

cpu_set_t machine_core_of(const struct machine *machine, int cpu)
{
    cpu_set_t core = {0};
    CPU_LIST_FOREACH (other, &machine->cpus)
        if (machine->places[other].core == machine->places[cpu].core)
            CPU_SET(other, &core);
    return core;
}

cpu_set_t machine_numa_node_of(const struct machine *machine, int cpu)
{
    cpu_set_t node = {0};
    CPU_LIST_FOREACH (other, &machine->cpus)
        if (machine->places[other].numa_node == machine->places[cpu].numa_node)
            CPU_SET(other, &node);
    return node;
}

cpu_set_t machine_later_siblings(const struct machine *machine)
{
    cpu_set_t cores = {0}, later = {0};
    CPU_LIST_FOREACH (cpu, &machine->cpus) {
        if (CPU_ISSET(machine->places[cpu].core, &cores))
            CPU_SET(cpu, &later);
        CPU_SET(machine->places[cpu].core, &cores);
    }
    return later;
}

unsigned machine_count_cores(const struct machine *machine)
{
    cpu_set_t later = machine_later_siblings(machine);
    return (unsigned)(CPU_COUNT(&machine->cpus) - CPU_COUNT(&later));
}

unsigned machine_count_numa_nodes(const struct machine *machine)
{
    unsigned count = 0;
    for (cpu_set_t rest = machine->cpus; CPU_COUNT(&rest); count++) {
        cpu_set_t node = machine_numa_node_of(machine, cpu_list_next(&rest, 0));
        rest = cpu_list_without(&rest, &node);
    }
    return count;
}

int machine_common_numa_node(const struct machine *machine, const cpu_set_t *cpus)
{
    int first = cpu_list_next(cpus, 0), node = first < 0 ? NUMA_NODE_NONE : machine->places[first].numa_node;
    CPU_LIST_FOREACH (cpu, cpus)
        if (machine->places[cpu].numa_node != node)
            return NUMA_NODE_NONE;
    return node;
}

bool machine_draw_random(void *bytes, size_t size, struct failure *failure)
{
    return getrandom(bytes, size, 0) == (ssize_t)size ||
           failure_set(failure, "can't get random bytes from the system: %s", strerror(errno));
}
