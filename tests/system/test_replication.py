"""All that a primary holds reaches its backups, whenever they join and whatever their layouts."""

import json
import re
import threading
import time

import pytest

from groups import BRISK, EVERY_TYPE, await_same_data, dump, run_all, serves, switch_to
from harness import batond, wait_until
from ledger import Ledger
from random_commands import RandomCommands
from resp_client import NULL, OK, RespClient, Typed
from tables import Table, Unique, list_tables, refusal


def test_every_type_reaches_a_backup_by_its_link_by_a_copy_and_by_redo(start_group):
    group = start_group()
    primary, live = group.fill("wide", "query")
    run_all(primary, EVERY_TYPE)
    (late,) = group.fill("three-stage")
    await_same_data(primary, live, late)
    assert len(dump(late)) == 9

    live.stop()
    run_all(primary, [["FLUSHALL"], *EVERY_TYPE[:-1]])
    live.start()
    group.await_sync()
    assert live.log().count("sends a copy") == 1
    await_same_data(primary, live, late)


def test_random_commands_leave_the_same_data_through_checkpoints_reshapes_restarts_and_switchovers(start_group):
    group = start_group()
    primary, backup = group.fill("single", "wide")
    generator = RandomCommands(18, (7, 2))
    for layout in ["query", "single", "wide"]:
        backup.baton("reshape", layout)
        with RespClient(primary.port) as client:
            for turn in range(12):
                client.pipeline(generator.pipeline())
                if turn == 6:
                    backup.baton("checkpoint")
            assert client("RESET") == Typed("+", b"RESET") and client("FLUSHDB") == OK
        backup.baton("checkpoint")
        backup.restart()
        group.await_sync()
        primary, backup = switch_to(backup), primary
        run_all(primary, [["SET", "after", layout]])
        await_same_data(primary, backup)


def test_a_node_with_data_founds_a_group_and_another_joins_it_under_load(start_group, start_node):
    founder = start_node("wide", Durability="commit", RedoLogSize="4M")
    run_all(founder, EVERY_TYPE[2:])
    ledger = Ledger(founder)
    group = start_group(FailoverTimeout=BRISK)
    group.nodes.append(founder.restart(Port=founder.port, **group.settings))
    with ledger.writing(founder):
        ledger.await_steps(200)
        (joiner,) = group.fill("single")
        ledger.await_steps(100)
        ledger.crash(founder)
    ledger.check(group.primary())
    assert (0, b"sorted") in dump(joiner)


def test_a_backup_catches_up_over_an_epoch_that_is_larger_than_the_window_of_its_link(start_group):
    group = start_group()
    primary, backup = group.fill("single", "single")
    backup.stop()
    run_all(primary, [["MULTI"], *(["SET", number, "x" * 10**6] for number in range(12)), ["EXEC"]])
    backup.start()
    group.await_sync()
    await_same_data(primary, backup)


def test_a_backup_that_lacks_redo_which_is_gone_gets_a_copy(start_group):
    group = start_group(RedoLogSize="1M")
    primary, backup = group.fill("single", "single")
    backup.stop()
    for turn in range(3):
        run_all(primary, [["SET", f"{turn}:{number}", "x" * 10_000] for number in range(60)])
        primary.baton("checkpoint")
    backup.start()
    group.await_sync()
    assert "it needs a whole copy" in primary.log()
    await_same_data(primary, backup)


@pytest.mark.parametrize("layouts", [("single", "wide"), ("wide", "query")])
def test_tables_their_changes_and_their_indexes_reach_a_backup(start_group, layouts):
    group = start_group(BackupReads="true")
    primary, backup = group.fill(*layouts)
    with primary.native() as client:
        table = Table(client, "people", "id:uint32:key mail:text rank:int64").create(by_mail=Unique(["mail"]))
        Table(client, "dropped", "id:uint32:key").create().drop()
        table.fill((number, b"%d@x" % number, -number) for number in range(3000))
        table.create_index("by_rank", "rank")
        table.create_unique("one_rank", "rank")
        table.add_column("age:uint8:null")
        table.rename("persons")
        table.write((7, b"seven@x", 7000, 77))
        rows = table.scan("by_rank")
    with backup.native() as client:
        wait_until(lambda: "persons" in list_tables(client), "the new name")
        wait_until(lambda: table.open(client).scan("by_rank") == rows, "the rows")
        assert refusal(table.write, (1, b"a", 1, 1)) == 7021

    backup.baton("checkpoint")
    backup.restart()
    group.await_sync()
    with switch_to(backup).native() as client:
        assert list(list_tables(client)) == ["persons"]
        assert table.open(client).scan("by_rank") == rows
        assert table.find("by_mail", b"seven@x") == table.find("one_rank", 7000) == (7, b"seven@x", 7000, 77)
        assert refusal(table.write, (5000, b"other@x", -1, None)) == 893


