"""Conditions, aggregates and deleting by filter. SQLite says what is right."""

import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from native import Status
from tables import DELETE_IF, IGNORE_ERROR, Op, Table, Term, Unique, attempt, refusal, where

WORDS = ["", "a", "A", "ab", "a b", "a%", "a_c", "abc", "it's", "x and y", "żółw", "zolw", "a\\b", "(a)", "NULL"]
COLUMNS = "id:int32:key n:int16:null m:uint8 x:float64:null price:decimal:6:2:null s:text:null t:text ok:bool:null"
NUMBERS, TEXTS = ["id", "n", "m", "x", "price"], ["s", "t"]


def scan(node, table, *flags):
    return json.loads(node.baton("scan", table, "--json", *flags).stdout)["rows"]


def ids(node, table, condition):
    return sorted(row["id"] for row in scan(node, table, "--columns", "id", "--where", condition))


class Twins:
    """A random table, in a node and in SQLite. Its fractions are quarters, which SQLite's floats hold exactly."""

    def __init__(self, node, client, seed):
        self.node, self.name, self.random = node, f"twin{seed}", random.Random(seed)
        rows = [self.row(i) for i in range(self.random.choice([0, 3, 2000]) if seed % 3 == 2 else 300)]
        self.table = Table(client, self.name, COLUMNS).create(by_n=["n"]).fill(rows)
        self.sqlite = sqlite3.connect(":memory:")
        self.sqlite.execute("pragma case_sensitive_like = on")
        self.sqlite.execute("create table t (id int, n int, m int, x real, price real, s text, t text, ok int)")
        plain = [[*row[:4], row[4] and row[4] / 100, *row[5:]] for row in rows]
        self.sqlite.executemany("insert into t values (?, ?, ?, ?, ?, ?, ?, ?)", plain)

    def row(self, key):
        pick, quarters = self.random.choice, self.random.randint(-20, 20)
        nullable = [self.random.randint(-5, 5), quarters / 4, pick(range(-20, 20)) * 25, pick(WORDS)]
        n, x, price, s, ok = (pick([None, value, value, value]) for value in [*nullable, pick([0, 1])])
        return key, n, pick(range(6)), x, price, s, pick(WORDS), ok

    def literal(self, column):
        if column in TEXTS:
            return "'" + self.random.choice(WORDS).replace("'", "''") + "'"
        return str(self.random.choice([self.random.randint(-5, 5), self.random.randint(-20, 20) / 4]))

    def predicate(self):
        """As baton takes it, and as SQLite does."""
        pick = self.random.choice
        column, sign, no = pick(NUMBERS + TEXTS), pick(["=", "!=", "<>", "<", "<=", ">", ">="]), pick(["", "not "])
        other, text = pick(TEXTS if column in TEXTS else NUMBERS), pick(TEXTS)
        items = [self.literal(column) for _ in range(pick([1, 3]))] + pick([[], [], ["NULL"]])
        pattern = (
            "'" + "".join(pick(["%", "%", "_", "a", "A", "b", "ó", "\\", "!%"]) for _ in range(pick(range(5)))) + "'"
        )
        same = [
            f"{column} {sign} {self.literal(column)}",
            f"{column.upper()}{sign}{self.literal(column)}",
            f"{self.literal(column)} {sign} {column}",
            f"{column} {sign} `{other}`",
            f"{column} is {no}null",
            f"{column} {no}in ({', '.join(items)})",
            f"{column} {no}between {self.literal(column)} and {self.literal(column)}",
            f"{text} {no}like {pattern}",
            f"{text} {no}LIKE {pattern} escape '!'",
            "ok",
            "ok = false",
        ]
        return pick(
            [
                *((each, each) for each in same),
                (f"{text} {no}ilike {pattern}", f"lower({text}) {no}like lower({pattern})"),
            ]
        )

    def condition(self, depth=3):
        form = self.random.choice(
            ["{}", "not {}", "({})", "not ({})", "{} and {}", "{} AND {}", "{} or {}", "{} or {}"]
        )
        if depth == 0:
            return self.predicate()
        parts = [self.condition(self.random.randrange(depth)) for _ in range(form.count("{}"))]
        return tuple(form.format(*each) for each in zip(*parts, strict=True))

    def ask(self, query):
        return self.sqlite.execute(query).fetchall()


@pytest.fixture(params=range(3))
def twins(request, shared_node):
    with shared_node.native() as client:
        twins = Twins(shared_node, client, request.param)
        yield twins
        twins.table.drop()
        twins.sqlite.close()


def test_conditions_choose_the_rows_that_they_do_in_sqlite(twins):
    for _ in range(80):
        ours, theirs = twins.condition()
        expected = [key for (key,) in twins.ask(f"select id from t where {theirs} order by id")]
        assert ids(twins.node, twins.name, ours) == expected, ours


