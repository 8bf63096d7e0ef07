"""What ThreadConfig's attributes and MaxSendDelay do to the threads of a running node."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import BATON, BATOND, BUILD, LAYOUTS, SANITIZED, background, batond, run, wait_until
from native import NativeClient, Status

CPUS = sorted(os.sched_getaffinity(0))
FIRST, LAST = CPUS[0], CPUS[-1]
ONE_THREAD = "main={count=0},ldm={count=0}"


def tasks(node):
    return list(Path(f"/proc/{node.pid}/task").iterdir())


def tid_of(node, name):
    (task,) = (task for task in tasks(node) if (task / "comm").read_text().strip() == name)
    return int(task.name)


def counter_by_thread(client, name):
    return {thread["name"]: thread[name] for thread in client.stats()["threads"]}


def system_allows(statement):
    command = [sys.executable, "-c", f"import os; {statement}"]
    return subprocess.run(command, stderr=subprocess.DEVNULL, check=False).returncode == 0


@pytest.fixture(params=["start", "reshape"])
def node_with(request, start_node):
    """A node that was started with the layout, or reshaped to it."""

    def start(layout):
        if request.param == "start":
            return start_node(layout)
        node = start_node(f"recv={{cpubind={LAST},thread_prio=0}},{ONE_THREAD}")
        node.baton("reshape", layout)
        return node

    return start


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_cpubind_deals_out_cpus_and_cpuset_shares_them(node_with):
    node = node_with(
        f"recv={{cpubind={LAST}}},tc={{count=2,cpuset={FIRST},{LAST}}},ldm={{count=2,cpubind={LAST},{FIRST}}},"
        f"query={{cpubind_exclusive={FIRST}}},send={{cpuset_exclusive={LAST}}}"
    )
    with node.native() as client:
        assert client.write(b"k", b"old") == client.write(b"k", b"new") == Status.OK
    expected = {"recv-0": {LAST}, "tc-0": {FIRST, LAST}, "tc-1": {FIRST, LAST}, "ldm-0": {FIRST}, "ldm-1": {LAST}}
    expected |= {"query-0": {FIRST}, "send-0": {LAST}, "main-0": set(CPUS), "rcu": set(CPUS)}
    assert {name: os.sched_getaffinity(tid_of(node, name)) for name in expected} == expected


def test_thread_prio_sets_the_nice_value_or_says_why_not(node_with):
    node = node_with("recv={thread_prio=0},tc={thread_prio=10}")
    nice = {name: os.getpriority(os.PRIO_PROCESS, tid_of(node, name)) for name in ("recv-0", "tc-0", "ldm-0")}
    own, may_raise = os.nice(0), system_allows("os.setpriority(os.PRIO_PROCESS, 0, -20)")
    assert nice == {"recv-0": 19, "tc-0": -20 if may_raise else own, "ldm-0": own}
    assert ("tc-0: the system refuses nice -20" in node.log()) != may_raise


def test_realtime_sets_the_policy_or_says_why_not(node_with):
    node = node_with("ldm={realtime=1}")
    is_allowed = system_allows("os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))")
    assert (os.sched_getscheduler(tid_of(node, "ldm-0")) == os.SCHED_RR) == is_allowed
    assert ("ldm-0: the system refuses real-time" in node.log()) != is_allowed
    assert os.sched_getscheduler(tid_of(node, "recv-0")) != os.SCHED_RR
    node.baton("put", "k", "v")


def test_io_and_the_watchdog_take_their_attributes(start_node):
    node = start_node(f"io={{cpubind={LAST},thread_prio=0}},watchdog={{cpuset={FIRST}}}", Durability="commit")
    io = tid_of(node, "io-0")
    assert (os.sched_getaffinity(io), os.getpriority(os.PRIO_PROCESS, io)) == ({LAST}, 19)
    assert os.sched_getaffinity(tid_of(node, "watchdog-0")) == {FIRST}


@pytest.mark.parametrize("spintime", [0, 9000])
def test_spintime_is_how_long_a_thread_spins_before_it_sleeps(start_node, spintime):
    node = start_node(f"recv={{spintime={spintime}}},{ONE_THREAD}")
    may_spin = spintime and "never spin" not in node.log()
    with node.native() as client:
        for _ in range(20):
            client.read(b"k")
        if may_spin:
            # Far past the longest adaptive spin, which the pauses of this polling would end anyway.
            wait_until(lambda: counter_by_thread(client, "spin_ns")["recv-0"] > 50_000_000, "the thread to spin")
        else:
            assert counter_by_thread(client, "spin_ns") == {"recv-0": 0}


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_durable_node_spins_but_for_the_thread_that_shares_with_io(start_node):
    layout = f"main={{count=0}},recv={{cpubind={FIRST},spintime=200}},ldm={{cpubind={LAST},spintime=200}}"
    layout += f",io={{cpubind={FIRST}}}"
    report = json.loads(batond("--check", "--json", "--thread-config", layout).stdout)
    if report["machine"]["cpu_quota"]:
        pytest.skip("nothing spins under a CPU quota")
    assert [thread["never_spins"] for thread in report["threads"]] == ["io needs its CPU", None]
    assert "never spins: io needs its CPU" in batond("--check", "--thread-config", layout).stdout

    node = start_node(layout, Durability="commit")
    with node.native() as client:
        wait_until(lambda: client.read(b"k") and counter_by_thread(client, "spin_ns")["ldm-0"], "ldm to spin")
        assert counter_by_thread(client, "spin_ns")["recv-0"] == 0
    assert "recv-0 never spins, because io needs its CPU" in node.log()


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_cpu_outside_the_inherited_mask_may_be_named(start_node):
    confine = ["taskset", "-c", FIRST]
    node = start_node(f"ldm={{cpubind={LAST}}}", prefix=confine)
    assert [os.sched_getaffinity(tid_of(node, name)) for name in ("recv-0", "ldm-0")] == [{FIRST}, {LAST}]
    assert f"pinned to CPU {LAST}, outside the inherited affinity mask" in node.log()
    run(*confine, BATON, "bench", "--port", node.port, "-o", 1, "-executor_cpus", LAST)


def test_pinned_threads_keep_the_memory_policy_that_the_node_was_started_with(start_node):
    interleave = (
        "import ctypes, os, sys; numa = ctypes.CDLL('libnuma.so.1');"
        "numa.numa_set_interleave_mask(ctypes.c_void_p.in_dll(numa, 'numa_all_nodes_ptr'));"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    prefix = [sys.executable, "-c", interleave]
    if " interleave:" not in run(*prefix, "cat", "/proc/self/numa_maps", status=None).stdout:
        pytest.skip("this system has no NUMA policies")
    node = start_node(f"recv={{cpubind={FIRST}}}", prefix=prefix)
    maps = Path(f"/proc/{node.pid}/task/{tid_of(node, 'recv-0')}/numa_maps").read_text()
    assert {line.split()[1].partition(":")[0] for line in maps.splitlines()} == {"interleave"}


def test_a_busy_realtime_thread_lets_others_run(start_node):
    if not system_allows("os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))") or len(CPUS) < 2:
        pytest.skip("needs real-time priority, and a second CPU")
    node = start_node(f"recv={{cpubind={LAST},realtime=1,spintime=9000}},{ONE_THREAD}")
    recv = tid_of(node, "recv-0")

    # On the thread's CPU, it sees the normal policy only if the thread has stepped down and let it run.
    watch = f"import os; os.sched_setaffinity(0, [{LAST}])\nwhile os.sched_getscheduler({recv}) == os.SCHED_RR: pass"
    with node.native() as client, background([sys.executable, "-c", watch]) as watcher:
        wait_until(lambda: client.read(b"k") and watcher.poll() == 0, "the thread to give way", seconds=20)
    wait_until(lambda: os.sched_getscheduler(recv) == os.SCHED_RR, "the thread to be real-time again")


def test_check_and_reshape_tell_of_a_priority_that_the_system_refuses(start_node):
    unprivileged, layout = BUILD / "tests/system/programs/unprivileged", "recv={realtime=1},ldm={thread_prio=10}"
    checked = run(unprivileged, BATOND, "--check", "--thread-config", layout).stdout
    for said in checked, start_node(prefix=[unprivileged]).baton("reshape", layout).stderr:
        assert "recv-0: the system refuses real-time" in said
        assert "ldm-0: the system refuses nice -20" in said


def test_a_reshape_says_that_io_and_the_watchdog_stay_as_they_are(start_node):
    node = start_node(f"io={{cpubind={FIRST}}}", Durability="commit")
    answer = json.loads(node.baton("reshape", "io={thread_prio=0},watchdog={thread_prio=0}", "--json").stdout)
    assert answer["thread_config"].endswith(f"io={{count=1,cpubind={FIRST}}}")
    for name in "io-0", "watchdog-0":
        assert any(f"leaves {name} as it is" in notice for notice in answer["notices"])
        assert f"leaves {name} as it is" in node.log()
    for layout in "single", f"io={{cpubind={FIRST}}}":
        assert "as it is" not in node.baton("reshape", layout).stderr


@pytest.mark.parametrize(
    ("layout", "setting", "batch"), [("single", "auto", 30), ("single", 64, 64), ("unbatched", "auto", 1)]
)
def test_a_new_responsiveness_sets_the_batches_or_says_why_not(start_node, layout, setting, batch):
    node = start_node(layout, MaxBatchSize=setting)
    said = node.baton("reshape", "--responsiveness", 9).stderr
    assert (f"MaxBatchSize is fixed at {batch}" in said) == (batch != 30)
    assert node.redis().config_get("MaxBatchSize") == {"MaxBatchSize": str(batch)}


def test_threads_that_share_a_cpu_never_spin(start_node):
    node = start_node(f"recv={{cpubind={FIRST},spintime=9000}},ldm={{cpubind={FIRST},spintime=9000}},main={{count=0}}")
    with node.native() as client:
        for _ in range(20):
            client.read(b"k")
        assert counter_by_thread(client, "spin_ns") == {"recv-0": 0, "ldm-0": 0}
    assert "never spin" in node.log()


@pytest.mark.parametrize(
    ("layout", "sender"),
    [
        ("four-stage", "send-0"),
        ("main={count=0},recv,tc={nosend=1},ldm={nosend=1}", "recv-0"),
        ("main={count=0},recv={nosend=1},tc,ldm={count=2,nosend=1},query={nosend=1}", "tc-0"),
    ],
)
def test_nosend_threads_leave_the_sockets_to_others(start_node, layout, sender):
    with start_node(layout).native() as client:
        for _ in range(20):
            assert {reply.status for reply in client.pipeline([(NativeClient.WRITE, b"k", b"v")] * 50)} == {Status.OK}
        assert {name for name, sends in counter_by_thread(client, "sends").items() if sends} == {sender}
        blocks = counter_by_thread(client, "blocks")
        assert {name for name in blocks if any(block["type"] == "send" for block in blocks[name])} == {sender}


@pytest.mark.parametrize("layout", ["single", "three-stage", "four-stage"])
def test_max_send_delay_spaces_the_writes_and_strands_no_reply(start_node, layout):
    delay_us, count = 11_000, 10
    with start_node(layout, MaxSendDelay=delay_us).native() as client:
        started = time.monotonic()
        assert [client.write(b"k", b"v") for _ in range(count)] == [Status.OK] * count
        # Only a lower bound, which a slow machine can't break.
        assert time.monotonic() - started > (count - 2) * delay_us / 1e6


def test_every_layout_falls_asleep_after_a_load(start_node):
    def cpu_ns(node):
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks(node))

    def all_are_idle():
        before = [cpu_ns(node) for node in nodes]
        time.sleep(0.3)
        return all(cpu_ns(node) - ns < 0.3e9 * share for node, ns in zip(nodes, before, strict=True))

    share = 0.05 if SANITIZED else 0.01
    nodes = [start_node(layout, Durability="commit") for layout in LAYOUTS]
    for node in nodes:
        with node.native() as client:
            client.pipeline([(NativeClient.WRITE, b"k", b"v"), (NativeClient.READ, b"k")] * 200)
    wait_until(all_are_idle, "every node to be idle")
