"""baton table, baton scan, and get, put and del with --table."""

import csv
import io
import json
import re
import shlex

import pytest

from harness import BATON, ROOT, run
from tables import Table, list_tables

USERS = "users id:int64:key name:text age:int32:null --index by_age=age,name"


@pytest.fixture(scope="module")
def shared_node(start_module_node):
    return start_module_node("wide")


@pytest.fixture
def baton(shared_node):
    """It splits its first argument as a shell would."""
    yield lambda line, *words, **options: shared_node.baton(*shlex.split(line), *words, **options)
    with shared_node.native() as client:
        for name in list_tables(client):
            Table(client, name, "").drop()


@pytest.fixture
def users(baton):
    baton(f"table create {USERS}")
    for row in ("1 Ada 36", "-2,Bob,7", "id=3 name=Cy", "4 Di 36"):
        baton(f"put --table users {row}")


@pytest.mark.parametrize("page", ["tables.md", "queries.md"])
def test_the_manuals_sessions_print_what_it_says(node, page):
    sessions = "".join(re.findall(r"```console\n(.*?)```", (ROOT / "docs/reference" / page).read_text(), re.DOTALL))
    steps = re.findall(r"^\$ baton (.*)\n((?:[^$].*\n)*)", sessions, re.MULTILINE)
    assert len(steps) == sessions.count("$ ") > 0
    for line, output in steps:
        assert node.baton(*shlex.split(line)).stdout == output, line


def test_list_shows_definitions_and_follows_indexes(baton):
    assert "no tables" in baton("table list").stderr
    baton("table create events user:uint64:partition at:timestamp:key kind:text:1K:null --temporary")
    baton("table create-index EVENTS by_kind=kind,AT")
    [events] = json.loads(baton("table list --json").stdout)["tables"]
    assert (events["temporary"], events["indexes"]) == (True, [{"name": "by_kind", "columns": ["kind", "at"]}])
    assert events["columns"][::2] == [
        {"name": "user", "type": "uint64", "size": 0, "nullable": False, "key": True, "partition": True},
        {"name": "kind", "type": "text", "size": 1024, "nullable": True, "key": False, "partition": False},
    ]
    assert json.loads(baton("table drop-index events by_kind --json").stdout)["indexes"] == []
    baton("table drop events")
    assert json.loads(baton("table list --json").stdout) == {"tables": []}


def test_a_missing_row_is_a_negative_answer(baton, users):
    assert json.loads(baton("del --table users 1 --json").stdout) == {"deleted": True}
    assert json.loads(baton("del --table users 1 --json", status=1).stdout) == {"deleted": False}
    assert json.loads(baton("get --table users 1 --json", status=1).stdout) == {"found": False}
    assert baton("get --table users 1", status=1).stdout == ""
    baton("put --table users --update 1 age=2", status=1)


def test_scans_heed_bounds_direction_filters_and_limits(baton, users):
    for flags, ids in [
        ("", [3, -2, 1, 4]),
        ("--descending --limit 3", [4, 1, -2]),
        ("--from 7 --before 36", [-2]),
        ("--after NULL --to 36,Ada", [-2, 1]),
        ("--equal 36", [1, 4]),
        ("--after 36", []),
        ("--where 'age<36'", [-2]),
        ("--where 'age != 7' --where name>=B", [4]),
        ("--where age=NULL", [3]),
        ("--where age!=NULL --where 'id <= -2'", [-2]),
    ]:
        rows = json.loads(baton(f"scan users --index by_age --columns id --json {flags}").stdout)["rows"]
        assert rows == [{"id": each} for each in ids], flags
    assert baton("scan users --count --where age=36").stdout == "2\n"
    assert json.loads(baton("scan users --count --json").stdout) == {"count": 4}


