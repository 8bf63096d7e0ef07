"""Measures the speed targets that need no other server, and prints Markdown."""

import sys
import time
from functools import partial
from typing import Any

from aggregates import measure_aggregates
from builds import measure_baseline, measure_counting
from instructions import measure_instructions, measure_large_collections
from lab import LONE_READ, MILLION, PACED_RATE, Figures, Lab, Section, parse_arguments, print_setup, run_sections
from layouts import LAYOUTS, THREADS, cpus_for, run_with_counters, start_with_table
from report import Target, count, duration, rate, time_target
from servers import Baton, ask_baton
from shards import measure_rebalance, measure_sharded_reads
from table_changes import measure_table_changes
from tatp import measure_lookups, measure_tatp
from watching import measure_watch

RONDB_STEPS = {"single": "750k", "two-stage": "835k", "three-stage": "1.5M", "four-stage": "little more", "wide": "3M"}
OVERSUBSCRIBED_MARK = "‡"


def measure_layouts(lab: Lab) -> None:
    """what batches gain, what threads cost, and what responsiveness changes"""
    flags = lab.flexasynch(lab.rows(MILLION))
    eager, patient = "three-stage, responsiveness 10", "three-stage, responsiveness 0"
    nodes = {layout: start_with_table(lab, Baton(cpus_for(lab, layout), layout), flags) for layout in LAYOUTS}
    for name, level in ((patient, 0), (eager, 10)):
        node = Baton(cpus_for(lab, "three-stage"), "three-stage", SchedulerResponsiveness=level)
        nodes[name] = start_with_table(lab, node, flags)
    reads = f"{flags} {LONE_READ}"
    results = lab.take_turns({name: partial(run_with_counters, lab, node, reads) for name, node in nodes.items()})

    heading = ["Layout", "Reads a second", "Working CPU a read", "System calls a read", "tc's batch"]
    rows = [
        [
            name,
            rate(each),
            duration(each["busy_ns_per_op"]),
            f"{each['syscalls_per_op']:.4f}",
            f"{each['signals_per_flush']:.0f}" if name.startswith("three-stage") else "",
        ]
        for name, each in results.items()
    ]
    crowded = [layout for layout in LAYOUTS if THREADS[layout] >= len(lab.cpus)]
    note = (
        f"Native reads, under `baton bench {flags}`. Working CPU leaves out spinning. The last column is how many "
        "requests tc hands on at a time."
    )
    if crowded:
        note += f" These layouts share the {len(lab.cpus)} CPUs with the load: {', '.join(crowded)}."
    lab.report("Reads in each layout", heading, rows, note)

    def ratio(figure: str, first: str, second: str) -> float:
        return results[first][figure] / results[second][figure]

    chattiest = max(LAYOUTS, key=lambda layout: results[layout]["syscalls_per_op"])
    syscalls_target = Target(at_most=0.05, form="{:.4f}", bound_form="{:g}")
    rows = [
        ["CPU a read: unbatched to single", *Target(1.8).judge(ratio("busy_ns_per_op", "unbatched", "single"))],
        [
            "CPU a read: three-stage to single",
            *Target(at_most=1.25).judge(ratio("busy_ns_per_op", "three-stage", "single")),
        ],
        ["tc's batch: responsiveness 0 to 10", *Target(5).judge(ratio("signals_per_flush", patient, eager))],
        ["system calls a read in single", *syscalls_target.judge(results["single"]["syscalls_per_op"])],
        [f"the same in {chattiest}, which makes most", *syscalls_target.judge(results[chattiest]["syscalls_per_op"])],
    ]
    lab.report("Layouts side by side", ["", "Measured", "Target"], rows, "These follow from the table above.")


