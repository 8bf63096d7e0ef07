"""Clients that flood, trickle, stall or never read cost the node bounded memory, and hold up nobody else."""

import select
import socket
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from capped import MEMORY_CAP, MIB, assert_peak_below
from harness import FAULTY_NODE, PATIENCE_SECONDS, SANITIZED, frozen, wait_until
from native import NativeClient, Status
from resp_client import OK, PONG, RespClient, encode, error, is_error

READ, WRITE, frame = NativeClient.READ, NativeClient.WRITE, NativeClient.frame
NATIVE_OPENING = NativeClient.PREAMBLE + frame(NativeClient.HELLO)


@pytest.fixture
def start(start_node):
    return partial(start_node, prefix=MEMORY_CAP, ClientBufferMemory="32M")


def store(node, key, size):
    with node.native() as client:
        assert client.write(key, bytes(size)) == Status.OK


def say(stack, node, data):
    """From a connection that then stays open, and never reads."""
    connection = stack.enter_context(socket.socket())
    # Before the handshake: a window that shrinks later drops segments, and stalls both directions.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(PATIENCE_SECONDS)
    connection.connect((node.host, node.port))
    with suppress(ConnectionError):
        connection.sendall(data)
    return connection


def test_ten_thousand_connections_with_half_a_request_each_stay_under_200_mib(start, stack, allow_open_files):
    count = 1000 if SANITIZED else 10_000
    allow_open_files(count + 200)
    node = start(MaxClients=count + 10, ClientBufferMemory="1G")
    value = bytes(4000)
    requests = [encode("SET", "key", value), NATIVE_OPENING + frame(WRITE, b"key", value)]
    claims = [b"*1000000\r\n$60000000\r\nab", NATIVE_OPENING + frame(WRITE, b"key", bytes(60 * MIB))[:100]]
    halves = [request[:2000] for request in requests] + claims + [b"GET /metrics HTTP/1.1\r\nHost: "]
    with node.native() as client:
        connections = []
        for i in range(count):
            connections.append(say(stack, node, halves[i % len(halves)]))
            if i % 1000 == 999:
                wait_until(lambda: client.stats()["connections"] == len(connections) + 1, "the node to accept them")
        wait_until(lambda: client.stats()["input_memory"] > count // len(halves) * 2 * 1900, "the node to read them")
    connections[0].sendall(requests[0][2000:])
    assert connections[0].recv(5) == b"+OK\r\n"
    assert_peak_below(node, 200)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_clients_that_stall_in_large_requests_give_way_to_one_that_does_not(start, stack, layout):
    node = start(layout)
    request = frame(WRITE, b"stalled", bytes(3 * MIB), request_id=77)
    stalled = [stack.enter_context(node.native()) for _ in range(4)]
    for client in stalled:
        client.socket.sendall(request[:-1])
    wait_until(lambda: node.stats()["input_memory"] > 12 * MIB, "the buffers to fill")
    with RespClient(node.port) as client:
        assert client("MSET", "a", 1, "b", 2) == OK
        assert client("SET", "large", bytes(13 * MIB)) == OK
    for client in stalled:
        assert client.wait(77).status == Status.BUFFERS_FULL
        client.socket.sendall(request[-1:])
        assert client.get(b"stalled") is None
    assert_peak_below(node, 80)


def test_large_requests_that_do_not_fit_together_wait_for_each_other(start):
    with RespClient(start("three-stage", ClientBufferMemory="16M").port) as client:
        assert client.pipeline([("SET", "key", bytes(5 * MIB))] * 12) == [OK] * 12


def test_a_client_that_never_reads_is_closed_at_client_output_limit(start, stack):
    node = start(ClientOutputLimit="2M")
    store(node, b"key", 100_000)
    say(stack, node, encode("GET", "key") * 5000)
    wait_until(lambda: "past ClientOutputLimit" in node.log() and node.stats()["connections"] == 1, "the close")
    assert_peak_below(node, 40)


@pytest.mark.parametrize(("layout", "size"), [("single", 5000), ("wide", 17_000), ("query", MIB)])
def test_unread_replies_are_bounded_for_all_clients_together(start, stack, layout, size):
    node = start(layout)
    store(node, b"key", size)
    for _ in range(30):
        say(stack, node, NATIVE_OPENING + frame(READ, b"key") * (12 * MIB // size))
    wait_until(lambda: node.stats()["connections"] < 10, "most of them to be closed")
    assert "ClientBufferMemory" in node.log()
    assert_peak_below(node, 100)
    stack.close()
    wait_until(lambda: node.stats()["output_memory"] < 16384, "the memory to come back")


def test_of_the_clients_that_leave_replies_unread_the_one_with_most_is_closed_and_named(start, stack):
    node = start(ClientBufferMemory="64M")
    store(node, b"key", 10_000)
    modest, greedy = stack.enter_context(RespClient(node.port)), stack.enter_context(RespClient(node.port))
    number = greedy("CLIENT", "ID")
    modest.send(encode("GET", "key") * 1400)
    wait_until(lambda: node.stats()["ops"] > 1400, "the modest client's reads")
    with suppress(ConnectionError):
        greedy.send(encode("GET", "key") * 5000)
    wait_until(lambda: f"closing connection {number}, with" in node.log(), "the close")
    assert "all clients together" in node.log()
    assert [modest.receive() for _ in range(1400)] == [bytes(10_000)] * 1400


def test_replies_are_bounded_while_the_send_thread_gets_no_turn(start, stack):
    node = start("four-stage", program=FAULTY_NODE, ClientBufferMemory="8M")
    store(node, b"key", 16_000)
    greedy = stack.enter_context(node.native())
    before = node.resident_bytes()
    with ExitStack() as stall:
        (node.directory / "slow-send").touch()
        stall.callback((node.directory / "slow-send").unlink)
        stuck = say(stack, node, encode("PING"))
        wait_until((node.directory / "send-waits").exists, "the send thread to get stuck")
        greedy.socket.sendall(frame(READ, b"key") * 4000)
        wait_until(lambda: node.resident_bytes() > before + 3 * MIB and is_at_rest(node), "the replies to pile up")
    assert stuck.recv(7) == b"+PONG\r\n"
    assert_peak_below(node, 40)


def is_at_rest(node):
    states = (path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{node.pid}/task").glob("*/stat"))
    return set(states) == {"S"}


def test_large_reads_that_a_commit_releases_all_at_once_are_bounded(start, stack):
    node = start(TransactionDeadlockDetectionTimeout=600_000)
    with node.native() as holder:
        transaction = holder.begin()
        assert transaction.write(b"key", bytes(MIB)) == Status.OK
        for _ in range(20):
            waiting = stack.enter_context(node.native())
            waiting.socket.sendall(frame(READ, b"key", flags=NativeClient.SHARED) * 500)
            assert waiting.get(b"other") is None
        assert transaction.commit() == Status.OK
    wait_until(lambda: node.stats()["connections"] == 1, "them to be closed")
    assert_peak_below(node, 80)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_many_commands_with_large_replies_at_once_are_bounded(start, stack, layout):
    node = start(layout, ClientBufferMemory="8M")
    keys = [b"key%d" % i for i in range(8)]
    for key in keys:
        store(node, key, 6000)
    clients = [stack.enter_context(RespClient(node.port)) for _ in range(40)]
    assert {client("PING") for client in clients} == {PONG}
    with frozen(node.process):
        for client in clients:
            client.send(encode("MGET", *keys * 80))
    assert all(select.select([client.socket], [], [], PATIENCE_SECONDS)[0] for client in clients)
    assert_peak_below(node, 64)


@contextmanager
def repeating(node, opening, data, pause_seconds=0):
    """A client that sends `data` over and over, and throws its replies away."""
    stop = threading.Event()

    def write():
        with suppress(OSError):
            connection.sendall(opening)
            while not stop.wait(pause_seconds):
                connection.sendall(data)

    def read():
        with suppress(OSError):
            while connection.recv(MIB):
                pass

    with node.connect() as connection:
        threads = [threading.Thread(target=write), threading.Thread(target=read)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            for thread in threads:
                thread.join()


@pytest.mark.parametrize("layout", ["single", "four-stage", "wide"])
def test_no_client_can_block_others_a_reshape_a_checkpoint_or_a_stop(start, stack, layout):
    node = start(layout, Durability="commit", RedoLogSize="16M", ClientBufferMemory="256M")
    store(node, b"large", MIB)
    say(stack, node, encode("GET", "large") * 20)
    say(stack, node, NATIVE_OPENING + frame(READ, b"large") * 20).shutdown(socket.SHUT_WR)
    say(stack, node, encode("WATCH", "kept") + encode("MULTI") + encode("SET", "kept", "never"))
    for opening, data in [
        (b"", encode("SET", "flood", "v") * 2000),
        (b"", encode("MSET", "a", 1, "b", 2, "c", 3) * 2000),
        (b"", b"\r\n" * 30_000),
        (b"", encode("KEYS", "*") * 2000),
        (NATIVE_OPENING, frame(255) * 2000),
        (NATIVE_OPENING, frame(READ, b"flood") * 2000),
    ]:
        stack.enter_context(repeating(node, opening, data))
    stack.enter_context(repeating(node, encode("SET", "trickle", bytes(MIB))[:50], b"v", pause_seconds=0.001))

    with node.native() as client:
        wait_until(lambda: client.stats()["ops"] > 10_000, "the floods to be under way")
        assert client.write(b"kept", b"value") == Status.OK
        assert client.call(client.CHECKPOINT).status == Status.OK
        wait_until(lambda: client.reshape("three-stage").status == Status.OK, "a reshape")
        assert client.get(b"kept") == b"value"
    assert_peak_below(node, 200)
    assert node.restart().baton("get", "kept").stdout == "value\n"


@pytest.mark.parametrize("opening", [b"\x16\x03\x01\x02\x00\x01", b"\x00\x03\x00\x40\x21\x12"], ids=["tls", "turn"])
def test_commands_inside_a_browsers_binary_handshake_do_not_run(node, opening):
    with RespClient(node.port) as client:
        client.send(opening + b"\r\nSET stolen 1\r\n")
        assert is_error(client.receive(), "ERR Protocol error: this port speaks")
        assert client.is_closed()
    assert node.stats()["ops"] == 0


def test_a_client_without_the_password_is_closed_before_its_errors_pile_up(start, stack, password_file):
    node = start(PasswordFile=password_file)
    say(stack, node, b"GET k\r\n" * 1_000_000)
    wait_until(lambda: "it has not authenticated" in node.log(), "the close")
    with RespClient(node.port) as client:
        assert client("GET", "k") == error("NOAUTH Authentication required.")
    assert_peak_below(node, 32)
