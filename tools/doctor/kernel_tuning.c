#include "doctor/kernel_tuning.h"

#include <glob.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"
#include "common/print.h"
#include "machine/kernel_file.h"
#include "machine/machine.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

static void check_autogroup(const char *root, struct findings *findings)
{
    if (kernel_file_read("%s/proc/sys/kernel/sched_autogroup_enabled", root).text[0] != '1') {
        findings_add(findings, "autogroup", VERDICT_OK, "off");
        return;
    }
    findings_add(findings, "autogroup", VERDICT_WARNING,
                 "on: the kernel shares CPU time out by session, so all the node's threads together get no "
                 "more than any other session, whatever their thread_prio");
    findings_add_fix(findings, "sudo sysctl -w kernel.sched_autogroup_enabled=0");
}

/* How long a running thread may keep a woken one waiting. */
static const struct tunable {
    bool is_eevdf;
    const char *name;
    uint64_t advised_ns;
} TUNABLES[] = {
    {true, "base_slice_ns", 500000},
    {false, "latency_ns", 1000000},
    {false, "min_granularity_ns", 500000},
    {false, "wakeup_granularity_ns", 500000},
};

/* Linux 5.13 moved the tunables from sysctl to debugfs, and 6.6 replaced CFS with EEVDF. */
static void check_scheduler(const char *root, struct findings *findings)
{
    struct kernel_file release = kernel_file_read("%s/proc/sys/kernel/osrelease", root);
    bool is_eevdf = strverscmp(release.text, "6.6") >= 0;
    const char *prefix =
        strverscmp(release.text, "5.13") >= 0 ? "/sys/kernel/debug/sched/" : "/proc/sys/kernel/sched_";

    struct buffer values = {0};
    bool needs_change[COUNT_OF(TUNABLES)] = {0};
    enum verdict verdict = VERDICT_OK;
    for (size_t i = 0; i < COUNT_OF(TUNABLES); i++) {
        if (TUNABLES[i].is_eevdf != is_eevdf)
            continue;
        struct kernel_file file = kernel_file_read("%s%s%s", root, prefix, TUNABLES[i].name);
        uint64_t ns = 0;
        bool is_known = kernel_file_number(&file, "", &ns);
        buffer_printf(&values, ", %s %s", TUNABLES[i].name,
                      is_known ? quantity_duration((double)ns).text : "unknown");
        needs_change[i] = !is_known || ns > TUNABLES[i].advised_ns;
        if (needs_change[i])
            verdict = MAX(verdict, is_known ? VERDICT_WARNING : VERDICT_INFO);
    }
    static const char *const meanings[] = {
        [VERDICT_OK] = "",
        [VERDICT_INFO] =
            ": that is how long a woken thread may wait on a shared CPU. Reading it needs root and debugfs",
        [VERDICT_WARNING] = ": on a shared CPU, a woken thread can wait that long",
    };
    findings_add(findings, "scheduler", verdict, "the kernel's scheduler is %s%.*s%s",
                 is_eevdf ? "EEVDF" : "CFS", (int)values.length, (const char *)values.data,
                 meanings[verdict]);
    buffer_free(&values);

    for (size_t i = 0; i < COUNT_OF(TUNABLES); i++) {
        if (needs_change[i])
            findings_add_fix(findings, "echo %llu | sudo tee %s%s",
                             (unsigned long long)TUNABLES[i].advised_ns, prefix, TUNABLES[i].name);
    }
}

static bool report_shared_core(const struct examination *examination, struct findings *findings)
{
    cpu_set_t pinned = node_view_pinned_cpus(&examination->node);
    CPU_LIST_FOREACH (cpu, &pinned) {
        cpu_set_t siblings = machine_siblings(examination->root, cpu);
        CPU_AND(&siblings, &siblings, &pinned);
        int sibling = cpu_list_next(&siblings, cpu + 1);
        if (sibling < 0)
            continue;
        char *first = node_view_threads_on(&examination->node, cpu),
             *second = node_view_threads_on(&examination->node, sibling);
        findings_add(findings, "SMT", VERDICT_WARNING,
                     "%s on CPU %d and %s on CPU %d are siblings, and share one core", first, cpu, second,
                     sibling);
        findings_add_fix(findings, "lscpu -e=CPU,CORE  # then cpubind each thread to a core of its own");
        free(first);
        free(second);
        return true;
    }
    return false;
}

