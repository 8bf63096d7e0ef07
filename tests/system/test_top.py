"""baton top, in a tmux server of the test's own."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BATON, NO_LEAK_CHECK, baton, free_port, freeze, run, wait_until


class Terminal:
    def __init__(self, directory, port):
        self.command = ["tmux", "-f", os.devnull, "-S", f"{directory}/tmux"]
        # A terminal that closes sends SIGCONT right behind its SIGHUP.
        top = shlex.join([*NO_LEAK_CHECK, str(BATON), "top", "--port", str(port), "--interval", "0.05"])
        # Python's readline exports a size, which curses would believe over the terminal's.
        script = f"unset COLUMNS LINES; trap : INT; {top}; echo status $?; read -r line"
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, "sh", "-c", script)

    def tmux(self, *arguments):
        return run(*self.command, *arguments).stdout

    def wait_for(self, pattern):
        """Returns the screen on which it appeared."""
        expression = re.compile(pattern, re.MULTILINE)
        return wait_until(lambda: expression.search(self.tmux("capture-pane", "-p")), repr(pattern)).string

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)


@pytest.fixture
def watched(start_node):
    node = start_node("three-stage")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as directory:
        terminal = Terminal(directory, node.port)
        try:
            terminal.wait_for(r"^ldm-0 ")
            yield node, terminal
        finally:
            terminal.tmux("kill-server")


def test_top_shows_each_thread_and_follows_a_reshape(watched):
    node, terminal = watched
    screen = terminal.wait_for(r"THREAD +BLOCKS +CPUS +LOAD +WORK +SPIN +SIGNALS/S +BATCH +QUEUE")
    assert re.findall(r"^(\w+-\d) ", screen, re.MULTILINE)[:3] == [thread["name"] for thread in node.stats()["threads"]]
    node.baton("reshape", "wide")
    assert "wide" in terminal.wait_for(r"^ldm-1 ")
    terminal.tmux("send-keys", "q")
    terminal.wait_for("^status 0")


def test_top_shows_redo_and_checkpoints(watched):
    node, terminal = watched
    node.restart(Port=node.port, Durability="commit", RedoLogSize="4M").baton("checkpoint")
    terminal.wait_for(r"redo 0 B of 4.*\n.*1 done, background share \d+%")


def test_top_shows_tables_and_the_errors_of_each_interval(watched):
    node, terminal = watched
    with node.native() as client:
        client.write(b"a", b"1")
        terminal.wait_for(r"^tables +kv: 1 row, .*\nlatency .*\nkeys .*\ntransactions .*\nerrors +none")

        def shows_an_error():
            client.insert(b"a", b"1")
            return re.search(r"errors +\d+ ROW_EXISTS", terminal.tmux("capture-pane", "-p"))

        wait_until(shows_an_error, "the errors to show")
    terminal.wait_for(r"^errors +none")


def test_top_survives_any_size_and_scrolls(watched):
    node, terminal = watched
    node.baton("reshape", "wide")
    terminal.resize(2, 2)
    terminal.wait_for(r"\Aba$")
    terminal.resize(80, 12)
    assert "ldm-1" not in terminal.wait_for(r"^THREAD +CPUS .* DELAY\nrecv-0 ")
    terminal.tmux("send-keys", "b", *["Down"] * 20)
    terminal.wait_for(r"^ldm-1 (.*\n)+q quit")
    terminal.resize(200, 50)
    terminal.wait_for(r"^THREAD +BLOCKS .*\nrecv-0 ")
    terminal.tmux("send-keys", "C-c")
    terminal.wait_for("^status 0")


def test_top_waits_out_a_stall_and_a_restart(watched):
    node, terminal = watched
    freeze(node.process)
    terminal.wait_for("has not answered")
    node.kill()
    assert "ldm-0" not in terminal.wait_for("Connection refused")
    node.restart("single", Port=node.port)
    assert "waiting" not in terminal.wait_for(rf"pid {node.pid}\b(.*\n)+recv-0 ")


def test_a_password_from_a_pipe_lasts_through_a_restart(start_node, password_file):
    node = start_node(PasswordFile=password_file)
    command = [*NO_LEAK_CHECK, BATON, "top", "--json", "--interval", "0.05", "--count", "600", "--port", str(node.port)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--password-file", "/dev/stdin"], **pipes) as top:
        try:
            top.stdin.write(password_file.read_text())
            top.stdin.close()
            assert json.loads(top.stdout.readline())["layout"] != "two-stage"
            node.restart("two-stage", Port=node.port)
            os.set_blocking(top.stdout.fileno(), False)
            wait_until(lambda: b"two-stage" in (top.stdout.buffer.read() or b""), "a reading of the restarted node")
        finally:
            top.kill()


def test_json_gives_the_rates_of_each_interval(start_node):
    node = start_node("three-stage")

    def readings_under_load():
        with ThreadPoolExecutor() as pool, node.native() as client:
            top = pool.submit(node.baton, "top", "--json", "--interval", 0.05, "--count", 3)
            while not top.done():
                client.pipeline([(client.READ, b"k")] * 200)
        readings = [json.loads(line) for line in top.result().stdout.splitlines()]
        assert len(readings) == 3
        return [reading for reading in readings if reading["ops_per_sec"] * reading["seconds"] > 400]

    reading = wait_until(readings_under_load, "a reading that saw the load")[0]
    ldm = next(thread for thread in reading["threads"] if thread["name"] == "ldm-0")
    assert 0 <= ldm["work"] <= 1
    assert ldm["signals_per_sec"] > 0
    assert ldm["batch"] > 1
    blocks = [block for thread in reading["threads"] for block in thread["blocks"]]
    assert sum(block["work"] for block in blocks) <= sum(thread["work"] for thread in reading["threads"]) + 0.01


def test_top_does_not_wait_for_a_node_that_was_never_there():
    assert "Connection refused" in baton("top", "--json", "--port", free_port(), status=3).stderr
