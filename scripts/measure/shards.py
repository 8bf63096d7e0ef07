"""The sections of targets.py about sharded clusters. etcd runs on the same machine."""

import binascii
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader

from groups import (
    LAYOUTS,
    LONG_TIMEOUT,
    Etcd,
    Member,
    await_backup,
    await_true,
    compare_reads,
    count_reads,
    member,
    new_group,
)
from instructions import COUNTED, VALUE_BYTES
from lab import MILLION, Figures, Lab
from layouts import cpus_for
from report import NEVER, Target, count, duration, time_target
from servers import Baton, MeasurementError

SLOT_COUNT = 16384
PIPELINE_DEPTH = 64
PIPELINES = 2000
REDIRECTIONS_MAX = 3

Command = tuple[int, bytes]


def draw_command(generator: random.Random, keys: int) -> Command:
    """Its slot and its bytes. The keys are named as command_load.c names them."""
    key = b"key_16%010d" % generator.randrange(keys)
    words = [b"GET", key] if generator.random() < 1 / 2 else [b"SET", key, b"v" * VALUE_BYTES]
    encoded = b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
    return binascii.crc_hqx(key, 0) % SLOT_COUNT, encoded


class ClusterLoad:
    """Sends one pipeline after the other, each command to the node that MOVED has named for its slot."""

    def __init__(self, ports: list[int], keys: int) -> None:
        generator = random.Random(keys)
        self.pipelines = [[draw_command(generator, keys) for _ in range(PIPELINE_DEPTH)] for _ in range(PIPELINES)]
        self.ports = ports
        self.owners = [ports[0]] * SLOT_COUNT
        self.connections: dict[int, tuple[socket.socket, BufferedReader]] = {}

    def _try(self, commands: list[Command], figures: Figures) -> list[Command]:
        """Returns those that were sent on."""
        shares = {port: [each for each in commands if self.owners[each[0]] == port] for port in self.ports}
        for port, share in shares.items():
            self.connections[port][0].sendall(b"".join(encoded for _, encoded in share))
        moved = []
        for port, share in shares.items():
            replies = self.connections[port][1]
            for command in share:
                line = replies.readline()
                if line.startswith(b"-MOVED "):
                    self.owners[command[0]] = int(line.rpartition(b":")[2])
                    moved.append(command)
                elif line == b"$%d\r\n" % VALUE_BYTES:
                    replies.read(VALUE_BYTES + 2)
                else:
                    figures["errors"] += line != b"+OK\r\n"
        return moved

    def _run(self, figures: Figures, stop: threading.Event) -> None:
        began, done = time.monotonic(), 0
        while not stop.is_set():
            commands, started = self.pipelines[done % PIPELINES], time.monotonic_ns()
            for _ in range(1 + REDIRECTIONS_MAX):
                commands = commands and self._try(commands, figures)
            figures["errors"] += len(commands)
            figures["longest_ns"] = max(figures["longest_ns"], time.monotonic_ns() - started)
            done += 1
        figures["ops_per_sec"] = done * PIPELINE_DEPTH / (time.monotonic() - began)

    @contextmanager
    def meanwhile(self) -> Iterator[Figures]:
        figures: Figures = {"errors": 0, "longest_ns": 0}
        stop = threading.Event()
        with ExitStack() as cleanup:
            for port in self.ports:
                connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
                self.connections[port] = connection, cleanup.enter_context(connection.makefile("rb"))
            thread = threading.Thread(target=self._run, args=(figures, stop))
            thread.start()
            try:
                yield figures
            finally:
                stop.set()
                thread.join()
        if "ops_per_sec" not in figures:
            raise MeasurementError("the cluster's client has lost a connection")


def start_groups(lab: Lab, etcd: Etcd, layout: str, size: int) -> list[list[Member]]:
    """Two groups. With `single` and two CPUs, each primary has one, and shares it with the other's backup."""
    settings, groups = new_group(etcd, Sharded="true"), []
    for number in range(2):
        cpus = [[lab.cpus[(number + place) % len(lab.cpus)]] for place in range(size)]
        cpus = cpus if layout == "single" else [cpus_for(lab, layout)] * size
        groups.append([lab.start(member(each, layout, {**settings, "NodeGroup": number})) for each in cpus])
        if size > 1:
            await_backup(groups[-1][0])
    await_true(lambda: len(groups[0][0].ask("cluster", "status")["groups"]) == len(groups), "the groups to meet")
    return groups