def test_values_are_printed_as_they_can_be_written(baton):
    for i, (type_name, written, printed) in enumerate(
        [
            ("uint64", "18446744073709551615", 2**64 - 1),
            ("int64", "-9223372036854775808", -(2**63)),
            ("float32", "0.1", 0.1),
            ("float64", "0.30000000000000004", 0.30000000000000004),
            ("float64", "-inf", "-inf"),
            ("float32", "nan", "nan"),
            ("timestamp", "2026-01-31T08:30:00.25+01:00", "2026-01-31T07:30:00.250000Z"),
            ("timestamp", "-1", "1969-12-31T23:59:59.999999Z"),
            ("timestamp", "2024-02-29", "2024-02-29T00:00:00Z"),
            ("timestamp", "1769848200us", "1970-01-01T00:29:29.848200Z"),
            ("timestamp", "1769848200000000", "2026-01-31T08:30:00Z"),
            ("timestamp", "0031-01-26 08:30:00.250000000", "0031-01-26T08:30:00.250000Z"),
            ("bytes", "0X00FF", "0x00ff"),
            ("text", '"a" and "b"', '"a" and "b"'),
            ("text", '"say ""hi"""', 'say "hi"'),
            ("binary:2", "0x00Ff", "0x00ff"),
            ("bytes", "hi", "0x6869"),
            ("text", "a=b, żółw", "a=b, żółw"),
        ]
    ):
        baton(f"table create t{i} id:int8:key v:{type_name}")
        baton(f"put --table t{i} 1", f"v={written}")
        assert json.loads(baton(f"scan t{i} --json --where", f"v={printed}").stdout) == {
            "rows": [{"id": 1, "v": printed}]
        }


def test_a_value_that_could_be_misread_is_refused_with_how_to_write_it(baton):
    baton("table create t id:int8:key at:timestamp:null x:float32:null kind:text:4:null code:binary:2:null")
    times = ["31-01-26", "26-01-31", "20260131", "1769848200", "1769848200000", "2024", "-2024", "9" * 19]
    times += ["2026-01-31T08:30.5", "2026-01-31T08:30:61", "2026-01-31T08:30+9900"]
    for value, hint in [
        *((f"at={time}", "write it as 2026-01-31") for time in times),
        ("at=2026-01-31T08:30:00.123456789", "at most six decimals"),
        ("x=1e-60", "within its range"),
    ]:
        assert hint in baton("put --table t 1", value, status=2).stderr, value
        assert hint in baton("scan t --where", value.replace("=", ">="), status=2).stderr, value
    assert baton("scan t --count").stdout == "0\n"

    baton("put --table t 1")
    for value, cause in [
        ("kind=login", "column kind (text:4): the value is too long: it has 5 bytes"),
        ("code=0x01", "column code (binary:2): the value is too short"),
        (b"kind=\xff", "column kind (text:4): the value is not valid UTF-8"),
    ]:
        for flags in "", "--update":
            assert cause in baton(f"put --table t {flags} 1", value, status=2).stderr


def test_a_comma_never_moves_part_of_a_value_into_the_next_column(baton):
    baton("table create c id:int8:key name:text city:text:null --index by_name=id,name")
    baton("table create n id:int8:key name:text price:float64:null stock:int32:null")
    baton("table create r a:int8:key b:int8:key name:text city:text")
    for line in [
        "c 1 'Smith, John'",
        "c 1 Smith,John",
        "c id=1 Smith,John",
        "c '1,Smith, John'",
        "n 1 'Main Street, 12'",
        "n 1 tea 2,5",
        "n 1 1,000",
        "r --update 1 2 Smith,John",
    ]:
        assert "comma" in baton(f"put --table {line}", status=2).stderr, line
    assert "comma" in baton("scan c --index by_name --from '1, Ada'", status=2).stderr

    for line, row in [
        ("c 1,Alan,Oslo", [1, "Alan", "Oslo"]),
        ("""c 1 '"Smith, John"'""", [1, "Smith, John", None]),
        ("""c '1,"Smith, ""J"",",Oslo'""", [1, 'Smith, "J",', "Oslo"]),
        ("c 1 'name=Smith, John'", [1, "Smith, John", None]),
        ("n 1 Ada,36", [1, "Ada", 36, None]),
        ("n '1,tea, 2, 5'", [1, "tea", 2, 5]),
        ("r 1,2 Ada,Oslo", [1, 2, "Ada", "Oslo"]),
    ]:
        baton(f"put --table {line}")
        assert [list(each.values()) for each in json.loads(baton(f"scan {line[0]} --json").stdout)["rows"]] == [row]


