"""redis-cli and redis-benchmark on a sharded cluster. test_applications.py has the client libraries."""

import pytest

from groups import address
from harness import run, wait_until
from resp_client import RespClient
from shards import LOWER, UPPER, Cluster, key_in, slot_of


@pytest.fixture(scope="module")
def nodes(etcd, start_module_node):
    """The primary of the lower slots, its backup, and the primary of the upper ones."""
    cluster = Cluster(etcd, start_module_node)
    nodes = [*cluster.add("single", "single"), *cluster.add("single")]
    cluster.move(nodes[0], 1, UPPER)
    return nodes


def test_redis_cli_is_led_from_a_backup_to_each_keys_primary(nodes):
    low, high = key_in(LOWER).decode(), key_in(UPPER).decode()
    commands = f"SET {low} low\nSET {high} high\nGET {low}\nEVAL 'return redis.call(\"get\", KEYS[1])' 1 {high}\n"
    lines = run("redis-cli", "-c", "-p", nodes[1].port, input=commands).stdout.splitlines()
    assert lines[1::2] == ["OK", "OK", "low", "high"]
    assert lines[::2] == 2 * [
        f"-> Redirected to slot [{slot_of(key)}] located at {address(node)}"
        for key, node in [(low, nodes[0]), (high, nodes[2])]
    ]


def test_redis_cli_finds_the_cluster_sound_and_tells_its_primaries_apart(nodes):
    report = run("redis-cli", "--cluster", "check", address(nodes[1])).stdout
    assert "All nodes agree about slots configuration" in report and "All 16384 slots covered" in report
    short_ids = {line.split()[1] for line in report.splitlines() if "| 8192 slots |" in line}
    assert len(short_ids) == 2


def test_redis_benchmark_loads_each_primary(nodes):
    """Each of its tests takes a quarter of a second, so these stand for the rest."""
    options = ["--cluster", "-p", nodes[1].port, "-c", 2, "-n", 100, "-r", 1000, "-t", "incr,mset", "--csv"]
    result = run("redis-benchmark", *options)
    assert "Cluster has 2 master nodes" in result.stdout and result.stderr == ""
    assert [line.split('"')[1] for line in result.stdout.splitlines()[-2:]] == ["INCR", "MSET (10 keys)"]
    assert all(node.redis().keys("counter:*") for node in (nodes[0], nodes[2]))


def test_a_primary_that_is_not_heard_shows_as_failed_before_it_is_replaced(etcd, start_node):
    """go-redis looks for a new primary only while it is told so."""
    cluster = Cluster(etcd, start_node)
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    second.kill()
    with RespClient(first.port) as client:
        wait_until(lambda: b"master,fail?" in client("CLUSTER", "NODES"), "the suspicion")
        client("HELLO", 3)
        assert [shard[b"nodes"][0][b"health"] for shard in client("CLUSTER", "SHARDS")] == [b"online", b"fail"]
