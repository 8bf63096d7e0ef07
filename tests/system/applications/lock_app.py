"""redis-py's Lock, around a read and a write that would lose counts without it."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis
from redis.exceptions import LockNotOwnedError

from harness import wait_until

client = Redis("127.0.0.1", int(os.environ["BATON_PORT"]))


def count(_):
    with client.lock("lock", timeout=100, sleep=0.001):
        client.set("count", int(client.get("count") or 0) + 1)


with ThreadPoolExecutor(8) as pool:
    list(pool.map(count, range(200)))
assert client.get("count") == b"200"

lock = client.lock("lock", timeout=100)
assert lock.acquire() and lock.extend(100) and client.ttl("lock") > 100
assert lock.reacquire() and client.ttl("lock") <= 100

client.script_flush()
client.pexpire("lock", 1)
wait_until(lambda: client.lock("lock").acquire(blocking=False), "the lock to expire")
with pytest.raises(LockNotOwnedError):
    lock.release()
