"""Slots move between groups while they are in use, and whatever dies meanwhile."""

import itertools
import random
import signal
import tempfile
import threading

import pytest

from figures import metrics
from groups import BRISK, address, dump, status
from harness import batond, freeze, frozen, wait_until
from native import Status
from resp_client import NULL_ARRAY, OK, QUEUED, RespClient, encode, error, is_error
from shards import (
    CLAIM,
    LOWER,
    UPPER,
    Cluster,
    Counters,
    await_arrivals,
    await_move,
    begin_move,
    call,
    fill,
    fill_with_all_types,
    halves,
    key_in,
    keys_in,
    move_held_before_the_freeze,
    order,
    slot_of,
)
from tables import Table


@pytest.mark.parametrize("layouts", [("single", "wide"), ("wide", "query"), ("query", "single")])
def test_keys_of_all_types_move_there_and_back_and_are_on_all_disks(cluster, layouts):
    (first, _), (second, _) = cluster.add(*layouts), cluster.add(*reversed(layouts))
    fill(first)
    fill_with_all_types(first)
    everything = dump(first)
    cluster.move(first, 1, UPPER)
    for group, half in zip(cluster.groups, halves(everything), strict=True):
        assert dump(group.nodes[0]) == half and call(group.nodes[0], "DBSIZE") == len(half)
        wait_until(lambda group=group, half=half: dump(group.nodes[1]) == half, "the backup to have the same")

    assert call(second, "SAVE") == OK
    assert call(second, "DEL", key_in(UPPER)) == 1
    del everything[0, key_in(UPPER)]
    cluster.move(second, 0, UPPER)
    cluster.await_no_leftovers()
    assert (dump(first), dump(second)) == (everything, {})
    figures = [metrics(first.port)[f"baton_shard_{name}"] for name in ("slots", "hidden_keys", "moves_done_total")]
    assert figures == [16384, 0, 1]


def change_at_random(client, model, generator):
    """Makes one change to a key of the cluster, and the same on a node of its own."""
    kind, number = generator.choice("shlzx"), generator.randrange(1000)
    key, member = f"{kind}:{number % 8}", f"m{number:060}"
    command = {
        "s": generator.choice([["SET", f"s:{number}", member], ["APPEND", key, member], ["DEL", f"s:{number}"]]),
        "h": generator.choice([["HSET", key, member, generator.random()], ["HDEL", key, member]]),
        "l": generator.choice(
            [["LPUSH", key, member], ["RPUSH", key, member], ["RPOP", key], ["LREM", key, 1, member]]
        ),
        "z": generator.choice([["ZINCRBY", key, 1, member], ["ZREM", key, member]]),
        "x": generator.choice([["XADD", key, "1-*", "field", member], ["XTRIM", key, "MAXLEN", 500 + number]]),
    }[kind]
    assert client(*command) == model(*command), command


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_large_values_change_while_they_move_and_no_client_gets_an_error(cluster, start_node, layout):
    cluster.settings["FailoverTimeout"] = BRISK
    (first,), (second,), alone = cluster.add(layout), cluster.add(layout), start_node()
    for node, i in itertools.product((first, alone), range(8)):
        members = [f"m{number:060}" for number in range(i, 1000, 2)]
        pairs = [word for member in members for word in (1, member)]
        with RespClient(node.port) as client:
            client.pipeline(
                [["RPUSH", f"l:{i}", *members * 8], ["ZADD", f"z:{i}", *pairs], ["HSET", f"h:{i}", *pairs[::-1]]]
            )

    def move_there_and_back():
        for source, group in [(first, 1), (second, 0)] * 2 + [(first, 1)]:
            begin_move(source, group, UPPER)
            outcomes.append((await_move(source), call(source, "BGSAVE")))

    outcomes, mover, generator = [], threading.Thread(target=move_there_and_back), random.Random(19)
    with Counters(cluster), cluster.client() as client, RespClient(alone.port) as model:
        mover.start()
        while mover.is_alive():
            change_at_random(client, model, generator)
    assert [outcome for outcome, _ in outcomes] == [("done", None)] * 5

    for node in (first, second):
        node.kill()
        node.start(wait=False)
    for group, half in zip(cluster.groups, halves(dump(alone)), strict=True):
        assert {name: value for name, value in dump(group.primary()).items() if b"counter" not in name[1]} == half


