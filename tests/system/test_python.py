"""The Python package as a user gets it: built by pip from an sdist, and run against a node."""

import importlib
import os
import pickle
import re
import select
import shutil
import signal
import socketserver
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal, localcontext

import pytest

from certificates import Pki
from groups import BRISK, address
from harness import BUILD, PATIENCE_SECONDS, ROOT, SANITIZED, freeze, frozen, run, wait_until
from manual import DOCS, follow
from shards import LOWER, UPPER, Cluster, key_in

pytestmark = pytest.mark.skipif(SANITIZED, reason="pip's build has no sanitizer, so this would only repeat itself")

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
UTC = timezone.utc


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """pip writes into the tree that it builds, and no test may write into the real one."""
    tree = tmp_path_factory.mktemp("checkout")
    leftovers = shutil.ignore_patterns("build", "dist", "*.egg-info", "__pycache__")
    for folder in ("bindings", "include", "src/base", "src/client"):
        shutil.copytree(ROOT / folder, tree / folder, symlinks=True, ignore=leftovers)
    shutil.copy(ROOT / "Makefile", tree)
    return tree


@pytest.fixture(scope="module")
def site(checkout, tmp_path_factory):
    """Where the package is installed."""
    folder = tmp_path_factory.mktemp("python")
    build_sdist = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", build_sdist, folder, cwd=checkout / "bindings/python")
    install(*folder.glob("*.tar.gz"), folder / "site")
    return folder / "site"


def install(source, target):
    """Without optimisation, which takes most of the time."""
    run(
        *PIP,
        "install",
        "--no-cache-dir",
        "--target",
        target,
        source,
        env={**os.environ, "CFLAGS": "-O0 -g0"},
        timeout=280,
    )


@pytest.fixture(scope="module")
def baton(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("baton")


@pytest.fixture
def python(site):
    return lambda *arguments, **options: run(
        sys.executable, *arguments, env={**os.environ, "PYTHONPATH": str(site)}, **options
    )


@pytest.fixture
def node(start_node):
    return start_node(Durability="commit")


@pytest.fixture
def db(baton, node):
    with baton.connect(port=node.port) as db:
        yield db


@pytest.fixture
def users(baton, db):
    columns = [
        baton.Column("id", "uint64", key=True),
        baton.Column("name", "text(40)"),
        baton.Column("age", "int32", nullable=True),
    ]
    indexes = [baton.Index("by_age", ["age"]), baton.Index("by_name", ["name"], unique=True)]
    table = db.create_table("users", columns, indexes=indexes)
    table.put_many([user(1, "Ada", 36), user(2, "Grace"), user(3, "Alan", 41)])
    return table


def user(number, name, age=None):
    return {"id": number, "name": name, "age": age}


def ids(rows):
    return [row["id"] for row in rows]


def crowd(users, count=20000):
    users.put_many(user(number, f"user {number}", 99) for number in range(10, count))


@contextmanager
def signal_soon(handler):
    """Its handler runs on this thread, in the middle of the block's wait."""
    before = signal.signal(signal.SIGUSR1, lambda *_: handler())
    timer = threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, before)


# ---- Installing ----


def test_it_installs_from_a_git_url(checkout, tmp_path):
    for command in ("init", "add --all", "-c user.name=test -c user.email=test@localhost commit --message=test"):
        run("git", *command.split(), cwd=checkout)
    install(f"git+file://{checkout}#subdirectory=bindings/python", tmp_path)
    version = run(sys.executable, "-c", "import baton; print(baton.__version__)", cwd=tmp_path).stdout
    assert version.strip() in run(BUILD / "baton", "--version").stdout
    assert (tmp_path / "baton/py.typed").exists()


def test_the_guide_to_programs_can_be_followed(site, in_own_network, tmp_path):
    follow(DOCS / "guides/programs.md", tmp_path, in_own_network, PYTHONPATH=site)


def test_the_references_examples_print_what_it_says(python, node):
    guide = (ROOT / "docs/reference/python.md").read_text().replace("7186", str(node.port))
    program, output = ("".join(re.findall(f"```{kind}\n(.*?)```", guide, re.DOTALL)) for kind in ("python", "text"))
    assert python("-c", program).stdout == output != ""


# ---- Rows and values ----


