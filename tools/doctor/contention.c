#include "doctor/contention.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "common/print.h"

#define COMPETITOR_SHARE_MIN 0.03
#define RUN_DELAY_SHARE_MAX 0.05
#define STEAL_SHARE_MAX 0.05
#define INTERRUPT_SHARE_MAX 0.10
#define DELAY_P99_NS_MAX (500 * NS_PER_US)

enum { COMPETITORS_REPORTED_MAX = 16 };

bool contention_is_competitor(const struct examination *examination, const struct busy_process *process)
{
    bool is_the_node = examination->node.is_local && process->pid == examination->node.pid;
    return !is_the_node && process->share >= COMPETITOR_SHARE_MIN &&
           CPU_ISSET(process->cpu, &examination->cpus);
}

static cpu_set_t spare_cpus(const struct examination *examination)
{
    cpu_set_t pinned = node_view_pinned_cpus(&examination->node);
    return cpu_list_without(&examination->all_cpus, &pinned);
}

static void report_competitor(const struct examination *examination, const struct busy_process *process,
                              bool is_on_pinned_cpu, struct findings *findings)
{
    char *threads = node_view_threads_on(&examination->node, process->cpu);
    bool is_crowded =
        examination->node.is_local && (size_t)CPU_COUNT(&examination->cpus) <= examination->node.thread_count;
    findings_add(findings, "competition", is_on_pinned_cpu || is_crowded ? VERDICT_WARNING : VERDICT_INFO,
                 "%s (pid %d) used %.0f%% of CPU %d%s%s", process->name, process->pid, process->share * 100,
                 process->cpu, is_on_pinned_cpu ? ", the CPU of " : "", threads);
    free(threads);

    cpu_set_t spare = spare_cpus(examination);
    if (process->is_kernel)
        findings_add_fix(findings, "# a kernel thread: pin the node's threads to other CPUs, with cpubind");
    else if (is_on_pinned_cpu && CPU_COUNT(&spare))
        findings_add_fix(findings, "sudo taskset -a -cp %s %d", cpu_list_format(&spare).text, process->pid);
    else
        findings_add_fix(findings, "sudo chrt -a --idle -p 0 %d", process->pid);
}

/* Those on the CPU of a pinned thread come first, since that thread can't move away from them. */
static void check_competitors(const struct examination *examination, struct findings *findings)
{
    cpu_set_t pinned = node_view_pinned_cpus(&examination->node);
    size_t found = 0;
    for (int wants_pinned = 1; wants_pinned >= 0; wants_pinned--) {
        for (size_t i = 0; i < examination->busy.count; i++) {
            const struct busy_process *process = &examination->busy.items[i];
            if (contention_is_competitor(examination, process) &&
                CPU_ISSET(process->cpu, &pinned) == wants_pinned && found++ < COMPETITORS_REPORTED_MAX)
                report_competitor(examination, process, wants_pinned, findings);
        }
    }
    if (!found)
        findings_add(findings, "competition", VERDICT_OK, "no other process was busy on CPUs %s",
                     cpu_list_format(&examination->cpus).text);
    else if (found > COMPETITORS_REPORTED_MAX)
        findings_add(findings, "competition", VERDICT_INFO, "and %zu more, which --json lists",
                     found - COMPETITORS_REPORTED_MAX);
}

static void check_oversubscription(const struct examination *examination, struct findings *findings)
{
    const struct node_view *node = &examination->node;
    int cpus = CPU_COUNT(&examination->cpus);
    if (!node->is_local || node->thread_count <= (size_t)cpus)
        return;
    findings_add(findings, "layout", VERDICT_WARNING, "the node's %zu threads take turns on %d CPU%s",
                 node->thread_count, cpus, print_plural((uint64_t)cpus));
    findings_add_fix(findings,
                     "baton reshape single --port %d  # or the layout that baton compare recommends",
                     examination->port);
}

static void check_run_delay(const struct examination *examination, struct findings *findings)
{
    const struct node_view *node = &examination->node;
    if (!node->thread_count)
        return;
    const struct node_thread *worst = node->threads;
    for (size_t i = 0; i < node->thread_count; i++) {
        if (node->threads[i].run_delay_share > worst->run_delay_share)
            worst = &node->threads[i];
    }
    bool is_long = worst->run_delay_share > RUN_DELAY_SHARE_MAX;
    findings_add(findings, "run delay", is_long ? VERDICT_WARNING : VERDICT_OK,
                 "%s waited longest for a CPU: %.1f%% of the time", worst->name,
                 worst->run_delay_share * 100);
    if (is_long)
        findings_add_fix(findings, "sudo renice -n -10 -p $(ls /proc/%d/task)  # if its CPU can't be freed",
                         node->pid);
}

