"""When a checkpoint begins, and what it takes."""

import json
import struct
import time
from pathlib import Path

import pytest

from capped import MIB
from harness import SANITIZED, wait_until
from native import Status
from resp_client import OK, RespClient
from tables import Table

VALUE = bytes(MIB // 4)


@pytest.mark.parametrize(
    ("redo_log_size", "data_mib", "due_mib"),
    [("10M", 1, 4), ("1G", 1, 32), ("1G", 10, 40)],
    ids=["40% of the log", "at least 32 MiB", "four times the data"],
)
def test_a_checkpoint_begins_when_redo_reaches_its_mark(start_node, redo_log_size, data_mib, due_mib):
    node = start_node(Durability="commit", RedoLogSize=redo_log_size)
    with node.native() as client:
        for count in range(8 * due_mib):
            assert client.write(b"%d" % (count % (4 * data_mib)), VALUE) == Status.OK
            figures = client.stats()["durability"]
            if figures["checkpoint_running"] or figures["checkpoints"]:
                break
        # The data is measured as it lies in memory, with what the allocator adds.
        due_bytes = max(due_mib * MIB, 4 * client.stats()["memory_used"] if data_mib > 1 else 0)
    assert 0.9 * due_bytes <= (count + 1) * len(VALUE) <= due_bytes * 1.05 + 2 * len(VALUE)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps freed memory")
def test_a_checkpoint_takes_a_few_buffers_and_no_other_process(start_node):
    node = start_node(Durability="commit")
    with node.native() as client:
        for start in range(0, 24_000, 200):
            client.pipeline((client.WRITE, b"%d" % number, bytes(2000)) for number in range(start, start + 200))
        before = node.resident_bytes(peak=True)
        assert client.call(client.CHECKPOINT).status == Status.OK
    assert node.resident_bytes(peak=True) - before < 12 * MIB
    assert int(Path(f"/proc/{node.pid}/stat").read_text().rpartition(")")[2].split()[8]) == 0, "a child's page faults"


def test_a_checkpoint_keeps_long_rows_of_databases_and_tables(start_node):
    node, rows = start_node("wide", Durability="epoch"), [(i, i, b"%50000d" % i) for i in range(20)]
    with node.native() as client:
        table = Table(client, "t", "a:int32:partition b:int32:key text:text").create().fill(rows)
        client.pipeline((client.WRITE, b"{tag}%d" % key, value) for key, _, value in rows)
        assert client.call(client.CHECKPOINT).status == Status.OK
    with node.restart().native() as client:
        assert sorted(table.scan(on=client)) == rows
        assert all(client.get(b"{tag}%d" % key) == value for key, _, value in rows)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_no_row_of_a_checkpoint_undoes_a_write_that_followed_its_copy(start_node, layout):
    node, keys, step = start_node(layout, Durability="commit"), range(60_000), 300
    for turn in range(1, 4):
        value = bytes([turn]) * 500
        with RespClient(node.port) as client, node.native() as admin:
            for first in keys[::step]:
                if first == step:
                    checkpoint = admin.send(admin.CHECKPOINT)
                assert client("MSET", *(word for key in keys[first : first + step] for word in (key, value))) == OK
            assert admin.wait(checkpoint).status == Status.OK
        with RespClient(node.restart().port) as client:
            assert set(client("MGET", *keys)) == {value}


def test_writers_who_outrun_a_checkpoint_are_held_within_the_redo_log(start_node):
    node = start_node(Durability="epoch", TimeBetweenGlobalCheckpoints=20, BackgroundCpuShare=1)
    with node.native() as client:
        client.pipeline((client.WRITE, b"%d" % key, VALUE) for key in range(120))
        assert client.call(client.CHECKPOINT).status == Status.OK
    with node.restart(RedoLogSize="1M").native() as client:
        for _ in range(40):
            assert {reply.status for reply in client.pipeline([(client.WRITE, b"hot", bytes(20_000))] * 5)} == {
                Status.OK
            }
            assert client.stats()["durability"]["redo_used"] < 1.25 * MIB


def fill(client, mebibytes):
    for start in range(0, mebibytes * 500, 500):
        client.pipeline((client.WRITE, b"%d" % number, bytes(2000)) for number in range(start, start + 500))


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_checkpoint_within_a_time_takes_most_of_it(start_node, layout):
    node = start_node(layout, Durability="commit")
    with node.native() as client:
        fill(client, 10)
    assert json.loads(node.baton("checkpoint", "--within", 1.5, "--json").stdout)["duration_ms"] > 1000


def test_one_large_collection_is_copied_from_the_start_of_a_slow_checkpoint(start_node):
    node = start_node("wide", Durability="commit")
    with node.redis() as redis, node.native() as client:
        for _ in range(100):
            redis.rpush("list", *[bytes(1000)] * 200)
        client.send(client.CHECKPOINT, value=struct.pack("<I", 80_000))
        wait_until(lambda: sum(file.stat().st_size for file in node.data_dir.glob("checkpoint-*")) > MIB)


def test_a_slow_checkpoint_hurries_for_someone_who_asks(start_node):
    node = start_node(Durability="commit")
    with node.native() as client, node.native() as patient:
        fill(client, 10)
        slow = patient.send(patient.CHECKPOINT, value=struct.pack("<I", 86_400_000))
        wait_until(lambda: client.stats()["durability"]["checkpoint_progress"] > 0)
        assert not patient.is_answered(slow, 0.3)
        assert client.stats()["durability"]["checkpoint_progress"] < 0.2
        assert json.loads(node.baton("checkpoint", "--within", 0.2, "--json").stdout)["checkpoints"] == 2
        assert patient.wait(slow).status == Status.OK
        assert client.call(client.CHECKPOINT, value=b"1").status == Status.BAD_REQUEST


def test_a_slow_checkpoint_keeps_up_with_writers(start_node):
    node = start_node(Durability="commit", RedoLogSize="64M")
    with node.native() as client, node.native() as patient:
        fill(client, 10)
        slow = patient.send(patient.CHECKPOINT, value=struct.pack("<I", 86_400_000))
        for _ in range(8):
            fill(client, 10)
        assert patient.wait(slow).status == Status.OK


def test_an_automatic_checkpoint_is_no_further_than_the_clock_and_the_redo_ask(start_node):
    node = start_node(Durability="commit", RedoLogSize="100M")
    with node.native() as client:
        fill(client, 30)
        began = time.monotonic()
        while not (figures := client.stats()["durability"])["checkpoint_running"]:
            client.write(b"0", VALUE)
        wait_until(lambda: client.stats()["durability"]["checkpoint_progress"] > figures["checkpoint_progress"] + 0.04)
        time.sleep(0.3)
        figures = client.stats()["durability"]
        assert figures["checkpoints"] == 0 or time.monotonic() - began > 20
        assert figures["checkpoint_progress"] < 0.1 + (time.monotonic() - began) / 20
