"""What Redis's commands put in the redo log, and what a restart brings back."""

import time

import pytest

from harness import SANITIZED
from resp_client import OK, RespClient, as_dict, is_error


def fields_of(client, key):
    return as_dict(client("HGETALL", key))


@pytest.mark.parametrize("field_count", [200, 10_000 if SANITIZED else 100_000])
def test_only_the_changed_fields_of_a_hash_are_logged(start_node, field_count):
    node = start_node(Durability="commit")
    changes = [["HINCRBY", "hash", 1, 1], ["HDEL", "hash", 2], ["HSET", "hash", 2, "a", 3, "b"]] * 100
    with RespClient(node.port) as client:
        pairs = (word for name in range(field_count) for word in (name, 10**15))
        assert client("HSET", "hash", *pairs) == field_count
        before = node.stats()["durability"]["redo_used"]
        assert not any(map(is_error, client.pipeline([["MULTI"], *changes, ["EXEC"]])[-1]))
        assert 0 < node.stats()["durability"]["redo_used"] - before < 100 * len(changes)


def test_a_transaction_is_measured_by_what_it_logs_not_by_its_rows(start_node):
    with RespClient(start_node(Durability="commit", RedoLogSize="16M").port) as client:
        assert client.pipeline([["SET", "text", "x" * 3_000_000], ["HSET", "hash", "f", "x" * 7000]]) == [OK, 1]
        changes = [["APPEND", "text", "x"], ["HINCRBY", "hash", "n", 1]] * 1000
        assert client.pipeline([["MULTI"], *changes, ["EXEC"]])[-1][-2:] == [3_001_000, 1000]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_command_too_large_for_the_log_is_refused_whole(start_node, layout):
    with RespClient(start_node(layout, Durability="commit", RedoLogSize="16M").port) as client:
        assert client.pipeline([["APPEND", "text", "x" * 3_000_000]] * 2) == [3_000_000, 6_000_000]
        hset = ["HSET", "hash", "a", bytes(3_000_000), "b", bytes(3_000_000)]
        for commands in ([["RENAME", "text", "other"]], [hset], [["MULTI"], ["DEL", "text"], hset, ["EXEC"]]):
            assert b"RedoLogSize" in client.pipeline(commands)[-1].value
        assert client("KEYS", "*") == [b"text"]


def test_keys_that_expire_in_an_exec_leave_its_rename_the_redo_that_was_claimed_for_it(start_node):
    with RespClient(start_node(Durability="commit").port) as client:
        assert client("SET", "large", bytes(10_000_000)) == OK
        expiring = [["SET", f"{number:0100}", 1, "PXAT", 1 + time.time_ns() // 10**6 + 60] for number in range(1000)]
        client.pipeline(expiring)
        time.sleep(max(expiring[-1][-1] / 1000 - time.time(), 0) + 0.002)
        assert client.pipeline([["MULTI"], ["DBSIZE"], ["RENAME", "large", "other"], ["EXEC"]])[-1] == [1, OK]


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
