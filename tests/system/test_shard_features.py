"""Shards where they meet TLS, eviction, users, scripts, reshapes and backup files."""

import itertools
import threading
from contextlib import contextmanager, suppress

import pytest

from certificates import resp_over_tls
from groups import BRISK, EVERY_TYPE, address, await_same_data, dump, run_all, status, switch_to
from harness import batond, frozen, wait_until
from native import Status
from resp_client import OK, RespClient, encode, is_error
from shards import (
    LOWER,
    MOVE,
    UPPER,
    Counters,
    await_move,
    begin_move,
    call,
    fill,
    fill_with_all_types,
    halves,
    key_in,
    keys_in,
    order,
)


@contextmanager
def repeating(step):
    """Calls it again and again in the background."""
    has_ended, failures = threading.Event(), []

    def repeat():
        try:
            while not has_ended.is_set():
                step()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
    if failures:
        raise failures[0]


def test_slots_and_messages_travel_over_tls(cluster, pki, secret):
    cluster.settings.update(pki.node.settings, TlsCaFile=pki.ca, ClusterSecretFile=secret)
    (first, _), (second, backup) = cluster.add("single", "wide"), cluster.add("wide", "single")
    fill_with_all_types(first)
    assert call(first, "SET", key_in(UPPER, "large"), bytes(20_000_000)) == OK
    before = dump(first)
    flags = ["--tls-ca", pki.ca, *pki.client.flags]
    with repeating(lambda: (first.reload(), second.reload())):
        assert "group 1 has 8192 slots" in first.baton("cluster", "rebalance", *flags).stdout
    first.baton("cluster", "switchover", address(backup), *flags)
    assert [dump(first), dump(backup)] == halves(before)

    context = pki.context(pki.client)
    with resp_over_tls(backup, context) as subscriber, resp_over_tls(first, context) as publisher:
        subscriber("SUBSCRIBE", "news")
        publisher("PUBLISH", "news", bytes(3_000_000))
        assert subscriber.receive() == [b"message", b"news", bytes(3_000_000)]


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-random"])
def test_slots_move_while_both_groups_evict(cluster, policy):
    cluster.settings.update(EvictionPolicy=policy, DataMemory="8M")
    (first, first_backup), (second, second_backup) = cluster.add("wide", "single"), cluster.add("single", "query")
    keys = (b"key:%d" % i for i in itertools.count())
    with cluster.client() as client:

        def write():
            assert client("SET", next(keys), bytes(8000)) == OK

        with repeating(write):
            wait_until(lambda: first.stats()["evicted"], "eviction")
            cluster.move(first, 1, UPPER)
            wait_until(lambda: second.stats()["evicted"], "eviction on the target")
            begin_move(second, 0, UPPER)
            assert await_move(second)[0] in ("done", "refused")
    cluster.await_agreement()
    cluster.await_no_leftovers()
    await_same_data(first, first_backup)
    await_same_data(second, second_backup)


def test_a_target_evicts_its_own_keys_and_none_that_are_arriving(cluster):
    cluster.settings.update(EvictionPolicy="allkeys-lru", DataMemory="8M")
    (source,), (target,) = cluster.add("single"), cluster.add("wide")
    cluster.move(source, 1, range(1000))
    for node, slots, count in ((source, UPPER, 300), (target, range(1000), 10)):
        run_all(node, [["SET", key, bytes(10_000)] for key in itertools.islice(keys_in(slots), count)])
    before = dump(source)
    with source.native() as client:
        holds_the_move = client.begin()
        assert holds_the_move.write(key_in(UPPER, "uncommitted"), b"") == Status.OK
        begin_move(source, 1, UPPER)
        wait_until(lambda: status(target)["node"]["hidden_keys"] == len(before), "all keys to arrive")
        assert call(target, "CONFIG", "SET", "DataMemory", "2M") == OK
        wait_until(lambda: target.stats()["evicted"] >= 10, "its own keys to go")
        assert call(target, "CONFIG", "SET", "DataMemory", "8M") == OK
    assert await_move(source) == ("done", None)
    assert dump(target) == before


def test_users_hold_on_all_shards_and_after_a_deposed_node_has_loaded_again(cluster, tmp_path, secret):
    users = tmp_path / "users"
    shop = "user shop on >word ~{shop}* &shop.* +@all -@dangerous\n"
    users.write_text(shop + "user default on nopass ~* &* +@all\n")
    cluster.settings.update(UsersFile=users, ClusterSecretFile=secret, FailoverTimeout=BRISK)
    (first, backup), (second,) = cluster.add("single", "single"), cluster.add("single")
    users.write_text(shop + "user default on >root ~* &* +@all\n")
    for node in cluster.running:
        node.reload()
    (tmp_path / "root").write_text("root\n")
    first.baton("cluster", "rebalance", "--password-file", tmp_path / "root")

    def as_shop(node, *command):
        with RespClient(node.port) as client:
            assert is_error(client("CLUSTER", "SLOTS"), "NOAUTH") and is_error(client("GET", "{shop}"), "NOAUTH")
            assert client("AUTH", "shop", "word") == OK
            return client(*command)

    replies = [as_shop(node, "SET", "{shop}a", 1) for node in (first, second)]
    assert OK in replies and any(is_error(reply, "MOVED") for reply in replies)
    for node in cluster.running:
        assert is_error(as_shop(node, "GET", "other"), "NOPERM")
        assert is_error(as_shop(node, "PUBLISH", "other", 1), "NOPERM")
        assert is_error(as_shop(node, "SSUBSCRIBE", "other"), "NOPERM")
        assert as_shop(node, "CLUSTER", "SLOTS")[0][0] == 0

    with frozen(first.process):
        wait_until(lambda: "this node is the primary" in backup.log(), "the failover")
    wait_until(lambda: f"following {address(backup)}" in first.log(), "the old primary to follow")
    assert is_error(as_shop(first, "GET", "other"), "NOPERM")


