"""The sections of peers.py about node groups. etcd runs on the same machine."""

import shutil
import socket
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count as numbers
from itertools import pairwise

from instructions import COUNTED, KEYS, VALUE_BYTES, CountedBaton
from lab import MILLION, Figures, Lab
from layouts import cpus_for
from report import NEVER, Target, count, duration, rate, time_target
from rivals import PEERS, SYNCED, fill, strings
from servers import BUILD, PATIENCE_SECONDS, ROOT, Baton, MeasurementError, Peer, Server, free_port, on_cpus

LAYOUTS = ["single", "wide"]
# In ms, for nodes that are paused or run under valgrind.
LONG_TIMEOUT = 600_000
NAMES = (f"measured-{number}" for number in numbers())


class Etcd(Server):
    def __init__(self, cpus: list[int]) -> None:
        super().__init__("etcd", cpus)
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self) -> list[object]:
        peer = f"http://127.0.0.1:{free_port()}"
        urls = ["--listen-client-urls", self.url, "--advertise-client-urls", self.url, "--listen-peer-urls", peer]
        return [
            ROOT / "build/tools/etcd",
            *urls,
            "--initial-advertise-peer-urls",
            peer,
            f"--initial-cluster=default={peer}",
        ]

    def checkpoint(self) -> int:
        raise MeasurementError("etcd is not measured")

    def _is_ready(self) -> bool:
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return b"true" in opener.open(f"{self.url}/health").read()
        return False


class Member(Baton):
    def _is_ready(self) -> bool:
        return b"batond ready" in (self.directory / "log").read_bytes()

    def is_primary(self) -> bool:
        return "role:master" in self.call("INFO replication")


