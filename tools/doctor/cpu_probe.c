#include "doctor/cpu_probe.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/histogram.h"
#include "base/memory.h"

#define SLEEP_NS NS_PER_MS

/* The columns of a CPU's line in /proc/stat. */
enum { COLUMN_IRQ = 5, COLUMN_SOFTIRQ, COLUMN_STEAL, COLUMNS };

struct cpu_ticks {
    uint64_t all, interrupt, steal;
};

struct sleeper {
    int cpu;
    pthread_t thread;
    const struct cpu_probe *probe;
    struct histogram delays_ns;
};

struct cpu_probe {
    atomic_bool should_stop;
    _Atomic uint64_t counts_from_ns, counts_until_ns;
    struct cpu_ticks at_start[CPU_LIST_CPUS_MAX], at_end[CPU_LIST_CPUS_MAX];
    size_t sleeper_count;
    struct sleeper sleepers[];
};

static void parse_ticks(struct cpu_ticks *by_cpu, char *numbers)
{
    unsigned long cpu = strtoul(numbers, &numbers, 10);
    for (int column = 0; cpu < CPU_LIST_CPUS_MAX && column < COLUMNS; column++) {
        uint64_t ticks = strtoull(numbers, &numbers, 10);
        by_cpu[cpu].all += ticks;
        by_cpu[cpu].interrupt += column == COLUMN_IRQ || column == COLUMN_SOFTIRQ ? ticks : 0;
        by_cpu[cpu].steal += column == COLUMN_STEAL ? ticks : 0;
    }
}

static void read_ticks(struct cpu_ticks *by_cpu)
{
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return;
    char line[512];
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", strlen("cpu")) == 0) {
        if (isdigit((unsigned char)line[strlen("cpu")]))
            parse_ticks(by_cpu, line + strlen("cpu"));
    }
    fclose(file);
}

static void *sleep_again_and_again(void *argument)
{
    struct sleeper *sleeper = argument;
    const struct cpu_probe *probe = sleeper->probe;
    /* By default the kernel may add 50 us to a sleep, which would pass for delay. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    do {
        uint64_t due_ns = clock_monotonic_ns() + SLEEP_NS;
        struct timespec due = clock_timespec(due_ns);
        if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == 0 &&
            due_ns >= probe->counts_from_ns && due_ns < probe->counts_until_ns)
            histogram_add(&sleeper->delays_ns, clock_monotonic_ns() - due_ns, 1);
    } while (!probe->should_stop);
    return NULL;
}

static bool start_sleeper(struct sleeper *sleeper)
{
    cpu_set_t only = cpu_list_of(sleeper->cpu);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    bool has_started = pthread_create(&sleeper->thread, &attributes, sleep_again_and_again, sleeper) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

struct cpu_probe *cpu_probe_start(const cpu_set_t *cpus)
{
    struct cpu_probe *probe = memory_need(sizeof *probe + (size_t)CPU_COUNT(cpus) * sizeof(struct sleeper));
    read_ticks(probe->at_start);
    CPU_LIST_FOREACH (cpu, cpus) {
        struct sleeper *sleeper = &probe->sleepers[probe->sleeper_count];
        sleeper->cpu = cpu;
        sleeper->probe = probe;
        probe->sleeper_count += start_sleeper(sleeper);
    }
    return probe;
}

void cpu_probe_measure(struct cpu_probe *probe, uint64_t duration_ns)
{
    probe->counts_from_ns = clock_monotonic_ns();
    probe->counts_until_ns = probe->counts_from_ns + duration_ns;
    struct timespec end = clock_timespec(probe->counts_until_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static struct cpu_reading reading_of(const struct cpu_probe *probe, const struct sleeper *sleeper)
{
    const struct cpu_ticks *start = &probe->at_start[sleeper->cpu], *end = &probe->at_end[sleeper->cpu];
    double ticks = MAX((double)end->all - (double)start->all, 1);
    return (struct cpu_reading){
        .cpu = sleeper->cpu,
        .delay_p50_ns = histogram_percentile(&sleeper->delays_ns, 50),
        .delay_p99_ns = histogram_percentile(&sleeper->delays_ns, 99),
        .delay_max_ns = sleeper->delays_ns.max,
        .interrupt_share = MAX((double)end->interrupt - (double)start->interrupt, 0) / ticks,
        .steal_share = MAX((double)end->steal - (double)start->steal, 0) / ticks,
    };
}

struct cpu_readings cpu_probe_finish(struct cpu_probe *probe)
{
    probe->should_stop = true;
    read_ticks(probe->at_end);
    struct cpu_readings readings = {memory_need(probe->sleeper_count * sizeof(struct cpu_reading)),
                                    probe->sleeper_count};
    for (size_t i = 0; i < probe->sleeper_count; i++) {
        pthread_join(probe->sleepers[i].thread, NULL);
        readings.items[i] = reading_of(probe, &probe->sleepers[i]);
    }
    free(probe);
    return readings;
}
