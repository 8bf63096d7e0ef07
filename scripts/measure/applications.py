"""The sections of peers.py for what job queues and messaging use: collections, scripts and pub/sub."""

import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lab import MILLION, Figures, Lab
from report import Target, count, duration, rate
from rivals import HEADING, PEERS, SYNCED, cost_ratio, memory_row, run_each_alone, start_all
from servers import Baton, Server

ELEMENTS = 2 * MILLION
# jemalloc, which all three servers use, gives freed pages back over ten seconds.
SETTLING_SECONDS = 12
ELEMENTS_IN_A_SMALL_KEY = 20
RANGE_LENGTH = 100

# A word that ends in @N gets a number below N from the load. These never repeat, and so each command adds an element.
UNIQUE = "@1000000000"
ADDITIONS = {
    "list": f"LPUSH {{key}} element{UNIQUE}",
    "set": f"SADD {{key}} member{UNIQUE}",
    "hash": f"HSET {{key}} field{UNIQUE} value{UNIQUE}",
    "sorted set": f"ZADD {{key}} {UNIQUE} member{UNIQUE}",
    "stream": f"XADD {{key}} * field value{UNIQUE}",
}
RATE_LIMITER = (
    "local n = redis.call('INCR', KEYS[1]) redis.call('PEXPIRE', KEYS[1], ARGV[1]) "
    "return {n, redis.call('PTTL', KEYS[1])}"
)

APPLICATION_HEADING = [*HEADING[:-2], "wide", *HEADING[-2:]]
NOTE = (
    "Operations a second. Where the load is the slower side, the row gives the server's CPU time for each operation "
    "too, and its ratio is of those."
)

Results = Mapping[str, Figures]


@dataclass(frozen=True)
class Shape:
    """How the elements are spread over keys."""

    label: str
    key: str


def shapes(elements: int) -> list[Shape]:
    return [Shape("small keys", f"key@{max(elements // ELEMENTS_IN_A_SMALL_KEY, 1)}"), Shape("one key", "key")]


def start_with_wide(lab: Lab, *peer_arguments: str, **baton_settings: Any) -> dict[str, Server]:
    servers = {server.name: server for server in start_all(lab, *peer_arguments, **baton_settings)}
    return {**servers, "wide": lab.start(Baton(lab.cpus, "wide", **baton_settings))}


def is_load_slower(results: Results) -> bool:
    return any(results[name]["client_bottleneck"] for name in ["baton", *PEERS])


def speed_ratio(results: Results) -> float:
    if is_load_slower(results):
        return 1 / cost_ratio({name: figures["server_ns_per_op"] for name, figures in results.items()})
    return results["baton"]["ops_per_sec"] / max(results[name]["ops_per_sec"] for name in PEERS)


def speed_row(label: str, results: Results, least: float) -> list[str]:
    def cell(figures: Figures) -> str:
        return rate(figures) + (f", {duration(figures['server_ns_per_op'])}" if is_load_slower(results) else "")

    return [label, *map(cell, results.values()), *Target(least).judge(speed_ratio(results))]


def mean_row(heading: Sequence[str], ratios: Sequence[float], target: Target) -> list[str]:
    return ["geometric mean", *("" for _ in heading[2:]), *target.judge(statistics.geometric_mean(ratios))]


def empty(server: Server) -> None:
    server.call("FLUSHALL SYNC")
    server.await_idle()


