#include <stdlib.h>

#include "base/bytes.h"
#include "base/random.h"
#include "machine/cgroup.h"
#include "machine/machine.h"
#include "scratch_tree.h"
#include "unit_test.h"

static void any_set_of_cpus_reads_back_as_written(void **state)
{
    (void)state;
    struct random random = {1};
    for (uint64_t density = 1; density <= 100; density++) {
        cpu_set_t cpus = cpu_list_of(CPU_LIST_CPUS_MAX - 1), parsed;
        for (int cpu = 0; cpu < CPU_LIST_CPUS_MAX; cpu++) {
            if (random_below(&random, 100) < density)
                CPU_SET(cpu, &cpus);
        }
        struct failure failure;
        assert_true(cpu_list_parse(&parsed, cpu_list_format(&cpus).text, &failure));
        assert_true(CPU_EQUAL(&cpus, &parsed));
    }
}

static void a_cpu_list_is_a_set_of_decimal_numbers(void **state)
{
    (void)state;
    cpu_set_t cpus;
    struct failure failure;
    assert_true(cpu_list_parse(&cpus, " 9 - 7, 010,1,1 ", &failure));
    assert_string_equal(cpu_list_format(&cpus).text, "1,7-10");

    static const char *const malformed[] = {"",      "1,",  "1,,2", "-1",   "1-",
                                            "1-2-3", "1 2", "0x1",  "1024", "1,a"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(cpu_list_parse(&cpus, malformed[i], &failure));
}

static void cgroup_v2_gives_the_tightest_limits_on_the_way_up(void **state)
{
    const char *root = *state;
    scratch_tree_write(root, "/proc/self/mountinfo", "30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
    scratch_tree_write(root, "/proc/self/cgroup", "0::/a/b\n");
    scratch_tree_write(root, "/cg/a/b/cpu.max", "max 100000\n");
    scratch_tree_write(root, "/cg/a/b/memory.max", "1073741824\n");
    scratch_tree_write(root, "/cg/a/cpu.max", "50000 100000\n");
    scratch_tree_write(root, "/cg/a/cpu.stat", "usage_usec 5\nnr_periods 40\nnr_throttled 7\n");
    scratch_tree_write(root, "/cg/a/memory.max", "max\n");
    scratch_tree_write(root, "/cg/cpu.max", "400000 100000\n");

    struct cgroup_limits limits;
    cgroup_read_limits(&limits, root, "self");
    assert_float_equal(limits.cpu_quota, 0.5, 0);
    assert_int_equal(limits.memory_bytes, GIB);
    assert_int_equal(limits.periods, 40);
    assert_int_equal(limits.throttled_periods, 7);
    assert_string_equal(limits.quota_directory + strlen(root), "/cg/a");
}

static void cgroup_v1_is_read_through_a_containers_mounts(void **state)
{
    const char *root = *state;
    scratch_tree_write(root, "/proc/self/mountinfo",
                       "1 0 0:1 /docker/x /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
                       "2 0 0:2 /docker/x /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
                       "3 0 0:3 /docker/x /cg/memory ro - cgroup cgroup rw,memory\n");
    scratch_tree_write(root, "/proc/self/cgroup",
                       "3:cpuset:/other\n2:cpu,cpuacct:/docker/x/in\n1:memory:/docker/x\n");
    scratch_tree_write(root, "/cg/cpu/cpu.cfs_quota_us", "-1\n");
    scratch_tree_write(root, "/cg/cpu/cpu.cfs_period_us", "100000\n");
    scratch_tree_write(root, "/cg/cpu/in/cpu.cfs_quota_us", "250000\n");
    scratch_tree_write(root, "/cg/cpu/in/cpu.cfs_period_us", "100000\n");
    scratch_tree_write(root, "/cg/memory/memory.limit_in_bytes", "536870912\n");

    struct cgroup_limits limits;
    cgroup_read_limits(&limits, root, "self");
    assert_float_equal(limits.cpu_quota, 2.5, 0);
    assert_false(limits.is_v2);
    assert_int_equal(limits.memory_bytes, 512 * MIB);
}

static void without_cgroups_there_are_no_limits(void **state)
{
    struct cgroup_limits limits;
    cgroup_read_limits(&limits, *state, "self");
    assert_float_equal(limits.cpu_quota, 0, 0);
    assert_int_equal(limits.memory_bytes, UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_set_of_cpus_reads_back_as_written),
        cmocka_unit_test(a_cpu_list_is_a_set_of_decimal_numbers),
        SCRATCH_TREE_TEST(cgroup_v2_gives_the_tightest_limits_on_the_way_up),
        SCRATCH_TREE_TEST(cgroup_v1_is_read_through_a_containers_mounts),
        SCRATCH_TREE_TEST(without_cgroups_there_are_no_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
