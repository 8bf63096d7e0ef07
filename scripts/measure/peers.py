"""Measures baton beside Valkey and Redis, one core each, and prints Markdown."""

import os
import statistics
import sys

from applications import measure_applications, measure_collection_memory, measure_collections
from cache import measure_full_cache, measure_hit_ratio
from copying import measure_copy
from durable import measure_checkpoint, measure_synced
from groups import measure_failover, measure_group_reads, measure_join, measure_steadiness, measure_two_disks
from importing import measure_import
from lab import LONE_READ, MILLION, Lab, Section, parse_arguments, print_setup, run_sections
from pacing import measure_pacing
from python_client import measure_python
from report import Target, count, duration
from rivals import (
    HEADING,
    PEERS,
    capacity_row,
    cost_ratio,
    cost_row,
    fill,
    load,
    memory_row,
    race,
    speed_row,
    start_all,
    strings,
)
from servers import Baton
from tls import measure_tls

VALUE_SIZES = {"16 B": 16, "64 B": 64, "256 B": 256, "1 KiB": 1 << 10, "4 KiB": 4 << 10, "16 KiB": 16 << 10}
VALUE_SIZES |= {"128 KiB": 128 << 10, "1 MiB": 1 << 20}
GET_TARGETS = {"1 KiB": 1.8, "4 KiB": 1.5, "16 KiB": 1.05}
BYTES_FOR_EACH_SIZE = 256 << 20
BYTES_ON_A_CONNECTION = 512 << 10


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
    rows.append(speed_row("GET 8x128", gets, Target(5)))
    rows.append(speed_row("SET 8x128", race(lab, servers, load(strings(keys), "SET", 8, 128)), Target(5)))
    shallow = race(lab, servers, load(strings(keys), "GET", 50, 16))
    if shallow["baton"]["client_bottleneck"]:
        rows.append(speed_row("GET 50x16", shallow, Target(1.6)))
        rows.append(capacity_row("GET 50x16, a second of the server's CPU", shallow, Target(2.3)))
    else:
        rows.append(speed_row("GET 50x16", shallow, Target(2.3)))
    rows.append(speed_row("GET 50x1", race(lab, servers, load(strings(keys), "GET", 50, 1)), Target(1.05)))
    rows.append(memory_row("memory for each key", grown, keys, Target(at_most=0.95)))
    note = (
        "Operations a second. Memory is how much the server's process grew. The native reads use baton's own "
        f"protocol, on a table of 25 columns: `baton bench {lab.flexasynch(keys)}`."
    )
    lab.report(f"{count(keys)} keys of 16 bytes, values of 100", ["Load", *HEADING], rows, note)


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
    lab.report(f"{count(keys)} keys", ["Load", *HEADING], rows, "The same, with ten times the keys.")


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
                results = race(lab, servers, load(strings(keys, size), command, 8, depth), share=0.25)
                least = GET_TARGETS.get(label, 0.9) if command == "GET" else 0.9
                speeds.append(speed_row(f"{label}, {command} 8x{depth}", results, Target(least)))
        memories.append(memory_row(f"{label}, {count(keys)} keys", grown, keys, Target(at_most=1.25)))
        ratios.append(cost_ratio(grown))
    mean = Target(at_most=1).judge(statistics.geometric_mean(ratios))
    memories.append(["geometric mean", "", *("" for _ in PEERS), *mean])
    note = "Operations a second, in runs a quarter as long."
    lab.report("Speed by value size", ["Value, load", *HEADING], speeds, note)
    lab.report("Memory for each key, by value size", ["Value", *HEADING], memories, "How much the process grew.")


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
    lab.report("Many keys or fields in a command", ["Load", *HEADING], rows, note)


SECTIONS: dict[str, Section] = {
    "strings": measure_strings,
    "batches": measure_batches,
    "collections": measure_collections,
    "elements": measure_collection_memory,
    "apps": measure_applications,
    "synced": measure_synced,
    "checkpoint": measure_checkpoint,
    "pacing": measure_pacing,
    "hit-ratio": measure_hit_ratio,
    "full-cache": measure_full_cache,
    "tls": measure_tls,
    "copy": measure_copy,
    "import": measure_import,
    "python": measure_python,
    "failover": measure_failover,
    "two-disks": measure_two_disks,
    "join": measure_join,
    "group-reads": measure_group_reads,
    "steadiness": measure_steadiness,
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
