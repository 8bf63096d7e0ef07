"""What the random commands of random_streams.py can't show of streams: time, waiting, limits and internals."""

import time

import pytest

from harness import SANITIZED, wait_until
from listeners import Clients
from resp_client import NULL_ARRAY, OK, RespClient, Typed, as_dict, is_error

FIELDS = [b"f", b"v"]


def fill(client, key, count):
    for first in range(1, count + 1, 5000):
        numbers = range(first, min(first + 5000, count + 1))
        assert not any(map(is_error, client.pipeline(["XADD", key, number, *FIELDS] for number in numbers)))


def read_group(consumer, *options, key="s", after=">"):
    return ["XREADGROUP", "GROUP", "g", consumer, *options, "STREAMS", key, after]


@pytest.fixture
def client(start_node):
    with RespClient(start_node().port) as client:
        yield client


@pytest.fixture(params=["single", "wide", "query"])
def node(start_node, request):
    return start_node(request.param, Durability="commit")


@pytest.fixture
def clients(node):
    with Clients(node.port) as opened:
        yield opened


def test_ids_follow_the_clock(client):
    before_ms = time.time_ns() // 10**6
    replies = client.pipeline([["XADD", "s", "*", *FIELDS]] * 500)
    ids = [tuple(map(int, reply.split(b"-"))) for reply in replies]
    assert ids == sorted(set(ids))
    assert before_ms - 1000 < ids[0][0] <= ids[-1][0] < time.time_ns() // 10**6 + 1000


def test_an_approximate_trim_takes_whole_chunks_up_to_its_limit(client):
    fill(client, "s", 12_050)
    described = as_dict(client("XINFO", "STREAM", "s"))
    assert (described[b"radix-tree-keys"], described[b"radix-tree-nodes"]) == (121, 3)
    assert client("XTRIM", "s", "MAXLEN", "~", 11_951) == 0
    assert client("XTRIM", "s", "MAXLEN", "~", 11_800) == 200
    assert client("XTRIM", "s", "MINID", "~", 400) == 100
    assert client("XTRIM", "s", "MAXLEN", "~", 0, "LIMIT", 250) == 200
    assert client("XTRIM", "s", "MAXLEN", "~", 0) == 10_000
    assert client.pipeline([["XADD", "s", "MAXLEN", "~", 1000, "*", *FIELDS], ["XLEN", "s"]])[1] == 1051


def test_lag_is_that_of_redis_7_2(client):
    def after(*command):
        assert not is_error(client(*command))
        group = as_dict(client("XINFO", "GROUPS", "s")[0])
        return tuple(None if isinstance(group[name], Typed) else group[name] for name in (b"entries-read", b"lag"))

    fill(client, "s", 10)
    assert after("XGROUP", "CREATE", "s", "g", 0) == (None, 10)
    assert after(*read_group("c", "COUNT", 2)) == (2, 8)
    assert after("XTRIM", "s", "MINID", 5) == (2, 6)
    assert after(*read_group("c", "COUNT", 1)) == (5, 5)
    assert after("XDEL", "s", 7) == (5, None)
    assert after(*read_group("c", "COUNT", 2)) == (None, None)
    assert after(*read_group("c")) == (10, 0)
    assert after("XGROUP", "SETID", "s", "g", 8, "ENTRIESREAD", 8) == (8, 2)
    assert after("XTRIM", "s", "MAXLEN", 0) == (8, 0)


def test_a_consumer_is_made_by_asking_and_active_once_it_gets_an_entry(client):
    assert client.pipeline([["XGROUP", "CREATE", "s", "g", "$", "MKSTREAM"], read_group("c")]) == [OK, NULL_ARRAY]
    assert as_dict(client("XINFO", "CONSUMERS", "s", "g")[0])[b"inactive"] == -1
    client.pipeline([["XADD", "s", 1, *FIELDS], read_group("c")])
    assert as_dict(client("XINFO", "CONSUMERS", "s", "g")[0])[b"inactive"] >= 0


