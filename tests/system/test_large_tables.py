"""Large transactions, large rows, many indexes and many partitions stay within the node's memory and time."""

import random

import pytest

from capped import MIB, assert_cpu_below
from harness import SANITIZED, wait_until
from native import NativeClient, Status
from tables import Table, refusal

WIDE = "id:int32:key a:int32"
INDEXES = {f"by_a{number}": ["a"] for number in range(16)}
DATA_MEMORY = 8 * MIB


def statuses(client, requests):
    return [reply.status for reply in client.pipeline(requests)]


def write_in(transaction, table, rows):
    requests = (table.row_request(row) for row in rows)
    return statuses(table.client, (transaction.request(*request[:3], **request[3]) for request in requests))


def memory_used(node):
    return node.stats()["memory_used"]


def fill_in_rising_order(table, share):
    """Up to that share of DATA_MEMORY, or until a row is refused. The rows leave gaps between them."""
    rows = []
    while table.client.stats()["memory_used"] < share * DATA_MEMORY:
        more = [(number, 100 * number) for number in range(len(rows), len(rows) + 500)]
        taken = statuses(table.client, map(table.row_request, more))
        rows += [row for row, status in zip(more, taken, strict=True) if status == Status.OK]
        if Status.DATA_MEMORY_FULL in taken:
            break
    return rows


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_a_transaction_whose_index_entries_do_not_fit_fails_before_its_commit(start_node, layout):
    node = start_node(layout, DataMemory=DATA_MEMORY)
    table = Table(node.native(), "t", WIDE).create(**INDEXES)
    transaction = table.client.begin()
    assert Status.DATA_MEMORY_FULL in write_in(transaction, table, ((i, i) for i in range(30_000)))
    assert transaction.commit() == Status.DATA_MEMORY_FULL
    assert node.stats()["rows"] == 0

    # All that was set aside has come back, after a commit as well.
    for _ in range(3):
        transaction = table.client.begin()
        assert set(write_in(transaction, table, ((i, i) for i in range(6000)))) == {Status.OK}
        assert transaction.commit() == Status.OK
        assert len(table.scan("by_a7")) == 6000
        assert set(statuses(table.client, (table.request(NativeClient.DELETE, [i]) for i in range(6000)))) == {0}


