"""Writers that remember every state their data has been in, so that a test can tell what a crash or a backup kept.

Each takes one atomic step at a time on data of its own. So whatever survives must be exactly one of its states.
"""

import random
import threading
from contextlib import contextmanager

from harness import BUILD, wait_until
from native import Status
from resp_client import NULL, RespClient, as_dict, is_error
from tables import Table

FICKLE_DISK_NODE = BUILD / "tests/system/programs/fickle_disk_node"
FAR_DEADLINE_MS = 4_000_000_000_000


class Writer:
    def __init__(self, name):
        self.name = name
        self.random = random.Random(name)
        self.states = [{}]
        self.acknowledged = 0  # an index into `states`
        self.failure = None

    def run(self, node, stop):
        try:
            with self.connect(node) as client:
                while not stop.is_set():
                    state = dict(self.states[-1])
                    step = self.plan_step(state)
                    self.states.append(state)
                    self.take_step(client, step)
                    self.acknowledged = len(self.states) - 1
        except (AssertionError, OSError) as error:
            if not stop.is_set():
                self.failure = error

    def check(self, node, oldest):
        """The node must hold a state from `oldest` on. Returns that."""
        with self.connect(node) as client:
            found = self.read(client)
        if found not in self.states[oldest:]:
            older = found in self.states
            raise AssertionError(f"{self.name} " + ("lost acknowledged writes" if older else "is in no state it had"))
        return found

    def go_on_from(self, state):
        self.states, self.acknowledged = [state], 0


class RespWriter(Writer):
    """A state gives each key its value, which is bytes or a dict, and its deadline."""

    KEY_COUNT = 12

    def connect(self, node):
        return RespClient(node.port)

    def keys(self):
        return [f"{self.name}:{number}" for number in range(self.KEY_COUNT)]

    def plan_step(self, state):
        commands = [self.plan_command(state) for _ in range(self.random.choice([1, 1, 1, 4]))]
        return commands if len(commands) == 1 else [("MULTI",), *commands, ("EXEC",)]

    def plan_command(self, state):
        key, other, third = self.random.sample(self.keys(), 3)
        value = self.random.randbytes(self.random.choice([0, 8, 100, 9000]))
        old, deadline = state.get(key, (None, -1))
        kind = self.random.choice(["SET", "MSET", "DEL", "RENAME", "PEXPIREAT", "PERSIST", *["grow", "shrink"] * 4])
        if kind == "MSET":
            state.update(dict.fromkeys([key, other, third], (value, -1)))
            return kind, key, value, other, value, third, value
        if kind == "DEL":
            state.pop(key, None)
            state.pop(other, None)
            return kind, key, other
        if kind == "RENAME" and old is not None:
            state[other] = state.pop(key)
            return kind, key, other
        if kind in ("PEXPIREAT", "PERSIST") and old is not None:
            state[key] = old, FAR_DEADLINE_MS + self.random.randrange(1000) if kind == "PEXPIREAT" else -1
            return (kind, key, state[key][1]) if kind == "PEXPIREAT" else (kind, key)
        if kind == "grow" and isinstance(old, bytes):
            state[key] = old + value[:100], deadline
            return "APPEND", key, value[:100]
        if kind == "shrink" and isinstance(old, dict) and len(old) > 1:
            field = self.random.choice(list(old))
            state[key] = {name: each for name, each in old.items() if name != field}, deadline
            return "HDEL", key, field
        if kind != "SET" and not isinstance(old, bytes):
            fields = {b"%d" % self.random.randrange(400): value[:40] for _ in range(self.random.choice([1, 3, 300]))}
            state[key] = {**(old or {}), **fields}, deadline
            return "HSET", key, *(word for pair in fields.items() for word in pair)
        state[key] = value, -1
        return "SET", key, value

    def take_step(self, client, commands):
        reply = client.pipeline(commands)[-1]
        assert not any(map(is_error, reply if isinstance(reply, list) else [reply])), reply

    def read(self, client):
        state = {}
        for key in self.keys():
            value, fields, deadline = client.pipeline([("GET", key), ("HGETALL", key), ("PEXPIRETIME", key)])
            if value != NULL:
                state[key] = as_dict(fields) if is_error(value) else value, deadline
        return state


class TableWriter(Writer):
    """Native transactions on a table with an index. A state gives each primary key its row."""

    def __init__(self, name, node):
        super().__init__(name)
        with node.native() as client:
            self.table = Table(client, name, "shard:uint8:partition id:uint32:key rank:int64 note:bytes:null")
            self.table.create(by_rank=["rank"])

    def connect(self, node):
        self.table.client = node.native()
        return self.table.client

    def plan_step(self, state):
        requests = []
        for number in self.random.sample(range(40), self.random.choice([1, 2, 6])):
            key = number % 7, number
            if key in state and self.random.random() < 0.3:
                requests.append(self.table.request(self.table.client.DELETE, state.pop(key)))
            else:
                state[key] = *key, self.random.getrandbits(60), self.random.choice([None, b"note" * 500])
                requests.append(self.table.row_request(state[key]))
        return requests

    def take_step(self, client, requests):
        transaction = client.begin()
        requests = [transaction.request(*request[:3], **request[3]) for request in requests]
        replies = client.pipeline([*requests, transaction.request(client.COMMIT)])
        assert {reply.status for reply in replies} == {Status.OK}, replies

    def read(self, _client):
        rows = self.table.scan("by_rank")
        assert rows == sorted(self.table.scan(), key=lambda row: row[2]), "the index and the rows disagree"
        assert all(self.table.read(*row[:2]) == row for row in rows)
        return {row[:2]: row for row in rows}


class Ledger:
    def __init__(self, node):
        self.writers = [*(RespWriter(f"resp{n}") for n in range(3)), TableWriter("table0", node)]
        self.stop = threading.Event()

    @contextmanager
    def writing(self, node):
        self.stop.clear()
        threads = [threading.Thread(target=writer.run, args=(node, self.stop)) for writer in self.writers]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stop.set()
            for thread in threads:
                thread.join()
        self.raise_failure()

    def raise_failure(self):
        for writer in self.writers:
            if writer.failure:
                raise writer.failure

    def acknowledged(self):
        return [writer.acknowledged for writer in self.writers]

    def await_steps(self, count):
        goal = sum(self.acknowledged()) + count
        wait_until(lambda: self.raise_failure() or sum(self.acknowledged()) >= goal, "the writers")

    def crash(self, node):
        """The writers' steps are on their way when it strikes."""
        self.raise_failure()
        self.stop.set()
        node.kill()

    def check(self, node, oldest=None):
        """Everything up to `oldest`, an earlier result of acknowledged(), must be there; by default, all of it."""
        pairs = zip(self.writers, oldest or self.acknowledged(), strict=True)
        return [writer.check(node, index) for writer, index in pairs]

    def check_and_go_on(self, node, oldest=None):
        for writer, state in zip(self.writers, self.check(node, oldest), strict=True):
            writer.go_on_from(state)