def await_true(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise MeasurementError(f"gave up waiting for {what}")
        time.sleep(0.002)


def await_backup(primary: Server) -> None:
    await_true(lambda: "state=online" in primary.call("INFO replication"), "a backup")


def new_group(etcd: Etcd, **settings: object) -> dict[str, object]:
    return {"Durability": "commit", "Arbiter": etcd.url, "ClusterName": next(NAMES), **settings}


def backup_cpus(lab: Lab, layout: str) -> list[int]:
    """With two CPUs, a backup shares the load's."""
    return lab.cpus[1:2] or lab.cpus if layout == "single" else cpus_for(lab, layout)


def member(cpus: list[int], layout: str, settings: dict[str, object]) -> Member:
    node = Member(cpus, layout)
    node.settings.update(settings)
    return node


def start_pair(lab: Lab, etcd: Etcd, layout: str, **settings: object) -> list[Member]:
    settings = new_group(etcd, **settings)
    pair = [lab.start(member(cpus, layout, settings)) for cpus in (cpus_for(lab, layout), backup_cpus(lab, layout))]
    await_backup(pair[0])
    return pair


def sets(lab: Lab) -> str:
    return f"8 128 SET key_16@{lab.rows(MILLION)} {'v' * VALUE_BYTES}"


@contextmanager
def loaded(lab: Lab, node: Server) -> Iterator["subprocess.Popen[bytes]"]:
    """SETs at full speed. They end at the first error."""
    load = on_cpus([lab.client_cpu], "timeout", 2 * PATIENCE_SECONDS, BUILD / "command_load", node.port, 10**12)
    with subprocess.Popen([*load, *sets(lab).split()], stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def write_everywhere(nodes: list[Member], times: list[float], stop: threading.Event) -> None:
    """One write at a time, to whichever node takes it. It notes when each was acknowledged."""
    while not stop.wait(0.002):
        for node in nodes:
            with suppress(OSError), socket.create_connection(("127.0.0.1", node.port)) as connection:
                while not stop.wait(0.001):
                    connection.sendall(b"SET probe value\r\n")
                    if connection.recv(100) != b"+OK\r\n":
                        break
                    times.append(time.monotonic())


def longest_pause(lab: Lab, pair: list[Member], disturb: Callable[[Member], object]) -> Figures:
    primary, backup = sorted(pair, key=Member.is_primary, reverse=True)
    times: list[float] = []
    stop = threading.Event()
    writer = threading.Thread(target=write_everywhere, args=(pair, times, stop))
    with loaded(lab, primary):
        writer.start()
        try:
            time.sleep(lab.seconds / 2)
            await_true(lambda: bool(times), "a write")
            first = len(times) - 1
            disturb(primary)
            await_true(backup.is_primary, "the next primary")
            goal = len(times) + 2
            await_true(lambda: len(times) > goal, "writes")
        finally:
            stop.set()
            writer.join()
    if not primary.process:
        primary.start()
    await_backup(backup)
    return {"ns": 1e9 * max(later - earlier for earlier, later in pairwise(times[first:]))}


def measure_failover(lab: Lab) -> None:
    """how long writes pause at a failover and at a switchover"""
    etcd = lab.start(Etcd(lab.cpus))
    rows = []
    for layout in LAYOUTS:
        pair = start_pair(lab, etcd, layout)
        results = lab.take_turns(
            {
                "`kill -9` of the primary": partial(longest_pause, lab, pair, Member.kill),
                "a switchover": partial(longest_pause, lab, pair, lambda node: node.ask("cluster", "switchover")),
            }
        )
        for (name, figures), most_ms in zip(results.items(), (2000, 100), strict=True):
            target = time_target(most_ms, "ms", digits=0)
            rows.append([name, f"`{layout}`", *target.judge(figures["ns"] / 1e6)])
        for node in pair:
            node.kill()
    note = "The longest time between two acknowledged writes of a client that tries both nodes, beside SETs at 8x128."
    lab.report("A change of the primary", ["", "Layout", "Pause", "Target"], rows, note)


def start_peer_pair(lab: Lab, name: str) -> list[Peer]:
    primary = lab.start(Peer(name, PEERS[name], lab.server_cpus, *SYNCED, "--repl-diskless-sync-delay", "0"))
    follows = ["--replicaof", "127.0.0.1", str(primary.port)]
    replica = lab.start(Peer(name, PEERS[name], backup_cpus(lab, "single"), *SYNCED, *follows))
    await_backup(primary)
    return [primary, replica]


def measure_two_disks(lab: Lab) -> None:
    """SET that is on two disks before its reply"""
    etcd, peer = lab.start(Etcd(lab.cpus)), next(iter(PEERS))
    pairs: dict[str, list[Server]] = {
        layout: list(start_pair(lab, etcd, layout, FailoverTimeout=LONG_TIMEOUT)) for layout in LAYOUTS
    }
    pairs[peer] = list(start_peer_pair(lab, peer))

    def run(name: str) -> Figures:
        with ExitStack() as pauses:
            for server in (server for other in pairs if other != name for server in pairs[other]):
                pauses.enter_context(server.paused())
            after = "WAITAOF 1 1 0" if name == peer else ""
            return lab.commands(pairs[name][0], lab.rows(2 * MILLION), sets(lab), after_each_pipeline=after)

    results = lab.take_turns({name: partial(run, name) for name in pairs})
    ratios = {layout: results[layout]["ops_per_sec"] / results[peer]["ops_per_sec"] for layout in LAYOUTS}
    rows = [
        [f"`{layout}`", rate(results[layout]), rate(results[peer]), *Target(2).judge(ratios[layout])]
        for layout in LAYOUTS
    ]
    note = (
        f"A primary and one backup, which shares the load's CPU and the primary's disk. {peer} has "
        "`appendfsync always`, and gets `WAITAOF 1 1 0` after each pipeline."
    )
    lab.report("SET 8x128 on two nodes", ["Layout", "baton", peer, "Ratio", "Target"], rows, note)


def measure_join(lab: Lab) -> None:
    """how soon a new backup of 5M rows is in sync"""
    etcd, keys = lab.start(Etcd(lab.cpus)), lab.rows(5 * MILLION)
    rows = []
    for layout in LAYOUTS:
        settings = new_group(etcd)
        primary = lab.start(member(cpus_for(lab, layout), layout, settings))
        joiner = lab.start(member(backup_cpus(lab, layout), layout, settings))
        loner = lab.start(Baton(cpus_for(lab, layout), layout, Durability="commit"))
        joiner.kill()
        fill(lab, [primary, loner], strings(keys))
        for node in (primary, loner):
            node.checkpoint()

        def join(primary: Member = primary, joiner: Member = joiner) -> Figures:
            shutil.rmtree(joiner.directory / "baton-data")
            await_true(lambda: "in_sync:1" in primary.call("INFO replication"), "the last backup to be left out")
            started = time.monotonic()
            joiner.start()
            await_backup(primary)
            seconds = time.monotonic() - started
            joiner.kill()
            return {"ns": seconds * 1e9}

        def restart(pause_seconds: float, loner: Baton = loner) -> Figures:
            loner.kill()
            time.sleep(pause_seconds)
            return {"ns": loner.start() * 1e9}

        results = lab.take_turns({"join": join, "restart": partial(restart, 0), "later": partial(restart, 3)})
        joined, restarted, later = (each["ns"] for each in results.values())
        times = map(duration, (joined, later, restarted))
        rows.append([f"`{layout}`", *times, *Target(at_most=3).judge(joined / restarted)])
        for node in (primary, loner):
            node.kill()
    note = (
        "From the start of an empty node until it is in sync. Beside that, a node on its own with the same keys is "
        "killed, and started again after 3 s or at once. The ratio is to the latter."
    )
    lab.report(
        f"A new backup of {count(keys)} keys",
        ["Layout", "In sync", "A start after 3 s", "A restart at once", "Ratio", "Target"],
        rows,
        note,
    )


def count_reads(
    lab: Lab, settings: dict[str, object], depths: tuple[int, ...], *, has_backup: bool
) -> dict[int, float]:
    keys, node = lab.rows(KEYS), CountedBaton(lab)
    node.settings.update(settings)
    lab.start(node)
    if has_backup:
        lab.start(member(lab.cpus, "single", settings))
        await_backup(node)
    node.run(keys, f"SET key_16@{keys} {'v' * VALUE_BYTES}")
    node.checkpoint()
    return {depth: node.instructions_for_each(keys // (128 // depth), f"GET key_16@{keys}", depth) for depth in depths}


def compare_reads(lab: Lab, counts: dict[int, float], most: float) -> list[list[str]]:
    """Sets the counts for each depth beside those of a node on its own."""
    alone = count_reads(lab, {"Durability": "commit"}, tuple(counts), has_backup=False)
    return [
        [f"GET 8x{depth}", f"{plain:,.0f}", f"{other:,.0f}", *Target(at_most=most, form="{:.3f}x").judge(other / plain)]
        for plain, (depth, other) in zip(alone.values(), counts.items(), strict=True)
    ]


def measure_group_reads(lab: Lab) -> None:
    """instructions for a GET on a primary"""
    settings = new_group(lab.start(Etcd(lab.cpus)), FailoverTimeout=LONG_TIMEOUT)
    rows = compare_reads(lab, count_reads(lab, settings, (128, 1), has_backup=True), 1.05)
    heading = ["Load", "On its own", "A primary", "Ratio", "Target"]
    lab.report("Instructions for a read in a group", heading, rows, COUNTED)


def measure_steadiness(lab: Lab) -> None:
    """whether ten minutes at full load cause a failover"""
    etcd, seconds = lab.start(Etcd(lab.cpus)), 600 * lab.scale
    pair = start_pair(lab, etcd, "single")
    with loaded(lab, pair[0]) as load:
        with suppress(subprocess.TimeoutExpired):
            load.wait(seconds)
        stats = pair[0].ask("stats")
    removals = (pair[0].directory / "log").read_text().count("is no longer in sync")
    rows = [["failovers", *NEVER.judge(stats["group"]["term"] - 1)], ["backups left out", *NEVER.judge(removals)]]
    note = f"{count(stats['ops'])} SETs at 8x128 in {duration(seconds * 1e9)}, with the default settings."
    lab.report("A group at full load", ["", "Count", "Target"], rows, note)
