"""The servers under measurement: each a real process on loopback, with a scratch directory of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BATON_BUILD", "build")
PATIENCE_SECONDS = 600


class MeasurementError(Exception):
    """A section can't be measured; the others still can."""


def on_cpus(cpus: Iterable[int], *command: object) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cpus)), *map(str, command)]


def free_port() -> int:
    """It is left in TIME_WAIT, so for a minute the kernel gives it only to a server that asks for it by number."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def output_of(what: str, command: Iterable[object], **options: Any) -> str:
    """Runs a program to its end. If it fails, the error starts with `what`. Options go to subprocess.run."""
    options = {"stdout": subprocess.PIPE, **options}
    result = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, text=True, check=False, **options)
    if result.returncode:
        raise MeasurementError(f"{what}: {result.stderr.strip()}")
    return str(result.stdout or "")


def ask_baton(*arguments: str, **options: Any) -> dict[str, Any]:
    """The JSON answer of a `baton` subcommand."""
    return dict(json.loads(output_of(f"baton {arguments[0]}", [BUILD / "baton", *arguments, "--json"], **options)))


class Server(ABC):
    def __init__(self, name: str, cpus: list[int]) -> None:
        self.name = name
        self.cpus = cpus
        # Not in /tmp, which may be memory, where a sync costs nothing.
        self.directory = Path(tempfile.mkdtemp(prefix="measure-", dir=BUILD))
        self.process: subprocess.Popen[bytes] | None = None
        self.port = free_port()

    @abstractmethod
    def command(self) -> list[object]: ...

    @abstractmethod
    def checkpoint(self) -> int:
        """Writes all rows to disk, waits for the end, and returns how many bytes of memory that took."""

    @property
    def pid(self) -> int:
        assert self.process
        return self.process.pid

    def start(self) -> float:
        """Returns the seconds until it serves its rows."""
        log_path = self.directory / "log"
        started = time.monotonic()
        with log_path.open("wb") as log:
            command = on_cpus(self.cpus, *self.command())
            self.process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log, process_group=0)
        while not self._is_ready():
            if self.process.poll() is not None or time.monotonic() - started > PATIENCE_SECONDS:
                raise MeasurementError(f"{self.name} did not start:\n{log_path.read_text(errors='replace')}")
            time.sleep(0.01)
        return time.monotonic() - started

    def _is_ready(self) -> bool:
        try:
            return self.call("DBSIZE").startswith(":")
        except OSError:
            return False

    def kill(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def remove(self) -> None:
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def call(self, command: str) -> str:
        """The first line of the reply, or all of a bulk string."""
        with socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS) as connection:
            connection.sendall(f"{command}\r\n".encode())
            with connection.makefile("rb") as replies:
                line = replies.readline()
                return (replies.read(int(line[1:])) if line.startswith(b"$") else line).decode()

    def cpu_ns(self) -> int:
        return time.clock_gettime_ns(~self.pid << 3 | 2)  # what clock_getcpuclockid(3) gives

    def await_idle(self) -> None:
        """So that work in the background, such as freeing memory, doesn't run into another server's turn."""
        pause_ns = 20_000_000
        for _ in range(PATIENCE_SECONDS):
            before = self.cpu_ns()
            time.sleep(pause_ns / 1e9)
            if self.cpu_ns() - before < pause_ns / 20:
                return
        raise MeasurementError(f"{self.name} stays busy with no load")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """With its children. For work in the background that lasts many turns, and must take only its own."""
        os.killpg(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.pid, signal.SIGCONT)

    def memory_bytes(self, field: str = "VmRSS") -> int:
        assert self.process
        if self.process.poll() is not None:
            raise MeasurementError(f"{self.name} has ended:\n{(self.directory / 'log').read_text(errors='replace')}")
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))


class Baton(Server):
    def __init__(
        self, cpus: list[int], layout: str = "single", *, program: Path = BUILD / "batond", **settings: object
    ) -> None:
        super().__init__("baton", cpus)
        self.program = program
        self.settings = {"ThreadConfig": layout, "Durability": "none", **settings}

    def command(self) -> list[object]:
        settings = [word for name, value in self.settings.items() for word in ("--set", f"{name}={value}")]
        return [self.program, "--port", self.port, *settings]

    def ask(self, *arguments: str, **options: Any) -> dict[str, Any]:
        return ask_baton(*arguments, "--port", str(self.port), **options)

    def checkpoint(self) -> int:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # resets the peak
        before = self.memory_bytes()
        self.ask("checkpoint", "--timeout", str(PATIENCE_SECONDS))
        return max(self.memory_bytes("VmHWM") - before, 0)


class Peer(Server):
    def __init__(self, name: str, program: str, cpus: list[int], *arguments: str) -> None:
        super().__init__(name, cpus)
        self.program = program
        self.arguments = arguments

    def command(self) -> list[object]:
        return [self.program, "--bind", "127.0.0.1", "--port", self.port, "--save", "", *self.arguments]

    def _persistence(self) -> dict[str, str]:
        return dict(line.split(":", 1) for line in self.call("INFO persistence").splitlines() if ":" in line)

    def checkpoint(self) -> int:
        self.call("BGSAVE")
        while (state := self._persistence())["rdb_bgsave_in_progress"] == "1":
            time.sleep(0.1)
        if state["rdb_last_bgsave_status"] != "ok":
            raise MeasurementError(f"{self.name} could not save")
        return int(state["rdb_last_cow_size"])
