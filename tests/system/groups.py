"""Runs a real etcd, and node groups on it. conftest.py turns these into fixtures."""

import base64
import itertools
import json
import shutil
import ssl
import subprocess
import urllib.request
from contextlib import suppress

from harness import PATIENCE_SECONDS, SANITIZED, free_port, wait_until
from resp_client import RespClient, as_dict, is_error

CLUSTER = 37

# In ms. The first is for tests that wait for a failover. With the second, none comes on however slow a machine.
BRISK = 2000 if SANITIZED else 1000
NEVER = 120_000

NAMES = (f"test-{number}" for number in itertools.count())


class Etcd:
    """One member. With a Pki, it has TLS."""

    def __init__(self, directory, pki=None):
        self.directory = directory
        self.pki = pki
        self.url = f"{'https' if pki else 'http'}://127.0.0.1:{free_port()}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.process = None
        self.headers = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, *flags):
        command = ["etcd", "--data-dir", self.directory / "etcd", "--initial-cluster", f"default={self.peer_url}"]
        command += ["--listen-client-urls", self.url, "--advertise-client-urls", self.url]
        command += ["--listen-peer-urls", self.peer_url, "--initial-advertise-peer-urls", self.peer_url]
        command += ["--heartbeat-interval", "20", "--election-timeout", "200", "--bcrypt-cost", "4", *flags]
        command += ["--cert-file", self.pki.node.cert, "--key-file", self.pki.node.key] if self.pki else []
        with (self.directory / "etcd.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self.answers, "etcd")
        return self

    def answers(self):
        assert self.process.poll() is None, (self.directory / "etcd.log").read_text()
        with suppress(OSError):
            return self.call("cluster/member/list") and self.call("maintenance/status").get("leader")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def wipe(self):
        self.stop()
        shutil.rmtree(self.directory / "etcd")

    def call(self, path, **fields):
        request = urllib.request.Request(f"{self.url}/v3/{path}", json.dumps(fields).encode(), self.headers)
        context = ssl.create_default_context(cafile=self.pki.ca) if self.pki else None
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        with opener.open(request, timeout=PATIENCE_SECONDS) as reply:
            return json.load(reply)

    def read(self, key):
        pairs = self.call("kv/range", key=base64.b64encode(key.encode()).decode()).get("kvs")
        return pairs and json.loads(base64.b64decode(pairs[0]["value"]))

    def record(self, name, number=0):
        return self.read(f"/baton/{name}/groups/{number}")


def address(node):
    return f"{node.host}:{node.port}"


def status(node, password=b""):
    """What `baton cluster status --json` prints."""
    with node.native(password) as client:
        return json.loads(client.call(CLUSTER, b"\0").body)


def serves(node):
    """Whether it is the primary, and takes writes."""
    with suppress(OSError, AssertionError), RespClient(node.port) as client:
        if client("ROLE")[0] == b"master":
            reply = client("DEL", "never there")
            return not is_error(reply) or is_error(reply, "MOVED ")
    return False


class Group:
    """Keyword arguments are settings for all its nodes. Each node keeps its port."""

    def __init__(self, etcd, start_node, name=None, number=0, **settings):
        self.etcd = etcd
        self.name = name or next(NAMES)
        self.number = number
        self.start_node = start_node
        self.settings = {
            "Durability": "commit",
            "Arbiter": etcd.url,
            "ClusterName": self.name,
            "NodeGroup": number,
            "FailoverTimeout": NEVER,
            **settings,
        }
        self.nodes = []

    def add(self, layout="single", **options):
        node = self.start_node(layout, **{**self.settings, **options})
        node.settings["Port"] = node.port or 0
        self.nodes.append(node)
        return node

    def fill(self, *layouts, **options):
        """Returns the new nodes, in sync. In a new group the first is the primary."""
        nodes = [self.add(layout, **options) for layout in layouts]
        self.await_sync()
        return nodes

    @property
    def running(self):
        return [node for node in self.nodes if node.process]

    @property
    def hosts(self):
        return ",".join(map(address, self.nodes))

    def in_sync(self):
        """By etcd's record."""
        record = self.etcd.record(self.name, self.number)
        return {member["address"] for member in record["members"] if member["disk"] in record["in_sync"]}

    def await_sync(self, nodes=None):
        nodes = nodes or self.running

        def is_settled(node):
            with suppress(OSError, AssertionError, StopIteration):
                seen = next(group for group in status(node)["groups"] if group["group"] == self.number)
                linked = [member["address"] for member in seen["members"] if member["linked"]]
                return sorted(seen["in_sync"]) == sorted(linked) == sorted(map(address, nodes))

        wait_until(lambda: all(map(is_settled, nodes)), "the nodes to be in sync")

    def primary(self, nodes=None):
        return wait_until(lambda: next(filter(serves, nodes or self.running), None), "a primary")


def dump(node):
    """All keys of all databases, as a backup would read them."""
    readers = {
        b"string": ["GET"],
        b"hash": ["HGETALL"],
        b"list": ["LRANGE", 0, -1],
        b"set": ["SMEMBERS"],
        b"zset": ["ZRANGE", 0, -1, "WITHSCORES"],
        b"stream": ["XRANGE", "-", "+"],
    }
    found = {}
    with RespClient(node.port) as client:
        client("READONLY")
        for database in range(16):
            if is_error(client("SELECT", database), "ERR SELECT is not allowed in cluster mode"):
                break
            keys = client("KEYS", "*")
            assert isinstance(keys, list), keys
            for key in keys:
                kind = client("TYPE", key).value
                name, *operands = readers.get(kind, ["GET"])
                value = client(name, key, *operands)
                if kind == b"hash":
                    value = as_dict(value)
                if kind == b"stream":
                    value = (value, client("XINFO", "GROUPS", key))
                found[database, key] = (sorted(value) if kind == b"set" else value, client("PEXPIRETIME", key))
    return found


EVERY_TYPE = [
    ["SET", "string", "value", "EX", 1000],
    ["SET", "long", "x" * 700_000],
    ["APPEND", "long", "tail"],
    ["HSET", "hash", *range(2000)],
    ["HDEL", "hash", 0, 2],
    ["RPUSH", "list", *range(5000)],
    ["LTRIM", "list", 10, -10],
    ["SADD", "set", *range(3000)],
    ["SPOP", "set", 100],
    ["ZADD", "sorted", *range(4000)],
    ["ZREMRANGEBYRANK", "sorted", 5, 50],
    *(["XADD", "stream", "*", "field", number] for number in range(300)),
    ["XGROUP", "CREATE", "stream", "group", 0],
    ["XREADGROUP", "GROUP", "group", "reader", "COUNT", 7, "STREAMS", "stream", ">"],
    ["EVAL", "redis.call('set', 'scripted', redis.call('time')[2])", 0],
    ["COPY", "hash", "copied", "DB", 3],
    ["SWAPDB", 3, 5],
    ["RENAME", "list", "renamed"],
]


def run_all(node, commands):
    with RespClient(node.port) as client:
        assert not any(map(is_error, client.pipeline(commands)))


def await_same_data(*nodes):
    wait_until(lambda: all(dump(node) == dump(nodes[0]) for node in nodes[1:]), "the same data on all")


def switch_to(node):
    node.baton("cluster", "promote")
    return node


def fail_over(group, primary):
    primary.kill()
    return group.primary()
