"""Query threads serve committed reads beside the ldm, and never a torn, uncommitted or stale row."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import PATIENCE_SECONDS, SANITIZED, wait_until
from native import NativeClient, Status
from resp_client import OK, RespClient

READ, WRITE = NativeClient.READ, NativeClient.WRITE
KEYS = [b"hot%d" % i for i in range(4)]


def row(version):
    """Every word of it names its version, so that a mix of two rows shows."""
    return version.to_bytes(8, "big") * 256


def version_of(value):
    version = int.from_bytes(value[:8], "big")
    assert value == row(version)
    return version


class Writer:
    """Writes ever newer versions of a few rows."""

    def __init__(self, client):
        self.client, self.acknowledged, self.stop = client, 0, threading.Event()
        client.pipeline((WRITE, key, row(0)) for key in KEYS)

    def run(self):
        while not self.stop.is_set():
            versions = range(self.acknowledged + 1, self.acknowledged + 101)
            replies = self.client.pipeline((WRITE, key, row(version)) for version in versions for key in KEYS)
            assert {reply.status for reply in replies} == {Status.OK}
            self.acknowledged = versions[-1]


def copy_a_large_row(node, stop):
    """Next to no work for the client, and much for the ldm: with query threads, a new deadline is a new row."""
    with RespClient(node.port) as client:
        assert client("SET", "ballast", bytes(1 << 20)) == OK
        while not stop.is_set():
            assert set(client.pipeline(("EXPIRE", "ballast", 1000 + i) for i in range(20))) == {1}


@contextmanager
def busy_ldm(node):
    with node.native() as client, ThreadPoolExecutor() as pool:
        writer = Writer(client)
        writing = pool.submit(writer.run)
        copying = pool.submit(copy_a_large_row, node, writer.stop)
        try:
            yield writer
        finally:
            writer.stop.set()
            writing.result()
            copying.result()


def read_until_query_threads_have_served(client, count, check):
    def read_a_batch():
        check()
        return client.stats()["query_reads"] >= count

    wait_until(read_a_batch, "reads to move to the query threads")


def test_reads_move_to_query_threads_and_are_neither_torn_nor_stale(start_node):
    node = start_node("query")
    with busy_ldm(node) as writer, node.native() as reader:

        def check():
            acknowledged = writer.acknowledged
            replies = reader.pipeline([(READ, KEYS[0])] * 2000)
            assert min(version_of(reply.body) for reply in replies) >= acknowledged

        read_until_query_threads_have_served(reader, 10_000, check)


def test_query_threads_show_no_uncommitted_row(start_node):
    node = start_node("query")
    with busy_ldm(node), node.native() as holder, node.native() as reader:
        holder.write(b"updated", b"old")
        holder.write(b"deleted", b"old")
        transaction = holder.begin()
        assert transaction.update(b"updated", b"new") == transaction.delete(b"deleted") == Status.OK
        assert transaction.insert(b"inserted", b"new") == Status.OK

        def check():
            *found, missed = reader.pipeline([*[(READ, b"updated"), (READ, b"deleted")] * 1000, (READ, b"inserted")])
            assert {reply[1:] for reply in found} == {(Status.OK, b"old")}
            assert missed.status == Status.NO_SUCH_ROW

        read_until_query_threads_have_served(reader, 3000, check)


def test_read_never_overtakes_a_write_from_its_own_socket_nor_falls_behind_one(start_node):
    node = start_node("query")
    with busy_ldm(node), node.native() as client:
        for start in range(0, 300, 30):
            requests, expected = [], []
            for version in range(start, start + 30):
                requests += [(WRITE, b"mine", b"%d" % version), *[(READ, b"mine")] * 30]
                expected += [b"", *[b"%d" % version] * 30]
            early_reads = client.send_all([(READ, b"mine")] * 1000)
            assert [reply.body for reply in client.pipeline(requests)] == expected
            assert {client.wait(i).body for i in early_reads} == {b"%d" % (start - 1) if start else b""}


def test_reads_among_writes_move_too_and_each_key_keeps_its_order(start_node):
    node, generator = start_node("query"), random.Random(1)
    model, versions = {b"mixed%d" % i: b"" for i in range(60)}, itertools.count()
    with busy_ldm(node), node.native() as client:
        client.pipeline((WRITE, key, b"") for key in model)

        def check():
            requests, expected = [], []
            for step, key in enumerate(generator.choices(list(model), k=300)):
                if step % 10 == 0:
                    model[key] = b"%d" % next(versions)
                requests.append((READ, key) if step % 10 else (WRITE, key, model[key]))
                expected.append(model[key] if step % 10 else b"")
            assert [reply.body for reply in client.pipeline(requests)] == expected

        read_until_query_threads_have_served(client, 3000, check)


def test_write_that_waits_for_a_lock_holds_up_no_transaction_of_its_socket(start_node):
    node = start_node("query", TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with busy_ldm(node), node.native() as holder, node.native() as client:
        for _ in range(20):
            holding, other = holder.begin(), client.begin()
            assert holding.write(b"held", b"first") == Status.OK
            _, waiting, read = client.send_all([(READ, b"held"), (WRITE, b"held", b"second"), (READ, b"held")])
            assert other.write(b"free", b"v") == other.commit() == holding.commit() == Status.OK
            assert (client.wait(waiting).status, client.wait(read).body) == (Status.OK, b"second")


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds freed memory back")
def test_small_requests_that_replace_a_large_row_leave_few_old_ones_in_memory(start_node):
    node, count = start_node("query"), 200
    pipeline = node.redis().pipeline(transaction=False).set("large", b"v" * (4 << 20))
    for i in range(count):
        pipeline.expire("large", 1000 + i)
    assert pipeline.execute() == [True] * (1 + count)
    assert node.resident_bytes(peak=True) < 200 << 20


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_layout_without_query_threads_reads_in_the_ldm(start_node, layout):
    with start_node(layout).native() as client:
        client.pipeline([(READ, b"k")] * 1000)
        wait_until(lambda: client.stats()["ldm_reads"] == 1000, "the reads to be counted")
        assert client.stats()["query_reads"] == 0
