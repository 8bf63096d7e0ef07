"""What recv answers itself: RESET, COMMAND GETKEYS and WAIT, and how refused clients are counted and logged."""

import contextlib

import pytest

from figures import info
from groups import Group
from harness import wait_until
from resp_client import NULL, OK, RespClient, error, is_error
from shards import LOWER, UPPER, Cluster, key_in

NOT_AN_INTEGER = error("ERR value is not an integer or out of range")
BAD_KEYS = error("ERR Invalid arguments specified for command")


@pytest.fixture(scope="module")
def client(start_module_node):
    with RespClient(start_module_node().port) as client:
        yield client


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("MEMORY USAGE k SAMPLES 1", [b"k"]),
        ("XINFO STREAM k", [b"k"]),
        ("XGROUP CREATE k g $", [b"k"]),
        ("XINFO HELP", error("ERR The command has no key arguments")),
        ("XINFO NOSUCH k", error("ERR Invalid command specified")),
        ("XGROUP CREATE k", error("ERR Invalid number of arguments specified for command")),
        ("ZUNION 3 a b", BAD_KEYS),
        ("XREAD COUNT 1 k 0", BAD_KEYS),
        ("EVAL script 0", []),
    ],
)
def test_getkeys_finds_the_keys_of_subcommands_and_refuses_a_call_without_any(client, command, expected):
    assert client("COMMAND", "GETKEYS", *command.split()) == expected


def test_wait_and_memory_usage_refuse_numbers_in_the_words_of_redis(client):
    assert client("WAIT", 0, 2**63 - 1) == error("ERR timeout is out of range")
    assert client("WAIT", 0, -1) == error("ERR timeout is negative")
    assert client("MEMORY", "USAGE", "k", "SAMPLES", "-x") == NOT_AN_INTEGER
    assert client("MEMORY", "USAGE", "k", "SAMPLES", -1) == error("ERR syntax error")


def test_reset_undoes_readonly(etcd, start_node):
    group = Group(etcd, start_node)
    group.fill("single", "single")
    with RespClient(group.nodes[1].port) as backup:
        assert backup("READONLY") == OK
        wait_until(lambda: backup("GET", "key") == NULL, "the backup to serve reads")
        assert not is_error(backup("RESET"))
        assert is_error(backup("GET", "key"), "READONLY This node is a backup")


def test_a_clusters_errors_are_counted_by_their_names(etcd, start_node):
    cluster = Cluster(etcd, start_node)
    (first,) = cluster.add("single")
    cluster.add("single")
    cluster.move(first, 1, UPPER)
    with RespClient(first.port) as client:
        assert client("CONFIG", "RESETSTAT") == OK
        assert is_error(client("GET", key_in(UPPER)), "MOVED ")
        assert is_error(client("MGET", key_in(LOWER), key_in(UPPER)), "CROSSSLOT ")
        assert info(client, "errorstats") == {"errorstat_MOVED": {"count": 1}, "errorstat_CROSSSLOT": {"count": 1}}


def test_clients_without_the_password_are_all_counted_but_do_not_fill_the_log(start_node, password_file):
    password_file.chmod(0o600)
    node, count = start_node("single", PasswordFile=password_file, LoginTimeout=600_000), 8
    with contextlib.ExitStack() as stack:
        operator = stack.enter_context(RespClient(node.port))
        assert operator("AUTH", "open sesame") == OK
        for _ in range(count):
            # Far more errors than the kernel's buffers take.
            with contextlib.suppress(ConnectionError):
                stack.enter_context(RespClient(node.port)).send(b"a\r\n" * 400_000)
        wait_until(lambda: info(operator)["client_output_buffer_limit_disconnections"] == count, "the closes")
    assert 1 <= node.log().count("it has not authenticated") < count
