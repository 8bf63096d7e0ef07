"""Columns that come and go, new names, defaults, the types with rules, and rows that expire."""

import copy
import itertools
import json
import random
import shlex
import time
from decimal import Decimal

import pytest

from harness import batond, wait_until
from native import NativeClient, Status
from tables import (
    COLUMN,
    HEADER,
    TABLE_LIST,
    Op,
    Refused,
    Table,
    Unique,
    increment,
    list_tables,
    program,
    refusal,
    where,
)

NUMBERS = itertools.count()
US_PER_DAY = 86400 * 10**6


def new_table(node, columns="id:int32:key name:text age:int32:null", **options):
    return Table(node.native(), f"people_{next(NUMBERS)}", columns).create(**options)


def test_old_rows_read_as_if_they_had_the_new_columns(node_in_each_layout):
    table = new_table(node_in_each_layout, by_age=["age"]).fill([(1, b"Ada", 36), (2, b"Alan", None)])
    table.add_column("city:text", b"Oslo")
    table.add_column("visits:int64", 0)
    table.write((3, b"Grace", 85, b"Rome", 7))
    table.drop_column("name")
    assert table.run([1], increment(table.number("visits"))) == (1,)
    table.add_column("name:text:null")
    rows = [(2, None, b"Oslo", 0, None), (1, 36, b"Oslo", 1, None), (3, 85, b"Rome", 7, None)]
    assert [table.read(row[0]) for row in rows] == table.scan("by_age") == rows
    assert table.read_columns([2], ["city", "name"]) == (b"Oslo", None)
    assert sorted(table.scan(where=where(2, Op.EQUAL, b"Oslo"), columns=["id"])) == [(1,), (2,)]
    table.create_index("by_city", "city", "visits")
    assert table.scan("by_city") == rows


@pytest.mark.parametrize("change", [("add_column", "x:int8:null"), ("drop_column", "name"), ("rename", "renamed")])
def test_a_client_with_the_old_schema_gets_241(shared_node, change):
    old = new_table(shared_node, by_age=Unique(["age"])).fill((i, b"", i) for i in range(50))
    scan, new = old.open_scan(batch_rows=1), copy.copy(old)
    getattr(new, change[0])(*change[1:])
    calls = [(old.read, 1), (old.read, 99), (old.read_columns, [1], ["id"]), (old.write, (1, b"", 1)), (old.delete, 1)]
    calls += [(old.write, (1, b"", 1), NativeClient.INSERT), (old.run, [1], program()), (old.find, "by_age", 1)]
    calls += [(old.scan,), (scan.finish,), (old.add_column, "y:int8:null"), (lambda: old.update(1, age=0),)]
    assert {refusal(*call) for call in calls} == {Status.TABLE_CHANGED}
    assert new.find("by_age", 1)[0] == 1
    new.drop()


def test_a_transaction_keeps_its_rows_and_locks_through_a_change(shared_node):
    table = new_table(shared_node)
    transaction = table.client.begin()
    for i in range(8):
        table.write((i, b"old", i), on=transaction)
    table.add_column("x:int8", 5)
    [waiting] = table.client.send_all([table.request(NativeClient.DELETE, [0])])
    assert not table.client.is_answered(waiting)
    assert table.read(1, on=transaction) == (1, b"old", 1, 5)
    assert transaction.commit() == table.client.wait(waiting).status == Status.OK
    assert sorted(table.scan()) == [(i, b"old", i, 5) for i in range(1, 8)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("add_column", "x:int8"), "give it a default, or let it be NULL"),
        (("add_column", "x:int8", 300), "the default of column x does not fit it"),
        (("add_column", "x:int8:key", 1), "the primary key can't be changed"),
        (("add_column", "NAME:int8:null"), "two columns are named"),
        (("add_column", "x:text", bytes(17000)), "take at most 16384 bytes"),
        (("drop_column", "id"), "in the primary key"),
        (("drop_column", "name"), "in index by_name; drop that first"),
        (("drop_column", "seen"), "the rows expire by column seen"),
        (("rename", "KV"), "exists"),
        (("rename", "a b"), "letters, digits and underscores"),
        (("rename", "x" * 64), "1 to 63"),
        (("create_unique", "by_weight", "weight"), "can't be a float"),
    ],
)
def test_a_change_that_cannot_be_is_explained(shared_node, change, cause):
    columns = "id:int32:key weight:float32 name:text seen:timestamp"
    table = new_table(shared_node, columns, by_name=["name"], ttl=("seen", 1))
    with pytest.raises(Refused, match=cause):
        getattr(table, change[0])(*change[1:])
    assert table.scan() == []


def test_tables_swap_their_names(node):
    first, second = (Table(node.native(), name, "id:int8:key").create().fill([(i,)]) for i, name in enumerate("ab"))
    assert refusal(first.rename, "B") == Status.TABLE_EXISTS
    first.rename("c")
    second.rename("a")
    first.rename("b")
    assert Table(node.native(), "a", "id:int8:key").open().scan() == [(1,)]
    assert list(list_tables(first.client)) == ["a", "b"]


