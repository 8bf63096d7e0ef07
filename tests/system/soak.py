"""A long run of one node against a model. scripts/soak.sh runs it.

Each era writes values of another size, as strings, as fields of large hashes and as rows of an indexed table, and makes
room by deleting at random. So a few values of every earlier era live on, scattered over the memory that their size once
filled, which is the hard case for an allocator.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from typing import NamedTuple

from capped import MIB, allowance
from harness import LAYOUTS, Node, wait_until
from native import Status
from resp_client import NULL, OK, RespClient
from tables import Table, body_of, unpack_tuple

DATA_MEMORY, BUFFER_MEMORY, PARTITIONS = 128 * MIB, 16 * MIB, 4
BOUND = allowance(DATA_MEMORY, BUFFER_MEMORY, PARTITIONS)
FULLNESS = 0.9
ERA_SECONDS, ADMIN_SECONDS, ERAS_FOR_A_KILL = 20, 7, 3
ERA_SIZES = [700, 3000, 40_000, 1200, 9000, 100, 5500, 300_000, 2000, 13_000]
BATCH_SECONDS, BATCH_WRITES, BATCH_BYTES = 0.05, 250, 400_000
KEYS_FOR_A_HASH = 6000


class Row(NamedTuple):
    offset: int  # of its value in the soak's pool of random bytes
    size: int
    deadline_ms: int


def now_ms():
    return int(time.time() * 1000)


class Strings:
    """Each kind keeps values under numbers. `read` gives NULL for one that is absent."""

    def __init__(self, client):
        self.client = client

    def write(self, writes):
        commands = (("SET", key, value, *(("PXAT", at) if at else ())) for key, value, at in writes)
        assert all(reply == OK for reply in self.client.pipeline(commands))

    def read(self, keys):
        return self.client.pipeline(("GET", key) for key in keys)

    def delete(self, keys):
        self.client.pipeline(("DEL", key) for key in keys)


class Fields:
    def __init__(self, client):
        self.client = client

    @staticmethod
    def hash_of(key):
        return f"hash:{key // KEYS_FOR_A_HASH}"

    def write(self, writes):
        replies = self.client.pipeline(("HSET", self.hash_of(key), key, value) for key, value, _ in writes)
        assert set(replies) <= {0, 1}, replies

    def read(self, keys):
        return self.client.pipeline(("HGET", self.hash_of(key), key) for key in keys)

    def delete(self, keys):
        assert all(reply == 1 for reply in self.client.pipeline(("HDEL", self.hash_of(key), key) for key in keys))


class TableRows:
    COLUMNS = "id:int64:key size:int64 head:bytes value:bytes"

    def __init__(self, client):
        self.client, self.table = client, Table(client, "soak", self.COLUMNS).open()

    @classmethod
    def create(cls, client):
        Table(client, "soak", cls.COLUMNS).create(by_size=["size", "id"], by_head=["head"])

    def write(self, writes):
        self.table.fill((key, len(value), value[:8], value) for key, value, _ in writes)

    def call_on(self, opcode, keys):
        return map(body_of, self.client.pipeline(self.table.request(opcode, [key]) for key in keys))

    def read(self, keys):
        return [unpack_tuple(self.table.parts[2], body)[0][-1] for body in self.call_on(self.client.READ, keys)]

    def delete(self, keys):
        list(self.call_on(self.client.DELETE, keys))

    def check_indexes(self, values):
        sizes = self.table.scan("by_size", columns=["size", "id"])
        assert sizes == sorted((len(value), key) for key, value in values), "an index is wrong"
        heads = self.table.scan("by_head", columns=["head"])
        assert heads == sorted((bytes(value[:8]),) for _, value in values), "an index is wrong"


# A key's remainder picks its kind.
STRINGS, FIELDS, TABLE_ROWS = KINDS = range(3)


def of_kind(kind, keys):
    return [key for key in keys if key % len(KINDS) == kind]


class Soak:
    def __init__(self, node, seed):
        self.node, self.random = node, random.Random(seed)
        self.pool = self.random.randbytes(2 * MIB)
        self.rows, self.keys, self.numbers = {}, [], itertools.count()
        self.writes = self.reads = self.expired = self.kills = self.peak = 0
        with node.native() as admin:
            TableRows.create(admin)
        self.connect()

    def connect(self):
        self.client, self.admin = RespClient(self.node.port), self.node.native()
        self.kinds = {STRINGS: Strings(self.client), FIELDS: Fields(self.client), TABLE_ROWS: TableRows(self.admin)}

    def value(self, key):
        row = self.rows[key]
        return self.pool[row.offset : row.offset + row.size]

    def write(self, typical_size):
        keys = []
        for _ in range(max(min(BATCH_WRITES, BATCH_BYTES // typical_size), 1)):
            if self.keys and self.random.random() < 0.2:
                key = self.random.choice(self.keys)
            else:
                self.keys.append(key := next(self.numbers))
            size = self.random.randint(typical_size * 3 // 4, typical_size * 5 // 4)
            expires = key % len(KINDS) == STRINGS and self.random.random() < 0.4
            deadline_ms = now_ms() + self.random.randint(1, 30_000) if expires else 0
            self.rows[key] = Row(self.random.randrange(MIB), size, deadline_ms)
            keys.append(key)
        for kind, store in self.kinds.items():
            store.write([(key, self.value(key), self.rows[key].deadline_ms) for key in of_kind(kind, keys)])
        self.writes += len(keys)

    def check(self, keys):
        for kind, store in self.kinds.items():
            asked_ms, asked = now_ms(), of_kind(kind, keys)
            values = store.read(asked)
            answered_ms = now_ms()
            for key, value in zip(asked, values, strict=True):
                deadline_ms = self.rows[key].deadline_ms
                if value == NULL:
                    assert 0 < deadline_ms <= answered_ms, f"{key} is lost"
                    self.expired += 1
                else:
                    assert value == self.value(key), f"{key} has a wrong value"
                    assert not 0 < deadline_ms < asked_ms, f"{key} has outlived its deadline"
        self.reads += len(keys)

    def check_all(self):
        for start in range(0, len(self.keys), 32):
            self.check(self.keys[start : start + 32])
        self.kinds[TABLE_ROWS].check_indexes([(key, self.value(key)) for key in of_kind(TABLE_ROWS, self.keys)])
        hashes = {Fields.hash_of(key) for key in of_kind(FIELDS, self.keys)}
        assert sum(self.client.pipeline(("HLEN", name) for name in hashes)) == len(of_kind(FIELDS, self.keys))
        assert self.client("DBSIZE") <= len(of_kind(STRINGS, self.keys)) + len(hashes)
        self.peak = max(self.peak, self.node.resident_bytes(peak=True))

    def make_room(self, excess_bytes):
        """Each value is checked a last time before it goes."""
        doomed = []
        while excess_bytes > 0:
            at = self.random.randrange(len(self.keys))
            self.keys[at], self.keys[-1] = self.keys[-1], self.keys[at]
            doomed.append(self.keys.pop())
            excess_bytes -= self.rows[doomed[-1]].size
        self.check(doomed)
        for kind, store in self.kinds.items():
            store.delete(of_kind(kind, doomed))
        for key in doomed:
            del self.rows[key]

    def run_era(self, typical_size, seconds):
        """Returns the most memory that the node had."""
        most, end, next_admin = 0, time.monotonic() + seconds, time.monotonic() + ADMIN_SECONDS / 2
        while (started := time.monotonic()) < end:
            self.make_room(self.admin.stats()["memory_used"] - FULLNESS * DATA_MEMORY)
            self.write(typical_size)
            self.check(self.random.choices(self.keys, k=8))
            if started > next_admin:
                next_admin += ADMIN_SECONDS
                self.reshape_during_a_checkpoint()
            most = max(most, self.node.resident_bytes())
            time.sleep(max(started + BATCH_SECONDS - time.monotonic(), 0))
        return most

    def reshape_during_a_checkpoint(self):
        checkpoint, layout = self.admin.send(self.admin.CHECKPOINT), self.random.choice(LAYOUTS)
        wait_until(lambda: self.admin.reshape(layout).status == Status.OK, "a reshape")
        assert self.admin.wait(checkpoint).status == Status.OK

    def kill_and_check(self):
        self.check_all()
        with self.client, self.admin:
            self.node.kill()
        self.kills += 1
        self.node.restart(self.random.choice(LAYOUTS))
        self.connect()
        self.check_all()

    def run(self, seconds):
        print("second  value size    values  used MiB  resident MiB  checkpoints  reshapes  kills")
        for era, start in enumerate(range(0, seconds, ERA_SECONDS)):
            size, end = ERA_SIZES[era % len(ERA_SIZES)], min(start + ERA_SECONDS, seconds)
            most, stats = self.run_era(size, end - start), self.admin.stats()
            if end == seconds or (era + 1) % ERAS_FOR_A_KILL == 0:
                self.kill_and_check()
            print(
                f"{end:6} {size:11} {len(self.keys):9} {stats['memory_used'] / MIB:9.0f} {most / MIB:13.0f} "
                f"{stats['durability']['checkpoints']:12} {stats['reshapes']:9} {self.kills:6}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak.sh", description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sizes = {"DataMemory": DATA_MEMORY, "ClientBufferMemory": BUFFER_MEMORY, "PartitionsPerNode": PARTITIONS}
    with tempfile.TemporaryDirectory(prefix="baton-soak-") as directory:
        node = Node(directory, Durability="commit", **sizes).start()
        try:
            soak = Soak(node, arguments.seed)
            soak.run(arguments.seconds)
        finally:
            if node.process:
                node.stop()
    print(f"{soak.writes} writes and {soak.reads} reads ({soak.expired} of expired keys), all right, also after kills")
    print(f"peak memory {soak.peak / MIB:.0f} MiB; the bound is {BOUND / MIB:.0f} MiB")
    return soak.peak > BOUND


if __name__ == "__main__":
    sys.exit(main())
