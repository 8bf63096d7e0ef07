"""Memory that keys have given up is there for the next write, and a restart does not take it again."""

import pytest

from capped import MEMORY_CAP, MIB, assert_peak_below
from harness import SANITIZED, wait_until
from resp_client import OK, RespClient, is_error


def fill_with_strings(node, _client):
    assert "DataMemory" in node.baton("bench", "--workload", "mixed", "--keys", 10**6, "-insert", status=3).stderr


def fill_with_one_hash(_node, client):
    for first in range(0, 10**6, 2000):
        reply = client("HSET", "hash", *(word for name in range(first, first + 2000) for word in (name, "v" * 200)))
        if reply != 2000:
            assert is_error(reply, "OOM ")
            return


@pytest.mark.parametrize(
    ("layout", "fill", "removal"),
    [
        ("single", fill_with_strings, "FLUSHALL"),
        ("wide", fill_with_strings, "FLUSHALL ASYNC"),
        ("query", fill_with_strings, "FLUSHDB"),
        ("single", fill_with_one_hash, "DEL hash"),
        ("query", fill_with_one_hash, "UNLINK hash"),
        ("single", fill_with_one_hash, "PEXPIREAT hash 1"),
    ],
)
def test_a_full_node_takes_large_writes_right_behind_the_command_that_empties_it(start_node, layout, fill, removal):
    node = start_node(layout, DataMemory="32M")
    with RespClient(node.port) as client:
        fill(node, client)
        top_up = client.pipeline(["SET", f"top{number}", bytes(5000)] for number in range(1000))
        assert is_error(top_up[-1], "OOM ")
        # With several ldms, commands on different keys run in either order.
        barrier = [] if layout == "single" or "FLUSH" in removal else [["DBSIZE"]]
        # The first writes are small enough to arrive together with the removal.
        writes = [["SET", number, bytes(size)] for number, size in enumerate([10_000] * 4 + [2 * MIB] * 8)]
        replies = client.pipeline([removal.split(), *barrier, *writes])
        assert replies[-len(writes) :] == [OK] * len(writes)


VALUE = bytes(20_000)


def strings_that_expire(names):
    return [["SET", name, VALUE, "PX", 20] for name in names]


def hashes_that_expire(names):
    return [command for name in names for command in (["HSET", name, "field", VALUE], ["PEXPIRE", name, 20])]


def strings_that_are_deleted(names):
    return [command for name in names for command in (["SET", name, VALUE], ["DEL", name])]


@pytest.mark.skipif(SANITIZED, reason="it checks the node's memory")
@pytest.mark.parametrize(
    ("layout", "passing"),
    [("single", strings_that_expire), ("wide", hashes_that_expire), ("query", strings_that_are_deleted)],
)
def test_a_restart_fits_where_the_node_did_however_many_keys_have_come_and_gone(start_node, layout, passing):
    # The log is so large that no checkpoint cuts the history short.
    node = start_node(layout, prefix=MEMORY_CAP, Durability="commit", DataMemory="32M", RedoLogSize="1G")
    lasting = 1000
    with RespClient(node.port) as client:
        for first in range(0, lasting, 100):
            assert set(client.pipeline(["SET", name, VALUE] for name in range(first, first + 100))) == {OK}
        at_rest = node.stats()["memory_used"]
        for first in range(lasting, lasting + 2800, 200):
            assert not any(map(is_error, client.pipeline(passing(range(first, first + 200)))))
            wait_until(lambda: client("DBSIZE") == lasting, "the keys to expire")
            wait_until(lambda: node.stats()["memory_used"] < at_rest + 2 * MIB, "their memory to be freed")
    running_peak = node.resident_bytes(peak=True) // MIB
    node.kill()
    with RespClient(node.restart().port) as client:
        assert client.pipeline([["SET", "one more", bytes(MIB)], ["DBSIZE"]]) == [OK, lasting + 1]
    assert_peak_below(node, running_peak + 32)