def test_rows_are_read_and_written(baton, users):
    assert users.get_many([1, 9, 2]) == [user(1, "Ada", 36), None, user(2, "Grace")]
    assert users.get(1, columns=["age", "id"]) == {"age": 36, "id": 1}
    assert [users.get_by("by_name", name) for name in ("Alan", "nobody")] == [user(3, "Alan", 41), None]
    users.update(1, {"name": "Lady"}, AGE=37)
    assert users.get({"id": 1}) == user(1, "Lady", 37)
    assert [users.delete(1), users.delete(1), users.delete_many([2, 9]), users.get_many([])] == [True, False, 1, []]
    for kind, call in {
        baton.NoSuchRow: lambda: users.update(1, age=1),
        baton.RowExists: lambda: users.insert(user(3, "Other")),
        baton.Duplicate: lambda: users.put(user(4, "Alan")),
        baton.NoSuchColumn: lambda: users.put({"id": 4, "name": "x", "agee": 1}),
        baton.NoSuchIndex: lambda: users.get_by("by_age", 41),
        baton.WrongType: lambda: users.get((1, 2)),
    }.items():
        with pytest.raises(kind) as caught:
            call()
        assert pickle.loads(pickle.dumps(caught.value)).status == caught.value.status > 0


def test_kv_is_what_redis_clients_see(baton, db, node):
    db.kv.put_many({"å": "ä", b"\0": bytearray()})
    assert node.redis().get("å") == "ä".encode()
    assert db.kv.get_many(["å", b"\0", "none"]) == ["ä".encode(), b"", None]
    with pytest.raises(baton.RowExists):
        db.kv.insert("å", "")
    assert db.kv.delete("å")
    with pytest.raises(baton.NoSuchRow):
        db.kv.update("å", "")


INSTANT = datetime(1969, 12, 31, 23, 59, 59, 999999, timezone(timedelta(hours=2)))
# For each type, values that it keeps, and values that it refuses.
VALUES = {
    "int8": ([-128, 127], [128, 1.0, "1"]),
    "int64": ([-(2**63), 2**63 - 1], [2**63, -(2**63) - 1]),
    "uint64": ([0, 2**64 - 1], [-1, 2**64]),
    "bool": ([True, False], [2, "true"]),
    "float32": ([0.5, float("inf")], [1e39, 2**24 + 1]),
    "float64": ([0.1, -1e308], [2**53 + 1, Decimal("0.1"), "1"]),
    "text(4)": (["", "åä", "'?:a"], ["åäö", b"a"]),
    "bytes": ([b"", b"\0\xff"], ["a", 3]),
    "binary(2)": ([b"ab"], [b"a"]),
    "date": ([date.min, date.max], [INSTANT, "2026-01-31"]),
    "timestamp": ([INSTANT, datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)], [datetime.min, 0]),
    "decimal(18,2)": (
        [
            Decimal("-9999999999999999.99"),
            Decimal("1E+3"),
            Decimal("10.5" + "0" * 30),
            Decimal("0.00"),
            Decimal("0E-999999"),
        ],
        [Decimal("0.001"), Decimal("1E+16"), Decimal("1E+999999999"), Decimal("1E-999999999"), Decimal("NaN"), 0.5],
    ),
}


def test_each_type_keeps_a_value_exactly_or_refuses_it(baton, db):
    for number, (type_name, (kept, refused)) in enumerate(VALUES.items()):
        columns = [baton.Column("id", "int8", key=True), baton.Column("v", type_name, nullable=True, default=kept[0])]
        table = db.create_table(f"t{number}", columns)
        assert table.describe().columns == columns
        for value in [*kept, None]:
            with localcontext() as context:
                context.prec = 3
                table.put({"id": 1, "v": value})
                back = table.get(1)["v"]
            assert (back, type(back)) == (value, type(value))
            assert table.count("v = ?", [value]) == 1
        for value in refused:
            with pytest.raises(baton.BadValue, match="column v"):
                table.put_many([{"id": 2}, {"id": 3, "v": value}])
        assert table.get(2) is None
        table.put({"id": 2})
        assert table.get(2)["v"] == kept[0]


