"""A sharded cluster, as Redis Cluster's clients see it. test_slot_moves.py has the moves."""

import itertools

import pytest
import redis

from groups import BRISK, Group, address, dump, status
from harness import free_port, wait_until
from native import Status
from resp_client import OK, QUEUED, RespClient, error, is_error
from shards import FORGET, LOWER, MOVE, UPPER, Cluster, await_move, begin_move, key_in, keys_in, order, slot_of
from tables import TABLE_LIST, Table

CROSSSLOT = error("CROSSSLOT Keys in request don't hash to the same slot")


@pytest.fixture(scope="module")
def cluster(etcd, start_module_node):
    """The first group has the lower half of the slots."""
    cluster = Cluster(etcd, start_module_node)
    first, _ = cluster.add("single", "wide")
    cluster.add("wide", "query")
    cluster.move(first, 1, UPPER)
    return cluster


@pytest.fixture
def nodes(cluster):
    cluster.flush()
    return cluster.running


def moved(key, node):
    return error(f"MOVED {slot_of(key)} {address(node)}")


def test_slots_are_redis_clusters(nodes):
    keys = [b"", b"{}", b"{}a", b"a{b", b"}a{", b"x{}{y}", b"{{a}}", b"x{a}{b}", bytes(range(256))]
    keys += [b"k" * length + tag for length in range(20) for tag in (b"", b"{tag}", b"\xff")]
    with RespClient(nodes[0].port) as client:
        assert client("CLUSTER", "KEYSLOT", "123456789") == 0x31C3
        assert client.pipeline(["CLUSTER", "KEYSLOT", key] for key in keys) == list(map(slot_of, keys))


def test_each_node_sends_a_client_to_the_primary_that_has_the_slot(nodes):
    for key, owner in [(key_in(LOWER), nodes[0]), (key_in(UPPER), nodes[2])]:
        for node in nodes:
            with RespClient(node.port) as client:
                replies = [client("SET", key, 1), client("GET", key), client("MGET", key, key), client("WATCH", key)]
                assert replies == ([OK, b"1", [b"1", b"1"], OK] if node is owner else [moved(key, owner)] * 4)


def test_each_key_of_a_pipeline_goes_by_its_own_slot(nodes):
    keys = [b"%d" % i for i in range(500)]
    with RespClient(nodes[0].port) as client:
        replies = client.pipeline(["SET", key, 1] for key in keys)
        assert replies == [OK if slot_of(key) in LOWER else moved(key, nodes[2]) for key in keys]
        assert client("DBSIZE") == replies.count(OK)


def test_a_backup_serves_reads_of_its_own_slots_after_readonly(nodes):
    own, foreign = key_in(UPPER), key_in(LOWER)
    with RespClient(nodes[2].port) as primary, RespClient(nodes[3].port) as backup:
        assert primary("SET", own, 1) == backup("READONLY") == OK
        wait_until(lambda: backup("GET", own) == b"1", "the write to be applied")
        assert backup("GET", foreign) == moved(foreign, nodes[0])
        assert backup("SET", own, 2) == moved(own, nodes[2])
        assert backup("READWRITE") == OK and backup("GET", own) == moved(own, nodes[2])
        assert backup("KEYS", "*") == [own] and len(backup("SCRIPT", "LOAD", "return 1")) == 40
        assert is_error(backup("FLUSHALL"), "READONLY ")


def test_the_keys_of_a_command_or_a_transaction_must_share_a_slot(nodes):
    one, other = itertools.islice(keys_in(LOWER), 2)
    with RespClient(nodes[0].port) as client:
        for command in (
            ["MSET", one, 1, other, 2],
            ["RENAME", one, other],
            ["BLPOP", one, other, 1],
            ["ZUNIONSTORE", one, 1, other],
            ["XREAD", "STREAMS", one, other, 0, 0],
            ["EVAL", "return 1", 2, one, other],
            ["SSUBSCRIBE", one, other],
        ):
            assert client(*command) == CROSSSLOT, command
        assert client.pipeline([["MULTI"], ["SET", one, 1], ["SET", other, 1], ["EXEC"]])[2:] == [QUEUED, CROSSSLOT]
        assert is_error(client("EXEC"), "ERR EXEC without MULTI") and client("DBSIZE") == 0

        tagged = b"{%s}:2" % one
        assert client.pipeline([["MULTI"], ["SET", one, 1], ["RENAME", one, tagged], ["EXEC"]])[-1] == [OK, OK]
        replies = client.pipeline([["MULTI"], ["SET", key_in(UPPER), 1], ["EXEC"]])
        assert replies[1] == moved(key_in(UPPER), nodes[2]) and is_error(replies[2], "EXECABORT ")