def test_watch_sees_entries_but_not_groups(client):
    fill(client, "s", 2)
    quiet = [["XGROUP", "CREATE", "s", "g", 0], read_group("c"), ["XACK", "s", "g", 1]]
    assert client.pipeline([["WATCH", "s"], *quiet, ["MULTI"], ["EXEC"]])[-1] == []
    assert client.pipeline([["WATCH", "s"], ["XDEL", "s", 1], ["MULTI"], ["EXEC"]])[-1] == NULL_ARRAY


def test_help_lists_the_subcommands_and_keys_are_found_behind_any_names(client):
    assert [len(client(name, "HELP")) for name in ("XGROUP", "XINFO")] == [6, 4]
    command = ["XREADGROUP", "GROUP", "streams", "streams", "STREAMS", "a", "b", ">", ">"]
    assert client("COMMAND", "GETKEYS", *command) == [b"a", b"b"]


def test_names_have_a_limit(client):
    longest, longer = "n" * 4096, "n" * 4097
    fill(client, "s", 2000)
    assert client("XGROUP", "CREATE", "s", longest, 0) == OK
    assert len(client("XREADGROUP", "GROUP", longest, longest, "STREAMS", "s", ">")[0][1]) == 2000
    assert is_error(client("XGROUP", "CREATE", "s", longer, 0), "ERR group name is longer than 4 KiB")
    for command in (
        ["XGROUP", "CREATECONSUMER", "s", longest, longer],
        ["XREADGROUP", "GROUP", longest, longer, "STREAMS", "s", ">"],
        ["XCLAIM", "s", longest, longer, 0, 1],
        ["XAUTOCLAIM", "s", longest, longer, 0, 0],
    ):
        assert is_error(client(*command), "ERR consumer name is longer than 4 KiB")


def test_every_blocked_reader_gets_what_was_added_after_it_asked(clients):
    client = clients.own
    fill(client, "s", 1)
    readers = [clients.block("XREAD", "BLOCK", 0, "STREAMS", "absent", "s", "$", "$") for _ in range(2)]
    later = clients.block("XREAD", "COUNT", 1, "BLOCK", 0, "STREAMS", "s", 3)
    client.pipeline([["MULTI"], ["XADD", "s", 2, *FIELDS], ["XADD", "s", 3, *FIELDS], ["EXEC"]])
    for reader in readers:
        assert reader.receive() == [[b"s", [[b"2-0", FIELDS], [b"3-0", FIELDS]]]]
    client("XADD", "s", 4, *FIELDS)
    assert later.receive() == [[b"s", [[b"4-0", FIELDS]]]]
    assert client("XREAD", "BLOCK", 5, "STREAMS", "s", "$") == NULL_ARRAY


def test_blocked_consumers_get_an_entry_each_in_their_order_and_keep_it_in_a_crash(node, clients):
    client = clients.own
    assert client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM") == OK
    consumers = [clients.block(*read_group(name, "BLOCK", 0)) for name in "abc"]
    for number, consumer in enumerate(consumers[:2], 1):
        client("XADD", "s", number, *FIELDS)
        assert consumer.receive() == [[b"s", [[b"%d-0" % number, FIELDS]]]]
    node.kill()
    with RespClient(node.restart().port) as client:
        assert [each[1:4:2] for each in client("XINFO", "CONSUMERS", "s", "g")] == [[b"a", 1], [b"b", 1], [b"c", 0]]