def measure_many_keys(lab: Lab) -> None:
    """commands on several keys, in wide against single"""
    common = f"--protocol resp --keys {lab.rows(200_000)} -t 8 -con 8"
    loads = {
        "MGET of 2": "--workload mixed -p 64 -c 2 --read-share 100",
        "MGET of 10": "--workload mixed -p 16 -c 10 --read-share 100",
        "MSET of 10": "--workload mixed -p 16 -c 10 --read-share 0",
        "MULTI of two INCRs": "--workload counters -p 16",
    }
    nodes = {layout: lab.start(Baton(cpus_for(lab, layout), layout)) for layout in ("single", "wide")}
    rows = []
    for label, load in loads.items():
        results = lab.take_turns({layout: lab.timed(node, f"{common} {load}") for layout, node in nodes.items()})
        ratio = results["wide"]["ops_per_sec"] / results["single"]["ops_per_sec"]
        rows.append([label, f"`{load}`", *map(rate, results.values()), *Target(0.5).judge(ratio)])
    note = f"Keys a second, or `EXEC`s a second, under `baton bench {common}`."
    if THREADS["wide"] >= len(lab.cpus):
        note += f" `wide` shares the {len(lab.cpus)} CPUs with the load."
    lab.report("Commands on several keys", ["Load", "Flags", *nodes, "Ratio", "Target"], rows, note)


def measure_quiet_key(lab: Lab) -> None:
    """reads of a key that nobody writes, beside durable writes of other keys"""
    write_rate = 10_000
    written = f"--protocol resp --workload mixed --keys {lab.rows(200_000)} --read-share 0"
    quiet = "--protocol resp --workload mixed --keys 1 --read-share 100 -table 1"
    node, neighbour = (lab.start(Baton(lab.server_cpus, Durability="commit")) for _ in range(2))
    for server, rows_flags in ((node, quiet), (node, written), (neighbour, written)):
        lab.bench(server, f"{rows_flags} -insert")

    def read_beside_writes_to(server: Baton) -> Figures:
        with lab.meanwhile(server, f"{written} --reuse --rate {write_rate}") as writes:
            reads = lab.timed(node, f"{quiet} --reuse -p 1")()
        return {**reads, "writes_per_sec": writes["ops_per_sec"]}

    servers = {"to a second node": neighbour, "to the same node": node}
    results = lab.take_turns({label: partial(read_beside_writes_to, server) for label, server in servers.items()})
    apart, together = results.values()
    verdicts = [["", ""], Target(at_most=1.3).judge(together["p90_us"] / apart["p90_us"])]
    rows = [
        [label, count(each["writes_per_sec"]), *(duration(each[f"p{n}_us"] * 1e3) for n in (50, 90, 99)), *verdict]
        for (label, each), verdict in zip(results.items(), verdicts, strict=True)
    ]
    note = (
        f"One connection reads one key, a `GET` at a time, while another sends {count(write_rate)} `SET`s a second to "
        "other keys. Both nodes have `Durability=commit`, and share one CPU. The ratio is of the p90s."
    )
    heading = ["Writes go", "Writes a second", "p50", "p90", "p99", "Ratio", "Target"]
    lab.report("Reads of a key that nobody writes", heading, rows, note)


def part_of_tc(run: dict[str, Any]) -> str:
    ns = next(stage["busy_ns_per_op"] for stage in run["stages"] if stage["name"] == "tc")
    return f"{duration(ns)}, {ns / run['busy_ns_per_op']:.0%}"


def measure_rondb(lab: Lab) -> None:
    """the five steps of RonDB's experiment, by baton compare"""
    flags = f"{lab.flexasynch(lab.rows(MILLION))} -read --seconds {lab.seconds:g} --repeat {lab.repeat}"
    report = ask_baton("compare", *RONDB_STEPS, *flags.split())
    rows = [
        [
            run["layout"],
            f"{run['threads']}{OVERSUBSCRIBED_MARK if run['oversubscribed'] else ''}",
            RONDB_STEPS[run["layout"]],
            rate(run),
            duration(run["busy_ns_per_op"]),
            part_of_tc(run),
            f"at most {count(run['projected_ops_per_sec'])}",
        ]
        for run in report["runs"]
    ]
    heading = ["Step", "Threads", "RonDB, published", "Measured", "Working CPU a read", "tc's part", "Projected"]
    note = (
        f"Reads a second, from `baton compare {' '.join(RONDB_STEPS)} {flags}`. RonDB's figures are from other "
        "hardware. Projected is not measured: it is an upper bound for a machine with a CPU for each thread."
    )
    if any(run["oversubscribed"] for run in report["runs"]):
        note += f" {OVERSUBSCRIBED_MARK} Its threads and the load's outnumber the CPUs."
    lab.report("RonDB's five steps", heading, rows, note)


