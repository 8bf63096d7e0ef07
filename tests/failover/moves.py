"""Keeps slots moving between two groups, and counts from etcd's history what became of the moves."""

import base64
import collections
import itertools
import json
import random
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from clients import connect
from groups import status
from harness import wait_until
from machines import CLUSTER_NAME, ETCD_PORT
from shards import MOVE, SLOT_COUNT, order, slot_of

MAP_KEY = base64.b64encode(f"/baton/{CLUSTER_NAME}/slots".encode()).decode()
# Slots move in whole blocks, which keeps the map short.
BLOCK_SLOTS = SLOT_COUNT // 16
# These keys make a copy last long enough to be hit.
BALLAST = {f"ballast-{number}": f"{number:0200}" for number in range(5000)}
STEPS = ["beginning", "copying", "catching up", "handing over"]
# The native client asserts that its connection stays open.
UNREACHABLE = (OSError, AssertionError)


def ask_etcd(machine, path, request, patience_seconds):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(f"http://{machine.host}:{ETCD_PORT}/v3/{path}", json.dumps(request).encode(), patience_seconds)


def map_in(pair):
    return {**json.loads(base64.b64decode(pair["value"])), "revision": int(pair["mod_revision"])}


def blocks_in(ranges):
    for text in filter(None, ranges.split(",")):
        first, last = map(int, text.split("-"))
        yield from (f"{start}-{start + BLOCK_SLOTS - 1}" for start in range(first, last, BLOCK_SLOTS))


class Mover:
    """It begins on a cluster whose first group has all slots."""

    def __init__(self, machines, first_primary):
        self.machines = machines
        self.arbiters = [machine for machine in machines if machine.etcd]
        self.source = first_primary
        with connect(first_primary, 10) as client, client.pipeline(transaction=False) as pipeline:
            for key, value in BALLAST.items():
                pipeline.set(key, value)
            pipeline.execute()
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.work, daemon=True)
        self.thread.start()

    def work(self):
        while not self.stopping.wait(0.02):
            with suppress(*UNREACHABLE):
                self.order_a_move(status(random.choice(self.machines)))

    def order_a_move(self, seen):
        """It goes by what any node believes, so deposed primaries get orders too."""
        owners = [group for group in seen["groups"] if group["slots"] and group["primary"]]
        if not owners or not seen["slot_map"] or seen["slot_map"]["move"]:
            return
        group = random.choice(owners)
        blocks = list(blocks_in(group["ranges"]))
        chosen = random.sample(blocks, random.randint(1, len(blocks)))
        source = next(machine for machine in self.machines if machine.address == group["primary"])
        if not order(source, MOVE, f"{1 - group['group']} {','.join(chosen)}").status:
            self.source = source

    def read_map(self):
        """None if no member of etcd answers at once."""
        for machine in random.sample(self.arbiters, len(self.arbiters)):
            with suppress(OSError), ask_etcd(machine, "kv/range", {"key": MAP_KEY}, 0.1) as reply:
                return map_in(json.load(reply)["kvs"][0])
        return None

    def await_step(self, step):
        """Gives up soon, since an earlier fault may keep anything from moving."""
        deadline = time.monotonic() + 0.7
        with suppress(*UNREACHABLE):
            while time.monotonic() < deadline and (status(self.source)["own_move"] or {}).get("state") != step:
                time.sleep(0.002)

    @contextmanager
    def aiming(self):
        """Runs the block at some step of a move. It is a hit if a move was open before, and had not flipped after."""
        self.await_step(random.choice(STEPS))
        before = self.read_map()
        yield (shot := SimpleNamespace())
        after = self.read_map()
        shot.has_hit = before and after and before["move"] and before["version"] == after["version"]

    def all_maps(self, last):
        request = {"create_request": {"key": MAP_KEY, "start_revision": 1}}
        with ask_etcd(self.arbiters[0], "watch", request, 60) as stream:
            for line in stream:
                for event in json.loads(line)["result"].get("events", []):
                    yield (each := map_in(event["kv"]))
                    if each["revision"] == last["revision"]:
                        return

    def finish(self, primaries):
        """Checks that the cluster comes to rest with its ballast. Returns how many moves were done and undone."""
        assert self.thread.is_alive(), "slots have stopped moving"
        self.stopping.set()
        self.thread.join()

        def map_at_rest():
            with suppress(*UNREACHABLE):
                stored, views = self.read_map(), [status(machine) for machine in self.machines]
                at_rest = {"version": stored and stored["version"], "unowned": "", "move": None}
                is_busy = any((view["own_move"] or {}).get("state") in STEPS for view in views)
                has_leftovers = any(view["node"]["hidden_keys"] for view in views)
                return all(view["slot_map"] == at_rest for view in views) and not (is_busy or has_leftovers) and stored

        last = wait_until(map_at_rest, "the last move to end, and its leftovers to go")
        for group, primary in enumerate(primaries):
            ranges = [each for each in last["ranges"] if each["group"] == group]
            slots = {slot for each in ranges for slot in range(each["first"], each["last"] + 1)}
            keys = [key for key in BALLAST if slot_of(key) in slots]
            with connect(primary, 10) as client, client.pipeline(transaction=False) as pipeline:
                for key in keys:
                    pipeline.get(key)
                assert pipeline.execute() == [BALLAST[key] for key in keys], "a move has lost keys"
                assert sorted(client.keys("ballast-*")) == sorted(keys), "a group shows keys of another"
        return collections.Counter(
            "done" if after["version"] > before["version"] else "undone"
            for before, after in itertools.pairwise(self.all_maps(last))
            if before["move"] and after["move"] != before["move"]
        )
