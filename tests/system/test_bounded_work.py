"""A client's commands cost the node what their results are worth, and nothing once nobody waits for them."""

import random
import signal
from contextlib import ExitStack, suppress

import pytest

from capped import MEMORY_CAP, MIB, assert_cpu_below, assert_idle, assert_peak_below
from harness import PROMPT_SECONDS, SANITIZED, wait_until
from native import NativeClient, Status
from resp_client import NULL_ARRAY, OK, RespClient, encode, is_error

FIELDS = 10_000 if SANITIZED else 50_000


@pytest.fixture
def start(start_node):
    """A node that is still at work when its test fails would hold up the usual stop."""
    nodes = []

    def start(layout, **settings):
        nodes.append(start_node(layout, prefix=MEMORY_CAP, **settings))
        return nodes[-1]

    yield start
    for node in nodes:
        if node.process:
            node.process.terminate()
            with suppress(AssertionError):
                wait_until(lambda node=node: node.process.poll() is not None, seconds=PROMPT_SECONDS)
            node.process.kill()


def fill_keys(node, count):
    node.baton("bench", "--workload", "mixed", "--keys", count, "--value-size", 8, "-insert")


def fill_hash(client, key):
    for first in range(0, FIELDS, 10_000):
        pairs = (word for name in range(first, first + 10_000) for word in (name, "v" * 100))
        assert client("HSET", key, *pairs) == 10_000


def wait_until_alone(admin):
    wait_until(lambda: admin.stats()["connections"] == 1, "the other connections to close", PROMPT_SECONDS)


def connect_promptly(node):
    admin = node.native()
    admin.socket.settimeout(PROMPT_SECONDS)
    return admin


@pytest.mark.parametrize(
    ("layout", "read"),
    [("single", "HGETALL hash"), ("wide", "HKEYS hash"), ("query", "HVALS hash"), ("wide", "KEYS *")],
)
def test_an_exec_stops_reading_once_its_reply_is_past_the_limit_and_still_writes(start, layout, read):
    node = start(layout, ClientOutputLimit="8M")
    fill_keys(node, FIELDS)
    with RespClient(node.port) as greedy, connect_promptly(node) as admin:
        fill_hash(greedy, "hash")
        greedy.pipeline([["MULTI"], ["INCR", "first"], *[read.split()] * 20_000, ["INCR", "last"]])
        before = node.cpu_seconds()
        greedy.send(encode("EXEC"))
        wait_until_alone(admin)
        assert admin.get(b"first") == admin.get(b"last") == b"1"
    assert "past ClientOutputLimit" in node.log()
    assert_cpu_below(node, 2, since=before)
    assert_peak_below(node, 100)


@pytest.mark.parametrize(("layout", "kind"), [("single", "hash"), ("wide", "hash"), ("query", "string")])
def test_renames_in_one_exec_leave_no_copies_behind(start, layout, kind):
    node = start(layout, DataMemory="64M")
    names = [f"name{i}" for i in range(5)]
    renames = [["RENAME", names[i % 5], names[(i + 1) % 5]] for i in range(10 if SANITIZED else 60)]
    with RespClient(node.port) as client:
        if kind == "hash":
            fill_hash(client, names[0])
        else:
            assert client("SET", names[0], bytes(8 * MIB)) == OK
        replies = client.pipeline([["MULTI"], *renames, ["EXEC"]])[-1]
        outcomes = replies if isinstance(replies, list) else [replies]
        assert outcomes == [OK] * len(renames) or any(is_error(outcome, "OOM ") for outcome in outcomes)
        [name] = client("KEYS", "*")
        assert client("HLEN", name) == FIELDS if kind == "hash" else client("STRLEN", name) == 8 * MIB
    assert_cpu_below(node, 5)
    assert_peak_below(node, 150)


APPENDS = [b"%04d" % i for i in range(100 if SANITIZED else 2000)]


def append_to_a_large_value(client, *, in_multi=False):
    assert client("SET", "text", bytes(8 * MIB)) == OK
    appends = [["APPEND", "text", piece] for piece in APPENDS]
    lengths = client.pipeline([["MULTI"], *appends, ["EXEC"]])[-1] if in_multi else client.pipeline(appends)
    assert lengths == [8 * MIB + 4 * (i + 1) for i in range(len(APPENDS))]


def assert_holds_the_appends(client):
    value = client("GET", "text")
    assert (value.count(0), value[8 * MIB :]) == (8 * MIB, b"".join(APPENDS))


@pytest.mark.parametrize(("layout", "in_multi"), [("single", False), ("wide", True), ("query", False), ("query", True)])
def test_an_append_costs_what_it_adds(start, layout, in_multi):
    node = start(layout)
    with RespClient(node.port) as client:
        append_to_a_large_value(client, in_multi=in_multi)
        assert_holds_the_appends(client)
    assert_cpu_below(node, 1)
    assert_peak_below(node, 150)


