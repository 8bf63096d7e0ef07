"""Clients that write down what they asked, what they were told, and when."""

import itertools
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import redis
from redis.backoff import NoBackoff
from redis.exceptions import MovedError
from redis.retry import Retry

from machines import NODE_PORT, PASSWORD

# Keys go out of use, since the work of checking one grows with the square of its history.
KEYS_IN_USE, SECONDS_FOR_A_NEW_KEY = 8, 2
NEVER = 2**62
REDIRECTIONS_MAX = 3
# More machines have more clients, which together ask no more often.
REST_SECONDS_FOR_EACH_MACHINE = 0.004


@dataclass
class Operation:
    key: str
    written: str  # or "", for a read
    called: int
    returned: int = NEVER
    seen: str | None = None  # "" for a missing key, and None without an answer


def connect(machine, patience_seconds):
    return redis.Redis(
        machine.host,
        NODE_PORT,
        password=PASSWORD,
        socket_timeout=patience_seconds,
        socket_connect_timeout=0.2,
        retry=Retry(NoBackoff(), 0),
        decode_responses=True,
    )


class Clients:
    """Each asks one machine first, whatever its node has become, and follows MOVED from there.

    Readers are apart, since writers are often stuck.
    """

    def __init__(self, machines):
        self.machines = machines
        self.history = []
        self.values = itertools.count(1)
        self.began = time.monotonic()
        self.stopping = threading.Event()
        # The patient ones outwait a pause, and get what the node answers when it wakes.
        kinds = itertools.product(machines, (True, False), (0.5, 10))
        self.threads = [threading.Thread(target=self.work, args=kind, daemon=True) for kind in kinds]
        for thread in self.threads:
            thread.start()

    def keys(self):
        return range(int((time.monotonic() - self.began) / SECONDS_FOR_A_NEW_KEY) + KEYS_IN_USE)

    def connect_to_all(self, patience_seconds):
        return {machine.host: connect(machine, patience_seconds) for machine in self.machines}

    def ask(self, client, key, written):
        """Returns whether it was answered. A write that is refused is left out, so nobody may ever see its value."""
        operation = Operation(f"key-{key}", written, time.monotonic_ns())
        with suppress(redis.ConnectionError, redis.TimeoutError):
            seen = client.set(operation.key, written, get=True) if written else client.get(operation.key)
            operation.returned, operation.seen = time.monotonic_ns(), seen or ""
        self.history.append(operation)
        return operation.seen is not None

    def ask_owner(self, clients, host, key, *, writes):
        """Each try writes a value of its own, so one that ran in spite of MOVED is caught."""
        for _ in range(1 + REDIRECTIONS_MAX):
            try:
                return self.ask(clients[host], key, str(next(self.values)) if writes else "")
            except MovedError as moved:
                host = moved.host
            except redis.ResponseError:
                break
        return False

    def work(self, machine, writes, patience_seconds):
        clients = self.connect_to_all(patience_seconds)
        while not self.stopping.wait(random.uniform(0, REST_SECONDS_FOR_EACH_MACHINE * len(self.machines))):
            key = random.choice(self.keys()[-KEYS_IN_USE:])
            if not self.ask_owner(clients, machine.host, key, writes=writes):
                time.sleep(0.02)

    def finish(self, primary):
        """Returns the history, with a last read of every key."""
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        clients = self.connect_to_all(10)
        for key in self.keys():
            assert self.ask_owner(clients, primary.host, key, writes=False), "the last reads were not answered"
        return without_idle_guesses(self.history)


def without_idle_guesses(history):
    """An unanswered write whose value nobody saw may be taken as never run. One that was seen had run by then."""
    first_seen = {}
    for operation in sorted(history, key=lambda each: each.returned, reverse=True):
        first_seen[operation.seen] = operation.returned
    for operation in history:
        if operation.seen is None and operation.written:
            operation.returned = max(operation.called, first_seen.get(operation.written, NEVER))
    return [operation for operation in history if operation.returned != NEVER]
