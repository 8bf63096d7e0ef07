"""baton import and baton export."""

import itertools
import json
import os
import random
import re
import shlex
import struct
from decimal import Decimal

import pytest

from harness import BATON, ROOT, SANITIZED, run

PEOPLE = "id:int64:key full_name:text 'price:decimal(8,3):null' born:date:null"
CLEAN = 'id,full_name,price,born\n1,Åsa,1234.5,2026-01-31\n2,"two\nlines",0.125,\n3,"say ""hi""",,1999-12-25\n'
ROWS = [
    {"id": 1, "full_name": "Åsa", "price": Decimal("1234.5"), "born": "2026-01-31"},
    {"id": 2, "full_name": "two\nlines", "price": Decimal("0.125"), "born": None},
    {"id": 3, "full_name": 'say "hi"', "price": None, "born": "1999-12-25"},
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
NUMBERS = itertools.count()


def with_line_ends(text, end):
    return text.replace("\n", end).replace(f"two{end}", "two\n")


SPELLINGS = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "crlf": with_line_ends(CLEAN, "\r\n"),
    "cr": with_line_ends(CLEAN, "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "excel unicode text": with_line_ends(SEMICOLONS.replace(";", "\t"), "\r\n").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n3", '\n\n,,,\n  \n"","","",""\n3') + ",,,\n\n",
    "title": 'People; all of them, "2026"\n\n' + CLEAN,
    "title that is a column": "ID\n" + SEMICOLONS,
    "headings": CLEAN.replace("id,full_name,price", " ID ,Full Name,PRICE"),
    "empty columns": with_line_ends(CLEAN, ",,\n"),
    "padded": CLEAN.replace(",", " , "),
    "blanks around numbers": CLEAN.replace("1234.5", " 1234.5\u00a0"),
    "all in quotes": '"id","full_name","price","born"\n"1","Åsa","1234.5","2026-01-31"\n'
    '"2","two\nlines","0.125",""\n"3","say ""hi""","","1999-12-25"\n',
    "exponents": CLEAN.replace("1234.5", "1.2345E+03").replace("0.125", "1.25e-1"),
    "thousands with no-break spaces": SEMICOLONS.replace("1234,5", "1\u00a0234,5"),
    "thousands": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands in quotes": CLEAN.replace("1234.5", '"1,234.50"'),
    "clear dates": CLEAN.replace("2026-01-31", "31 Jan 2026").replace("1999-12-25", "25.12.1999"),
    "order": 'born,price,full_name,id\n2026-01-31,1234.5,Åsa,1\n,0.125,"two\nlines",2\n1999-12-25,,"say ""hi""",3\n',
    "json": '\ufeff{"id":1,"Full name":"\\u00c5sa","price":1234.5,"born":"2026-01-31"}\r\n\r\n'
    '{ "price" : 0.125, "id": 2, "full_name": "two\\nlines" }\n'
    '{"id":3,"full_name":"say \\"hi\\"","price":null,"born":"1999-12-25"}',
}


class Subject:
    """A table of its own name, which need not exist yet."""

    def __init__(self, node, definition=None):
        self.node, self.name = node, f"t{next(NUMBERS)}"
        if definition:
            node.baton("table", "create", self.name, *shlex.split(definition))

    def load(self, content, flags="", status=0, *, piped=False):
        """Gives the JSON report, with standard error under "said"."""
        data = content if isinstance(content, bytes) else content.encode()
        path = self.node.directory / "rows"
        path.write_bytes(data)
        words = ["import", self.name, "-" if piped else path, "--json", *shlex.split(flags)]
        result = self.node.baton(*words, input=data if piped else b"", text=False, status=status)
        return {**json.loads(result.stdout or "{}"), "said": result.stderr.decode()}

    def export(self, *flags):
        return self.node.baton("export", self.name, *flags, text=False).stdout

    def rows(self):
        rows = json.loads(self.node.baton("scan", self.name, "--json").stdout, parse_float=Decimal)["rows"]
        return sorted(({name.lower(): row[name] for name in row} for row in rows), key=lambda row: row["id"])

    def exists(self):
        return self.node.baton("table", "list", self.name, status=None).returncode == 0


@pytest.fixture(scope="module")
def shared_node(start_module_node):
    return start_module_node("single")


