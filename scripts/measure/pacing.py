"""The section of peers.py on what an automatic checkpoint does to latency."""

import mmap
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from lab import MILLION, PACED_RATE, Figures, Lab
from report import Target, count, duration
from rivals import PEERS, fill, light_load, load, strings
from servers import Baton, Peer

SPAN_OF_REDO_LOG, SPAN_OF_DATA, SPAN_BYTES_MIN = 0.4, 4, 32 << 20
WRITE_BYTES = 256 << 10
WINDOW_IN_RUNS = 4


@contextmanager
def plain_writes(path: Path, bytes_per_second: float, cpus: list[int]) -> Iterator[None]:
    """As a checkpoint makes them: past the page cache, and on the server's CPU."""
    has_ended = threading.Event()

    def write() -> None:
        os.sched_setaffinity(0, cpus)
        block = mmap.mmap(-1, WRITE_BYTES)
        block.write(os.urandom(WRITE_BYTES))
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
        due = time.monotonic()
        while not has_ended.wait(due - time.monotonic()):
            due += os.write(file, block) / bytes_per_second
        os.close(file)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        has_ended.set()
        writer.join()
        path.unlink(missing_ok=True)


def during_checkpoint(lab: Lab, node: Baton, keys: int) -> Figures:
    """The first seconds of one that heavy writes have made due; and then the same beside plain writes."""
    data_bytes = node.ask("checkpoint", "--timeout", "600")["bytes"]
    calm = lab.timed(node, light_load(lab, keys))()
    with lab.meanwhile(node, load(strings(keys), "SET", 8, 128)):
        while not node.ask("stats")["durability"]["checkpoint_running"]:
            time.sleep(0.01)
    first = node.ask("stats")
    figures = lab.timed(node, light_load(lab, keys), WINDOW_IN_RUNS)()
    last = node.ask("stats")
    before, after = first["durability"], last["durability"]
    has_ended = after["checkpoints"] > before["checkpoints"] or not before["checkpoint_running"]
    progress = (1 if has_ended else after["checkpoint_progress"]) - before["checkpoint_progress"]
    seconds = (last["uptime_ns"] - first["uptime_ns"]) / 1e9
    span = min(SPAN_OF_REDO_LOG * after["redo_size"], max(SPAN_OF_DATA * last["memory_used"], SPAN_BYTES_MIN))
    needed = (after["redo_used"] - before["redo_used"]) / span
    rate = max(progress * data_bytes / seconds, 1)

    node.ask("checkpoint", "--timeout", "600")
    with plain_writes(node.directory / "plain", rate, node.cpus):
        floor = lab.timed(node, light_load(lab, keys), WINDOW_IN_RUNS)()
    return {
        **figures,
        "calm_p99_us": calm["p99_us"],
        "floor_p99_us": floor["p99_us"],
        "bytes_per_second": rate,
        "haste": float("inf") if has_ended or needed <= 0 else progress / needed,
    }


def during_save(lab: Lab, peer: Peer, keys: int) -> Figures:
    calm = lab.timed(peer, light_load(lab, keys))()
    with lab.meanwhile(peer, light_load(lab, keys)) as figures:
        peer.checkpoint()
    return {**figures, "calm_p99_us": calm["p99_us"]}


def measure_pacing(lab: Lab) -> None:
    """latency during an automatic checkpoint of 5M rows"""
    keys = lab.rows(5 * MILLION)
    name, program = next(iter(PEERS.items()))
    peer = lab.start(Peer(name, program, lab.server_cpus))
    nodes = {
        "epoch": lab.start(Baton(lab.server_cpus, Durability="epoch")),
        "commit": lab.start(Baton(lab.server_cpus, Durability="commit")),
        "epoch, wide": lab.start(Baton(lab.cpus, "wide", Durability="epoch")),
    }
    fill(lab, [peer, *nodes.values()], strings(keys))
    for node in nodes.values():
        node.checkpoint()  # so that none which the fill began runs into another server's turn
    runs = {label: partial(during_checkpoint, lab, node, keys) for label, node in nodes.items()}
    results = lab.take_turns({**runs, name: partial(during_save, lab, peer, keys)})
    theirs = results.pop(name)

    def latencies(figures: Figures, *names: str) -> list[str]:
        return [duration(figures[name] * 1e3) if name in figures else "" for name in names]

    columns = ("calm_p99_us", "floor_p99_us", "p99_us")
    rows = [
        [
            f"baton, {label}",
            f"{ours['bytes_per_second'] / 1e6:.1f} MB/s",
            *Target(at_most=2).judge(ours["haste"]),
            *latencies(ours, *columns),
            *Target(at_most=1).judge(ours["p99_us"] / max(theirs["p99_us"], 1)),
        ]
        for label, ours in results.items()
    ]
    rows.append([f"{name}, `BGSAVE`", "", "", "", *latencies(theirs, *columns), "", ""])
    heading = ["", "Its writes", "Haste", "Target", "p99 before", "p99 beside a copy", "p99", "Ratio", "Target"]
    note = (
        f"{count(PACED_RATE)} SETs a second, timed from when each was due, for the checkpoint's first "
        f"{lab.seconds * WINDOW_IN_RUNS:g} s or the whole `BGSAVE`. *Haste* is the checkpoint's speed, divided by the "
        "least with which it would end before the next is due. *Beside a copy* is with no checkpoint, while another "
        "program writes a file at the same rate. The ratio is of the p99s. Only `commit` makes a SET wait for the disk."
    )
    lab.report(f"An automatic checkpoint of {count(keys)} keys", heading, rows, note)
