"""Node groups and shards where they meet the other features."""

import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from certificates import Pki, resp_over_tls
from groups import BRISK, address, dump, status
from harness import BATON, PATIENCE_SECONDS, ROOT, batond, frozen, run, wait_until
from native import Status
from random_commands import RandomCommands
from resp_client import NULL_ARRAY, OK, QUEUED, RespClient, encode, is_error
from shards import LOWER, MOVE, UPPER, Cluster, Counters, await_move, begin_move, call, key_in, keys_in, order
from tables import Refused, Table, Unique, list_tables, refusal
from test_format_1 import assert_holds_the_fixture, files  # noqa: F401
from test_replication import EVERY_TYPE, await_same_data, run_all, switch_to
from test_slot_moves import fill, fill_with_all_types, halves, move_held_before_the_freeze
from test_watch import COLUMNS, Subscriber

# Runs for ARGV[1] milliseconds, and then counts.
SLOW_SCRIPT = """
local function now() local time = redis.call('time') return time[1] * 1000 + time[2] / 1000 end
local ends = now() + ARGV[1]
while now() < ends do end
return redis.call('incr', KEYS[1])
"""


@pytest.fixture
def cluster(etcd, start_node):
    return Cluster(etcd, start_node)


@pytest.fixture
def secret(tmp_path):
    (tmp_path / "secret").write_text("what only the nodes know\n")
    return tmp_path / "secret"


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


def fail_over(group, primary):
    primary.kill()
    return group.primary()


def test_slots_and_messages_travel_over_tls(cluster, tmp_path, secret):
    pki = Pki(tmp_path)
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
    keys = (b"key:%d" % i for i in range(10**9))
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
    (source,), (target, target_backup) = cluster.add("single"), cluster.add("wide", "single")
    cluster.move(source, 1, range(100))
    fill_keys = keys_in(UPPER)
    run_all(source, [["SET", next(fill_keys), bytes(10_000)] for _ in range(300)])
    before = dump(source)
    with move_held_before_the_freeze(source, target, target_backup):
        assert call(target, "CONFIG", "SET", "DataMemory", "2M") == OK
        time.sleep(0.3)
        assert call(target, "CONFIG", "SET", "DataMemory", "8M") == OK
    assert await_move(source) == ("done", None)
    assert dump(target) == before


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


def test_a_temporary_tables_indexes_and_scans_end_with_its_rows(start_group):
    first, second = start_group(BackupReads="true").fill("wide", "single")
    with first.native() as client:
        table = Table(client, "scratch", "id:uint32:key code:uint32", temporary=True)
        table.create(by_code=Unique(["code"]), by_id=["id"]).fill((i, i) for i in range(2000))
        scans = [table.open_scan(index, batch_rows=10) for index in ("", "by_id")]
        switch_to(second)
        for scan in scans:
            with suppress(Refused, AssertionError, OSError):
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
        assert client.receive() == 1
    assert call(second, "GET", "count") == b"1"


def test_a_script_that_was_queued_on_the_primary_does_not_run_on_the_backup(start_group):
    first, second = start_group(BackupReads="true").fill("wide", "single")
    with RespClient(first.port) as client:
        assert client.pipeline([["MULTI"], ["EVAL", "return redis.call('incr', 'count')", 0]]) == [OK, QUEUED]
        assert order(first, b"\1").status == Status.OK
        with suppress(AssertionError, OSError):
            client.send(encode("EXEC"))
            assert is_error(client.receive())
    assert dump(switch_to(first)) == dump(second) == {}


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
    layouts = (layout for _ in range(10**9) for layout in ("wide", "single", "query"))

    def reshape(node):
        with node.native() as client:
            assert client.reshape(next_layout()).status in (Status.OK, Status.BUSY)

    def next_layout(lock=threading.Lock()):  # noqa: B008
        with lock:
            return next(layouts)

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


