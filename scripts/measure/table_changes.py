"""What it costs to change a table that has rows."""

import time
from functools import partial

from lab import MILLION, Figures, Lab
from report import count, duration
from servers import Baton

CHANGES = {
    "add a column": "add-column t extra:int64:default=7",
    "drop it": "drop-column t extra",
    "rename the table": "rename t renamed",
    "": "rename renamed t",
    "build a unique index": "create-index t --unique by_number=number",
    "drop that": "drop-index t by_number",
}


def time_changes(node: Baton) -> Figures:
    figures = {}
    for label, change in CHANGES.items():
        node.await_idle()
        started_ns = time.monotonic_ns()
        node.ask("table", *change.split())
        figures[label] = float(time.monotonic_ns() - started_ns)
    return figures


def measure_table_changes(lab: Lab) -> None:
    """changes of columns and the build of a unique index, on few rows and on many"""
    runs = {}
    for layout in "single", "wide":
        for rows in lab.rows(1000), lab.rows(2 * MILLION):
            node = lab.start(Baton(lab.cpus, layout, Durability="commit"))
            node.ask("table", "create", "t", "id:int64:key", "number:int64")
            node.ask("import", "t", "-", input="id,number\n" + "".join(f"{i},{7 * i}\n" for i in range(rows)))
            runs[f"{layout}, {count(rows)} rows"] = partial(time_changes, node)
    results = lab.take_turns(runs)
    table = [[label, *(duration(each[label]) for each in results.values())] for label in CHANGES if label]
    note = "From the start of `baton table` to its end, with `Durability=commit`."
    lab.report("Changing a table", ["Change", *results], table, note)
