"""The tools on a sharded cluster. test_python.py has the Python package."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from groups import BRISK, address, dump
from harness import BATON, PATIENCE_SECONDS, SANITIZER_REPORT, background, baton, wait_until
from native import Status
from resp_client import OK, RespClient
from shards import LOWER, SLOT_COUNT, UPPER, Cluster, call, key_in, slot_of

FOR_TABLES, DESCRIBE_SHARDS = 64, 128
USERS = "user default on nopass ~* &* +@all\nuser ann on >sesame ~ann:* ~table:* +@read +@write +backup\n"
SMALL_LOAD = ["-t", 1, "-con", 1, "-p", 8]
MIXED = [*SMALL_LOAD, "--workload", "mixed", "--keys", 200, "--seconds", 0.02]


@pytest.fixture(scope="module")
def cluster(etcd, start_module_node, pki, tmp_path_factory):
    """The first group has the lower half of the slots."""
    users = tmp_path_factory.mktemp("users") / "users.acl"
    users.write_text(USERS)
    cluster = Cluster(etcd, start_module_node, UsersFile=users, TlsCaFile=pki.ca, **pki.node.settings)
    first, _ = cluster.add("single", "single")
    cluster.add("single", "single")
    cluster.move(first, 1, UPPER)
    return cluster


@pytest.fixture
def nodes(cluster):
    """Each group's primary, and then its backup."""
    cluster.flush()
    return cluster.running


@pytest.fixture
def young_cluster(etcd, start_node):
    """The first of its two groups has all slots."""
    cluster = Cluster(etcd, start_node)
    cluster.add("single")
    cluster.add("single")
    return cluster


@pytest.fixture
def as_ann(pki, tmp_path):
    (tmp_path / "password").write_text("sesame\n")
    return ["--user", "ann", "--password-file", tmp_path / "password", "--tls-ca", pki.ca, *pki.client.flags]


def url(node):
    return f"redis://{address(node)}"


def greet(node, flags):
    with node.native(None) as client:
        client.socket.sendall(client.PREAMBLE)
        reply = client.call(client.HELLO, flags=flags)
        return reply.status, reply.body.decode()


def fill(node, count=40):
    """With streams, which a copy watches, and so keys of many slots in one transaction."""
    with RespClient(node.port) as client:
        client.pipeline(["SET", f"text:{i}", i] for i in range(count))
        client.pipeline(["XADD", f"stream:{i}", "1-1", "field", i] for i in range(count))
        client.pipeline(["XGROUP", "CREATE", f"stream:{i}", "readers", 0] for i in range(count))


def test_a_greeting_names_the_tables_primary_and_describes_the_groups(nodes, node):
    first = address(nodes[0])
    assert [greet(each, FOR_TABLES) for each in nodes] == [(Status.OK, first)] + [(Status.OTHER_GROUP, first)] * 3
    assert greet(nodes[2], 0) == greet(node, FOR_TABLES | DESCRIBE_SHARDS) == (Status.OK, "")
    shards = json.loads(greet(nodes[3], DESCRIBE_SHARDS)[1])
    assert (shards["group"], shards["is_primary"], shards["address"]) == (1, False, address(nodes[3]))
    assert [(group["primary"], group["ranges"], group["tables"]) for group in shards["groups"]] == [
        (first, "0-8191", True),
        (address(nodes[2]), "8192-16383", False),
    ]


def test_get_put_and_del_reach_any_key_through_any_node(nodes):
    for key, owner in [(key_in(LOWER), nodes[0]), (key_in(UPPER), nodes[2])]:
        for node in nodes:
            node.baton("put", key, node.port)
            assert call(owner, "GET", key) == b"%d" % node.port
            assert node.baton("get", key).stdout == f"{node.port}\n"
            node.baton("del", key)
        assert nodes[1].baton("get", key, status=1).stdout == ""


def test_a_referral_is_followed_with_the_same_login_and_tls(nodes, as_ann):
    key = key_in(UPPER, "ann")
    piped = [*as_ann[:3], "/dev/stdin", *as_ann[4:]]
    nodes[1].baton("put", key, "hers", *piped, input="sesame\n")
    assert call(nodes[2], "GET", key) == b"hers"
    assert "7012" in nodes[1].baton("put", key_in(UPPER), "not hers", *as_ann, status=2).stderr
    nodes[3].baton("table", "list", *piped, input="sesame\n")
    assert "7012" in nodes[3].baton("table", "create", "hers", "id:uint32:key", *as_ann, status=2).stderr


