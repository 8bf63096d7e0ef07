"""What the differential test can't show: time, size, order in every layout, and restarts."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SANITIZED, wait_until
from resp_client import NULL, NULL_ARRAY, OK, RespClient, encode, error, is_error


def fill(client, names, *options):
    assert set(client.pipeline(["SET", name, "x" * 100, *options] for name in names)) == {OK}


def scan(client, *options, between_calls=lambda: None):
    cursor, keys = b"0", []
    while True:
        cursor, page = client("SCAN", cursor, *options)
        keys += page
        if cursor == b"0":
            return keys
        between_calls()


def fields_of(client, key):
    words = client("HGETALL", key)
    return dict(zip(words[::2], words[1::2], strict=True))


@pytest.fixture
def client(node):
    with RespClient(node.port) as client:
        yield client


def test_a_huge_pipeline_written_before_any_read_is_answered_in_order(node_in_each_layout):
    rounds = 50 if SANITIZED else 500
    with RespClient(node_in_each_layout.port) as client:
        assert client("MSET", *(word for i in range(1000) for word in (f"k{i}", f"{i:03}"))) == OK
        client.send(b"".join(encode("GET", f"k{i}") for i in range(1000)) * rounds)
        expected = b"".join(b"$3\r\n%03d\r\n" % i for i in range(1000))
        for _ in range(rounds):
            assert client.replies.read(len(expected)) == expected


def test_a_connection_sees_its_commands_run_one_by_one(node_in_each_layout):
    commands, expected = [], []
    for i in range(200):
        text = b"%d" % (i + 1)
        commands += [
            ["INCR", "a"],
            ["GET", "a"],
            ["INCR", "b"],
            ["MGET", "a", "b"],
            ["SET", i, 1],
            ["DBSIZE"],
            ["ECHO", i + 1],
        ]
        expected += [i + 1, text, i + 1, [text, text], OK, i + 3, text]
    with RespClient(node_in_each_layout.port) as client:
        assert client.pipeline(commands) == expected


def test_an_expired_key_is_invisible_to_every_command(client):
    probes = [
        (["GET", 0], NULL),
        (["EXISTS", 1, 1], 0),
        (["TTL", 2], -2),
        (["PERSIST", 3], 0),
        (["DEL", 4], 0),
        (["RENAME", 5, "other"], error("ERR no such key")),
        (["SET", 6, 1, "XX"], NULL),
        (["MGET", 7, 8], [NULL, NULL]),
        (["HLEN", 9], 0),
        (["KEYS", "*"], []),
        (["APPEND", 10, "ab"], 2),
        (["TTL", 10], -1),
    ]
    fill(client, range(11), "PX", 30)
    wait_until(lambda: client("PTTL", 10) == -2)
    assert scan(client) == []
    assert client.pipeline(command for command, _ in probes) == [reply for _, reply in probes]


def test_expired_keys_give_their_memory_back_unread(node, client):
    fill(client, range(20_000))
    assert client("HSET", "hash", *range(40_000)) == 20_000
    full = node.stats()["memory_used"]
    assert set(client.pipeline(["PEXPIRE", name, 20] for name in [*range(20_000), "hash"])) == {1}
    wait_until(lambda: node.stats()["rows"] == 0 and node.stats()["memory_used"] < full - 2_500_000)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_scan_returns_every_lasting_key_while_the_index_grows(start_node, layout):
    with RespClient(start_node(layout).port) as client:
        lasting = {b"lasting:%d" % i for i in range(1000)}
        fill(client, lasting)
        batches = iter(range(20))

        def add_keys():
            if (batch := next(batches, None)) is not None:
                fill(client, range(batch * 1000, (batch + 1) * 1000))

        assert set(scan(client, "MATCH", "lasting:*", "COUNT", 100, between_calls=add_keys)) == lasting


def test_scan_filters_by_type_and_checks_its_arguments(client):
    client.pipeline([["SET", "string", 1], ["HSET", "hash", "f", 1], ["SET", "a" * 5000, 1]])
    assert scan(client, "TYPE", "HASH") == [b"hash"]
    assert scan(client, "TYPE", "string", "MATCH", "s*") == [b"string"]
    assert scan(client, "TYPE", "list") == []
    assert scan(client, "MATCH", "a*" * 2000 + "b") == []
    assert client("SCAN", "x") == error("ERR invalid cursor")
    assert client("SCAN", 0, "COUNT", 0) == client("SCAN", 0, "MATCH") == error("ERR syntax error")
    assert len(client("SCAN", 2**64 - 1)) == 2


def test_keys_and_values_may_reach_their_limits_and_no_further(client):
    longest_key, longest_value = b"k" * 2**16, b"v" * 2**26
    assert client("SET", longest_key, longest_value) == OK
    assert is_error(client("APPEND", longest_key, "v"), "ERR string exceeds maximum allowed size")
    assert client("GET", longest_key) == longest_value
    for command in (["SET", longest_key + b"k", 1], ["MSET", "a", 1, longest_key + b"k", 1]):
        assert is_error(client(*command), "ERR key is longer than")
    assert client("DBSIZE") == 1


def test_full_memory_refuses_growth_whole_and_lets_reads_and_deletes_go_on(start_node):
    with RespClient(start_node(DataMemory="16M").port) as client:
        assert client("HSET", "hash", *range(2000)) == 1000
        replies = client.pipeline(["SET", i, "x" * 100_000] for i in range(200))
        assert replies[0] == OK
        assert is_error(replies[-1], "OOM ")
        assert is_error(client("MSET", "small", 1, "large", "x" * 1_000_000), "OOM ")
        assert is_error(client("HSET", "hash", 0, "changed", "large", "x" * 1_000_000), "OOM ")
        assert client.pipeline([["GET", "small"], ["HGET", "hash", 0], ["HDEL", "hash", 0]]) == [NULL, b"1", 1]
        assert client("DEL", *range(50)) == 50
        assert client("SET", "large", "x" * 1_000_000) == OK


def test_one_field_of_a_large_hash_is_logged_alone(start_node):
    node = start_node(Durability="commit")
    with RespClient(node.port) as client:
        assert client("HSET", "hash", *range(200_000)) == 100_000
        before = node.stats()["durability"]["redo_used"]
        assert client.pipeline([["HINCRBY", "hash", 10, 1], ["HDEL", "hash", 12]]) == [12, 1]
        assert node.stats()["durability"]["redo_used"] - before < 20_000


@pytest.mark.parametrize("checkpoint", [False, True])
def test_hashes_and_deadlines_survive_a_crash(start_node, checkpoint):
    node = start_node(Durability="commit")
    keys = ["small", "large", "grown", "moved", "shrunk"]
    with RespClient(node.port) as client:
        client.pipeline(["HSET", key, *range(4)] for key in ("small", "grown"))
        client.pipeline(["HSET", key, *range(4000)] for key in ("large", "moving", "shrunk", "emptied"))
        if checkpoint:
            node.baton("checkpoint")
        changes = [
            ["HSET", "small", "f", "v"],
            ["PEXPIREAT", "large", 10**13],
            ["HSET", "large", 0, "changed", "new", "field"],
            ["HSET", "grown", *range(1000)],
            ["RENAME", "moving", "moved"],
            ["HINCRBY", "moved", 2, 5],
            ["HDEL", "shrunk", *range(2, 4000)],
            ["HDEL", "emptied", *range(4000)],
            ["APPEND", "text", "ab"],
            ["APPEND", "text", "cd"],
        ]
        assert not any(map(is_error, client.pipeline(changes)))
        expected = [fields_of(client, key) for key in keys]
    node.kill()
    with RespClient(node.restart("wide").port) as client:
        assert [fields_of(client, key) for key in keys] == expected
        assert client.pipeline([["PEXPIRETIME", "large"], ["GET", "text"], ["DBSIZE"]]) == [10**13, b"abcd", 6]


def run_together(port, *jobs):
    """Runs each job on its own connection and thread, and raises what any of them raised."""
    with ThreadPoolExecutor(len(jobs)) as pool:

        def run_job(job):
            with RespClient(port) as client:
                job(client)

        list(pool.map(run_job, jobs))


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_no_client_sees_half_of_an_atomic_command(start_node, layout):
    keys = [f"k{i}" for i in range(8)]
    node = start_node(layout)
    with RespClient(node.port) as client:
        assert client("SET", "here", 1) == OK

    def write(client, order):
        for i in range(40):
            client.pipeline(
                [
                    ["MSET", *(word for key in order for word in (key, i))],
                    ["MULTI"],
                    *(["INCR", key] for key in order),
                    ["EXEC"],
                    ["RENAME", "here", "there"],
                    ["DEL", *order],
                    ["RENAME", "there", "here"],
                ]
            )

    def read(client):
        for _ in range(120):
            values, present, places = client.pipeline([["MGET", *keys], ["EXISTS", *keys], ["EXISTS", "here", "there"]])
            assert len(set(values)) == 1
            assert (present in (0, len(keys)), places) == (True, 1)

    run_together(node.port, lambda client: write(client, keys), lambda client: write(client, keys[::-1]), read, read)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_watch_loses_no_update(start_node, layout):
    node = start_node(layout)

    def add_fifty(client):
        added = 0
        while added < 50:
            _, count = client.pipeline([["WATCH", "count"], ["GET", "count"]])
            update = ["SET", "count", 1 if count == NULL else int(count) + 1]
            added += client.pipeline([["MULTI"], update, ["EXEC"]])[-1] == [OK]

    run_together(node.port, *[add_fifty] * 4)
    with RespClient(node.port) as client:
        assert client("GET", "count") == b"200"


def test_a_watched_key_that_expires_aborts_the_transaction(client):
    assert client.pipeline([["SET", "key", 1, "EX", 100], ["WATCH", "key"], ["MULTI"], ["EXEC"]])[-1] == []
    *_, lifetime = client.pipeline([["PEXPIRE", "key", 100], ["WATCH", "key"], ["PTTL", "key"]])
    wait_until(lambda: client("PTTL", "key") == -2)
    assert client.pipeline([["MULTI"], ["EXEC"]])[-1] == NULL_ARRAY or lifetime == -2


def test_a_transaction_that_is_never_executed_changes_nothing(node, client):
    with RespClient(node.port) as leaver:
        assert leaver.pipeline([["WATCH", "key"], ["MULTI"], ["SET", "key", 1], ["MULTI"], ["WATCH", "key"]])[3:] == [
            error("ERR MULTI calls can not be nested"),
            error("ERR WATCH inside MULTI is not allowed"),
        ]
    assert client("INCR", "key") == 1
