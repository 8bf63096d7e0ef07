"""INFO, CONFIG RESETSTAT and the commands that save, and the Redis tools that read them."""

import re
import subprocess
import time

import pytest

from figures import info, metrics
from harness import accepts_connections, background, free_port, run, wait_until
from listeners import Clients
from resp_client import OK, RespClient, Typed, encode, is_error


@pytest.fixture
def client(shared_node):
    with RespClient(shared_node.port) as client:
        assert client.pipeline([["FLUSHALL"], ["CONFIG", "RESETSTAT"]]) == [OK, OK]
        yield client


def counts_after(client, script):
    """Of the commands in the script, without times."""
    client("CONFIG", "RESETSTAT")
    for command in script.split(";"):
        client(*command.split())
    counts = {
        name: value for name, value in info(client).items() if re.match("cmdstat|errorstat|keyspace_|total_err", name)
    }
    for value in counts.values():
        if isinstance(value, dict) and "usec" in value:
            del value["usec"], value["usec_per_call"]
    return counts


COUNTED_AS_IN_REDIS = [
    "SET a 1; HSET h f v; GET a; GET no; MGET a no h; EXISTS a no; TTL no; HGET h g; GETDEL no; INCR a; SUNION no none",
    "LPUSH a x; RENAME no x; XGROUP CREATE no g 0; EVALSHA 00 0; FLUSHDB x; SWAPDB 0 99",
    "GET; NOSUCH; CLIENT NOSUCH; SUBSCRIBE",
    "SELECT 99; HELLO 9; AUTH x; BGSAVE x; CLIENT KILL 127.0.0.1:1; CLIENT UNBLOCK x",
    "CONFIG SET no such; SLOWLOG GET x",
    "MULTI; GET a; LPUSH a x; SELECT 99; EXEC",
    "EVAL return(redis.call('get',KEYS[1])) 1 a; EVAL return(redis.call('lpush',KEYS[1],1)) 1 a",
    "BLPOP no 0.001; KEYS *; PUBLISH c m; SWAPDB 0 1; FLUSHDB; FLUSHALL; INFO",
]


def test_commands_errors_hits_and_misses_are_counted_as_in_redis(client, peer_port):
    with RespClient(peer_port) as peer:
        peer("FLUSHALL")
        for script in COUNTED_AS_IN_REDIS:
            assert counts_after(client, script) == counts_after(peer, script), script


def test_an_error_that_is_no_commands_counts_for_none(shared_node, client):
    with RespClient(shared_node.port) as other:
        other.send(encode("PING") + b"*1\r\n$x\r\n")
        assert is_error([other.receive(), other.receive()][1], "ERR Protocol error")
    assert is_error(client("EVAL", "return redis.error_reply('MADEUP by a script')", 0))
    counts = info(client)
    assert {name for name, value in counts.items() if name.startswith("cmdstat") and value["failed_calls"]} == {
        "cmdstat_eval"
    }
    assert (counts["errorstat_ERR"], counts["errorstat_OTHER"]) == ({"count": 1}, {"count": 1})


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_each_read_of_a_long_pipeline_counts_once(start_node, layout):
    node = start_node(layout)
    with RespClient(node.port) as client, node.native() as native:
        client.pipeline([["SET", number, "v"] for number in range(0, 3000, 3)])

        def has_used_every_reader():
            client("CONFIG", "RESETSTAT")
            client.pipeline([["GET", number] for number in range(3000)])
            native.pipeline((native.READ, b"%d" % number) for number in range(300))
            counts = info(client)
            assert (counts["keyspace_hits"], counts["keyspace_misses"], counts["total_error_replies"]) == (
                1100,
                2200,
                0,
            )
            assert counts["cmdstat_get"]["calls"] == 3000
            return counts["cmdstat_get"]["usec"] and (layout != "query" or node.stats()["query_reads"])

        wait_until(has_used_every_reader, "reads to be timed, and query threads to serve some")


def test_keyspace_and_memory_follow_the_data(shared_node, client):
    empty = info(client)
    client.pipeline([["SET", "big", "v" * 1_000_000], ["SET", "a", 1, "EX", 1000], ["SELECT", 5], ["SET", "b", 1]])
    full = info(client)
    assert 900_000 < full["db0"].pop("avg_ttl") <= 1_000_000
    assert (full["db0"], full["db5"]) == ({"keys": 2, "expires": 1}, {"keys": 1, "expires": 0, "avg_ttl": 0})
    assert 1_000_000 < full["used_memory"] - empty["used_memory"] < 1_500_000
    assert full["used_memory"] < full["used_memory_rss"]
    assert full["maxmemory"] == shared_node.stats()["memory_limit"]

    client.pipeline([["FLUSHALL"], ["SET", "soon", 1, "PX", 1]])
    wait_until(lambda: info(client)["expired_keys"] == 1 and not info(client, "keyspace"), "the key to expire")
    wait_until(lambda: info(client)["used_memory"] < 500_000, "the memory to be freed")
    assert info(client)["used_memory_peak"] >= full["used_memory"]


def test_evicted_keys_are_those_that_are_gone(start_node):
    node = start_node("wide", DataMemory="16M", EvictionPolicy="allkeys-random")
    with RespClient(node.port) as client:
        assert all(client("SET", number, "v" * 100_000) == OK for number in range(300))
        wait_until(lambda: (now := info(client))["evicted_keys"] == 300 - now["db0"]["keys"] > 0, "the counts to agree")
    assert metrics(node.port)["baton_evicted_keys_total"] > 0


