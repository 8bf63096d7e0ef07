"""Under `ulimit -v` or `ulimit -d`, a node refuses what the system has no room for, goes on, and starts again."""

import itertools
import json
import re
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from capped import MIB, allowance
from harness import BATOND, SANITIZED, run, wait_until
from native import Status
from resp_client import OK, PONG, RespClient, encode, is_error
from tables import Table

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizers need terabytes of address space")

LIMIT = 256 * MIB


def limited(resource, limit=LIMIT):
    return ["prlimit", f"--{resource}={limit}"]


def status_bytes(node, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{node.pid}/status").read_text())[1]) << 10


def sets(keys, value):
    return [["SET", key, value] for key in keys]


def msets(keys, value):
    return [["MSET", *(word for key in keys for word in (key, value))]]


def hsets(keys, value):
    return [["HSET", keys[0], *(word for key in keys for word in (key, value))]]


def fill(client, writes, size):
    """Until the node refuses. Returns the number of keys."""
    count, value = max(min(200, MIB // size), 1), bytes(size)
    for first in itertools.count(step=count):
        replies = client.pipeline(writes([f"{size}:{first + i}" for i in range(count)], value))
        if refusals := list(filter(is_error, replies)):
            assert all(is_error(reply, "OOM ") for reply in refusals)
            return client("DBSIZE")
    raise AssertionError


@pytest.mark.parametrize(
    ("layout", "resource", "writes", "size", "partitions"),
    [
        ("single", "as", sets, 4000, 4),
        ("wide", "data", msets, 1000, 16),
        ("query", "as", hsets, 3000, 1024),
        ("wide", "as", msets, 300_000, 4),
        ("single", "data", sets, 20 * MIB, 4),
    ],
)
def test_writes_are_refused_at_the_limit_and_the_node_restarts_under_it(
    start_node, layout, resource, writes, size, partitions
):
    settings = {"Durability": "epoch", "DataMemory": "1G", "PartitionsPerNode": partitions}
    node = start_node(layout, prefix=limited(resource), **settings)
    with RespClient(node.port) as client, node.native() as admin:
        count = fill(client, writes, size)
        # Whether a second value of many mebibytes fits depends on where the first one's buffers happened to lie.
        assert (size if size > MIB else LIMIT / 4) < admin.stats()["memory_used"] < LIMIT * 11 / 16
        assert node.log().count("the system gives no more memory") == 1
        assert admin.call(admin.CHECKPOINT).status == Status.OK
    with RespClient(node.restart().port) as client:
        assert client.pipeline([["DBSIZE"], ["FLUSHALL"]]) == [count, OK]
        wait_until(lambda: node.stats()["memory_used"] < MIB, "the rows to be freed")
        assert client("MSET", "a", bytes(100_000), "b", 2) == OK


def test_the_log_says_why_a_write_whose_redo_has_no_room_is_refused(start_node):
    node = start_node(prefix=limited("data"), Durability="epoch", DataMemory="1G", ClientBufferMemory="1G")
    with RespClient(node.port) as client:
        assert is_error(client("SET", "key", bytes(LIMIT // 4 - MIB)), "OOM ")
    assert node.log().count("the system gives no more memory") == 1


def test_the_defaults_fill_data_memory_and_other_sizes_can_use_what_was_mapped(start_node):
    node = start_node("wide", prefix=limited("data", 288 * MIB))
    with RespClient(node.port) as client:
        for writes, size, fullness in [(msets, 2000, 0.95), (msets, 50_000, 0.7), (sets, 9000, 0.7)]:
            fill(client, writes, size)
            stats = node.stats()
            assert stats["memory_used"] > fullness * stats["memory_limit"]
            assert client("FLUSHALL") == OK


def test_freed_memory_goes_back_to_the_system(start_node):
    node = start_node(prefix=limited("data"), DataMemory="24M")
    with RespClient(node.port) as client:
        before = status_bytes(node, "RssAnon")
        assert client("ECHO", bytes(20 * MIB)) == bytes(20 * MIB)
        wait_until(lambda: status_bytes(node, "RssAnon") < before + 8 * MIB, "the buffers to go back")


def test_rows_with_ordered_indexes_are_refused_at_the_limit(start_node):
    node = start_node(prefix=limited("as", 128 * MIB), DataMemory="1G")
    with node.native() as client:
        table = Table(client, "t", "id:int64:key text:text").create(**{f"i{i}": ["id"] for i in range(8)})
        for first in itertools.count(step=1000):
            replies = client.pipeline(table.row_request((first + i, bytes(500))) for i in range(1000))
            if (statuses := {reply.status for reply in replies}) != {Status.OK}:
                break
        assert statuses - {Status.OK} == {Status.DATA_MEMORY_FULL}
        assert table.read(0) == (0, bytes(500))


def test_the_redo_of_a_flood_of_deletions_finds_room_in_a_full_node(start_node):
    node = start_node("wide", prefix=limited("data", 192 * MIB), Durability="epoch")
    members = (b"%900d" % i for i in itertools.count())
    with RespClient(node.port) as client:
        batches = []
        while not is_error(client("SADD", len(batches), *(batch := list(itertools.islice(members, 500))))):
            batches.append(batch)
        assert node.stats()["memory_used"] > 0.9 * node.stats()["memory_limit"]
        assert set(client.pipeline(["SREM", key, *batch[1:]] for key, batch in enumerate(batches))) == {499}


def test_a_script_may_write_until_its_redo_has_no_room(start_node):
    node = start_node(prefix=limited("data", 128 * MIB), Durability="epoch")
    script = "local value = string.rep('x', 4000) for i = 1, ARGV[1] do redis.call('set', 'key', value) end return 1"
    with RespClient(node.port) as client:
        assert client("EVAL", script, 0, 1000) == 1
        assert is_error(client("EVAL", script, 0, 1_000_000), "OOM ")
    with RespClient(node.restart().port) as client:
        assert client("STRLEN", "key") == 4000


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_strings_grow_as_far_as_a_checkpoint_and_a_start_have_room_for(start_node, layout):
    limit = 128 * MIB
    node, length = start_node(layout, prefix=limited("data", limit), Durability="epoch", DataMemory="40M"), limit // 32
    with RespClient(node.port) as client, node.native() as admin:
        assert is_error(client("SETRANGE", 0, length, "x"), "OOM ")
        assert client("SETRANGE", 0, length - 1, "x") == length
        assert is_error(client("APPEND", 0, "x"), "OOM ")
        assert node.log().count("a string may not grow past 4.0 MiB") == 1
        assert any(is_error(client("SETRANGE", key, length - 1, "x"), "OOM ") for key in range(1, 32))
        count = fill(client, sets, 4000)
        assert admin.call(admin.CHECKPOINT).status == Status.OK
    with RespClient(node.restart().port) as client, node.native() as admin:
        assert client.pipeline([["DBSIZE"], ["STRLEN", 0]]) == [count, length]
        assert admin.call(admin.CHECKPOINT).status == Status.OK


def test_backups_that_have_no_room_for_a_value_are_refused(start_node):
    node = start_node(prefix=limited("data", 128 * MIB), Durability="epoch", DataMemory="1G")
    with RespClient(node.port) as client, node.native() as admin:
        assert client("SETRANGE", 0, 4 * MIB - 1, "x") == 4 * MIB
        assert admin.call(admin.CHECKPOINT).status == Status.OK
        fill(client, sets, 100_000)
        refusals = [reply.body for reply in admin.pipeline([(admin.BACKUP,)] * 4) if reply.status != Status.OK]
        assert refusals
        assert all(b"raise `ulimit -v` and `ulimit -d`" in refusal for refusal in refusals)
        assert admin.call(admin.CHECKPOINT).status == Status.OK


def test_under_a_high_limit_the_node_keeps_no_more_than_its_share_from_rows(start_node):
    assert status_bytes(start_node(prefix=limited("data", 64 << 30)), "VmData") < 1280 * MIB


def test_clients_that_take_all_the_rest_do_not_stop_the_node(start_node):
    node = start_node(prefix=limited("data", 128 * MIB), DataMemory="1G", ClientBufferMemory="1G")

    def have_gone():
        """Until then, a connection that finds no memory is closed."""
        with suppress(ConnectionError), socket.create_connection((node.host, node.port)) as probe:
            probe.sendall(b"INFO clients\r\nQUIT\r\n")
            with probe.makefile("rb") as replies:
                return b"connected_clients:2\r\n" in replies.read()
        return False

    with RespClient(node.port) as client:
        count = fill(client, sets, 4000)
        with ExitStack() as stack:
            for size in [MIB] * 50 + [50_000] * 200 + [3000] * 500:
                hoarder = stack.enter_context(socket.create_connection((node.host, node.port)))
                with suppress(ConnectionError):
                    hoarder.sendall(encode("SET", "key", bytes(size))[:-3])
        wait_until(have_gone, "them to go")
        assert client.pipeline([["PING"], ["DBSIZE"]]) == [PONG, count]


def test_data_that_does_not_fit_under_the_limit_ends_the_start_with_the_cause(start_node):
    node = start_node(Durability="epoch", DataMemory="100M")
    with RespClient(node.port) as client:
        fill(client, sets, 100_000)
    node.stop()
    result = run(*limited("data", 80 * MIB), BATOND, "--data-dir", node.data_dir, "--port", 0, status=3)
    assert "raise `ulimit -v` and `ulimit -d`" in result.stderr


@pytest.mark.parametrize("mebibytes", [64, 128, 256, 400, 512, 600, 1024])
def test_the_defaults_fit_the_usable_memory(mebibytes):
    report = json.loads(run(*limited("data", mebibytes * MIB), BATOND, "--check", "--json", "--cpus", 4).stdout)
    settings = report["settings"]
    assert allowance(settings["DataMemory"], settings["ClientBufferMemory"]) <= mebibytes * MIB
    assert settings["DataMemory"] >= mebibytes * MIB // (2 if mebibytes >= 256 else 3)
    assert (settings["ClientBufferMemory"] >= 160 * MIB) == (mebibytes >= 512)
    assert settings["ClientBufferMemory"] in (160 * MIB, mebibytes * MIB // 4)
    assert settings["ScriptMemoryLimit"] == mebibytes * MIB // 16 // MIB * MIB
    assert report["notices"] == []


def test_jemalloc_knows_all_of_its_settings():
    assert run(*limited("data"), BATOND, "--check").stderr == ""


def test_settings_that_do_not_fit_together_get_a_notice():
    report = json.loads(run(*limited("as"), BATOND, "--check", "--json", "--set", "DataMemory=200M").stdout)
    assert "the node may take 340.8 MiB, but this process may use only 256.0 MiB" in report["notices"][0]