def test_keys_that_are_arriving_neither_show_nor_expire_and_the_source_still_serves_them(cluster):
    (source,), (target, backup) = cluster.add("single"), cluster.add("wide", "single")
    fill(source)
    brief = key_in(UPPER, "brief")
    assert call(source, "SET", brief, 1) == OK
    with move_held_before_the_freeze(source, target, backup):
        assert call(source, "SET", key_in(UPPER), "changed") == OK
        assert call(target, "GET", brief) == error(f"MOVED {slot_of(brief)} {address(source)}")
        assert status(target)["node"]["keys"] == 0
        assert b"db0" not in call(target, "INFO", "keyspace")
        assert call(source, "PEXPIRE", brief, 300) == 1
    assert await_move(source) == ("done", None)
    assert call(target, "GET", key_in(UPPER)) == b"changed"
    expected = sum(slot_of(f"key:{i}") in UPPER for i in range(200))
    wait_until(lambda: status(target)["node"]["keys"] == expected, "the key to expire by itself")


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_flush_on_either_side_ends_the_move(cluster, side):
    (source,), (target, backup) = cluster.add("single"), cluster.add("single", "single")
    fill(source)
    before = dump(source)
    with RespClient({"source": source, "target": target}[side].port) as client:
        with move_held_before_the_freeze(source, target, backup):
            client.send(encode("FLUSHALL"))
            flushed = source if side == "source" else target
            wait_until(lambda: not sum(status(flushed)["node"][name] for name in ("keys", "hidden_keys")), "the flush")
        assert client.receive() == OK
    state, cause = await_move(source)
    assert state == "undone" and "keys were flushed" in cause
    cluster.await_agreement()
    cluster.await_no_leftovers()
    assert (dump(source), dump(target)) == ({} if side == "source" else before, {})


def test_a_target_without_room_refuses_and_keeps_nothing(cluster):
    (source,), (target,) = cluster.add("single"), cluster.add("single", DataMemory="16M")
    fill(source, 1000, 40_000)
    with Counters(cluster):
        begin_move(source, 1, UPPER)
        state, cause = await_move(source)
    assert state == "refused" and "no room" in cause and address(target) in cause
    cluster.await_agreement()
    cluster.await_no_leftovers()
    assert [group["slots"] for group in status(target)["groups"]] == [16384, 0]
    cluster.move(source, 1, range(2000))


def test_a_refusal_reaches_a_source_that_is_still_sending(cluster):
    (source,), _ = cluster.add("single"), cluster.add("single", DataMemory="4M")
    fill(source, 1000, 40_000)
    for _ in range(15):
        begin_move(source, 1, UPPER)
        state, cause = await_move(source)
        assert state == "refused", cause
        cluster.await_agreement()
        cluster.await_no_leftovers()


def test_clients_that_wait_or_watch_learn_that_their_slot_has_moved(cluster):
    (source,), (target,) = cluster.add("wide"), cluster.add("single")
    gone, kept = key_in(UPPER), key_in(LOWER)
    popper, stayer, subscriber, watcher, queuer = clients = [RespClient(source.port) for _ in range(5)]
    popper.send(encode("BLPOP", gone, 0))
    stayer.send(encode("BLPOP", kept, 0))
    assert [subscriber("SSUBSCRIBE", channel)[2] for channel in (gone, kept)] == [1, 2]
    assert watcher("WATCH", gone) == queuer("MULTI") == OK and queuer("SET", gone, 1) == QUEUED
    wait_until(lambda: b"blocked_clients:2" in call(source, "INFO", "clients"), "both to block")
    cluster.move(source, 1, UPPER)

    assert popper.receive() == queuer("EXEC") == error(f"MOVED {slot_of(gone)} {address(target)}")
    assert subscriber.receive() == [b"sunsubscribe", gone, 1]
    assert watcher.pipeline([["MULTI"], ["GET", kept], ["EXEC"]])[-1] == NULL_ARRAY
    assert call(source, "RPUSH", kept, "job") == 1 and stayer.receive() == [kept, b"job"]
    for client in clients:
        client.__exit__()


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_move_waits_for_an_open_transaction_and_holds_nobody_up_meanwhile(cluster, side):
    (source,), (target,) = cluster.add("wide", TransactionInactiveTimeout=600_000), cluster.add("single")
    cluster.move(source, 1, range(100))
    node, key = (source, key_in(UPPER)) if side == "source" else (target, key_in(range(100)))
    with node.native() as native, Counters(cluster) as counters:
        transaction = native.begin()
        assert transaction.call(native.WRITE, key, b"late").status == Status.OK
        begin_move(source, 1, UPPER)
        wait_until(lambda: status(source)["own_move"]["state"] == "handing over", "a try to freeze the slots")
        wait_until(lambda: status(source)["own_move"]["state"] == "catching up", "the slots to thaw")
        assert transaction.commit() == Status.OK
        counters.await_more()
        assert await_move(source) == ("done", None)
    assert call(target, "GET", key) == b"late"