@pytest.mark.parametrize("place", [1, 2, 3])
def test_table_commands_work_through_any_node(nodes, place):
    node, table = nodes[place], f"t{place}"
    node.baton("import", table, "-", "--create", "--key", "id", input="id,name\n1,Ada\n2,Bo\n")
    node.baton("put", "--table", table, 3, "Cy")
    node.baton("del", "--table", table, 2)
    assert "Cy" in node.baton("get", "--table", table, 3).stdout
    assert sorted(node.baton("export", table).stdout.split()) == ['1,"Ada"', '3,"Cy"', "id,name"]
    assert len(json.loads(node.baton("scan", table, "--json").stdout)["rows"]) == 2
    assert f"watching {table}" in node.baton("watch", table, "--catch-up").stderr
    assert table in baton("table", "list", "--host", f"{address(nodes[3])},{address(node)}").stdout
    node.baton("table", "drop", table)
    node.baton("table", "create", table, "id:uint32:key")
    nodes[0].baton("table", "drop", table)


def test_a_backup_names_its_slots_and_the_groups_that_it_leaves_out(nodes, as_ann, start_node, tmp_path):
    result = nodes[2].baton("backup", tmp_path / "b", "--json", *as_ann)
    assert "only group 1: slots 8192-16383\n" in result.stderr
    assert f"group 0, at {address(nodes[0])}, needs a backup of its own: slots 0-8191 and the tables" in result.stderr
    shard = json.loads(result.stdout)["shard"]
    assert (shard["group"], shard["ranges"], shard["tables"]) == (1, "8192-16383", False)
    assert [(group["group"], group["primary"]) for group in shard["other_groups"]] == [(0, address(nodes[0]))]
    assert b"only group 0" in nodes[1].baton("backup", "-", text=False).stderr

    result = start_node(Durability="commit").baton("backup", tmp_path / "b", "--json")
    assert "shard" not in json.loads(result.stdout) and result.stderr == ""


@pytest.mark.parametrize("command", [["stats"], ["checkpoint"], ["reshape", "single"], ["top", "--count", 1]])
def test_commands_on_one_node_say_so(nodes, command):
    result = nodes[2].baton(*command, "--json")
    assert f"{address(nodes[2])} alone, in group 1, which has 8192 of the 16384 slots" in result.stderr
    assert json.loads(result.stdout)


def test_a_load_on_tables_goes_to_their_group(nodes):
    assert f"goes to {address(nodes[0])} alone" in nodes[3].baton("bench", *SMALL_LOAD, "-o", 2).stderr
    refusal = nodes[2].baton("compare", "--host", nodes[2].host, status=2).stderr
    assert f"tables are at {address(nodes[0])}" in refusal


@pytest.mark.parametrize("protocol", ["native", "resp"])
def test_a_load_on_keys_is_refused_by_a_group_with_some_slots_and_leaves_nothing(nodes, protocol):
    result = nodes[0].baton("bench", *MIXED, "--protocol", protocol, status=3)
    assert "redis-benchmark --cluster" in result.stderr and "left behind" not in result.stderr
    assert (result.stdout, call(nodes[0], "DBSIZE")) == ("", 0)
    flags = ["--host", nodes[0].host, "--workload", "mixed", "--protocol", protocol]
    assert "redis-benchmark --cluster" in nodes[0].baton("compare", *flags, status=2).stderr


def test_a_load_on_keys_runs_on_a_group_with_all_slots(young_cluster):
    first, second = young_cluster.running
    first.baton("bench", *MIXED)
    first.baton("bench", *MIXED, "--protocol", "resp")
    assert f"keys are at {address(first)}" in second.baton("bench", *MIXED, status=3).stderr
    transfers = ["--protocol", "resp", "--workload", "transfer", "--keys", 50, "--seconds", 1000]
    assert "one key to a command" in first.baton("bench", *transfers, status=3).stderr
    assert call(first, "DBSIZE") == 0


