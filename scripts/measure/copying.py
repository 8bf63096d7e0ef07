"""The section of peers.py for `baton copy`."""

from functools import partial

from applications import empty
from lab import MILLION, Figures, Lab
from report import count, time_target
from rivals import PEERS, fill, strings
from servers import Baton, MeasurementError, Peer, Server, ask_baton

SECONDS = time_target(10, "s")


def copy(source: Server, target: Server, keys: int) -> Figures:
    empty(target)
    addresses = [f"redis://127.0.0.1:{server.port}" for server in (source, target)]
    report = ask_baton("copy", *addresses)
    if (arrived := int(target.call("DBSIZE")[1:])) != keys:
        raise MeasurementError(f"{source.name} to {target.name}: {arrived} of {keys} keys arrived")
    return {"seconds": report["duration_ms"] / 1000}


def measure_copy(lab: Lab) -> None:
    """baton copy of 1M small keys, from a peer to baton and back"""
    keys = lab.rows(MILLION)
    name, program = next(iter(PEERS.items()))
    peer = lab.start(Peer(name, program, lab.cpus))
    fill(lab, [peer], strings(keys))
    runs = {}
    for layout in ("single", "wide"):
        node = lab.start(Baton(lab.cpus, layout))
        runs[f"{name} to baton in `{layout}`"] = partial(copy, peer, node, keys)
        runs[f"baton in `{layout}` to {name}"] = partial(copy, node, peer, keys)
    rows = [[label, *SECONDS.judge(figures["seconds"])] for label, figures in lab.take_turns(runs).items()]
    note = f"Keys of 16 bytes, values of 100. Both servers and `baton copy` share all {len(lab.cpus)} CPUs."
    lab.report(f"Copying {count(keys)} keys", ["Direction", "Time", "Target"], rows, note)
