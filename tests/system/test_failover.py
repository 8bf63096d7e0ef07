"""A node group outlives its nodes, their disks and its etcd, and loses no acknowledged write."""

import json
import shutil
import threading
from contextlib import suppress

import pytest
import redis
from redis.sentinel import Sentinel

from groups import BRISK, Group, address, dump, serves, status
from harness import FAULTY_NODE, batond, frozen, wait_until
from ledger import FICKLE_DISK_NODE, Ledger
from resp_client import NULL, NULL_ARRAY, OK, RespClient, encode, is_error


def put(node, key, value):
    with RespClient(node.port) as client:
        assert client("SET", key, value) == OK


def get(node, key):
    with RespClient(node.port) as client:
        return client("GET", key)


def test_killing_the_primary_again_and_again_loses_nothing(start_group):
    """These disks lose what was not synced."""
    group = start_group(FailoverTimeout=BRISK, RedoLogSize="4M")
    group.fill("wide", "query", program=FICKLE_DISK_NODE)
    ledger = Ledger(group.primary())
    for _ in range(2):
        primary = group.primary()
        with ledger.writing(primary):
            ledger.await_steps(150)
            ledger.crash(primary)
        ledger.check_and_go_on(group.primary())
        primary.start()
        group.await_sync()
    wait_until(lambda: dump(group.nodes[0]) == dump(group.nodes[1]), "the same data on both")


def test_killing_all_nodes_at_once_loses_nothing(start_group):
    group = start_group(FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "wide", program=FICKLE_DISK_NODE)
    ledger = Ledger(primary)
    with ledger.writing(primary):
        ledger.await_steps(100)
        backup.kill()
        ledger.crash(primary)
    backup.start(wait=False)
    primary.start(wait=False)
    ledger.check(group.primary())


@pytest.mark.parametrize("victim", ["primary", "backup"])
def test_a_node_that_comes_back_empty_wipes_out_nothing_and_gets_a_copy(start_group, victim):
    group = start_group(FailoverTimeout=BRISK)
    nodes = dict(zip(["primary", "backup"], group.fill("single", "wide"), strict=True))
    put(nodes["primary"], "key", "kept")
    nodes[victim].kill()
    shutil.rmtree(nodes[victim].data_dir)
    nodes[victim].start()
    group.await_sync()
    assert "sends a copy of all data" in nodes[victim].log().rpartition("the copy is whole")[0]
    assert dump(nodes[victim]) == {(0, b"key"): (b"kept", -1)}
    assert len(group.etcd.record(group.name)["members"]) == 2


def test_a_paused_primary_serves_no_old_value_and_comes_back_as_a_backup(start_group):
    group = start_group(FailoverTimeout=BRISK)
    old, new = group.fill("single", "single")
    put(old, "key", "old")
    with old.connect() as reader, old.connect() as writer:
        # A connection that the node has yet to accept would meet it only after it has begun to load again.
        for connection in (reader, writer):
            connection.sendall(encode("EXISTS", "key"))
            assert connection.recv(4) == b":1\r\n"
        with frozen(old.process):
            put(group.primary([new]), "key", "new")
            reader.sendall(encode("GET", "key"))
            writer.sendall(encode("SET", "key", "never"))
        for connection in (reader, writer):
            with suppress(ConnectionResetError):
                assert connection.recv(9) in (b"", b"-READONLY", b"-LOADING ")
    group.await_sync()
    assert serves(new) and "another node is the primary" in old.log()
    assert dump(old) == {(0, b"key"): (b"new", -1)}


