"""MONITOR."""

import re
import time

import pytest

from harness import wait_until
from listeners import Clients
from resp_client import OK, RespClient, Typed, encode
from tables import Table

LINE = re.compile(r"(\d+\.\d{6}) \[(\d+) (\S+)\] (.*)")


def start_monitor(clients, version=2):
    monitor = clients.connect(version)
    assert monitor("MONITOR") == OK
    return monitor


def lines_of(monitor, client):
    """Each as (time, database, source, command), up to a last command of the client."""
    client("ECHO", "end")
    lines = []
    while (line := LINE.fullmatch(monitor.receive().value.decode()).groups())[3] != '"ECHO" "end"':
        lines.append(line)
    return lines


def commands_of(monitor, client):
    return [line[3] for line in lines_of(monitor, client)]


@pytest.mark.parametrize("version", [2, 3])
def test_lines_are_those_of_redis(clients, peer_port, version):
    def watch(clients):
        monitor = start_monitor(clients, version)
        for command in [
            *(
                ["set", "a", bytes(range(256))],
                ["MGET", "a", ""],
                ["SELECT", 3],
                ["NOSUCH"],
                ["GET"],
                ["SLOWLOG", "LEN"],
            ),
            *(["MULTI"], ["INCR", "n"], ["PING"], ["EXEC"], ["MULTI"], ["INCR", "never"], ["DISCARD"]),
            *(["EVAL", "return redis.call('get', KEYS[1])", 1, "n"], ["CONFIG", "GET", "save"], ["BLPOP", "l", 0.001]),
        ]:
            clients(*command)
        clients.own.send(b"GET 'in line'\r\n")
        clients.own.receive()
        lines = lines_of(monitor, clients)
        assert all(abs(float(line[0]) - time.time()) < 120 for line in lines)
        own = f"127.0.0.1:{clients.own.socket.getsockname()[1]}"
        return [(database, source.replace(own, "own"), command) for _, database, source, command in lines]

    with Clients(peer_port) as peers:
        assert watch(clients) == watch(peers)


def test_each_monitor_sees_each_command_of_a_pipeline_in_order(clients):
    monitors = [start_monitor(clients) for _ in range(3)]
    clients.own.pipeline([["GET", number] for number in range(2000)])
    for monitor in monitors:
        assert commands_of(monitor, clients) == [f'"GET" "{number}"' for number in range(2000)]


def test_native_operations_are_shown_without_their_values(shared_node, clients):
    with shared_node.native() as native:
        table = Table(native, "people", "id:int64:key age:int64").create()
        monitor = start_monitor(clients)
        native.write(b"key\n", b"value")
        native.read(b"key\n")
        table.write((1, 2))
        shown = [monitor.receive().value.decode().split("] ")[1] for _ in range(3)]
    assert shown == ['"NATIVE_WRITE" "key\\n"', '"NATIVE_READ" "key\\n"', '"NATIVE_TABLE_WRITE" "people"']


def test_no_password_is_shown(start_node, password_file):
    node = start_node(PasswordFile=password_file)
    with RespClient(node.port) as monitor, RespClient(node.port) as client:
        assert monitor.pipeline([["AUTH", "open sesame"], ["MONITOR"]]) == [OK, OK]
        node.native(b"open sesame").close()
        client.pipeline([["AUTH", "open sesame"], ["HELLO", 2, "AUTH", "default", "open sesame"]])
        client("CONFIG", "SET", "requirepass", "open sesame")
        assert commands_of(monitor, client) == ['"AUTH" "(redacted)"', '"HELLO"' + ' "(redacted)"' * 4]


@pytest.mark.parametrize(
    "arguments", [["v" * 200_000], [b"\0" * 60_000], [""] * 30_000], ids=["long", "binary", "many"]
)
def test_a_line_is_cut_at_64_kib(clients, arguments):
    monitor = start_monitor(clients)
    clients("SADD", "set", *arguments)
    [command] = commands_of(monitor, clients)
    assert command.endswith('" "... (cut short)"') and abs(len(command) - 65536) < 100


def test_a_monitor_lasts_through_a_reshape_and_ends_with_reset(node):
    with Clients(node.port) as clients:
        monitor = start_monitor(clients)
        node.baton("reshape", "wide")
        clients("GET", "a")
        assert commands_of(monitor, clients) == ['"GET" "a"']
        assert b" flags=O " in clients("CLIENT", "LIST")
        monitor.send(encode("RESET"))
        wait_until(lambda: monitor.receive() == Typed("+", b"RESET"), "the answer to RESET")
        clients("GET", "a")
        assert monitor("ECHO", "nothing came") == b"nothing came"


def test_a_monitor_that_does_not_read_is_closed_and_holds_up_nobody(start_node):
    node = start_node("wide", ClientOutputLimit="1M")
    with Clients(node.port) as clients:
        start_monitor(clients)

        def is_closed():
            assert clients.own.pipeline([["SET", "a", "v" * 50_000]] * 10) == [OK] * 10
            return b"client_output_buffer_limit_disconnections:1" in clients("INFO", "stats")

        wait_until(is_closed, "the monitor to be closed")
