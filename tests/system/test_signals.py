"""What terminals and service managers send, at any moment, and standard streams that are closed or never read."""

import fcntl
import os
import pty
import re
import signal
import subprocess
import termios
from signal import SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ

import pytest

from harness import (
    BATON,
    BATOND,
    DEFAULT_SIGNALS,
    NO_LEAK_CHECK,
    PATIENCE_SECONDS,
    background,
    free_port,
    run,
    wait_until,
)
from ledger import FICKLE_DISK_NODE
from native import Status

HARMLESS = [SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ, SIGTTIN, SIGTTOU, signal.SIGWINCH, signal.SIGALRM]
UNSYNCED = {"Durability": "epoch", "TimeBetweenGlobalCheckpoints": 32000}


def shell(redirections):
    return ["sh", "-c", f'exec "$@" {redirections}', "sh"]


def pester(node):
    for number in HARMLESS * 2:
        os.kill(node.pid, number)


def put(node):
    with node.native() as client:
        assert client.write(b"key", b"value") == Status.OK


def assert_kept(node):
    with node.native() as client:
        assert client.get(b"key") == b"value"


def await_service(node):
    wait_until(lambda: node.baton("get", "absent", status=None).returncode == 1, "the node")


@pytest.mark.parametrize("settings", [UNSYNCED, {}], ids=["epoch", "none"])
def test_a_serving_node_goes_on_after_harmless_signals_and_says_so(start_node, settings):
    node = start_node(prefix=DEFAULT_SIGNALS, **settings)
    put(node)
    pester(node)
    wait_until(lambda: all(f"SIG{name} changes nothing" in node.log() for name in ["USR1", "USR2"]))
    wait_until(lambda: "SIGHUP" in node.log())
    assert_kept(node)


def test_harmless_signals_end_no_start_recovery_or_stop(start_node, tmp_path):
    node = start_node("wide", program=FICKLE_DISK_NODE, prefix=DEFAULT_SIGNALS, **UNSYNCED)
    put(node)
    with node.steered_by("hold-syncs"):
        node.process.terminate()
        wait_until((node.directory / "held").exists, "the last sync")
        pester(node)
        for number in SIGTERM, SIGINT, SIGTERM:
            os.kill(node.pid, number)
    assert node.wait() == 0

    (node.directory / "held").unlink()
    os.mkfifo(tmp_path / "node.conf")
    node.command += ["--config", tmp_path / "node.conf"]
    with node.steered_by("hold-reads"):
        node.start(wait=False)
        with (tmp_path / "node.conf").open("w"):
            for number in SIGHUP, SIGUSR1, SIGUSR2:
                os.kill(node.pid, number)
        wait_until((node.directory / "held").exists, "the first read")
        pester(node)
    node.wait_ready()
    assert_kept(node)


@pytest.mark.parametrize(("number", "status"), [(SIGINT, 0), (SIGTERM, 0), (signal.SIGPWR, 0), (SIGXCPU, 3)])
def test_a_signal_to_stop_writes_the_last_epoch_even_amid_reshapes(start_node, number, status):
    node = start_node(program=FICKLE_DISK_NODE, prefix=DEFAULT_SIGNALS, **UNSYNCED)
    put(node)
    with node.native() as client:
        for layout in "wide", "query":
            pester(node)
            assert client.reshape(layout).status == Status.OK
        client.send(client.RESHAPE, b"", b"wide")
        os.kill(node.pid, number)
        os.kill(node.pid, number)
        assert node.wait() == status
    assert ("limit on CPU time" in node.log()) == (number == SIGXCPU)
    assert_kept(node.restart())


@pytest.mark.parametrize("redirections", [">&-", "2>&-", "<&- >&- 2>&-", ">/dev/full 2>&1"])
def test_a_node_with_unusable_standard_streams_serves_and_logs_into_none_of_its_files(start_node, redirections):
    node = start_node(prefix=shell(redirections), Port=free_port(), wait=False, **UNSYNCED)
    await_service(node)
    put(node)
    pester(node)
    streams = {os.readlink(f"/proc/{node.pid}/fd/{stream}") for stream in range(3)}
    assert not [name for name in streams if name.startswith((str(node.data_dir), "socket:", "anon_inode:"))]
    await_service(node.restart(wait=False))
    assert_kept(node)


