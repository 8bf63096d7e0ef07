"""Node groups where they meet eviction, tables, change events, scripts and reads on backups."""

import json
import re
import subprocess
import time
from contextlib import suppress

import pytest

from groups import BRISK, await_same_data, dump, fail_over, run_all, switch_to
from harness import BATON, PATIENCE_SECONDS, wait_until
from native import Status
from random_commands import RandomCommands
from resp_client import NULL, NULL_ARRAY, OK, QUEUED, RespClient, encode, is_error
from shards import (
    call,
    order,
)
from tables import Refused, Table, Unique, list_tables, refusal
from test_watch import COLUMNS, Subscriber

# Runs for ARGV[1] milliseconds, and then counts.
SLOW_SCRIPT = """
local function now() local time = redis.call('time') return time[1] * 1000 + time[2] / 1000 end
local ends = now() + ARGV[1]
while now() < ends do end
return redis.call('incr', KEYS[1])
"""


def test_a_new_primary_goes_on_evicting(start_group):
    group = start_group(EvictionPolicy="allkeys-lfu", DataMemory="4M", FailoverTimeout=BRISK)
    primary, _ = group.fill("wide", "query")
    for turn in range(2):
        for first in range(0, 6000, 100):
            run_all(primary, [["SET", f"{turn}:{i}", bytes(1000)] for i in range(first, first + 100)])
        assert primary.stats()["evicted"]
        old, primary = primary, fail_over(group, primary)
        old.start()
        group.await_sync()
    await_same_data(*group.nodes)


