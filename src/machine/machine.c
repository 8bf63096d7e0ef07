#include "machine/machine.h"

#include <numa.h>
#include <pthread.h>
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

static void find_later_siblings(struct machine *machine)
{
    CPU_LIST_FOREACH (cpu, &machine->cpus) {
        cpu_set_t siblings = machine_siblings("", cpu);
        CPU_AND(&siblings, &siblings, &machine->cpus);
        if (cpu_list_next(&siblings, 0) != cpu)
            CPU_SET(cpu, &machine->later_siblings);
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

/* The kernel cuts a request down to the cpuset and the CPUs that are online. It also remembers the request,
 * so a thread makes it that ends at once. */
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
    find_later_siblings(machine);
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
    require(cpus >= 1 && cpus <= CPU_LIST_CPUS_MAX);
    *machine = (struct machine){.usable_cpus = cpus, .memory_bytes = machine->memory_bytes};
    for (unsigned cpu = 0; cpu < cpus; cpu++)
        CPU_SET(cpu, &machine->cpus);
}

static int common_numa_node(const cpu_set_t *cpus)
{
    int common = -1;
    CPU_LIST_FOREACH (cpu, cpus) {
        int node = numa_node_of_cpu(cpu);
        if (node < 0 || (common >= 0 && node != common))
            return -1;
        common = node;
    }
    return common;
}

int machine_numa_node(const cpu_set_t *cpus)
{
    /* libnuma fills its cache of the topology on first use, without a lock. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    int node = numa_available() < 0 ? -1 : common_numa_node(cpus);
    pthread_mutex_unlock(&lock);
    return node;
}
