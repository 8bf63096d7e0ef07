"""A running node changes its threads, and its clients see only a pause."""

import itertools
import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import FAULTY_NODE, LAYOUTS, PATIENCE_SECONDS, SANITIZED, wait_until
from native import NativeClient, Status
from resp_client import QUEUED, RespClient, encode

READ, WRITE, COMMIT = NativeClient.READ, NativeClient.WRITE, NativeClient.COMMIT


def reshape(client, layout="", responsiveness=None):
    """On a loaded machine, even a short transaction can outlast the node's patience."""

    def attempt():
        reply = client.reshape(layout, responsiveness)
        assert reply.status in (Status.OK, Status.BUSY), reply
        return reply.status == Status.OK and json.loads(reply.body)

    return wait_until(attempt, "the reshape")


def thread_names(client):
    return sorted(thread["name"] for thread in client.stats()["threads"])


def count_in(node, folder):
    return len(list(Path(f"/proc/{node.pid}/{folder}").iterdir()))


def write_and_read_back(node, name, stop):
    keys = [b"%s%d" % (name, i) for i in range(200)]
    with node.native() as client:
        for version in itertools.count():
            value = b"%d" % version * (1 + version % 30)
            replies = client.pipeline(request for key in keys for request in ((WRITE, key, value), (READ, key)))
            assert [reply[1:] for reply in replies] == [(0, b""), (0, value)] * len(keys)
            if stop.is_set():
                break
    return dict.fromkeys(keys, value)


def count_in_transactions(node, name, stop):
    keys = [b"%s%d" % (name, i) for i in range(6)]
    with node.native() as client:
        client.pipeline((WRITE, key, b"0") for key in keys)
        for count in itertools.count():
            transaction = client.begin()
            reads = client.pipeline([transaction.request(READ, key, flags=client.EXCLUSIVE) for key in keys])
            assert {reply.body for reply in reads} == {b"%d" % count}
            writes = [transaction.request(WRITE, key, b"%d" % (count + 1)) for key in keys]
            assert {reply.status for reply in client.pipeline([*writes, transaction.request(COMMIT)])} == {0}
            if stop.is_set():
                break
    return dict.fromkeys(keys, b"%d" % (count + 1))


def connect_again_and_again(node, name, stop):
    while not stop.is_set():
        with node.native() as client:
            assert client.write(name, b"v") == Status.OK
    return {}


def checkpoint_again_and_again(node, _name, stop):
    with node.native() as client:
        while not stop.wait(0.02):
            assert client.call(client.CHECKPOINT).status == Status.OK
    return {}


@pytest.mark.parametrize("durability", ["none", "commit"])
def test_no_operation_fails_and_no_row_is_lost_from_any_layout_to_any_other(start_node, durability):
    node = start_node(Durability=durability)
    loads = [write_and_read_back, write_and_read_back, count_in_transactions, connect_again_and_again]
    loads += [checkpoint_again_and_again] if durability == "commit" else []
    # Seven is prime, so strides of 1 to 6 take each pair in turn.
    strides = [1, 6] if SANITIZED else range(1, len(LAYOUTS))
    tour = [LAYOUTS[stride * (i + 1) % len(LAYOUTS)] for stride in strides for i in range(len(LAYOUTS))]
    stop = threading.Event()
    with ThreadPoolExecutor(len(loads)) as pool, node.native() as admin:
        running = [pool.submit(load, node, b"load%d-" % i, stop) for i, load in enumerate(loads)]
        try:
            for step, layout in enumerate(tour):
                assert reshape(admin, layout, step % 11)["layout"] == layout
        finally:
            stop.set()
        expected = {key: value for load in running for key, value in load.result().items()}
    if durability == "commit":
        node.kill()
        node.restart("wide")
    with node.native() as client:
        assert {key: client.get(key) for key in expected} == expected


def test_threads_change_and_the_nodes_counters_never_go_back(node):
    with node.native() as client:
        client.pipeline((WRITE, b"%d" % i, b"v") for i in range(100))
        wait_until(lambda: client.stats()["ops"] >= 100, "the writes to be counted")
        before = client.stats()
        assert reshape(client, "main={count=0},tc,ldm={count=3}")["threads"] == 5
        after = client.stats()
        assert thread_names(client) == ["ldm-0", "ldm-1", "ldm-2", "recv-0", "tc-0"]
    assert (
        Path(f"/proc/{node.pid}/task/{after['threads'][-1]['tid']}/comm").read_text().strip()
        == after["threads"][-1]["name"]
    )
    assert after["rows"] == 100
    assert after["reshapes"] == 1
    assert after["ops"] >= before["ops"]
    assert after["syscalls"] >= before["syscalls"]


