"""`baton cluster` on a sharded cluster: groups come and go while clients write, and whatever dies meanwhile."""

import json
import os
import pty
import random
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from groups import BRISK, address, dump, status
from harness import (
    BATON,
    BUILD,
    DEFAULT_SIGNALS,
    PATIENCE_SECONDS,
    ROOT,
    SANITIZER_REPORT,
    background,
    baton,
    batond,
    free_port,
    free_ports,
    frozen,
)
from shards import UPPER, Cluster, Counters, await_arrivals, fill, key_in, slot_of

KEY_COUNT = 600


def assert_all_keys_are_there(cluster):
    cluster.await_agreement()
    found = [
        (name, value) for group in cluster.groups if group.running for name, value in dump(group.primary()).items()
    ]
    assert sorted((key, int(value)) for (_, key), (value, _) in found if key.startswith(b"key:")) == sorted(
        (b"key:%d" % i, i) for i in range(KEY_COUNT)
    )


def rebalance(node, *flags, **options):
    return node.baton("cluster", "rebalance", *flags, **options)


def shares(node):
    return [group["slots"] for group in status(node)["groups"]]


def rebalancing(node, *flags, **options):
    command = [*DEFAULT_SIGNALS, BATON, "cluster", "rebalance", "--port", node.port, *flags]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return background(command, **options)


def finish(process, expected_status=0):
    printed, errors = process.communicate(timeout=PATIENCE_SECONDS)
    assert process.returncode == expected_status and not SANITIZER_REPORT.search(errors or ""), errors
    return printed, errors


def test_a_cluster_grows_and_shrinks_under_load_and_no_client_gets_an_error(cluster):
    first, backup = cluster.add("single", "single")
    fill(first, KEY_COUNT)
    assert rebalance(backup).stdout == "nothing to do\ngroup 0 has 16384 slots (0-16383), and the tables\n"
    with Counters(cluster):
        (second,) = cluster.add("wide")
        lines = rebalance(backup).stdout.splitlines()
        assert lines[0].startswith("moved 8192 slots (8192-16383) from group 0 to group 1: about ")
        assert lines[1:] == ["group 0 has 8192 slots (0-8191), and the tables", "group 1 has 8192 slots (8192-16383)"]

        (third,) = cluster.add("single")
        result = json.loads(rebalance(third, "--json").stdout)
        assert [(move["from"], move["to"], move["slots"]) for move in result["moves"]] == [(0, 2, 2730), (1, 2, 2731)]
        assert [group["ranges"] for group in result["groups"]] == ["0-5461", "10923-16383", "5462-10922"]
        assert rebalance(second).stdout.startswith("nothing to do\n")

        assert "has slots" in first.baton("cluster", "remove", "--group", 1, status=2).stderr
        assert "`baton cluster remove --group 1`" in rebalance(first, "--drain", 1).stdout
        assert shares(first) == [8192, 0, 8192]
        assert "stop it first" in second.baton("cluster", "remove", "--group", 1, status=2).stderr
    second.stop()
    cluster.await_agreement()
    assert "group 1" not in backup.baton("cluster", "remove", "--group", 1).stdout

    assert "the tables stay in group 0" in rebalance(third, "--drain", 0).stdout
    assert shares(third) == [0, 16384]
    assert "tables" in third.baton("cluster", "remove", "--group", 0, status=2).stderr
    assert_all_keys_are_there(cluster)


def test_a_target_without_room_is_foretold_by_a_dry_run_and_stops_a_real_one(cluster):
    (source,), (target,) = cluster.add("single"), cluster.add("single", DataMemory="16M")
    fill(source, KEY_COUNT, 70_000)
    before = cluster.slot_map()
    result = rebalance(target, "--dry-run")
    assert result.stdout.startswith("would move 8192 slots (8192-16383) from group 0 to group 1: about 300 keys, 2")
    assert "group 1 would have 8192 slots" in result.stdout and "group 1 looks too small" in result.stderr
    plan = json.loads(rebalance(target, "--dry-run", "--json").stdout)
    assert plan["dry_run"] and plan["warnings"] and 1 <= plan["moves"][0]["estimated_bytes"] / (300 * 70_000) < 1.5
    assert cluster.slot_map() == before and status(source)["own_move"] is None

    result = rebalance(source, status=3)
    assert "no room" in result.stderr and address(target) in result.stderr and not result.stdout
    assert shares(source) == [16384, 0]


