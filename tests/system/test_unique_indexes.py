"""Unique indexes. The simulation has them under crashes and every order of the threads."""

import copy
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from native import NativeClient, Status
from tables import IGNORE_ERROR, INDEX_CREATE, Op, Table, Unique, attempt, list_tables, program, refusal

INSERT, DELETE = NativeClient.INSERT, NativeClient.DELETE
NUMBERS = itertools.count()


def subscribers(client, **options):
    return Table(client, f"subscribers_{next(NUMBERS)}", "id:int32:key phone:text:null mail:int64:null").create(
        **options
    )


@pytest.fixture
def table(shared_node):
    with shared_node.native() as client:
        yield subscribers(client, by_phone=Unique(["phone"]), by_mail=Unique(["mail"])).fill(
            [(1, b"a", 10), (2, b"b", 20)]
        )


def test_a_duplicate_gets_893_with_the_index_and_changes_nothing(node_in_each_layout):
    table = subscribers(node_in_each_layout.native(), by_phone=Unique(["phone"]), by_mail=Unique(["mail"]))
    table.fill([(1, b"a", 10), (2, b"b", 20)])
    [reply] = table.client.pipeline([table.row_request((3, b"c", 10))])
    assert (reply.status, reply.body) == (893, b"another row has these values in the unique index by_mail")
    assert refusal(table.update, 2, phone=b"a") == Status.DUPLICATE
    assert refusal(table.run, [2], program(Op.constant(0, 10), Op.write(2, 0))) == Status.DUPLICATE
    assert sorted(table.scan()) == [(1, b"a", 10), (2, b"b", 20)]
    assert [table.find("by_phone", phone) for phone in (b"a", b"b", b"c")] == [(1, b"a", 10), (2, b"b", 20), None]
    table.write((3, b"c", 30))


def test_entries_follow_every_kind_of_write(table):
    table.update(1, phone=b"x")
    assert table.run([2], program(Op.constant(0, 21), Op.write(2, 0), Op.output(0))) == (21,)
    table.write((3, b"a", 20), INSERT)
    table.delete(1)
    table.write((4, b"x", 10))
    assert [table.find("by_mail", mail) for mail in (10, 20, 21)] == [(4, b"x", 10), (3, b"a", 20), (2, b"b", 21)]


def test_null_is_no_duplicate_and_several_columns_count_together(shared_node):
    table = Table(shared_node.native(), "pairs", "home:int8:partition id:text:key a:int8:null b:text:null")
    table.create(both=Unique(["b", "a"])).fill(
        [(0, b"1", 1, None), (0, b"2", 1, None), (1, b"3", 1, b""), (2, b"4", 2, b"")]
    )
    assert refusal(table.write, (3, b"5", 2, b"")) == Status.DUPLICATE
    assert table.find("both", b"", 1) == (1, b"3", 1, b"")


def test_values_too_long_for_an_entry_are_refused(table):
    assert refusal(table.write, (3, bytes(64 << 10), None)) == Status.TOO_LARGE
    assert refusal(table.read, 3) == Status.NO_SUCH_ROW


def test_a_transaction_swaps_values_and_sees_its_own_entries(table):
    transaction = table.client.begin()
    requests = [table.row_request(row) for row in [(1, None, 10), (2, b"a", 20), (1, b"b", 10)]]
    requests.append(table.lookup_request("by_phone", b"a"))
    replies = table.client.pipeline([transaction.request(*request[:3], **request[3]) for request in requests])
    assert table.found(replies[-1]) == (2, b"a", 20)
    assert table.find("by_phone", b"a") == (1, b"a", 10)
    assert transaction.commit() == Status.OK
    assert table.find("by_phone", b"a") == (2, b"a", 20)


@pytest.mark.parametrize(("end", "status"), [("commit", Status.DUPLICATE), ("rollback", Status.OK)])
def test_a_write_waits_for_the_transaction_that_has_its_value(table, end, status):
    transaction = table.client.begin()
    table.write((3, b"c", None), on=transaction)
    [waiting] = table.client.send_all([table.row_request((4, b"c", None))])
    assert not table.client.is_answered(waiting)
    getattr(transaction, end)()
    assert table.client.wait(waiting).status == status


