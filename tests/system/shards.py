"""Runs sharded clusters on groups.py's groups, and follows their slots as a cluster's client does."""

import binascii
import itertools
import threading
from contextlib import ExitStack, contextmanager, suppress

from groups import CLUSTER, NAMES, Group, address, status
from harness import frozen, wait_until
from native import Status
from resp_client import OK, RespClient, is_error

SLOT_COUNT = 16384
MOVE, CLAIM, FORGET = b"\5", b"\6", b"\7"
LOWER, UPPER = range(SLOT_COUNT // 2), range(SLOT_COUNT // 2, SLOT_COUNT)


def slot_of(key):
    key = key if isinstance(key, bytes) else str(key).encode()
    tag, has_end, _ = key.partition(b"{")[2].partition(b"}")
    return binascii.crc_hqx(tag if tag and has_end else key, 0) % SLOT_COUNT


def keys_in(slots, name="key"):
    return (key for key in (b"%s:%d" % (name.encode(), i) for i in itertools.count()) if slot_of(key) in slots)


def key_in(slots, name="key"):
    return next(keys_in(slots, name))


def call(node, *command):
    with RespClient(node.port) as client:
        return client(*command)


def fill(node, count=200, size=10):
    """Sets key:0, key:1 and so on, each to its number in `size` digits."""
    with RespClient(node.port) as client:
        for first in range(0, count, 100):
            replies = client.pipeline(["SET", f"key:{i}", b"%0*d" % (size, i)] for i in range(first, first + 100))
            assert set(replies) == {OK}


def order(node, verb, operand=""):
    with node.native() as client:
        return client.call(CLUSTER, verb, str(operand).encode())


def begin_move(source, group, slots):
    def is_begun():
        reply = order(source, MOVE, f"{group} {slots.start}-{slots.stop - 1}")
        assert reply.status in (Status.OK, Status.BUSY), reply.body
        return reply.status == Status.OK

    wait_until(is_begun, "the move to begin")


def await_arrivals(target):
    wait_until(lambda: status(target)["node"]["hidden_keys"], "keys to arrive")


def await_move(source):
    """Its state and cause, once it has ended."""

    def outcome():
        move = status(source)["own_move"]
        return move["state"] in ("done", "undone", "refused") and (move["state"], move["cause"])

    return wait_until(outcome, "the move to end")


class Cluster:
    """Keyword arguments are settings for all its nodes."""

    def __init__(self, etcd, start_node, **settings):
        self.etcd = etcd
        self.name = next(NAMES)
        self.start_node = start_node
        self.settings = {"Sharded": "true", **settings}
        self.groups = []

    def add(self, *layouts, **options):
        """Returns the new group's nodes, the primary first, once all nodes know of each other."""
        nodes = self.add_without_agreement(*layouts, **options)
        self.await_agreement()
        return nodes

    def add_without_agreement(self, *layouts, **options):
        """For restored groups that leave some slots without an owner, which await_agreement() does not accept."""
        group = Group(self.etcd, self.start_node, self.name, len(self.groups), **self.settings)
        self.groups.append(group)
        return group.fill(*layouts, **options)

    @property
    def running(self):
        return [node for group in self.groups for node in group.running]

    def slot_map(self):
        """As etcd has it."""
        return self.etcd.read(f"/baton/{self.name}/slots")

    def await_agreement(self):
        """Until no move is open, and all running nodes hear each other and have etcd's map."""

        def agrees(node):
            with suppress(OSError, AssertionError):
                seen, stored = status(node), self.slot_map()
                linked = {each["address"] for group in seen["groups"] for each in group["members"] if each["linked"]}
                in_sync = {each for group in seen["groups"] for each in group["in_sync"]}
                return (
                    linked & in_sync == set(map(address, self.running))
                    and stored
                    and not stored["move"]
                    and seen["slot_map"] == {"version": stored["version"], "unowned": "", "move": None}
                )

        wait_until(lambda: all(map(agrees, self.running)), "the nodes to agree")

    def await_no_leftovers(self):
        wait_until(lambda: not any(status(node)["node"]["hidden_keys"] for node in self.running), "leftovers to go")

    def move(self, source, group, slots):
        begin_move(source, group, slots)
        assert await_move(source) == ("done", None)
        self.await_agreement()

    def flush(self):
        for group in self.groups:
            assert call(group.nodes[0], "FLUSHALL") == OK

    def client(self):
        return ClusterClient(self)


class ClusterClient:
    """It goes by MOVED alone. A lost connection raises, and the next call tries another node."""

    REDIRECTIONS_MAX = 3

    def __init__(self, cluster):
        self.cluster = cluster
        self.ports = {}
        self.connections = {}
        self.cleanup = ExitStack()
        self.turns = itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cleanup.close()

    def ask(self, port, command):
        try:
            if port not in self.connections:
                self.connections[port] = self.cleanup.enter_context(RespClient(port))
            return self.connections[port](*command)
        except (OSError, AssertionError) as error:
            self.connections.pop(port, None)
            self.ports.clear()
            raise ConnectionError(port) from error

    def __call__(self, name, key, *operands):
        slot, nodes = slot_of(key), self.cluster.running
        for _ in range(1 + self.REDIRECTIONS_MAX):
            port = self.ports.get(slot) or nodes[next(self.turns) % len(nodes)].settings["Port"]
            reply = self.ask(port, [name, key, *operands])
            if not is_error(reply, "MOVED "):
                return reply
            self.ports[slot] = int(reply.value.rpartition(b":")[2])
        return reply


class Counters:
    """Raises counters all over the slots in the background, and checks each reply against those before it."""

    def __init__(self, cluster, *, tolerates_failovers=False):
        self.cluster = cluster
        self.tolerates_failovers = tolerates_failovers
        self.least = dict.fromkeys([b"counter:%d" % i for i in range(40)], 0)
        self.most = dict(self.least)
        self.failure = None
        self.has_ended = threading.Event()
        self.thread = threading.Thread(target=self.run)

    def __enter__(self):
        self.thread.start()
        self.await_more()
        return self

    def __exit__(self, kind, *_):
        try:
            if not kind:
                self.await_more()
        finally:
            self.has_ended.set()
            self.thread.join()
        if self.failure:
            raise self.failure

    def await_more(self):
        """Until each counter has been raised again."""
        before = dict(self.least)
        wait_until(lambda: self.failure or all(self.least[key] > before[key] for key in before), "more writes")

    def raise_one(self, client, key):
        self.most[key] += 1
        try:
            reply = client("INCR", key)
        except ConnectionError as lost:
            reply = lost
        if isinstance(reply, int):
            assert self.least[key] < reply <= self.most[key], (key, self.least[key], reply, self.most[key])
            self.least[key] = reply
            return
        assert self.tolerates_failovers, reply
        self.most[key] -= is_error(reply)
        self.has_ended.wait(0.005)

    def run(self):
        try:
            with self.cluster.client() as client:
                for key in itertools.takewhile(lambda _: not self.has_ended.is_set(), itertools.cycle(self.least)):
                    self.raise_one(client, key)
        except Exception as failure:
            self.failure = failure


def fill_with_all_types(node):
    """Small and large values, each in both halves of the slots."""
    with RespClient(node.port) as client:
        for slots, count in itertools.product((LOWER, UPPER), (3, 3000)):
            names = (b"%040d" % i for i in range(count))
            hash_, set_, zset, list_, stream, text = (key_in(slots, f"{kind}{count}") for kind in "hezlxs")
            commands = [
                ["SET", text, bytes(count * 200), "PX", 3_600_000],
                ["XGROUP", "CREATE", stream, "g", 0, "MKSTREAM"],
            ]
            for i, name in enumerate(names):
                commands += [["HSET", hash_, name, i], ["SADD", set_, name], ["ZADD", zset, i, name]]
                commands += [["RPUSH", list_, name], ["XADD", stream, "*", "field", name]]
            commands += [["XREADGROUP", "GROUP", "g", "c", "COUNT", 2, "STREAMS", stream, ">"], ["EXPIRE", zset, 3600]]
            assert not any(map(is_error, client.pipeline(commands)))


def halves(data):
    return [{name: value for name, value in data.items() if slot_of(name[1]) in slots} for slots in (LOWER, UPPER)]


@contextmanager
def move_held_before_the_freeze(source, target, target_backup):
    """The target has taken keys that it can't commit, since its backup stands still."""
    with frozen(target_backup.process):
        begin_move(source, 1, UPPER)
        wait_until(lambda: status(source)["own_move"]["state"] == "catching up", "the copy to be sent")
        await_arrivals(target)
        yield