def test_aggregates_are_those_of_sqlite(twins):
    choices = ["count(*)", "sum(ok)", *(f"{name}({column})" for name in ("sum", "avg") for column in NUMBERS)]
    choices += [f"{name}({column})" for name in ("count", "min", "max") for column in NUMBERS + TEXTS]
    for _ in range(40):
        functions = twins.random.sample(choices, twins.random.randint(1, 5))
        groups = twins.random.sample([*NUMBERS, *TEXTS, "ok"], twins.random.randint(0, 2))
        ours, theirs = twins.condition(1)
        flags = ["--where", ours, "--aggregate", ", ".join(functions)]
        query = f"select {', '.join(groups + functions)} from t where ({theirs})"
        if twins.random.random() < 0.3:
            flags += ["--index", "by_n", "--from", "-2", "--before", "3"]
            query += " and n >= -2 and n < 3"
        if groups:
            flags += ["--group-by", ",".join(groups)]
            query += f" group by {', '.join(groups)} order by {', '.join(groups)}"
        rows = scan(twins.node, twins.name, *flags)
        assert all(list(row) == groups + functions for row in rows)
        found = [value for row in rows for value in row.values()]
        expected = [value for row in twins.ask(query) for value in row]
        assert found == [pytest.approx(each, rel=1e-14) if isinstance(each, float) else each for each in expected], (
            flags
        )


def test_a_filter_deletes_the_rows_that_it_does_in_sqlite(twins):
    for _ in range(8):
        ours, theirs = twins.condition()
        deleted = twins.node.baton("del", "--table", twins.name, "--json", "--where", ours, "--where", "m = 1 or ok")
        count = twins.sqlite.execute(f"delete from t where ({theirs}) and (m = 1 or ok)").rowcount
        assert json.loads(deleted.stdout) == {"deleted": count}
        assert sorted(twins.table.scan(columns=["id"])) == twins.ask("select id from t order by id")