def test_a_write_that_waits_behind_its_transactions_scan_moves_too(cluster):
    (source,), (target,) = cluster.add("single", TransactionDeadlockDetectionTimeout=600_000), cluster.add("single")
    table = Table(source.native(), "scores", "home:int8:partition id:int32:key score:int32").create(by_score=["score"])
    key = key_in(UPPER)
    client = table.client
    holder, transaction = client.begin(), client.begin()
    table.write((0, 1, 1), on=holder)
    requests = [table.row_request((0, 1, 2)), table.scan_request(), (client.WRITE, key, b"new", {})]
    ids = client.send_all([transaction.request(*each[:3], **each[3]) for each in requests])
    assert not client.is_answered(ids[1])
    begin_move(source, 1, UPPER)
    wait_until(lambda: status(source)["own_move"]["state"] in ("handing over", "done"), "a try to freeze the slots")
    wait_until(lambda: status(source)["own_move"]["state"] != "handing over", "its end")
    assert holder.commit() == Status.OK
    assert [client.wait(each).status for each in ids] == [Status.OK] * 3 and transaction.commit() == Status.OK
    assert await_move(source) == ("done", None) and call(target, "GET", key) == b"new"


def test_keys_that_came_into_database_0_by_a_swap_move_too_after_a_checkpoint(cluster, start_node):
    alone = start_node(Durability="commit")
    with RespClient(alone.port) as client:
        client.pipeline([["SELECT", 1], *(["SET", i, i] for i in range(200)), ["SWAPDB", 0, 1]])
    alone.stop()
    cluster.settings["FailoverTimeout"] = BRISK
    (first,), _ = cluster.add("single", DataDir=alone.data_dir), cluster.add("single")
    assert call(first, "SAVE") == OK
    first.restart()
    cluster.move(cluster.groups[0].primary(), 1, UPPER)
    assert call(first, "DBSIZE") == sum(slot_of(i) in LOWER for i in range(200))


@pytest.mark.parametrize("victim", ["source", "target"])
def test_a_move_is_undone_when_a_primary_dies_and_can_then_be_made_again(cluster, victim):
    cluster.settings["FailoverTimeout"] = BRISK
    (source, _), (target, _) = cluster.add("single", "single"), cluster.add("single", "single")
    fill(source)
    with source.native() as native, Counters(cluster, tolerates_failovers=True):
        transaction = native.begin()
        assert transaction.call(native.WRITE, key_in(UPPER, "open"), b"never").status == Status.OK
        begin_move(source, 1, UPPER)
        await_arrivals(target)
        {"source": source, "target": target}[victim].kill()
        if victim == "target":
            assert transaction.rollback() == Status.OK
        source, target = (group.primary() for group in cluster.groups)
        cluster.await_agreement()
        cluster.await_no_leftovers()
        assert [group["slots"] for group in status(target)["groups"]] == [16384, 0]
        cluster.move(source, 1, UPPER)
    assert sum(name[1].startswith(b"key") for node in (source, target) for name in dump(node)) == 200


def test_both_groups_fail_over_right_after_the_flip(cluster):
    cluster.settings["FailoverTimeout"] = BRISK
    (source, _), (target, _) = cluster.add("single", "wide"), cluster.add("wide", "single")
    fill(source, 2000)
    everything = dump(source)
    begin_move(source, 1, UPPER)
    while cluster.slot_map()["version"] == 1:
        assert status(source)["own_move"]["state"] not in ("undone", "refused")
    source.kill()
    target.kill()
    primaries = [group.primary() for group in cluster.groups]
    assert list(map(dump, primaries)) == halves(everything)
    cluster.await_no_leftovers()


def test_without_etcd_the_slots_stay_frozen_until_it_says_who_has_them(own_etcd, start_node):
    cluster = Cluster(own_etcd, start_node)
    (source,), (target, backup) = cluster.add("single"), cluster.add("single", "single")
    fill(source)
    key = key_in(UPPER)
    with RespClient(source.port) as at_source, RespClient(target.port) as at_target:
        with frozen(backup.process):
            begin_move(source, 1, UPPER)
            await_arrivals(target)
            freeze(own_etcd.process)
        try:
            at_target.repeat_until_held(["GET", key], error(f"MOVED {slot_of(key)} {address(source)}"))
            at_source.send(encode("GET", key))
            assert not at_source.is_answered(0.3) and isinstance(call(source, "GET", key_in(LOWER)), bytes)
        finally:
            own_etcd.process.send_signal(signal.SIGCONT)
        replies = [at_source.receive(), at_target.receive()]
    assert sorted(is_error(reply, "MOVED ") for reply in replies) == [False, True]
    cluster.await_agreement()


