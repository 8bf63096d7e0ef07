"""What the random commands of random_lists.py can't show of lists: length, memory, redo and limits."""

import pytest

from capped import MIB
from harness import SANITIZED, wait_until
from resp_client import OK, RespClient, is_error


def fill(client, key, count):
    elements = [b"%020d" % number for number in range(count)]
    client.pipeline(["RPUSH", key, *elements[first : first + 1000]] for first in range(0, count, 1000))
    return elements


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_long_list_survives_a_copy_a_reshape_and_a_crash(start_node, checkpoint):
    node = start_node("wide", Durability="commit")
    with RespClient(node.port) as client:
        copied = fill(client, "list", 5000 if SANITIZED else 50_000)
        assert client.pipeline([["COPY", "list", "copy"], ["RENAME", "list", "moved"]]) == [1, OK]
        if checkpoint:
            node.baton("checkpoint")
        node.baton("reshape", "query")
        changes = [["LTRIM", "moved", 500, -501], ["LSET", "moved", 1000, "set"], ["LREM", "moved", 0, copied[2000]]]
        changes += [["LINSERT", "moved", "AFTER", "set", "x" * 5000], ["LMOVE", "moved", "moved", "RIGHT", "LEFT"]]
        assert not any(map(is_error, client.pipeline(changes)))
    moved = [copied[-501], *copied[500:1500], b"set", b"x" * 5000, *copied[1501:2000], *copied[2001:-501]]
    node.kill()
    with RespClient(node.restart("single").port) as client:
        assert client.pipeline(["LRANGE", key, 0, -1] for key in ("list", "copy", "moved")) == [[], copied, moved]


def test_a_push_or_a_pop_logs_only_what_it_changes(start_node):
    node = start_node(Durability="commit")
    with RespClient(node.port) as client:
        fill(client, "list", 5000)
        before = node.stats()["durability"]["redo_used"]
        changes = [["LPUSH", "list", "x" * 20], ["RPOP", "list"], ["LTRIM", "list", 0, 10**6]] * 300
        assert not any(map(is_error, client.pipeline([["MULTI"], *changes, ["EXEC"]])[-1]))
        assert 0 < node.stats()["durability"]["redo_used"] - before < 40 * len(changes)


def test_an_expired_list_gives_all_its_memory_back(start_node):
    node = start_node()
    with RespClient(node.port) as client:
        empty = node.stats()["memory_used"]
        size = sum(map(len, fill(client, "list", 20_000)))
        assert size < client("MEMORY", "USAGE", "list") < 1.2 * size
        wait_until(lambda: size < node.stats()["memory_used"] - empty < 1.2 * size, "the list to be counted")
        assert client("PEXPIRE", "list", 1) == 1
        wait_until(lambda: node.stats()["memory_used"] < empty + 5000, "the list to be freed")


def test_a_full_node_refuses_what_adds_to_a_list_and_lets_workers_empty_it(start_node):
    element = b"e" * 10_000
    with RespClient(start_node(DataMemory="16M").port) as client:
        while not is_error(client.pipeline([["RPUSH", "list", element]] * 100)[-1], "OOM"):
            pass
        length = client("LLEN", "list")
        assert 12 * MIB < length * len(element) < 16 * MIB
        large = element * 30
        growing = [["LPUSH", "new", large], ["LINSERT", "list", "AFTER", element, large], ["LSET", "list", 0, large]]
        assert all(is_error(reply, "OOM") for reply in client.pipeline(growing))
        assert client.pipeline([["EXISTS", "new"], ["LLEN", "list"], ["LINDEX", "list", 0]]) == [0, length, element]
        freeing = [["LPOP", "list"], ["BRPOP", "list", 0], ["LREM", "list", 2, element], ["LTRIM", "list", 50, -1]]
        assert client.pipeline(freeing) == [element, [b"list", element], 2, OK]
        assert client("RPUSH", "list", element) == length - 53


@pytest.mark.skipif(SANITIZED, reason="it moves 192 MiB")
def test_an_element_or_an_entry_past_its_limit_is_refused_and_changes_nothing(start_node):
    too_long = bytes(64 * MIB - 7)
    with RespClient(start_node(DataMemory="256M", ClientBufferMemory="1G").port) as client:
        assert is_error(client("RPUSH", "list", "a", too_long), "ERR")
        assert is_error(client("XADD", "stream", 1, "f", too_long), "ERR")
        assert client.pipeline([["DBSIZE"], ["RPUSH", "list", too_long[1:]]]) == [0, 1]
