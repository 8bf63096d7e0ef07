"""What comparing single replies with a real server can't show of sets and sorted sets."""

import re

import pytest

from harness import wait_until
from resp_client import NULL_ARRAY, OK, RespClient, encode, error, is_error

KINDS = {
    "H": ("HSET", "HRANDFIELD", lambda name: (name, 1)),
    "S": ("SADD", "SRANDMEMBER", lambda name: (name,)),
    "Z": ("ZADD", "ZRANDMEMBER", lambda name: (1, name)),
}


def fill(client, kind, count, key="k"):
    add, _, words_of = KINDS[kind]
    names = [b"m%d" % i for i in range(count)]
    assert client(add, key, *(word for name in names for word in words_of(name))) == count
    return set(names)


@pytest.mark.parametrize("kind", KINDS)
def test_a_scan_meets_each_member_once_while_the_key_grows(client, kind):
    add, _, words_of = KINDS[kind]
    names, seen, cursor, pages = fill(client, kind, 2000), [], 0, 0
    while cursor != b"0":
        cursor, page = client(kind + "SCAN", "k", cursor, "COUNT", 100, "MATCH", "m*")
        seen += page[:: 1 if kind == "S" else 2]
        pages += 1
        client(add, "k", *(word for i in range(50) for word in words_of(f"new {pages} {i}")))
    assert sorted(seen) == sorted(names)
    assert 20 <= pages < 100

    fill(client, kind, 100, "small")
    cursor, page = client(kind + "SCAN", "small", 0, "COUNT", 1)
    assert (cursor, len(page)) == (b"0", 100 if kind == "S" else 200)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [5, 1000])
def test_random_picks_are_members_and_differ_unless_the_count_is_negative(client, kind, size):
    names, pick = fill(client, kind, size), KINDS[kind][1]
    assert client(pick, "k") in names
    for count in (2, 40, 900, 2000):
        picks = client(pick, "k", count)
        assert len(picks) == len(names.intersection(picks)) == min(count, size)
    assert set(client(pick, "k", -30 * size)) == names
    assert is_error(client(pick, "k", -9_999_999_999), "ERR value is out of range")


@pytest.mark.parametrize("size", [100, 3000])
def test_what_was_popped_stays_gone_after_a_crash(start_node, size):
    node = start_node(Durability="commit")
    with RespClient(node.port) as client:
        names = fill(client, "S", size)
        assert client("EXPIRE", "k", 10_000) == 1
        popped = [client("SPOP", "k"), *client("SPOP", "k", 5)]
        node.baton("checkpoint")
        popped += client("SPOP", "k", size // 2)
    node.kill()
    with RespClient(node.restart().port) as client:
        assert sorted(popped + client("SMEMBERS", "k")) == sorted(names)
        assert client("TTL", "k") > 0


def test_a_member_is_as_long_as_a_key_at_most(client):
    longest, refusal = b"m" * 65536, error("ERR member is longer than 64 KiB")
    assert client("SADD", "s", "a", longest + b"m") == refusal
    assert client("ZADD", "z", 1, "a", 2, longest + b"m") == refusal
    assert client("ZINCRBY", "z", 1, longest + b"m") == refusal
    assert client("EXISTS", "s", "z") == 0
    assert client("SADD", "s", "a", longest) == 2
    assert client("SMOVE", "s", "t", longest) == 1
    assert client("SREM", "t", longest + b"m") == 0
    assert client("ZADD", "z", 1, longest, 2, longest[1:], 3, "a") == 3
    assert client("ZPOPMIN", "z", 2) == [longest, b"1", longest[1:], b"2"]


def test_a_full_node_refuses_a_store_and_still_removes(start_node):
    with RespClient(start_node(DataMemory="16M").port) as client:
        fill(client, "Z", 20_000)
        assert client("SET", "target", "kept") == OK
        for copy in range(100):
            if (reply := client("ZUNIONSTORE", f"copy {copy}", 1, "k")) != 20_000:
                break
        assert is_error(reply, "OOM")
        assert is_error(client("ZRANGESTORE", "target", "k", 0, -1), "OOM")
        assert client("GET", "target") == b"kept"
        assert client("ZREMRANGEBYRANK", "k", 1, -1) == 19_999
        assert client("ZPOPMAX", "k") == [b"m0", b"1"]


def test_blocked_clients_are_served_in_order_by_whatever_fills_the_key(node_in_each_layout):
    port = node_in_each_layout.port
    with RespClient(port) as client, RespClient(port) as first, RespClient(port) as second:
        assert client("BZPOPMIN", "a", 0.01) == NULL_ARRAY
        fill(client, "Z", 3, "source")
        for feed in (["ZADD", "b", 1, "m0", 1, "m1", 1, "m2"], ["ZUNIONSTORE", "b", 1, "source"]):
            first.send(encode("BZPOPMAX", "a", "b", 0))
            wait_until(lambda: b"blocked_clients:1" in client("INFO", "clients"))
            second.send(encode("BZMPOP", 0, 2, "b", "c", "MIN", "COUNT", 5))
            wait_until(lambda: b"blocked_clients:2" in client("INFO", "clients"))
            assert client(*feed) == 3
            assert first.receive() == [b"b", b"m2", b"1"]
            assert second.receive() == [b"b", [[b"m0", b"1"], [b"m1", b"1"]]]


def contents(client, kind, key):
    if kind == "H":
        return set(client("HKEYS", key))
    return set(client("SMEMBERS", key) if kind == "S" else client("ZRANGE", key, 0, -1))


def used_memory(client):
    return int(re.search(rb"used_memory:(\d+)", client("INFO", "memory"))[1])


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_key_is_counted_copied_moved_reshaped_and_given_back(start_node, kind):
    node = start_node("wide", Durability="commit")
    with RespClient(node.port) as client:
        empty = used_memory(client)
        names = fill(client, kind, 20_000)
        assert 0.7 < client("MEMORY", "USAGE", "k") / (used_memory(client) - empty) < 1.5
        assert client("COPY", "k", "copy0") == 1
        assert client.pipeline([["RENAME", f"copy{i}", f"copy{i + 1}"] for i in range(4)]) == [OK] * 4
        node.baton("reshape", "single")
        assert client("MOVE", "copy4", 1) == 1
        assert contents(client, kind, "k") == names
    node.kill()
    with RespClient(node.restart("wide").port) as client:
        assert client("UNLINK", "k") == 1
        assert client("SELECT", 1) == OK
        assert contents(client, kind, "copy4") == names
        assert client("PEXPIRE", "copy4", 1) == 1
        wait_until(lambda: used_memory(client) < empty + 100_000, "the memory to be freed")


def test_a_union_that_could_never_be_sent_is_refused_and_can_still_be_stored(start_node):
    with RespClient(start_node(ClientOutputLimit="1M").port) as client:
        keys = [f"k{i}" for i in range(20)]
        for key in keys:
            assert client("SADD", key, *(f"{key} {i:0100}" for i in range(1000))) == 1000
        assert is_error(client("SUNION", *keys), "ERR the node has no buffer memory")
        assert is_error(client("ZUNION", len(keys), *keys), "ERR the node has no buffer memory")
        assert client("SUNIONSTORE", "all", *keys) == client("SINTERCARD", 1, "all") == 20_000
