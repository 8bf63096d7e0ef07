"""How connections begin and end: addresses, places at MaxClients, logins, vanished clients, and the last replies."""

import json
import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from capped import MIB
from harness import PATIENCE_SECONDS, ROOT, batond, run, wait_until
from native import NativeClient, Status
from resp_client import OK, PONG, RespClient, encode, error, is_error

NO_PLACE = error("ERR max number of clients reached")
OPERATOR = 8
IP_MINTTL = 21


def has_ipv6():
    with suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="this machine has no ::1")
each_layout = pytest.mark.parametrize("layout", ["single", "wide", "query"])


def answers_at(host, port):
    with suppress(ConnectionRefusedError), socket.create_connection((host, port), PATIENCE_SECONDS) as connection:
        connection.sendall(b"QUIT\r\n")
        return connection.recv(5) == b"+OK\r\n"
    return False


def read_to_the_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def http_get(node, path):
    with node.connect() as connection:
        connection.sendall(b"GET %s HTTP/1.1\r\n\r\n" % path)
        return read_to_the_end(connection)


@needs_ipv6
def test_both_loopback_addresses_are_served_by_default_and_after_a_reshape(node):
    assert node.baton("put", "key", "value", "--host", "::1").returncode == 0
    node.baton("reshape", "wide")
    assert [answers_at(host, node.port) for host in ("127.0.0.1", "::1", "127.0.0.2")] == [True, True, False]


@needs_ipv6
@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        ("127.0.0.1", [True, False, False]),
        ("127.0.0.2, localhost ,0:0::1", [True, True, True]),
        ("::1,127.0.0.2", [False, True, True]),
    ],
)
def test_the_node_listens_on_just_the_listed_addresses(start_node, addresses, expected):
    node = start_node(BindAddress=addresses)
    assert [answers_at(host, node.port) for host in ("127.0.0.1", "::1", "127.0.0.2")] == expected


def test_a_machine_without_ipv6_is_served_on_ipv4_alone(start_node, in_own_network):
    without_ipv6 = "ip link set lo up; echo 1 >/proc/sys/net/ipv6/conf/lo/disable_ipv6 || true"
    node = start_node(prefix=in_own_network(without_ipv6))
    beside_node = ["nsenter", "--target", node.pid, "--user", "--net", "--preserve-credentials"]
    assert run(*beside_node, "redis-cli", "-h", "127.0.0.1", "-p", node.port, "PING").stdout == "PONG\n"


@needs_ipv6
def test_both_wildcard_addresses_may_be_listed(start_node, password_file, in_own_network):
    start_node(prefix=in_own_network("true"), BindAddress="0.0.0.0,::", PasswordFile=password_file)


@needs_ipv6
def test_a_port_that_is_taken_on_any_address_stops_the_start():
    with socket.create_server(("::1", 0), family=socket.AF_INET6) as other:
        port = other.getsockname()[1]
        message = batond("--port", port, "--set", "Durability=none", status=3).stderr
    assert f":{port}: Address already in use" in message


@pytest.mark.parametrize(
    ("addresses", "message"),
    [
        ("127.0.0.1,192.0.2.1", "other machines can reach 192.0.2.1"),
        ("127.0.0.1,", '"" is not an IP address'),
        ("127.0.0.1 ::1", "with commas"),
        (",".join(f"127.0.0.{i}" for i in range(1, 18)), "16 addresses at most"),
    ],
)
def test_each_listed_address_is_checked(addresses, message):
    assert message in batond("--check", "--set", f"BindAddress={addresses}", status=2).stderr


def test_the_service_keeps_trying_until_its_address_exists(start_node, password_file, in_own_network):
    unit = dict(re.findall(r"^(\w+)=(.*)", (ROOT / "packaging/baton.service.in").read_text(), re.MULTILINE))
    assert unit["Wants"] == unit["After"] == "network-online.target"
    assert (unit["Restart"], unit["StartLimitIntervalSec"]) == ("on-failure", "0")
    node = start_node(prefix=in_own_network("true"), BindAddress="fd00::1", PasswordFile=password_file, wait=False)
    assert node.wait() not in (0, int(unit["RestartPreventExitStatus"]))
    assert "can't listen on [fd00::1]" in node.log()


def test_the_packaged_password_setting_can_be_checked_outside_the_service_but_not_run(tmp_path):
    text = (ROOT / "packaging/baton.conf").read_text().replace("# PasswordFile", "PasswordFile")
    (tmp_path / "baton.conf").write_text(text.replace("baton.service", "absent.service"))
    arguments = ["--config", tmp_path / "baton.conf", "--set", f"DataDir={tmp_path}/data"]
    checked = json.loads(batond(*arguments, "--set", "BindAddress=192.0.2.1", "--check", "--json").stdout)
    assert any("only the service can read it" in notice for notice in checked["notices"])
    assert "PasswordFile" in batond(*arguments, "--port", 0, status=2).stderr
    assert "PasswordFile" in batond("--check", "--set", f"PasswordFile={tmp_path}/absent", status=2).stderr


