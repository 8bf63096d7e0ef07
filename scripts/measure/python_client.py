"""The section of peers.py for the Python package. It also runs as a program, which is the client of one run."""

import json
import random
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lab import Figures, Lab
from report import Target, duration
from rivals import PEERS
from servers import BUILD, ROOT, Baton, MeasurementError, Peer, Server, on_cpus, output_of

PACKAGES = BUILD / "measure-python"
REDIS_PY = ["redis==8.2.1", "hiredis==3.5.0"]

ROWS, ROWS_PER_CALL = 10_000, 100
# A row is its key and these 24 columns.
KINDS = [int] * 10 + [float] * 10 + [str] * 4
COLUMNS: dict[str, type] = {"id": int, **{f"feature_{number}": kind for number, kind in enumerate(KINDS)}}
SPEEDUP = Target(at_least=2)

Row = dict[str, Any]
Fetch = Callable[[Sequence[int]], Sequence[object]]


def make_row(key: int) -> Row:
    chance = random.Random(key)
    values: dict[type, Callable[[], object]] = {
        int: lambda: chance.randrange(10**6),
        float: chance.random,
        str: lambda: chance.randbytes(6).hex(),
    }
    return {name: values[kind]() for name, kind in COLUMNS.items()} | {"id": key}


def baton_client(port: int, rows: list[Row]) -> Fetch:
    import baton  # noqa: PLC0415 (only the client's process has it)

    types = {int: "int64", float: "float64", str: "text"}
    columns = [baton.Column(name, types[kind], key=name == "id") for name, kind in COLUMNS.items()]
    table = baton.connect(port=port).create_table("features", columns, exist_ok=True)
    table.put_many(rows)
    return table.get_many


def redis_client(port: int, rows: list[Row], *, converts: bool) -> Fetch:
    import redis  # noqa: PLC0415 (only the client's process has it)

    if not redis.utils.HIREDIS_AVAILABLE:
        raise MeasurementError("redis-py does not use hiredis")
    client = redis.Redis("127.0.0.1", port, decode_responses=converts)
    pipeline = client.pipeline(transaction=False)
    for row in rows:
        pipeline.hset(f"features:{row['id']}", mapping=dict(row.items()))
    pipeline.execute()
    numbers = [(name, kind) for name, kind in COLUMNS.items() if kind is not str]

    def fetch(keys: Sequence[int]) -> list[Row]:
        for key in keys:
            pipeline.hgetall(f"features:{key}")
        found = pipeline.execute()
        for row in found if converts else ():
            for name, kind in numbers:
                row[name] = kind(row[name])
        return found

    return fetch


CLIENTS: dict[str, Callable[[int, list[Row]], Fetch]] = {
    "baton": baton_client,
    "redis": partial(redis_client, converts=True),
    "redis-bytes": partial(redis_client, converts=False),
}


def run_client(client: str, port: int, seconds: float) -> None:
    rows = [make_row(key) for key in range(ROWS)]
    fetch = CLIENTS[client](port, rows)
    if client != "redis-bytes" and fetch(range(ROWS_PER_CALL)) != rows[:ROWS_PER_CALL]:
        raise MeasurementError(f"{client} gave other rows than were written")
    del rows
    chance = random.Random(0)
    batches = [chance.sample(range(ROWS), ROWS_PER_CALL) for _ in range(100)]
    calls, started_ns = 0, time.monotonic_ns()
    while (elapsed_ns := time.monotonic_ns() - started_ns) < seconds * 1e9:
        fetch(batches[calls % len(batches)])
        calls += 1
    print(json.dumps({"ns_per_call": elapsed_ns / calls}))


def install() -> None:
    output_of("venv", [sys.executable, "-m", "venv", PACKAGES])
    output_of("pip", [PACKAGES / "bin/pip", "install", "--quiet", ROOT / "bindings/python", *REDIS_PY])


def time_client(lab: Lab, client: str, server: Server) -> Figures:
    command = on_cpus([lab.client_cpu], PACKAGES / "bin/python", __file__, client, server.port, lab.seconds)
    return dict(json.loads(output_of(client, command)))


def measure_python(lab: Lab) -> None:
    """the Python package's get_many, beside redis-py's pipelined HGETALL"""
    install()
    name, program = next(iter(PEERS.items()))
    peer = lab.start(Peer(name, program, lab.server_cpus))
    rival = f"redis-py on {name}"
    runs = {
        rival: partial(time_client, lab, "redis", peer),
        f"{rival}, values left as bytes": partial(time_client, lab, "redis-bytes", peer),
    }
    for layout in ("single", "wide"):
        runs[f"baton in `{layout}`"] = partial(time_client, lab, "baton", lab.start(Baton(lab.server_cpus, layout)))
    times = {label: figures["ns_per_call"] for label, figures in lab.take_turns(runs).items()}
    rows = [
        [label, duration(ns), *(SPEEDUP if label.startswith("baton") else Target()).judge(times[rival] / ns)]
        for label, ns in times.items()
    ]
    note = (
        f"Rows of 11 integers, 10 floats and 4 texts, by random keys among {ROWS:,}. Both clients give dicts of `int`, "
        "`float` and `str`. redis-py uses hiredis, and one pipeline without MULTI. Each server has one CPU."
    )
    lab.report(f"Reading {ROWS_PER_CALL} rows from Python", ["Client", "Time of a call", "Speed", "Target"], rows, note)


if __name__ == "__main__":
    run_client(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