def test_an_interrupted_move_ends_by_itself_and_the_next_run_waits_for_it(cluster):
    (source,), (target, backup) = cluster.add("single"), cluster.add("single", "single")
    fill(source, KEY_COUNT)
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as bar, frozen(backup.process):
        with rebalancing(source) as process:
            await_arrivals(target)
            process.send_signal(signal.SIGINT)
            assert "ends by itself" in finish(process, -signal.SIGINT)[1]
        assert "moving: 8192 slots (8192-16383) from group 0 to group 1; " in source.baton("cluster", "status").stdout
        assert not rebalance(source, "--timeout", 0.2, status=3).stdout

        with rebalancing(source, stderr=bar, env={**os.environ, "TERM": "vt100"}) as process:
            assert b"an earlier move [" in shown.read(1000)
            backup.process.send_signal(signal.SIGCONT)
            assert finish(process)[0].startswith("nothing to do\n")
    assert shares(source) == [8192, 8192]


def test_the_command_may_be_killed_at_any_moment(cluster):
    nodes = [cluster.add("single")[0] for _ in range(3)]
    fill(nodes[0], KEY_COUNT)
    generator = random.Random(7)
    with Counters(cluster):
        for _ in range(12):
            with rebalancing(generator.choice(nodes), *generator.choice([[], ["--drain", "0"], ["--drain", "1"]])):
                time.sleep(generator.uniform(0, 0.1))
        rebalance(nodes[2])
    assert sorted(shares(nodes[0])) == [5461, 5461, 5462]
    assert_all_keys_are_there(cluster)


@pytest.mark.parametrize("victim", ["source", "target"])
def test_it_goes_on_after_the_death_of_the_primary_that_it_was_given(cluster, victim):
    cluster.settings["FailoverTimeout"] = BRISK
    (source, _), (target, _) = cluster.add("single", "single"), cluster.add("single", "single")
    fill(source, KEY_COUNT)
    doomed = {"source": source, "target": target}[victim]
    with source.native() as native, Counters(cluster, tolerates_failovers=True):
        transaction = native.begin()  # No move can end while it is open.
        transaction.call(native.WRITE, key_in(UPPER, "open"), b"never")
        with rebalancing(doomed) as process:
            await_arrivals(target)
            doomed.kill()
            if victim == "target":
                transaction.rollback()
            assert "group 1 has 8192 slots" in finish(process)[0]
    assert_all_keys_are_there(cluster)


def test_it_outlasts_an_outage_of_etcd(own_etcd, start_node):
    # Nodes try a silent etcd again after a tenth of this.
    cluster = Cluster(own_etcd, start_node, FailoverTimeout=20_000)
    (source,), _, (target, backup) = cluster.add("single"), cluster.add("single"), cluster.add("single", "single")
    fill(source, KEY_COUNT)
    with frozen(backup.process), rebalancing(source) as process:
        await_arrivals(target)
        own_etcd.stop()
        backup.process.send_signal(signal.SIGCONT)
        assert any("waiting: " in line for line in process.stderr)
        own_etcd.start()
        finish(process)
    assert_all_keys_are_there(cluster)
    assert shares(source) == [5462, 5461, 5461]


def test_a_group_that_is_away_is_left_out_only_if_it_has_no_slots(cluster):
    (first,), (second,), (third,) = (cluster.add("single") for _ in range(3))
    third.stop()
    result = rebalance(first, "--json")
    assert "group 2 is left out" in result.stderr and json.loads(result.stdout)["left_out"] == [2]
    assert shares(first) == [8192, 8192, 0]
    second.stop()
    errors = rebalance(first, status=3).stderr
    assert "group 1, which has 8192 slots, can't be reached" in errors and address(second) in errors


def test_slots_that_no_group_has_are_claimed_only_by_force(cluster, etcd, start_node, tmp_path):
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    fill(first, KEY_COUNT)
    second.baton("backup", tmp_path / "early")
    rebalance(first)
    first.baton("backup", tmp_path / "late")
    restored = Cluster(etcd, start_node)
    for name in ("late", "early"):
        batond("--restore", tmp_path / name, "--data-dir", tmp_path / f"{name}-data")
        (node,) = restored.add_without_agreement("single", DataDir=tmp_path / f"{name}-data")

    assert "without a group: 8192 slots (8192-16383)" in node.baton("cluster", "status").stdout
    assert "no group has 8192 slots (8192-16383)" in rebalance(node, status=2).stderr
    assert rebalance(node, "--force", "--dry-run").stdout.startswith("would give 8192 slots (8192-16383) to group 1")
    assert shares(node) == [8192, 0]
    assert rebalance(node, "--force").stdout.startswith("gave 8192 slots (8192-16383) to group 1\n")
    assert shares(node) == [8192, 8192]
    assert len(dump(restored.running[0])) == sum(slot_of(f"key:{i}") not in UPPER for i in range(KEY_COUNT))


