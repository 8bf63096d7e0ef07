"""Measures baton beside Valkey and Redis, one core each, and prints Markdown."""

import os
import shutil
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from lab import LONE_READ, PACED_RATE, Figures, Lab, Section, parse_arguments, print_setup, run_sections
from servers import Baton, Peer, Server
from tables import Target, count, duration, print_table, rate

MILLION = 1_000_000
VALUE_SIZES = {"16 B": 16, "64 B": 64, "256 B": 256, "1 KiB": 1 << 10, "4 KiB": 4 << 10, "16 KiB": 16 << 10}
VALUE_SIZES |= {"128 KiB": 128 << 10, "1 MiB": 1 << 20}
BYTES_FOR_EACH_SIZE = 256 << 20
BYTES_ON_A_CONNECTION = 512 << 10
SLOW_REPEATS_MAX = 3

# taskset runs in the server's own directory, so the paths must be absolute.
PEERS = {
    name: os.path.abspath(shutil.which(program) or program)
    for name in ("Valkey", "Redis")
    if (program := os.environ.get(f"{name.upper()}_SERVER"))
}
HEADING = ["baton", *PEERS, "Ratio", "Target"]


def start_all(lab: Lab, *peer_arguments: str, **baton_settings: object) -> list[Server]:
    peers = [Peer(name, program, lab.server_cpus, *peer_arguments) for name, program in PEERS.items()]
    return [lab.start(server) for server in [Baton(lab.server_cpus, "single", **baton_settings), *peers]]


def strings(keys: int, value_bytes: int = 100) -> str:
    return f"--protocol resp --workload mixed --keys {keys} --value-size {value_bytes}"


def load(rows: str, command: str, connections: int, depth: int) -> str:
    read_share = 100 if command.endswith("GET") else 0
    return f"{rows} --reuse --read-share {read_share} -t {connections} -con {connections} -p {depth}"


def fill(lab: Lab, servers: Sequence[Server], rows: str) -> Figures:
    """Returns how much each server's resident memory grew."""
    grown: Figures = {}
    for server in servers:
        before = server.memory_bytes()
        lab.bench(server, f"{rows} -insert")
        grown[server.name] = max(server.memory_bytes() - before, 1)
    return grown


def race(lab: Lab, servers: Sequence[Server], flags: str, share: float = 1) -> dict[str, Figures]:
    return lab.take_turns({server.name: lab.timed(server, flags, share) for server in servers})


def speed_row(label: str, results: Mapping[str, Figures], target: Target, ours: str = "baton") -> list[str]:
    ratio = results[ours]["ops_per_sec"] / max(results[name]["ops_per_sec"] for name in PEERS)
    return [label, *(rate(results[name]) for name in [ours, *PEERS]), *target.judge(ratio)]


def cost_ratio(costs: Figures) -> float:
    return costs["baton"] / min(costs[name] for name in PEERS)


def cost_row(label: str, costs: Figures, show: Callable[[float], str], target: Target) -> list[str]:
    return [label, *(show(costs[name]) for name in ["baton", *PEERS]), *target.judge(cost_ratio(costs))]


def memory_row(label: str, grown: Figures, keys: int, target: Target) -> list[str]:
    return cost_row(label, grown, lambda total: f"{total / keys:,.0f} B", target)


def measure_strings(lab: Lab) -> None:
    """GET, SET, native reads and memory, on 1M rows"""
    keys = lab.rows(MILLION)
    servers = start_all(lab)
    grown = fill(lab, servers, strings(keys))
    native = lab.start(Baton(lab.server_cpus))
    lab.bench(native, f"{lab.flexasynch(keys)} -create_table")
    lab.bench(native, f"{lab.flexasynch(keys)} -insert")

    runs = {server.name: lab.timed(server, load(strings(keys), "GET", 8, 128)) for server in servers}
    gets = lab.take_turns({**runs, "native": lab.timed(native, f"{lab.flexasynch(keys)} {LONE_READ}")})
    rows = [speed_row("native read, against GET 8x128", gets, Target(3), "native")]
    rows.append(speed_row("GET 8x128", gets, Target(3)))
    for command, connections, depth, least in [("SET", 8, 128, 3), ("GET", 50, 16, 1.6), ("GET", 50, 1, 1.05)]:
        results = race(lab, servers, load(strings(keys), command, connections, depth))
        rows.append(speed_row(f"{command} {connections}x{depth}", results, Target(least)))
    rows.append(memory_row("memory for each key", grown, keys, Target(at_most=0.95)))
    note = (
        "Operations a second, at connections x depth; ratios are to the better peer. Memory is the growth of the "
        f"resident set. Native reads are `baton bench {lab.flexasynch(keys)}`, on a table of 25 columns."
    )
    print_table(f"{count(keys)} keys of 16 bytes, values of 100", ["Load", *HEADING], rows, note)