def fill(stack, node):
    clients = [stack.enter_context(RespClient(node.port)) for _ in range(node.settings["MaxClients"])]
    assert {client("PING") for client in clients} == {PONG}
    return clients


def greet_as_operator(stack, node):
    client = stack.enter_context(node.native(password=None))
    client.socket.sendall(client.PREAMBLE + client.frame(client.HELLO, flags=OPERATOR, request_id=1))
    return client


@each_layout
def test_probes_and_operators_reach_a_node_that_has_max_clients(start_node, stack, layout, tmp_path):
    node = start_node(layout, MaxClients=10, Durability="commit", RedoLogSize="4M")
    clients = fill(stack, node)
    for path in (b"/health", b"/ready", b"/metrics"):
        assert http_get(node, path).startswith(b"HTTP/1.1 200")
    assert json.loads(node.baton("stats", "--json").stdout)["connections"] == 10
    for command in (["checkpoint"], ["backup", tmp_path / "backup"], ["reshape", "two-stage"]):
        node.baton(*command)
    node.baton("top", "--json", "--count", 1, "--interval", 0.1)
    assert node.baton("doctor", "--seconds", 0.1, status=None).returncode in (0, 1)

    assert "MaxClients" in node.baton("get", "key", status=3).stderr
    with RespClient(node.port) as late:
        assert late("SET", "key", "value") == NO_PLACE
        assert late.is_closed()
    assert clients[0]("EXISTS", "key") == 0


def test_neither_operators_nor_a_crowd_of_silent_clients_keep_a_probe_out(start_node, stack):
    node = start_node("wide", MaxClients=2)
    fill(stack, node)
    operators = []
    for _ in range(16):
        operators.append(greet_as_operator(stack, node))
        assert operators[-1].receive().status == Status.OK
    assert greet_as_operator(stack, node).take(8) == b"-ERR max"
    crowd = [stack.enter_context(RespClient(node.port)) for _ in range(200)]
    assert http_get(node, b"/health").startswith(b"HTTP/1.1 200")
    assert {client.receive() for client in crowd} == {NO_PLACE}
    assert {operator.stats()["connections"] for operator in operators} == {2}

    operators.pop().close()
    wait_until(lambda: node.baton("stats", status=None).returncode == 0, "an operator's place")


@each_layout
def test_a_connection_that_does_not_log_in_is_closed_and_one_that_did_is_not(start_node, stack, layout, password_file):
    node = start_node(layout, PasswordFile=password_file, LoginTimeout=1500)
    member = stack.enter_context(node.native(b"open sesame"))
    redis_member = stack.enter_context(RespClient(node.port))
    assert redis_member("AUTH", "open sesame") == OK
    strangers = [stack.enter_context(node.connect()) for _ in range(5)]
    openings = [b"", b"*2\r\n", NativeClient.PREAMBLE, b"GET / HTTP/1.1\r\n"]
    for stranger, opening in zip(strangers[:-1], openings, strict=True):
        stranger.sendall(opening)
    assert member.reshape("three-stage").status == Status.OK

    def is_closed_in_spite_of_talking():
        with suppress(ConnectionError):
            strangers[-1].sendall(b"PING\r\n")
            return not strangers[-1].recv(100)
        return True

    wait_until(is_closed_in_spite_of_talking)
    assert [read_to_the_end(stranger) for stranger in strangers[:-1]] == [b""] * 4
    wait_until(lambda: member.stats()["connections"] == 2, "their places to be free")
    assert redis_member("PING") == PONG
    assert "has not logged in within LoginTimeout" in node.log()


def test_without_a_password_a_silent_connection_stays(start_node):
    with RespClient(start_node(LoginTimeout=100).port) as client:
        assert not client.is_answered(0.4)
        assert client("PING") == PONG


def guess_by_auth(node):
    with RespClient(node.port) as client:
        return is_error(client("AUTH", "guess"), "WRONGPASS")


def guess_by_hello(node):
    with RespClient(node.port) as client:
        return is_error(client("HELLO", 3, "AUTH", "default", "guess"), "WRONGPASS")


def guess_natively(node):
    with node.native(b"guess") as client:
        return client.hello.status == Status.ACCESS_DENIED


@pytest.mark.parametrize("guess", [guess_by_auth, guess_by_hello, guess_natively])
def test_wrong_passwords_are_slowed_on_one_connection_and_across_many(start_node, guess, password_file):
    node = start_node(PasswordFile=password_file, LoginTimeout=600_000)
    start = time.monotonic()
    assert guess(node)
    assert time.monotonic() - start > 0.15
    start = time.monotonic()
    with ThreadPoolExecutor(40) as pool, RespClient(node.port) as member:
        guesses = pool.map(guess, [node] * 40)
        assert member("AUTH", "open sesame") == OK
        assert all(guesses)
    assert time.monotonic() - start > 39 * 0.02
    assert "from 127.0.0.1" in node.log()
    assert "guess" not in node.log()