def test_composite_keys_partitions_and_expiry(baton, db):
    columns = [baton.Column("at", "timestamp", key=True), baton.Column("who", "text", partition=True)]
    events = db.create_table("events", columns, ttl=baton.Ttl("at", timedelta(days=1)), temporary=True)
    assert events.describe() == baton.Definition("events", columns, [], baton.Ttl("at", timedelta(days=1)), True)
    row = {"at": datetime.now(UTC), "who": "a"}
    events.put_many([row, {**row, "who": "b"}, {**row, "at": INSTANT}])
    assert events.get_many([(row["at"], "a"), row, (INSTANT, "a")]) == [row, row, None]
    assert list(events.scan(partition="a")) == [row]


def test_a_batch_gives_each_operation_its_outcome(baton, db, users):
    with db.batch(raise_errors=False) as batch:
        taken, read = batch.table("users").insert(user(1, "x")), batch.table("users").get(2)
        batch.kv.put("key", "value")
        with pytest.raises(baton.UsageError):
            _ = read.value
    assert (type(taken.error), read.value, db.kv.get("key")) == (baton.RowExists, user(2, "Grace"), b"value")
    with pytest.raises(baton.NoSuchRow), db.batch() as batch:
        batch.table("users").update(9, age=1)


def test_a_row_that_python_cannot_hold_fails_alone(baton, node, db):
    db.create_table("far", [baton.Column("id", "int8", key=True), baton.Column("at", "timestamp")])
    node.baton("put", "--table", "far", 1, f"{2**62}us")
    with db.batch(raise_errors=False) as batch:
        written, read = batch.kv.insert("once", ""), batch.table("far").get(1)
    assert (written.error, type(read.error)) == (None, baton.BadValue)


# ---- Scans and queries ----


def test_scans_take_bounds_columns_and_limits(users):
    assert ids(users.scan(index="by_age")) == [2, 1, 3]
    assert ids(users.scan(index="by_age", low=36, high=41, descending=True)) == [3, 1]
    assert ids(users.scan(index="by_age", above=36)) == ids(users.scan(where="age > 40")) == [3]
    assert ids(users.scan(index="by_age", equal=None)) == ids(users.scan(index="by_age", below=36)) == [2]
    assert list(users.scan(index="by_age", columns=["name"], limit=1)) == [{"name": "Grace"}]
    assert list(users.scan(limit=0)) == []
    crowd(users)
    assert len(set(ids(users.scan()))) == users.count() == 19993


def test_a_parameter_is_only_ever_a_value(baton, users):
    for number, name in enumerate(["x' or id > '0", "NULL", "age", "' or ''='", "a\\", "?"], start=10):
        users.put(user(number, name))
        assert ids(users.scan("name = ?", [name])) == [number]
        assert ids(users.scan("(name in :names and name != ':x')", {"names": [name]})) == [number]
    for where, params in [
        ("id = ?", []),
        ("id = ?", [1, 2]),
        ("age > ?", [None]),
        ("name = a?", ["b"]),
        ("x = 1", None),
    ]:
        with pytest.raises(baton.BadExpression):
            users.delete_where(where, params)


def test_aggregates_and_deleting_by_filter(users):
    users.put(user(4, "Edsger", 41))
    assert users.aggregate("count(*)", "max(name)", group_by="age", where="age > 0") == [
        {"age": 36, "count(*)": 1, "max(name)": "Ada"},
        {"age": 41, "count(*)": 2, "max(name)": "Edsger"},
    ]
    assert users.delete_where("age > ?", [40]) == 2
    assert users.aggregate("sum(age)") == [{"sum(age)": 36}]


# ---- Transactions ----


def test_a_transaction_commits_or_rolls_back(baton, db, users):
    with db.transaction() as tx:
        tx.table("users").update(1, age=50)
        assert ids(tx.table("users").scan("age = 50")) == [1]
        assert tx.table("users").delete_where("age = 41") == 1
        assert users.count("age < 50") == 2
    with pytest.raises(baton.UsageError):
        tx.kv.put("late", "")
    with pytest.raises(ZeroDivisionError), db.transaction() as tx:
        tx.table("users").update(1, age=51)
        _ = 1 / 0
    assert users.get_many([1, 3], lock="exclusive") == [user(1, "Ada", 50), None]


def test_an_error_ends_a_transaction_unless_it_is_ignored(baton, db, users):
    with pytest.raises(baton.RowExists), db.transaction() as tx:
        tx.kv.put("lost", "")
        with suppress(baton.RowExists):
            tx.table("users").insert(user(1, "x"))
    with db.transaction() as tx:
        tx.kv.put("kept", "")
        with tx.ignoring_errors(), pytest.raises(baton.RowExists):
            tx.table("users").insert(user(1, "x"))
    assert db.kv.get_many(["lost", "kept"]) == [None, b""]