def force(node):
    wait_until(lambda: node.baton("cluster", "promote", "--force", status=None).returncode == 0, "the promotion")


def test_the_groups_make_the_map_anew_after_etcd_has_lost_it(own_etcd, start_node):
    cluster = Cluster(own_etcd, start_node, FailoverTimeout=BRISK)
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    fill(first)
    cluster.move(first, 1, UPPER)
    data, ranges = [dump(first), dump(second)], cluster.slot_map()["ranges"]
    own_etcd.wipe()
    own_etcd.start()
    with Counters(cluster):
        wait_until(lambda: "lost" in (status(first)["node"]["trouble"] or ""), "it to notice")
    force(first)
    wait_until(lambda: order(first, CLAIM).status == Status.REFUSED, "a claim to the running group's slots to fail")
    second.restart(wait=False)
    force(second)
    cluster.await_agreement()
    assert [(each["last"], each["group"]) for each in cluster.slot_map()["ranges"]] == [
        (each["last"], each["group"]) for each in ranges
    ]
    assert all(dump(node).items() >= half.items() for node, half in zip((first, second), data, strict=True))


def test_keys_outlive_a_target_that_missed_the_flip_and_a_map_that_was_then_lost(cluster, etcd, start_node):
    (source,), (target,) = cluster.add("single"), cluster.add("single")
    fill(source)
    everything, key = dump(source), key_in(UPPER)
    with source.native() as native:
        transaction = native.begin()
        assert transaction.call(native.READ, key, flags=native.SHARED).status == Status.OK
        begin_move(source, 1, UPPER)
        wait_until(lambda: status(source)["own_move"]["state"] == "handing over", "the target to have all keys")
        before_the_flip = restore(back_up(target, target.directory / "backup"))
    assert await_move(source) == ("done", None)
    cluster.await_no_leftovers()

    anew = Cluster(etcd, start_node)
    directories = [restore(back_up(source, source.directory / "backup")), before_the_flip]
    nodes = [anew.add_without_agreement("single", DataDir=directory)[0] for directory in directories]
    assert call(nodes[1], "GET", key) == error("CLUSTERDOWN Hash slot not served")
    nodes[0].baton("cluster", "rebalance", "--force")
    assert list(map(dump, nodes)) == halves(everything)


def back_up(node, path):
    node.baton("backup", path)
    return path


def restore(backup):
    """Returns a new data directory beside the backup."""
    directory = tempfile.mkdtemp(dir=backup.parent)
    batond("--restore", backup, "--data-dir", directory)
    return directory


def test_backups_from_before_and_after_a_move_make_one_cluster(cluster, etcd, start_node, tmp_path):
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    fill(first)
    early = [back_up(node, tmp_path / f"early-{node.port}") for node in (first, second)]
    cluster.move(first, 1, UPPER)
    assert call(second, "SET", key_in(UPPER), "later") == OK
    late = [back_up(node, tmp_path / f"late-{node.port}") for node in (first, second)]

    overlapping = Cluster(etcd, start_node)
    nodes = [overlapping.add("single", DataDir=restore(backup))[0] for backup in (early[0], late[1])]
    wait_until(lambda: list(map(dump, nodes)) == [dump(first), dump(second)], "the later backup to prevail")

    lacking = Cluster(etcd, start_node)
    nodes = [lacking.add_without_agreement("single", DataDir=restore(backup))[0] for backup in (late[0], early[1])]
    assert call(nodes[1], "GET", key_in(UPPER)) == error("CLUSTERDOWN Hash slot not served")
    assert b"cluster_state:fail" in call(nodes[1], "CLUSTER", "INFO")
    assert order(nodes[1], CLAIM).status == Status.OK
    assert call(nodes[1], "SET", key_in(UPPER), 1) == OK and call(nodes[1], "DBSIZE") == 1


def test_a_shard_becomes_a_node_on_its_own_without_the_keys_that_were_arriving(cluster):
    (source,), (target, backup) = cluster.add("single"), cluster.add("wide", "single")
    fill(source)
    cluster.move(source, 1, range(1000))
    own, key = dump(target), next(itertools.islice(keys_in(UPPER), 1, None))
    with move_held_before_the_freeze(source, target, backup):
        wait_until(lambda: status(target)["groups"][1]["members"][1]["lag_ms"] > 200, "the keys to be on its disk")
        target.kill()
    target.settings = {"Port": 0, "Durability": "commit", "DataDir": target.data_dir}
    target.command.append("--leave-cluster")
    assert dump(target.start()) == own
    assert call(target, "SET", key, "new") == OK
    target.command.pop()
    target.kill()
    assert dump(target.start()) == {**own, (0, key): (b"new", -1)}