def measure_rondb_transactions(lab: Lab) -> None:
    """the same five steps under transactions, where tc works"""
    load = f"--workload transfer --keys {lab.rows(MILLION)} -t 4 -con 4 -p 64"
    flags = f"{load} --seconds {lab.seconds:g} --repeat {lab.repeat}"
    rows = [
        [
            run["layout"],
            f"{run['threads']}{OVERSUBSCRIBED_MARK if run['oversubscribed'] else ''}",
            rate(run),
            duration(run["busy_ns_per_op"]),
            part_of_tc(run),
            f"at most {count(run['projected_ops_per_sec'])}",
        ]
        for run in ask_baton("compare", *RONDB_STEPS, *flags.split())["runs"]
    ]
    heading = ["Step", "Threads", "Measured", "Working CPU an operation", "tc's part", "Projected"]
    note = f"Operations a second, in transactions that lock and change two rows: `{flags}`."
    lab.report("The five steps under transactions", heading, rows, note)


def measure_idle(lab: Lab) -> None:
    """the CPU that each layout takes when idle"""
    nodes = {layout: lab.start(Baton(lab.cpus, layout, Durability="commit")) for layout in LAYOUTS}
    for node in nodes.values():
        lab.bench(node, "--kv -o 50")  # so that its threads have learnt to spin
    started_ns = time.monotonic_ns()
    before = {layout: node.cpu_ns() for layout, node in nodes.items()}
    time.sleep(lab.seconds * lab.repeat)
    elapsed_ns = time.monotonic_ns() - started_ns
    target = Target(at_most=0.01, form="{:.3%}", bound_form="{:.0%}")
    rows = [[name, *target.judge((node.cpu_ns() - before[name]) / elapsed_ns)] for name, node in nodes.items()]
    note = f"Over the {duration(elapsed_ns)} after a load, with `Durability=commit`."
    lab.report("Share of a CPU when idle", ["Layout", "Measured", "Target"], rows, note)