def test_sqls_names_for_types_work(baton):
    types = {"int": "int32", "BIGINT": "int64", "double": "float64", "varchar(20)": "text", "datetime": "timestamp"}
    words = [f"c{i}:{name}" for i, name in enumerate(types)]
    columns = json.loads(baton("table create t id:smallint:key --json", *words).stdout)["columns"]
    assert [column["type"] for column in columns] == ["int16", *types.values()]
    assert [column["size"] for column in columns] == [0, 0, 0, 0, 20, 0]


def test_text_stays_text_in_every_format(baton, shared_node):
    texts = ["=1+1", "@x", 'say "hi", twice', "two\nlines", "\x1b[2J\x07", "nul\0inside", "NULL", "", None]
    with shared_node.native() as client:
        table = Table(client, "notes", "id:int8:key note:text:null").create(by_id=["id"])
        table.fill((i, None if text is None else text.encode()) for i, text in enumerate(texts))
    scan = "scan notes --index by_id"
    assert [row["note"] for row in json.loads(baton(f"{scan} --json").stdout)["rows"]] == texts

    printed = baton(f"{scan} --csv").stdout
    assert [row["note"] for row in csv.DictReader(io.StringIO(printed.replace("\0", "?")))] == [
        *["'=1+1", "'@x", *texts[2:5], "nul?inside", "NULL", "", ""]
    ]
    assert printed.endswith('7,""\n8,\n')

    lines = baton(scan).stdout.splitlines()
    assert len(lines) == 1 + len(texts)
    assert all(line.isprintable() for line in lines)


def test_a_long_scan_prints_every_row_and_stops_when_its_reader_does(baton, shared_node):
    with shared_node.native() as client:
        table = Table(client, "long", "id:int32:key note:text").create(by_id=["id"])
        table.fill((i, b"x" * 500) for i in range(3000))
    lines = baton("scan long --index by_id").stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [[str(i), "x" * 500] for i in range(3000)]
    piped = run("sh", "-c", f"{BATON} scan long --csv --port {shared_node.port} | head -n 1")
    assert (piped.stdout, piped.stderr) == ("id,note\n", "")


def test_a_wrong_call_names_its_cause_and_changes_nothing(baton, users):
    before = baton("scan users --index by_age").stdout
    for line, cause in [
        ("table crate t id:int8:key", "create"),
        ("table create t id", "has no type"),
        ("table create t id:int65:key", "int64"),
        ("table create t id:int8", "needs a primary key"),
        ("table create t id:int8:key b:text:0", "from 1 to 64M"),
        ("table create t id:int8:key b:text:8:16", "two sizes"),
        ("scan users --columns --json", "--columns needs a value"),
        ("table create t id:int8:key --index i=di", 'no column "di"'),
        ("table create 'a b' id:int8:key", "letters, digits and underscores"),
        ("table create-index users by_name", "has no columns"),
        ("put --table users 5", "column name needs a value"),
        ("put --table users 5 Eve 1 2", "no column is left"),
        ("put --table users 5 Eve 2147483648", "column age (int32): the value is out of range"),
        ("put --table users 5 Eve 1.5", "column age is of type int32"),
        ("put --table users 5 NULL", "column name (text): NULL"),
        ("put --table users 5 Eve id=6", "given twice"),
        ("put --table users 5 nmae=Eve", "did you mean name?"),
        ("get --table users name=Ada", "not in the primary key"),
        ("get --table users 1 --csv --json", "not both"),
        ("get greeting --csv", "needs a --table"),
        ("scan users --from 1", "need an --index"),
        ("scan users --index by_aeg", "did you mean by_age?"),
        ("scan users --index by_age --from 1 --after 1", "at most one low bound"),
        ("scan users --index by_age --from 1,a,2", "no column is left"),
        ("scan users --where age", "expected one of = != <"),
        ("scan users --partition 1", "has no partition key"),
    ]:
        result = baton(line, status=2)
        assert (result.stdout, cause in result.stderr) == ("", True), (line, result.stderr)
    for line, cause in [
        (f"table create {USERS}", "a table named users exists"),
        ("table create-index users by_age=id", "an index named by_age exists"),
        ("table drop-index users other", 'table users has no index "other"'),
        ("table drop other", "no such table"),
        ("scan other", "no such table"),
        ("scan kv", "kv has no columns"),
    ]:
        result = baton(line, status=None)
        assert (result.returncode != 0, cause in result.stderr) == (True, True), (line, result.stderr)
    assert baton("scan users --index by_age").stdout == before
