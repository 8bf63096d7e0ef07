"""What aggregates cost."""

import time
from collections.abc import Callable
from functools import partial

from lab import MILLION, Figures, Lab
from layouts import cpus_for
from report import Target, count, duration, time_target
from servers import Baton, MeasurementError

QUERIES = {
    "a sum": ["--aggregate", "sum(amount)"],
    "with a filter": ["--aggregate", "sum(amount)", "--where", "amount > 500 and city like 'c1%'"],
    "three functions in 100 groups": ["--aggregate", "count(*),sum(amount),max(amount)", "--group-by", "city"],
}


def ask(node: Baton, flags: list[str]) -> Figures:
    node.await_idle()
    cpu_before, started_ns = node.cpu_ns(), time.monotonic_ns()
    rows = node.ask("scan", "t", *flags)["rows"]
    figures = {"cpu_ns": node.cpu_ns() - cpu_before, "ns": time.monotonic_ns() - started_ns}
    return {**figures, "sum": sum(row["sum(amount)"] or 0 for row in rows)}


def measure_aggregates(lab: Lab) -> None:
    """a sum over 5M rows, and aggregates with a filter and with groups"""
    rows = lab.rows(5 * MILLION)
    lines = "id,amount,city\n" + "".join(f"{i},{i % 1000},c{i % 100}\n" for i in range(rows))
    runs: dict[str, Callable[[], Figures]] = {}
    for layout in "single", "wide":
        node = lab.start(Baton(cpus_for(lab, layout), layout, DataMemory="2G"))
        node.ask("table", "create", "t", "id:int64:key", "amount:int64", "city:text")
        node.ask("import", "t", "-", input=lines)
        runs |= {f"{label}, {layout}": partial(ask, node, flags) for label, flags in QUERIES.items()}

    target = time_target(0.5, "s")
    table = []
    for label, figures in lab.take_turns(runs).items():
        if "filter" not in label and figures["sum"] != sum(i % 1000 for i in range(rows)):
            raise MeasurementError(f"{label}: the sum is wrong")
        judge = target if label.startswith("a sum") else Target(form="{:.2f} s")
        table.append([label, duration(figures["ns"]), *judge.judge(figures["cpu_ns"] / 1e9)])
    note = "From the start of `baton scan --aggregate` to its end, on a table of three columns."
    lab.report(
        f"Aggregates over {count(rows)} rows", ["Query, layout", "Time", "The node's CPU", "Target"], table, note
    )