def test_the_helper_retries_a_deadlock_between_threads_of_one_connection(db, users):
    both_hold_a_lock, calls = threading.Barrier(2, timeout=PATIENCE_SECONDS), []

    def age_both(first, second):
        def work(tx):
            is_first_call = first not in calls
            calls.append(first)
            for key in (first, second):
                tx.table("users").update(key, age=tx.table("users").get(key, lock="exclusive")["age"] + 1)
                if is_first_call and key == first:
                    both_hold_a_lock.wait()
            return first

        return db.run_transaction(work)

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(age_both, [1, 3], [3, 1])) == [1, 3]
    assert len(calls) > 2
    assert [row["age"] for row in users.get_many([1, 3])] == [38, 43]


# ---- Schema changes, events and the example ----


def test_a_table_follows_changes_that_others_make(baton, node, db, users):
    with baton.connect(port=node.port) as other:
        theirs = other.table("users")
        theirs.add_column(baton.Column("city", "text", default="Oslo"))
        assert users.get(1)["city"] == "Oslo"
        theirs.add_column(baton.Column("rank", "int8", default=0))
        users.update(1, rank=1)
        theirs.create_index("by_rank", "rank")
        assert ids(users.scan(index="by_rank", low=1)) == [1]
        with db.transaction() as tx:
            tx.kv.put("before", "")
            theirs.drop_column("city")
            assert "city" not in tx.table("users").get(1)
            theirs.drop_index("by_rank")
            theirs.drop_column("rank")
            assert list(tx.table("users").scan("id = 2")) == [user(2, "Grace")]
        assert db.kv.get("before") == b""
        theirs.rename("people")
        assert (db.tables(), theirs.count()) == (["people"], 3)
        with pytest.raises(baton.NoSuchTable):
            users.get(1)
        other.drop_table("people")
        other.drop_table("people", missing_ok=True)
        with pytest.raises(baton.NoSuchTable):
            theirs.put(user(1, "x"))


def test_a_watch_misses_nothing_across_a_restart_and_can_be_resumed(baton, node, db, users):
    with users.watch(timeout=0) as changes:
        users.update(1, age=37)
        assert [(change.kind, change.row) for change in changes] == [("put", user(1, "Ada", 37))]
        place = changes.place
        users.delete(2)
        node.restart(Port=node.port)
        assert [(change.kind, change.row) for change in changes] == [("delete", {"id": 2})]
    with users.watch(resume=place) as changes:
        assert next(changes).row == {"id": 2}
        threading.Timer(0.05, changes.close).start()
        assert list(changes) == []
    changes = users.watch()
    db.drop_table("users")
    with pytest.raises(baton.NoSuchTable):
        next(changes)