def test_layout_and_responsiveness_change_apart_and_a_restart_undoes_both(start_node):
    node = start_node("three-stage")
    with node.native() as client:
        assert reshape(client, responsiveness=0)["layout"] == "three-stage"
        assert reshape(client, "WIDE")["responsiveness"] == 0
    stats = node.restart().stats()
    assert (stats["layout"], stats["responsiveness"]) == ("three-stage", 5)


def test_a_new_responsiveness_does_not_pin_an_automatic_layout(start_node):
    with start_node(None, NumCPUs=2).native() as client:
        before = client.stats()["thread_config"]
        assert reshape(client, responsiveness=0)["thread_config"] == before
        assert "cpubind" not in before


@pytest.mark.parametrize(
    ("layout", "responsiveness", "reason"),
    [
        ("three-stgae", None, b"three-stage"),
        ("ldm={count=", None, b"count"),
        ("ldm={cpubind=1023}", None, b"1023"),
        ("ldm={count=5}", None, b"PartitionsPerNode"),
        ("single\0wide", None, b""),
        ("wide", 11, b"10"),
    ],
)
def test_bad_layout_is_refused_with_the_reason_and_the_old_one_runs_on(start_node, layout, responsiveness, reason):
    with start_node("two-stage", PartitionsPerNode=4).native() as client:
        before = thread_names(client)
        reply = client.reshape(layout, responsiveness)
        assert reply.status in (Status.REFUSED, Status.BAD_REQUEST)
        assert reason in reply.body
        assert thread_names(client) == before
        assert client.write(b"k", b"v") == Status.OK


def test_transaction_that_stays_open_stops_the_reshape_and_is_unharmed(start_node):
    node = start_node("wide")
    with node.native() as client, node.native() as admin:
        before = thread_names(admin)
        transaction = client.begin()
        assert transaction.write(b"open", b"v") == Status.OK
        refusal = admin.reshape("single")
        assert refusal.status == Status.BUSY
        assert b"transaction" in refusal.body
        assert thread_names(admin) == before
        assert transaction.commit() == Status.OK
        reshape(admin, "single")
        assert client.get(b"open") == b"v"


def test_refusal_names_the_client_with_the_oldest_open_transaction(start_node):
    node = start_node("wide")
    with node.native() as newer, node.native() as failed, node.native() as oldest, node.native() as admin:
        assert failed.begin().update(b"absent", b"v") == Status.NO_SUCH_ROW
        started = time.monotonic()
        assert oldest.begin().write(b"a", b"v") == newer.begin().write(b"b", b"v") == Status.OK
        refusal = admin.reshape("single").body.decode()
        found = re.search(r"connection (\d+) from 127.0.0.1:(\d+) has had a transaction open for ([\d.]+) s", refusal)
        assert found, refusal
        assert (int(found[1]), int(found[2])) == (3, oldest.socket.getsockname()[1])
        assert 0.2 <= float(found[3]) <= time.monotonic() - started + 0.1


def test_transaction_that_was_rolled_back_stays_so_across_a_reshape(node):
    with node.native() as client:
        transaction = client.begin()
        assert transaction.write(b"half", b"v") == Status.OK
        assert transaction.update(b"absent", b"v") == Status.NO_SUCH_ROW
        reshape(client, "wide")
        assert transaction.write(b"other half", b"v") == Status.TRANSACTION_ABORTED
        assert transaction.commit() != Status.OK
        assert client.get(b"half") is client.get(b"other half") is None


def test_commit_never_overtakes_operations_that_an_earlier_reshape_held_back(start_node):
    # The second reshape comes through another recv while the operations are let go, one at a time.
    node = start_node("wide", MaxBatchSize=1)
    with node.native() as holder, node.native() as client, node.native() as admin:
        assert holder.begin().write(b"stays open", b"v") == Status.OK
        transaction = client.begin()
        requests = [transaction.request(WRITE, b"%d" % i, b"v") for i in range(10_000)]
        first = admin.send(admin.RESHAPE, value=b"single")
        admin.is_answered(first)
        writes = client.send_all(requests)
        assert admin.wait(first).status == Status.BUSY
        admin.send(admin.RESHAPE, value=b"single")
        assert transaction.commit() == Status.OK
        assert {client.wait(i).status for i in writes} == {Status.OK}


