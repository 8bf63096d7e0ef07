"""Each limit of docs/reference/limits.md refuses clearly, within a cap on memory, and lets the client go on.

Keys and values are in test_native.py and test_resp_keys.py, tables in test_tables.py, and scans in test_scans.py.
"""

import os
import re
import resource
import sys
import time
from contextlib import ExitStack
from functools import partial

import pytest

from capped import MEMORY_CAP, MIB, assert_peak_below
from harness import FAULTY_NODE, ROOT, SANITIZED, run, wait_until
from listeners import Clients
from native import KEY_BYTES_MAX, NativeClient, Status
from resp_client import OK, PONG, RespClient, encode, error, is_error

READ, WRITE, BEGIN, SHARED = NativeClient.READ, NativeClient.WRITE, NativeClient.BEGIN, NativeClient.SHARED
PARTS_MAX, TRANSACTIONS_MAX, WAITERS_MAX = 1 << 20, 1 << 16, 1 << 17

NO_BUFFER = error("ERR the node has no buffer memory for this request")

millions = pytest.mark.skipif(SANITIZED, reason="a million parts take too long under a sanitizer")


@pytest.fixture
def start(start_node):
    return partial(start_node, prefix=MEMORY_CAP, ClientBufferMemory="256M")


def statuses_of(client, frames, count):
    """Of the first `count` replies, which must have no bodies."""
    client.socket.sendall(frames)
    return [reply[2] for reply in client.REPLY.iter_unpack(client.take(count * client.REPLY.size))]


def wait_until_all_is_given_back(node):
    """recv keeps a few buffers for reuse."""
    wait_until(lambda: (stats := node.stats())["input_memory"] < 5 * MIB and stats["open_transactions"] == 0)


@millions
def test_a_transaction_takes_a_million_operations_and_is_rolled_back_at_one_more(start):
    node = start()
    with node.native() as client:
        transaction = client.begin()
        assert transaction.write(b"key", b"") == Status.OK
        read = client.frame(READ, b"key", transaction=transaction.number)
        assert set(statuses_of(client, read * (PARTS_MAX - 1), PARTS_MAX - 1)) == {Status.OK}
        assert transaction.read(b"key").status == transaction.commit() == Status.TOO_LARGE
        assert client.get(b"key") is None
    assert_peak_below(node, 64)


@millions
def test_a_command_or_a_multi_takes_a_million_parts_and_no_more(start):
    node = start(ClientBufferMemory="1G")
    with RespClient(node.port) as client:
        command = b"*%d\r\n$6\r\nEXISTS\r\n" % PARTS_MAX + b"$1\r\nk\r\n" * (PARTS_MAX - 1)
        assert client("SET", "k", 1) == OK
        client.send(command)
        assert client.receive() == PARTS_MAX - 1

        assert client("MULTI") == OK
        client.send(command)
        client.receive()
        assert is_error(client("DEL", "k"), "ERR past a limit")
        assert is_error(client("EXEC"), "EXECABORT")

        client.send(b"*%d\r\n" % (PARTS_MAX + 1))
        assert client.receive() == error("ERR Protocol error: invalid multibulk length")
    assert_peak_below(node, 300)


def test_open_transactions_are_refused_past_their_limit_until_some_end(start):
    node = start()
    with node.native() as other:
        with node.native() as hoarder:
            numbers = range(1, TRANSACTIONS_MAX + 1)
            frames = b"".join(hoarder.frame(READ, b"key", flags=BEGIN | SHARED, transaction=n) for n in numbers)
            assert set(statuses_of(hoarder, frames, TRANSACTIONS_MAX)) == {Status.NO_SUCH_ROW}
            assert other.begin().write(b"other", b"v") == Status.TOO_MANY_TRANSACTIONS
            assert other.write(b"other", b"v") == Status.OK
        wait_until_all_is_given_back(node)
        assert other.begin().write(b"key", b"v") == Status.OK
    assert_peak_below(node, 64)


