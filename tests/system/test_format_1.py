"""Files that baton 1.0.0 wrote, which every later version must open. Never make the fixture anew.

`data` was left by SIGKILL, with a checkpoint and redo that hold every kind of record and row; `backup` was taken
just before.
"""

import tarfile
from pathlib import Path

import pytest

from harness import batond
from resp_client import RespClient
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
    with tarfile.open(Path(__file__).parent / "fixtures/format-1.tar.gz") as archive:
        for member in archive:
            (tmp_path / member.name).parent.mkdir(exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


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