def measure_large(lab: Lab) -> None:
    """GET, SET and memory, on 10M rows"""
    keys = lab.rows(10 * MILLION)
    servers = start_all(lab)
    grown = fill(lab, servers, strings(keys))
    rows = [
        speed_row(f"{command} 8x128", race(lab, servers, load(strings(keys), command, 8, 128)), Target(2.5))
        for command in ("GET", "SET")
    ]
    rows.append(memory_row("memory for each key", grown, keys, Target()))
    print_table(f"{count(keys)} keys", ["Load", *HEADING], rows)


def measure_sizes(lab: Lab) -> None:
    """GET, SET and memory, with values from 16 B to 1 MiB"""
    speeds, memories, ratios = [], [], []
    for label, size in VALUE_SIZES.items():
        keys = lab.rows(min(BYTES_FOR_EACH_SIZE // size, MILLION))
        depth = min(max(BYTES_ON_A_CONNECTION // size, 1), 128)
        with lab.section_end:
            servers = start_all(lab)
            grown = fill(lab, servers, strings(keys, size))
            for command in ("GET", "SET"):
                results = race(lab, servers, load(strings(keys, size), command, 8, depth), share=0.5)
                speeds.append(speed_row(f"{label}, {command} 8x{depth}", results, Target(0.9)))
        memories.append(memory_row(f"{label}, {count(keys)} keys", grown, keys, Target(at_most=1.25)))
        ratios.append(cost_ratio(grown))
    mean = Target(at_most=1).judge(statistics.geometric_mean(ratios))
    memories.append(["geometric mean", "", *("" for _ in PEERS), *mean])
    print_table("Speed by value size", ["Value, load", *HEADING], speeds, "These runs are half as long.")
    print_table("Memory for each key, by value size", ["Value", *HEADING], memories)


def measure_batches(lab: Lab) -> None:
    """MGET of 100 keys, MSET of 10, and HMGET of 94 fields"""
    keys = lab.rows(MILLION)
    servers = start_all(lab)
    fill(lab, servers, strings(keys))
    rows = []
    for command, size in (("MGET", 100), ("MSET", 10)):
        results = race(lab, servers, f"{load(strings(keys), command, 8, 16)} -c {size}")
        rows.append(speed_row(f"{command} of {size} keys, 8x16: keys a second", results, Target(2)))

    hashes = "--protocol resp --workload mixed --keys 500 --fields 120 --read-fields 94 -table 1"
    fill(lab, servers, hashes)
    results = race(lab, servers, load(hashes, "HMGET", 8, 16))
    costs = {name: figures["server_ns_per_op"] for name, figures in results.items()}
    rows.append(cost_row("HMGET of 94 of 120 fields, 8x16: CPU", costs, duration, Target(at_most=0.333)))
    note = f"MGET and MSET draw from {count(keys)} keys; HMGET from 500 hashes with values of 8 bytes."
    print_table("Many keys or fields in a command", ["Load", *HEADING], rows, note)


def measure_synced(lab: Lab) -> None:
    """SET that is on disk before its reply"""
    keys = lab.rows(MILLION)
    servers = start_all(lab, "--appendonly", "yes", "--appendfsync", "always", Durability="commit")
    fill(lab, servers, strings(keys))
    rows = []
    for connections, depth, least in [(8, 128, 3), (50, 1, 1.1)]:
        results = race(lab, servers, load(strings(keys), "SET", connections, depth))
        rows.append(speed_row(f"SET {connections}x{depth}", results, Target(least)))
    note = f"{count(keys)} keys. baton has `Durability=commit`, and the peers `appendfsync always`."
    print_table("Synced writes", ["Load", *HEADING], rows, note)


def checkpoint_and_restart(lab: Lab, server: Server, keys: int) -> Figures:
    paced = f"{load(strings(keys), 'SET', 1, 1)} --rate {PACED_RATE} -executor_cpus {lab.client_cpu}"
    resident = server.memory_bytes()
    with lab.meanwhile(server, paced) as figures:
        added = server.checkpoint()
    server.kill()
    return {**figures, "added_memory": added / resident, "restart_ns": server.start() * 1e9}


def measure_checkpoint(lab: Lab) -> None:
    """latency and memory during a checkpoint, and the restart, on 5M rows"""
    keys = lab.rows(5 * MILLION)
    peer, program = next(iter(PEERS.items()))
    servers: dict[str, Server] = {
        "baton": Baton(lab.server_cpus, Durability="epoch"),
        "full share": Baton(lab.server_cpus, Durability="epoch", BackgroundCpuShare=100),
        peer: Peer(peer, program, lab.server_cpus),
    }
    for server in servers.values():
        fill(lab, [lab.start(server)], strings(keys))
        if isinstance(server, Baton):
            server.checkpoint()  # so that none which the fill began runs into another server's turn
    repeat = min(lab.repeat, SLOW_REPEATS_MAX)
    runs = {name: partial(checkpoint_and_restart, lab, server, keys) for name, server in servers.items()}
    results = lab.take_turns(runs, repeat)

    def row(label: str, figure: str, show: Callable[[float], str], verdict: Sequence[str] = ("", "")) -> list[str]:
        return [label, *(show(each[figure]) for each in results.values()), *verdict]

    def microseconds(us: float) -> str:
        return duration(us * 1e3)

    ours, theirs = results["baton"], results[peer]
    memory_target = Target(at_most=0.05, form="{:.1%}", bound_form="{:.0%}")
    rows = [
        row("p50", "p50_us", microseconds),
        row("p99", "p99_us", microseconds, Target(at_most=0.2).judge(ours["p99_us"] / theirs["p99_us"])),
        row("p99.9", "p999_us", microseconds),
        row("length", "seconds", lambda seconds: duration(seconds * 1e9)),
        row("memory added", "added_memory", "{:.1%}".format, memory_target.judge(ours["added_memory"])),
        row("restart", "restart_ns", duration, Target(2.5).judge(theirs["restart_ns"] / ours["restart_ns"])),
    ]
    note = (
        f"{count(PACED_RATE)} SETs a second, timed from when each was due, for as long as the checkpoint or `BGSAVE` "
        f"runs; baton has `Durability=epoch`. The restart follows a SIGKILL. Medians of {repeat}."
    )
    heading = ["", "baton", "with `BackgroundCpuShare=100`", peer, "Ratio", "Target"]
    print_table(f"A checkpoint of {count(keys)} keys", heading, rows, note)


SECTIONS: dict[str, Section] = {
    "strings": measure_strings,
    "batches": measure_batches,
    "synced": measure_synced,
    "checkpoint": measure_checkpoint,
    "large": measure_large,
    "sizes": measure_sizes,
}


def main() -> int:
    lab, chosen = parse_arguments("scripts/bench-peers.sh", __doc__, SECTIONS)
    for name in ("Valkey", "Redis"):
        if name not in PEERS:
            print(f"There is no {name} to measure; {name.upper()}_SERVER can name its program", file=sys.stderr)
        elif not os.access(PEERS[name], os.X_OK):
            print(f"{name.upper()}_SERVER: {PEERS[name]} is not a program", file=sys.stderr)
            return 2
    if not PEERS:
        return 3
    print_setup(lab, PEERS)
    return run_sections(lab, SECTIONS, chosen)


if __name__ == "__main__":
    sys.exit(main())