def test_a_blocked_consumer_gets_the_entries_that_its_group_is_set_back_to(clients):
    client = clients.own
    client.pipeline([["XADD", "s", 1, *FIELDS], ["XGROUP", "CREATE", "s", "g", "$"]])
    consumer = clients.block(*read_group("c", "BLOCK", 0))
    client("XGROUP", "SETID", "s", "g", 0)
    assert consumer.receive() == [[b"s", [[b"1-0", FIELDS]]]]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_long_stream_with_many_pending_entries_survives_a_rename_and_a_crash(start_node, checkpoint):
    count = 5000 if SANITIZED else 30_000
    node = start_node("wide", Durability="commit")
    survey = ["XINFO", "STREAM", "moved", "FULL", "COUNT", 0]
    with RespClient(node.port) as client:
        fill(client, "s", count)
        assert client("XGROUP", "CREATE", "s", "g", 0) == OK
        client.pipeline(read_group(number % 7, "COUNT", count // 20) for number in range(19))
        assert client("RENAME", "s", "moved") == OK
        if checkpoint:
            node.baton("checkpoint")
        assert client("XACK", "moved", "g", *range(1, count // 2, 2)) == count // 4
        assert client("XDEL", "moved", *range(1, count, 5)) == count // 5
        assert client("XAUTOCLAIM", "moved", "g", "other", 0, count // 4, "COUNT", count // 4)[2]
        assert client("XGROUP", "DELCONSUMER", "moved", "g", 1) > 0
        before = client(*survey)
    node.kill()
    with RespClient(node.restart("single").port) as client:
        after = client(*survey)
        assert after[:2] + after[6:] == before[:2] + before[6:]


def test_a_reshape_carries_a_stream_and_its_blocked_clients(node, clients):
    client = clients.own
    fill(client, "s", 300)
    client.pipeline([["XGROUP", "CREATE", "s", "g", 0], read_group("c")])
    reader = clients.block("XREAD", "BLOCK", 0, "STREAMS", "s", "$")
    consumer = clients.block(*read_group("c", "BLOCK", 0))
    for layout in ("four-stage", "wide"):
        node.baton("reshape", layout)
    client("XADD", "s", 301, *FIELDS)
    assert reader.receive() == consumer.receive() == [[b"s", [[b"301-0", FIELDS]]]]
    assert client.pipeline([["XLEN", "s"], ["XPENDING", "s", "g"]]) == [301, [301, b"1-0", b"301-0", [[b"c", b"301"]]]]


def test_an_expired_stream_gives_all_its_memory_back(start_node):
    node = start_node()
    with RespClient(node.port) as client:
        empty = node.stats()["memory_used"]
        fill(client, "s", 5000)
        client.pipeline([["XGROUP", "CREATE", "s", "g", 0], read_group("c")])
        assert client("MEMORY", "USAGE", "s") > 5000 * 50
        wait_until(lambda: node.stats()["memory_used"] > empty + 5000 * 50, "the stream to be counted")
        assert client("PEXPIRE", "s", 1) == 1
        wait_until(lambda: node.stats()["memory_used"] < empty + 5000, "the stream to be freed")


def test_only_what_changes_is_logged(start_node):
    node = start_node(Durability="commit")
    with RespClient(node.port) as client:
        fill(client, "s", 5000)
        client.pipeline([["XGROUP", "CREATE", "s", "g", 0], read_group("c"), ["XGROUP", "CREATECONSUMER", "s", "g", 1]])
        before = node.stats()["durability"]["redo_used"]
        assert client.pipeline([read_group("c")] * 100) == [NULL_ARRAY] * 100
        assert node.stats()["durability"]["redo_used"] == before
        changes = [["XADD", "s", "MAXLEN", 4000, "*", *FIELDS], read_group(1)] * 100
        changes += [["XGROUP", "DELCONSUMER", "s", "g", "c"], ["XTRIM", "s", "MAXLEN", 0]]
        assert not any(map(is_error, client.pipeline([["MULTI"], *changes, ["EXEC"]])[-1]))
        assert 0 < node.stats()["durability"]["redo_used"] - before < 100 * len(changes)


def test_workers_can_empty_the_stream_of_a_full_node(start_node):
    with RespClient(start_node(DataMemory="16M").port) as client:
        assert client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM") == OK
        while not is_error(client.pipeline([["XADD", "s", "*", "f", "v" * 1000]] * 1000)[-1], "OOM"):
            pass
        length = client("XLEN", "s")
        assert is_error(client(*read_group("c", "COUNT", 5000)), "OOM")
        assert client("XPENDING", "s", "g")[0] == 0
        ids = [entry[0] for entry in client(*read_group("c", "COUNT", 1000))[0][1]]
        assert client.pipeline([["XACK", "s", "g", *ids], ["XDEL", "s", *ids]]) == [1000, 1000]
        assert client.pipeline([["XADD", "s", "*", *FIELDS], ["XLEN", "s"]])[1] == length - 999