def test_a_backup_that_has_fallen_out_of_sync_never_takes_over_unless_it_is_forced_to(start_group):
    group = start_group(FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    put(primary, "key", "early")
    with frozen(backup.process):
        put(primary, "key", "late")
        assert group.in_sync() == {address(primary)}
        primary.kill()
    wait_until(lambda: "this node is not in sync" in (status(backup)["node"]["trouble"] or ""), "it to say so")
    assert "are lost" in backup.baton("cluster", "promote", status=2).stderr
    assert not serves(backup)

    assert "are lost" in backup.baton("cluster", "promote", "--force").stderr
    put(backup, "other", "after")
    primary.start()
    group.await_sync()
    assert dump(primary) == dump(backup) and get(backup, "key") in (b"early", b"late")


def test_a_primary_whose_sync_hangs_falls_silent_and_is_replaced(start_group):
    group = start_group(FailoverTimeout=BRISK // 2)
    primary, backup = group.add(program=FAULTY_NODE), group.add()
    group.await_sync()
    put(primary, "key", "before")
    with primary.steered_by("slow-disk"), primary.connect() as writer:
        writer.sendall(encode("SET", "other", "unknown"))
        assert get(group.primary([backup]), "key") == b"before"
    group.await_sync()
    assert "sends no heartbeats" in primary.log()


def test_a_long_script_is_not_taken_for_a_death(start_group):
    group = start_group(FailoverTimeout=BRISK, ScriptTimeLimit=2 * BRISK)
    primary, _ = group.fill("single", "single")
    with RespClient(primary.port) as client:
        assert is_error(client("EVAL", "while true do end", 0))
    assert serves(primary) and group.etcd.record(group.name)["term"] == 1


def test_with_too_few_copies_new_writes_are_refused_and_admitted_ones_wait(start_group):
    group = start_group(FailoverTimeout=BRISK, MinInSync=2)
    primary, backup = group.fill("wide", "single")
    with RespClient(primary.port) as client, primary.native() as native:
        backup.kill()
        admitted = native.send(native.WRITE, b"admitted", b"value")
        wait_until(lambda: "fewer than MinInSync" in (status(primary)["node"]["trouble"] or ""), "the removal")
        assert is_error(client("SET", "key", "value"), "NOREPLICAS ")
        assert not native.is_answered(admitted)
        backup.start()
        assert native.wait(admitted).status == 0
    assert dump(primary) == {(0, b"admitted"): (b"value", -1)}


def test_with_too_few_copies_reads_go_on_even_of_keys_that_have_expired(start_group):
    (primary,) = start_group().fill("wide")
    with RespClient(primary.port) as client:
        assert client.pipeline([["SET", "key", "value"], ["SET", "brief", "value", "PX", BRISK]]) == [OK, OK]
        assert client("CONFIG", "SET", "MinInSync", 2) == OK
        wait_until(lambda: status(primary)["node"]["trouble"], "the new setting")
        assert is_error(client("DEL", "key"), "NOREPLICAS ")
        wait_until(lambda: client("MGET", "key", "brief") == [b"value", NULL], "the expiry")


def test_without_etcd_a_healthy_group_serves_on_and_nothing_fails_over(own_etcd, start_node):
    group = Group(own_etcd, start_node, FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    own_etcd.stop()
    wait_until(lambda: "etcd does not answer" in primary.log(), "the warning")
    put(primary, "key", "value")
    assert "etcd does not answer" in backup.baton("cluster", "switchover", status=2).stderr

    primary.kill()
    wait_until(lambda: not status(backup)["groups"][0]["members"][0]["linked"], "the link to end")
    assert not serves(backup)
    own_etcd.start()
    assert get(group.primary(), "key") == b"value"


def test_after_etcd_has_lost_its_data_nothing_is_guessed(own_etcd, start_node):
    group = Group(own_etcd, start_node, FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    own_etcd.wipe()
    own_etcd.start()
    wait_until(lambda: all("has lost the group's record" in node.log() for node in group.nodes), "the warnings")
    put(primary, "key", "value")
    primary.baton("cluster", "promote", "--force")
    wait_until(lambda: not status(backup)["node"]["trouble"], "the backup to take the new record")
    assert group.in_sync() == {address(primary), address(backup)}

    primary.kill()
    backup.kill()
    own_etcd.wipe()
    own_etcd.start()
    backup.start(wait=False)
    wait_until(lambda: backup.log().count("warning: etcd has lost") == 2, "the warning")
    assert not own_etcd.record(group.name) and not serves(backup)
    assert json.loads(backup.baton("cluster", "promote", "--force", "--json").stdout)["node"]["role"] == "primary"
    primary.start()
    group.await_sync()
    assert dump(primary) == {(0, b"key"): (b"value", -1)}


def test_a_primary_whose_etcd_has_gone_back_and_names_a_stale_node_falls_silent_and_keeps_its_writes(
    own_etcd, start_node
):
    group = Group(own_etcd, start_node, FailoverTimeout=BRISK)
    primary, stale = group.fill("single", "single")
    shutil.copytree(own_etcd.directory / "etcd", own_etcd.directory / "snapshot")
    stale.stop()
    put(primary, "key", "late")
    own_etcd.wipe()
    (own_etcd.directory / "snapshot").rename(own_etcd.directory / "etcd")
    own_etcd.start()
    with frozen(primary.process):
        assert get(group.primary([stale.start()]), "key") == NULL
    wait_until(lambda: "this node is silent" in primary.log(), "the warning")

    primary.baton("cluster", "promote", "--force", status=None)
    wait_until(lambda: group.etcd.record(group.name)["term"] > 2, "the next term")
    group.await_sync()
    assert dump(primary) == dump(stale) == {(0, b"key"): (b"late", -1)}


def test_a_backup_whose_disk_has_gone_back_is_out_of_sync_until_it_has_caught_up(start_group, tmp_path):
    group = start_group()
    primary, backup = group.fill("single", "single")
    shutil.copytree(backup.data_dir, tmp_path / "snapshot")
    put(primary, "key", "late")
    backup.kill()
    backup.restart(DataDir=tmp_path / "snapshot")
    group.await_sync()
    assert f"{address(backup)} is no longer in sync" in primary.log() and dump(backup) == dump(primary)


def test_a_sentinel_client_follows_a_failover(start_group):
    group = start_group(FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    sentinel = Sentinel([(node.host, node.port) for node in group.nodes], sentinel_kwargs={"retry": None})
    acknowledged, stop = [0], threading.Event()

    def count():
        with sentinel.master_for(group.name, retry=None) as client:
            while not stop.wait(0.005):
                with suppress(redis.ConnectionError):
                    acknowledged.append(client.incr("counter"))

    counter = threading.Thread(target=count)
    counter.start()
    try:
        with backup.redis() as listener, listener.pubsub(ignore_subscribe_messages=True) as news:
            news.subscribe("+switch-master")
            wait_until(lambda: len(acknowledged) > 20, "writes")
            primary.kill()
            message = wait_until(news.get_message, "the news")
        before = len(acknowledged)
        wait_until(lambda: len(acknowledged) > before + 20, "writes to the new primary")
    finally:
        stop.set()
        counter.join()
    assert message["data"].decode() == f"{group.name} 127.0.0.1 {primary.port} 127.0.0.1 {backup.port}"
    assert acknowledged == sorted(set(acknowledged))


def test_a_backup_names_the_old_primary_until_the_next_serves_unless_it_is_cut_off_from_etcd(start_node, own_etcd):
    group = Group(own_etcd, start_node, FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    names = []

    def ask(node):
        with RespClient(node.port) as client:
            names.append(client("SENTINEL", "GET-MASTER-ADDR-BY-NAME", group.name))
        return names[-1]

    old, new = ([b"127.0.0.1", b"%d" % node.port] for node in (primary, backup))
    primary.kill()
    wait_until(lambda: ask(backup) == new, "the new primary's name")
    assert all(name == old for name in names[:-1]) or "etcd does not answer" in backup.log()
    primary.start()
    group.await_sync()
    own_etcd.stop()
    backup.kill()
    wait_until(lambda: ask(primary) == NULL_ARRAY, "no name")


def test_a_backup_whose_files_are_removed_writes_them_anew(start_group):
    group = start_group(FailoverTimeout=BRISK)
    primary, backup = group.fill("single", "single")
    put(primary, "before", "value")
    shutil.rmtree(backup.data_dir)
    put(primary, "meanwhile", "value")
    wait_until(lambda: "has been written anew" in backup.log(), "the new files")
    put(primary, "after", "value")
    group.await_sync()
    primary.kill()
    group.primary()
    backup.kill()
    batond("--data-dir", backup.data_dir, "--verify")
    backup.start()
    assert len(dump(group.primary())) == 3
