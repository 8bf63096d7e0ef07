"""The section of peers.py for `baton import`."""

import json
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from lab import MILLION, Figures, Lab
from report import count, time_target
from servers import BUILD, Baton, MeasurementError

SECONDS = time_target(5, "s")
COLUMNS = [
    "id:int64:key",
    "name:text",
    "email:text",
    "city:text",
    "age:int32",
    "visits:int64",
    "balance:decimal(12,2)",
    "score:float64",
    "active:bool",
    "seen:timestamp",
]


def write_rows(path: Path, rows: int) -> None:
    with path.open("w") as file:
        print(",".join(column.partition(":")[0] for column in COLUMNS), file=file)
        for i in range(rows):
            file.write(
                f'{i},"Name, {i}",user{i}@example.com,City {i % 997},{i % 90},{i * 7919 % 100003},'
                f"{i % 99991}.{i % 100:02},{i % 9973 / 7:.6f},{'true' if i % 3 else 'false'},"
                f"2026-{i % 12 + 1:02}-{i % 28 + 1:02}T{i % 24:02}:{i % 60:02}:{i % 59:02}Z\n"
            )


def load(node: Baton, path: Path, rows: int, definition: list[str] | None) -> Figures:
    if definition:
        node.ask("table", "create", "people", *definition)
    command = [str(BUILD / "baton"), "import", "people", str(path), "--json", "--port", str(node.port)]
    command += [] if definition else ["--create", "--key", "id"]
    peak_kib = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        # A child's ru_maxrss starts at its parent's size, so the peak is read while it runs.
        while process.poll() is None:
            peak_kib = max(peak_kib, peak_kib_of(process.pid))
            time.sleep(0.01)
        report = json.loads(process.communicate()[0] or "{}")
    if process.returncode or report["loaded"] != rows:
        raise MeasurementError(f"baton import ended with status {process.returncode}: {report}")
    node.ask("table", "drop", "people")
    node.await_idle()
    return {"seconds": report["duration_ms"] / 1000, "peak_mib": peak_kib / 1024}


def peak_kib_of(pid: int) -> int:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) if found else 0


def measure_import(lab: Lab) -> None:
    """baton import of 1M rows of ten columns, with Durability=commit"""
    rows = lab.rows(MILLION)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "people.csv"
        write_rows(path, rows)
        size_mb = path.stat().st_size / MILLION
        runs = {}
        for layout in ("single", "wide"):
            run = partial(load, lab.start(Baton(lab.cpus, layout, Durability="commit")), path, rows)
            runs[f"`{layout}`, into a table"] = partial(run, COLUMNS)
            runs[f"`{layout}`, with `--create`"] = partial(run, None)
            if layout == "single":
                runs[f"`{layout}`, with a unique index"] = partial(run, [*COLUMNS, "--unique", "by_email=email"])
        results = lab.take_turns(runs)
    lines = [
        [label, *SECONDS.judge(figures["seconds"]), f"{figures['peak_mib']:.0f} MiB"]
        for label, figures in results.items()
    ]
    note = f"CSV of {size_mb:.0f} MB, `Durability=commit`. The node and the tool share all {len(lab.cpus)} CPUs."
    lab.report(f"Importing {count(rows)} rows of ten columns", ["Case", "Time", "Target", "Peak memory"], lines, note)