def measure_collections(lab: Lab) -> None:
    """adding to lists, sets, hashes, sorted sets and streams, and popping"""
    elements = lab.rows(ELEMENTS)
    servers = start_with_wide(lab)

    def add(command: str, server: Server) -> Figures:
        empty(server)
        return lab.commands(server, elements, f"8 128 {command}")

    def pop(key: str, server: Server) -> Figures:
        add(ADDITIONS["list"].format(key=key), server)
        return lab.commands(server, elements, f"8 128 LPOP {key}")

    measured = {}
    for shape in shapes(elements):
        for addition in ADDITIONS.values():
            command = addition.format(key=shape.key)
            measured[f"{command.split()[0]}, {shape.label}"] = run_each_alone(lab, servers, partial(add, command))
        measured[f"LPOP, {shape.label}"] = run_each_alone(lab, servers, partial(pop, shape.key))
    rows = [speed_row(label, results, 1.2) for label, results in measured.items()]
    rows.append(mean_row(APPLICATION_HEADING, [speed_ratio(results) for results in measured.values()], Target(2)))
    note = (
        f"Each run adds {count(elements)} new elements of about 16 bytes to an empty server, or pops them all, at "
        f"8x128. With small keys, each ends with {ELEMENTS_IN_A_SMALL_KEY} elements. {NOTE}"
    )
    lab.report("Collections", ["Load", *APPLICATION_HEADING], rows, note)


def measure_collection_memory(lab: Lab) -> None:
    """memory for each element of those types"""
    elements = lab.rows(ELEMENTS)
    rows, ratios = [], []
    for shape in shapes(elements):
        for kind, addition in ADDITIONS.items():
            with lab.section_end:
                before = {server: server.memory_bytes() for server in start_all(lab)}
                for server in before:
                    lab.commands(server, elements, f"8 128 {addition.format(key=shape.key)}")
                time.sleep(SETTLING_SECONDS * lab.scale)
                grown: Figures = {server.name: max(server.memory_bytes() - before[server], 1) for server in before}
            rows.append(memory_row(f"{kind}, {shape.label}", grown, elements, Target(at_most=1.3)))
            ratios.append(cost_ratio(grown))
    rows.append(mean_row(HEADING, ratios, Target(at_most=1)))
    note = f"The growth of a fresh server's process, {SETTLING_SECONDS} s after the same {count(elements)} additions."
    lab.report("Memory for each element", ["Type", *HEADING], rows, note)


def measure_applications(lab: Lab) -> None:
    """ranges, a script, pub/sub and a durable queue"""
    rows: list[list[str]] = []

    def measure(label: str, least: float, operations: int, *groups: str) -> None:
        results = run_each_alone(lab, servers, lambda server: lab.commands(server, lab.rows(operations), *groups))
        rows.append(speed_row(label, results, least))

    with lab.section_end:
        servers = start_with_wide(lab)
        keys = lab.rows(10_000)
        for kind, command in (("list", "LRANGE"), ("sorted set", "ZRANGE")):
            for server in servers.values():
                empty(server)
                lab.commands(server, keys * RANGE_LENGTH, f"8 128 {ADDITIONS[kind].format(key=f'key@{keys}')}")
            measure(
                f"{command} of {RANGE_LENGTH}, 8x16", 1.2, 300_000, f"8 16 {command} key@{keys} 0 {RANGE_LENGTH - 1}"
            )
        (digest,) = {server.call(f'SCRIPT LOAD "{RATE_LIMITER}"') for server in servers.values()}
        script = f"8 128 EVALSHA {digest} 1 limit@{lab.rows(100_000)} 3600000"
        measure("EVALSHA of three commands, 8x128", 1.3, 500_000, script)
        for depth, messages in ((1, 5_000), (16, 50_000)):
            publishers = f"8 {depth} PUBLISH news message{UNIQUE}"
            measure(f"PUBLISH to 100 subscribers, 8x{depth}", 1.5, messages, "100 0 SUBSCRIBE news", publishers)
    servers = start_with_wide(lab, *SYNCED, Durability="commit")
    measure("a durable queue: jobs", 1.3, 30_000, "25 1 BRPOP jobs 0", f"25 1 LPUSH jobs job{UNIQUE}")
    note = (
        f"The ranges read whole keys, out of {count(keys)}. The script is a rate limiter: `INCR`, `PEXPIRE` and "
        "`PTTL`. The queue has 25 clients that `LPUSH` and 25 that `BRPOP`; baton has `Durability=commit`, and the "
        f"peers `appendfsync always`. {NOTE}"
    )
    lab.report("Ranges, scripts, messages and queues", ["Load", *APPLICATION_HEADING], rows, note)
