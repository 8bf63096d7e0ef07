"""Crash traces and the watchdog. programs/faulty_node.c supplies the bugs."""

import os
import re
import resource
import shlex
import signal
import time

import pytest

from harness import BUILD, FAULTY_NODE, frozen, run, wait_until
from resp_client import RespClient

QUICK_WATCHDOG = {"TimeBetweenWatchDogCheck": 70}


@pytest.fixture
def start_faulty(start_node):
    def start(layout="single", **settings):
        return start_node(layout, program=FAULTY_NODE, **settings)

    return start


@pytest.fixture(autouse=True, scope="module")
def no_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def write(node, key, value=b""):
    with node.native() as client:
        assert client.write(key, value) == 0


def crash(node, fault):
    """Returns the signal that ended the node."""
    with node.native() as client:
        client.send(client.READ, f"fault:{fault}".encode())
        return -node.wait()


def trace_in(directory):
    [path] = directory.glob("*trace*")
    assert path.stat().st_mode & 0o077 == 0
    return path.read_text()


def functions_in(trace):
    return run(*shlex.split(re.search(r"^addr2line .*", trace, re.MULTILINE)[0])).stdout


def test_a_failed_require_leaves_its_place_and_each_threads_signals_but_no_data(start_faulty):
    node = start_faulty("three-stage")
    write(node, b"secret-key", b"secret-value")
    assert crash(node, "require") == signal.SIGABRT

    trace = trace_in(node.directory)
    assert re.search(r"^reason: +\S*faulty_node.c:\d+: require\(!asks_for", trace, re.MULTILINE)
    assert "thread:   recv-0\nlayout:   three-stage\n" in trace
    assert "recv at faulty_node.c" in functions_in(trace)
    threads = dict(re.findall(r"^thread (\S+) (.*?)(?:\n\n|\Z)", trace, re.MULTILINE | re.DOTALL))
    assert sorted(threads) == ["ldm-0", "recv-0", "tc-0"]
    assert re.search(r"recv/0 +tc/0 +\w+ +KEY_REQUEST WRITE", threads["tc-0"])
    assert re.search(r"tc/0 +ldm/0 +\w+ +KEY_REQUEST WRITE", threads["ldm-0"])
    assert "secret" not in trace + node.log()
    assert "the trace is in ./baton-trace-" in node.log()


@pytest.mark.skipif(BUILD.name == "tsan", reason="ThreadSanitizer's own shadow stack overflows first")
def test_a_stack_overflow_still_leaves_a_trace(start_faulty):
    node = start_faulty()
    assert crash(node, "overflow") == signal.SIGSEGV
    trace = trace_in(node.directory)
    assert "signal SIGSEGV at address 0x" in trace
    assert "overflow_the_stack" in functions_in(trace)


def test_the_trace_names_the_layout_of_the_last_reshape(node):
    node.baton("reshape", "wide")
    os.kill(node.pid, signal.SIGBUS)
    assert node.wait() == -signal.SIGBUS
    trace = trace_in(node.directory)
    assert f"signal SIGBUS, sent by process {os.getpid()}" in trace
    assert "layout:   wide" in trace
    assert len(re.findall("^thread [a-z]", trace, re.MULTILINE)) == 6


def test_the_trace_goes_to_the_data_directory_and_the_next_start_recovers(start_node):
    node = start_node(Durability="commit", RedoLogSize="16M")
    write(node, b"key", b"kept")
    os.kill(node.pid, signal.SIGSEGV)
    assert node.wait() == -signal.SIGSEGV
    assert "thread io" in trace_in(node.data_dir)
    assert node.restart().baton("get", "key").stdout == "kept\n"


@pytest.mark.parametrize("number", [signal.SIGABRT, signal.SIGQUIT], ids=lambda number: number.name)
def test_with_nowhere_to_write_the_trace_goes_to_the_log(start_node, number):
    node = start_node(prefix=["env", "--chdir=/proc"])
    os.kill(node.pid, number)
    assert node.wait() == -number
    assert "crash trace" in node.log()
    assert "thread recv-0" in node.log()


def test_the_watchdog_stops_a_stuck_thread_and_shows_where_it_was(start_faulty):
    node = start_faulty("two-stage", **QUICK_WATCHDOG)
    assert crash(node, "spin") == signal.SIGABRT
    trace = trace_in(node.directory)
    assert "reason:   watchdog: recv-0 is stuck" in trace
    assert "spin_for_ever" in functions_in(trace)


def test_a_blocked_and_then_stopped_node_is_warned_of_and_lives(start_faulty):
    node = start_faulty(**QUICK_WATCHDOG)
    (node.directory / "blocked").touch()
    with node.native() as client:
        client.send(client.WRITE, b"fault:block")
        wait_until(lambda: "recv-0 has made no progress" in node.log(), "the warning")
        assert float(re.search(r"no progress for (\S+) s", node.log())[1]) < 6, "6 s is the default interval"
        with frozen(node.process):
            time.sleep(2.2)  # longer than a stuck thread is given
        warnings = node.log().count("no progress")
        wait_until(lambda: node.log().count("no progress") > warnings, "the watchdog to look again")
        (node.directory / "blocked").unlink()
        assert client.receive().status == 0


def test_a_jump_of_the_date_ends_neither_the_node_nor_a_transaction(start_faulty):
    node = start_faulty(TransactionInactiveTimeout=600_000, **QUICK_WATCHDOG)
    with node.native() as client, RespClient(node.port) as watch:
        transaction = client.begin()
        assert transaction.write(b"key", b"kept") == 0
        for fault, years in ((b"fault:next-year", 1), (b"fault:last-year", -1)):
            client.read(fault)
            assert round((int(watch("TIME")[0]) - time.time()) / (365 * 24 * 3600)) == years
            time.sleep(0.3)  # for a few of the watchdog's checks
        assert transaction.commit() == 0


def test_the_watchdog_warns_of_a_slow_disk(start_faulty):
    node = start_faulty(Durability="commit", RedoLogSize="16M", **QUICK_WATCHDOG)
    (node.directory / "slow-disk").touch()
    with node.native() as client:
        client.send(client.WRITE, b"key")
        wait_until(lambda: "the disk is slow" in node.log(), "the warning")
        (node.directory / "slow-disk").unlink()
        assert client.receive().status == 0
