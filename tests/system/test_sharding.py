"""scripts/run-shards.sh with the shipped configuration, moved to free ports."""

import os
import re
import signal
import subprocess

import pytest
import redis

from harness import BUILD, PATIENCE_SECONDS, ROOT, SANITIZER_REPORT, free_port, wait_until

SHARDS = ["shard-0", "shard-1", "shard-2"]
ROWS = {f"key:{number}".encode(): f"value:{number}".encode() for number in range(600)}
UNPROXIED = (
    "HELLO 3, CLIENT ID, INFO, MULTI, EXEC, WATCH a, SCAN 0, KEYS *, DBSIZE, FLUSHALL, RENAME a b, MSETNX a 1, "
    "EXPIRETIME a, PEXPIRETIME a, LMPOP 1 a LEFT, XADD a * f v, BLPOP a 1, PUBLISH a b, SUBSCRIBE a, SCRIPT FLUSH"
)


def client(port):
    return redis.Redis("127.0.0.1", port, protocol=2, driver_info=None, retry=None, socket_timeout=PATIENCE_SECONDS)


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.stats_port, self.proxy_port, *self.node_ports = [free_port() for _ in range(len(SHARDS) + 2)]
        ports = iter([self.proxy_port, *self.node_ports])
        shipped = (ROOT / "conf/sharding/twemproxy.yml").read_text()
        (folder / "proxy.yml").write_text(re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda _: str(next(ports)), shipped))

    def start(self):
        settings = {"BATON_BUILD": BUILD, "PROXY_CONFIG": self.folder / "proxy.yml"}
        return subprocess.Popen(
            [ROOT / "scripts/run-shards.sh", self.folder, "--set", "RedoLogSize=16M"],
            env={**os.environ, **settings, "PROXY_STATS_PORT": str(self.stats_port)},
            stdout=subprocess.PIPE,
            text=True,
        )

    def pid(self, name):
        return int((self.folder / f"{name}.pid").read_text())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("shards"))
    with cluster.start() as script:
        try:
            assert [script.stdout.readline().split(" ready")[0] for _ in range(4)] == [*SHARDS, "proxy"]
            assert client(cluster.proxy_port).mset(ROWS)
            yield cluster
        finally:
            script.terminate()
            script.wait(PATIENCE_SECONDS)
    assert script.returncode == 0
    for name in [*SHARDS, "proxy"]:
        assert not os.path.exists(f"/proc/{cluster.pid(name)}")
        assert not SANITIZER_REPORT.search((cluster.folder / f"{name}.log").read_text())


def test_each_key_is_on_one_node_and_each_node_has_a_share(cluster):
    held = [client(port).keys("key:*") for port in cluster.node_ports]
    assert sorted(key for keys in held for key in keys) == sorted(ROWS)
    assert all(len(keys) > len(ROWS) / 4 for keys in held)


def test_mget_gathers_from_all_nodes_in_order(cluster):
    assert client(cluster.proxy_port).mget([*ROWS, "absent"]) == [*ROWS.values(), None]


def test_keys_with_one_tag_share_a_node(cluster):
    client(cluster.proxy_port).mset({f"{{user}}:{number}": number for number in range(20)})
    assert sorted(len(client(port).keys("{user}:*")) for port in cluster.node_ports) == [0, 0, 20]


def test_commands_on_one_key_pass_in_a_pipeline(cluster):
    pipeline = client(cluster.proxy_port).pipeline(transaction=False)
    pipeline.set("n", 1, ex=1000).incrby("n", 2).persist("n").getdel("n").exists("n")
    pipeline.hset("h", "f", "v").hgetall("h").type("h").unlink("h", "absent")
    assert pipeline.execute() == [True, 3, True, b"3", 0, 1, {b"f": b"v"}, b"hash", 1]
    pipeline.rpush("l", "a").lpop("l").sadd("s", "a").spop("s").zadd("z", {"a": 1}).zrem("z", "a")
    assert pipeline.eval("return 7", 1, "l").execute() == [1, b"a", 1, b"a", 1, 1, 7]


@pytest.mark.parametrize("command", UNPROXIED.split(", "))
def test_the_proxy_closes_on_the_commands_that_it_does_not_pass(cluster, command):
    with pytest.raises(redis.ConnectionError):
        client(cluster.proxy_port).execute_command(*command.split())


def test_a_killed_node_comes_back_with_nothing_lost(cluster):
    def read_all():
        try:
            return client(cluster.proxy_port).mget(list(ROWS))
        except redis.RedisError:
            return None

    killed = cluster.pid("shard-1")
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: not os.path.exists(f"/proc/{killed}"), "the node to end")
    wait_until(lambda: "ready" in (cluster.folder / "shard-1.out").read_text() and read_all(), "the node to return")
    assert read_all() == list(ROWS.values())
    assert cluster.pid("shard-1") != killed