@pytest.mark.parametrize("layouts", [("wide", "query"), ("single", "wide")])
def test_unique_indexes_columns_and_expiring_rows_outlive_failovers(start_group, layouts):
    group = start_group(FailoverTimeout=BRISK)
    first, second = group.fill(*layouts)
    table = Table(first.native(), "t", "id:int32:key token:int32 twin:int32 seen:timestamp:null")
    table.create(ttl=("seen", 1), by_token=Unique(["token"]), by_twin=["twin"])
    table.fill((i, i, i // 2, None) for i in range(500))
    table.add_column("extra:int32", 7)
    assert refusal(table.create_unique, "one_twin", "twin") == Status.DUPLICATE
    table.fill((i, i, i, int(time.time() * 10**6), 8) for i in range(500, 600))
    table.client.close()

    table.open(fail_over(group, first).native())
    assert list(table.indexes) == ["by_token", "by_twin"]
    wait_until(lambda: second.stats()["rows"] <= 1000 and len(table.scan()) == 500, "the rows to expire")
    assert refusal(table.write, (900, 3, 0, None, 0)) == Status.DUPLICATE
    table.write((900, 550, 900, None, 0))
    for i in range(0, 500, 2):
        table.delete(i)
    table.create_unique("one_twin", "twin")
    table.drop_column("extra")
    rows = table.scan("by_twin")
    first.start()
    group.await_sync()
    table.client.close()

    with fail_over(group, second).native() as client:
        assert table.open(client).scan("by_twin") == rows
        assert [table.find("one_twin", row[2]) for row in rows] == rows
        assert [table.find("by_token", row[1]) for row in rows] == rows
        assert table.find("by_token", 2) is None


def test_an_index_whose_build_dies_with_its_primary_is_gone_and_can_be_made_again(start_group):
    group = start_group(FailoverTimeout=BRISK)
    first, *others = group.fill("single", "wide", "query")
    with first.native() as client:
        table = Table(client, "t", "id:uint32:key code:uint32").create()
        table.fill((i, i + 1) for i in range(20_000))
        with first.native() as holder:
            table.read(7, on=holder.begin(), lock=holder.EXCLUSIVE)
            client.send(43, b"\2", table.index_bytes("by_code", Unique(["code"])), table=table.id)
            time.sleep(0.3)
            second = fail_over(group, first)
    first.start()
    group.await_sync()
    with second.native() as client:
        assert list_tables(client) == {"t": []}
        table.open(client).fill((i, i + 100_000) for i in range(0, 20_000, 2))
        table.create_unique("by_code", "code")
    for node in (first, *others):
        with switch_to(node).native() as client:
            table.open(client)
            assert [table.find("by_code", code) for code in (1, 2, 100_000)] == [None, (1, 2), (0, 100_000)]
            table.write((30_000, 3))
            table.delete(30_000)


def test_a_switchover_empties_a_temporary_table_and_its_indexes_even_under_open_scans(start_group):
    first, second = start_group(BackupReads="true").fill("wide", "single")
    with first.native() as client:
        table = Table(client, "scratch", "id:uint32:key code:uint32", temporary=True)
        table.create(by_code=Unique(["code"]), by_id=["id"]).fill((i, i) for i in range(2000))
        scans = [table.open_scan(index, batch_rows=10) for index in ("", "by_id")]
        switch_to(second)
        for scan in scans:
            with suppress(Refused, AssertionError, ConnectionError):  # A former primary soon closes its clients.
                scan.finish()
    with switch_to(first).native() as client:
        table.open(client).write((5000, 1))
        assert table.scan("by_id") == [table.find("by_code", 1)] == [(5000, 1)]


def test_change_events_come_once_each_across_failovers(start_group):
    group = start_group(FailoverTimeout=BRISK)
    primary, _ = group.fill("wide", "single")
    table = Table(primary.native(), "t", COLUMNS).create()
    subscriber = Subscriber(table)
    for turn in range(3):
        transaction = table.client.begin()
        for i in range(40):
            table.write((100 * turn + i, turn, bytes(16_000)), on=transaction)
        assert transaction.commit() == Status.OK
        subscriber.fetch()
        table.client.close()
        old, primary = primary, fail_over(group, primary)
        old.start()
        group.await_sync()
        table.open(primary.native())
    assert sorted(row[0] for row in subscriber.catch_up()) == [100 * turn + i for turn in range(3) for i in range(40)]
    table.client.close()


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_baton_watch_says_where_to_go_on_at_the_next_primary(start_group, ending):
    group = start_group(FailoverTimeout=BRISK)
    first, second = group.fill("single", "wide")
    first.baton("table", "create", "t", "id:uint32:key")
    command = ["timeout", str(PATIENCE_SECONDS), BATON, "watch", "t", "--host", group.hosts, "--limit", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        assert "watching" in watch.stderr.readline()
        first.baton("put", "--table", "t", "1")
        assert json.loads(watch.stdout.readline())["row"] == {"id": 1}
        getattr(first, ending)()
        group.primary().baton("put", "--table", "t", "2")
        changes, notices = watch.communicate()
    if not changes:
        changes = second.baton("watch", "t", "--catch-up", *re.search("--resume .*", notices)[0].split()).stdout
    assert json.loads(changes)["row"] == {"id": 2}


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_switchover_waits_for_a_script_which_then_has_run_once(start_group, layout):
    first, second = start_group().fill(layout, "single")
    with RespClient(first.port) as client, first.native() as operator:
        client.send(encode("EVAL", SLOW_SCRIPT, 1, "count", 700))
        time.sleep(0.1)
        assert operator.call(37, b"\1").status == Status.OK
        reply = client.receive()
    # On a very slow machine the switchover may come first.
    assert reply == 1 or is_error(reply, "READONLY")
    assert call(second, "GET", "count") == (b"1" if reply == 1 else NULL)


def test_a_script_that_was_queued_on_the_primary_does_not_run_on_the_backup(start_group):
    first, second = start_group(BackupReads="true").fill("wide", "single")
    with RespClient(first.port) as client:
        assert client.pipeline([["MULTI"], ["EVAL", "return redis.call('incr', 'count')", 0]]) == [OK, QUEUED]
        assert order(first, b"\1").status == Status.OK
        reply = None
        with suppress(AssertionError, ConnectionError):  # A former primary soon closes its clients.
            reply = client("EXEC")
        assert reply is None or is_error(reply)
    assert dump(switch_to(first)) == dump(second) == {}


def test_no_command_on_a_backup_changes_its_data(start_group):
    primary, backup = start_group(BackupReads="true").fill("single", "query")
    writer, reader = RandomCommands(1, (7, 2)), RandomCommands(2, (7, 2))
    with RespClient(primary.port) as writing, RespClient(backup.port) as reading:
        for _ in range(40):
            writing.pipeline(writer.pipeline())
            writing("PEXPIRE", writer.key(), 1)
            reading.pipeline(reader.pipeline())
    await_same_data(primary, switch_to(backup))


@pytest.mark.parametrize("change", [["SET", "key", 2], ["DEL", "key"], ["FLUSHALL"], ["SWAPDB", 0, 1]])
def test_a_watch_on_a_backup_sees_the_old_primarys_writes(start_group, change):
    primary, backup = start_group(BackupReads="true").fill("single", "wide")
    run_all(primary, [["SET", "key", 1]])
    await_same_data(primary, backup)
    with RespClient(backup.port) as client:
        assert client("WATCH", "key") == OK
        run_all(primary, [change])
        switch_to(backup)
        assert client.pipeline([["MULTI"], ["SET", "key", 3], ["EXEC"]]) == [OK, QUEUED, NULL_ARRAY]


def test_a_backup_joins_a_primary_that_has_no_place_for_more_clients(start_group):
    group = start_group(MaxClients=4)
    primary, backup = group.fill("single", "single")
    backup.stop()
    clients = [RespClient(primary.port) for _ in range(4)]
    assert all(client("SET", "key", 1) == OK for client in clients)
    backup.start()
    wait_until(lambda: len(group.in_sync()) == 2, "the backup", 10)
    for client in clients:
        client.__exit__()


def test_a_refused_transaction_does_not_hold_up_a_switchover(start_group):
    group = start_group(FailoverTimeout=BRISK, MinInSync=2)
    primary = group.add()
    with primary.native() as client:
        assert client.begin().write(b"key", b"value") == Status.TOO_FEW_COPIES
        group.fill("single")
        primary.baton("cluster", "switchover")