def test_there_is_only_database_0(nodes):
    key = key_in(LOWER)
    with RespClient(nodes[0].port) as client:
        assert client("SELECT", 0) == client("SET", key, 1) == OK
        for command in (["SELECT", 1], ["SWAPDB", 0, 1], ["MOVE", key, 1], ["COPY", key, key, "DB", 1]):
            assert client(*command).value.endswith(b"is not allowed in cluster mode"), command
        assert b"not allowed in cluster mode" in client("EVAL", "return redis.call('select', 1)", 0).value


def test_a_script_may_touch_undeclared_keys_only_of_its_own_group(nodes):
    script = "return redis.call('incr', ARGV[1])"
    with RespClient(nodes[0].port) as client:
        assert client("EVAL", script, 0, key_in(LOWER)) == 1
        assert b"non local key" in client("EVAL", script, 0, key_in(UPPER)).value
        assert status(nodes[0])["node"]["hidden_keys"] == 0


@pytest.mark.parametrize("protocol", [2, 3])
def test_all_nodes_describe_the_cluster_alike(nodes, protocol):
    ids = [redis.Redis(port=node.port).execute_command("CLUSTER", "MYID") for node in nodes]
    assert len(set(ids)) == 4 and {len(each) for each in ids} == {40}
    entries = [
        [b"127.0.0.1", node.port, id_, {} if protocol == 3 else []] for node, id_ in zip(nodes, ids, strict=True)
    ]
    for node in nodes:
        with RespClient(node.port) as client:
            assert b"cluster" in str(client("HELLO", protocol)).encode()
            assert client("CLUSTER", "SLOTS") == [[0, 8191, *entries[:2]], [8192, 16383, *entries[2:]]]
        plain = redis.Redis(port=node.port, protocol=protocol)
        assert plain.info()["cluster_enabled"] == 1 and plain.info()["redis_mode"] == "cluster"
        facts = plain.cluster("INFO")
        assert [facts[f"cluster_{name}"] for name in ("state", "slots_ok", "known_nodes", "size")] == [
            "ok",
            "16384",
            "4",
            "2",
        ]
        lines = plain.cluster("NODES")
        assert [lines[address(each)]["slots"] for each in nodes] == [[["0", "8191"]], [], [["8192", "16383"]], []]
        assert [name for name, line in lines.items() if "myself" in line["flags"]] == [address(node)]
        assert lines[address(nodes[3])]["master_id"] == ids[2].decode()


def test_shards_lists_each_groups_slots_and_nodes(nodes):
    with RespClient(nodes[1].port) as client:
        client("HELLO", 3)
        shards = client("CLUSTER", "SHARDS")
    assert [shard[b"slots"] for shard in shards] == [[0, 8191], [8192, 16383]]
    listed = [(each[b"port"], each[b"role"], each[b"health"]) for shard in shards for each in shard[b"nodes"]]
    assert listed == [
        (node.port, role, b"online") for node, role in zip(nodes, [b"master", b"replica"] * 2, strict=True)
    ]


def test_a_node_that_is_not_sharded_says_so(node):
    with RespClient(node.port) as client:
        for subcommand in (["SLOTS"], ["SHARDS"], ["NODES"], ["INFO"], ["MYID"], ["KEYSLOT", "a"]):
            assert client("CLUSTER", *subcommand) == error("ERR This instance has cluster support disabled")


