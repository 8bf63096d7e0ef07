#include <stdlib.h>

#include "unit_test.h"

#include "base/bytes.h"
#include "doctor/contention.h"
#include "doctor/kernel_tuning.h"
#include "doctor/memory_tuning.h"
#include "scratch_tree.h"

#define CPUS "/sys/devices/system/cpu"

enum { NODE_PID = 42 };

/* A node with recv on CPU 0 and ldm on CPU 1, of four. */
static struct examination examine(const char *root, struct node_thread threads[2])
{
    threads[0] = (struct node_thread){"recv-0", cpu_list_of(0), .is_pinned = true};
    threads[1] = (struct node_thread){"ldm-0", cpu_list_of(1), .is_pinned = true};
    struct examination examination = {.root = root, .node = {NODE_PID, true, threads, 2}};
    struct failure failure;
    assert_true(cpu_list_parse(&examination.cpus, "0-1", &failure));
    assert_true(cpu_list_parse(&examination.all_cpus, "0-3", &failure));
    return examination;
}

static struct findings diagnose(const struct examination *examination)
{
    struct findings findings = {0};
    contention_diagnose(examination, &findings);
    kernel_tuning_diagnose(examination, &findings);
    memory_tuning_diagnose(examination, &findings);
    return findings;
}

static void assert_found(const struct examination *examination, enum verdict verdict, const char *summary,
                         const char *fix)
{
    struct findings findings = diagnose(examination);
    bool is_found = false;
    for (const struct finding *finding = findings.items; finding < findings.items + findings.count; finding++)
        is_found |= finding->verdict == verdict && strstr(finding->summary, summary) && finding->fix &&
                    strstr(finding->fix, fix);
    findings_free(&findings);
    if (!is_found)
        fail_msg("no finding says \"%s\" with the fix \"%s\"", summary, fix);
}

