"""The sections of targets.py that set this node beside another build of it."""

import os
import statistics
import threading
from collections.abc import Callable
from pathlib import Path

from lab import LONE_READ, MILLION, Lab
from report import Target, count
from servers import BUILD, ROOT, Baton, MeasurementError, output_of

# These differences are smaller than the noise, so they get more runs, and shorter ones.
MORE_RUNS = 4
HEADING = ["Ratio", "Target", "Middle half of the ratios"]


def pair_off(lab: Lab, label: str, ours: Callable[[], float], theirs: Callable[[], float], least: float) -> list[str]:
    """A row of a table: both speeds, and the median ratio of neighbouring runs."""
    pairs = []
    for turn in range(lab.repeat * MORE_RUNS):
        speeds = {run: run() for run in ([ours, theirs] if turn % 2 else [theirs, ours])}
        pairs.append((speeds[ours], speeds[theirs]))
    low, ratio, high = statistics.quantiles((first / second for first, second in pairs), method="inclusive")
    medians = [count(statistics.median(speeds)) for speeds in zip(*pairs, strict=True)]
    return [label, *medians, *Target(least, form="{:.3f}x").judge(ratio), f"{low:.3f}x to {high:.3f}x"]


def describe_pairs(lab: Lab) -> str:
    return (
        f"Operations a second in `single`, on {count(lab.rows(MILLION))} rows of `kv`: {lab.repeat * MORE_RUNS} "
        f"pairs of runs of {lab.seconds / MORE_RUNS:g} s, each on a fresh node."
    )


def fresh_run(lab: Lab, program: Path, step: str, is_scraped: bool = False) -> Callable[[], float]:
    """Each run has its own node, since where a process's memory happens to lie is worth a few percent."""
    flags = f"{lab.flexasynch(lab.rows(MILLION))} --kv"

    def run() -> float:
        with lab.section_end:
            # Without its count of rounds, the watchdog would take a thread for stuck.
            node = lab.start(Baton(lab.server_cpus, program=program, TimeBetweenWatchDogCheck=3_600_000))
            lab.bench(node, f"{flags} -insert")
            if is_scraped:
                scrape = threading.Timer(lab.seconds / MORE_RUNS / 2, node.call, ["GET /metrics HTTP/1.1\r\n"])
                scrape.start()
                lab.section_end.callback(scrape.join)
            return lab.timed(node, f"{flags} {step}", 1 / MORE_RUNS)()["ops_per_sec"]

    return run


def build_uncounted(lab: Lab) -> Path:
    directory = Path("build/uncounted")
    settings = [f"BUILD={directory}", "CPPFLAGS=-include scripts/measure/uncounted.h"]
    output_of("make", ["make", "-s", f"-j{len(lab.cpus)}", *settings, directory / "batond"], cwd=ROOT)

    program = ROOT / directory / "batond"
    with lab.section_end:
        node = lab.start(Baton(lab.server_cpus, program=program))
        lab.bench(node, "--kv -o 1")
        if node.ask("stats")["ops"]:
            raise MeasurementError(f"{program} still counts operations")
    return program


def measure_counting(lab: Lab) -> None:
    """what the statistics cost, against a node that is built without them"""
    counted = fresh_run(lab, BUILD / "batond", LONE_READ, is_scraped=True)
    row = pair_off(lab, "read", counted, fresh_run(lab, build_uncounted(lab), LONE_READ), 0.98)
    note = f"{describe_pairs(lab)} The node with statistics also serves `/metrics` in each run."
    lab.report("The cost of statistics", ["Load", "With statistics", "Built without", *HEADING], [row], note)


def measure_baseline(lab: Lab) -> None:
    """single operations against an earlier batond, if BASELINE_BATOND names one"""
    if "BASELINE_BATOND" not in os.environ:
        return
    earlier = Path(os.environ["BASELINE_BATOND"]).resolve()
    rows = [
        pair_off(lab, name, fresh_run(lab, BUILD / "batond", step), fresh_run(lab, earlier, step), 0.95)
        for name, step in (("read", LONE_READ), ("update", LONE_READ.replace("-read", "-update")))
    ]
    lab.report("Against an earlier build", ["Load", "This", "Earlier", *HEADING], rows, describe_pairs(lab))