@pytest.fixture
def table(shared_node):
    return lambda definition=None: Subject(shared_node, definition)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_loads_like_a_clean_one(table, spelling):
    existing, created = table(PEOPLE), table()
    assert existing.load(SPELLINGS[spelling])["loaded"] == len(ROWS)
    assert existing.rows() == ROWS
    created.load(SPELLINGS[spelling], "--create --key id", piped=True)
    assert created.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "column", "flag", "value"),
    [
        (b"id,full_name,born\r\n\r\n1,a,01/02/2026\r\n", "born", "--dates dmy", "2026-02-01"),
        (b"id,full_name,born\n\n1,a,01/02/2026\n", "born", "--dates mdy", "2026-01-02"),
        (b"id;full_name;price\n\n1;a;1,234\n", "price", "--decimal comma", Decimal("1.234")),
        (b"id;full_name;price\n\n1;a;1.234\n", "price", "--decimal comma", 1234),
        (b'id,full_name,price\n\n1,a,"1,234"\n', "price", "--decimal point", 1234),
        (b"id,full_name\n\n1,\xc5sa\n", "full_name", "--encoding windows-1252", "Åsa"),
        (b'\n\n{"id": 1, "full_name": "\xc5sa"}\n', "full_name", "--encoding windows-1252", "Åsa"),
    ],
)
def test_a_doubt_names_the_line_the_column_and_the_flag_that_settles_it(table, content, column, flag, value):
    for subject, flags in ((table(PEOPLE), "--skip-bad-rows"), (table(), "--create --key id")):
        said = subject.load(content, flags, status=1)["said"]
        assert f"line 3, column {column}: " in said
        assert flag in said
        subject.load(content, f"{flags} {flag}")
        assert subject.rows()[0][column] == value


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("007 8", "text"),
        ("+46701234567 1", "text"),
        ("12345678901234567890 1", "text"),
        ("12E3 1", "text"),
        ("192.168.100.200 1", "text"),
        ("0.1234567890123456789012 1", "text"),
        ("9007199254740993 1e-3", "text"),
        ("1 true", "text"),
        ("9223372036854775807 -9223372036854775808", "int64"),
        ("19.95 -0.01", "decimal"),
        ("1.5e-30 0.30000000000000004", "float64"),
        ("1.5 nan -inf", "float64"),
        ("nan inf", "text"),
        ("true false", "bool"),
        ("2026-01-31 0001-01-01", "date"),
        ("2026-01-31T08:30:00.250000Z 2026-01-31T00:00:00Z", "timestamp"),
    ],
)
def test_create_never_damages_a_value(table, values, expected):
    subject = table()
    lines = [f"{number},{value}" for number, value in enumerate(values.split())]
    report = subject.load("\n".join(["id,v", *lines]), "--create --key id")
    assert report["definition"]["columns"][1]["type"] == expected
    assert sorted(subject.export("--raw").decode().replace('"', "").splitlines()[1:]) == lines


def test_create_makes_names_of_headings(table):
    content = "Customer no.;Phone number;Größe;2nd;zip\n1;2;3;4;5\n"
    report = table().load(content, "--create --key 'Customer no.' --text zip")
    columns = report["definition"]["columns"]
    assert [column["name"] for column in columns] == ["customer_no", "phone_number", "Grosse", "_2nd", "zip"]
    assert columns[-1]["type"] == "text"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x,a,,", 'column id: "x" is no int64'),
        (",a,,", "column id: it has no value"),
        ("4\0,a,,", "NUL"),
        ("1.23457E+11,a,,", "cut off its last digits"),
        ("4,a,n/a,", "--null"),
        ("4,a,0.0001,", "too many digits"),
        ("4,a,,2026-02-30", "is no date"),
        ("4,a", "only 2 of the heading's 4 fields"),
        ("4,a,,,extra", "has no heading"),
        ('4,"a"b,,', "text follows the closing one"),
        ("+1,a,,", "line 2 has the same key"),
        ("4,Åsa,,", "line 2 has the same value, in the unique index by_name"),
    ],
)
def test_a_bad_row_means_that_nothing_is_loaded_unless_it_is_skipped(table, row, cause):
    subject = table(f"{PEOPLE} --unique by_name=full_name")
    content = f'{CLEAN}{row}\n9,5" disk,,\n'
    report = subject.load(content, status=1)
    assert [problem["line"] for problem in report["problems"]] == [6]
    assert cause in report["said"]
    assert subject.rows() == []
    assert subject.load(content, "--skip-bad-rows")["bad"] == 1
    assert subject.rows() == [*ROWS, {"id": 9, "full_name": '5" disk', "price": None, "born": None}]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("", "", "is empty"),
        ("id,a\n1,x\n1,y\n", "", "same key"),
        ('id,a\n1,"x\n2,y\n', "--skip-bad-rows", "line 2: a quote is never closed"),
        ("id,a,A\n1,2,3\n", "", "two headings"),
        ("a,b\n1,2\n", "", "has no heading"),
        ("id,a\n1,2\n".encode("utf-16-le"), "", "--encoding"),
        ('[{"id": 1}]', "", "JSON array"),
        ('{"id": 1}\n{"id": 2,\n', "", "line 2: this is not one whole JSON object"),
    ],
)
def test_a_refused_file_leaves_no_table(table, content, flags, cause):
    subject = table()
    assert cause in subject.load(content, f"--create --key id {flags}", status=1)["said"]
    assert not subject.exists()