def test_operations_that_wait_for_locks_are_refused_past_their_limit_and_the_rest_run(start):
    node = start(TransactionDeadlockDetectionTimeout=600_000)
    with node.native() as holder, node.native() as crowd:
        transaction = holder.begin()
        assert transaction.write(b"key", b"held") == Status.OK
        frames = crowd.frame(WRITE, b"key", b"waited") * (WAITERS_MAX + 1)
        assert statuses_of(crowd, frames, 1) == [Status.TOO_MANY_OPERATIONS]
        assert transaction.commit() == Status.OK
        assert set(statuses_of(crowd, b"", WAITERS_MAX)) == {Status.OK}
    wait_until_all_is_given_back(node)
    assert_peak_below(node, 128)


def test_a_full_queue_for_one_key_times_out_as_a_whole(start):
    node = start(TransactionDeadlockDetectionTimeout=50)
    count = WAITERS_MAX // (8 if SANITIZED else 1)
    with node.native() as holder, node.native() as crowd:
        assert holder.begin().write(b"key", b"held") == Status.OK
        assert set(statuses_of(crowd, crowd.frame(WRITE, b"key") * count, count)) == {Status.LOCK_TIMEOUT}


def test_locks_count_against_client_buffer_memory(start):
    node = start(ClientBufferMemory="16M")
    with node.native() as client:
        transaction = client.begin()
        replies = client.pipeline(transaction.request(READ, b"%4000d" % i, flags=SHARED) for i in range(3000))
        assert Status.TOO_MANY_OPERATIONS in {reply.status for reply in replies}
        assert transaction.commit() == Status.TOO_MANY_OPERATIONS
    wait_until_all_is_given_back(node)
    assert_peak_below(node, 40)


@pytest.mark.parametrize("opening", [["MULTI"], ["PING"]], ids=["multi", "watch"])
def test_queued_commands_and_watches_count_against_client_buffer_memory(start, opening):
    node = start(ClientBufferMemory="16M")
    name = "GET" if opening == ["MULTI"] else "WATCH"
    with RespClient(node.port) as client:
        client(*opening)
        replies = [client(name, b"%4000d" % i) for i in range(3000)]
        assert NO_BUFFER in replies
    wait_until_all_is_given_back(node)
    assert_peak_below(node, 40)


def test_subscriptions_count_against_client_buffer_memory(start):
    node = start(ClientBufferMemory="16M")
    with RespClient(node.port) as client:
        assert any(client("SUBSCRIBE", b"%4000d" % i) == NO_BUFFER for i in range(3000))
    wait_until_all_is_given_back(node)


def test_blocked_commands_count_against_client_buffer_memory(start):
    node = start(ClientBufferMemory="16M")
    with Clients(node.port) as clients:
        for _ in range(5):
            clients.block("BLPOP", *(b"%50000d" % i for i in range(10)), 0)
        assert node.stats()["input_memory"] > 5 * 10 * 50_000
        assert clients("BLPOP", *(b"%50000d" % i for i in range(40)), 1) == NO_BUFFER
    wait_until_all_is_given_back(node)


def test_far_past_the_memory_for_replies_publish_is_refused_and_events_are_lost(start):
    script = """local payload, count = string.rep('x', 2^20), 0
        while count < 20 and redis.pcall('publish', 'channel', payload) == 1 do count = count + 1 end
        redis.call('set', 'lost', 1)
        return {count, redis.pcall('publish', 'channel', payload)}"""
    with Clients(start(ClientBufferMemory="16M").port) as clients:
        assert clients("CONFIG", "SET", "notify-keyspace-events", "E$") == OK
        clients.subscribe("channel")
        listener = clients.subscribe("__keyevent@0__:set")
        assert clients("EVAL", script, 0) == [12, NO_BUFFER]
        assert clients("SET", "heard", 1) == OK
        assert listener.receive()[2] == b"heard"


