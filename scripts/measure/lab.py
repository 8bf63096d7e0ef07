"""The method that both measuring scripts share: one core for a server and one for the load, runs that take turns,
and the median of each server's runs."""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from report import Table, duration
from servers import BUILD, PATIENCE_SECONDS, MeasurementError, Server, on_cpus, output_of

AnyServer = TypeVar("AnyServer", bound=Server)
Figures = dict[str, float]

MILLION = 1_000_000

# A million rows of 25 columns, or of 96 bytes with --kv.
FLEXASYNCH = "-t 4 -con 4 -p 250"
FLEXASYNCH_IN_FLIGHT = 1000
LONE_READ = "-read -warmup_time 0 -cooldown_time 0"
PACED_RATE = 20_000


def figures_of(report: str) -> Figures:
    """The numbers of the last phase in `baton bench --json`."""
    phases: list[dict[str, Any]] = json.loads(report)["phases"] if report else []
    if any(phase["errors"] for phase in phases):
        raise MeasurementError(next(phase["first_error"] for phase in phases if phase["errors"]))
    return {name: float(value) for name, value in phases[-1].items() if name not in ("name", "kinds")} if phases else {}


@dataclass
class Lab:
    seconds: float
    repeat: int
    scale: float
    page: Path | None
    cpus: list[int] = field(default_factory=lambda: sorted(os.sched_getaffinity(0)))
    section_end: ExitStack = field(default_factory=ExitStack)

    @property
    def server_cpus(self) -> list[int]:
        return self.cpus[:1]

    @property
    def client_cpu(self) -> int:
        return self.cpus[-1]

    def rows(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def report(self, title: str, heading: Sequence[str], rows: Sequence[Sequence[str]], note: str) -> None:
        table = Table(title, heading, rows, note)
        print(f"\n{table.markdown()}", end="", flush=True)
        if self.page and not table.write_into(self.page):
            print(f"{self.page} has no table named {title}, so that was not written", file=sys.stderr)

    def flexasynch(self, rows: int) -> str:
        return f"{FLEXASYNCH} -o {max(rows // FLEXASYNCH_IN_FLIGHT, 1)}"

    def start(self, server: AnyServer) -> AnyServer:
        """It runs until the section ends."""
        self.section_end.callback(server.remove)
        server.start()
        return server

    def _command(self, server: Server, flags: str, prefix: Sequence[str] = ()) -> list[str]:
        bench = [BUILD / "baton", "bench", "--json", "--port", server.port, *flags.split()]
        return on_cpus([self.client_cpu], *prefix, *bench)

    def bench(self, server: Server, flags: str) -> Figures:
        """Runs `baton bench`. Beside its figures, `server_ns_per_op` is the server's CPU time."""
        cpu_before = server.cpu_ns()
        figures = figures_of(output_of(f"{server.name}: baton bench {flags}", self._command(server, flags)))
        figures["server_ns_per_op"] = (server.cpu_ns() - cpu_before) / max(figures.get("ops", 0), 1)
        return figures

    def commands(self, server: Server, operations: int, *groups: str, after_each_pipeline: str = "") -> Figures:
        """Runs command_load.c, which explains the groups. The figures are named as those of `baton bench`."""
        command = on_cpus(
            [self.client_cpu], BUILD / "command_load", server.port, operations, *" -- ".join(groups).split()
        )
        cpu_before = server.cpu_ns()
        env = {**os.environ, "AFTER_EACH_PIPELINE": after_each_pipeline}
        times = json.loads(output_of(f"{server.name}: {groups[-1]}", command, env=env))
        return {
            "ops_per_sec": operations / times["ns"] * 1e9,
            "server_ns_per_op": (server.cpu_ns() - cpu_before) / operations,
            "client_bottleneck": times["cpu_ns"] >= 0.9 * times["ns"],
        }

    def timed(self, server: Server, flags: str, share: float = 1) -> Callable[[], Figures]:
        """A run for take_turns(), which lasts `share` of the usual time."""
        return partial(self.bench, server, f"{flags} --seconds {self.seconds * share}")

    @contextmanager
    def meanwhile(self, server: Server, flags: str, prefix: Sequence[str] = ()) -> Iterator[Figures]:
        """Runs a load for as long as the block. Its figures are filled in afterwards."""
        figures: Figures = {}
        command = self._command(server, f"{flags} --seconds {PATIENCE_SECONDS}", prefix)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as load:
            try:
                while load.poll() is None and len(os.listdir(f"/proc/{load.pid}/task")) < 2:  # its phase has a thread
                    time.sleep(0.01)
                time.sleep(0.05)
                yield figures
            finally:
                load.send_signal(signal.SIGINT)
            report, errors = load.communicate()
        figures.update(figures_of(report))
        if not figures or json.loads(report).get("failure") != "interrupted":
            raise MeasurementError(f"{server.name}: baton bench {flags}: {errors.strip()}")

    def take_turns(self, runs: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        """The median of each figure of each run."""
        rounds = [{name: run() for name, run in runs.items()} for _ in range(self.repeat)]
        return {
            name: {figure: statistics.median(each[name][figure] for each in rounds) for figure in rounds[0][name]}
            for name in runs
        }


Section = Callable[[Lab], None]


def parse_arguments(program: str, purpose: str, sections: Mapping[str, Section]) -> tuple[Lab, list[str]]:
    listing = "\n".join(f"  {name:20}{section.__doc__}" for name, section in sections.items())
    parser = argparse.ArgumentParser(
        program, description=purpose, epilog=f"sections:\n{listing}", formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="what to measure (everything)")
    parser.add_argument("--seconds", type=float, default=2, metavar="S", help="the length of a run (2)")
    parser.add_argument("--repeat", type=int, default=5, metavar="N", help="runs of which the median counts (5)")
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="of the row counts, for a trial (1)")
    parser.add_argument(
        "--write", type=Path, metavar="PAGE", help="also replace the tables in a page of the manual, without targets"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.sections if name not in sections]:
        parser.error(f"there is no section {unknown[0]}; there are {', '.join(sections)}")
    if min(arguments.seconds, arguments.repeat, arguments.scale) <= 0:
        parser.error("--seconds, --repeat and --scale must be above 0")
    if arguments.write and not arguments.write.is_file():
        parser.error(f"--write: there is no file {arguments.write}")
    lab = Lab(arguments.seconds, arguments.repeat, arguments.scale, arguments.write)
    return lab, arguments.sections or list(sections)


def version_of(program: object) -> str:
    banner = subprocess.run([str(program), "--version"], capture_output=True, text=True, check=False).stdout
    match = re.search(r"\d+\.\d+\.\d+", banner)
    return match[0] if match else "of unknown version"


def print_setup(lab: Lab, peers: Mapping[str, str]) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    programs = {"baton": str(BUILD / "batond"), **peers}
    print(
        f"{', '.join(f'{name} {version_of(program)}' for name, program in programs.items())}; "
        f"{len(lab.cpus)} CPUs of {model[1] if model else os.uname().machine}. "
        f"The server is on CPU {lab.server_cpus[0]} and the load on CPU {lab.client_cpu}. "
        f"Each figure is the median of {lab.repeat} runs of {lab.seconds:g} s that take turns.",
        flush=True,
    )


def run_sections(lab: Lab, sections: Mapping[str, Section], chosen: Sequence[str]) -> int:
    """Returns an exit status. A missed target shows in its table, and is no failure."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    for name in chosen:
        print(f"Measuring {name}", file=sys.stderr)
        started_ns = time.monotonic_ns()
        try:
            with lab.section_end:
                sections[name](lab)
        except (MeasurementError, OSError) as error:
            print(f"{name} could not be measured: {error}", file=sys.stderr)
            status = 3
        except KeyboardInterrupt:
            print("Interrupted", file=sys.stderr)
            return 3
        print(f"{name} took {duration(time.monotonic_ns() - started_ns)}", file=sys.stderr)
    return status
