"""The sections of peers.py that write to disk."""

from collections.abc import Callable, Sequence
from functools import partial

from lab import MILLION, PACED_RATE, Figures, Lab
from report import Target, count, duration
from rivals import HEADING, PEERS, SYNCED, fill, light_load, load, race, speed_row, start_all, strings
from servers import Baton, Peer, Server


def measure_synced(lab: Lab) -> None:
    """SET that is on disk before its reply"""
    keys = lab.rows(MILLION)
    servers = start_all(lab, *SYNCED, Durability="commit")
    fill(lab, servers, strings(keys))
    rows = []
    for connections, depth, least in [(8, 128, 5), (50, 1, 2)]:
        results = race(lab, servers, load(strings(keys), "SET", connections, depth))
        rows.append(speed_row(f"SET {connections}x{depth}", results, Target(least)))
    note = f"{count(keys)} keys. baton has `Durability=commit`, and the peers `appendfsync always`."
    lab.report("Synced writes", ["Load", *HEADING], rows, note)


def checkpoint_and_restart(lab: Lab, server: Server, keys: int) -> Figures:
    paced = light_load(lab, keys)
    calm = lab.timed(server, paced)()
    resident = server.memory_bytes()
    with lab.meanwhile(server, paced) as figures:
        added = server.checkpoint()
    server.kill()
    return {
        **figures,
        "calm_p99_us": calm["p99_us"],
        "added_memory": added / resident,
        "restart_ns": server.start() * 1e9,
    }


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
    runs = {name: partial(checkpoint_and_restart, lab, server, keys) for name, server in servers.items()}
    results = lab.take_turns(runs)

    def row(label: str, figure: str, show: Callable[[float], str], verdict: Sequence[str] = ("", "")) -> list[str]:
        return [label, *(show(each[figure]) for each in results.values()), *verdict]

    def microseconds(us: float) -> str:
        return duration(us * 1e3)

    ours, theirs = results["baton"], results[peer]
    p99_ratios = {name: each["p99_us"] / theirs["p99_us"] for name, each in results.items()}
    memory_target = Target(at_most=0.05, form="{:.1%}", bound_form="{:.0%}")
    rows = [
        row("p50", "p50_us", microseconds),
        row("p99", "p99_us", microseconds, Target(at_most=0.2).judge(p99_ratios["baton"])),
        ["p99 at the full share", "", "", "", *Target(at_most=0.2).judge(p99_ratios["full share"])],
        row("p99 with no checkpoint", "calm_p99_us", microseconds),
        row("p99.9", "p999_us", microseconds),
        row("length", "seconds", lambda seconds: duration(seconds * 1e9)),
        row("memory added", "added_memory", "{:.1%}".format, ["", memory_target.judge(ours["added_memory"])[1]]),
        row("restart", "restart_ns", duration, Target(2.5).judge(theirs["restart_ns"] / ours["restart_ns"])),
    ]
    note = (
        f"{count(PACED_RATE)} SETs a second, timed from when each was due, for as long as the checkpoint or `BGSAVE` "
        "runs. baton has `Durability=epoch`. The restart follows a SIGKILL, and its ratio says how many times faster "
        "baton is."
    )
    heading = ["", "baton", "with `BackgroundCpuShare=100`", peer, "Ratio", "Target"]
    lab.report(f"A checkpoint at full speed, of {count(keys)} keys", heading, rows, note)
