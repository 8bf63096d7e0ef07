"""Scans through the native protocol: their rows against a sorted list, their flow control, and their limits."""

import random
import struct

import pytest

from harness import SANITIZED, wait_until
from native import Status
from tables import SCAN_CLOSE, SCAN_NEXT, Op, Table, program, refusal, where

COLUMNS = "shop:text:partition id:int32:key price:int16:null name:text:null weight:float64"
INDEXES = {"by_price": [2], "by_name": [3, 2], "by_key": [0, 1], "by_weight": [4, 0]}
TEXTS = [b"", b"a", b"a\0", b"ab", b"a long name that starts alike", b"a long name that starts alike too", b"z"]
ENDLESS = program(Op.jump(0))
# It rejects a row after 9,000 steps.
SLOW = program(
    *[Op.constant(0, 0), Op.constant(1, 1), Op.constant(2, 4500)],
    *[Op.compute(0, 0, "+", 1), Op.jump_if(0, Op.LESS, 2, 3), Op.reject],
)


def random_row(chance):
    price, name = chance.choice([None, chance.randrange(-20, 20)]), chance.choice([None, *TEXTS])
    return chance.choice(TEXTS), chance.randrange(-500, 500), price, name, chance.randrange(-9, 9) / 4


def sortable(values):
    return [(value is not None, value) for value in values]


def expected_rows(rows, index, options):
    def place(row, length=None):
        return sortable(row[column] for column in [*INDEXES[index], 0, 1][:length])

    def is_within(row):
        low, high = sortable(options["low"]), sortable(options["high"])
        above = not low or place(row, len(low)) > low or (place(row, len(low)) == low and not options["above_low"])
        below = (
            not high or place(row, len(high)) < high or (place(row, len(high)) == high and not options["below_high"])
        )
        return above and below and options["partition"] in ([], [row[0]]) and (not options["where"] or row[1] > 0)

    chosen = sorted(filter(is_within, rows), key=place, reverse=options["descending"])[: options["limit"] or None]
    return [tuple(row[column] for column in options["columns"] or range(5)) for row in chosen]


def random_options(chance, index):
    def bound():
        row = random_row(chance)
        return [row[column] for column in INDEXES[index][: chance.randrange(3)]]

    return {
        **{name: chance.random() < 0.5 for name in ("descending", "above_low", "below_high")},
        **{"low": bound(), "high": bound(), "partition": chance.choice([[], [], [chance.choice(TEXTS)]])},
        **{"limit": chance.choice([0, 0, 1, 70]), "batch_rows": chance.choice([0, 0, 40, 64])},
        "columns": chance.choice([[], chance.sample(range(5), 2)]),
        "where": chance.choice([b"", where(1, Op.GREATER, 0)]),
    }


def numbered(client, count, padding=0):
    table = Table(client, "numbers", "id:int32:key padding:bytes").create(by_id=["id"])
    return table.fill((i, bytes(padding)) for i in range(count))


def ids(rows):
    return [row[0] for row in rows]


def open_scans(node):
    return node.stats()["open_scans"]


@pytest.mark.parametrize(("layout", "partitions"), [("single", 1), ("three-stage", 4), ("wide", 2), ("wide", 33)])
def test_scans_give_what_a_sorted_list_does(start_node, layout, partitions):
    chance = random.Random(partitions)
    rows = list({row[:2]: row for row in (random_row(chance) for _ in range(800))}.values())
    table = Table(start_node(layout, PartitionsPerNode=partitions).native(), "goods", COLUMNS)
    table.create(**INDEXES).fill(rows)
    for _ in range(40 if SANITIZED else 100):
        index = chance.choice(list(INDEXES))
        options = random_options(chance, index)
        scan = table.open_scan(index, **options)
        assert scan.finish() == expected_rows(rows, index, options), (index, options)
        assert max(scan.batch_sizes) <= (options["batch_rows"] or len(rows))

    assert sorted(row[:2] for row in table.scan(batch_rows=7)) == sorted(row[:2] for row in rows)
    assert set(table.scan(partition=[b"a"])) == {row for row in rows if row[0] == b"a"}
    assert set(table.scan(where=where(2, Op.EQUAL, None))) == {row for row in rows if row[2] is None}
    assert len(set(table.scan(limit=301))) == len(table.scan(limit=301)) == 301