static void check_scheduling_delay(const struct examination *examination, struct findings *findings)
{
    const struct cpu_reading *worst = NULL;
    for (size_t i = 0; i < examination->readings.count; i++) {
        const struct cpu_reading *reading = &examination->readings.items[i];
        if (CPU_ISSET(reading->cpu, &examination->cpus) &&
            (!worst || reading->delay_p99_ns > worst->delay_p99_ns))
            worst = reading;
    }
    if (!worst) {
        findings_add(findings, "scheduling delay", VERDICT_INFO,
                     "not measured: the doctor may not run on the node's CPUs");
        return;
    }
    bool is_long = worst->delay_p99_ns > DELAY_P99_NS_MAX;
    findings_add(findings, "scheduling delay", is_long ? VERDICT_WARNING : VERDICT_OK,
                 "highest on CPU %d, where 1 wake-up in 100 was late by %s or more", worst->cpu,
                 quantity_duration((double)worst->delay_p99_ns).text);
    if (is_long)
        findings_add_fix(
            findings, "sudo perf sched record -C %d sleep 2 && sudo perf sched latency  # who is in the way",
            worst->cpu);
}

static void check_lost_time(const struct examination *examination, struct findings *findings)
{
    cpu_set_t pinned = node_view_pinned_cpus(&examination->node), stolen = {0}, interrupted = {0};
    for (size_t i = 0; i < examination->readings.count; i++) {
        const struct cpu_reading *reading = &examination->readings.items[i];
        if (reading->steal_share > STEAL_SHARE_MAX && CPU_ISSET(reading->cpu, &examination->cpus))
            CPU_SET(reading->cpu, &stolen);
        if (reading->interrupt_share > INTERRUPT_SHARE_MAX && CPU_ISSET(reading->cpu, &pinned))
            CPU_SET(reading->cpu, &interrupted);
    }
    if (CPU_COUNT(&stolen)) {
        findings_add(findings, "steal", VERDICT_WARNING, "the hypervisor took over %.0f%% of CPUs %s",
                     STEAL_SHARE_MAX * 100, cpu_list_format(&stolen).text);
        findings_add_fix(findings, "# on the host: give this virtual machine dedicated CPUs");
    }
    cpu_set_t spare = spare_cpus(examination);
    if (CPU_COUNT(&interrupted)) {
        findings_add(findings, "interrupts", VERDICT_INFO,
                     "they took over %.0f%% of CPUs %s; the node's own network traffic counts too",
                     INTERRUPT_SHARE_MAX * 100, cpu_list_format(&interrupted).text);
        if (CPU_COUNT(&spare))
            findings_add_fix(findings, "echo %s | sudo tee /proc/irq/*/smp_affinity_list",
                             cpu_list_format(&spare).text);
    }
}

/* A group's name is its creator's choice, and this goes into a command to paste. */
static void add_quota_fix(const struct cgroup_limits *limits, struct findings *findings)
{
    char *path =
        text_format("%s/%s", limits->quota_directory, limits->is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    char *word = print_shell_word(path);
    findings_add_fix(findings, "echo %s | sudo tee %s  # then limit it with a cpuset",
                     limits->is_v2 ? "max" : "-1", word);
    free(word);
    free(path);
}

static void check_quota(const struct examination *examination, struct findings *findings)
{
    const struct cgroup_limits *limits = &examination->limits;
    if (limits->cpu_quota == 0) {
        findings_add(findings, "cgroup quota", VERDICT_OK, "no CPU quota, so no throttling");
        return;
    }
    uint64_t recently = limits->throttled_periods -
                        MIN(examination->limits_before.throttled_periods, limits->throttled_periods);
    findings_add(
        findings, "cgroup quota", VERDICT_WARNING,
        "a quota of %.4g CPUs; it throttled the group in %llu of %llu periods so far, %llu of them just now",
        limits->cpu_quota, (unsigned long long)limits->throttled_periods, (unsigned long long)limits->periods,
        (unsigned long long)recently);
    add_quota_fix(limits, findings);
}

void contention_diagnose(const struct examination *examination, struct findings *findings)
{
    check_competitors(examination, findings);
    check_oversubscription(examination, findings);
    check_run_delay(examination, findings);
    check_scheduling_delay(examination, findings);
    check_lost_time(examination, findings);
    check_quota(examination, findings);
}
