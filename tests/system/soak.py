"""A long run of one node against a model. scripts/soak.sh runs it.

Each era writes values of another size, and makes room by deleting keys at random. So a few rows of every earlier era
live on, scattered over the memory that their size once filled, which is the hard case for an allocator.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from typing import NamedTuple

from capped import MIB
from harness import LAYOUTS, Node, wait_until
from native import Status
from resp_client import NULL, OK, RespClient

DATA_MEMORY, BUFFER_MEMORY = 128 * MIB, 16 * MIB
BOUND = 1.3 * DATA_MEMORY + BUFFER_MEMORY
FULLNESS = 0.9
ERA_SECONDS, ADMIN_SECONDS = 20, 7
ERA_SIZES = [700, 3000, 40_000, 1200, 9000, 100, 5500, 300_000, 2000, 13_000]
BATCH_SECONDS, BATCH_WRITES, BATCH_BYTES = 0.05, 250, 400_000


class Row(NamedTuple):
    offset: int  # of its value in the soak's pool of random bytes
    size: int
    deadline_ms: int


def now_ms():
    return int(time.time() * 1000)


class Soak:
    def __init__(self, node, seed):
        self.node, self.random = node, random.Random(seed)
        self.pool = self.random.randbytes(2 * MIB)
        self.rows, self.keys = {}, []
        self.names = (b"key:%d" % number for number in itertools.count())
        self.writes = self.reads = self.expired = 0

    def value(self, row):
        return self.pool[row.offset : row.offset + row.size]

    def write(self, client, typical_size):
        commands = []
        for _ in range(max(min(BATCH_WRITES, BATCH_BYTES // typical_size), 1)):
            if self.keys and self.random.random() < 0.2:
                key = self.random.choice(self.keys)
            else:
                self.keys.append(key := next(self.names))
            size = self.random.randint(typical_size * 3 // 4, typical_size * 5 // 4)
            deadline_ms = now_ms() + self.random.randint(1, 30_000) if self.random.random() < 0.2 else 0
            row = self.rows[key] = Row(self.random.randrange(MIB), size, deadline_ms)
            commands.append(("SET", key, self.value(row), *(("PXAT", deadline_ms) if deadline_ms else ())))
        assert set(client.pipeline(commands)) == {OK}
        self.writes += len(commands)

    def check(self, client, keys):
        asked_ms = now_ms()
        values = client.pipeline(("GET", key) for key in keys)
        answered_ms = now_ms()
        for key, value in zip(keys, values, strict=True):
            row = self.rows[key]
            if value == NULL:
                assert 0 < row.deadline_ms <= answered_ms, f"{key} is lost"
                self.expired += 1
            else:
                assert value == self.value(row), f"{key} has a wrong value"
                assert not 0 < row.deadline_ms < asked_ms, f"{key} has outlived its deadline"
        self.reads += len(keys)

    def check_all(self):
        with RespClient(self.node.port) as client:
            for start in range(0, len(self.keys), 16):
                self.check(client, self.keys[start : start + 16])
            assert client("DBSIZE") <= len(self.keys)

    def make_room(self, client, excess_bytes):
        """Each row is checked a last time before it goes."""
        doomed = []
        while excess_bytes > 0:
            at = self.random.randrange(len(self.keys))
            self.keys[at], self.keys[-1] = self.keys[-1], self.keys[at]
            doomed.append(self.keys.pop())
            excess_bytes -= self.rows[doomed[-1]].size
        if doomed:
            self.check(client, doomed)
            client("DEL", *doomed)
        for key in doomed:
            del self.rows[key]

    def run_era(self, client, admin, typical_size, seconds):
        """Returns the most memory that the node had."""
        most, end, next_admin = 0, time.monotonic() + seconds, time.monotonic() + ADMIN_SECONDS / 2
        while (started := time.monotonic()) < end:
            self.make_room(client, admin.stats()["memory_used"] - FULLNESS * DATA_MEMORY)
            self.write(client, typical_size)
            self.check(client, self.random.choices(self.keys, k=8))
            if started > next_admin:
                next_admin += ADMIN_SECONDS
                self.reshape_during_a_checkpoint(admin)
            most = max(most, self.node.resident_bytes())
            time.sleep(max(started + BATCH_SECONDS - time.monotonic(), 0))
        return most

    def reshape_during_a_checkpoint(self, admin):
        checkpoint, layout = admin.send(admin.CHECKPOINT), self.random.choice(LAYOUTS)
        wait_until(lambda: admin.reshape(layout).status == Status.OK, "a reshape")
        assert admin.wait(checkpoint).status == Status.OK

    def run(self, seconds):
        print("second  value size      rows  used MiB  resident MiB  checkpoints  reshapes")
        with RespClient(self.node.port) as client, self.node.native() as admin:
            for start, size in zip(range(0, seconds, ERA_SECONDS), itertools.cycle(ERA_SIZES)):
                length = min(ERA_SECONDS, seconds - start)
                most, stats = self.run_era(client, admin, size, length), admin.stats()
                print(
                    f"{start + length:6} {size:11} {stats['rows']:9} {stats['memory_used'] / MIB:9.0f} "
                    f"{most / MIB:13.0f} {stats['durability']['checkpoints']:12} {stats['reshapes']:9}",
                    flush=True,
                )
        self.check_all()


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak.sh", description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=int)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="baton-soak-") as directory:
        node = Node(directory, Durability="commit", DataMemory=DATA_MEMORY, ClientBufferMemory=BUFFER_MEMORY).start()
        try:
            soak = Soak(node, arguments.seed)
            soak.run(arguments.seconds)
            peak = node.resident_bytes(peak=True)
            node.kill()
            node.start()
            soak.check_all()
        finally:
            if node.process:
                node.stop()
    print(f"{soak.writes} writes and {soak.reads} reads ({soak.expired} of expired keys), all right, also after a kill")
    print(f"peak memory {peak / MIB:.0f} MiB; the bound is {BOUND / MIB:.0f} MiB")
    return peak > BOUND


if __name__ == "__main__":
    sys.exit(main())
