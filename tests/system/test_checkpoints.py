"""When a checkpoint begins, and what it takes."""

from pathlib import Path

import pytest

from capped import MIB
from harness import SANITIZED
from native import Status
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
