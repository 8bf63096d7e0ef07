"""Runs real batond and baton processes for the system tests. conftest.py turns these into fixtures.

BATON_BUILD names the build directory under test (default: build).
"""

import json
import os
import re
import select
import signal
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from native import NativeClient

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BATON_BUILD", "build")
BATOND = BUILD / "batond"
BATON = BUILD / "baton"
FAULTY_NODE = BUILD / "tests/system/programs/faulty_node"
SANITIZED = BUILD.name in ("asan", "tsan")

# scripts/install-deps.sh puts redis-server, nutcracker, promtool and prometheus-redis-exporter here.
os.environ["PATH"] = f"{ROOT}/build/tools:{os.environ['PATH']}"

LAYOUTS = ["single", "two-stage", "three-stage", "four-stage", "wide", "query", "unbatched"]

# Runs a command with no power over files but their modes, as any user but root has.
BOUND_BY_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] if os.geteuid() == 0 else []

WITHOUT_CALL = BUILD / "tests/system/programs/without_call"
DEFAULT_SIGNALS = ["env", "--default-signal"]
# For a program that may get SIGCONT during its exit, which would hang the leak checker.
NO_LEAK_CHECK = ["env", "LSAN_OPTIONS=detect_leaks=0"]
PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]

# Only a hang ever waits this long, so it can be generous enough for a loaded machine.
PATIENCE_SECONDS = 60

# For work that takes a moment when it is done right, and many times this long when it is not.
PROMPT_SECONDS = 20 if SANITIZED else 5

READY_LINE = re.compile(r"batond ready on (.+):(\d+)\n")
UP_TO_RELOAD_VERDICT = re.compile(r"(.*\n)*?.*SIGHUP.*(were read again|changes nothing).*\n")
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|FATAL): \w+Sanitizer|: runtime error: ")


def wait_until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def free_port(number=0):
    """For a server that can't pick its own port, or that must be reached before it prints one.

    It is left in TIME_WAIT, so for a minute the kernel gives it only to a server that asks for it by number.
    """
    with socket.create_server(("127.0.0.1", number)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def free_ports(count):
    """The first of `count` in a row."""
    while True:
        first = free_port()
        with suppress(OSError):
            for offset in range(1, count):
                free_port(first + offset)
            return first


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def files_in(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run(*command, status=0, **options):
    """Runs a program to its end and checks its exit status (None accepts any). Options go to subprocess.run."""
    options = {"text": True, "timeout": PATIENCE_SECONDS, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    result = subprocess.run(words, capture_output=True, check=False, **options)
    errors = result.stderr if options["text"] else result.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(errors), errors
    assert status in (None, result.returncode), f"{words} gave {result.returncode}:\n{result.stdout}\n{errors}"
    return result


@contextmanager
def background(command, **options):
    """Gives a running process, and kills it if it outlasts the block. Options go to subprocess.Popen."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def unpack_fixture(name, folder):
    with tarfile.open(Path(__file__).parent / f"fixtures/{name}.tar.gz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def can_mount(path):
    return run(*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "none", path, status=None).returncode == 0


def freeze(process):
    """Sends SIGSTOP, and waits for it to take effect: until then, threads on other CPUs still answer requests."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)


@contextmanager
def frozen(process):
    freeze(process)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def baton(*arguments, **options):
    return run(BATON, *arguments, **options)


def batond(*arguments, **options):
    """For calls that end by themselves: --check, --verify, or a start that must fail."""
    return run(BATOND, *arguments, **options)


class Node:
    """One batond, with `directory` as its working directory. Keyword arguments are settings.

    `prefix` is a command that execs batond, such as prlimit or taskset.
    """

    def __init__(self, directory, layout="single", *, arguments=(), prefix=(), env=None, program=BATOND, **settings):
        self.directory = Path(directory)
        self.layout = layout
        self.settings = {"Port": 0, "Durability": "none", "DataDir": self.directory / "data", **settings}
        self.command = [*prefix, program, *arguments]
        self.env = {**os.environ, **(env or {})}
        self.log_path = self.directory / "batond.log"
        self.process = None
        self.host = "127.0.0.1"
        self.port = None

    @property
    def data_dir(self):
        return Path(self.settings["DataDir"])

    @property
    def pid(self):
        return self.process.pid

    def resident_bytes(self, *, peak=False):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) << 10

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def log(self):
        """Standard error of every run so far."""
        return self.log_path.read_text(errors="replace")

    def start(self, *, wait=True):
        assert self.process is None, "the node is already running"
        command = [*self.command, *(["--thread-config", self.layout] if self.layout else [])]
        for name, value in self.settings.items():
            command += [] if value is None else ["--set", f"{name}={value}"]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.directory,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.port = self.settings["Port"] or None
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self):
        readable, _, _ = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)
        line = self.process.stdout.readline() if readable else ""
        match = READY_LINE.fullmatch(line)
        assert match, f"batond printed {line!r} in place of its ready line:\n{self.log()}"
        self.port = int(match[2])

    def wait(self):
        """Waits for the node to end by itself, and returns its exit status (minus the signal, if one ended it)."""
        process, self.process = self.process, None
        with process:
            try:
                process.wait(PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                raise AssertionError(f"batond did not end:\n{self.log()}") from None
        assert not SANITIZER_REPORT.search(self.log()), self.log()
        return process.returncode

    def stop(self, signal_number=signal.SIGTERM):
        status = self._end_with(signal_number)
        assert status == 0, f"batond ended with status {status}:\n{self.log()}"

    def kill(self):
        status = self._end_with(signal.SIGKILL)
        assert status == -signal.SIGKILL, f"batond had already ended with status {status}:\n{self.log()}"

    def restart(self, layout=None, *, wait=True, **settings):
        """Stops the node if it runs, and starts it on the same DataDir. Pass Port=node.port to keep the port."""
        if self.process:
            self.stop()
        self.layout = layout or self.layout
        self.settings.update(settings)
        return self.start(wait=wait)

    def reload(self):
        """Sends SIGHUP, and returns what the log says from then up to the verdict."""
        before = len(self.log())
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: UP_TO_RELOAD_VERDICT.match(self.log()[before:]), "the reload")[0]

    def _end_with(self, signal_number):
        # In this order: a SIGCONT during the exit would hang the leak checker, which stops the threads.
        if signal_number != signal.SIGKILL:
            self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal_number)
        return self.wait()

    @contextmanager
    def steered_by(self, name):
        """Keeps a file in the node's directory for as long as the block. The nodes of programs/ look for these."""
        (self.directory / name).touch()
        try:
            yield
        finally:
            (self.directory / name).unlink()

    def connect(self):
        connection = socket.create_connection((self.host, self.port), timeout=PATIENCE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def native(self, password=b""):
        return NativeClient(self, password)

    def redis(self, **options):
        import redis  # noqa: PLC0415 (slow to import, and most tests don't need it)

        return redis.Redis(self.host, self.port, **{"socket_timeout": PATIENCE_SECONDS, "retry": None, **options})

    def baton(self, *arguments, **options):
        """Runs `baton ARGUMENTS --port PORT`."""
        return baton(*arguments, "--port", self.port, **options)

    def stats(self):
        with self.native() as client:
            return json.loads(client.call(NativeClient.STATS).body)