def test_the_changes_of_a_table_have_a_limit(node):
    table = new_table(node, "id:int32:key").fill([(0,)])
    for i in range(500):
        table.add_column("x:int32", i)
        assert table.read(0) == (0, i)
        table.drop_column("x")
    with pytest.raises(Refused, match="1000 changes"):
        table.add_column("x:int32", 0)


@pytest.mark.parametrize("seed", range(2))
def test_rows_of_many_versions_outlive_checkpoints_crashes_and_a_backup(start_node, tmp_path, seed):
    chance, node = random.Random(seed), start_node("wide", Durability="commit")
    table, rows = new_table(node, "id:int32:key"), {}
    values = {"int16": lambda: chance.randrange(999), "text": lambda: b"t" * chance.randrange(9)}

    def draw(column):
        return None if column.flags and chance.random() < 0.3 else values[column.type]()

    for step in range(40):
        if len(table.columns) > chance.randrange(1, 9):
            number = chance.randrange(1, len(table.columns))
            table.drop_column(table.columns[number].name)
            rows = {key: row[:number] + row[number + 1 :] for key, row in rows.items()}
        else:
            kind, nullable = chance.choice(list(values)), chance.choice(["", ":null"])
            default = None if nullable and chance.random() < 0.5 else values[kind]()
            table.add_column(f"c{step}:{kind}{nullable}", default)
            rows = {key: (*row, default) for key, row in rows.items()}
        written = {key: (key, *map(draw, table.columns[1:])) for key in chance.sample(range(300), 10)}
        table.fill(written.values())
        rows |= written
        if step % 9 == 0:
            table.client.send(NativeClient.CHECKPOINT)
        if step % 13 == 12:
            node.kill()
            table.open(node.start().native())
        assert sorted(table.scan(), key=lambda row: row[0]) == [rows[key] for key in sorted(rows)]

    node.baton("backup", tmp_path / "backup")
    node.stop()
    node.data_dir.rename(tmp_path / "old")
    batond("--data-dir", node.data_dir, "--restore", tmp_path / "backup")
    table.open(node.start().native())
    assert [table.read(key) for key in rows] == list(rows.values())


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("bool", 1, 2), ("date", -US_PER_DAY, 1), ("date", 0, 2932897 * US_PER_DAY), ("decimal:4:2", -9999, 10000)],
)
@pytest.mark.parametrize("columns", ["id:int8:key x:{}", "id:int8:key x:{}:key"])
def test_a_value_outside_its_type_is_refused(shared_node, columns, column, good, bad):
    table = new_table(shared_node, columns.format(column)).fill([(1, good)])
    assert refusal(table.write, (2, bad)) == Status.OUT_OF_RANGE
    assert table.scan() == [(1, good)]


@pytest.mark.parametrize(
    ("sign", "operand", "result"),
    [
        ("+", Decimal("0.1"), "20.05"),
        ("-", 20, "-0.05"),
        ("*", Decimal("2.0"), "39.90"),
        ("/", 4, "4.98"),
        ("/", Decimal("0.5"), "39.90"),
        ("%", 3, "1.95"),
        ("*", Decimal("1.1"), Status.OUT_OF_RANGE),
        ("*", 1000, Status.OUT_OF_RANGE),
        ("*", 2**64 - 1, Status.OUT_OF_RANGE),
        ("/", Decimal("0.00"), Status.DIVISION_BY_ZERO),
        ("+", 0.5, Status.TYPE_MISMATCH),
    ],
)
def test_decimals_compute_exactly_or_not_at_all(shared_node, sign, operand, result):
    table = new_table(shared_node, "id:int8:key price:decimal:6:2").fill([(1, 1995)])
    code = program(Op.read(0, 1), Op.constant(1, operand), Op.compute(0, 0, sign, 1), Op.write(1, 0))
    status = refusal(table.run, [1], code)
    assert (status or str(table.read_columns([1], ["price"])[0])) == result


def test_decimals_are_ordered_among_all_numbers(shared_node):
    table = new_table(shared_node, "id:int8:key price:decimal:6:2", by_price=["price"])
    table.fill(enumerate([-150, -1, 0, 10, 100, 101]))
    for bound, first in (
        (1, 4),
        (Decimal("0.101"), 4),
        (0.1, 3),
        (Decimal("-1.5"), 0),
        (-0.5, 1),
        (2**62, 6),
        (2**63, 6),
    ):
        assert [row[0] for row in table.scan("by_price", low=[bound])] == list(range(first, 6))


def test_a_client_of_the_first_release_lists_what_it_can_read(node):
    client = node.native()
    Table(client, "a", "id:int8:key ok:bool day:date").create(defaults={"ok": 1}, ttl=("day", 1))
    Table(client, "b", "id:int8:key price:decimal:6:2").create()
    listing = client.call(TABLE_LIST).body
    assert [column[2] for column in COLUMN.iter_unpack(listing[HEADER.size :])] == [1, 5, 11]
    assert b"needs a newer libbaton" in client.call(TABLE_LIST, b"b").body


def sessions(node):
    columns = "id:int32:key token:int32 seen:timestamp:null"
    return new_table(node, columns, ttl=("seen", 3600), by_token=Unique(["token"]), by_id=["id"])