def vanish(connection):
    """No packet has this time to live, so from now on the kernel drops all that comes, and answers nothing."""
    connection.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_vanished_client_loses_its_locks_and_one_that_only_stopped_reading_does_not(start_node, stack, layout):
    node = start_node(layout, VanishedClientTimeout=2000, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 900)
    other, idle, answered, full, alive = clients = [stack.enter_context(node.native()) for _ in range(5)]
    assert other.write(b"large", bytes(MIB)) == Status.OK
    transactions = [client.begin() for client in clients]
    for i, transaction in enumerate(transactions):
        assert transaction.write(b"key%d" % i, b"held") == Status.OK
    full.send_all([(full.READ, b"large")] * 20)
    unread = alive.send_all([(alive.READ, b"large")] * 20)
    answered.send(answered.WRITE, b"key0", b"waited")
    assert answered.read(b"absent").status == Status.NO_SUCH_ROW
    assert select.select([full.socket], [], [], PATIENCE_SECONDS)[0]
    for client in (idle, answered, full):
        vanish(client.socket)
    assert transactions[0].commit() == Status.OK

    assert [other.write(b"key%d" % i, b"free") for i in (1, 2, 3)] == [Status.OK] * 3
    wait_until(lambda: other.stats()["connections"] == 2, "them to be closed")
    assert "VanishedClientTimeout" in node.log()
    assert {alive.wait(request_id).status for request_id in unread} == {Status.OK}
    assert transactions[4].commit() == Status.OK


@each_layout
@pytest.mark.parametrize("size", [10, MIB], ids=["small", "large"])
@pytest.mark.parametrize(
    ("ending", "last_reply"),
    [
        (b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$68157440\r\n", b"-ERR Protocol error: invalid bulk length"),
        (b"QUIT\r\n", b"+OK"),
    ],
    ids=["error", "quit"],
)
def test_all_replies_reach_a_client_that_writes_on_after_the_end(start_node, layout, size, ending, last_reply):
    node = start_node(layout)
    with RespClient(node.port) as client:
        assert client("SET", "key", bytes(size)) == OK
        client.send(encode("GET", "key") * 21 + ending + bytes(65 * MIB))
        assert [client.receive() for _ in range(21)] == [bytes(size)] * 21
        assert client.replies.read() == last_reply + b"\r\n"
    wait_until(lambda: node.stats()["connections"] == 1, "the close")


@pytest.mark.parametrize(
    ("opening", "reply"),
    [
        (b"POST /metrics HTTP/1.1\r\n\r\n", b"HTTP/1.1 405"),
        (b"\x16\x03\x01", b"-ERR Protocol error"),
        (NativeClient.PREAMBLE[:-2] + b"\x09\x00", NativeClient.REPLY.pack(12, 0, Status.WRONG_VERSION, 0)),
    ],
    ids=["http", "tls", "native"],
)
def test_the_refusal_of_any_protocol_reaches_a_client_that_writes_on(node, opening, reply):
    with node.connect() as connection:
        connection.sendall(opening + bytes(32 * MIB))
        assert read_to_the_end(connection).startswith(reply)


def test_an_ended_connection_that_its_client_leaves_open_is_freed_even_across_a_reshape(node):
    with RespClient(node.port) as client, node.native() as admin:
        assert client("QUIT") == OK
        assert client.is_closed()
        assert admin.reshape("wide").status == Status.OK
        wait_until(lambda: admin.stats()["connections"] == 1, "the close")


def test_a_refused_stranger_cannot_keep_its_place_by_writing_on(start_node, password_file):
    node = start_node(PasswordFile=password_file, LoginTimeout=600_000)
    with node.native(b"guess") as stranger, node.native(b"open sesame") as admin:

        def is_gone():
            with suppress(ConnectionError):
                stranger.socket.sendall(b"more")
            return admin.stats()["connections"] == 1

        wait_until(is_gone, "the close", seconds=25)


def test_a_stop_resets_no_client_that_has_unread_input(start_node):
    node = start_node(TransactionDeadlockDetectionTimeout=600_000)
    with RespClient(node.port) as lingerer, node.native() as holder, RespClient(node.port) as waiter:
        assert holder.begin().write(b"key", b"held") == Status.OK
        waiter.repeat_until_held(["SET", "key", "waited"], None)
        waiter.send(encode("ECHO", bytes(80_000)))
        assert lingerer("QUIT") == OK
        node.stop()
        assert read_to_the_end(waiter.socket).startswith((b"+OK\r\n", b"-"))
