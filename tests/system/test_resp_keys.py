"""What the differential test can't show: time, size, and order in every layout."""

import socket

import pytest

from harness import SANITIZED, wait_until
from resp_client import NULL, OK, RespClient, encode, error, is_error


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


def test_a_huge_pipeline_written_before_any_read_is_answered_in_order(node_in_each_layout):
    rounds = 20 if SANITIZED else 500
    with RespClient(node_in_each_layout.port) as client:
        assert client("MSET", *(word for i in range(1000) for word in (f"k{i}", f"{i:03}"))) == OK
        client.send(b"".join(encode("GET", f"k{i}") for i in range(1000)) * rounds)
        expected = b"".join(b"$3\r\n%03d\r\n" % i for i in range(1000))
        for _ in range(rounds):
            assert client.replies.read(len(expected)) == expected


def test_a_connection_sees_its_commands_run_one_by_one(node_in_each_layout):
    commands, expected = [], []
    for i in range(50 if SANITIZED else 200):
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
    assert client("SCAN", 0, "COUNT", 0, "COUNT", 5) == client("SCAN", 0, "MATCH") == error("ERR syntax error")
    assert len(client("SCAN", 2**64 - 1)) == 2


def test_keys_and_values_may_reach_their_limits_and_no_further(client):
    longest_key, longest_value = b"k" * 2**16, b"v" * 2**26
    assert client("SET", longest_key, longest_value) == OK
    assert is_error(client("APPEND", longest_key, "v"), "ERR string exceeds maximum allowed size")
    assert client("GET", longest_key) == longest_value
    for command in (["SET", longest_key + b"k", 1], ["MSET", "a", 1, longest_key + b"k", 1]):
        assert is_error(client(*command), "ERR key is longer than")
    assert client("DBSIZE") == 1


def test_a_write_far_beyond_the_end_of_a_string_is_refused(client):
    assert client("SET", "text", "kept") == OK
    for key in ("text", "absent"):
        for offset in (2**26, 9_999_999_999, 2**63 - 1):
            assert is_error(client("SETRANGE", key, offset, "x"), "ERR string exceeds maximum allowed size")
    assert client("MGET", "text", "absent") == [b"kept", NULL]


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


@pytest.mark.parametrize("commands", [[["INCR", "n"]], [["MULTI"], ["INCR", "n"], ["MSET", "a", 1, "b", 2], ["EXEC"]]])
def test_other_clients_are_served_while_keys_runs(node, client, commands):
    fill(client, (f"{i:0200}" for i in range(5000 if SANITIZED else 20_000)))

    def round_trips_during_keys():
        client.send(encode("INCR", "n") + encode("KEYS", "*" + "[0-9]" * 30 + "x*") + encode("INCR", "n"))
        while not is_finished():
            other.pipeline(commands)
        before, _, after = client.receive(), client.receive(), client.receive()
        return after - before

    def is_finished():
        return client.socket.recv(100, socket.MSG_PEEK).count(b"\n") == 3

    with RespClient(node.port) as other:
        wait_until(lambda: round_trips_during_keys() > 10)


def test_flushall_hides_the_keys_at_once_and_frees_them_later(node, client):
    fill(client, range(20_000))
    full = node.stats()["memory_used"]
    assert client.pipeline([["FLUSHALL"], ["GET", 0], ["SET", 1, "new"], ["DBSIZE"]]) == [OK, NULL, OK, 1]
    wait_until(lambda: node.stats()["memory_used"] < full - 2_000_000)
    assert client("GET", 1) == b"new"
