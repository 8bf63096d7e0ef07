"""SLOWLOG and LATENCY."""

import time

import pytest

from resp_client import OK, RespClient, is_error

AN_HOUR_US = 3_600_000_000
# Busy for ARGV[1] microseconds by the node's own clock, which no machine can shorten.
BUSY = """
local function now() local time = redis.call('TIME') return time[1] * 1e6 + time[2] end
local last = now() + ARGV[1]
while now() < last do end"""


def keep_from(client, microseconds, length=128):
    settings = ["slowlog-log-slower-than", microseconds, "slowlog-max-len", length]
    assert client.pipeline([["CONFIG", "SET", *settings], ["SLOWLOG", "RESET"]]) == [OK, OK]


@pytest.fixture
def client(shared_node):
    with RespClient(shared_node.port) as client:
        keep_from(client, 0)
        yield client


def logged(client):
    """The oldest first, without SLOWLOG's own."""
    commands = [[entry[3][0].upper(), *entry[3][1:]] for entry in reversed(client("SLOWLOG", "GET", -1))]
    return [command for command in commands if command[0] != b"SLOWLOG"]


@pytest.mark.parametrize("version", [2, 3])
def test_an_entry_says_who_ran_what_and_when(client, version):
    client.pipeline([["HELLO", version, "SETNAME", "worker"], ["SET", "a", "line\r\n"], ["GET", "a"]])
    [(newer_id, *_), (id_, when, microseconds, command, address, name)] = client("SLOWLOG", "GET", 2)
    assert (newer_id, command, name) == (id_ + 1, [b"SET", b"a", b"line\r\n"], b"worker")
    assert address == b"127.0.0.1:%d" % client.socket.getsockname()[1]
    assert abs(when - time.time()) < 120 and microseconds >= 0


def test_commands_are_shown_and_shortened_as_in_redis(client, peer_port):
    commands = [
        *(
            ["SET", "k" * 129, "v" * 128],
            ["SET", "a", "v" * 100_000],
            ["DEL", "a"],
            ["RENAME", "a", "b"],
            ["KEYS", "*"],
        ),
        *(["MGET", *range(count)] for count in (31, 32, 100)),
        *(["RPUSH", "l", *range(40)], ["BLPOP", "l", 0], ["EVAL", "return 1", 0], ["CLIENT", "ID"], ["ECHO", "x"]),
    ]
    with RespClient(peer_port) as peer:
        keep_from(peer, 0)
        for command in commands:
            client(*command), peer(*command)
        assert logged(client) == logged(peer)


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_the_threshold_picks_the_slow_command_from_a_pipeline(start_node, layout):
    with RespClient(start_node(layout, SlowLogThreshold=20_000).port) as client:
        assert client("LATENCY", "LATEST") == []
        reads = [["GET", number] for number in range(500)]
        client.pipeline([*reads, ["EVAL", BUSY, 1, "a", 30_000], *reads])
        entries = client("SLOWLOG", "GET", -1)
        # A thread that loses its CPU makes any command slow, but not many.
        assert len(entries) < 50 and all(entry[2] >= 20_000 for entry in entries)
        [slow] = [entry for entry in entries if entry[3][0] == b"EVAL"]
        assert slow[2] >= 29_000
        [(event, when, _, longest_ms)] = client("LATENCY", "LATEST")
        assert event == b"command" and when >= slow[1] and longest_ms >= slow[2] // 1000

        for threshold in (AN_HOUR_US, -1):
            keep_from(client, threshold)
            client.pipeline([["LATENCY", "RESET"], ["EVAL", BUSY, 1, "a", 30_000]])
            assert client.pipeline([["SLOWLOG", "LEN"], ["LATENCY", "LATEST"]]) == [0, []]


def test_a_short_command_on_a_large_value_is_found_in_a_pipeline(client):
    """To copy this much in a millisecond would take 60 GB/s."""
    client("SETRANGE", "large", 60_000_000, "x")
    keep_from(client, 1000)
    reads = [["GET", "a"]] * 50
    client.pipeline([*reads, ["RENAME", "large", "under a longer name"], *reads, ["FLUSHALL"]])
    assert [b"RENAME", b"large", b"under a longer name"] in logged(client)


def test_the_length_keeps_the_newest(start_node):
    with RespClient(start_node(SlowLogThreshold=0, SlowLogLength=12).port) as client:
        client.pipeline([["GET", number] for number in range(20)])
        assert logged(client) == [[b"GET", b"%d" % number] for number in range(8, 20)]
        assert [len(client("SLOWLOG", "GET", *count)) for count in ([], [0], [3], [99])] == [10, 0, 3, 12]
        for length in (2, 0):
            assert client.pipeline([["CONFIG", "SET", "slowlog-max-len", length], ["SLOWLOG", "LEN"]]) == [OK, length]


def test_a_blocked_clients_wait_is_not_counted(client):
    client("BLPOP", "nothing", 0.5)
    [entry] = client("SLOWLOG", "GET", 1)
    assert entry[3][0] == b"BLPOP" and entry[2] < 500_000


def test_a_native_operation_is_shown_with_its_key_and_no_value(shared_node, client):
    with shared_node.native() as native:
        native.write(b"key", b"value")
    assert logged(client) == [[b"NATIVE_WRITE", b"key"]]


def test_no_password_is_kept(start_node, password_file):
    node = start_node(PasswordFile=password_file, SlowLogThreshold=0)
    with RespClient(node.port) as client, node.native(b"open sesame"):
        assert client("AUTH", "open sesame") == OK
        client("HELLO", 2, "AUTH", "default", "open sesame")
        client.pipeline([["CONFIG", "SET", "requirepass", "open sesame"], ["AUTH", "open", "sesame", "!"], ["PING"]])
        assert [b"PING"] in logged(client)
        assert "sesame" not in str(logged(client))


def test_latency_has_the_disks_syncs_until_they_are_reset(start_node):
    with RespClient(start_node(Durability="commit", RedoLogSize="16M", SlowLogThreshold=0).port) as client:
        client("SET", "a", 1)
        assert [event[0] for event in client("LATENCY", "LATEST")] == [b"command", b"disk-sync"]
        keep_from(client, -1)
        assert [client("LATENCY", "RESET", *names) for names in (["nosuch"], ["disk-sync"], [], [])] == [0, 1, 1, 0]


def test_wrong_arguments_get_the_errors_of_redis(client, peer_port):
    wrong = ["SLOWLOG", "SLOWLOG x", "SLOWLOG GET -2", "SLOWLOG GET 1 2", "SLOWLOG LEN x", "LATENCY LATEST x"]
    wrong += ["MONITOR x", "SAVE x", "LASTSAVE x", "BGSAVE x", "BGSAVE SCHEDULE x", "CONFIG RESETSTAT x"]
    commands = [command.split() for command in wrong]
    with RespClient(peer_port) as peer:
        assert client.pipeline(commands) == peer.pipeline(commands)
    assert is_error(client("SLOWLOG", "GET", "x"), "ERR count should be")
    assert client("LATENCY", "HISTOGRAM") == []