def test_publishers_and_announced_writes_wait_while_too_many_messages_do(start_node):
    node = start_node("four-stage", program=FAULTY_NODE)
    with Clients(node.port) as clients:
        assert clients("CONFIG", "SET", "notify-keyspace-events", "E$") == OK
        clients.subscribe("__keyevent@0__:set")
        latecomers = {clients.connect(): command for command in (["PUBLISH", "channel", "x"], ["SET", "key", 1])}
        with node.steered_by("slow-send"):
            clients.own.send(encode("PING"))
            wait_until((node.directory / "send-waits").exists)
            clients.own.send(
                encode("EVAL", "for i = 1, 8193 do redis.call('set', 'key', i) end", 0)
                + encode("EVAL", "redis.log(redis.LOG_WARNING, 'all are announced')", 0)
            )
            wait_until(lambda: "all are announced" in node.log())
            for client, command in latecomers.items():
                client.send(encode(*command) + encode("TIME"))
            time.sleep(0.1)
            released = time.time()
        for client in latecomers:
            assert not is_error(client.receive())
            seconds, microseconds = map(int, client.receive())
            assert seconds + microseconds / 1e6 > released - 0.05


def test_a_request_that_can_never_fit_is_refused_before_it_has_all_come(start):
    node = start(ClientBufferMemory="16M")
    value = bytes(32 * MIB)
    with node.native() as client:
        frame = client.frame(WRITE, b"key", value, request_id=77)
        client.socket.sendall(frame[:-1])
        assert client.wait(77).status == Status.BUFFERS_FULL
        client.socket.sendall(frame[-1:])
        assert client.get(b"key") is None
    with RespClient(node.port) as client:
        client.send(encode("SET", "key", value))
        assert client.receive() == NO_BUFFER
        assert client.is_closed()
    assert_peak_below(node, 40)


