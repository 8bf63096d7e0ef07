"""The section for change events."""

import subprocess
import time
from functools import partial

from lab import MILLION, Figures, Lab
from report import count, rate
from servers import BUILD, Baton, MeasurementError, output_of

TABLE = "bench000_0"


def watch_command(node: Baton, *flags: str) -> list[str]:
    return [str(BUILD / "baton"), "watch", TABLE, "--port", str(node.port), *flags]


def catch_up(node: Baton, events: int) -> Figures:
    began = time.monotonic()
    command = watch_command(node, "--from", "1", "--limit", str(events))
    output_of("baton watch", command, stdout=subprocess.DEVNULL)
    return {"events_per_sec": events / (time.monotonic() - began)}


def write_watched(lab: Lab, node: Baton, flags: str) -> Figures:
    with subprocess.Popen(watch_command(node), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watch:
        try:
            if not watch.stderr or "watching" not in watch.stderr.readline():
                raise MeasurementError("baton watch did not begin")
            figures = lab.timed(node, flags)()
            return {**figures, "was_cut_off": watch.poll() is not None}
        finally:
            watch.terminate()


def measure_watch(lab: Lab) -> None:
    """baton watch: events a second, and what a subscriber costs the writers"""
    events = max(lab.rows(MILLION // 4) // 1000, 1) * 1000
    flags = f"{lab.flexasynch(events)} -a 3"
    updates = f"{flags} -update -warmup_time 0 -cooldown_time 0"
    rows = []
    for layout in ("single", "wide"):
        node = lab.start(Baton(lab.cpus, layout, Durability="commit"))
        lab.bench(node, f"{flags} -create_table")
        lab.bench(node, f"{flags} -insert")
        backlog = lab.take_turns({"": partial(catch_up, node, events)})[""]
        writes = lab.take_turns(
            {"alone": lab.timed(node, updates), "watched": partial(write_watched, lab, node, updates)}
        )
        cells = [f"{rate(each)}, {each['server_ns_per_op']:.0f} ns" for each in writes.values()]
        cells[1] += " (cut off)" if writes["watched"]["was_cut_off"] else ""
        rows.append([f"`{layout}`", count(backlog["events_per_sec"]), *cells])
    note = (
        "Rows of 3 columns, with `Durability=commit`. The events are those of a backlog. The last two columns give "
        "updates a second, and the node's CPU time for each, without and with a watch running. "
        f"The node, the load and `baton watch` share all {len(lab.cpus)} CPUs."
    )
    lab.report("Change events", ["Layout", "Events a second", "Updates alone", "Updates, watched"], rows, note)
