"""What a lookup by a unique index costs, and TATP's figures."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count as count_from

from lab import FLEXASYNCH, MILLION, Figures, Lab
from layouts import LAYOUTS, cpus_for, run_with_counters, start_with_table
from report import Target, count, duration, rate
from servers import Baton

LOOKUP_TARGET = Target(at_most=2.5)
SUBSCRIBERS = 100_000
TATP_LOAD = "-t 16 -con 4 -p 16"


def lookup_row(lab: Lab, layout: str) -> list[str]:
    rows = f"--workload lookup --keys {lab.rows(MILLION)}"
    node = Baton(cpus_for(lab, layout), layout)
    runs: dict[str, Callable[[], Figures]] = {}
    for name, flag in (("key", "--by-key"), ("lookup", "")):
        runs[name] = partial(run_with_counters, lab, node, f"{rows} --reuse {flag} {FLEXASYNCH}")
        runs[f"lone {name}"] = lab.timed(node, f"{rows} --reuse {flag} -p 1", share=0.5)
    start_with_table(lab, node, rows)
    results = lab.take_turns(runs)
    node.remove()
    key, lookup = results["key"], results["lookup"]
    costs = [
        key["ops_per_sec"] / lookup["ops_per_sec"],
        lookup["busy_ns_per_op"] / key["busy_ns_per_op"],
        results["lone lookup"]["p50_us"] / results["lone key"]["p50_us"],
    ]
    # The target is for the highest of the three.
    cells = [LOOKUP_TARGET.form.format(cost) for cost in costs]
    return [layout, rate(key), rate(lookup), *cells, LOOKUP_TARGET.judge(max(costs))[1]]


def measure_lookups(lab: Lab) -> None:
    """a lookup by a unique index, in key reads, in each named layout"""
    lab.report(
        "The cost of a lookup by a unique index, in key reads",
        ["Layout", "Key reads a second", "Lookups a second", "By throughput", "By CPU", "By latency", "Target"],
        [lookup_row(lab, layout) for layout in LAYOUTS],
        f"Random rows among {count(lab.rows(MILLION))} of 25 columns. CPU is the node's, without spinning. "
        "Latency is the median with one read in flight.",
    )


def run_tatp(lab: Lab, node: Baton, flags: str, seeds: Iterator[int]) -> Figures:
    """Each run has its own seed, or it would insert the very forwardings that the last one left."""
    return lab.timed(node, f"{flags} --reuse {TATP_LOAD} --seed {next(seeds)}")()


def measure_tatp(lab: Lab) -> None:
    """the TATP mix in single and wide, durable and not"""
    flags = f"--workload tatp --keys {lab.rows(SUBSCRIBERS)}"
    runs = {}
    for layout in ("single", "wide"):
        for durability in ("none", "commit"):
            node = start_with_table(lab, Baton(cpus_for(lab, layout), layout, Durability=durability), flags)
            runs[f"{layout}, Durability={durability}"] = partial(run_tatp, lab, node, flags, count_from(1))
    rows = [
        [
            name,
            count(each["qualified_per_sec"]),
            rate(each),
            duration(each["p50_us"] * 1e3),
            duration(each["p99_us"] * 1e3),
            duration(each["server_ns_per_op"]),
        ]
        for name, each in lab.take_turns(runs).items()
    ]
    lab.report(
        "TATP",
        ["Node", "Qualified a second", "All a second", "p50", "p99", "CPU a transaction"],
        rows,
        f"Transactions on {count(lab.rows(SUBSCRIBERS))} subscribers, with `{TATP_LOAD}`. The qualified ones are those "
        "that found or changed their row.",
    )