def test_an_arriving_request_leaves_an_eighth_of_its_half(start):
    with start(ClientBufferMemory="16M").native() as client:
        assert client.write(b"key", bytes(7 * MIB + 1)) == Status.BUFFERS_FULL
        assert client.write(b"key", bytes(6 * MIB + MIB // 2)) == Status.OK


def test_while_another_holds_all_memory_a_large_request_waits_and_gives_up_and_a_small_one_is_served(start):
    node = start(ClientBufferMemory="16M")
    with RespClient(node.port) as hoarder, node.native() as client:
        for i in range(3000):
            hoarder("WATCH", b"%4000d" % i)
        assert hoarder("WATCH", bytes(4000)) == NO_BUFFER
        assert client.write(b"key", bytes(5000)) == Status.OK
        assert client.get(b"key") == bytes(5000)
        start_time = time.monotonic()
        assert client.write(b"key", bytes(MIB)) == Status.BUFFERS_FULL
        assert time.monotonic() - start_time > 1.9


@pytest.mark.parametrize("command", [["KEYS"], ["SCAN", 0, "MATCH"]], ids=["keys", "scan"])
def test_a_pattern_may_reach_its_limit_and_no_further(node, command):
    with RespClient(node.port) as client:
        assert not is_error(client(*command, "a" * (256 << 10)))
        assert client(*command, "a" * ((256 << 10) + 1)) == error("ERR pattern is longer than 256 KiB")


@pytest.mark.parametrize("command", ["HSET", "HSETNX", "HINCRBY"])
def test_a_fields_name_may_reach_its_limit_and_no_further(node, command):
    with RespClient(node.port) as client:
        assert client(command, "hash", "f" * KEY_BYTES_MAX, 1) == 1
        assert client(command, "hash", "f" * (KEY_BYTES_MAX + 1), 1) == error("ERR field name is longer than 64 KiB")
        assert client("HLEN", "hash") == 1


@pytest.mark.parametrize(
    ("addition", "pick"),
    [(["SADD", "k", ""], "SRANDMEMBER"), (["ZADD", "k", 1, ""], "ZRANDMEMBER"), (["HSET", "k", "", 1], "HRANDFIELD")],
)
def test_a_negative_count_is_refused_if_no_reply_of_that_many_could_be_sent(start, addition, pick):
    with RespClient(start(ClientOutputLimit=MIB).port) as client:
        assert client(*addition) == 1
        assert is_error(client(pick, "k", -(MIB // 6 + 1)), "ERR value is out of range")
        assert len(client(pick, "k", -(MIB // 8))) == MIB // 8


def test_a_scores_text_may_reach_its_limit_and_no_further(node):
    with RespClient(node.port) as client:
        assert client("ZADD", "key", "1.".ljust((5 << 10) - 1, "0"), "member") == 1
        assert client("ZADD", "key", "1.".ljust(5 << 10, "0"), "member") == error("ERR value is not a valid float")


@pytest.mark.parametrize(("size", "status"), [(8192, b"200"), (8193, b"431")])
def test_the_head_of_an_http_request_may_reach_its_limit_and_no_further(node, size, status):
    with node.connect() as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nPadding: ".ljust(size - 4, b"x") + b"\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_a_fifth_backup_is_refused_while_four_are_under_way(start):
    with start(Durability="commit", RedoLogSize="16M").native() as client:
        assert [reply.status for reply in client.pipeline([(client.BACKUP,)] * 5)] == [Status.OK] * 4 + [Status.BUSY]


def test_the_largest_value_fits_in_the_least_automatic_client_buffer_memory(start):
    value = bytes(64 * MIB)
    with RespClient(start(ClientBufferMemory="160M").port) as client:
        assert client("SET", "key", value) == OK
        assert client("GET", "key") == value


def test_connections_past_max_clients_are_told_why_until_one_leaves(start):
    node = start(MaxClients=3)
    with ExitStack() as stack:
        clients = [stack.enter_context(RespClient(node.port)) for _ in range(4)]
        assert clients.pop().receive() == error("ERR max number of clients reached")
        assert "MaxClients" in node.baton("get", "key", status=3).stderr
        assert [client("PING") for client in clients] == [PONG] * 3
    wait_until(lambda: node.baton("put", "key", "value", status=None).returncode == 0)
    assert node.log().count("refusing connections") <= 2


def test_the_node_raises_its_limit_on_descriptors_as_far_as_it_may(start_node):
    node = start_node(prefix=["prlimit", "--nofile=100:500"], MaxClients=300)
    assert node.stats()["max_clients"] == 300
    assert resource.prlimit(node.pid, resource.RLIMIT_NOFILE) == (500, 500)


def test_a_low_limit_on_descriptors_lowers_max_clients_and_leaves_some_for_the_files(start_node):
    node = start_node(prefix=["prlimit", "--nofile=100"], Durability="commit", RedoLogSize="4M")
    allowed = int(re.search(r"may open only 100 files, so it takes (\d+) clients", node.log())[1])
    with ExitStack() as stack:
        admin = stack.enter_context(node.native())
        clients = [stack.enter_context(RespClient(node.port)) for _ in range(allowed)]
        assert clients.pop().receive() == error("ERR max number of clients reached")
        assert clients[-1]("SET", "key", "value") == OK
        assert admin.call(admin.CHECKPOINT).status == admin.reshape("wide").status == Status.OK


def test_with_no_descriptor_left_the_node_neither_spins_nor_ends_and_accepts_again_later(start_node):
    node = start_node(Durability="commit", RedoLogSize="4M")
    with node.native() as admin:
        highest = max(int(name) for name in os.listdir(f"/proc/{node.pid}/fd"))
        usual = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (highest + 1, usual[1]))
        with ExitStack() as stack:
            waiting = [stack.enter_context(RespClient(node.port)) for _ in range(highest)][-1]
            waiting.send(encode("PING"))
            wait_until(lambda: "can't accept connections: Too many open files" in node.log(), "the warning")
            before = node.cpu_seconds()
            time.sleep(0.5)
            assert node.cpu_seconds() - before < 0.1

            assert admin.write(b"key", b"value") == Status.OK
            assert b"Too many open files" in admin.reshape("wide").body
            assert admin.call(admin.CHECKPOINT).status == Status.OK

            resource.prlimit(node.pid, resource.RLIMIT_NOFILE, usual)
            assert waiting.receive() == PONG


@pytest.mark.skipif(SANITIZED, reason="it checks the node's memory")
def test_a_moment_of_the_soak_finds_nothing_wrong():
    assert "all right" in run(sys.executable, "-B", ROOT / "tests/system/soak.py", 1).stdout
