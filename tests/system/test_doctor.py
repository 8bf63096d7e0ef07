"""baton doctor on this machine. tests/unit/test_doctor.c covers machines that are set up otherwise."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from harness import baton

CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def hog(tmp_path):
    """A process with an awkward name that keeps the last CPU busy, for a minute at most."""
    program = shutil.copy(shutil.which("bash"), tmp_path / "cpu) hog")
    with subprocess.Popen(
        ["taskset", "-c", str(CPUS[-1]), program, "-c", "while ((SECONDS < 60)); do :; done"]
    ) as busy:
        yield busy
        busy.kill()


def test_a_busy_process_on_an_ldms_cpu_is_named(start_node, hog):
    node = start_node(f"main={{count=0}},recv={{cpubind={CPUS[0]}}},ldm={{cpubind={CPUS[-1]}}}")
    report = json.loads(node.baton("doctor", "--json", "--seconds", 1).stdout)

    [finding] = [finding for finding in report["findings"] if f"(pid {hog.pid})" in finding["summary"]]
    assert finding["verdict"] == "warning"
    assert finding["summary"].startswith("cpu) hog ")
    assert "ldm-0" in finding["summary"]
    assert finding["fix"].endswith(f" {hog.pid}")
    assert node.pid not in [process["pid"] for process in report["competitors"]]
    assert [thread["cpus"] for thread in report["node"]["threads"]] == [[CPUS[0]], [CPUS[-1]]]
    assert os.sched_getaffinity(hog.pid) == {CPUS[-1]}


def test_each_cpu_is_measured_and_each_topic_reported_without_a_node():
    report = json.loads(baton("doctor", "--no-node", "--json", "--seconds", 0.4).stdout)
    assert report["node"] is None
    assert [cpu["cpu"] for cpu in report["cpus"]] == CPUS
    assert all(0 < cpu["delay_p50_us"] <= cpu["delay_p99_us"] <= cpu["delay_max_us"] for cpu in report["cpus"])
    topics = {"competition", "scheduling delay", "cgroup quota", "autogroup", "scheduler", "SMT", "governor"}
    assert topics | {"mitigations", "huge pages", "NUMA"} <= {finding["topic"] for finding in report["findings"]}
    assert all(finding["fix"] for finding in report["findings"] if finding["verdict"] == "warning")


def test_the_text_shows_the_nodes_threads_without_colour(node):
    text = node.baton("doctor", "--seconds", 0.1).stdout
    assert "recv-0 waited longest for a CPU" in text
    assert "\x1b" not in text


def test_a_named_node_that_does_not_answer_is_a_failure():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        assert str(port) in baton("doctor", "--port", port, status=3).stderr
