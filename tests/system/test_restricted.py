"""In a container that withholds privileges or CPU time, the node says so and works."""

import json
import os
from pathlib import Path

import pytest

from harness import BUILD


def assert_works(node):
    node.baton("reshape", "wide")
    result = json.loads(node.baton("bench", "--workload", "mixed", "--seconds", 1, "--json").stdout)
    assert all(phase["ops"] > 0 and phase["errors"] == 0 for phase in result["phases"])


def test_refused_numa_policy_and_priorities_each_give_a_notice(start_node):
    cpu = min(os.sched_getaffinity(0))
    layout = f"recv={{count=1,cpubind={cpu},realtime=1}},ldm={{count=1,thread_prio=10}}"
    node = start_node(layout, prefix=[BUILD / "tests/system/programs/unprivileged"])
    assert "notice: recv-0: the system refuses real-time priority" in node.log()
    assert "notice: ldm-0: the system refuses nice" in node.log()
    if Path("/proc/self/numa_maps").exists():
        assert "notice: recv-0: the system refuses a NUMA policy" in node.log()
    assert_works(node)


@pytest.fixture
def half_a_cpu():
    """A new cgroup below this process's own."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    version_1 = next((names for names in groups if "cpu" in names.split(",")), "")
    group = Path(f"/sys/fs/cgroup/{version_1}{groups[version_1]}/baton-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as cause:
        pytest.skip(f"can't make a cgroup: {cause}")
    try:
        quota = group / ("cpu.cfs_quota_us" if version_1 else "cpu.max")
        if not quota.exists():
            pytest.skip("new cgroups get no CPU controller here")
        quota.write_text("50000")
        yield group
    finally:
        group.rmdir()


def test_under_a_quota_of_half_a_cpu_it_gives_a_notice_never_spins_and_is_not_taken_for_stuck(half_a_cpu, start_node):
    enter = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', half_a_cpu / "cgroup.procs"]
    node = start_node(None, prefix=enter, TimeBetweenWatchDogCheck=70)
    assert "notice: this process has a CPU quota of 0.5 CPUs" in node.log()
    assert len([thread for thread in node.stats()["threads"] if thread["name"].startswith(("recv", "ldm"))]) == 1
    assert_works(node)
    assert {thread["spin_ns"] for thread in node.stats()["threads"]} == {0}