def expiring_in(seconds):
    return int((time.time() - 3600 + seconds) * 10**6)


def test_an_expired_row_is_absent_to_every_operation(node_in_each_layout):
    table = sessions(node_in_each_layout)
    live = [(1, 1, expiring_in(1000)), (2, 2, None), (3, 3, 2**63 - 1)]
    table.fill([*live, (4, 4, expiring_in(-1)), (5, 5, -(2**63)), (6, 6, expiring_in(1000))])
    table.update(6, seen=0)
    assert table.scan("by_id") == sorted(table.scan()) == live
    assert [table.find("by_token", token) for token in range(1, 7)] == [*live, None, None, None]
    assert {refusal(table.read, 4), refusal(table.delete, 5), refusal(table.update, 6, seen=None)} == {
        Status.NO_SUCH_ROW
    }
    table.write((4, 5, None), NativeClient.INSERT)


def test_a_later_time_keeps_the_row_and_its_entry(shared_node):
    table = sessions(shared_node)
    transaction = table.client.begin()
    table.write((1, 1, expiring_in(1000)), on=transaction)
    table.write((2, 2, expiring_in(1000)), on=transaction)
    table.update(1, seen=None, on=transaction)
    table.update(2, seen=expiring_in(0.05), on=transaction)
    transaction.commit()
    wait_until(lambda: table.find("by_token", 2) is None)
    assert table.scan() == [table.find("by_token", 1)] == [(1, 1, None)]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_expired_rows_give_their_memory_back_unread_and_after_a_restart(start_node, layout):
    node = start_node(layout, Durability="commit")
    table = sessions(node).fill([(0, 0, expiring_in(1000))])
    empty_bytes = node.stats()["memory_used"]
    for restarts in False, True:
        table.fill((i, i, expiring_in(0.3)) for i in range(1, 5000))
        if restarts:
            node.kill()
            table.open(node.start().native())
        wait_until(lambda: (stats := node.stats())["rows"] == 1 and stats["memory_used"] < empty_bytes + 100_000)
    assert table.scan("by_id", columns=["id"]) == [(0,)]


@pytest.fixture
def baton(node):
    return lambda line, **options: node.baton(*shlex.split(line), **options)


def test_the_command_writes_and_prints_the_types_and_fills_in_defaults(baton):
    columns = "id:int8:key ok:boolean:default=yes 'price:numeric(6, 2):default=5' day:date:null"
    baton(f"table create t {columns} at:timestamp:default=2026-01-31T08:30:00Z --unique u=price,ok --ttl day:60")
    baton("put --table t 1")
    baton("put --table t 2 F -0.5 9999-12-31")
    rest = '"at": "2026-01-31T08:30:00Z"}}\n'
    assert baton("get --table t 1 --json").stdout.endswith(f'"ok": true, "price": 5.00, "day": null, {rest}')
    row = f'{{"id": 2, "ok": false, "price": -0.50, "day": "9999-12-31", {rest}'
    assert baton("get --table t --index u ok=0 price=-0.500 --json").stdout.endswith(row)
    assert "unique index u (error 893)" in baton("put --table t 3", status=1).stderr
    baton("get --table t --index u 7 true", status=1)

    [table] = json.loads(baton("table list --json").stdout)["tables"]
    assert (table["ttl"], table["indexes"][0]["unique"]) == ({"column": "day", "seconds": 60}, True)
    assert [table["columns"][2][fact] for fact in ("type", "size", "scale", "default")] == ["decimal", 6, 2, "5.00"]
    assert "price  decimal(6,2):default=5.00\n" in baton("table list").stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("put --table t 1 price=1.234", "too many digits before or after the point"),
        ("put --table t 1 price=1e3", "such as -19.95"),
        ("put --table t 1 day=2026-01-31T08:30", "a date has no time of day"),
        ("put --table t 1 day=2026-02-30", "write it as 2026-01-31"),
        ("put --table t 1 ok=2", "write true or false"),
        ("get --table t --index by_day 2026-01-31", "is not unique"),
        ("get --table t --index by_price", "it is in the index"),
        ("get --table t --index by_price id=1", "is not in the index"),
        ("scan t --index by_price", "has no order"),
        ("table add-column t x:decimal", "decimal(10,2)"),
        ("table add-column t 'x:decimal(19,2)'", "at most 18"),
        ("table add-column t x:text:default=a:null", "put :null before :default="),
        ("table add-column t x:int8:default=many", "column x is of type int8"),
        ("table drop-column t prize", "did you mean price?"),
        ("table drop t --unique a=b", "--unique goes only with"),
        ("table create u id:int8:key --ttl id:60", "by a timestamp or a date"),
        ("table create u id:int8:key --ttl id", "seen:3600"),
    ],
)
def test_the_command_explains_a_wrong_call(baton, line, cause):
    baton("table create t id:int8:key ok:bool:null 'price:decimal(6,2):null' day:date:null --index by_day=day")
    baton("table create-index t --unique by_price=price")
    assert cause in baton(line, status=2).stderr