def test_the_example_serves_features_from_a_csv(site, node):
    example = ROOT / "examples/features"
    node.baton("import", "customers", example / "customers.csv", "--create", "--key", "customer_id")
    command = [sys.executable, example / "serve.py", "--port", str(node.port), "--listen", "0"]
    with subprocess.Popen(
        command, env={**os.environ, "PYTHONPATH": str(site)}, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[-1]
            path, answer = re.search(r"curl '.*:8000(.*)'\n(.*\n)", (example / "README.md").read_text()).groups()
            fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
            with fetch(address + path) as response:
                assert response.read().decode() == answer
            with pytest.raises(urllib.error.HTTPError, match="400"):
                fetch(address + "/features?id=1&column=nothing")
        finally:
            server.kill()


# ---- Connections ----


def test_login_and_tls(baton, start_node, tmp_path):
    pki = Pki(tmp_path)
    (tmp_path / "users.acl").write_text("user default off\nuser shop on >secret ~shop:* +@all\n")
    node = start_node(UsersFile=tmp_path / "users.acl", TlsCaFile=pki.ca, **pki.node.settings)
    login = {"port": node.port, "user": "shop", "tls_cert_file": pki.client.cert, "tls_key_file": pki.client.key}
    with pytest.raises(baton.TlsError):
        baton.connect(**login, password="secret", tls_ca_file=pki.other_authority.cert)
    with pytest.raises(baton.AccessDenied):
        baton.connect(**login, password="wrong", tls_ca_file=pki.ca)
    with baton.connect(**login, password="secret", tls_ca_file=pki.ca) as db:
        node.restart(Port=node.port)
        db.kv.put("shop:1", "")
        with pytest.raises(baton.AccessDenied):
            db.kv.put("other", "")


def test_a_restart_ends_transactions_and_scans_and_nothing_else(baton, node, db, users):
    crowd(users)
    scan, tx, brittle = users.scan(), db.transaction(), baton.connect(port=node.port, reconnect=False)
    next(scan)
    tx.kv.put("half", "")
    node.stop()
    with pytest.raises(baton.ConnectionFailed):
        db.kv.put("refused", "")
    node.restart(Port=node.port)
    assert users.get(1) == user(1, "Ada", 36)
    for call in (lambda: list(scan), tx.commit, lambda: brittle.kv.get("a"), lambda: brittle.kv.get("a")):
        with pytest.raises(baton.ConnectionLost):
            call()
    assert db.kv.get_many(["half", "refused"]) == [None, None]


@contextmanager
def proxy_that_loses_answers(node):
    """Gives its port, and an event. Once that is set, the next answer ends its connection in place of arriving."""
    is_armed = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with node.connect() as upstream:
                while True:
                    (source, *_), _, _ = select.select([self.request, upstream], [], [])
                    data = source.recv(1 << 16)
                    if source is upstream and is_armed.is_set():
                        return is_armed.clear()
                    if not data:
                        return None
                    (self.request if source is upstream else upstream).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1], is_armed
        finally:
            server.shutdown()


def test_a_lost_read_is_tried_again_and_a_lost_write_is_not(baton, node):
    with proxy_that_loses_answers(node) as (port, lose_next), baton.connect(port=port) as db:
        lose_next.set()
        with pytest.raises(baton.OutcomeUnknown):
            db.kv.insert("once", "1")
        db.tables()
        lose_next.set()
        assert db.kv.get("once") == b"1"

        def append(tx):
            calls.append(tx.kv.get("once"))
            if len(calls) == 1:
                lose_next.set()
            tx.kv.put("once", calls[-1] + b"2")
            lose_next.set()

        calls = []
        with pytest.raises(baton.OutcomeUnknown):
            db.run_transaction(append)
        assert (calls, db.kv.get("once", lock="shared")) == ([b"1", b"1"], b"12")


def test_a_timeout_says_whether_something_may_have_changed(baton, node):
    def connect():
        with suppress(baton.TimedOut):
            return baton.connect(port=node.port, timeout=0.2)

    with wait_until(connect) as db:
        freeze(node.process)
        with pytest.raises(baton.TimedOut):
            db.kv.get("key")
        with pytest.raises(baton.OutcomeUnknown):
            db.kv.put("key", "")


def test_ctrl_c_interrupts_each_kind_of_wait(baton, node, db, users):
    def interrupt():
        raise KeyboardInterrupt

    with frozen(node.process):
        for wait in (lambda: users.get(1), db.tables, users.count, lambda: baton.connect(port=node.port, tls=True)):
            with pytest.raises(KeyboardInterrupt), signal_soon(interrupt):
                wait()
    assert users.get(2) == user(2, "Grace")


def test_a_forked_child_leaves_its_parents_socket_alone(python, node, users):
    program = f"""if True:
        import baton, os, sys
        db = baton.connect(port={node.port})
        with db.transaction() as tx:
            tx.kv.put("parent", "1")
            if os.fork() == 0:
                db.kv.put("child", "2")
                try:
                    tx.kv.get("parent")
                except baton.UsageError:
                    db.close()
                    sys.exit(7)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
        print(db.kv.get_many(["parent", "child"]))"""
    assert python("-c", program).stdout == "7\n[b'1', b'2']\n"


def test_closing_ends_all_that_is_open(baton, node, db, users):
    crowd(users)
    scan, tx = users.scan(), db.transaction()
    next(scan)
    tx.table("users").update(1, age=0)
    db.close()
    for call in (lambda: list(scan), tx.commit, lambda: users.get(1)):
        with pytest.raises(baton.UsageError):
            call()
    with baton.connect(port=node.port) as other:
        assert other.table("users").get(1, lock="exclusive")["age"] == 36