@pytest.fixture(scope="module")
def titles(start_module_node):
    names = ["a", "b", "Tom and Jerry", "to be or not to be", "O'Brien", "'tis", "", "id", "null", "(x)", 'a "b"', None]
    node = start_module_node()
    with node.native() as client:
        table = Table(client, "t", "id:int8:key name:text:null not:int8 day:date").create()
        table.fill([(i, name, i % 2, i * 86400_000_000) for i, name in enumerate(names)])
    return node


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("name=a or name=b", [0, 1]),
        ("name=Tom and Jerry", [2]),
        ("name = Tom and Jerry or name = to be or not to be and id>0", [2, 3]),
        ("name=O'Brien or (name='''tis')", [4, 5]),
        ("name='tis", [5]),
        ("name=", [6]),
        ("name=id", [7]),
        ("name=null", [8]),
        ("name=NULL", [11]),
        ("not name!=NULL", [11]),
        ('name="NULL"', []),
        ("(name=(x))", [9]),
        ('name=a "b"', [10]),
        ("name in (a, Tom and Jerry,(x))", [0, 2, 9]),
        ("not=1 and not not id<3", [1]),
        ("id = not", [0, 1]),
        ("id < 1.5e0", [0, 1]),
        ("day between 1970-01-02 and '1970-01-03 12:00'", [1, 2]),
        (f"id in ({', '.join(map(str, range(10, 1900)))})", [10, 11]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_values_need_no_quotes(titles, condition, expected):
    assert ids(titles, "t", condition) == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "name=a or nmae=b"], 'no column "nmae"; it has id, name, not, day'),
        (["--where", "name=a nad id>3"], "put it in quotes"),
        (["--where", "id=1 and name='a' and"], "expected a column at the end"),
        (["--where", "(id=1"], "expected ) at the end"),
        (["--where", "id in (1,)"], "expected a value"),
        (["--where", "id is 3"], "expected null"),
        (["--where", "id=1)"], "write a whole number"),
        (["--where", "id like '1%'"], "like takes text"),
        (["--where", "name like 'a' escape '!!'"], "one character"),
        (["--where", "id = name"], "can't be compared"),
        (["--where", ""], "expected a column"),
        (["--where", "(" * 50_000], "64 deep"),
        (["--where", " or ".join(["id=1"] * 5000)], "too long"),
        (["--aggregate", "sum(name)"], "a column of numbers"),
        (["--aggregate", "median(id)"], "the functions are"),
        (["--aggregate", "count(distinct id)"], "takes one column"),
        (["--aggregate", "sum(*)"], "no such column"),
        (["--aggregate", "name"], "--group-by takes columns"),
        (["--group-by", "nmae"], "did you mean name?"),
        (["--group-by", "name", "--count"], "go without"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_query_is_explained(titles, flags, cause):
    assert cause in titles.baton("scan", "t", *flags, status=2).stderr


@pytest.mark.parametrize(
    "slip",
    ["!= 'a';", "!= 'a' limit 1", "!= 'a", '!= "a" and activ', "!=", "!= `nmae`", "not in ('a' 'b')", "not like NULL"],
)
def test_a_slip_in_a_condition_deletes_nothing(titles, slip):
    titles.baton("del", "--table", "t", "--where", f"name {slip}", status=2)
    assert titles.baton("scan", "t", "--count").stdout == "12\n"


def test_sums_are_exact_or_refused(node):
    with node.native() as client:
        table = Table(client, "t", "id:int8:key n:int64 u:uint64").create()
        table.fill([(1, 2**63 - 1, 2**64 - 1), (2, 2**63 - 1, 1), (3, -(2**63), 0)])
    assert scan(node, "t", "--aggregate", "sum(n)") == [{"sum(n)": 2**63 - 2}]
    assert scan(node, "t", "--aggregate", "avg(u)", "--where", "id<3") == [{"avg(u)": 2.0**63}]
    assert "7101" in node.baton("scan", "t", "--aggregate", "sum(u)", status=None).stderr


def test_a_pattern_takes_bounded_time(node):
    with node.native() as client:
        Table(client, "t", "id:int8:key s:text").create().write((1, "a" * 1_000_000 + "z"))
    assert ids(node, "t", "s like '%z'") == [1]
    assert "886" in node.baton("scan", "t", "--where", f"s like '%{'a' * 1000}b%'", status=None).stderr


def test_groups_take_bounded_memory_and_give_it_back(start_node):
    with start_node("wide", ClientBufferMemory="8M").native() as client:
        rows = [(i, i % 4000, f"{i:0100}") for i in range(20_000)]
        table = Table(client, "t", "id:int32:key n:int32 s:text").create()
        for first in range(0, len(rows), 1000):
            table.fill(rows[first : first + 1000])
        for _ in range(8):
            assert refusal(table.scan, terms=[(Term.GROUP_BY, "s")]) == Status.TOO_MANY_GROUPS
        table.write((0, 0, "x" * 200_000))
        for term in Term.GROUP_BY, Term.MAX:
            assert refusal(table.scan, terms=[(term, "s")] * 64, where=where(0, Op.EQUAL, 0)) == Status.TOO_MANY_GROUPS
        groups = table.scan(terms=[(Term.GROUP_BY, "n"), (Term.COUNT_ROWS, "id")], batch_rows=300, limit=3999)
        assert groups == [(n, 5) for n in range(3999)]
        assert refusal(table.scan, terms=[(Term.SUM, "s")]) == Status.TYPE_MISMATCH
        assert refusal(table.scan, terms=[(7, "n")]) == Status.BAD_REQUEST


@pytest.mark.parametrize("index", ["", "by_n"])
def test_an_aggregate_sees_its_transaction_and_outlives_reshapes(node_in_each_layout, index):
    with node_in_each_layout.native() as client, node_in_each_layout.native() as operator:
        table = Table(client, "t", "id:int32:key n:int32").create(by_n=["n"]).fill([(i, 1) for i in range(5000)])
        terms = [(Term.COUNT_ROWS, "id"), (Term.SUM, "n")]
        transaction = client.begin()
        table.delete(0, on=transaction)
        for key in range(4990, 5010):
            table.write((key, 2), on=transaction)
        inside = table.open_scan(index, terms=terms, on=transaction)
        inside.client = transaction
        assert (inside.finish(), table.scan(index, terms=terms)) == ([(5009, 5029)], [(5000, 5000)])
        assert transaction.commit() == Status.OK

        with ThreadPoolExecutor() as pool:
            reshapes = pool.submit(lambda: [operator.reshape(layout).status for layout in ["wide", "single"] * 3])
            while not reshapes.done():
                assert table.scan(index, terms=terms) == [(5009, 5029)]
        assert set(reshapes.result()) == {Status.OK}


def test_a_row_is_deleted_only_if_the_scan_would_still_give_it(node):
    with node.native() as client:
        table = Table(client, "t", "id:int32:key n:int32").create(by_n=["n"], u=Unique(["n"]))
        table.fill([(i, i) for i in range(6)])

        def delete(key, on=client, flags=0, **scan):
            return attempt(on, table.request(DELETE_IF, (key,), table.scan_request(**scan)[2]), flags)

        only_odd = {
            "index": "by_n",
            "low": [1],
            "high": [4],
            "below_high": 1,
            "where": where(1, Op.LESS | Op.GREATER, 2),
        }
        assert [key for key in range(7) if delete(key, **only_odd) == Status.OK] == [1, 3]
        table.write((9, 1))
        transaction = client.begin()
        assert [delete(key, transaction, IGNORE_ERROR, **only_odd) for key in (0, 9)] == [Status.NO_SUCH_ROW, Status.OK]
        assert transaction.commit() == Status.OK
        assert table.scan("by_n") == [(0, 0), (2, 2), (4, 4), (5, 5)]
        assert delete(0, index="other") == Status.NO_SUCH_INDEX
        assert attempt(client, table.request(DELETE_IF, (0,), b"x")) == Status.BAD_REQUEST
