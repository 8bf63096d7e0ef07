"""Scans in a transaction, and operations that may fail without ending it."""

import itertools
import random
import signal
import socket
import time

import pytest

from harness import PROMPT_SECONDS, wait_until
from native import NativeClient, Status
from resp_client import RespClient
from tables import IGNORE_ERROR, Op, Table, attempt, program, refusal, where

NUMBERS = itertools.count()


def new_table(node):
    columns = "home:int8:partition id:int32:key score:int32"
    return Table(node.native(), f"scores_{next(NUMBERS)}", columns).create(by_score=["score"])


def by_score(rows):
    return sorted(rows, key=lambda row: (row[2], row))


def test_scans_of_every_kind_see_their_own_writes_and_nobody_elses(node_in_each_layout):
    chance, table = random.Random(1), new_table(node_in_each_layout)
    committed = {i: (i % 5, i, i % 40) for i in range(0, 900, 2)}
    table.fill(committed.values())
    table.write((0, -5, 0), on=table.client.begin())
    transaction, own = table.client.begin(), dict(committed)
    for _ in range(4):
        for i in chance.sample(range(900), 120):
            if i in own and chance.random() < 0.3:
                table.delete(*own.pop(i)[:2], on=transaction)
            else:
                own[i] = i % 5, i, chance.choice([i % 40, chance.randrange(40)])
                table.write(own[i], on=transaction)
        rows, sizes = by_score(own.values()), {"on": transaction, "batch_rows": chance.choice([1, 7, 0])}
        assert sorted(table.scan(**sizes)) == sorted(rows)
        assert table.scan("by_score", **sizes) == rows
        assert table.scan("by_score", descending=True, low=[30], **sizes) == [r for r in rows[::-1] if r[2] >= 30]
        assert table.scan("by_score", partition=[3], **sizes) == [row for row in rows if row[0] == 3]
        assert sorted(table.scan(where=where(2, Op.LESS, 5), **sizes)) == sorted(row for row in rows if row[2] < 5)
    assert table.scan("by_score") == by_score(committed.values())
    assert transaction.commit() == Status.OK
    assert table.scan("by_score") == by_score(own.values())


def test_a_loop_that_changes_what_it_scans_meets_each_row_once(shared_node):
    table = new_table(shared_node).fill((i % 5, i, 0) for i in range(500))
    transaction = table.client.begin()
    scan, done = table.open_scan(on=transaction, batch_rows=20), 0
    while done < len(scan.rows) or scan.number:
        for home, i, score in scan.rows[done:]:
            table.update(home, i, score=score + 1, on=transaction)
        done = len(scan.rows)
        if scan.number:
            scan.fetch()
    assert transaction.commit() == Status.OK
    assert [row[2] for row in table.scan()] == [1] * 500


def test_a_scan_waits_for_its_transactions_write_that_waits(shared_node):
    table = new_table(shared_node)
    holder, transaction = table.client.begin(), table.client.begin()
    table.write((0, 1, 1), on=holder)
    requests = [table.row_request((0, 1, 2)), table.scan_request(), (NativeClient.COMMIT, b"", b"", {})]
    _, scan, commit = table.client.send_all([transaction.request(*each[:3], **each[3]) for each in requests])
    assert not table.client.is_answered(scan)
    holder.commit()
    assert table.unpack_row(table.client.wait(scan).body[16:]) == (0, 1, 2)
    assert table.client.wait(commit).status == Status.OK


def test_a_scan_goes_no_further_once_its_transaction_has_ended(shared_node):
    table = new_table(shared_node).fill((0, i, 0) for i in range(100))
    transaction = table.client.begin()
    scan = table.open_scan("by_score", on=transaction, batch_rows=1)
    transaction.rollback()
    assert refusal(scan.fetch) == Status.TRANSACTION_ABORTED


def test_indexes_and_columns_may_change_between_a_transactions_scans(shared_node):
    table = new_table(shared_node)
    transaction = table.client.begin()
    table.write((0, 1, 9), on=transaction)
    assert table.scan("by_score", on=transaction) == [(0, 1, 9)]
    table.add_column("x:int8", 3)
    table.write((0, 2, 8, 4), on=transaction)
    assert table.scan("by_score", on=transaction) == [(0, 2, 8, 4), (0, 1, 9, 3)]
    table.drop_index("by_score")
    table.drop_column("score")
    table.create_index("by_score", "x")
    table.write((0, 3, 1), on=transaction)
    assert table.scan("by_score", on=transaction) == [(0, 3, 1), (0, 1, 3), (0, 2, 4)]
    assert transaction.commit() == Status.OK


def test_an_ignored_error_changes_nothing_and_the_transaction_goes_on(shared_node):
    table = new_table(shared_node).fill([(0, 1, 1)])
    transaction = table.client.begin()
    failures = {
        Status.ROW_EXISTS: table.row_request((0, 1, 2), NativeClient.INSERT),
        Status.NO_SUCH_ROW: table.request(NativeClient.DELETE, (0, 2)),
        6001: table.request(6, (0, 1), program(Op.constant(0, 7), Op.write(2, 0), Op.abort(6001))),
        Status.BAD_REQUEST: (200, b"", b"", {}),
        Status.NO_SUCH_INDEX: table.scan_request("missing"),
        Status.TABLE_CHANGED: (NativeClient.READ, b"k", b"", {"table": table.id + 1}),
    }
    assert [attempt(transaction, request, IGNORE_ERROR) for request in failures.values()] == list(failures)
    assert attempt(transaction, (NativeClient.UPDATE, b"absent", b"", {}), IGNORE_ERROR) == Status.NO_SUCH_ROW
    table.write((0, 3, 3), on=transaction)
    assert transaction.commit() == Status.OK
    assert table.scan("by_score") == [(0, 1, 1), (0, 3, 3)]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_temporary_error_is_never_ignored(start_node, layout):
    table = new_table(start_node(layout, TransactionDeadlockDetectionTimeout=50))
    table.write((0, 1, 1), on=table.client.begin())
    transaction = table.client.begin()
    assert attempt(transaction, table.row_request((0, 1, 2)), IGNORE_ERROR) == Status.LOCK_TIMEOUT
    assert transaction.commit() == Status.LOCK_TIMEOUT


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