def test_appends_are_replayed_at_the_cost_of_what_they_added_in_any_layout(start):
    node = start("single", Durability="commit")
    with RespClient(node.port) as client:
        append_to_a_large_value(client)
    for layout in ("query", "wide", "single"):
        node.kill()
        with RespClient(node.restart(layout).port) as client:
            assert_holds_the_appends(client)
        assert_cpu_below(node, 1)
        assert_peak_below(node, 150)


def transaction_on(keys, *, commits):
    frame = NativeClient.frame
    writes = [
        frame(NativeClient.WRITE, key, b"v", transaction=1, flags=0 if i else NativeClient.BEGIN)
        for i, key in enumerate(keys)
    ]
    end = frame(NativeClient.COMMIT, transaction=1) if commits else b""
    return NativeClient.PREAMBLE + frame(NativeClient.HELLO) + b"".join(writes) + end


def mset_of(keys):
    return encode("MSET", *(word for key in keys for word in (key, "v")))


def watch_of(keys):
    return encode("WATCH", *keys)


CROWDS = {
    "open transactions": [lambda keys: transaction_on(keys, commits=False), mset_of, watch_of],
    "whole transactions": [lambda keys: transaction_on(keys, commits=True), mset_of, watch_of],
}


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("layout", ["wide", "query"])
def test_a_crowd_that_asks_for_a_few_keys_and_leaves_is_soon_gone_and_holds_up_nobody(
    start, layout, crowd, allow_open_files
):
    count = 300 if SANITIZED else 3000
    allow_open_files(count + 200)
    node, choices, keys = start(layout), random.Random(1), [b"wanted%d" % i for i in range(8)]
    with connect_promptly(node) as admin:
        with RespClient(node.port) as bystander:
            bystander.socket.settimeout(PROMPT_SECONDS)
            with ExitStack() as stack:
                connections = []
                for _ in range(count // 100):
                    connections.extend(stack.enter_context(node.connect()) for _ in range(100))
                    wait_until(lambda: admin.stats()["connections"] == len(connections) + 2, "the node to accept them")
                for connection in connections:
                    connection.sendall(choices.choice(CROWDS[crowd])(choices.sample(keys, 4)))

            def is_gone():
                assert bystander("MSET", *range(16)) == OK
                return admin.stats()["connections"] == 2

            wait_until(is_gone, "the crowd to be gone", PROMPT_SECONDS)
            assert bystander("MSET", *(word for key in keys for word in (key, "mine"))) == OK
        assert admin.stats()["open_transactions"] == 0
        assert admin.begin().write(keys[0], b"v") == Status.OK


def begin_listings(node, client, listing):
    """A long pipeline of slow reads, with hardly a byte of replies."""
    fill_keys(node, 50_000 if SANITIZED else 300_000)
    before = node.cpu_seconds()
    client.send(encode(*listing.split()) * 2000)
    wait_until(lambda: node.cpu_seconds() > before + 0.05, "the node to begin")


SLOW_PATTERN = "*[x-z]?*"
LISTINGS = {"KEYS": f"KEYS {SLOW_PATTERN}", "SCAN": f"SCAN 0 COUNT 1000000 MATCH {SLOW_PATTERN}"}


@pytest.mark.parametrize(
    ("layout", "listing", "client_stays"), [("single", "KEYS", False), ("wide", "KEYS", True), ("query", "SCAN", False)]
)
def test_a_stop_does_not_wait_for_a_pipeline_of_listings(start, layout, listing, client_stays):
    node = start(layout)
    with ExitStack() as stack:
        begin_listings(node, stack.enter_context(RespClient(node.port)), LISTINGS[listing])
        if not client_stays:
            stack.close()
        node.process.send_signal(signal.SIGTERM)
        wait_until(lambda: node.process.poll() is not None, "the stop", PROMPT_SECONDS)
    assert node.wait() == 0


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_listings_whose_client_has_gone_are_dropped(start, layout):
    node = start(layout)
    with RespClient(node.port) as client:
        begin_listings(node, client, LISTINGS["KEYS"])
    with connect_promptly(node) as admin:
        wait_until_alone(admin)
    assert_idle(node, PROMPT_SECONDS)


@pytest.mark.skipif(SANITIZED, reason="it checks the node's CPU time")
@pytest.mark.parametrize(("layout", "client_count"), [("single", 1), ("wide", 50)])
def test_idle_watches_cost_no_cpu_and_still_notice_a_write(start, layout, client_count):
    node = start(layout, ClientBufferMemory="1G")
    with ExitStack() as stack:
        clients = [stack.enter_context(RespClient(node.port)) for _ in range(client_count)]
        for turn, first in enumerate(range(0, 500_000, 10_000)):
            assert clients[turn % client_count]("WATCH", *range(first, first + 10_000)) == OK
        assert_idle(node, PROMPT_SECONDS)
        assert clients[0].pipeline([["SET", 0, "v"], ["MULTI"], ["EXEC"]])[-1] == NULL_ARRAY
