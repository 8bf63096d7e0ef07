"""A key that was seen to have expired stays gone, whatever the date does. programs/faulty_node.c steps the date."""

import time
from contextlib import ExitStack

import pytest

from harness import FAULTY_NODE, wait_until
from native import Status
from resp_client import NULL, OK, RespClient, error

# Reads of the only two keys, with their replies once the keys have expired.
READS = {
    "GET string": NULL,
    "EXISTS string": 0,
    "TTL string": -2,
    "HGETALL hash": [],
    "MGET string absent": [NULL, NULL],
    "RENAME string other": error("ERR no such key"),
    "KEYS *": [],
    "SCAN 0 COUNT 1000": [b"0", []],
    "DBSIZE": 0,
}


@pytest.fixture
def start(start_node):
    def start(layout):
        node = start_node(layout, program=FAULTY_NODE, Durability="commit", RedoLogSize="4M")
        with RespClient(node.port) as client:
            writes = [["SET", "string", 1, "EX", 1000], ["HSET", "hash", "field", 1], ["EXPIRE", "hash", 1000]]
            assert client.pipeline(writes) == [OK, 1, 1]
        return node

    return start


def step_the_date(node, years):
    """To a year after the true date, or a year before it."""
    with RespClient(node.port) as client:
        client("ECHO", "fault:next-year" if years > 0 else "fault:last-year")
        wait_until(lambda: round((int(client("TIME")[0]) - time.time()) / (365 * 24 * 3600)) == years, "the step")


def assert_stay_gone(node, keys):
    """It steps the date back, and then restarts the node on the true date."""
    step_the_date(node, -1)
    with RespClient(node.port) as client:
        assert client("EXISTS", *keys) == 0
    node.kill()
    with RespClient(node.restart().port) as client:
        assert client("EXISTS", *keys) == 0


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_a_key_that_a_command_found_expired_stays_gone(start, layout, read):
    node, words = start(layout), read.split()
    step_the_date(node, 1)
    with RespClient(node.port) as client:
        wait_until(lambda: client(*words) == READS[read], "the keys to expire")
    assert_stay_gone(node, {"string", "hash"} & set(words) or ["string", "hash"])


@pytest.mark.parametrize(("layout", "is_locked"), [("single", False), ("wide", True), ("query", False)])
def test_a_key_that_a_native_read_found_expired_stays_gone(start, layout, is_locked):
    node = start(layout)
    step_the_date(node, 1)
    with node.native() as client:
        reply = client.begin().read(b"string", client.SHARED) if is_locked else client.read(b"string")
        assert reply.status == Status.NO_SUCH_ROW
    assert_stay_gone(node, ["string"])


@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_key_that_the_sweep_freed_stays_gone(start, layout, has_checkpoint):
    node = start(layout)
    if has_checkpoint:
        node.baton("checkpoint")
    step_the_date(node, 1)
    wait_until(lambda: node.stats()["rows"] == 0, "the sweep")
    with RespClient(node.port) as client:
        assert client("SET", "later", 1) == OK  # its sync covers all that came before
    assert_stay_gone(node, ["string", "hash"])


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_no_reply_shows_a_key_expired_before_that_is_on_disk(start, layout):
    node = start(layout)
    with ExitStack() as stack:
        clients = {read: stack.enter_context(RespClient(node.port)) for read in READS}
        native = stack.enter_context(node.native())
        with node.steered_by("slow-disk"):
            step_the_date(node, 1)
            native_read = native.send(native.READ, b"string")
            assert not native.is_answered(native_read)
            for read, client in clients.items():
                # As in Redis, a count may include keys that have expired and are not yet freed.
                client.repeat_until_held(read.split(), 2 if read == "DBSIZE" else None)
        assert native.wait(native_read).status == Status.NO_SUCH_ROW
        assert all(client.receive() == READS[read] or read == "DBSIZE" for read, client in clients.items())