def test_no_call_leaks_references(python, node, users):
    program = f"""if True:
        import baton, contextlib, datetime, decimal, gc, sys
        def work():
            with baton.connect(port={node.port}) as db:
                values = dict(text="text", bytes=bytearray(9), date=datetime.date.max, float64=0.5, uint64=2**63,
                    timestamp=datetime.datetime.now().astimezone())
                columns = [baton.Column(name, name, key=name == "text", default=values[name]) for name in values]
                table = db.create_table("all", columns, indexes=[baton.Index("i", "date")], temporary=True)
                table.add_column(baton.Column("price", "decimal(5,2)", default=decimal.Decimal("1.5")))
                table.put(values), table.get(values), table.get("text", columns="date")
                table.update("text", uint64=999)
                table.describe(), db.tables(), table.count(), db.table("users").get_by("by_name", "Ada")
                with db.transaction() as tx:
                    next(tx.table("all").scan("uint64 > 1", index="i", low=datetime.date.min)), tx.kv.put("a", "b")
                for call in (table.insert, lambda _: table.get(0.5), lambda _: table.count("x"), table.get_many):
                    with contextlib.suppress(baton.Error):
                        call(values)
                with db.table("users").watch() as changes:
                    db.table("users").update(1, age=300), next(changes)
                table.delete_where(None), db.drop_table("all")
        def counts(rounds):
            for _ in range(rounds):
                work()
            gc.collect(), sys._clear_type_cache()
            return sys.getallocatedblocks(), sys.getrefcount(None), sys.getrefcount(False)
        print(max(abs(after - before) for before, after in zip(counts(20), counts(60))))"""
    assert int(python("-c", program).stdout) < 40


def test_a_connection_to_several_addresses_follows_the_primary(baton, start_group):
    group = start_group(FailoverTimeout=BRISK, BackupReads="true")
    first, second = group.fill("single", "single")
    first.baton("table", "create", "t", "id:uint32:key")

    def put_once_it_can(table, number):
        """One call may find out about the change."""
        with suppress(baton.Error):
            return table.put({"id": number})
        return table.put({"id": number})

    with baton.connect([address(second), address(first)], timeout=5) as db:
        table = db.table("t")
        table.put({"id": 1})
        first.baton("cluster", "switchover")
        put_once_it_can(table, 2)
        freeze(second.process)
        put_once_it_can(table, 3)
        second.kill()
        assert sorted(row["id"] for row in table.scan()) == [1, 2, 3]


def test_any_node_of_a_sharded_cluster_serves_for_tables_and_keys(baton, etcd, start_node):
    cluster = Cluster(etcd, start_node)
    first, backup = cluster.add("single", "single")
    (second,) = cluster.add("single")
    cluster.move(first, 1, UPPER)
    first.baton("table", "create", "t", "id:uint32:key")
    values = {b"key:%d" % i: b"%d" % i for i in range(50)}
    for node in (first, backup, second):
        with baton.connect(port=node.port) as db:
            db.table("t").put({"id": node.port})
            db.kv.put_many(values)
            assert db.kv.get_many([*values, "absent"]) == [*values.values(), None]
            assert db.kv.delete(key_in(UPPER)) and db.kv.get(key_in(UPPER)) is None
            with pytest.raises(baton.OtherGroup), db.transaction() as tx:
                tx.kv.put(key_in(UPPER), "x")

    with baton.connect(port=second.port, for_tables=False) as db:
        with db.transaction() as tx:
            tx.kv.put(key_in(UPPER), "x")
        with pytest.raises(baton.OtherGroup, match=address(first)) as raised:
            db.table("t")
        assert pickle.loads(pickle.dumps(raised.value)).address == address(first)

    with baton.connect(port=second.port) as idle, baton.connect(port=first.port) as busy:
        assert busy.table("t").count() == 3
        first.baton("cluster", "switchover")
        cluster.await_agreement()
        for db in (idle, busy):
            with suppress(baton.TemporaryError):
                db.tables()
            assert db.table("t").count() == 3
        second.kill()
        with pytest.raises(baton.ConnectionFailed):
            busy.kv.put_many({key_in(LOWER): "stored", key_in(UPPER): "not sent"})
        assert busy.kv.get(key_in(LOWER)) == b"stored"


def test_a_pattern_that_is_a_parameter_may_have_an_escape(users):
    users.put_many([user(7, "50%"), user(8, "500")])
    assert ids(users.scan(where="name like ? escape '!'", params=["50!%"])) == [7]