@pytest.mark.parametrize(("phone", "row"), [(b"a", (1, b"other", None)), (b"absent", (3, b"absent", None))])
def test_a_locked_lookup_keeps_the_row_or_its_absence(table, phone, row):
    transaction = table.client.begin()
    table.find("by_phone", phone, on=transaction, lock=NativeClient.SHARED)
    [waiting] = table.client.send_all([table.row_request(row)])
    assert not table.client.is_answered(waiting)
    transaction.commit()
    assert table.client.wait(waiting).status == Status.OK


def test_a_duplicate_ends_its_transaction_unless_errors_are_ignored(table):
    transaction = table.client.begin()
    table.write((3, b"c", 30), on=transaction)
    assert attempt(transaction, table.row_request((3, b"d", 10)), IGNORE_ERROR) == Status.DUPLICATE
    assert attempt(transaction, table.row_request((4, b"e", 20)), IGNORE_ERROR) == Status.DUPLICATE
    assert transaction.commit() == Status.OK
    assert [table.find("by_phone", phone) for phone in (b"c", b"d", b"e")] == [(3, b"c", 30), None, None]
    table.fill([(4, b"d", None), (5, b"e", None)])

    transaction = table.client.begin()
    table.write((6, b"f", None), on=transaction)
    assert refusal(table.write, (7, b"a", None), on=transaction) == Status.DUPLICATE
    assert transaction.commit() == Status.DUPLICATE
    assert table.find("by_phone", b"f") is None


def test_a_lookup_needs_a_unique_index_of_that_table(table):
    other = subscribers(table.client, ordered=["phone"])
    other.indexes["foreign"] = table.indexes["by_phone"]
    assert [refusal(other.find, index, b"a") for index in ("ordered", "foreign")] == [Status.TABLE_CHANGED] * 2
    assert refusal(table.scan, "by_phone") == Status.NO_SUCH_INDEX


def test_entries_are_no_table_and_no_rows(start_node):
    table = subscribers(start_node().native(), by_mail=Unique(["mail"])).fill([(1, None, 10)])
    assert list_tables(table.client) == {table.name: ["by_mail"]}
    stats = table.client.stats()
    assert stats["rows"] == 1
    entries = Table(table.client, "", "mail:int64:key row:bytes")
    entries.id = table.indexes["by_mail"][0]
    calls = [(entries.read, 10), (entries.delete, 10), (entries.write, (11, b"")), (entries.scan,)]
    assert [refusal(*call) for call in calls] == [Status.TABLE_CHANGED] * 4


def test_a_build_fails_on_a_duplicate_and_leaves_nothing(shared_node):
    table = subscribers(shared_node.native()).fill([(i, b"%d" % (i % 2999), i) for i in range(3000)])
    assert refusal(table.create_unique, "by_phone", "phone") == Status.DUPLICATE
    assert list_tables(table.client)[table.name] == []
    table.write((3000, b"1", None))
    table.delete(3000)
    table.delete(2999)
    table.create_unique("by_phone", "phone")
    assert table.find("by_phone", b"0") == (0, b"0", 0)
    table.drop_index("by_phone")
    table.write((3000, b"1", None))


@pytest.mark.parametrize(("mail", "status"), [(20, Status.OK), (10, Status.DUPLICATE)])
def test_a_build_waits_for_a_row_that_was_written_before_it(shared_node, mail, status):
    table = subscribers(shared_node.native()).fill([(1, None, 10)])
    transaction = table.client.begin()
    table.write((2, None, mail), on=transaction)
    build = table.client.send(INDEX_CREATE, value=table.index_bytes("by_mail", Unique(["mail"])), table=table.id)
    assert not table.client.is_answered(build)
    assert transaction.commit() == Status.OK
    assert table.client.wait(build).status == status
    assert status != Status.OK or table.open().find("by_mail", 20) == (2, None, 20)