def test_connections_and_bytes_are_counted(start_node):
    node = start_node("wide", MaxClients=3)
    with Clients(node.port) as clients:
        clients.block("BLPOP", "queue", 0)
        clients.subscribe("news")
        assert is_error(clients.connect()("PING"), "ERR max number of clients")
        counts = info(clients)
        names = ["connected_clients", "blocked_clients", "maxclients", "rejected_connections", "pubsub_channels"]
        assert [counts[name] for name in names] == [3, 1, 3, 1, 1]
        assert counts["total_connections_received"] == 4
        clients("ECHO", "x" * 100_000)
        for name in ("total_net_input_bytes", "total_net_output_bytes"):
            wait_until(lambda name=name: info(clients, "stats")[name] > counts[name] + 100_000, name, 5)


def test_sections_are_chosen_as_in_redis(client):
    def titles(*sections):
        return re.findall(r"# (\w+)", client("INFO", *sections).decode())

    assert titles("CLIENTS", "keyspace", "nosuch") == ["Clients", "Keyspace"]
    assert set(titles("all")) - set(titles()) == {"Commandstats"}
    assert (titles("default"), titles("everything"), titles("nosuch")) == (titles(), titles("all"), [])
    client("HELLO", 3)
    assert client("INFO", "cluster") == Typed("=", b"txt:# Cluster\r\ncluster_enabled:0\r\n")


def test_resetstat_starts_info_anew_but_not_the_metrics_and_a_reshape_neither(node):
    with RespClient(node.port) as client:
        client.pipeline([["GET", "a"], ["NOSUCH"], ["CONFIG", "RESETSTAT"], ["GET", "a"]])
        node.baton("reshape", "wide")
        client("GET", "a")
        node.baton("reshape", "single")
        counts, values = info(client), metrics(node.port)
    assert (counts["keyspace_misses"], counts["cmdstat_get"]["calls"], counts["total_error_replies"]) == (2, 2, 0)
    assert (values["baton_misses_total"], values['baton_errors_total{error="ERR"}']) == (3, 1)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_save_and_bgsave_make_checkpoints_that_lastsave_dates(start_node, layout):
    node = start_node(layout, Durability="commit", RedoLogSize="16M")
    with RespClient(node.port) as client:
        started = client("LASTSAVE")
        assert abs(started - time.time()) < 120
        for done, command in enumerate([["BGSAVE"], ["BGSAVE", "SCHEDULE"]], 1):
            assert client.pipeline([["SET", "a", done], command]) == [OK, Typed("+", b"Background saving started")]
            wait_until(lambda: not info(client)["rdb_bgsave_in_progress"], "the checkpoint to end")
            assert node.stats()["durability"]["checkpoints"] == done
        wait_until(lambda: client("TIME")[0] != b"%d" % started, "the next second")
        wait_until(lambda: client("SAVE") == OK and client("LASTSAVE") > started, "LASTSAVE to move", 10)
        saved = info(client)
        assert (saved["rdb_last_save_time"], saved["rdb_last_bgsave_status"]) == (client("LASTSAVE"), "ok")
        assert (saved["aof_enabled"], saved["aof_last_write_status"], saved["loading"]) == (1, "ok", 0)


def test_a_node_without_files_says_that_it_cannot_save(client):
    for command in ("SAVE", "BGSAVE"):
        assert is_error(client(command), "ERR the node runs with Durability=none")
    counts = info(client)
    assert (counts["aof_enabled"], counts["cmdstat_save"]["failed_calls"]) == (0, 1)


def test_redis_cli_finds_the_biggest_keys_and_follows_the_load(shared_node, client):
    client.pipeline(
        [["SET", "long", "v" * 5000], ["SET", "short", "v"], ["RPUSH", "list", *range(7)], ["ZADD", "z", 1, "m"]]
    )
    cli = ["redis-cli", "-p", str(shared_node.port)]
    biggest = run(*cli, "--bigkeys").stdout
    assert re.search(r"Biggest string found .*long.* has 5000 bytes", biggest)
    assert re.search(r"Biggest +list found .*list.* has 7 items", biggest)
    assert (
        5000 < int(re.search(r"Biggest string found .*long.* has (\d+) bytes", run(*cli, "--memkeys").stdout)[1]) < 7000
    )
    with subprocess.Popen(["stdbuf", "-oL", *cli, "--stat", "-i", "0.01"], stdout=subprocess.PIPE, text=True) as stat:
        lines = [stat.stdout.readline() for _ in range(4)]
        stat.kill()
    assert re.fullmatch(r"4 +[\d.]+K +\d+ +0 +\d+ \(\+\d+\) +\d+ *\n", lines[-1])


def test_redis_exporter_scrapes_without_an_error(shared_node, client):
    client.pipeline([["SET", "a", 1, "EX", 1000], ["GET", "a"], ["GET", "b"], ["CLIENT", "SETNAME", "worker"]])
    port = free_port()
    addresses = [f"-redis.addr=127.0.0.1:{shared_node.port}", f"-web.listen-address=127.0.0.1:{port}"]
    with background(["prometheus-redis-exporter", *addresses, "-export-client-list"]):
        wait_until(lambda: accepts_connections(port), "the exporter")
        values = metrics(port)
    expected = {
        "redis_up": 1,
        'redis_db_keys_expiring{db="db0"}': 1,
        'redis_commands_total{cmd="get"}': 2,
        "redis_keyspace_hits_total": 1,
        "redis_keyspace_misses_total": 1,
        "redis_memory_max_bytes": shared_node.stats()["memory_limit"],
    }
    assert {name: values.get(name) for name in expected} == expected
    assert "redis_slowlog_length" in values
    assert any('name="worker"' in name for name in values)
    assert info(client, "errorstats") == {}