@pytest.mark.parametrize("sharded", ["false", "true"])
@pytest.mark.parametrize("source", ["data", "backup"])
def test_files_of_format_1_found_a_group(start_group, files, source, sharded):  # noqa: F811
    if source == "backup":
        batond("--data-dir", files / "restored", "--restore", files / "backup")
    group = start_group(FailoverTimeout=BRISK, Sharded=sharded)
    founder = group.add("wide", DataDir=files / ("data" if source == "data" else "restored"))
    (joiner,) = group.fill("single")
    founder.baton("put", "plain", "value")
    assert_holds_the_fixture(fail_over(group, founder))
    joiner.baton("put", "plain", "value")
    founder.start()
    group.await_sync()
    assert_holds_the_fixture(fail_over(group, joiner))


def test_files_of_format_1_can_be_cut_back(start_group, files):  # noqa: F811
    group = start_group(FailoverTimeout=BRISK)
    founder = group.add(DataDir=files / "data")
    (joiner,) = group.fill("single")
    with RespClient(founder.port) as client:
        joiner.kill()
        client.send(encode("SET", "never", "committed"))
        assert not client.is_answered(0.1)
        founder.kill()
    joiner.start()
    group.primary()
    founder.start()
    group.await_sync()
    assert "drops them" in founder.log()
    assert_holds_the_fixture(switch_to(founder))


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


def test_a_slot_map_with_a_range_for_each_slot_can_be_read(cluster):
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    odd_slots = ",".join(map(str, range(1, 16384, 2)))
    for source, target in [(first, 1), (second, 0)]:
        assert order(source, MOVE, f"{target} {odd_slots}").status == Status.OK
        assert await_move(source) == ("done", None)
        cluster.await_agreement()


def test_a_refused_transaction_does_not_hold_up_a_switchover(start_group):
    group = start_group(FailoverTimeout=BRISK, MinInSync=2)
    primary = group.add()
    with primary.native() as client:
        assert client.begin().write(b"key", b"value") == Status.TOO_FEW_COPIES
        group.fill("single")
        primary.baton("cluster", "switchover")


@pytest.fixture
def restored_by_1_0_0(files):  # noqa: F811
    """That release leaves such a directory at epoch 0."""
    programs = list(ROOT.glob("build/releases/9b036d6*/its-batond"))
    if not programs:
        pytest.skip("scripts/check-releases.sh builds release 1.0.0")
    run(programs[0], "--data-dir", files / "restored", "--restore", files / "backup")
    return files / "restored"


def test_a_directory_that_1_0_0_has_restored_is_refused_and_not_wiped(start_group, start_node, restored_by_1_0_0):
    alone = start_node(Durability="commit", DataDir=restored_by_1_0_0)
    alone.stop()
    group = start_group()
    group.fill("single")
    joiner = group.add(DataDir=restored_by_1_0_0, wait=False)
    wait_until(lambda: joiner.process.poll() is not None or "the copy is whole" in joiner.log(), "its verdict")
    assert "the copy is whole" not in joiner.log()
    assert joiner.wait() == 3
    assert_holds_the_fixture(alone.start())


def test_a_directory_that_1_0_0_has_restored_founds_a_group(start_group, restored_by_1_0_0):
    group = start_group(FailoverTimeout=BRISK)
    founder = group.add(DataDir=restored_by_1_0_0)
    group.fill("single")
    assert_holds_the_fixture(fail_over(group, founder))


@pytest.mark.parametrize("layout", ["two-stage", "wide"])
def test_long_scripts_that_meet_a_move_are_not_taken_for_a_death(cluster, layout):
    """A script that is on its way when the threads stop is run by the supervisor."""
    cluster.settings.update(FailoverTimeout=BRISK, TimeBetweenWatchDogCheck=500)
    (source,), (target, backup) = cluster.add("single"), cluster.add(layout, "single")
    with RespClient(target.port) as first, RespClient(target.port) as second:
        script = SLOW_SCRIPT.replace("redis.call('incr', KEYS[1])", "1")
        first.send(encode("EVAL", script, 0, 1000))
        time.sleep(0.2)
        second.send(encode("EVAL", script, 0, 4500))
        time.sleep(0.2)
        begin_move(source, 1, UPPER)
        with suppress(AssertionError, OSError):
            first.receive(), second.receive()
    assert "this node is the primary" not in backup.log()