def test_a_message_reaches_the_subscribers_of_all_nodes_once_and_in_order(nodes):
    payloads = [b"%d" % i for i in range(300)] + [bytes(600_000), b"last"]
    for publisher in (nodes[0], nodes[3]):
        subscribers = [RespClient(node.port) for node in nodes]
        for subscriber in subscribers:
            assert subscriber("PSUBSCRIBE", "ne*")[2] == 1
        with RespClient(publisher.port) as client:
            assert set(client.pipeline(["PUBLISH", "news", payload] for payload in payloads)) == {1}
        for subscriber in subscribers:
            with subscriber:
                assert [subscriber.receive()[3] for _ in payloads] == payloads
                assert subscriber("PUNSUBSCRIBE")[2] == 0


def test_a_shard_channel_stays_in_the_group_that_has_its_slot(nodes):
    channel = key_in(UPPER)
    with RespClient(nodes[0].port) as other, RespClient(nodes[2].port) as primary, RespClient(nodes[3].port) as backup:
        assert other("SSUBSCRIBE", channel) == other("SPUBLISH", channel, 1) == moved(channel, nodes[2])
        assert backup("SSUBSCRIBE", channel)[2] == 1
        assert primary("SPUBLISH", channel, "hello") == 0
        assert backup.receive() == [b"smessage", channel, b"hello"]


def test_the_native_protocol_names_the_group_that_has_a_key_or_the_tables(nodes):
    with nodes[0].native() as first, nodes[2].native() as second:
        assert first.call(first.WRITE, key_in(LOWER), b"1").status == Status.OK
        reply = first.call(first.WRITE, key_in(UPPER), b"1")
        assert (reply.status, reply.body.decode()) == (Status.OTHER_GROUP, address(nodes[2]))
        transaction = first.begin()
        assert transaction.call(first.WRITE, key_in(LOWER), b"2").status == Status.OK
        assert transaction.call(first.WRITE, key_in(UPPER), b"2").status == Status.OTHER_GROUP
        assert transaction.commit() != Status.OK and first.call(first.READ, key_in(LOWER)).body == b"1"

        Table(first, "users", "id:int64:key").create()
        reply = second.call(TABLE_LIST)
        assert (reply.status, reply.body.decode()) == (Status.OTHER_GROUP, address(nodes[0]))


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_pys_cluster_client_works_with_its_defaults(nodes, protocol):
    with redis.RedisCluster("127.0.0.1", nodes[3].port, protocol=protocol) as client:
        values = {b"key:%d" % i: b"%d" % i for i in range(50)}
        client.mset_nonatomic(values)
        assert client.mget_nonatomic(values) == list(values.values())
        assert sorted(client.scan_iter()) == sorted(values)
        for tag in (key_in(LOWER).decode(), key_in(UPPER).decode()):
            client.zadd(f"{{{tag}}}:a", {"x": 1})
            assert client.zunionstore(f"{{{tag}}}:b", [f"{{{tag}}}:a"]) == client.zintercard(1, [f"{{{tag}}}:b"]) == 1
            client.xadd(f"{{{tag}}}:s", {"field": 1})
            assert client.xread({f"{{{tag}}}:s": 0}) and client.xinfo_stream(f"{{{tag}}}:s")["length"] == 1
            assert (
                client.evalsha(client.script_load("return redis.call('get', KEYS[1])"), 1, tag) == values[tag.encode()]
            )
        pipeline = client.pipeline()
        for key in values:
            pipeline.incr(key)
        assert pipeline.execute() == list(range(1, 51))


@pytest.mark.parametrize(
    ("verb", "operand", "words"),
    [
        (MOVE, "7 0-10", "no other group"),
        (MOVE, "0 0-10", "no other group"),
        (MOVE, "1 8000-9000", "does not have all"),
        (MOVE, "1 ", "does not have all"),
        (MOVE, "1", "give a verb"),
        (MOVE, "1 5-3", "give a verb"),
        (MOVE, "1 0-16384", "give a verb"),
        (MOVE, "1 1,,2", "give a verb"),
        (MOVE, "1024 1", "give a verb"),
        (FORGET, "0", "has the cluster's tables"),
        (FORGET, "1", "has slots"),
        (FORGET, "2", "no group"),
    ],
)
def test_a_wrong_order_changes_nothing_and_says_why(cluster, verb, operand, words):
    before = cluster.slot_map()
    reply = order(cluster.running[0], verb, operand)
    assert reply.status != Status.OK and words in reply.body.decode()
    assert cluster.slot_map() == before