def test_bounds_need_not_fit_their_column(node):
    table = numbered(node.native(), 5)
    assert ids(table.scan("by_id", low=[0.5], high=[3.5])) == [1, 2, 3]
    assert ids(table.scan("by_id", low=[-(2**40)], high=[2**64 - 1])) == [0, 1, 2, 3, 4]
    assert table.scan("by_id", high=[None]) == table.scan("by_id", low=[3], high=[2]) == []


def test_a_wrong_scan_is_refused_and_leaves_nothing_open(start_node):
    node = start_node("wide")
    table = numbered(node.native(), 50)
    assert refusal(table.scan, "other") == Status.NO_SUCH_INDEX
    assert refusal(table.scan, "by_id", low=[b"text"]) == Status.TYPE_MISMATCH
    assert refusal(table.scan, "by_id", low=[1, 2]) == refusal(table.scan, low=[1]) == Status.BAD_REQUEST
    assert refusal(table.scan, columns=[2]) == refusal(table.scan, where=where(2, 1, 0)) == Status.NO_SUCH_COLUMN
    assert refusal(table.scan, where=program(Op.write(1, 0))) == Status.BAD_PROGRAM
    assert refusal(table.scan, "by_id", where=ENDLESS) == Status.STEP_LIMIT
    assert refusal(table.scan, where=program(Op.abort(6123))) == 6123
    assert open_scans(node) == 0


@pytest.mark.parametrize("index", ["", "by_id"])
def test_a_scan_meets_each_lasting_row_once_while_the_table_changes(start_node, index):
    table, chance = numbered(start_node("wide").native(), 600), random.Random(2)
    scan, added = table.open_scan(index, batch_rows=50), 1000
    while scan.number:
        table.fill([(chance.randrange(600), b"changed")] + [(-i, b"") for i in range(added, added + 40)])
        added += 40
        scan.fetch()
    assert (sorted if not index else list)(key for key in ids(scan.rows) if key >= 0) == list(range(600))


def test_an_open_scan_fails_when_its_index_or_table_is_replaced(start_node):
    table = numbered(start_node("wide").native(), 500)
    ordered, unordered = table.open_scan("by_id", batch_rows=5), table.open_scan(batch_rows=5)
    table.drop_index("by_id")
    table.create_index("by_id", "padding")
    assert refusal(ordered.finish) == Status.NO_SUCH_INDEX
    table.drop()
    table.create()
    assert refusal(unordered.finish) == Status.TABLE_CHANGED


def test_large_rows_come_one_at_a_time(start_node):
    table = numbered(start_node("wide").native(), 24, padding=300_000)
    for index in ("", "by_id"):
        scan = table.open_scan(index)
        assert sorted(scan.finish()) == [(i, bytes(300_000)) for i in range(24)]
        assert max(scan.batch_sizes) == 1


def test_a_scan_ends_with_its_close_or_its_connection_and_gives_back_its_memory(start_node):
    node = start_node("wide")
    table = numbered(node.native(), 2000)
    scan = table.open_scan("by_id", batch_rows=5)
    with node.native() as other:
        assert other.call(SCAN_NEXT, value=struct.pack("<I", scan.number)).status == Status.SCAN_TIMEOUT
        other.pipeline([table.scan_request("by_id", batch_rows=5)] * 200)
        held = node.stats()["input_memory"]
        other.send_all([table.scan_request("by_id", where=SLOW)] * 40)
    wait_until(lambda: open_scans(node) == 1, "the other's scans to end")
    assert node.stats()["input_memory"] < held / 2
    scan.close()
    assert (open_scans(node), refusal(scan.fetch)) == (0, Status.SCAN_TIMEOUT)