def test_a_dry_run_changes_nothing(table):
    subject = table()
    assert subject.load(CLEAN, "--create --key id --dry-run")["would_load"] == len(ROWS)
    assert not subject.exists()


@pytest.mark.skipif(SANITIZED, reason="a sanitizer copies the row each time that it grows")
def test_an_endless_row_is_refused(table, shared_node):
    command = f"(printf 'id,full_name\\n1,\"'; cat /dev/zero) | {BATON} import {table(PEOPLE).name} -"
    result = run("bash", "-c", f"{command} --port {shared_node.port}", status=1)
    assert "line 2: the row is longer than 130 MiB" in result.stderr


def test_columns_may_be_missing_but_not_unknown(table):
    subject = table("id:int64:key n:int32:default=7 note:text:null")
    assert "(did you mean note?)" in subject.load("id,notes\n1,x\n", status=1)["said"]
    subject.load("id,notes\n1,x\n", "--ignore-unknown-columns")
    subject.load('id,n,note\n2,,NA\n3,4.0,"NA"\n', "--null NA")
    assert [list(row.values()) for row in subject.rows()] == [[1, 7, None], [2, 7, None], [3, 4, "NA"]]
    assert "column full_name: the heading lacks" in table(PEOPLE).load("id\n1\n", status=1)["said"]


def test_rows_that_the_table_has_are_refused_kept_or_replaced(table):
    subject = table("id:int64:key v:text u:int32:null --unique by_u=u")
    subject.load("id,v,u\n1,old,1\n2,old,\n")
    content = "id,v,u\n1,new,1\n3,new,\n"
    assert "line 2, column id: the table has this key" in subject.load(content, status=1)["said"]
    assert "line 3, column u: another row" in subject.load("id,v,u\n5,x,5\n4,x,1\n", status=1)["said"]
    assert subject.load(content, "--existing keep")["kept"] == 1
    assert [row["v"] for row in subject.rows()] == ["old", "old", "new"]
    subject.load(content, "--existing replace")
    assert [row["v"] for row in subject.rows()] == ["new", "old", "new"]


def test_a_repeated_key_is_found_far_from_the_first(table):
    content = "id\n" + "".join(f"{number}\n" for number in range(200_000)) + "5\n"
    report = table("id:int64:key").load(content, status=1, piped=True)
    assert report["problems"] == [{"line": 200_002, "column": "id", "message": "line 7 has the same key"}]


def test_a_full_node_is_told_with_exactly_how_much_was_loaded(start_node):
    subject = Subject(start_node(DataMemory="16M"), "id:int64:key v:text")
    report = subject.load("id,v\n" + "".join(f"{number},{'x' * 1000}\n" for number in range(30_000)), status=3)
    assert "DataMemory is full" in report["said"]
    line = int(re.search(rf"{report['loaded']} of 30000 rows were loaded, .* line (\d+)", report["said"])[1])
    ids = [row["id"] for row in subject.rows()]
    assert len(ids) == report["loaded"] > 0
    assert ids[: line - 2] == list(range(line - 2))