def test_a_log_that_nobody_reads_holds_up_nothing_and_its_gap_is_reported(start_node, tmp_path):
    os.mkfifo(tmp_path / "log")
    with open(os.open(tmp_path / "log", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as log:
        node = start_node(prefix=shell(f"2>{tmp_path}/log"))
        while log.write(bytes(4096)):
            pass
        for layout in "wide", "query", "single":
            node.baton("reshape", layout)
        log.read()
        node.baton("reshape", "wide")
        assert int(re.search(rb"(\d+) lines of this log were dropped", log.read())[1]) >= 3


def test_a_node_outlives_its_terminal(tmp_path):
    controller, terminal = pty.openpty()
    port = free_port()
    with subprocess.Popen(
        [*DEFAULT_SIGNALS, BATOND, "--port", str(port), "--data-dir", tmp_path],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),  # noqa: PLW1509
    ) as node:
        try:
            os.close(terminal)
            with open(controller, "rb", buffering=0) as screen:
                next(line for line in screen if b"ready on" in line)
            run(BATON, "reshape", "wide", "--port", port)
        finally:
            node.terminate()
    assert node.returncode == 0


@pytest.mark.parametrize("redirections", [">&-", ">/dev/full"])
def test_output_that_cannot_be_written_is_a_failure_and_never_reaches_the_node(node, redirections):
    put(node)
    for command in [BATOND, "--check"], [BATON, "get", "key", "--port", node.port]:
        assert "can't write the output" in run(*shell(redirections), *command, status=3).stderr
    top = [BATON, "top", "--json", "--interval", 0.01, "--port", node.port]
    assert "can't write the output" in run(*shell(redirections), *top, status=3).stderr


def running(node, *arguments, prefix=DEFAULT_SIGNALS):
    command = [*prefix, BATON, *arguments, "--port", node.port]
    return background(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


BENCH = ["bench", "--workload", "mixed", "--keys", 100, "--rate", 1000, "--seconds", 50]


@pytest.mark.parametrize("number", [SIGHUP, SIGTERM, SIGUSR1, SIGXCPU], ids=lambda number: number.name)
def test_an_interrupted_bench_removes_its_rows(node, number):
    with running(node, *BENCH) as bench:
        wait_until(lambda: node.stats()["rows"] == 100, "the load")
        bench.send_signal(number)
        assert bench.wait(PATIENCE_SECONDS) == 3
    assert node.stats()["rows"] == 0


def test_a_bench_that_was_stopped_and_continued_says_so(node):
    with running(node, *BENCH[:-1], 1, prefix=NO_LEAK_CHECK) as bench:
        wait_until(lambda: bench.send_signal(SIGCONT) or bench.poll() is not None, "its end")
        assert "stopped and continued" in bench.stderr.read()


def test_under_nohup_top_goes_on_after_a_hangup(node):
    with running(node, "top", "--json", "--interval", 0.01, prefix=["env", "--ignore-signal=HUP"]) as top:
        top.stdout.readline()
        top.send_signal(SIGHUP)
        assert all(top.stdout.readline() for _ in range(30))
        top.terminate()
        top.stdout.read()
        assert top.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize("number", [SIGHUP, SIGINT, SIGTERM, signal.SIGQUIT], ids=lambda number: number.name)
def test_a_command_that_waits_for_the_node_ends_by_the_signal_and_the_node_goes_on(start_node, number):
    node = start_node(Durability="commit", program=FICKLE_DISK_NODE)
    prefix = ["prlimit", "--core=0", *DEFAULT_SIGNALS]
    with node.steered_by("hold-syncs"), running(node, "checkpoint", prefix=prefix) as tool:
        wait_until(lambda: node.stats()["durability"]["checkpoint_running"], "the checkpoint")
        tool.send_signal(number)
        assert tool.wait(PATIENCE_SECONDS) == -number
    wait_until(lambda: node.stats()["durability"]["checkpoints"], "its end")