def test_a_scan_can_be_closed_while_it_looks_for_rows(node):
    table = numbered(node.native(), 5000)
    scan = table.open_scan("by_id", where=SLOW)
    assert (scan.rows, scan.number != 0) == ([], True)
    number = struct.pack("<I", scan.number)
    replies = table.client.pipeline([(SCAN_NEXT, b"", number), (SCAN_NEXT, b"", number), (SCAN_CLOSE, b"", number)])
    assert [reply.status for reply in replies] == [Status.SCAN_CLOSED, Status.BAD_REQUEST, Status.OK]
    assert open_scans(node) == 0


def test_an_idle_scan_times_out(start_node):
    node = start_node(TransactionInactiveTimeout=30)
    scan = numbered(node.native(), 100).open_scan(batch_rows=1)
    wait_until(lambda: open_scans(node) == 0, "the scan to time out")
    assert refusal(scan.fetch) == Status.SCAN_TIMEOUT


def test_a_key_operation_passes_a_crowd_of_scans(start_node):
    table = numbered(start_node(SchedulerResponsiveness=0).native(), 1)
    replies = table.client.pipeline([*[table.scan_request("by_id")] * 200, table.row_request((0, b"passed"))])
    assert replies[-2].body.endswith(b"passed")


def test_scans_are_refused_past_the_limits_of_a_connection_and_of_the_node(start_node):
    node = start_node(ClientBufferMemory="4G")
    table = numbered(node.native(), 3)
    request, clients = table.scan_request("by_id", batch_rows=1), [node.native() for _ in range(4)]
    for client in clients:
        statuses = [reply.status for reply in client.pipeline([request] * 4097)]
        assert statuses == [Status.OK] * 4096 + [Status.TOO_MANY_SCANS]
    assert refusal(table.scan) == Status.TOO_MANY_SCANS
    clients[0].close()
    wait_until(lambda: refusal(table.scan) == Status.OK, "room for a scan")


def test_abandoned_scans_leave_buffer_memory_for_other_requests(start_node):
    node = start_node("wide", ClientBufferMemory="16M")
    table, hog = numbered(node.native(), 1000, padding=100), node.native()
    statuses = {reply.status for reply in hog.pipeline([table.scan_request("by_id", batch_rows=3)] * 1000)}
    assert statuses == {Status.OK, Status.BUFFERS_FULL}
    table.write((1, bytes(1 << 20)))
    hog.close()
    wait_until(lambda: open_scans(node) == 0, "the scans to end")
    assert len(table.scan("by_id")) == 1000


def test_an_open_scan_makes_a_reshape_give_up_and_goes_on(start_node):
    node = start_node("wide")
    table, other = numbered(node.native(), 300), node.native()
    scan = table.open_scan("by_id", batch_rows=100)
    reply = other.reshape("single")
    assert (reply.status, b"1 scans stayed open" in reply.body) == (Status.BUSY, True)
    assert ids(scan.finish()) == list(range(300))
    for layout in ("single", "query", "wide"):
        request = other.send(other.RESHAPE, value=layout.encode())
        while not other.is_answered(request, 0):
            assert ids(table.scan("by_id", batch_rows=100)) == list(range(300))
        assert other.wait(request).status in (Status.OK, Status.BUSY)


def test_a_node_stops_cleanly_with_scans_idle_running_and_waiting(start_node):
    node = start_node("wide")
    table = numbered(node.native(), 2000)
    table.open_scan("by_id", batch_rows=1)
    table.client.send_all([table.scan_request("by_id", where=SLOW)] * 100)
    wait_until(lambda: open_scans(node) == 101, "the scans to open")
    node.stop()


@pytest.mark.parametrize(
    "flags",
    [
        "-o 20 -a 7 -s 3 -num_tables 3 -num_indexes 2",
        "-o 20 -temp -locked_read -c 2",
        "--workload scan --keys 2000 --seconds 0.05",
        "--workload scan --keys 2000 --scan-rows 2000 --seconds 0.05",
    ],
)
def test_bench_checks_its_rows_in_real_tables_and_drops_them(start_node, flags):
    node = start_node("wide")
    assert '"errors": 0' in node.baton("bench", "--json", *flags.split()).stdout
    assert node.baton("table", "list").stdout == ""