def test_a_node_takes_255_unique_indexes(node):
    client, sixteen = node.native(), {f"i{i}": Unique(["mail"]) for i in range(16)}
    for _ in range(15):
        subscribers(client, **sixteen)
    assert refusal(subscribers, client, **sixteen) == Status.TOO_MANY_TABLES
    del sixteen["i0"]
    table = subscribers(client, **sixteen).fill([(1, None, 1)])
    assert refusal(table.create_unique, "one_more", "phone") == Status.TOO_MANY_TABLES


def assert_exact(table, values):
    """By lookups, and by which values a new row may have."""
    rows = {row[2]: row for row in table.scan() if row[2] is not None}
    assert len(rows) == sum(row[2] is not None for row in table.scan())
    replies = table.client.pipeline(table.lookup_request("by_mail", value) for value in values)
    assert [table.found(reply) for reply in replies] == [rows.get(value) for value in values]
    replies = table.client.pipeline(table.row_request((-1 - value, None, value)) for value in values)
    assert [reply.status for reply in replies] == [Status.DUPLICATE if value in rows else Status.OK for value in values]


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_it_stays_exact_under_writers_a_build_a_reshape_and_a_kill(start_node, layout):
    node = start_node(layout, Durability="commit")
    table = subscribers(node.native()).fill((i, None, i) for i in range(4000))
    contested, is_built = range(4000, 4300), threading.Event()

    def write_until_killed(seed):
        own, chance, statuses = copy.copy(table), random.Random(seed), set()
        own.client = node.native()
        try:
            while True:
                # Until then, each row keeps to values of its own, so the build must succeed.
                ids = chance.sample(range(4000), 50)
                mails = [chance.choice(contested if is_built.is_set() else [i, i + 5000, None]) for i in ids]
                requests = [own.row_request((i, None, mail)) for i, mail in zip(ids, mails, strict=True)]
                statuses |= {reply.status for reply in own.client.pipeline([*requests, own.request(DELETE, ids[:1])])}
        except (AssertionError, OSError):
            return statuses

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write_until_killed, seed) for seed in range(3)]
        try:
            table.create_unique("by_mail", "mail")
            is_built.set()
            for shape in "three-stage", layout:
                assert table.client.reshape(shape).status in (Status.OK, Status.BUSY)
                table.client.call(NativeClient.CHECKPOINT)
        finally:
            node.kill()
        assert set().union(*(writer.result() for writer in writers)) <= {
            Status.OK,
            Status.DUPLICATE,
            Status.NO_SUCH_ROW,
        }
    assert_exact(table.open(node.start().native()), range(9000))


def test_a_start_drops_an_index_that_was_not_built(start_node):
    node = start_node("wide", Durability="commit")
    table = subscribers(node.native()).fill((i, None, i) for i in range(100))
    table.write((0, None, 1), on=table.client.begin())
    table.client.send(INDEX_CREATE, value=table.index_bytes("by_mail", Unique(["mail"])), table=table.id)
    table.client.call(NativeClient.CHECKPOINT)
    node.kill()
    assert table.open(node.start().native()).indexes == {}
    table.write((100, None, 5))
    table.delete(100)
    table.create_unique("by_mail", "mail")
    assert_exact(table, range(200))


def test_a_commit_claims_redo_for_its_changes_and_not_for_its_steps(start_node):
    node = start_node(Durability="commit", RedoLogSize="1M")
    with node.native() as client:
        indexes = {f"u{i}": Unique(["n"]) for i in range(4)}
        table = Table(client, "t", "id:int8:key n:int32").create(**indexes)
        transaction = client.begin()
        for i in range(6000):
            table.write((1, i % 2), on=transaction)
        assert transaction.commit() == Status.OK
    assert sum(file.stat().st_size for file in node.data_dir.glob("redo-*")) <= 1 << 20