static void a_tuned_machine_gets_no_warning(void **state)
{
    scratch_tree_write(*state, "/proc/sys/kernel/osrelease", "6.12.1\n");
    scratch_tree_write(*state, "/proc/sys/kernel/sched_autogroup_enabled", "0\n");
    scratch_tree_write(*state, "/sys/kernel/debug/sched/base_slice_ns", "500000\n");
    scratch_tree_write(*state, "/sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
    scratch_tree_write(*state, CPUS "/cpu0/cpufreq/scaling_governor", "performance\n");
    scratch_tree_write(*state, CPUS "/vulnerabilities/meltdown", "Not affected\n");
    struct node_thread threads[2];
    struct examination examination = examine(*state, threads);
    examination.readings = (struct cpu_readings){&(struct cpu_reading){.delay_p99_ns = 20000}, 1};
    examination.busy = (struct busy_processes){
        (struct busy_process[]){{NODE_PID, 1, "batond", .share = 1}, {7, 3, "far", .share = 1}}, 2};

    struct findings findings = diagnose(&examination);
    assert_true(findings.count >= 10);
    for (size_t i = 0; i < findings.count; i++)
        assert_int_equal(findings.items[i].verdict, VERDICT_OK);
    findings_free(&findings);
}

static void each_costly_kernel_setting_gets_its_fix(void **state)
{
    scratch_tree_write(*state, "/proc/sys/kernel/sched_autogroup_enabled", "1\n");
    scratch_tree_write(*state, "/sys/kernel/mm/transparent_hugepage/enabled", "always madvise [never]\n");
    scratch_tree_write(*state, CPUS "/cpu1/cpufreq/scaling_governor", "powersave\n");
    scratch_tree_write(*state, CPUS "/cpu0/topology/thread_siblings_list", "0-1\n");
    scratch_tree_write(*state, CPUS "/vulnerabilities/meltdown", "Mitigation: PTI\n");
    struct node_thread threads[2];
    struct examination examination = examine(*state, threads);

    assert_found(&examination, VERDICT_WARNING, "session", "kernel.sched_autogroup_enabled=0");
    assert_found(&examination, VERDICT_WARNING, "TLB", "echo madvise");
    assert_found(&examination, VERDICT_WARNING, "powersave on CPUs 1", "echo performance");
    assert_found(&examination, VERDICT_WARNING, "recv-0 on CPU 0 and ldm-0 on CPU 1", "lscpu");
    assert_found(&examination, VERDICT_INFO, "meltdown", "mitigations=off");
}

static void the_schedulers_tunables_follow_the_kernels_version(void **state)
{
    scratch_tree_write(*state, "/proc/sys/kernel/sched_latency_ns", "24000000\n");
    scratch_tree_write(*state, "/sys/kernel/debug/sched/base_slice_ns", "3000000\n");
    struct node_thread threads[2];
    struct examination examination = examine(*state, threads);

    scratch_tree_write(*state, "/proc/sys/kernel/osrelease", "5.4.0-100-generic\n");
    assert_found(&examination, VERDICT_WARNING, "CFS, latency_ns 24",
                 "tee /proc/sys/kernel/sched_latency_ns");
    scratch_tree_write(*state, "/proc/sys/kernel/osrelease", "6.1.0-18-amd64\n");
    assert_found(&examination, VERDICT_INFO, "CFS, latency_ns unknown",
                 "tee /sys/kernel/debug/sched/latency_ns");
    scratch_tree_write(*state, "/proc/sys/kernel/osrelease", "6.12.1\n");
    assert_found(&examination, VERDICT_WARNING, "EEVDF, base_slice_ns 3",
                 "tee /sys/kernel/debug/sched/base_slice_ns");
}

static void memory_and_threads_off_their_numa_node_are_found(void **state)
{
    scratch_tree_write(*state, "/sys/devices/system/node/online", "0-1\n");
    scratch_tree_write(*state, "/sys/devices/system/node/node0/cpulist", "0-1\n");
    scratch_tree_write(*state, "/sys/devices/system/node/node1/cpulist", "2-3\n");
    scratch_tree_write(*state, "/proc/sys/kernel/numa_balancing", "1\n");
    scratch_tree_write(*state, "/proc/42/numa_maps",
                       "7f00 default anon=400 N0=100 N1=300 kernelpagesize_kB=4\n");
    struct node_thread threads[2];
    struct examination examination = examine(*state, threads);

    assert_found(&examination, VERDICT_WARNING, "75% of the node's memory", "migratepages 42 1 0");
    assert_found(&examination, VERDICT_WARNING, "balancing", "kernel.numa_balancing=0");
    threads[1].cpus = examination.all_cpus;
    assert_found(&examination, VERDICT_WARNING, "ldm-0 may move", "cpubind");
}

static void whatever_keeps_a_thread_from_its_cpu_is_named(void **state)
{
    scratch_tree_write(*state, CPUS "/cpu2/topology/thread_siblings_list", "0,2\n");
    struct node_thread threads[2];
    struct examination examination = examine(*state, threads);
    threads[1].run_delay_share = 0.4;
    examination.busy = (struct busy_processes){
        (struct busy_process[]){{7, 1, "hog\x1b[2J", .share = 0.5}, {8, 2, "twin", .share = 0.5}}, 2};
    examination.readings = (struct cpu_readings){
        &(struct cpu_reading){.cpu = 1, .delay_p99_ns = 3000000, .steal_share = 0.2}, 1};
    examination.limits = (struct cgroup_limits){
        .cpu_quota = 0.5, .quota_directory = "/cg/it's", .is_v2 = true, .periods = 9, .throttled_periods = 4};

    assert_found(&examination, VERDICT_WARNING, "hog\\x1b[2J (pid 7) used 50% of CPU 1, the CPU of ldm-0",
                 "taskset -a -cp 2-3 7");
    assert_found(&examination, VERDICT_WARNING, "twin (pid 8) used 50% of CPU 2, a sibling", "cpu2/online");
    assert_found(&examination, VERDICT_WARNING, "ldm-0 waited longest for a CPU: 40.0%", "renice");
    assert_found(&examination, VERDICT_WARNING, "highest on CPU 1", "perf sched");
    assert_found(&examination, VERDICT_WARNING, "hypervisor", "dedicated");
    assert_found(&examination, VERDICT_WARNING, "in 4 of 9 periods",
                 "echo max | sudo tee '/cg/it'\\''s/cpu.max'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TREE_TEST(a_tuned_machine_gets_no_warning),
        SCRATCH_TREE_TEST(each_costly_kernel_setting_gets_its_fix),
        SCRATCH_TREE_TEST(the_schedulers_tunables_follow_the_kernels_version),
        SCRATCH_TREE_TEST(memory_and_threads_off_their_numa_node_are_found),
        SCRATCH_TREE_TEST(whatever_keeps_a_thread_from_its_cpu_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