@pytest.mark.parametrize("layout", ["single", "three-stage"])
def test_connection_that_ends_while_a_reshape_holds_its_requests_back_is_answered_and_closed(start_node, layout):
    # recv stands still from before the end comes until the reshape has given up, so it learns of both in one turn.
    # A slow machine can only make the pauses miss that turn.
    node = start_node(layout, program=FAULTY_NODE)
    with node.native() as holder, node.native() as leaver, node.native() as admin:
        assert holder.begin().write(b"stays open", b"v") == Status.OK
        attempt = admin.send(admin.RESHAPE, value=b"wide")
        time.sleep(0.04)
        held_back = leaver.begin().send(WRITE, b"key", b"never committed")
        time.sleep(0.04)
        with node.steered_by("blocked"):
            holder.send(READ, b"fault:block")
            time.sleep(0.04)
            leaver.socket.shutdown(socket.SHUT_WR)
            time.sleep(0.3)
        assert admin.wait(attempt).status == Status.BUSY
        wait_until(lambda: admin.stats()["connections"] == 2, "the close", seconds=10)
        assert [reply.id for reply in leaver.replies_until_closed()] == [held_back]
        assert admin.get(b"key", admin.EXCLUSIVE) is None


def test_commit_does_not_wait_for_reads_that_went_to_a_query_thread_before_the_reshape(start_node):
    node = start_node("query", TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with node.native() as client, node.native() as admin:
        client.read(b"k")
        reshape(admin, "single")
        holder = client.begin()
        requests = [holder.request(WRITE, b"k", b"first"), (WRITE, b"k", b"second"), holder.request(COMMIT)]
        assert {reply.status for reply in client.pipeline(requests)} == {Status.OK}


def test_half_a_request_and_unread_replies_survive_a_reshape(start_node):
    node, value = start_node("four-stage"), b"v" * 100_000
    with node.native() as client, node.native() as admin:
        client.write(b"unread", value)
        unread = client.send_all([(READ, b"unread")] * 200)
        frame = client.frame(WRITE, b"half", value, request_id=9999)
        client.socket.sendall(frame[:50_000])
        for layout in ("wide", "single"):
            reshape(admin, layout)
        client.socket.sendall(frame[50_000:])
        assert {client.wait(i).body for i in unread} == {value}
        assert client.wait(9999).status == Status.OK
        assert admin.get(b"half") == value


@pytest.mark.skipif(SANITIZED, reason="it compares times")
def test_a_large_exec_that_is_never_read_does_not_lengthen_the_pause(start_node):
    keys, value = [b"%d" % i for i in range(100)], bytes(1 << 20)

    def pause_us():
        node = start_node("wide", DataMemory="512M", ClientBufferMemory="1G")
        with node.native() as client, RespClient(node.port) as deaf:
            assert {client.write(key, value) for key in keys} == {Status.OK}
            assert deaf.pipeline([["MULTI"], *(["GET", key] for key in keys), ["SET", "ran", 1]])[-1] == QUEUED
            deaf.send(encode("EXEC"))
            wait_until(lambda: client.get(b"ran"), "the EXEC to run")
            assert {reply.status for reply in client.pipeline((WRITE, key, b"new") for key in keys)} == {Status.OK}
            pause = reshape(client, "single")["pause_us"]
        node.stop()
        return pause

    # A busy machine can lengthen any one pause.
    assert any(pause_us() < 30_000 for _ in range(5))


def test_reshapes_at_once_each_succeed_or_are_told_to_wait(node):
    with node.native() as client:
        replies = client.pipeline((client.RESHAPE, b"", layout.encode()) for layout in LAYOUTS)
        assert replies[0].status == Status.OK
        assert {reply.status for reply in replies} <= {Status.OK, Status.BUSY}


def test_a_thousand_reshapes_leak_no_thread_descriptor_or_memory(node):
    def cycle(count):
        for layout in itertools.islice(itertools.cycle(LAYOUTS), count):
            reshape(client, layout)
            assert client.write(b"key", layout.encode()) == Status.OK
        reshape(client, "single")

    with node.native() as client:
        # The first query thread starts the thread rcu, which stays.
        cycle(7 if SANITIZED else 50)
        threads, descriptors, resident = count_in(node, "task"), count_in(node, "fd"), node.resident_bytes()
        # A sanitizer slows each one and holds freed memory back; it reports a leak itself when the node ends.
        cycle(20 if SANITIZED else 950)
        wait_until(lambda: count_in(node, "task") <= threads, "the old threads to end")
        assert count_in(node, "fd") == descriptors
        assert SANITIZED or node.resident_bytes() < resident + (8 << 20)


def test_a_slow_keys_holds_up_neither_a_reshape_nor_a_stop(start_node):
    node = start_node("wide")
    with RespClient(node.port) as slow, node.native() as admin:
        for first in range(0, 3000, 100):
            slow.pipeline(["SET", b"%d" % number + b"a" * 20_000, 1] for number in range(first, first + 100))
        slow.send(encode("KEYS", "*" + "a*?" * 9000 + "b"))
        time.sleep(0.1)
        assert "still running" in node.baton("reshape", "single", status=3).stderr
        assert admin.write(b"key", b"value") == Status.OK
        node.process.terminate()
        assert node.process.wait(10) == 0
