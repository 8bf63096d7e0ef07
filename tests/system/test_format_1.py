"""Files that baton 1.0.0 wrote, which every later version must open. Never make the fixture anew.

`data` was left by SIGKILL, with a checkpoint and redo that hold every kind of record and row; `backup` was taken
just before.
"""

import itertools
import select
import shutil
import signal
import struct
from contextlib import suppress

import pytest

from figures import metrics
from groups import BRISK, Group, fail_over, switch_to
from harness import BATOND, PATIENCE_SECONDS, READY_LINE, batond, files_in, run, unpack_fixture, wait_until
from ledger import FICKLE_DISK_NODE
from resp_client import OK, RespClient, encode
from tables import Table, list_tables

FAR = 4_000_000_000_000
STRINGS = {b"plain": b"value", b"": b"", b"\0\xff": bytes(range(256)), b"grown": b"head, tail", b"timed": b"1"}
STRINGS |= {b"retimed": b"2", b"overwritten": b"new", b"long": b"0123456789" * 20_000}
HASHES = {
    b"small": {b"kept": b"1", b"changed": b"new", b"long": b"x" * 200},
    b"small, later": {b"field": b"value"},
    b"large": {b"field%d" % n: b"%d" % n for n in range(1, 601)},
    b"large, later": {b"field%d" % n: b"" for n in range(300)},
}
DEADLINES = {b"timed": FAR, b"retimed": FAR + 1, b"large": FAR + 2}

EVENTS = "user:uint64:partition at:timestamp:key tag:text:key score:float64:null data:bytes:null"
EVENT_ROWS = [(n % 3, -n, b"tag%d" % n, n / 2 if n else None, bytes(n) if n % 2 else None) for n in range(20)]
TYPES = "a:int8:key b:int16 c:int32 d:int64 e:uint8 f:uint16 g:uint32 h:float32 i:binary:3 j:text:8:null"
TYPES_ROW = (-8, -16, -32, -64, 8, 16, 32, 0.5, b"abc", "ünï".encode())


@pytest.fixture
def files(tmp_path):
    return unpack_fixture("format-1", tmp_path)


def format_of(path):
    """An older batond refuses a manifest or a backup by this number."""
    return struct.unpack_from("<H", path.read_bytes(), 6)[0]


def disk_id_of(data_dir):
    return struct.unpack_from("<Q", (data_dir / "manifest").read_bytes(), 96 + 88)[0]


def assert_holds_the_fixture(node):
    with RespClient(node.port) as redis:
        assert sorted(redis("KEYS", "*")) == sorted([*STRINGS, *HASHES])
        assert {key: redis("GET", key) for key in STRINGS} == STRINGS
        for key, fields in HASHES.items():
            assert (redis("HLEN", key), redis("HMGET", key, *fields)) == (len(fields), [*fields.values()])
        assert all(redis("PEXPIRETIME", key) == DEADLINES.get(key, -1) for key in [*STRINGS, *HASHES])
    with node.native() as client:
        assert list_tables(client) == {"events": ["by_score"], "scratch": [], "types": ["by_text"]}
        events, types = Table(client, "events", EVENTS).open(), Table(client, "types", TYPES).open()
        assert events.scan("by_score") == [events.read(*row[:3]) for row in EVENT_ROWS] == EVENT_ROWS
        assert types.scan("by_text") == [TYPES_ROW]


def test_a_data_directory_of_format_1_opens_and_can_be_written_on(start_node, files):
    batond("--data-dir", files / "data", "--verify")
    node = start_node("wide", Durability="commit", DataDir=files / "data")
    assert_holds_the_fixture(node)
    node.baton("put", "plain", "value")
    node.baton("checkpoint")
    assert_holds_the_fixture(node.restart())


def test_a_backup_of_format_1_restores(start_node, files):
    batond("--data-dir", files / "restored", "--restore", files / "backup")
    assert_holds_the_fixture(start_node(Durability="commit", DataDir=files / "restored"))


def test_verify_leaves_format_1_as_it_is(files):
    before = files_in(files / "data")
    batond("--data-dir", files / "data", "--verify")
    assert files_in(files / "data") == before


def test_the_first_start_upgrades_only_the_manifest_and_says_so_once(start_node, files):
    data_dir = files / "data"
    checkpoint = next(data_dir.glob("checkpoint-*"))
    node = start_node(Durability="commit", DataDir=data_dir)
    disk_id = disk_id_of(data_dir)
    assert (format_of(data_dir / "manifest"), format_of(checkpoint)) == (2, 1)
    assert node.restart().log().count("from file format 1 to 2") == 1
    node.baton("checkpoint")
    assert format_of(next(data_dir.glob("checkpoint-*"))) == 2
    assert disk_id_of(data_dir) == disk_id != 0


def test_an_upgrade_with_no_room_fails_and_changes_nothing(start_node, files):
    before = files_in(files / "data")
    result = run("prlimit", "--fsize=4096", BATOND, "--data-dir", files / "data", "--port", 0, status=3)
    assert "can't upgrade" in result.stderr
    assert "free some space" in result.stderr
    assert files_in(files / "data") == before
    assert_holds_the_fixture(start_node(Durability="commit", DataDir=files / "data"))


