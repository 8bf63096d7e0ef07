"""Databases 0 to 15: sixteen sets of keys, of which each connection has selected one."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import batond, wait_until
from native import Status
from resp_client import NULL, NULL_ARRAY, OK, QUEUED, RespClient, as_dict, error, is_error
from tables import list_tables

DATABASES = range(16)
OUT_OF_RANGE = error("ERR DB index is out of range")
FAR_FUTURE_SECONDS = 4 * 10**9


@pytest.fixture(scope="module", params=["single", "wide", "query"])
def shared_node(request, start_module_node):
    return start_module_node(request.param)


@pytest.fixture
def client(shared_node):
    with RespClient(shared_node.port) as client:
        assert client("FLUSHALL") == OK
        yield client


@pytest.fixture
def other(shared_node):
    with RespClient(shared_node.port) as other:
        yield other


def run_in(client, database, *commands):
    """Leaves the database selected."""
    selected, *replies = client.pipeline([["SELECT", database], *commands])
    assert selected == OK
    return replies


def sizes(client):
    return {database: size for database in DATABASES if (size := run_in(client, database, ["DBSIZE"])[0])}


def scan(client):
    cursor, keys = client("SCAN", 0, "COUNT", 7)
    while cursor != b"0":
        cursor, page = client("SCAN", cursor, "COUNT", 7)
        keys += page
    return keys


def test_there_are_sixteen_and_a_refused_select_changes_nothing(client):
    assert client("CONFIG", "GET", "databases") == [b"databases", b"16"]
    assert run_in(client, 15, ["SET", "key", 15], ["SELECT", 16], ["SELECT", -1]) == [OK, OUT_OF_RANGE, OUT_OF_RANGE]
    assert is_error(client("SELECT", "one"))
    assert client("GET", "key") == b"15"


def test_each_connection_starts_in_database_0_and_selects_for_itself(client, other):
    assert run_in(client, 1, ["SET", "key", 1]) == [OK]
    assert other.pipeline([["GET", "key"], ["SET", "key", 0]]) == [NULL, OK]
    assert client("GET", "key") == b"1"


def test_one_name_is_another_key_in_each_database_even_within_a_pipeline(client):
    def in_each(*commands):
        steps = [[["SELECT", n], *([str(word).format(n) for word in each] for each in commands)] for n in DATABASES]
        replies = client.pipeline(command for step in steps for command in step)
        return [replies[first : first + len(steps[0])] for first in range(0, len(replies), len(steps[0]))]

    writes = [["MSET", "a", "{}", "b", "{}"], ["INCR", "a"], ["HSETNX", "hash", "f", "{}"], ["RENAME", "b", "c"]]
    assert in_each(*writes) == [[OK, OK, n + 1, 1, OK] for n in DATABASES]
    assert run_in(client, 3, ["DEL", "a", "c", "hash"]) == [3]
    expected = [[OK, [b"%d" % (n + 1), NULL, b"%d" % n], b"%d" % n, 2] for n in DATABASES]
    expected[3] = [OK, [NULL] * 3, NULL, 0]
    assert in_each(["MGET", "a", "b", "c"], ["HGET", "hash", "f"], ["EXISTS", "a", "hash"]) == expected


def test_counts_and_listings_cover_only_the_selected_database(client):
    keys = {database: sorted(b"%d:%d" % (database, i) for i in range(20 + database)) for database in (0, 1, 15)}
    for database, names in keys.items():
        run_in(client, database, *(["SET", name, 1] for name in names))
    for database, names in {**keys, 2: []}.items():
        size, listed = run_in(client, database, ["DBSIZE"], ["KEYS", "*"])
        assert (size, sorted(listed), sorted(scan(client))) == (len(names), names, names)


def test_flushdb_empties_the_selected_database_and_flushall_every_one(client):
    for database in (0, 1, 2, 15):
        run_in(client, database, ["MSET", *range(20)])
    assert run_in(client, 1, ["FLUSHDB"], ["SET", "new", 1]) == [OK, OK]
    assert run_in(client, 0, ["FLUSHDB"]) == [OK]
    assert sizes(client) == {1: 1, 2: 10, 15: 10}
    assert run_in(client, 7, ["FLUSHALL"], ["SET", "new", 1]) == [OK, OK]
    assert sizes(client) == {7: 1}


def test_a_select_inside_multi_holds_for_the_rest_of_it_and_afterwards(client):
    body = [["SET", "key", 0], ["SELECT", 1], ["GET", "key"], ["MSET", "key", 1, "b", 1], ["DBSIZE"]]
    body += [["SELECT", 2], ["SET", "key", 2], ["SELECT", 16], ["GET", "key"]]
    _, *queued, executed, afterwards = client.pipeline([["MULTI"], *body, ["EXEC"], ["GET", "key"]])
    assert queued == [QUEUED] * len(body)
    assert (executed, afterwards) == ([OK, OK, NULL, OK, 2, OK, OK, OUT_OF_RANGE, b"2"], b"2")
    assert sizes(client) == {0: 1, 1: 2, 2: 1}


@pytest.mark.parametrize(
    ("opening", "ending"),
    [([], [["DISCARD"]]), ([], [["NOSUCH"], ["EXEC"]]), ([["WATCH", "watched"], ["SET", "watched", 1]], [["EXEC"]])],
    ids=["discarded", "aborted", "stopped by a watch"],
)
def test_a_select_inside_a_multi_that_does_not_run_has_no_effect(client, opening, ending):
    transaction = [*opening, ["MULTI"], ["SELECT", 2], ["SET", "key", 2], *ending]
    assert run_in(client, 1, ["SET", "key", 1], *transaction, ["GET", "key"], ["SET", "later", 1])[-2:] == [b"1", OK]
    assert set(sizes(client)) == {1}


@pytest.mark.parametrize(
    ("database", "change", "is_noticed"),
    [
        (0, "SET key 2", False),
        (2, "DEL key", False),
        (2, "FLUSHDB", False),
        (1, "SET key 2", True),
        (1, "FLUSHDB", True),
        (2, "FLUSHALL", True),
    ],
)
def test_a_watch_stays_with_the_database_in_which_it_was_set(client, other, database, change, is_noticed):
    for each in (0, 1, 2):
        run_in(other, each, ["SET", "key", 1])
    assert run_in(client, 1, ["WATCH", "key"], ["SELECT", 2]) == [OK, OK]
    run_in(other, database, change.split())
    assert client.pipeline([["MULTI"], ["EXEC"]])[-1] == (NULL_ARRAY if is_noticed else [])


def test_a_deadline_belongs_to_its_database_and_the_sweep_reaches_them_all(shared_node, client):
    run_in(client, 0, ["SET", "key", 1])
    run_in(client, 1, ["SET", "key", 1, "EXAT", FAR_FUTURE_SECONDS])
    for database in DATABASES[2:]:
        run_in(client, database, ["SET", "key", 1, "PX", 20])
    wait_until(lambda: sizes(client) == {0: 1, 1: 1}, "the sweep")
    assert [run_in(client, n, ["EXPIRETIME", "key"]) for n in range(3)] == [[-1], [FAR_FUTURE_SECONDS], [-2]]
    wait_until(lambda: shared_node.stats()["rows"] == 2, "the rows to be counted")


def test_info_has_a_line_for_each_database_that_holds_keys(client):
    run_in(client, 0, ["SET", "a", 1])
    run_in(client, 3, ["SET", "a", 1], ["DEL", "a"])
    run_in(client, 12, ["MSET", "a", 1, "b", 2], ["SET", "c", 3, "EX", 1000])

    def lines():
        return [line.partition(b",avg_ttl=")[0] for line in client("INFO", "keyspace").splitlines()]

    wait_until(lambda: lines() == [b"# Keyspace", b"db0:keys=1,expires=0", b"db12:keys=3,expires=1"], "the counts")


def test_the_native_protocol_reaches_only_database_0(shared_node, client):
    for database in DATABASES:
        run_in(client, database, ["MSET", "key", database, f"only in {database}", 1])
    with shared_node.native() as native:
        assert (native.get(b"key"), native.get(b"only in 1"), list_tables(native)) == (b"0", None, {})
        for table in range(512, 16 * 512, 512):
            replies = [
                native.call(native.READ, b"key", table=table),
                native.call(native.WRITE, b"key", b"native", table=table),
                native.call(native.DELETE, b"key", table=table),
                native.begin().call(native.WRITE, b"key", b"native", table=table),
            ]
            assert {reply.status for reply in replies} == {Status.TABLE_CHANGED}, table
        holder = native.begin()
        assert holder.write(b"key", b"native") == Status.OK
        assert run_in(client, 1, ["SET", "key", 1]) == [OK]
        assert holder.commit() == Status.OK
    values = [run_in(client, database, ["GET", "key"])[0] for database in DATABASES]
    assert values == [b"native", *(b"%d" % database for database in DATABASES[1:])]


def write_history(client, turn):
    """Each turn changes every database in its own way, and empties another one."""
    for n in DATABASES:
        writes = [
            ["MSET", "same", f"{turn} in {n}", f"{{tag}}{turn}:{n}", n],
            ["APPEND", "text", n],
            ["EXPIREAT", "text", FAR_FUTURE_SECONDS + n],
            ["HSET", "small", turn, n],
            ["HSET", "large", *(word for name in range(300) for word in (f"{turn}:{name}", n))],
            ["HDEL", "large", f"0:{n + turn}"],
            ["RENAME", "same", f"renamed{n % 2}"],
        ]
        assert not any(map(is_error, run_in(client, n, *writes)))
    across = [["MULTI"], ["FLUSHDB"], ["SET", "after the flush", turn], ["SELECT", 9], ["DEL", "small"], ["EXEC"]]
    assert run_in(client, turn, *across)[-1] == [OK, OK, OK, 1]


def contents(node):
    found = {}
    with RespClient(node.port) as client:
        for database in DATABASES:
            for key in run_in(client, database, ["KEYS", "*"])[0]:
                text, words, deadline = client.pipeline([["GET", key], ["HGETALL", key], ["EXPIRETIME", key]])
                value = as_dict(words) if is_error(text) else text
                found[database, key] = value, deadline
    return found


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_every_database_survives_crashes_into_other_layouts(start_node, has_checkpoint):
    node = start_node("wide", Durability="commit")
    for turn, (layout, partitions) in enumerate([("single", 3), ("query", 16), ("wide", 2)]):
        with RespClient(node.port) as client:
            write_history(client, 2 * turn)
            if has_checkpoint:
                node.baton("checkpoint")
            write_history(client, 2 * turn + 1)
        expected = contents(node)
        assert {database for database, _ in expected} == set(DATABASES)
        node.kill()
        assert contents(node.restart(layout, PartitionsPerNode=partitions)) == expected
    with RespClient(node.port) as client:
        assert run_in(client, 5, ["FLUSHALL"], ["SET", "new", 1]) == [OK, OK]
    node.kill()
    assert contents(node.restart()) == {(5, b"new"): (b"1", -1)}


def test_a_backup_holds_every_database(start_node, tmp_path):
    node = start_node("wide", Durability="commit")
    with RespClient(node.port) as client:
        write_history(client, 0)
        node.baton("checkpoint")
        write_history(client, 1)
    node.baton("backup", tmp_path / "backup")
    batond("--data-dir", tmp_path / "restored", "--restore", tmp_path / "backup")
    assert contents(start_node(Durability="commit", DataDir=tmp_path / "restored")) == contents(node)


def test_a_reshape_keeps_every_database_and_what_a_connection_has_selected_watched_and_queued(node):
    with RespClient(node.port) as client, RespClient(node.port) as other:
        write_history(client, 0)
        for layout in ("wide", "query", "single"):
            run_in(client, 4, ["SET", "key", layout], ["WATCH", "key"], ["MULTI"], ["SELECT", 5], ["SET", "key", 5])
            expected = contents(node)
            wait_until(lambda layout=layout: node.baton("reshape", layout, status=None).returncode == 0, "the reshape")
            assert contents(node) == expected
            run_in(other, 4, ["APPEND", "key", "!"])
            assert client.pipeline([["EXEC"], ["GET", "key"]]) == [NULL_ARRAY, layout.encode() + b"!"]


def test_swapdb_exchanges_keys_deadlines_and_what_connections_see(shared_node, client, other):
    run_in(client, 0, ["MSET", "a", 0, "only in 0", 1])
    run_in(client, 3, ["SET", "a", 3, "EXAT", FAR_FUTURE_SECONDS], ["SET", "brief", 1, "PX", 200])
    assert other.pipeline([["WATCH", "a"], ["GET", "a"]]) == [OK, b"0"]
    assert client("SWAPDB", 0, 3) == OK
    assert other.pipeline([["MULTI"], ["EXEC"], ["EXPIRETIME", "a"]])[1:] == [NULL_ARRAY, FAR_FUTURE_SECONDS]
    with shared_node.native() as native:
        assert (native.get(b"a"), native.get(b"only in 0")) == (b"3", None)
    wait_until(lambda: shared_node.stats()["rows"] == 3, "the sweep to find the key in its new database")
    assert sizes(client) == {0: 1, 3: 2}


def test_swaps_and_moves_survive_crashes_with_checkpoints_among_them(start_node):
    node = start_node("wide", Durability="commit")
    for turn, (layout, partitions) in enumerate([("single", 3), ("query", 16), ("wide", 2)]):
        with RespClient(node.port) as client, ThreadPoolExecutor() as pool:
            write_history(client, turn)
            checkpoint = pool.submit(node.baton, "checkpoint")
            for step in itertools.count():
                source, target = step % 16, (3 * step + turn + 1) % 16
                moves = [["MOVE", "large", target], ["COPY", "small", "copy", "DB", target, "REPLACE"]]
                run_in(client, source, ["SWAPDB", source, target], ["APPEND", "text", step], *moves)
                if checkpoint.done() and step > 20:
                    break
            checkpoint.result()
            run_in(client, turn, ["FLUSHDB"], ["SWAPDB", turn, 15], ["SET", "after the swap", 1])
        expected = contents(node)
        node.kill()
        assert contents(node.restart(layout, PartitionsPerNode=partitions)) == expected