def test_a_later_group_has_no_slots_and_can_be_forgotten_once_it_has_stopped(etcd, start_node):
    cluster = Cluster(etcd, start_node)
    (first,), (second,) = cluster.add("single"), cluster.add("single")
    assert [(group["slots"], group["tables"]) for group in status(second)["groups"]] == [(16384, True), (0, False)]
    assert "stop it first" in order(first, FORGET, 1).body.decode()
    second.stop()
    wait_until(lambda: order(first, FORGET, 1).status == Status.OK, "the group to count as stopped")
    assert len(status(first)["groups"]) == 1 and not etcd.record(cluster.name, 1)


def single_node_with(start_node, *commands):
    node = start_node(Durability="commit")
    with RespClient(node.port) as client:
        assert set(client.pipeline(commands)) == {OK}
    node.stop()
    return node


def refusal_of(node):
    node.start(wait=False)
    assert node.wait() > 0
    return node.log()


def test_a_single_node_becomes_the_first_group_with_its_keys_but_no_later_one(etcd, start_node):
    cluster = Cluster(etcd, start_node)
    (first,) = cluster.add("wide", DataDir=single_node_with(start_node, ["SET", "a", 1]).data_dir)
    assert dump(first) == {(0, b"a"): (b"1", -1)}

    late = single_node_with(start_node, ["SET", "b", 2])
    alone = dict(late.settings)
    late.settings.update(cluster.groups[0].settings, NodeGroup=1)
    assert "only the first group of a sharded cluster may" in refusal_of(late)
    assert not etcd.record(cluster.name, 1)
    late.settings = alone
    assert dump(late.start()) == {(0, b"b"): (b"2", -1)}


def test_keys_of_other_databases_keep_a_node_from_being_sharded(etcd, start_node):
    node = single_node_with(start_node, ["SELECT", 3], ["SET", "a", 1])
    node.settings.update(Arbiter=etcd.url, ClusterName=Cluster(etcd, start_node).name, Sharded="true")
    assert "other databases than 0" in refusal_of(node)


@pytest.mark.parametrize(
    ("change", "words"), [({"Sharded": "false"}, "set Sharded=true"), ({"NodeGroup": 5}, "keys of NodeGroup 0")]
)
def test_a_shards_directory_starts_only_as_that_shard(etcd, start_node, change, words):
    (node,) = Cluster(etcd, start_node).add("single")
    node.stop()
    node.settings.update(change)
    assert words in refusal_of(node)


def test_a_node_that_is_not_sharded_does_not_join_a_sharded_group(etcd, start_node):
    cluster = Cluster(etcd, start_node, FailoverTimeout=BRISK)
    cluster.add("single")
    stranger = cluster.groups[0].add(Sharded="false", wait=False)
    wait_until(lambda: "has Sharded=true, and the other has not" in stranger.log(), "the refusal")
    assert len(etcd.record(cluster.name)["members"]) == 1
    stranger.kill()


def test_nodes_that_go_by_names_find_each_other_and_clients_get_the_names(etcd, start_node):
    cluster, ports = Cluster(etcd, start_node), [free_port() for _ in range(3)]
    cluster.groups = [Group(etcd, start_node, cluster.name, number, Sharded="true") for number in (0, 1)]
    first, _, second = (
        cluster.groups[number].add(Port=port, AdvertiseAddress=f"localhost:{port}")
        for number, port in zip((0, 0, 1), ports, strict=True)
    )
    wait_until(lambda: [each["linked"] for each in status(first)["groups"][-1]["members"]] == [True], "a link")
    wait_until(lambda: len(status(first)["groups"][0]["in_sync"]) == 2, "the backup")
    begin_move(first, 1, UPPER)
    assert await_move(first) == ("done", None)
    with RespClient(first.port) as client:
        assert client("GET", key_in(UPPER)) == error(f"MOVED {slot_of(key_in(UPPER))} localhost:{second.port}")