def change_old_rows(node):
    with RespClient(node.port) as redis:
        assert redis("APPEND", "grown", "!") == 11
        assert redis("HSET", "large", "new", "1", "newer", "2") == 2
        assert redis("HDEL", "small", "kept") == 1
        assert redis("DEL", "plain") == 1


def assert_holds_the_changes_and_the_fixture(node):
    with RespClient(node.port) as redis:
        assert redis("SET", "grown", STRINGS[b"grown"], "GET") == b"head, tail!"
        assert redis("HDEL", "large", "new", "newer") == 2
        assert redis("HSET", "small", "kept", "1") == 1
        assert redis("SET", "plain", "value", "NX") == OK
    assert_holds_the_fixture(node)


def test_redo_of_both_formats_survives_a_crash_before_any_checkpoint(start_node, files):
    node = start_node("wide", program=FICKLE_DISK_NODE, Durability="commit", DataDir=files / "data")
    change_old_rows(node)
    node.kill()
    assert [format_of(path) for path in node.data_dir.glob("checkpoint-*")] == [1]
    before = files_in(node.data_dir)
    batond("--data-dir", node.data_dir, "--verify")
    assert files_in(node.data_dir) == before
    assert_holds_the_changes_and_the_fixture(node.restart("single"))


def test_a_backup_of_both_formats_is_all_format_2_and_restores_with_a_new_disk_id(start_node, files):
    node = start_node(Durability="commit", DataDir=files / "data")
    change_old_rows(node)
    node.baton("backup", files / "mixed")
    assert format_of(files / "mixed") == 2
    assert b"\xbaBATON\1\0" not in (files / "mixed").read_bytes()
    for name in "restored", "again":
        batond("--data-dir", files / name, "--restore", files / "mixed")
    assert len({0, *(disk_id_of(files / name) for name in ["data", "restored", "again"])}) == 4
    assert_holds_the_changes_and_the_fixture(start_node(Durability="commit", DataDir=files / "restored"))


def write_until_death(node, count):
    """Returns how many writes were acknowledged."""
    acknowledged = 0
    assert select.select([node.process.stdout], [], [], PATIENCE_SECONDS)[0]
    if ready := READY_LINE.fullmatch(node.process.stdout.readline()):
        # RespClient asserts that a reply comes.
        with suppress(ConnectionError, AssertionError), RespClient(int(ready[2])) as redis:
            while acknowledged < count:
                acknowledged = redis("INCR", "writes")
    return acknowledged


def test_a_crash_at_any_disk_call_of_the_upgrade_and_the_first_writes_loses_nothing(start_node, files):
    original, formats = files_in(files / "data"), set()
    for call in itertools.count(1):
        data_dir = shutil.copytree(files / "data", files / "copy")
        settings = {"Durability": "commit", "DataDir": data_dir, "RedoLogSize": "1M"}
        node = start_node(program=FICKLE_DISK_NODE, env={"FICKLE_DIE_AT": str(call)}, wait=False, **settings)
        acknowledged = write_until_death(node, 3)
        if acknowledged == 3:
            node.process.kill()
        assert node.wait() == -signal.SIGKILL

        formats.add(format_of(data_dir / "manifest"))
        if format_of(data_dir / "manifest") == 1:
            assert files_in(data_dir).items() >= original.items()
        node = start_node(**settings)
        with RespClient(node.port) as redis:
            assert redis("INCRBY", "writes", 0) in (acknowledged, acknowledged + 1)
            assert redis("DEL", "writes") == 1
        assert_holds_the_fixture(node)
        node.stop()
        shutil.rmtree(data_dir)
        if acknowledged == 3:
            break
    assert formats == {1, 2}


@pytest.mark.parametrize("sharded", ["false", "true"])
@pytest.mark.parametrize("source", ["data", "backup"])
def test_files_of_format_1_found_a_group(start_group, files, source, sharded):
    if source == "backup":
        batond("--data-dir", files / "restored", "--restore", files / "backup")
    group = start_group(FailoverTimeout=BRISK, Sharded=sharded)
    founder = group.add("wide", DataDir=files / ("data" if source == "data" else "restored"))
    (joiner,) = group.fill("single")
    founder.baton("put", "plain", "value")
    assert_holds_the_fixture(fail_over(group, founder))
    joiner.baton("put", "plain", "value")
    founder.start()
    group.await_sync()
    assert_holds_the_fixture(fail_over(group, joiner))


def test_files_of_format_1_can_be_cut_back(own_etcd, start_node, files):
    group = Group(own_etcd, start_node, FailoverTimeout=BRISK)
    founder = group.add(DataDir=files / "data")
    (joiner,) = group.fill("single")
    own_etcd.stop()  # so that the founder can't leave the joiner out
    with RespClient(founder.port) as client:
        before = metrics(founder.port)["baton_redo_used_bytes"]
        joiner.kill()
        client.send(encode("SET", "never", bytes(100_000)))
        wait_until(lambda: metrics(founder.port)["baton_redo_used_bytes"] >= before + 100_000, "the write")
        founder.kill()
    own_etcd.start()
    joiner.start()
    group.primary()
    founder.start()
    group.await_sync()
    assert "drops them" in founder.log()
    assert_holds_the_fixture(switch_to(founder))