def follow(source, target, meanwhile):
    """Returns the exit status and the errors."""
    command = [BATON, "copy", url(source), url(target), "--follow", "--enable-events", "--verify", "--flush"]
    with background(command, bufsize=0, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert any(b"following changes" in line for line in process.stderr)
        meanwhile()
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
    assert not SANITIZER_REPORT.search(errors), errors
    return process.returncode, errors


def test_a_copy_goes_into_and_out_of_a_group_with_all_slots(young_cluster, node):
    first, _ = young_cluster.running
    fill(node)

    def change():
        assert call(node, "MSET", "new", 1, "newer", 2) == OK and call(node, "DEL", "text:1", "text:2") == 2
        wait_until(lambda: call(first, "GET", "newer") == b"2", "the change")

    assert follow(node, first, change)[0] == 0
    expected = dump(node)
    assert dump(first) == expected
    assert "share" not in baton("copy", url(first), url(node), "--flush", "--verify").stdout
    assert dump(node) == expected


@pytest.mark.parametrize("is_source", [True, False])
def test_a_copy_fails_if_slots_move_under_it(young_cluster, node, is_source):
    first, _ = young_cluster.running
    sides = (first, node) if is_source else (node, first)
    status, errors = follow(*sides, lambda: young_cluster.move(first, 1, UPPER))
    assert status == 3 and "slots have moved" in errors


def test_a_copy_of_other_databases_into_a_cluster_is_refused_up_front(young_cluster, node):
    first, _ = young_cluster.running
    with RespClient(node.port) as client:
        client.pipeline([["SET", "zero", 0], ["SELECT", 3], ["SET", "three", 3]])
    for source in (url(node), f"{url(node)}/3"):
        assert "can't take database 3" in baton("copy", source, url(first), status=2).stderr
    assert call(first, "DBSIZE") == 0
    baton("copy", f"{url(node)}/3", f"{url(first)}/0", "--verify")
    assert call(first, "KEYS", "*") == [b"three"]


def test_a_copy_into_a_group_with_some_slots_says_what_to_do(nodes, node):
    errors = baton("copy", url(node), url(nodes[0]), status=2).stderr
    assert f"8192 of the {SLOT_COUNT} slots" in errors and "baton cluster rebalance" in errors
    assert "copy to its primary" in baton("copy", url(node), url(nodes[1]), status=2).stderr


def test_a_cluster_is_copied_one_primary_at_a_time(nodes, node):
    for primary in nodes[::2]:
        fill(primary)
    assert "--from-one-node" in baton("copy", url(nodes[0]), url(node), status=2).stderr
    assert "from its primary" in baton("copy", url(nodes[1]), url(node), "--from-one-node", status=2).stderr

    flags = ["--from-one-node", "--replace", "--verify"]
    assert "share of its cluster: slots 0-8191" in baton("copy", url(nodes[0]), url(node), *flags).stdout
    assert {slot_of(key) in LOWER for key in call(node, "KEYS", "*")} == {True}
    assert json.loads(baton("copy", url(nodes[2]), url(node), *flags, "--json").stdout)["only_slots"] == "8192-16383"
    assert dump(node) == dump(nodes[0]) | dump(nodes[2]) and call(node, "DBSIZE") == 80

    stray = key_in(LOWER, "stray")
    call(node, "SET", stray, 1)
    baton("copy", url(nodes[2]), url(node), "--from-one-node", "--verify-only")
    result = baton("copy", url(nodes[0]), url(node), "--from-one-node", "--verify-only", status=1)
    assert stray.decode() in result.stdout and "1 difference\n" in result.stdout


def test_tools_wait_out_a_failover_in_another_group(etcd, start_node):
    cluster = Cluster(etcd, start_node, FailoverTimeout=BRISK)
    first, _ = cluster.add("single", "single")
    (second,) = cluster.add("single")
    second.baton("table", "create", "t", "id:uint32:key")
    first.kill()
    with ThreadPoolExecutor() as pool:
        key = pool.submit(second.baton, "put", "key", "value")
        second.baton("put", "--table", "t", 1)
        key.result()


def test_tools_say_which_group_is_down(young_cluster):
    first, second = young_cluster.running
    first.kill()
    assert f"can't connect to {first.host} port {first.port}" in second.baton("get", "key", status=3).stderr
    assert "has the tables" in second.baton("table", "list", "--timeout", 0.3, status=3).stderr