def settle(groups: list[list[Member]]) -> None:
    for node in (node for group in groups for node in group):
        await_true(partial(lambda node: not node.ask("cluster", "status")["node"]["hidden_keys"], node), "leftovers")
        node.checkpoint()
        node.await_idle()


def move_half(lab: Lab, groups: list[list[Member]], load: ClusterLoad, runs: list[Figures]) -> Figures:
    source = groups[0][0]
    with load.meanwhile() as before:
        time.sleep(lab.seconds)
    with load.meanwhile() as figures:
        started = time.monotonic_ns()
        source.ask("cluster", "rebalance")
        figures["ns"] = time.monotonic_ns() - started
        time.sleep(lab.seconds)
    runs.append({**figures, "errors": before["errors"] + figures["errors"], "before_ns": before["longest_ns"]})
    source.ask("cluster", "rebalance", "--drain", "1")
    settle(groups)
    return figures


def restart(node: Baton) -> Figures:
    node.kill()
    return {"ns": node.start() * 1e9}


def measure_one_rebalance(lab: Lab, etcd: Etcd, layout: str, size: int) -> list[str]:
    keys, runs = lab.rows(5 * MILLION), list[Figures]()
    groups = start_groups(lab, etcd, layout, size)
    loner = lab.start(Baton(cpus_for(lab, layout), layout, Durability="commit"))
    for node in (groups[0][0], loner):
        lab.commands(node, keys, f"8 128 SET key_16@{keys} {'v' * VALUE_BYTES}")
    loner.checkpoint()
    settle(groups)
    load = ClusterLoad([group[0].port for group in groups], keys)
    results = lab.take_turns({"move": partial(move_half, lab, groups, load, runs), "restart": partial(restart, loner)})
    for server in (loner, *groups[0], *groups[1]):
        server.remove()
    move, restart_ns = results["move"], results["restart"]["ns"]
    return [
        f"`{layout}`",
        str(size),
        count(move["ops_per_sec"]),
        duration(move["ns"]),
        duration(restart_ns),
        *Target(at_most=4).judge(move["ns"] / restart_ns),
        duration(max(run["before_ns"] for run in runs)),
        *time_target(100, "ms", digits=0).judge(max(run["longest_ns"] for run in runs) / 1e6),
        *NEVER.judge(sum(run["errors"] for run in runs)),
    ]


def measure_rebalance(lab: Lab) -> None:
    """how long it takes to move half of 5M keys to a new group, and what a client sees of it"""
    etcd = lab.start(Etcd(lab.cpus))
    rows = [measure_one_rebalance(lab, etcd, layout, size) for layout in LAYOUTS for size in (1, 2)]
    heading = ["Layout", "Nodes a group", "Load, a second", "Move", "Restart", "Ratio", "Target"]
    heading += ["Longest wait before", "Longest wait", "Target", "Errors", "Target"]
    note = (
        f"One client sends pipelines of {PIPELINE_DEPTH} GETs and SETs without a pause, until {lab.seconds:g} s after "
        "the move. A wait is the time of a whole pipeline, with its redirections. Waits and errors are of all runs "
        "together. The ratio is of the move to the restart of a node on its own with all the keys."
    )
    lab.report(f"Moving half of {count(lab.rows(5 * MILLION))} keys", heading, rows, note)


def measure_sharded_reads(lab: Lab) -> None:
    """instructions for a GET on a sharded node"""
    settings = new_group(lab.start(Etcd(lab.cpus)), FailoverTimeout=LONG_TIMEOUT, Sharded="true")
    rows = compare_reads(lab, count_reads(lab, settings, (128, 16), has_backup=False), 1.15)
    heading = ["Load", "On its own", "Sharded", "Ratio", "Target"]
    lab.report("Instructions for a read on a sharded node", heading, rows, COUNTED)