def test_shards_with_one_password_and_no_secret(cluster, password_file):
    cluster.settings["PasswordFile"] = password_file
    group_settings = {"Durability": "commit", "Arbiter": cluster.etcd.url, "ClusterName": cluster.name}
    first, second = (cluster.start_node(NodeGroup=number, **group_settings, **cluster.settings) for number in (0, 1))
    flags = ["--password-file", password_file]
    for number in range(20):
        first.baton("put", f"key:{number}", number, *flags)
    wait_until(lambda: len(status(first, b"open sesame")["groups"]) == 2, "the second group")
    assert "group 1 has 8192 slots" in first.baton("cluster", "rebalance", *flags).stdout
    assert [int(second.baton("get", f"key:{number}", *flags).stdout) for number in range(20)] == list(range(20))


def test_scripts_and_blocked_clients_lose_nothing_through_moves_and_switchovers(cluster):
    cluster.add("wide", "single"), cluster.add("single", "query")
    tag = key_in(UPPER).decode()
    waiting, taken, count = (f"{{{tag}}}{name}" for name in ("waiting", "taken", "count"))
    script = "return redis.call('rpush', ARGV[1], redis.call('incr', KEYS[1]))"
    ports = [node.port for node in cluster.running]

    def ask(*command):
        for port in ports:
            with suppress(OSError, AssertionError), RespClient(port) as client:
                if not is_error(client(*command)):
                    return

    with (
        repeating(lambda: ask("EVAL", script, 1, count, waiting)),
        repeating(lambda: ask("BLMOVE", waiting, taken, "LEFT", "RIGHT", 0.2)),
        repeating(lambda: ask("BLMOVE", waiting, taken, "LEFT", "RIGHT", 0.2)),
    ):
        for turn in range(6):
            source = cluster.groups[turn % 2].primary()
            cluster.move(source, 1 - turn % 2, UPPER)
            assert order(cluster.groups[1 - turn % 2].primary(), b"\1").status == Status.OK
            cluster.await_agreement()
    with cluster.client() as client:
        total = int(client("GET", count))
        elements = client("LRANGE", taken, 0, -1) + client("LRANGE", waiting, 0, -1)
    assert list(map(int, elements)) == list(range(1, total + 1))


def test_reshapes_around_the_freeze_lose_nothing(cluster):
    nodes = [*cluster.add("single", "wide"), *cluster.add("wide", "single")]
    first, second = nodes[0], nodes[2]
    layouts = itertools.cycle(["wide", "single", "query"])

    def reshape(node):
        with node.native() as client:
            assert client.reshape(next(layouts)).status in (Status.OK, Status.BUSY)

    fill(first)
    with (
        Counters(cluster),
        repeating(lambda: reshape(first)),
        repeating(lambda: reshape(second)),
        repeating(lambda: (reshape(nodes[1]), reshape(nodes[3]))),
    ):
        for _ in range(4):
            cluster.move(first, 1, UPPER)
            cluster.move(second, 0, UPPER)
    await_same_data(first, nodes[1])


def test_a_write_that_a_reshape_has_left_in_the_open_epoch_moves_too(cluster):
    (source, backup), (target,) = cluster.add("wide", "single"), cluster.add("single")
    key = key_in(UPPER)
    with RespClient(source.port) as early, RespClient(source.port) as late:
        with frozen(backup.process):
            early.send(encode("SET", key_in(LOWER), "on its way"))
            assert not early.is_answered(0.1)
            late.send(encode("SET", key, "in the open epoch"))
            assert not late.is_answered(0.1)
            source.baton("reshape", "single")
            begin_move(source, 1, UPPER)
            wait_until(lambda: status(source)["own_move"]["state"] not in ("beginning", "copying"), "the copy")
        assert early.receive() == late.receive() == OK
    assert await_move(source) == ("done", None)
    assert call(target, "GET", key) == b"in the open epoch"


@pytest.mark.parametrize("role", [0, 1])
def test_a_shards_backup_file_runs_on_its_own_and_founds_a_group(cluster, start_node, start_group, tmp_path, role):
    nodes, _ = cluster.add("wide", "single"), cluster.add("single")
    fill(nodes[0])
    nodes[0].baton("table", "create", "t", "id:uint32:key")
    nodes[0].baton("put", "--table", "t", "1")
    cluster.move(nodes[0], 1, UPPER)
    await_same_data(*nodes)
    nodes[role].baton("backup", tmp_path / "file")
    batond("--data-dir", tmp_path / "restored", "--restore", tmp_path / "file")
    alone = start_node("wide", Durability="commit", DataDir=tmp_path / "restored")
    assert dump(alone) == dump(nodes[0])
    run_all(alone, [["SET", key_in(UPPER), "anew"], *EVERY_TYPE])
    expected = dump(alone)
    alone.kill()

    group = start_group()
    group.add(DataDir=tmp_path / "restored")
    (joiner,) = group.fill("single")
    assert dump(switch_to(joiner)) == expected
    assert "1" in joiner.baton("get", "--table", "t", "1").stdout


def test_a_slot_map_with_a_range_for_each_slot_can_be_read(cluster):
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    odd_slots = ",".join(map(str, range(1, 16384, 2)))
    for source, target in [(first, 1), (second, 0)]:
        assert order(source, MOVE, f"{target} {odd_slots}").status == Status.OK
        assert await_move(source) == ("done", None)
        cluster.await_agreement()