static bool report_busy_sibling(const struct examination *examination, struct findings *findings)
{
    cpu_set_t pinned = node_view_pinned_cpus(&examination->node);
    for (size_t i = 0; i < examination->busy.count && examination->busy.items[i].share >= 0.25; i++) {
        const struct busy_process *process = &examination->busy.items[i];
        cpu_set_t siblings = machine_siblings(examination->root, process->cpu);
        CPU_AND(&siblings, &siblings, &pinned);
        if (process->pid == examination->node.pid || CPU_ISSET(process->cpu, &pinned) ||
            !CPU_COUNT(&siblings))
            continue;
        findings_add(findings, "SMT", VERDICT_WARNING,
                     "%s (pid %d) used %.0f%% of CPU %d, a sibling of the node's CPU %d", process->name,
                     process->pid, process->share * 100, process->cpu, cpu_list_next(&siblings, 0));
        findings_add_fix(findings,
                         "echo 0 | sudo tee " CPU_DIRECTORY "/cpu%d/online  # or move it with taskset",
                         process->cpu);
        return true;
    }
    return false;
}

static void check_smt(const struct examination *examination, struct findings *findings)
{
    if (report_shared_core(examination, findings) || report_busy_sibling(examination, findings))
        return;
    CPU_LIST_FOREACH (cpu, &examination->cpus) {
        cpu_set_t siblings = machine_siblings(examination->root, cpu);
        if (CPU_COUNT(&siblings) > 1) {
            findings_add(findings, "SMT", VERDICT_INFO,
                         "on: CPUs such as %s are hardware threads of one core, and slow each other when "
                         "both are busy",
                         cpu_list_format(&siblings).text);
            findings_add_fix(findings,
                             "echo off | sudo tee " CPU_DIRECTORY "/smt/control  # before the node starts");
            return;
        }
    }
    findings_add(findings, "SMT", VERDICT_OK, "no two CPUs are hardware threads of one core");
}

static void check_governor(const struct examination *examination, struct findings *findings)
{
    cpu_set_t saving = {0};
    struct kernel_file example = {""};
    bool has_governor = false;
    CPU_LIST_FOREACH (cpu, &examination->cpus) {
        struct kernel_file governor =
            kernel_file_read("%s" CPU_DIRECTORY "/cpu%d/cpufreq/scaling_governor", examination->root, cpu);
        has_governor |= *governor.text != '\0';
        if (*governor.text && strcmp(governor.text, "performance") != 0) {
            CPU_SET(cpu, &saving);
            example = governor;
        }
    }
    if (!CPU_COUNT(&saving)) {
        findings_add(findings, "governor", VERDICT_OK, "%s",
                     has_governor ? "performance" : "none: this kernel doesn't set the CPUs' speed");
        return;
    }
    findings_add(findings, "governor", VERDICT_WARNING,
                 "%s on CPUs %s, so they are slow to speed up when requests come", example.text,
                 cpu_list_format(&saving).text);
    findings_add_fix(findings, "echo performance | sudo tee " CPU_DIRECTORY "/cpu*/cpufreq/scaling_governor");
}

static void check_mitigations(const char *root, struct findings *findings)
{
    char *pattern = text_format("%s" CPU_DIRECTORY "/vulnerabilities/*", root);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    struct buffer names = {0};
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (strstr(kernel_file_read("%s", files.gl_pathv[i]).text, "Mitigation"))
            buffer_printf(&names, "%s%s", names.length ? ", " : "", strrchr(files.gl_pathv[i], '/') + 1);
    }
    if (names.length) {
        findings_add(findings, "mitigations", VERDICT_INFO,
                     "the kernel's defences against CPU flaws are on for %.*s. They slow system calls and "
                     "thread switches. Turn them off only where all code is trusted",
                     (int)names.length, (const char *)names.data);
        findings_add_fix(findings,
                         "sudo sed -i 's/^GRUB_CMDLINE_LINUX=\"/&mitigations=off /' /etc/default/grub");
        findings_add_fix(findings, "sudo update-grub  # then reboot");
    } else {
        findings_add(findings, "mitigations", VERDICT_OK, "the kernel reports none in force");
    }
    buffer_free(&names);
    globfree(&files);
    free(pattern);
}

void kernel_tuning_diagnose(const struct examination *examination, struct findings *findings)
{
    check_autogroup(examination->root, findings);
    check_scheduler(examination->root, findings);
    check_smt(examination, findings);
    check_governor(examination, findings);
    check_mitigations(examination->root, findings);
}
