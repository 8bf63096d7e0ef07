"""What operators and clients see of a node group, and who may be part of one."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress

import pytest
from redis.sentinel import Sentinel

from certificates import Pki
from figures import http_status, info, metrics
from groups import BRISK, Etcd, Group, address, dump, serves, status
from harness import BUILD, PATIENCE_SECONDS, ROOT, baton, batond, free_port, free_ports, freeze, wait_until
from resp_client import NULL_ARRAY, OK, PONG, RespClient, encode, is_error


@pytest.fixture(scope="module")
def pair(etcd, start_module_node):
    group = Group(etcd, start_module_node)
    group.fill("single", "wide")
    return group


def refusal_of(group, **settings):
    node = group.add(wait=False, **settings)
    assert node.wait() == 3, node.log()
    return node.log()


def test_any_node_gives_the_status(pair):
    primary, backup = map(address, pair.nodes)
    for node in pair.nodes:
        (seen,) = json.loads(node.baton("cluster", "status", "--json").stdout)["groups"]
        del seen["members"]
        assert seen == {
            "group": 0,
            "term": 1,
            "primary": primary,
            "slots": 16384,
            "in_sync": [primary, backup],
            "joining": [],
        }
    lines = baton("cluster", "status", "--host", f"127.0.0.1:{free_port()},{backup}").stdout.splitlines()
    assert [line.split(None, 1) for line in lines[1:]] == [[primary, "primary"], [backup, "in sync"]]


def test_a_backup_refuses_data_commands_until_readonly_and_writes_always(pair):
    primary, backup = pair.nodes
    primary.baton("put", "key", "value")
    with RespClient(backup.port) as client:
        assert client("PING") == PONG
        assert is_error(client("GET", "key"), "READONLY This node is a backup")
        assert client("READONLY") == OK
        wait_until(lambda: client("GET", "key") == b"value", "the write")
        assert client("EVAL_RO", "return redis.call('get', 'key')", 0) == b"value"
        for command in (["SET", "key", 1], ["PUBLISH", "c", 1], ["SUBSCRIBE", "c"], ["BLPOP", "l", 1], ["FLUSHALL"]):
            assert is_error(client(*command), "READONLY "), command
        assert is_error(client("XREAD", "BLOCK", 0, "STREAMS", "s", "$"), "READONLY ")
        assert client("READWRITE") == OK and is_error(client("DBSIZE"), "READONLY ")
        assert client.pipeline([["CONFIG", "SET", "BackupReads", "true"], ["GET", "key"]]) == [OK, b"value"]
        assert client("CONFIG", "SET", "BackupReads", "false") == OK
    assert "give --host all the nodes" in backup.baton("get", "key", status=3).stderr


def test_role_info_and_wait_are_as_in_redis(pair):
    primary, backup = pair.nodes
    with RespClient(primary.port) as ours, RespClient(backup.port) as theirs:
        assert ours.pipeline([["SET", "key", 1], ["WAIT", 1, 0], ["WAIT", 2, 20]]) == [OK, 1, 1]
        role, epoch, followers = ours("ROLE")
        assert (role, followers) == (b"master", [[b"127.0.0.1", b"%d" % backup.port, b"%d" % epoch]])
        wait_until(lambda: theirs("ROLE") == [b"slave", b"127.0.0.1", primary.port, b"connected", epoch], "its epoch")
        assert is_error(theirs("WAIT", 1, 0), "ERR WAIT cannot be used with replica")
        assert info(ours, "replication")["slave0"].items() >= {"port": backup.port, "state": "online"}.items()
        expected = {"role": "slave", "master_port": primary.port, "master_link_status": "up", "term": 1}
        assert info(theirs, "replication").items() >= expected.items()


def test_a_node_on_its_own_is_a_primary_with_no_backups_and_no_sentinel(node):
    with RespClient(node.port) as client:
        assert client.pipeline([["ROLE"], ["WAIT", 0, 0], ["WAIT", 1, 10]]) == [[b"master", 0, []], 0, 0]
        assert is_error(client("SENTINEL", "MASTERS"), "ERR this node has no Arbiter")
    assert http_status(node, "/primary") == 200
    assert "no Arbiter" in node.baton("cluster", "status", status=2).stderr


def test_every_node_answers_as_a_sentinel(pair):
    primary, backup = pair.nodes
    for node, other in ((primary, backup), (backup, primary)):
        sentinel = Sentinel([(node.host, node.port)], min_other_sentinels=1)
        assert sentinel.discover_master(pair.name) == (primary.host, primary.port)
        assert sentinel.discover_slaves(pair.name) == [(backup.host, backup.port)]
        assert [found["port"] for found in sentinel.sentinels[0].sentinel_sentinels(pair.name)] == [other.port]
        sentinel.sentinels[0].close()
        with RespClient(node.port) as client:
            assert client("SENTINEL", "get-master-addr-by-name", pair.name) == [b"127.0.0.1", b"%d" % primary.port]
            assert client("SENTINEL", "get-master-addr-by-name", "another") == NULL_ARRAY
            assert is_error(client("SENTINEL", "MASTER", "another"), "ERR No such master")


def test_probes_metrics_and_stats_tell_the_primary_from_a_backup(pair):
    assert [(http_status(node, "/primary"), http_status(node, "/ready")) for node in pair.nodes] == [
        (200, 200),
        (503, 200),
    ]
    for node, is_primary in zip(pair.nodes, (1, 0), strict=True):
        expected = {"baton_group_primary": is_primary, "baton_group_term": 1, "baton_group_in_sync": 2}
        assert metrics(node.port).items() >= expected.items()
        assert "term 1, 2 of 2 in sync, lag " in node.baton("stats").stdout
    documented = (ROOT / "docs/reference/metrics.md").read_text()
    assert all(f"`{name}`" in documented for name in metrics(pair.nodes[0].port) if name.startswith("baton_group"))


@pytest.mark.parametrize(
    "first_bytes", [b"\xbb", b"\xbbBTLINK\n", b"\xbbBTLINK\nmore", b"\xbbBTLINX\n"], ids=lambda bytes: bytes.hex()
)
def test_a_client_that_starts_like_a_node_and_then_says_nonsense_does_no_harm(pair, first_bytes):
    with pair.nodes[0].connect() as connection, suppress(ConnectionError):
        connection.sendall(first_bytes)
        if len(first_bytes) > 1:
            connection.recv(1)
        connection.sendall(b"\xff" * 5000)
        while connection.recv(4096):
            pass
    assert serves(pair.nodes[0]) and len(pair.in_sync()) == 2


def test_a_switchover_under_load_loses_nothing_and_refuses_only_what_did_not_run(start_group):
    group = start_group()
    nodes = group.fill("wide", "single", "query")
    counts, stop = {"acknowledged": 0, "unknown": 0, "lost": 0}, threading.Event()

    def count():
        while not stop.is_set():
            for node in nodes:
                with RespClient(node.port) as client:
                    try:
                        while not stop.is_set() and not is_error(reply := client("INCR", "counter")):
                            counts["acknowledged"] += 1
                            counts["lost"] += reply < counts["acknowledged"]
                    except (AssertionError, OSError):
                        counts["unknown"] += 1

    counter = threading.Thread(target=count)
    counter.start()
    try:
        for successor in (nodes[1], nodes[2], nodes[0]):
            goal = counts["acknowledged"] + 50
            wait_until(lambda goal=goal: counts["acknowledged"] > goal, "writes")
            seen = json.loads(nodes[1].baton("cluster", "switchover", address(successor), "--json").stdout)
            assert seen["groups"][0]["primary"] == address(successor) and len(group.in_sync()) == 3
    finally:
        stop.set()
        counter.join()
    assert counts["lost"] == 0
    assert 0 <= int(dump(nodes[0])[0, b"counter"][0]) - counts["acknowledged"] <= counts["unknown"]
    assert not any("loads its files again" in node.log() for node in nodes)


def test_a_switchover_closes_those_who_wait_and_rolls_back_open_transactions(start_group):
    old, new = start_group().fill("wide", "single")
    with old.connect() as blocked, old.connect() as subscriber, old.connect() as idle, old.native() as native:
        transaction = native.begin()
        assert transaction.write(b"uncommitted", b"value") == 0
        for connection, command in ((subscriber, "SUBSCRIBE"), (idle, "GET")):
            connection.sendall(encode(command, "name"))
            assert connection.recv(100)
        blocked.sendall(encode("BLPOP", "jobs", 0))
        wait_until(lambda: old.stats()["blocked_clients"], "the client to block")
        old.baton("cluster", "switchover")
        assert [connection.recv(1) for connection in (blocked, subscriber, idle, native.socket)] == [b""] * 4
    assert serves(new) and dump(new) == {}


@pytest.mark.parametrize("command", [("PSUBSCRIBE", "*"), ("SUBSCRIBE", "+15551234")])
def test_a_switchover_closes_subscribers_whose_channels_only_look_like_a_sentinels(start_group, command):
    old, _ = start_group().fill("single", "single")
    with RespClient(old.port) as subscriber:
        assert subscriber(*command)[2] == 1
        old.baton("cluster", "switchover")
        assert subscriber.socket.recv(1) == b""


def test_a_primary_that_is_stopped_hands_over_and_no_writer_waits_for_a_timeout(start_group):
    group = start_group()
    old, new = group.fill("single", "single")
    old.stop()
    assert group.primary() is new
    assert group.in_sync() == {address(new)}
    new.baton("cluster", "remove", address(old))
    assert [member["address"] for member in status(new)["groups"][0]["members"]] == [address(new)]


def test_wrong_orders_are_refused_with_their_reasons(pair):
    primary, backup = pair.nodes
    for words, reason in [
        (["remove", address(backup)], "stop it first"),
        (["remove", address(primary)], "is the primary"),
        (["remove", "127.0.0.1:1"], "no member at 127.0.0.1:1"),
        (["switchover", "127.0.0.1:1"], "not a backup that is in sync"),
        (["switchover", "nonsense"], "HOST:PORT"),
        (["status", "--force"], "only for promote"),
    ]:
        assert reason in backup.baton("cluster", *words, status=2).stderr


def test_the_command_finds_the_primary_among_several_addresses(start_group):
    group = start_group(FailoverTimeout=BRISK, BackupReads="true")
    old, new = group.fill("single", "single")
    baton("put", "key", "first", "--host", f"{address(new)},")
    freeze(old.process)
    assert baton("get", "key", "--host", group.hosts).stdout == "first\n"
    baton("put", "key", "second", "--host", group.hosts)
    old.kill()
    new.kill()
    assert "Is batond running" in baton("get", "key", "--host", group.hosts, status=3).stderr


def test_a_directory_with_other_data_is_refused_and_not_wiped(start_group, start_node):
    group, other_group = start_group(), start_group()
    group.fill("single")
    loner, foreigner = start_node(Durability="commit"), other_group.add()
    for node, reason in ((loner, "holds data of its own"), (foreigner, "holds the data of cluster")):
        node.baton("put", "key", "mine")
        node.stop()
        assert reason in refusal_of(group, DataDir=node.data_dir)
    assert loner.start().baton("get", "key").stdout == "mine\n"


def test_a_member_needs_leave_cluster_to_run_on_its_own_and_then_stays_out(start_group, start_node):
    group = start_group()
    primary, backup = group.fill("single", "single")
    primary.baton("put", "key", "value")
    backup.stop()
    assert "--leave-cluster" in batond("--data-dir", backup.data_dir, "--port", 0, status=3).stderr
    loner = start_node(Durability="commit", DataDir=backup.data_dir, arguments=["--leave-cluster"])
    assert loner.baton("get", "key").stdout == "value\n"
    loner.stop()
    assert "holds data of its own" in refusal_of(group, DataDir=backup.data_dir)


@pytest.mark.parametrize("copied", [0, 1], ids=["primary", "backup"])
def test_a_copy_of_a_live_nodes_directory_is_refused_and_a_moved_one_is_not(start_group, tmp_path, copied):
    group = start_group()
    nodes = group.fill("single", "single")
    shutil.copytree(nodes[copied].data_dir, tmp_path / "copy")
    assert "one DataDir is a copy of the other" in refusal_of(group, DataDir=tmp_path / "copy")
    nodes[copied].restart(Port=0)
    group.await_sync()


def test_nodes_with_another_number_are_a_group_of_their_own(start_group):
    group = start_group()
    assert [status(node)["groups"][0]["group"] for node in (group.add(), group.add(NodeGroup=1023))] == [0, 1023]
    assert all(map(serves, group.nodes))


def test_a_second_node_at_one_address_is_kept_out(start_group):
    group = start_group(FailoverTimeout=BRISK)
    _, backup = group.fill("single", "single")
    double = group.add(wait=False, AdvertiseAddress=address(backup))
    wait_until(lambda: "another node has the same AdvertiseAddress" in double.log(), "the refusal")
    assert len(group.etcd.record(group.name)["members"]) == 2


def test_a_node_with_another_secret_is_kept_out(start_group, secret, password_file):
    group = start_group(ClusterSecretFile=secret, FailoverTimeout=BRISK)
    (primary,) = group.fill("single")
    for settings in ({"ClusterSecretFile": password_file}, {"ClusterSecretFile": None}):
        stranger = group.add(wait=False, **settings)
        wait_until(lambda stranger=stranger: "different secrets" in stranger.log(), "the refusal")
        stranger.stop()
    assert len(group.etcd.record(group.name)["members"]) == 1 and "different secrets" in primary.log()
    group.fill("single")


def test_nodes_use_tls_with_each_other_and_with_an_etcd_that_wants_a_password(tmp_path, start_node, secret):
    pki = Pki(tmp_path)
    etcd = Etcd(tmp_path, pki).start()
    try:
        etcd.call("auth/user/add", name="root", password=secret.read_text().strip())
        etcd.call("auth/role/add", name="root")
        etcd.call("auth/user/grant", user="root", role="root")
        etcd.call("auth/enable")
        login = {"ArbiterUser": "root", "ArbiterPasswordFile": secret, "ArbiterCaFile": pki.ca}
        group = Group(etcd, start_node, **login, **pki.node.settings, TlsCaFile=pki.ca, ClusterSecretFile=secret)
        group.settings["Arbiter"] = f"https://127.0.0.1:{free_port()}, {etcd.url}/"
        old, new = group.fill("single", "wide")
        with RespClient(old.port) as client:
            assert client("SET", "key", "x" * 3_000_000) == OK

        # A change of the password ends all tokens.
        token = etcd.call("auth/authenticate", name="root", password=secret.read_text().strip())["token"]
        etcd.headers = {"Authorization": token}
        etcd.call("auth/user/changepw", name="root", password=secret.read_text().strip())
        assert "were read again" in old.reload()
        old.baton("cluster", "switchover", "--tls-ca", pki.ca, *pki.client.flags)
        assert dump(new) == dump(old) != {}

        doubter = group.add(wait=False, ArbiterCaFile=pki.other_authority.cert, Arbiter=etcd.url)
        wait_until(lambda: "certificate" in doubter.log(), "the warning")
        for node in group.running:
            node.stop()
    finally:
        etcd.stop()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (["Durability=epoch"], "needs Durability=commit"),
        (["Arbiter=ftp://127.0.0.1:1"], "number 1 is not of that form"),
        (["Arbiter=http://127.0.0.1:1,"], "number 2 is not of that form"),
        (["AdvertiseAddress=127.0.0.1"], "HOST:PORT"),
        (["ClusterName=a/b"], "letters, digits"),
        (["ArbiterUser=root"], "both ArbiterUser and ArbiterPasswordFile"),
        (["BindAddress=0.0.0.0", "PasswordFile=password"], "set AdvertiseAddress"),
        (["BindAddress=0.0.0.0", "PasswordFile=password", "AdvertiseAddress=a:1"], "set ClusterSecretFile"),
    ],
)
def test_wrong_settings_are_refused(password_file, settings, reason):
    flags = [word for setting in ["Arbiter=http://127.0.0.1:1", *settings] for word in ("--set", setting)]
    assert reason in batond("--check", *flags, cwd=password_file.parent, status=2).stderr


def test_thread_config_places_rep():
    cpu = min(os.sched_getaffinity(0))
    flags = ["--check", "--json", "--thread-config", f"rep={{cpubind={cpu}}}"]
    report = json.loads(batond(*flags, "--set", "Arbiter=127.0.0.1:1").stdout)
    assert report["rep_thread"]["cpus"] == [cpu] and f"rep={{count=1,cpubind={cpu}}}" in report["thread_config"]
    assert json.loads(batond(*flags).stdout)["rep_thread"] is None


def test_the_script_runs_a_group_and_finds_its_data_again(tmp_path):
    port = free_ports(2)
    env = {**os.environ, "BATON_BUILD": str(BUILD), "FIRST_PORT": str(port), "ETCD_PORT": str(free_ports(2))}
    for command in (["put", "key", "value"], ["get", "key"]):
        with subprocess.Popen([ROOT / "scripts/run-cluster.sh", tmp_path], env=env, stdout=subprocess.PIPE) as script:
            try:
                assert any(line.startswith(b"Try: ") for line in script.stdout)
                printed = baton(*command, "--host", f"127.0.0.1:{port},127.0.0.1:{port + 1}").stdout
            finally:
                script.terminate()
            assert script.wait(PATIENCE_SECONDS) == 0
    assert printed == "value\n"
