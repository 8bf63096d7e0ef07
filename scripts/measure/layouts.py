"""The named layouts: where each runs, and what its threads count under a load."""

from typing import Any

from lab import Figures, Lab
from servers import Baton

THREADS = {"single": 1, "two-stage": 2, "three-stage": 3, "four-stage": 4, "wide": 6, "query": 5, "unbatched": 1}
LAYOUTS = list(THREADS)


def cpus_for(lab: Lab, layout: str) -> list[int]:
    """A layout keeps off the load's CPU if the machine has room."""
    if THREADS[layout] == 1:
        return lab.server_cpus
    return lab.cpus[:-1] if len(lab.cpus) > THREADS[layout] else lab.cpus


def start_with_table(lab: Lab, node: Baton, flags: str) -> Baton:
    lab.bench(lab.start(node), f"{flags} -create_table")
    lab.bench(node, f"{flags} -insert")
    return node


def counters_of(node: Baton) -> Figures:
    stats = node.ask("stats")
    threads: list[dict[str, Any]] = stats["threads"]
    tc = next(thread for thread in threads if any(block["type"] == "tc" for block in thread["blocks"]))
    busy_ns = sum(thread["busy_ns"] for thread in threads)
    return {"busy_ns": busy_ns, "syscalls": stats["syscalls"], "signals": tc["signals"], "flushes": tc["flushes"]}


def run_with_counters(lab: Lab, node: Baton, flags: str) -> Figures:
    """`busy_ns_per_op` leaves out spinning, which a load that is slower than the node would add."""
    before = counters_of(node)
    figures = lab.timed(node, flags)()
    grown = {name: value - before[name] for name, value in counters_of(node).items()}
    return {
        **figures,
        "busy_ns_per_op": grown["busy_ns"] / figures["ops"],
        "syscalls_per_op": grown["syscalls"] / figures["ops"],
        "signals_per_flush": grown["signals"] / max(grown["flushes"], 1),
    }
