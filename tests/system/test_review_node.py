"""Faults where two features of a node meet."""

import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PROMPT_SECONDS, wait_until
from native import NativeClient, Status
from resp_client import OK, RespClient
from tables import Table


def hold_a_scan_behind_a_lock(node):
    """Returns the transaction that has the lock, and a client whose write, scan and commit wait for it."""
    table = Table(node.native(), "rows", "id:int32:partition score:int32").create().fill((i, 0) for i in range(100))
    holder, client = table.client.begin(), node.native()
    table.write((1, 1), on=holder)
    transaction = client.begin()
    requests = [table.row_request((1, 2)), table.scan_request(batch_rows=1), (NativeClient.COMMIT, b"", b"", {})]
    client.send_all([transaction.request(*each[:3], **each[3]) for each in requests])
    client.stats()
    time.sleep(0.1)
    return holder, client


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_scan_that_starts_after_its_client_has_gone_ends_with_it(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=60_000)
    holder, client = hold_a_scan_behind_a_lock(node)
    client.socket.shutdown(socket.SHUT_WR)
    time.sleep(0.1)
    assert holder.commit() == Status.OK
    assert client.replies_until_closed()[-1].status == Status.OK
    client.close()
    with RespClient(node.port) as observer:
        wait_until(lambda: b"open_scans:0" in observer("INFO", "clients"), "the scan to end", PROMPT_SECONDS)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_stop_ends_a_scan_that_its_transaction_still_holds_back(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=60_000)
    clients = hold_a_scan_behind_a_lock(node)
    node.process.send_signal(signal.SIGTERM)
    try:
        wait_until(lambda: node.process.poll() is not None, "the stop", PROMPT_SECONDS)
    finally:
        node.process.kill()
        status = node.wait()
    assert status == 0, clients


def test_a_script_within_the_limit_on_redo_is_not_told_that_an_empty_disk_is_full(start_node):
    node = start_node(Durability="commit", RedoLogSize="512M", DataMemory="256M")
    script = "local value = string.rep('x', 1000000) for i = 1, 120 do redis.call('set', 'k', value) end return 1"
    with RespClient(node.port) as client:
        assert client("EVAL", script, 0) == 1


def test_other_writers_do_not_take_the_redo_that_a_running_script_counts_on(start_node):
    node = start_node("wide", Durability="commit", RedoLogSize="16M", DataMemory="256M")
    script = """local value = string.rep('x', 100000)
                for i = 1, 35 do for _ = 1, 300000 do end redis.call('set', 'k', value) end return 1"""
    stop = threading.Event()

    def write(key):
        with RespClient(node.port) as client:
            while not stop.is_set():
                assert client("SET", key, bytes(3_500_000)) == OK

    with ThreadPoolExecutor() as pool, RespClient(node.port) as client:
        writers = [pool.submit(write, key) for key in range(4)]
        try:
            for _ in range(60):
                assert client("EVAL", script, 0) == 1
        finally:
            stop.set()
        for writer in writers:
            writer.result()