def test_any_node_shows_and_changes_any_group(cluster):
    (first,), (old, new) = cluster.add("single"), cluster.add("single", "single")
    cluster.move(first, 1, range(100))
    lines = [
        " ".join(line.split(",")[0].split()) if line[0] == " " else line
        for line in new.baton("cluster", "status").stdout.splitlines()
    ]
    assert lines == [
        f"cluster {cluster.name}, sharded, as {address(new)} of group 1 sees it",
        "group 0, term 1: 16284 slots (100-16383), and the tables",
        f"{address(first)} primary",
        "group 1, term 1: 100 slots (0-99)",
        f"{address(old)} primary",
        f"{address(new)} in sync",
    ]
    group = cluster.groups[1]
    for asked, words, primary in [
        (first, ["switchover", address(new)], new),
        (old, ["switchover"], old),
        (new, ["promote"], new),
    ]:
        result = asked.baton("cluster", *words)
        assert ("switching over group 1" in result.stderr) == (words == ["switchover"])
        assert group.primary() is primary
        group.await_sync()
    old.stop()
    cluster.await_agreement()
    assert address(old) not in first.baton("cluster", "remove", address(old)).stdout


def test_it_logs_in_at_every_primary_and_says_which_right_it_lacks(cluster, tmp_path, password_file):
    rights = {"operator": "+failover +info", "blind": "+failover", "reader": "+@read +info"}
    users = tmp_path / "users"
    password_file.write_text("secret\n")
    users.write_text(
        "".join(f"user {name} on >secret ~* {rules}\n" for name, rules in rights.items())
        + "user default on nopass ~* &* +@all\n"
    )
    cluster.settings["UsersFile"] = users
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    users.write_text(users.read_text().replace("on nopass", "off"))
    for node in (first, second):
        node.reload()

    assert "--password-file" in rebalance(first, status=2).stderr
    for name, right in [("reader", "no right"), ("blind", "`info`")]:
        assert right in rebalance(first, "--user", name, "--password-file", password_file, status=2).stderr
    # A pipe can be read only once.
    result = rebalance(second, "--user", "operator", "--password-file", "/dev/stdin", input="secret\n")
    assert "group 1 has 8192 slots" in result.stdout


def test_wrong_calls_are_refused_with_their_reasons(cluster, start_group):
    (only,), (unsharded,) = cluster.add("single"), start_group().fill("single")
    for node, words, reason in [
        (only, "rebalance --drain 0", "the only group"),
        (only, "rebalance --drain 7", "no group 7"),
        (only, "rebalance --drain 1024", "1023"),
        (only, "rebalance 1", "argument"),
        (only, "rebalance --group 1", "only for remove"),
        (only, "status --dry-run", "only for rebalance"),
        (only, "remove", "either"),
        (only, "remove 127.0.0.1:1 --group 1", "either"),
        (only, "remove --group 7", "no group of that number"),
        (only, "remove --group 0", "tables"),
        (unsharded, "rebalance", "Sharded=true"),
        (unsharded, "remove --group 1", "Sharded=true"),
    ]:
        assert reason in node.baton("cluster", *words.split(), status=2).stderr, words
    baton("cluster", "rebalance", "--port", free_port(), status=3)


def test_the_script_shards_a_folder_as_it_grows_and_keeps_it_so(tmp_path):
    port = free_ports(4)
    env = {**os.environ, "BATON_BUILD": str(BUILD), "FIRST_PORT": str(port), "ETCD_PORT": str(free_ports(2))}
    env.update(ETCD_HEARTBEAT_INTERVAL="20", ETCD_ELECTION_TIMEOUT="200")
    key, hosts = key_in(UPPER), [f"127.0.0.1:{first},127.0.0.1:{first + 1}" for first in (port, port + 2)]

    @contextmanager
    def running(*groups, last_words):
        command = [ROOT / "scripts/run-cluster.sh", tmp_path, *groups, "--set", f"FailoverTimeout={BRISK}"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as script:
            try:
                assert any(last_words in line for line in script.stdout)
                yield
            finally:
                script.terminate()
            assert script.wait(PATIENCE_SECONDS) == 0

    with running(last_words="Try: "):
        baton("put", key, "value", "--host", hosts[0])
    with running("2", last_words="baton cluster rebalance"):
        assert baton("cluster", "rebalance", "--port", port + 3).stdout.startswith("moved 8192 slots")
    with running(last_words="baton cluster rebalance"):
        assert baton("get", key, "--host", hosts[1]).stdout == "value\n"
