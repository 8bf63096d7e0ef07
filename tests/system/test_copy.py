"""baton copy, between baton and a real Redis or Valkey server. BATON_REDIS_SERVER names that server's program."""

import json
import os
import pty
import random
import re
import select
import shlex
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from certificates import Pki
from differential import SEED, version_of
from harness import (
    BATON,
    PATIENCE_SECONDS,
    ROOT,
    SANITIZED,
    SANITIZER_REPORT,
    accepts_connections,
    baton,
    free_port,
    frozen,
    run,
    wait_until,
)
from random_commands import RandomCommands
from random_lists import RandomLists
from random_sets import RandomSets, RandomSortedSets
from random_streams import RandomStreams
from resp_client import OK, RespClient, is_error

MANUAL = ROOT / "docs/reference/copy.md"
MIB = 1 << 20
FAR_MS = 4_102_444_800_123
EVENTS = "notify-keyspace-events"
SCORES = ["inf", "-inf", "0", "0.1", "-1.7976931348623157e308", "5e-324", "9007199254740993", "0.30000000000000004"]


class Server(RespClient):
    def __init__(self, port):
        super().__init__(port)
        self.port = port
        self.url = url_of(port)

    def run(self, *commands):
        """Each is a list, or a string of words. None may fail."""
        replies = self.pipeline(command.split() if isinstance(command, str) else command for command in commands)
        assert not [reply for reply in replies if is_error(reply)]
        return replies

    def events(self):
        return self("CONFIG", "GET", EVENTS)[1]


def url_of(port):
    return f"redis://127.0.0.1:{port}"


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_redis(cleanup, tmp_path_factory):
    def start(*arguments):
        program = os.environ.get("BATON_REDIS_SERVER") or shutil.which("valkey-server") or shutil.which("redis-server")
        port = free_port()
        command = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", *arguments]
        directory = tmp_path_factory.mktemp("redis")
        process = cleanup.enter_context(subprocess.Popen(map(str, command), cwd=directory, stdout=subprocess.DEVNULL))
        cleanup.callback(process.kill)
        wait_until(lambda: accepts_connections(port), program)
        return cleanup.enter_context(Server(port))

    return start


@pytest.fixture
def start_baton(start_node, cleanup):
    return lambda *layout, **settings: cleanup.enter_context(Server(start_node(*layout, **settings).port))


@pytest.fixture
def redis(start_redis):
    return start_redis()


@pytest.fixture
def ours(start_baton):
    return start_baton()


@pytest.fixture(params=["to single", "to wide", "from single", "from wide"])
def sides(request, redis, start_baton):
    direction, layout = request.param.split()
    return (redis, start_baton(layout)) if direction == "to" else (start_baton(layout), redis)


def copy(source, target, *flags, **options):
    return baton("copy", *(getattr(side, "url", side) for side in (source, target)), *flags, **options)


def pairs(words):
    return dict(zip(words[::2], words[1::2], strict=True))


def stream_state(reply):
    def group(fields):
        consumers = {pairs(each)[b"name"]: pairs(each)[b"pel-count"] for each in fields[b"consumers"]}
        pending = [(entry, consumer, count) for entry, consumer, _, count in fields[b"pending"]]
        return fields[b"name"], fields[b"last-delivered-id"], fields[b"entries-read"], consumers, pending

    fields = pairs(reply)
    names = [b"length", b"last-generated-id", b"max-deleted-entry-id", b"entries-added", b"entries"]
    return [fields[name] for name in names], [group(pairs(each)) for each in fields[b"groups"]]


READS = {
    b"string": (["GET"], [], bytes),
    b"list": (["LRANGE"], [0, -1], list),
    b"set": (["SMEMBERS"], [], set),
    b"hash": (["HGETALL"], [], pairs),
    b"zset": (["ZRANGE"], [0, -1, "WITHSCORES"], lambda words: {k: float(v) for k, v in pairs(words).items()}),
    b"stream": (["XINFO", "STREAM"], ["FULL", "COUNT", 0], stream_state),
}


def contents(server):
    """All keys, read in another way than the copy's."""
    found = {}
    for database in range(16):
        keys = server.run(["SELECT", database], "KEYS *")[1]
        reads = [READS[kind.value] for kind in server.pipeline(["TYPE", key] for key in keys)]
        values = server.pipeline([*read[0], key, *read[1]] for key, read in zip(keys, reads, strict=True))
        deadlines = server.pipeline(["PEXPIRETIME", key] for key in keys)
        for key, read, value, deadline in zip(keys, reads, values, deadlines, strict=True):
            found[database, key] = (read[0], read[2](value), deadline)
    server.run("SELECT 0")
    return found


