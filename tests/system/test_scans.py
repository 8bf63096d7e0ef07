"""Scans through the native protocol: their rows against a sorted list, their flow control, and their limits."""

import random
import struct
from collections import Counter

import pytest

from harness import SANITIZED, wait_until
from native import Status
from tables import SCAN_CLOSE, SCAN_NEXT, Op, Scan, Table, body_of, program, refusal, where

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


# The numbers of ldms and of tcs rise, fall and stay.
TOUR = ["single", "wide", "tc={count=3},ldm={count=5}", "wide", "wide", "query", "ldm={count=3}", "single"]


def reshape(client, layout):
    reply = client.reshape(layout)
    assert reply.status == Status.OK, reply


def test_idle_scans_of_every_kind_go_on_across_reshapes_and_give_each_row_once(start_node):
    node, chance = start_node("wide", PartitionsPerNode=7), random.Random(7)
    rows = list({row[:2]: row for row in (random_row(chance) for _ in range(300))}.values())
    table = Table(node.native(), "goods", COLUMNS).create(**INDEXES).fill(rows)
    clients, ordered = [node.native() for _ in range(3)], []
    for index in list(INDEXES) * 10:
        options = {**random_options(chance, index), "batch_rows": chance.choice([3, 11, 30])}
        scan = table.open_scan(index, on=chance.choice(clients), **options)
        ordered.append((scan, expected_rows(rows, index, options)))
    whole, limited = table.open_scan(batch_rows=9), table.open_scan(batch_rows=9, limit=100)
    partial = table.open_scan(batch_rows=2, partition=[b"a"])

    for layout in TOUR * 2:
        reshape(table.client, layout)
        for scan in [whole, limited, partial, *(scan for scan, _ in ordered)]:
            for _ in range(chance.randrange(3)):
                if scan.number:
                    scan.fetch()
    for scan, expected in ordered:
        assert scan.finish() == expected
    assert Counter(whole.finish()) == Counter(rows)
    assert Counter(partial.finish()) == Counter(row for row in rows if row[0] == b"a")
    assert len(set(limited.finish())) == len(limited.rows) == 100
    assert open_scans(node) == 0


def test_a_reshape_passes_a_crowd_of_scans_that_are_asked_for_a_batch(start_node):
    table = numbered(start_node("wide").native(), 2000)
    client = table.client

    def reshape_is_answered_first():
        asked = client.send_all([table.scan_request("by_id", where=SLOW)] * (200 if SANITIZED else 1000))
        reshape(client, "wide")
        was_first = not client.is_answered(asked[-1], 0)
        for request in asked:
            Scan(table, client, body_of(client.wait(request))).close()
        return was_first

    wait_until(reshape_is_answered_first, "a reshape to pass the scans")


def test_scans_that_look_for_rows_during_reshapes_find_them_once(start_node):
    node = start_node("wide", PartitionsPerNode=5)
    table, admin = numbered(node.native(), 40), node.native()
    slow_but_for_id_39 = program(
        *[Op.constant(0, 0), Op.constant(1, 1), Op.constant(2, 4500), Op.compute(0, 0, "+", 1)],
        *[Op.jump_if(0, Op.LESS, 2, 3), Op.read(0, 0), Op.constant(1, 39), Op.jump_if(0, Op.EQUAL, 1, 9), Op.reject],
    )
    requests = [table.scan_request(index, where=slow_but_for_id_39) for index in ("", "by_id")]
    asked = table.client.send_all(requests * (10 if SANITIZED else 40))
    for layout in TOUR:
        reshape(admin, layout)
    for request in asked:
        assert ids(Scan(table, table.client, body_of(table.client.wait(request))).finish()) == [39]


def test_a_scan_that_was_carried_across_a_reshape_still_ends_with_its_index_or_its_connection(start_node):
    node = start_node("wide")
    table = numbered(node.native(), 100)
    scan = table.open_scan("by_id", batch_rows=5)
    with node.native() as other:
        table.open_scan("by_id", on=other, batch_rows=5)
        reshape(table.client, "single")
    table.drop_index("by_id")
    table.create_index("by_id", "padding")
    assert refusal(scan.finish) == Status.NO_SUCH_INDEX
    wait_until(lambda: open_scans(node) == 0, "the other's scan to end")


def test_reshapes_do_not_keep_an_idle_scan_from_timing_out(start_node):
    node = start_node(TransactionInactiveTimeout=300)
    table = numbered(node.native(), 100)
    scan = table.open_scan(batch_rows=1)
    wait_until(lambda: reshape(table.client, "wide") or open_scans(node) == 0, "the scan to time out")
    assert refusal(scan.fetch) == Status.SCAN_TIMEOUT


def test_the_number_of_a_closed_scan_names_no_other(node):
    table = numbered(node.native(), 10)
    lasting, closed = table.open_scan("by_id", batch_rows=1), []
    for _ in range(20):
        scan = table.open_scan(batch_rows=1)
        assert {refusal(old.fetch) for old in closed} <= {Status.SCAN_TIMEOUT}
        scan.close()
        closed.append(scan)
    assert ids(lasting.finish()) == list(range(10))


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
