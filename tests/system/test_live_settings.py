"""CONFIG SET and SIGHUP change settings while the node runs."""

import re
import threading

import pytest

from harness import ROOT, wait_until
from resp_client import OK, RespClient, encode, is_error


@pytest.fixture(params=["single", "wide"])
def client(request, start_node):
    with RespClient(start_node(request.param, DataMemory="64M").port) as client:
        yield client


def shown(client, name):
    return client("CONFIG", "GET", name)[1].decode()


def test_redis_names_take_values_as_redis_does(client, peer_port):
    values = {
        "maxmemory": ["100mb", "100M", "1gb", "5000000", "3000kb", "x", "-1", "1.5gb", "10 mb"],
        "maxmemory-policy": ["allkeys-lfu", "VOLATILE-TTL", "lru"],
        "notify-keyspace-events": ["KEA", "Ex", "?", ""],
        "slowlog-log-slower-than": [0, -1, 500, "x"],
        "slowlog-max-len": [0, 1000, -1],
    }
    with RespClient(peer_port) as peer:
        for name, each in values.items():
            for value in each:
                ours, theirs = (one("CONFIG", "SET", name, value) for one in (client, peer))
                assert ours.value.partition(b" - ")[0] == theirs.value.partition(b" - ")[0]
                assert shown(client, name) == shown(peer, name), (name, value)
        for words in (["nosuch", 1], ["maxmemory"], ["databases", 1, "x"]):
            assert is_error(client("CONFIG", "SET", *words), "ERR")


def test_several_settings_change_together_or_not_at_all(client):
    assert is_error(client("CONFIG", "SET", "DataMemory", "32M", "ScriptTimeLimit", "soon"), "ERR CONFIG SET failed")
    assert shown(client, "maxmemory") == str(64 << 20)
    assert client("CONFIG", "SET", "datamemory", "32M", "ScriptTimeLimit", 77) == OK
    assert (shown(client, "maxmemory"), shown(client, "ScriptTimeLimit")) == (str(32 << 20), "77")


def test_exactly_the_settings_that_the_manual_names_can_be_set(client):
    manual = (ROOT / "docs/reference/settings.md").read_text()
    documented = set(re.findall(r"`(\w+)`", re.search(r"^\| `CONFIG SET`, `SIGHUP` \|(.*)", manual, re.MULTILINE)[1]))
    pairs = client("CONFIG", "GET", "*")
    settings = {name.decode(): value for name, value in zip(pairs[::2], pairs[1::2], strict=True) if name[:1].isupper()}
    assert {name for name, value in settings.items() if client("CONFIG", "SET", name, value) == OK} == documented
    assert b"immutable" in client("CONFIG", "SET", "Port", 1).value
    assert b"send SIGHUP" in client("CONFIG", "SET", "UsersFile", "/dev/null").value


def test_data_memory_holds_from_the_next_command_on_and_lowering_it_loses_nothing(client):
    value = "v" * (2 << 20)
    replies = client.pipeline(
        [["SET", "a", value], ["CONFIG", "SET", "maxmemory", "1mb"], ["SET", "b", value], ["STRLEN", "a"]]
    )
    assert replies == [OK, OK, replies[2], len(value)]
    assert is_error(replies[2], "OOM")
    assert client.pipeline([["CONFIG", "SET", "maxmemory", "16mb"], ["SET", "b", value]]) == [OK, OK]


def test_limits_and_timeouts_take_effect(start_node):
    node = start_node("wide", ScriptTimeLimit=3_600_000, TransactionInactiveTimeout=0)
    with RespClient(node.port) as client, node.native() as idler, node.native() as waiter:
        idler.begin().write(b"locked", b"never")
        changes = {"ScriptTimeLimit": 10, "TransactionInactiveTimeout": 1, "MaxClients": 3}
        assert client("CONFIG", "SET", *(word for pair in changes.items() for word in pair)) == OK
        assert b"ScriptTimeLimit" in client("EVAL", "while true do end", 0).value
        wait_until(lambda: waiter.stats()["open_transactions"] == 0)
        with RespClient(node.port) as late:
            assert is_error(late("PING"), "ERR max number of clients")


def test_the_log_level_chooses_what_is_logged(start_node):
    node = start_node(LogLevel="warning", DataMemory="1M")
    with RespClient(node.port) as client:
        node.baton("reshape", "wide")
        assert " notice: " not in node.log()
        client("CONFIG", "SET", "LogLevel", "notice")
        node.baton("reshape", "single")
        wait_until(lambda: " notice: " in node.log())


def test_settings_change_beside_writes_and_reshapes_and_no_write_is_lost(start_node):
    node = start_node("wide", Durability="commit")

    def change(sizes):
        with RespClient(node.port) as client:
            assert {client("CONFIG", "SET", "DataMemory", f"{size}M") for size in sizes} == {OK}

    changers = [threading.Thread(target=change, args=(range(64, 96),)) for _ in range(3)]
    for each in changers:
        each.start()
    with RespClient(node.port) as client:
        for layout in ["single", "query", "wide"]:
            client.send(b"INCR count\r\n" * 500)
            node.baton("reshape", layout)
            counts = [client.receive() for _ in range(500)]
        for each in changers:
            each.join()
        assert (counts[-1], shown(client, "DataMemory")) == (1500, str(95 << 20))


def test_a_change_that_waits_for_a_script_leaves_that_script_killable(start_node):
    node = start_node("wide", ScriptTimeLimit=3_600_000)
    with RespClient(node.port) as looper, RespClient(node.port) as changer, RespClient(node.port) as killer:
        looper.send(encode("EVAL", "redis.log(redis.LOG_WARNING, 'looping') while true do end", 0))
        wait_until(lambda: "looping" in node.log())
        changer.send(encode("CONFIG", "SET", "MaxClients", 99))
        assert not changer.is_answered(0.2)
        wait_until(lambda: killer("SCRIPT", "KILL") == OK)
        assert is_error(looper.receive())
        assert changer.receive() == OK


def test_sighup_takes_what_changed_in_the_file_and_an_error_changes_nothing(start_node, tmp_path):
    path = tmp_path / "node.conf"
    path.write_text('DataMemory = "64M"; ScriptTimeLimit = 100; MaxClients = 50; LoginTimeout = 500;')
    node = start_node(arguments=["--config", path], MaxClients=60)
    names = ["DataMemory", "ScriptTimeLimit", "MaxClients", "LoginTimeout", "ScriptKeys"]
    with RespClient(node.port) as client:
        client("CONFIG", "SET", "ScriptTimeLimit", 200)
        path.write_text('DataMemory = "32M";\nLoginTimeout = "soon";')
        assert f"SIGHUP changes nothing: {path}:2: LoginTimeout" in node.reload()
        assert [shown(client, name) for name in names] == [str(64 << 20), "200", "60", "500", "any"]
        path.write_text('DataMemory = "32M"; ScriptTimeLimit = 100; MaxClients = 70; ScriptKeys = "declared";')
        assert "ScriptKeys keeps its value until a restart" in node.reload()
        assert [shown(client, name) for name in names] == [str(32 << 20), "200", "60", "10000", "any"]


def test_sighup_reads_the_password_again_and_keeps_those_who_gave_the_old_one(start_node, password_file):
    node = start_node(PasswordFile=password_file)
    with RespClient(node.port) as early, RespClient(node.port) as late:
        assert early("AUTH", "open sesame") == OK
        password_file.write_text("changed\n")
        node.reload()
        assert is_error(late("AUTH", "open sesame"), "WRONGPASS")
        assert (late("AUTH", "changed"), early("SET", "key", 1)) == (OK, OK)
