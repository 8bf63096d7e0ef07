"""baton and its peers under the same load, and the rows of a table that sets them side by side."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from lab import PACED_RATE, Figures, Lab
from report import Target, rate
from servers import Baton, Peer, Server

# taskset runs in the server's own directory, so the paths must be absolute.
PEERS = {
    name: os.path.abspath(shutil.which(program) or program)
    for name in ("Valkey", "Redis")
    if (program := os.environ.get(f"{name.upper()}_SERVER"))
}
HEADING = ["baton", *PEERS, "Ratio", "Target"]
SYNCED = ["--appendonly", "yes", "--appendfsync", "always"]


def start_all(lab: Lab, *peer_arguments: str, **baton_settings: Any) -> list[Server]:
    peers = [Peer(name, program, lab.server_cpus, *peer_arguments) for name, program in PEERS.items()]
    return [lab.start(server) for server in [Baton(lab.server_cpus, "single", **baton_settings), *peers]]


def strings(keys: int, value_bytes: int = 100) -> str:
    return f"--protocol resp --workload mixed --keys {keys} --value-size {value_bytes}"


def load(rows: str, command: str, connections: int, depth: int) -> str:
    read_share = 100 if command.endswith("GET") else 0
    return f"{rows} --reuse --read-share {read_share} -t {connections} -con {connections} -p {depth}"


def light_load(lab: Lab, keys: int) -> str:
    """SETs at a fixed rate, to show latency."""
    return f"{load(strings(keys), 'SET', 1, 1)} --rate {PACED_RATE} -executor_cpus {lab.client_cpu}"


def fill(lab: Lab, servers: Sequence[Server], rows: str) -> Figures:
    """Returns how much each server's resident memory grew."""
    grown: Figures = {}
    for server in servers:
        before = server.memory_bytes()
        lab.bench(server, f"{rows} -insert")
        grown[server.name] = max(server.memory_bytes() - before, 1)
    return grown


def alone(server: Server, servers: Iterable[Server], run: Callable[[], Figures]) -> Figures:
    """The others stand still meanwhile, so that a checkpoint or a rewrite of theirs takes nothing from this one."""
    with ExitStack() as pauses:
        for other in servers:
            if other is not server:
                pauses.enter_context(other.paused())
        return run()


def run_each_alone(lab: Lab, servers: Mapping[str, Server], run: Callable[[Server], Figures]) -> dict[str, Figures]:
    return lab.take_turns(
        {name: partial(alone, server, servers.values(), partial(run, server)) for name, server in servers.items()}
    )


def race(lab: Lab, servers: Sequence[Server], flags: str, share: float = 1) -> dict[str, Figures]:
    by_name = {server.name: server for server in servers}
    return run_each_alone(lab, by_name, lambda server: lab.timed(server, flags, share)())


def speed_row(label: str, results: Mapping[str, Figures], target: Target, ours: str = "baton") -> list[str]:
    ratio = results[ours]["ops_per_sec"] / max(results[name]["ops_per_sec"] for name in PEERS)
    return [label, *(rate(results[name]) for name in [ours, *PEERS]), *target.judge(ratio)]


def capacity_row(label: str, results: Mapping[str, Figures], target: Target) -> list[str]:
    """What each server would do with all of its CPU, for when the load can't keep one busy."""
    capacities = {
        name: {"ops_per_sec": 1e9 / figures["server_ns_per_op"], "client_bottleneck": False}
        for name, figures in results.items()
    }
    return speed_row(label, capacities, target)


def cost_ratio(costs: Figures) -> float:
    return costs["baton"] / min(costs[name] for name in PEERS)


def cost_row(label: str, costs: Figures, show: Callable[[float], str], target: Target) -> list[str]:
    return [label, *(show(costs[name]) for name in ["baton", *PEERS]), *target.judge(cost_ratio(costs))]


def memory_row(label: str, grown: Figures, keys: int, target: Target) -> list[str]:
    return cost_row(label, grown, lambda total: f"{total / keys:,.0f} B", target)