def measure_reshape(lab: Lab) -> None:
    """the pause of a reshape under load, with few rows and with 5M"""
    rows = []
    for keys in (lab.rows(1000), lab.rows(5 * MILLION)):
        with lab.section_end:
            node = lab.start(Baton(lab.cpus, Durability="commit"))
            mixed = f"--workload mixed --keys {keys}"
            lab.bench(node, f"{mixed} -insert")
            with lab.meanwhile(node, f"{mixed} --reuse --rate {PACED_RATE}") as load:
                pauses = sorted(node.ask("reshape", layout)["pause_us"] for layout in LAYOUTS[::-1] * lab.repeat)
        latencies = [duration(us * 1e3) for us in (load["max_us"], pauses[len(pauses) // 2])]
        rows.append([count(keys), *latencies, *time_target(20, "ms").judge(pauses[-1] / 1e3)])
    note = (
        f"{len(LAYOUTS) * lab.repeat} reshapes through all named layouts, with `Durability=commit`, under "
        f"{count(PACED_RATE)} operations a second. The pause is what the node reports. The slowest operation "
        "is what the load saw."
    )
    lab.report("Reshape", ["Rows", "Slowest operation", "Median pause", "Longest pause", "Target"], rows, note)


def measure_tables(lab: Lab) -> None:
    """reads of a table against reads of kv, and range scans against key reads"""
    flags = lab.flexasynch(lab.rows(MILLION))
    keys = max(lab.rows(MILLION) // 1000, 1) * 1000
    scan = f"--workload scan --keys {keys}"
    node = start_with_table(lab, Baton(lab.server_cpus), f"{scan} -t 4 -con 4")
    lab.bench(node, f"{flags} --kv -insert")
    loads = {
        "kv": f"{flags} --kv {LONE_READ}",
        "table": f"{flags} {LONE_READ}",
        "scan": f"{scan} --reuse --scan-rows 100 -t 4 -con 4 -p 4",
    }
    results = lab.take_turns({name: partial(run_with_counters, lab, node, load) for name, load in loads.items()})

    def row(label: str, name: str, *verdict: str) -> list[str]:
        return [label, rate(results[name]), duration(results[name]["busy_ns_per_op"]), *verdict]

    table_speed = results["table"]["ops_per_sec"] / results["kv"]["ops_per_sec"]
    scan_cost = results["scan"]["busy_ns_per_op"] / results["table"]["busy_ns_per_op"]
    rows = [
        row("kv, 96 bytes by key", "kv", "", ""),
        row("25 columns by key", "table", *Target(0.85).judge(table_speed)),
        row("range scans of 100 rows", "scan", *Target(at_most=1).judge(scan_cost)),
    ]
    heading = ["Read", "Rows a second", "Working CPU a row", "Ratio", "Target"]
    note = "The first ratio is of the speed to `kv`'s. The second is of the CPU time to that of a read by key."
    lab.report(f"Tables of {count(keys)} rows", heading, rows, note)


def measure_full_scan(lab: Lab) -> None:
    """the latency of key operations during full scans of 5M rows"""
    keys = lab.rows(5 * MILLION)
    scan = f"--workload scan --keys {keys} --scan-rows {keys} -p 1"
    node = start_with_table(lab, Baton(lab.server_cpus), scan)
    lab.bench(node, "--workload mixed -insert")
    paced = lab.timed(node, f"--workload mixed --reuse --rate {PACED_RATE}")
    quiet = lab.take_turns({"paced": paced})["paced"]
    # The two loads share a CPU, and the paced one must never wait for it.
    with lab.meanwhile(node, f"{scan} --reuse", prefix=["chrt", "--idle", "0"]) as scans:
        busy = lab.take_turns({"paced": paced})["paced"]

    def row(label: str, figures: Figures, target: Target) -> list[str]:
        return [label, duration(figures["p50_us"] * 1e3), *target.judge(figures["p99_us"] / 1e3)]

    rows = [row("alone", quiet, Target(form="{:.2f} ms")), row("during full scans", busy, time_target(1, "ms"))]
    note = f"{count(PACED_RATE)} operations a second. The scans read {count(scans['ops_per_sec'])} rows a second."
    lab.report(f"Key operations beside full scans of {count(keys)} rows", ["", "p50", "p99", "Target"], rows, note)


SECTIONS: dict[str, Section] = {
    "layouts": measure_layouts,
    "many-keys": measure_many_keys,
    "quiet-key": measure_quiet_key,
    "rondb": measure_rondb,
    "rondb-transactions": measure_rondb_transactions,
    "idle": measure_idle,
    "reshape": measure_reshape,
    "tables": measure_tables,
    "full-scan": measure_full_scan,
    "aggregates": measure_aggregates,
    "table-changes": measure_table_changes,
    "lookups": measure_lookups,
    "tatp": measure_tatp,
    "watch": measure_watch,
    "rebalance": measure_rebalance,
    "sharded-reads": measure_sharded_reads,
    "get-and-set": measure_instructions,
    "large": measure_large_collections,
    "counting": measure_counting,
    "baseline": measure_baseline,
}


def main() -> int:
    lab, chosen = parse_arguments("scripts/bench-targets.sh", __doc__, SECTIONS)
    print_setup(lab, {})
    return run_sections(lab, SECTIONS, chosen)


if __name__ == "__main__":
    sys.exit(main())