def random_row(generator, key):
    def text():
        pieces = ["'", "=", "+", "-", "@", "\t", "\r", "\n", '"', ",", ";", " ", "\0", "å", "NULL", "\\", "\ufeff", "1"]
        return "".join(generator.choices(pieces, k=generator.randrange(5)))

    def real(form):
        number = struct.unpack(form, generator.randbytes(struct.calcsize(form)))[0]
        return repr(generator.choice([number, number, -0.0, 1.125, float("inf"), float("nan")]))

    values = {
        "t": text(),
        "i": generator.choice([-(2**63), 2**63 - 1, generator.randrange(-9999, 9999)]),
        "u": generator.choice([2**64 - 1, generator.getrandbits(64)]),
        "f": real("f"),
        "d": real("d"),
        "at": f"{generator.randrange(-(2**63), 2**63) >> generator.randrange(64)}us",
        "day": f"{generator.randrange(1, 10000):04}-02-28",
        "b": "0x" + generator.randbytes(generator.randrange(4)).hex(),
        "x": "0x" + generator.randbytes(2).hex(),
        "ok": generator.choice([True, False]),
        "m": str(Decimal(generator.randrange(-(10**18) + 1, 10**18) >> generator.randrange(1, 60)).scaleb(-3)),
    }
    return {"id": f"{text()}#{key}", **{name: value for name, value in values.items() if generator.random() < 0.8}}


@pytest.mark.parametrize("seed", range(3))
def test_export_and_then_import_gives_the_same_table(table, seed):
    columns = "t:text i:int64 u:uint64 f:float32 d:float64 at:timestamp day:date b:bytes x:binary:2 ok:bool"
    definition = "id:text:key 'm:decimal(18,3):null' " + " ".join(f"{column}:null" for column in columns.split())
    generator = random.Random(seed)
    rows = [{"id": ""}, *(random_row(generator, key) for key in range(500))]
    original = table(definition)
    original.load("\n".join(map(json.dumps, rows)))
    assert {row["id"]: row["t"] for row in original.rows()} == {row["id"]: row.get("t") for row in rows}
    expected = sorted(original.export("--json").splitlines())
    for flags in ("", "--raw", "--format jsonl"):
        copy = table(definition)
        copy.load(original.export(*flags.split()), flags)
        assert sorted(copy.export("--json").splitlines()) == expected


def test_a_formula_gets_an_apostrophe_unless_raw(table):
    subject = table("id:text:key a:text b:text")
    subject.load("id,a,b\n=1,'=1,'tis\n", "--raw")
    assert subject.export() == b'id,a,b\n"\'=1","\'\'=1","\'tis"\n'
    assert subject.export("--raw") == b'id,a,b\n"=1","\'=1","\'tis"\n'


def test_a_failed_export_leaves_the_older_file(table, shared_node, tmp_path):
    subject = table("id:int64:key v:text")
    subject.load(f"id,v\n1,{'x' * 5000}\n")
    path = tmp_path / "out.csv"
    path.write_text("older")
    path.chmod(0o640)
    command = [BATON, "export", subject.name, path, "--port", shared_node.port]
    assert "File too large" in run("prlimit", "--fsize=1000", *command, status=3).stderr
    assert (os.listdir(tmp_path), path.read_text()) == (["out.csv"], "older")
    assert json.loads(run(*command, "--json").stdout)["rows"] == 1
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (subject.export(), 0o640)


def test_the_manual_names_every_flag():
    manual = (ROOT / "docs/reference/import-export.md").read_text()
    shared = set(re.findall(r"^  (--[a-z-]+)", run(BATON, "backup", "--help").stdout, re.MULTILINE))
    for command in ("import", "export"):
        flags = set(re.findall(r"^  (--[a-z-]+)", run(BATON, command, "--help").stdout, re.MULTILINE)) - shared
        assert flags
        assert [flag for flag in flags if flag not in manual] == []


def test_create_names_the_value_that_made_a_column_text(node):
    said = Subject(node).load("id,age,name\n1,36,Ada\n2,n/a,7\n", "--create --key id")["said"]
    assert re.findall(r"column (\w+) is text, because line (\d+)", said) == [("age", "3")]