def test_a_transaction_pays_for_each_full_node_that_it_would_split_and_only_once(start_node):
    node = start_node(DataMemory=DATA_MEMORY, PartitionsPerNode=1)
    table = Table(node.native(), "t", WIDE).create(**INDEXES)
    count = len(fill_in_rising_order(table, 0.7))

    scattered = table.client.begin()
    write_in(scattered, table, ((count + i, 100 * i + 1) for i in range(0, count, 10)))
    assert scattered.commit() == Status.DATA_MEMORY_FULL

    at_the_end = table.client.begin()
    write_in(at_the_end, table, ((count + i, 100 * (count + i)) for i in range(count // 10)))
    assert at_the_end.commit() == Status.OK
    assert memory_used(node) <= DATA_MEMORY


@pytest.mark.parametrize("layout", ["single", "wide"])
@pytest.mark.parametrize(("count", "status"), [(3000, Status.OK), (30_000, Status.DATA_MEMORY_FULL)])
def test_indexes_that_were_made_under_a_transaction_count_at_its_commit(start_node, layout, count, status):
    node = start_node(layout, DataMemory=DATA_MEMORY)
    table = Table(node.native(), "t", WIDE).create()
    transaction = table.client.begin()
    assert set(write_in(transaction, table, ((i, i) for i in range(count)))) == {Status.OK}
    for name in INDEXES:
        table.create_index(name, "a")
    assert transaction.commit() == status
    assert len(table.scan("by_a15")) == (count if status == Status.OK else 0)
    assert memory_used(node) <= DATA_MEMORY


def test_updates_on_a_full_node_do_not_swell_its_indexes(start_node):
    node = start_node(DataMemory=DATA_MEMORY)
    table = Table(node.native(), "t", WIDE).create(**INDEXES)
    rows = fill_in_rising_order(table, 2)
    chance = random.Random(1)
    moves = [(key, chance.randrange(100 * len(rows))) for key, _ in rows]
    outcomes = statuses(table.client, map(table.row_request, moves))
    assert memory_used(node) < 1.05 * DATA_MEMORY
    assert set(outcomes) == {Status.OK, Status.DATA_MEMORY_FULL}
    table.write(table.read(rows[-1][0]))
    table.delete(0)


def test_a_hash_index_on_a_node_past_its_data_memory_stays_quick(start_node):
    node = start_node(Durability="epoch", PartitionsPerNode=1)
    count = 10_000 if SANITIZED else 150_000
    assert node.native().write(b"large", bytes(2 * MIB)) == Status.OK
    node.baton("bench", "--workload", "mixed", "--keys", count, "--value-size", 8, "-insert")
    assert node.restart(DataMemory="1M").stats()["rows"] == count + 1
    assert_cpu_below(node, 2)


@pytest.mark.skipif(SANITIZED, reason="a million rows take too long under a sanitizer")
def test_a_transaction_of_a_million_rows_commits_under_the_strictest_watchdog(start_node):
    node = start_node(TimeBetweenWatchDogCheck=70, DataMemory="512M", ClientBufferMemory="1G")
    client = node.native()
    table = Table(client, "t", WIDE).create(by_a=["a"], by_id=["id"], by_both=["a", "id"])
    transaction, count, step = client.begin(), 1 << 20, 1 << 16
    table.write((0, 0), on=transaction)
    opcode, _, _, header = table.row_request((0, 0))
    head = client.frame(opcode, bytes(4), bytes(4), transaction=transaction.number, **header)[:-8]
    for first in range(0, count, step):
        numbers = range(max(first, 1), first + step)
        scrambled = (i | (i * 2654435761 % count) << 32 for i in numbers)
        client.socket.sendall(b"".join(head + row.to_bytes(8, "little") for row in scrambled))
        replies = client.REPLY.iter_unpack(client.take(len(numbers) * client.REPLY.size))
        assert {reply[2] for reply in replies} == {Status.OK}
    assert transaction.commit() == Status.OK
    assert node.stats()["rows"] == count


@pytest.mark.parametrize(("layout", "with_checkpoint"), [("single", True), ("wide", False), ("query", True)])
def test_indexes_come_back_from_a_restart_no_larger(start_node, layout, with_checkpoint):
    node = start_node(layout, Durability="epoch", DataMemory=DATA_MEMORY, PartitionsPerNode=2)
    table = Table(node.native(), "t", WIDE).create(**INDEXES)
    rows = fill_in_rising_order(table, 0.8)
    if with_checkpoint:
        node.baton("checkpoint")
    before = memory_used(node)
    table.client = node.restart().native()
    assert memory_used(node) < 1.01 * before
    more = [(-i, 100 * len(rows) + i) for i in range(1, 1000)]
    table.fill(more)
    assert table.scan("by_a0") == table.scan("by_a15") == rows + more


def test_a_restart_sorts_rows_whose_values_tie_or_start_alike(start_node):
    node = start_node(Durability="epoch", PartitionsPerNode=1)
    chance = random.Random(2)
    rows = [(key, b"a long beginning that all share %d" % chance.randrange(500)) for key in range(9000)]
    table = Table(node.native(), "t", "id:int32:key a:text").create(by_a=["a"]).fill(rows)
    table.client = node.restart().native()
    for key, _ in rows[::3]:
        table.delete(key)
    del rows[::3]
    assert table.scan("by_a") == sorted(rows, key=lambda row: row[::-1])


@pytest.mark.parametrize("descending", [False, True])
def test_an_ordered_scan_of_large_rows_on_many_ldms_holds_one_of_them_at_a_time(start_node, descending):
    node = start_node("ldm={count=8}", ClientBufferMemory="32M", PartitionsPerNode=8)
    table = Table(node.native(), "t", "id:int32:key padding:bytes").create(by_id=["id"])
    rows = [(key, bytes([key]) * (3 * MIB if key % 3 else 10)) for key in range(36)]
    for row in rows:
        table.write(row)
    scan = table.open_scan("by_id", descending=descending)
    for layout in ["ldm={count=5}", "ldm={count=8}"]:
        scan.fetch()
        assert table.client.reshape(layout).status == Status.OK
    assert scan.finish() == sorted(rows, reverse=descending)


def test_a_large_row_that_a_scan_has_only_come_near_may_still_change_or_go(start_node):
    table = Table(start_node("ldm={count=4}").native(), "t", "id:int32:key padding:bytes").create(by_id=["id"])
    rows = [(key, bytes(200_000)) for key in range(20)]
    scan = table.fill(rows).open_scan("by_id")
    while not scan.rows:
        scan.fetch()
    for key in range(1, 10):
        table.delete(key)
    table.write((10, b"small"))
    assert scan.finish() == [rows[0], (10, b"small"), *rows[11:]]


def test_empty_tables_take_no_data_memory_however_many_partitions_there_are(start_node):
    node = start_node("query", Durability="epoch", PartitionsPerNode=64 if SANITIZED else 1016)
    client, empty = node.native(), memory_used(node)
    tables = [Table(client, f"t{number}", WIDE).create(by_a=["a"]) for number in range(256)]
    first = tables[0]
    first.create_index("by_id", "id")
    assert {refusal(first.read, key) for key in range(2000)} == {refusal(first.delete, 1)} == {Status.NO_SUCH_ROW}
    assert first.scan() == first.scan("by_id") == []
    assert memory_used(node) == empty

    first.write((1, 2))
    client = node.restart("wide").native()
    assert first.scan("by_id", on=client) == first.scan(on=client) == [(1, 2)]
    assert memory_used(node) < empty + 4096
    first.client = client
    first.drop()
    wait_until(lambda: memory_used(node) == empty, "the table's memory to be freed")


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_open_scans_and_transactions_hold_up_neither_a_checkpoint_nor_a_stop(start_node, layout):
    node = start_node(layout, Durability="commit")
    rows = [(i, i) for i in range(100)]
    table = Table(node.native(), "t", WIDE).create(by_a=["a"]).fill(rows)
    assert table.open_scan("by_a", batch_rows=1).number
    assert write_in(table.client.begin(), table, [(0, -1), (-1, -1)]) == [Status.OK] * 2
    node.baton("checkpoint")
    assert table.scan("by_a", on=node.restart().native()) == rows