def test_an_index_that_is_built_while_a_backup_joins_is_whole_there(start_group):
    group = start_group()
    (primary,) = group.fill("wide")
    with primary.native() as client:
        table = Table(client, "t", "id:uint32:key code:uint32").create()
        table.fill((number, number + 1) for number in range(20_000))
        joiner = threading.Thread(target=group.add)
        joiner.start()
        while joiner.is_alive():
            table.create_unique("passing", "code")
            table.drop_index("passing")
        table.create_unique("by_code", "code")
    group.await_sync()
    with switch_to(group.nodes[1]).native() as client:
        table.open(client)
        assert [table.find("by_code", code)[0] for code in range(1, 20_000, 499)] == list(range(0, 19_999, 499))


def test_a_temporary_table_is_empty_on_a_new_primary_and_on_the_old_one(start_group):
    group = start_group()
    first, second = group.fill("single", "single")
    with first.native() as client:
        table = Table(client, "scratch", "id:uint32:key", temporary=True).create()
        table.write((1,))
    for node in (second, first):
        with switch_to(node).native() as client:
            assert table.open(client).scan() == []
            table.write((2,))


def test_only_the_primary_expires_and_evicts_keys(start_group):
    group = start_group(EvictionPolicy="allkeys-lru")
    primary, backup = group.add(DataMemory="4M"), group.add(DataMemory="2M")
    group.await_sync()
    for first in range(0, 6000, 100):
        run_all(primary, [["SET", number, "x" * 1000] for number in range(first, first + 100)])
    run_all(primary, [["SET", "brief", "value", "PX", 50]])
    wait_until(lambda: primary.stats()["expired"] == 1, "the expiry")
    wait_until(lambda: primary.stats()["rows"] == backup.stats()["rows"] > 3000, "the same number of keys")
    assert primary.stats()["evicted"] > 0 == backup.stats()["evicted"] == backup.stats()["expired"]
    with RespClient(backup.port) as client:
        assert client("READONLY") == OK and client("GET", "brief") == NULL
        assert len(client("MGET", *range(6000))) == 6000 and client("EVAL_RO", "return 1", 0) == 1
    assert backup.stats()["evicted"] == 0
    switch_to(backup)


def test_a_backup_file_can_be_taken_from_a_backup(start_group, start_node, tmp_path):
    primary, backup = start_group().fill("single", "wide")
    run_all(primary, EVERY_TYPE)
    backup.baton("backup", tmp_path / "file")
    batond("--data-dir", tmp_path / "restored", "--restore", tmp_path / "file")
    assert dump(start_node(Durability="commit", DataDir=tmp_path / "restored")) == dump(primary)


def test_a_watch_goes_on_at_the_next_primary(start_group):
    group = start_group()
    first, second = group.fill("single", "wide")
    first.baton("table", "create", "t", "id:uint32:key")
    first.baton("put", "--table", "t", "1")

    resume = re.search("--resume .*", first.baton("watch", "t", "--catch-up", "--from", 1).stderr)[0].split()
    first.baton("put", "--table", "t", "2")
    switch_to(second).baton("put", "--table", "t", "3")
    changes = second.baton("watch", "t", "--catch-up", *resume).stdout.splitlines()
    assert [json.loads(change)["row"]["id"] for change in changes] == [2, 3]


def test_a_backup_that_stops_does_not_join_again_after_its_goodbye(start_group):
    group = start_group()
    primary, backup = group.fill("single", "wide")
    for _ in range(3):
        # It dials at most twice a second.
        time.sleep(0.6)
        joins = primary.log().count("joins at epoch")
        backup.stop()
        assert serves(primary) and primary.log().count("joins at epoch") == joins
        backup.start()
        group.await_sync()