def random_stream(rng, key, size, word):
    ids = [f"{1 + i // 3}-{i % 3}" for i in range(size)]
    yield from (["XADD", key, each, *(word() for _ in range(2 * rng.randint(1, 3)))] for each in ids)
    for group in (b"\xff\r\n", "second", "")[: rng.randrange(4)]:
        yield ["XGROUP", "CREATE", key, group, rng.choice(["0", "0", "$"])]
        yield ["XGROUP", "CREATECONSUMER", key, group, "idle"]
        for consumer in ("ann", b"b\0b"):
            yield ["XREADGROUP", "GROUP", group, consumer, "COUNT", rng.randint(1, size), "STREAMS", key, ">"]
        yield ["XACK", key, group, rng.choice(ids)]
        yield ["XCLAIM", key, group, "cy", 0, rng.choice(ids), "RETRYCOUNT", rng.randrange(9)]
    yield from (["XDEL", key, rng.choice(ids)] for _ in range(rng.randrange(3)))
    yield ["XTRIM", key, "MAXLEN", rng.choice([size, size, size // 2, 0])]


def random_key(rng, kind, key, size):
    def word():
        return rng.choice([b"", b"%d" % rng.randrange(-999, 999), rng.randbytes(rng.choice([1, 8, 8, 70, 300]))])

    def score():
        return rng.choice([*SCORES, repr(rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)), rng.randrange(99)])

    if kind == "XADD":
        yield from random_stream(rng, key, size, word)
    elif kind == "SET":
        yield [kind, key, word() * size]
    else:
        element = {"HSET": (word, word), "ZADD": (score, word)}.get(kind, (word,))
        yield [kind, key, *(part() for _ in range(size) for part in element)]
    if rng.random() < 0.4:
        yield ["PEXPIREAT", key, FAR_MS + rng.randrange(10**9)]


def fill(server):
    rng = random.Random(SEED)
    for database, sizes in ((0, [1, 2, 9, 130, 2500]), (3, [1, 40]), (15, [5] * 10)):
        server.run(["SELECT", database], ["SET", "", ""])
        for kind in ("SET", "RPUSH", "SADD", "HSET", "ZADD", "XADD"):
            for size in sizes:
                server.run(*random_key(rng, kind, rng.randbytes(rng.randint(6, 30)), size))
    server.run("SELECT 0", *(f"SET small:{i} {i}" for i in range(2500)))
    server.run(["SET", "pieces", rng.randbytes(4 * MIB + 1)], ["SET", "one piece", rng.randbytes(4 * MIB)])
    server.run(["HSET", "mixed", "a", "b", "large", rng.randbytes(MIB), "c", "d"], ["SET", b"k" * 65536, "long"])
    server.run("XGROUP CREATE never-used g $ MKSTREAM", f"XADD last {2**64 - 1}-{2**64 - 1} a b")
    server.run("XGROUP CREATE last g 0", "XREADGROUP GROUP g c STREAMS last >")


class Relay:
    """Stands before a server. `hook` sees each piece that a client sends, before the server does; if it returns
    CUT, that connection ends."""

    CUT = "cut"

    def __init__(self, server, hook=lambda _: None, edit_replies=bytes):
        self.port, self.hook, self.edit_replies = server.port, hook, edit_replies
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url_of(self.listener.getsockname()[1])
        self.has_ended = False
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.has_ended = True
        self.thread.join()
        self.listener.close()

    def serve(self):
        threads = []
        with ExitStack() as sockets:
            while not self.has_ended:
                if select.select([self.listener], [], [], 0.01)[0]:
                    client = sockets.enter_context(self.listener.accept()[0])
                    server = sockets.enter_context(socket.create_connection(("127.0.0.1", self.port)))
                    for way in (
                        (client, server, self.hook, bytes),
                        (server, client, lambda _: None, self.edit_replies),
                    ):
                        threads.append(threading.Thread(target=self.forward, args=way))
                        threads[-1].start()
            for thread in threads:
                thread.join()

    def forward(self, source, target, hook, edit):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(MIB)) and hook(data) is not self.CUT:
                target.sendall(edit(data))
        for each in (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


def at(word, action, *, occurrence=1):
    """A hook that acts once, when `word` passes for that time."""
    seen = []

    def hook(data):
        if word in data:
            seen.append(word)
            return action() if len(seen) == occurrence else None
        return None

    return hook


class Running:
    def __init__(self, process):
        self.process = process
        self.errors = ""

    def wait_for(self, text):
        while text not in self.errors:
            line = self.process.stderr.readline().decode()
            assert line, f"it ended without saying {text}:\n{self.errors}"
            self.errors += line

    def end(self, status, signal_number=signal.SIGINT):
        if signal_number:
            self.process.send_signal(signal_number)
        output, errors = self.process.communicate(timeout=PATIENCE_SECONDS)
        self.errors += errors.decode()
        assert not SANITIZER_REPORT.search(self.errors), self.errors
        assert self.process.returncode == status, f"{output}\n{self.errors}"
        return output.decode()


@contextmanager
def running(source, target, *flags):
    command = [BATON, "copy", *(getattr(side, "url", side) for side in (source, target)), *flags]
    with subprocess.Popen(command, bufsize=0, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            yield Running(process)
        finally:
            process.kill()


@contextmanager
def following(source, target, *flags):
    with running(source, target, "--follow", "--enable-events", *flags) as follower:
        follower.wait_for("following changes")
        yield follower


def test_every_database_type_deadline_and_group_arrives_and_the_source_stays_as_it_was(sides):
    source, target = sides
    fill(source)
    expected = contents(source)
    report = json.loads(copy(source, target, "--verify", "--json").stdout)
    assert contents(target) == expected == contents(source)
    assert (report["keys"], report["compared"]) == (len(expected), len(expected))
    assert (report["not_copied"], report["differences"]) == (0, 0)


def test_the_source_is_only_read(start_redis, ours):
    source = start_redis()
    fill(source)
    source.run("ACL SETUSER reader on >pw ~* &* +@read +@connection +@transaction +info +time")
    copy(f"redis://reader:pw@127.0.0.1:{source.port}", ours, "--verify")
    assert contents(ours) == contents(source)


def test_pending_entries_keep_their_times_and_counts_even_if_their_entries_are_gone(sides):
    source, target = sides
    source.run(*(f"XADD s {i}-0 f v" for i in range(1, 2101)), "XGROUP CREATE s g 0")
    source.run("XREADGROUP GROUP g ann STREAMS s >", "XCLAIM s g bob 0 1-0 7-0 IDLE 86400000 RETRYCOUNT 5")
    source.run("XTRIM s MINID 3", "XDEL s 7-0 2100-0")
    copy(source, target)
    assert contents(target) == contents(source)
    pending = target("XPENDING", "s", "g", "IDLE", 86_000_000, "-", "+", 9)
    assert [(entry, consumer, count) for entry, consumer, _, count in pending] == [
        (b"1-0", b"bob", 5),
        (b"7-0", b"bob", 5),
    ]
    assert all(idle < 87_000_000 for _, _, idle, _ in pending)


def test_a_server_without_the_newer_commands_is_copied_too(start_redis, ours):
    source = start_redis("--rename-command", "PEXPIRETIME", "", "--rename-command", "MEMORY", "")
    fill(ours)
    copy(ours, source)
    expected = contents(ours)
    ours.run("FLUSHALL")
    copy(source, ours, "--verify")
    for name, (read, value, deadline) in contents(ours).items():
        assert expected.pop(name) == (read, value, pytest.approx(deadline, abs=60_000))
    assert not expected


@pytest.mark.skipif(SANITIZED, reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize("kind", ["string", "element", "list", "hash", "stream", "members"])
def test_memory_does_not_grow_with_a_key(kind, redis, ours):
    redis.run(
        *{
            "string": lambda: [["SETRANGE", "k", 48 * MIB, "x"]],
            "element": lambda: [["RPUSH", "k", "a", bytes(48 * MIB), "z"]],
            "list": lambda: [["RPUSH", "k", *range(2000)], *[["RPUSH", "k", bytes(MIB)]] * 48],
            "hash": lambda: [["HSET", "k", i, bytes(MIB)] for i in range(48)],
            "stream": lambda: [["XADD", "k", "*", "f", bytes(MIB)]] * 48,
            "members": lambda: [["ZADD", "k", i, b"%04d" % i * 4096] for i in range(3000)],
        }[kind]()
    )
    result = run("prlimit", f"--data={12 * MIB}", BATON, "copy", redis.url, ours.url, "--verify")
    assert "compared 1 key: no differences" in result.stdout


@pytest.mark.parametrize(
    "change", ["LPOP k 700", "DEL k", "SET k now-a-string", "RENAME other k", f"PEXPIREAT k {FAR_MS}", "PEXPIREAT k 1"]
)
def test_a_key_that_changes_while_it_is_read_arrives_as_it_has_become(change, redis, ours):
    redis.run(["RPUSH", "k", *(f"{i:0100}" for i in range(3000))])

    def make_change():
        redis.run("HSET other a b", change, "DEL other")

    with Relay(redis, at(b"LRANGE", make_change, occurrence=4)) as source:
        copy(source, ours)
    assert contents(ours) == contents(redis)


def test_a_deadline_that_passes_on_the_way_leaves_no_key(redis, ours):
    redis.run("RPUSH k a b c", "PEXPIRE k 300")
    with Relay(ours, at(b"RPUSH", lambda: wait_until(lambda: redis("EXISTS", "k") == 0))) as target:
        copy(redis, target)
    assert ours("EXISTS", "k") == 0


def test_a_key_that_never_holds_still_is_named(redis, ours):
    redis.run(["RPUSH", "busy", *(f"{i:0100}" for i in range(3000))])
    with Relay(redis, lambda data: b"LRANGE" in data and redis("LSET", "busy", 0, "x")) as source:
        assert 'key "busy": it changed each time that it was read' in copy(source, ours, status=3).stderr


def test_keys_that_the_target_cannot_take_are_named_and_the_rest_arrive(start_redis, ours):
    source = start_redis("--databases", 20)
    source.run(["SET", b"n" * 70_000, "v"], ["SADD", b"wide\xff", "a", b"m" * 70_000], "SET fine v")
    source.run(["RPUSH", "list", "a", bytes(64 * MIB + 1), "z"], ["SETRANGE", "string", 64 * MIB, "x"])
    source.run("SELECT 17", "SET beyond v")
    result = copy(source, ours, "--json", status=3)
    named = {(each["database"], str(each["key"])[:22]) for each in json.loads(result.stdout)["not_copied_keys"]}
    assert named == {(0, "n" * 22), (0, "{'base64': 'd2lkZf8='}"), (0, "list"), (0, "string"), (17, "None")}
    assert 'not copied: database 0, key "wide\\xff": TO answered: ERR' in result.stderr.replace("xFF", "xff")
    assert "not copied: database 17: TO has no such database" in result.stderr
    assert list(contents(ours)) == [(0, b"fine")]


def test_a_type_that_only_a_module_knows_is_named(redis, ours):
    redis.run("SADD document a", "SET fine v")
    with Relay(redis, edit_replies=lambda data: data.replace(b"+set\r\n", b"+ReJSON-RL\r\n")) as source:
        errors = copy(source, ours, status=3).stderr
    assert 'key "document": ordinary commands can\'t read its type, ReJSON-RL' in errors
    assert list(contents(ours)) == [(0, b"fine")]


@pytest.mark.parametrize("nonsense", [b"$-7\r\n", b"*x\r\n", b"?\r\n", b"$1\r\nlong\r\n", b"*1\r\n:1\r\n"])
def test_a_reply_that_makes_no_sense_fails_the_copy(nonsense, redis, ours):
    redis.run("RPUSH k element")
    with Relay(redis, edit_replies=lambda data: data.replace(b"$7\r\nelement\r\n", nonsense)) as source:
        assert "can't understand FROM" in copy(source, ours, status=3).stderr
    assert ours("DBSIZE") == 0


def test_deadlines_of_fields_are_copied_or_else_named(redis, start_redis, ours):
    redis.run(["HSET", "h", *(word for i in range(2000) for word in (i, "v" * 70))], "HSET plain a b")
    if is_error(redis("HPEXPIREAT", "h", FAR_MS, "FIELDS", 2, 5, 1999)):
        pytest.skip("this server has no deadlines of fields")
    other = start_redis()
    copy(redis, other, "--verify")
    assert other("HPEXPIRETIME", "h", "FIELDS", 3, 5, 6, 1999) == [FAR_MS, -1, FAR_MS]
    report = json.loads(copy(redis, ours, "--json", status=3).stdout)
    assert [each["key"] for each in report["not_copied_keys"]] == ["h"]
    assert contents(ours) == contents(redis)


@pytest.mark.parametrize(("policy", "message"), [("noeviction", "is out of memory"), ("allkeys-lru", "is evicting")])
def test_a_target_without_room_fails_the_copy(policy, message, start_redis, ours):
    ours.run(*(["SET", i, bytes(10_000)] for i in range(1000)))
    result = copy(ours, start_redis("--maxmemory", "4mb", "--maxmemory-policy", policy), status=3)
    assert message in result.stderr
    assert "incomplete" in result.stderr


def test_a_full_node_keeps_no_half_of_a_key(redis, start_baton):
    redis.run(*[["RPUSH", "k", *[bytes(1000)] * 1000]] * 40)
    target = start_baton(DataMemory="16M")
    assert "is out of memory" in copy(redis, target, status=3).stderr
    assert target("DBSIZE") == 0


def test_a_source_that_is_lost_fails_the_copy_and_leaves_no_half_of_a_key(redis, ours):
    redis.run(["SETRANGE", "k", 10 * MIB, "x"])
    with Relay(redis, at(b"GETRANGE", lambda: Relay.CUT, occurrence=2)) as source:
        assert "lost the connection to FROM" in copy(source, ours, status=3).stderr
    assert ours("DBSIZE") == 0


def test_a_source_that_is_lost_in_the_middle_of_a_value_leaves_none_of_it(redis, ours):
    redis.run(["RPUSH", "k", "first", bytes(40 * MIB)])
    with Relay(ours, at(bytes(1000), lambda: redis("CLIENT", "KILL", "TYPE", "normal"))) as target:
        assert "lost the connection to FROM" in copy(redis, target, status=3).stderr
    assert ours("DBSIZE") == 0


def test_a_target_that_is_lost_or_silent_or_absent_fails_the_copy(redis, ours):
    redis.run("RPUSH k a")
    with Relay(ours, at(b"RPUSH", lambda: Relay.CUT)) as target:
        assert "lost the connection to TO" in copy(redis, target, status=3).stderr
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = url_of(silent.getsockname()[1])
        assert "no answer within 0.05 s" in copy(address, ours, "--timeout", 0.05, status=3).stderr
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "can't reach TO" in copy(redis, url_of(unheard.getsockname()[1]), status=3).stderr


def test_a_target_with_keys_is_changed_only_when_told_how(redis, ours):
    redis.run("RPUSH both new", "SET theirs v")
    ours.run("RPUSH both old", "SELECT 9", "SET own v")
    before = contents(ours)
    assert "is not empty" in copy(redis, ours, status=2).stderr
    assert "Use --flush" in copy(redis, ours, "--replace", "--follow", "--enable-events", status=2).stderr
    assert "comparing only" in copy(redis, ours, "--verify", status=1).stderr
    assert contents(ours) == before
    copy(redis, ours, "--replace", "--verify")
    assert contents(ours) == {**before, **contents(redis)}
    copy(redis, ours, "--flush")
    assert contents(ours) == contents(redis)


def test_one_database_goes_to_the_one_that_is_named(redis, ours):
    redis.run("SET zero v", "SELECT 2", "SET two v")
    ours.run("SET own v")
    assert "leaves out 1 key in others" in copy(f"{redis.url}/2", f"{ours.url}/5", "--flush", "--verify").stderr
    copy(f"{redis.url}/2", ours)
    copy(f"{ours.url}/0", f"{ours.url}/7")
    assert sorted(contents(ours)) == [(0, b"own"), (2, b"two"), (5, b"two"), (7, b"own")]
    assert "has no database 16" in copy(f"{redis.url}/2", f"{ours.url}/16", status=2).stderr


def test_one_server_under_two_addresses_is_refused(redis, ours):
    for server in (redis, ours):
        server.run("SET k v")
        with Relay(server) as alias:
            assert "are the same server" in copy(server, alias, "--flush", status=2).stderr
        assert server("GET", "k") == b"v"


def test_a_replica_is_a_source_but_no_target_and_its_primary_is_not_flushed(start_redis, ours):
    primary = start_redis("--repl-diskless-sync-delay", 0)
    primary.run("SET k v")
    replica = start_redis("--replicaof", "127.0.0.1", primary.port)
    wait_until(lambda: b"master_link_status:up" in replica("INFO", "replication"))
    assert "is a replica of TO" in copy(replica, primary, "--flush", status=2).stderr
    assert "is a replica;" in copy(ours, replica, "--flush", status=2).stderr
    copy(replica, ours)
    assert ours("GET", "k") == primary("GET", "k") == b"v"


def test_a_node_of_a_cluster_is_copied_only_knowingly(start_redis, ours):
    node = start_redis("--cluster-enabled", "yes", "--cluster-port", free_port())
    assert "--from-one-node" in copy(node, ours, status=2).stderr
    assert "would not take all keys" in copy(ours, node, status=2).stderr
    node.run("CLUSTER ADDSLOTSRANGE 0 16383")
    wait_until(lambda: node("SET", "k", "v") == OK)
    node.run("XADD a 1-1 f v", "XADD b 1-1 f v")
    copy(node, ours, "--from-one-node", "--verify")
    assert sorted(ours("KEYS", "*")) == [b"a", b"b", b"k"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dump.rdb TO", "start a redis-server on it"),
        ("redis://:secret TO", "FROM names no host"),
        ("redis://user:secret TO", "FROM's port must be a number"),
        ("redis://:secret%@127.0.0.1:0 TO", "as %25"),
        ("FROM redis://:secret@[::1", "TO names no host"),
        ("FROM/x TO", "only a database's number"),
        ("FROM?password=secret TO", "only a database's number"),
        ("FROM TO/1", "so FROM must too"),
        ("FROM TO redis://:secret@127.0.0.1", "more arguments"),
        ("FROM TO --flush --replace", "either --flush or --replace"),
        ("FROM TO --enable-events", "only for --follow"),
        ("FROM TO --verify-only --flush", "changes nothing"),
        ("FROM TO --tls-ca ca.pem", "rediss://"),
        ("FROM TO --to-password-file absent", "TO's password file"),
    ],
)
def test_a_wrong_call_is_explained_without_its_password(arguments, message, peer_port):
    words = re.sub("FROM|TO", url_of(peer_port), arguments).split()
    errors = baton("copy", *words, status=2).stderr
    assert message in errors
    assert "secret" not in errors


def test_users_and_passwords_come_from_addresses_or_files_and_are_never_shown(redis, start_node, password_file):
    redis.run("SET k v", ["ACL", "SETUSER", "ann@x", "on", ">s3cr/t :%@", "~*", "&*", "+@all"])
    node = start_node(PasswordFile=password_file)
    source = f"redis://ann%40x:s3cr%2Ft%20%3a%25@@127.0.0.1:{redis.port}"
    assert "--to-password-file" in copy(source, url_of(node.port), status=2).stderr
    errors = copy(source, f"redis://:s3cr-wrong@127.0.0.1:{node.port}", status=2).stderr
    assert "refuses that user or password" in errors
    assert "s3cr" not in errors
    copy(source, f"redis://:open%20sesame@127.0.0.1:{node.port}")

    with following(source, url_of(node.port), "--flush", "--to-password-file", password_file) as follower:
        assert b"s3cr" not in Path(f"/proc/{follower.process.pid}/cmdline").read_bytes()
        follower.end(0)
    assert node.redis(password="open sesame").get("k") == b"v"


def test_an_ipv6_address_goes_in_brackets(start_redis, ours):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6 here")
    source = start_redis("--bind", "127.0.0.1", "::1")
    source.run("SET k v")
    copy(f"redis://[::1]:{source.port}", ours)
    assert ours("GET", "k") == b"v"


def test_tls_checks_the_authority_and_the_name_and_shows_a_certificate(start_redis, ours, tmp_path):
    certificate, key, port = tmp_path / "certificate.pem", tmp_path / "key.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    run("openssl", *request.split(), "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate]
    redis = start_redis("--tls-port", port, *files)
    wait_until(lambda: accepts_connections(port))
    redis.run(["SET", "large", random.Random(SEED).randbytes(5 * MIB)])
    secure, trust = f"rediss://localhost:{port}", ["--tls-ca", certificate]
    identity = ["--tls-cert", certificate, "--tls-key", key]

    assert "self-signed" in copy(secure, ours, *identity, status=3).stderr
    assert "mismatch" in copy(f"rediss://127.0.0.1:{port}", ours, *trust, *identity, status=3).stderr
    assert "FROM (localhost" in copy(secure, ours, *trust, status=3).stderr
    with following(secure, ours, *trust, *identity) as follower:
        redis.run("SET later v")
        wait_until(lambda: ours("EXISTS", "later"))
        follower.end(0)
    expected = contents(redis)
    copy(ours, secure, "--flush", *trust, *identity)
    assert contents(redis) == contents(ours) == expected


def test_a_node_with_tls_is_followed_by_a_user_who_has_the_rights_that_the_manual_names(start_node, redis, tmp_path):
    rights = re.findall(r"`([~+].*?)`", re.search(r"a user with few rights.*", MANUAL.read_text())[0])
    users = "user default on nopass ~* +@all\nuser reader on >secret " + " ".join(rights).replace("\\", "")
    (tmp_path / "users.acl").write_text(users)
    pki = Pki(tmp_path)
    node = start_node("wide", UsersFile=tmp_path / "users.acl", **pki.node.settings)
    source = f"rediss://reader:secret@localhost:{node.port}"
    with Server(node.port) as ours:
        ours.run(["SET", "large", "v" * 5 * MIB], "XADD s 1-1 f v", "XGROUP CREATE s g 0")
        with following(source, redis, "--tls-ca", pki.ca) as follower:
            ours.run("SET later v")
            follower.end(0)
        assert contents(redis) == contents(ours)


def test_verify_names_each_difference_and_changes_nothing(redis, ours):
    changes = {
        "string": ("SET string a", "SET string b"),
        "tail": (f"SETRANGE tail {5 * MIB} a", f"SETRANGE tail {5 * MIB} b"),
        "order": ("RPUSH order a b", "LMOVE order order LEFT RIGHT"),
        "borders": ("HSET borders ab c", "HDEL borders ab", "HSET borders a bc"),
        "member": ("SADD member a b", "SREM member b"),
        "score": ("ZADD score 0.3 a", "ZADD score 0.30000000000000004 a"),
        "type": ("SADD type a", "DEL type", "RPUSH type a"),
        "deadline": (f"SET deadline v PXAT {FAR_MS}", f"PEXPIREAT deadline {FAR_MS + 1}"),
        "lasting": ("SET lasting v EX 9999", "PERSIST lasting"),
        "missing": ("SET missing v", "DEL missing"),
        "extra": ("PING", "SET extra v"),
        "last-id": ("XADD last-id 1-1 f v", "XSETID last-id 2-2"),
        "consumer": ("XGROUP CREATE consumer g 0 MKSTREAM", "XGROUP CREATECONSUMER consumer g c"),
        "pending": ("XADD pending 1-1 f v", "XACK pending g 1-1"),
    }
    redis.run(*(first for first, *_ in changes.values()), "SET same v", "ZADD zero -0 a")
    redis.run("XGROUP CREATE pending g 0", "XREADGROUP GROUP g c STREAMS pending >")
    copy(redis, ours, "--verify")
    ours.run(*(command for _, *rest in changes.values() for command in rest))
    before = contents(ours)
    report = json.loads(copy(redis, ours, "--verify-only", "--json", status=1).stdout)
    assert sorted(each["key"] for each in report["different_keys"]) == sorted(changes)
    assert 'database 0, key "missing": TO lacks it\n' in copy(redis, ours, "--verify-only", status=1).stdout
    assert contents(ours) == before


def test_follow_copies_every_kind_of_change_and_puts_the_setting_back(sides):
    source, target = sides
    source.run("SET old v", "SET doomed v", "SET moved v EX 9999", "XADD s 1-1 f v", "XADD s 2-2 f v")
    source.run("XGROUP CREATE s g 0", "XGROUP CREATECONSUMER s g c", f"CONFIG SET {EVENTS} Km")
    setting = source.events()
    with following(source, target, "--json") as follower:
        source.run("RENAME old new", "DEL doomed", "MOVE moved 4", ["SET", b"\0__:\xff", "v"])
        wait_until(lambda: target("EXISTS", b"\0__:\xff"))
        fill(source)
        source.run("XREADGROUP GROUP g c STREAMS s >", "XACK s g 1-1")
        assert json.loads(follower.end(0))["caught_up"] is True
    assert contents(target) == contents(source)
    assert source.events() == setting


@pytest.mark.parametrize("is_from_baton", [False, True])
def test_follow_keeps_up_with_random_commands(is_from_baton, redis, start_baton):
    ours = start_baton("wide", Durability="commit")
    source, target = (ours, redis) if is_from_baton else (redis, ours)
    with following(source, target) as follower:
        for database, family in enumerate([RandomCommands, RandomLists, RandomSets, RandomSortedSets, RandomStreams]):
            generator = family(SEED, version_of(source))
            source.run(["SELECT", database + 2])
            for _ in range(20):
                source.pipeline(generator.own_command() for _ in range(20))
        follower.end(0)
    assert contents(target) == contents(source)


def test_a_deadline_that_is_set_in_the_past_deletes_the_copy_too(redis, ours):
    redis.run("SET k v")
    with following(redis, ours) as follower:
        redis.run("PEXPIREAT k 1")
        follower.end(0)
    assert ours("DBSIZE") == 0


def test_a_change_during_the_first_copy_is_not_lost(redis, ours):
    redis.run(["RPUSH", "k", *(f"{i:0100}" for i in range(3000))])
    hook = at(b"LRANGE", lambda: redis.run("LPOP k 9", "SET new v"), occurrence=3)
    with Relay(redis, hook) as source, following(source, ours) as follower:
        assert "\ncaught up" in follower.end(0)
    assert contents(ours) == contents(redis)


@pytest.mark.parametrize("command", ["FLUSHDB", "FLUSHALL", "SWAPDB 0 1"])
@pytest.mark.parametrize("is_from_baton", [False, True])
def test_follow_notices_what_has_no_event(command, is_from_baton, redis, ours):
    source, target = (ours, redis) if is_from_baton else (redis, ours)
    source.run("SELECT 1", "SET one v", "SELECT 0", *(f"SET {i} v" for i in range(9)))
    with following(source, target) as follower:
        source.run(command, "SET after v")
        follower.end(0)
    assert contents(target) == contents(source)


@pytest.mark.parametrize("is_from_baton", [False, True])
def test_a_swap_of_equal_sizes_is_noticed(is_from_baton, redis, ours):
    source, target = (ours, redis) if is_from_baton else (redis, ours)
    source.run("SELECT 1", "SET k one", "SELECT 0", "SET k zero")
    with following(source, target, "--json") as follower:
        source.run("SWAPDB 0 1")
        assert json.loads(follower.end(0))["caught_up"]
    assert contents(target) == contents(source)


def test_a_subscriber_that_falls_behind_copies_everything_again(redis, ours):
    redis.run("SET doomed v", ["CONFIG", "SET", "client-output-buffer-limit", "pubsub 64kb 0 0"])
    with following(redis, ours) as follower:
        with frozen(follower.process):
            wait_until(lambda: redis.run(*[["SET", "k" * 9000, "v"]] * 200, "PUBSUB NUMPAT")[-1] == 0)
            redis.run("DEL doomed", "SET unheard v")
        follower.end(0)
    assert "copying everything again" in follower.errors
    assert contents(ours) == contents(redis)


def test_more_changed_keys_than_are_remembered_are_all_copied(redis, ours):
    def flood():
        redis.run(*(["SET", b"%06d" % i * 10_000, "v"] for i in range(700)))

    redis.run(["CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0"])
    with Relay(redis, at(b"commandstats", flood, occurrence=2)) as source, following(source, ours) as follower:
        follower.wait_for("faster than they could be copied")
        follower.end(0)
    assert contents(ours) == contents(redis)


def test_follow_has_not_caught_up_while_the_source_is_written(redis, ours):
    with Relay(redis, lambda data: b"commandstats" in data and redis("INCR", "busy")) as source:
        with following(source, ours) as follower:
            assert "not caught up" in follower.end(1, signal.SIGTERM)
        assert "still being written to" in follower.errors
    assert redis.events() == b""


def test_keys_that_expire_do_not_keep_follow_from_catching_up(redis, ours):
    redis.run(*(f"SET {i} v PX {100 + 10 * i}" for i in range(1000)))
    with following(redis, ours) as follower:
        assert "\ncaught up" in follower.end(0)


@pytest.mark.parametrize(("flags", "status"), [([], 3), (["--follow", "--enable-events"], 1)])
def test_an_interruption_ends_the_first_copy_and_leaves_no_half_of_a_key(flags, status, redis, ours):
    redis.run(["RPUSH", "k", *(f"{i:0100}" for i in range(3000))])
    started = []
    hook = at(b"LRANGE", lambda: wait_until(lambda: started)[0].process.send_signal(signal.SIGINT), occurrence=2)
    with Relay(redis, hook) as source, running(source, ours, *flags) as copier:
        started.append(copier)
        output = copier.end(status, None)
    assert "not caught up" in output if flags else "interrupted" in copier.errors
    assert (ours("DBSIZE"), redis.events()) == (0, b"")


def test_events_are_turned_on_only_when_asked_and_before_any_flush(redis, ours):
    ours.run("SET own v")
    for letters in ("", "Ex", "A"):
        redis.run(["CONFIG", "SET", EVENTS, letters])
        setting = redis.events()
        assert "--enable-events" in copy(redis, ours, "--follow", "--flush", status=2).stderr
        assert redis.events() == setting
    assert ours("GET", "own") == b"v"


def test_follow_fails_when_events_are_turned_off_and_leaves_that_setting(redis, ours):
    with following(redis, ours) as follower:
        redis.run(f"CONFIG SET {EVENTS} Ex")
        follower.end(3, None)
    assert "no longer tells of all changes" in follower.errors
    assert redis.events() == b"xE"


def test_the_setting_is_put_back_after_a_lost_connection(redis, ours):
    with following(redis, ours) as follower:
        redis.run("CLIENT KILL TYPE normal")
        follower.end(3, None)
    assert redis.events() == b""


@pytest.mark.parametrize("letters", ["EA", ""])
def test_a_source_that_hides_its_settings_is_followed_and_then_compared(letters, start_redis, ours):
    source = start_redis(f"--{EVENTS}", letters, "--rename-command", "CONFIG", "")
    source.run("SET k old")
    with running(source, ours, "--follow") as follower:
        follower.wait_for("following changes")
        source.run("SET k new")
        assert ("not caught up" in follower.end(0 if letters else 1)) == (ours("GET", "k") == b"old")


def test_a_terminal_gets_a_progress_bar(redis, ours):
    redis.run("SET k v")
    primary, secondary = pty.openpty()
    with open(primary, "rb", buffering=0) as screen, open(secondary, "wb") as terminal:
        command = [BATON, "copy", redis.url, ours.url]
        subprocess.run(command, stderr=terminal, env={**os.environ, "TERM": "vt100"}, check=True)
        assert re.search(rb"copy \[[#.]+\] +\d+% 0 of 1 keys", screen.read(4096))
    assert copy(redis, ours, "--flush").stderr == ""


def test_the_examples_of_the_help_run(redis, ours):
    redis.run("SET k v")
    examples = baton("copy", "--help").stdout.partition("Examples:\n")[2].splitlines()
    for example in examples:
        ports = {"6379": redis.port, "7186": ours.port}
        source, target, *flags = shlex.split(example)[2:]
        source, target = (url_of(ports[address.rpartition(":")[2]]) for address in (source, target))
        with running(source, target, *flags) as copier:
            if "--follow" in flags:
                copier.wait_for("following changes")
            assert "1 key" in copier.end(0, signal.SIGINT if "--follow" in flags else None)
    assert examples
