"""Who waits for a sync, and who does not. The syncs of programs/faulty_node.c wait while "slow-disk" exists."""

import select
from contextlib import ExitStack

import pytest

from capped import MIB
from harness import FAULTY_NODE, PROMPT_SECONDS, wait_until
from native import NativeClient, Status
from resp_client import NULL, OK, PONG, RespClient, encode, is_error
from tables import Table

pytestmark = pytest.mark.parametrize("layout", ["single", "wide", "query"])

VALUE = bytes(100_000)
FLOODS = {
    "single": encode("SET", "flood", VALUE),
    "wide": encode("MSET", *(word for key in range(4) for word in (key, VALUE))),
    "query": encode("MULTI") + encode("HSET", "flood", "field", VALUE) + encode("EXEC"),
}


def test_only_writers_wait_when_redo_outruns_the_disk(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="epoch", TimeBetweenGlobalCheckpoints=20)
    request, sent = FLOODS[layout], 0
    with RespClient(node.port) as writer, RespClient(node.port) as reader, node.native() as native:
        assert reader("MSET", "a", 1, "b", 2) == OK
        reader.socket.settimeout(PROMPT_SECONDS)
        native.socket.settimeout(PROMPT_SECONDS)

        def assert_others_are_served():
            assert reader.pipeline([["PING"], ["GET", "a"], ["MGET", "a", "b"]]) == [PONG, b"1", [b"1", b"2"]]
            assert native.get(b"b") == b"2"

        with node.steered_by("slow-disk"):
            while select.select([], [writer.socket], [], 0.3)[1]:
                sent += writer.socket.send(request[sent % len(request) :])
                assert sent < 96 * MIB, "the writer never had to wait"
            assert_others_are_served()
            with RespClient(node.port) as newcomer:
                newcomer.socket.settimeout(PROMPT_SECONDS)
                assert newcomer("DBSIZE") >= 2
        writer.send(request[sent % len(request) :] + encode("PING"))
        assert not any(map(is_error, iter(writer.receive, PONG)))


QUIET_READS = [
    (["GET", "string{}"], b"v"),
    (["GET", "absent{}"], NULL),
    (["HGET", "hash{}", "field"], b"v"),
    (["TTL", "string{}"], -1),
    (["MGET", "string{}", "absent{}"], [b"v", NULL]),
]


def test_a_read_of_a_key_that_nobody_has_written_lately_waits_for_no_sync(start_node, layout):
    # A key may share the note of its last write with another key, so most of the tries must do, not all.
    node, tries, enough = start_node(layout, program=FAULTY_NODE, Durability="commit", PartitionsPerNode=2), 8, 4
    with ExitStack() as stack:
        writer = stack.enter_context(RespClient(node.port))
        for i in range(tries):
            assert writer.pipeline([["SET", f"string{i}", "v"], ["HSET", f"hash{i}", "field", "v"]]) == [OK, 1]
        stack.enter_context(node.steered_by("slow-disk"))
        writer.send(b"".join(encode("SET", f"busy{i}", "v") for i in range(16)))
        wait_until(lambda: node.stats()["rows"] == 2 * tries + 16, "the writes to run")

        def enough_answered(clients):
            def answered():
                ready = select.select([client.socket for client in clients], [], [], 0)[0]
                return len(ready) >= enough and [client for client in clients if client.socket in ready]

            return wait_until(answered, "the replies", PROMPT_SECONDS)

        # One connection each, or the first reply that is held would hide those behind it.
        for command, reply in QUIET_READS:
            readers = [stack.enter_context(RespClient(node.port)) for _ in range(tries)]
            for i, reader in enumerate(readers):
                reader.send(encode(*(word.format(i) for word in command)))
            assert all(reader.receive() == reply for reader in enough_answered(readers)), command
        natives = [stack.enter_context(node.native()) for _ in range(tries)]
        for i, native in enumerate(natives):
            native.send(NativeClient.READ, b"string%d" % i)
        assert {native.receive()[1:] for native in enough_answered(natives)} == {(Status.OK, b"v")}
        assert not writer.is_answered(0)


# Each change of the keys a, b, hash and quiet, and reads whose replies would reveal it.
REVEALING_READS = {
    "SET a new": ["GET a", "STRLEN a", "MGET quiet a"],
    "SET c new": ["EXISTS quiet c", "DBSIZE", "KEYS c", "SCAN 0 MATCH c COUNT 1000"],
    "DEL a": ["GET a", "TYPE a", "DBSIZE", "KEYS a"],
    "MSET a new b new": ["GET a", "GET b"],
    "RENAME a c": ["GET a", "GET c"],
    "EXPIREAT a 4000000000": ["EXPIRETIME a"],
    "HDEL hash 1": ["HGET hash 1", "HLEN hash"],
    "FLUSHDB": ["GET quiet"],
    "FLUSHALL": ["GET quiet", "HLEN hash", "DBSIZE"],
}


def test_a_read_that_would_reveal_a_change_waits_for_its_sync(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    for change, texts in REVEALING_READS.items():
        reads = [text.split() for text in texts]
        with ExitStack() as stack:
            writer, *readers = (stack.enter_context(RespClient(node.port)) for _ in range(1 + len(reads)))
            writer.pipeline([["FLUSHALL"], ["MSET", "a", 1, "b", 2, "quiet", 3], ["HSET", "hash", 1, 1, 2, 2]])
            old_replies = writer.pipeline(reads)
            with node.steered_by("slow-disk"):
                writer.send(encode(*change.split()))
                for reader, read, old_reply in zip(readers, reads, old_replies, strict=True):
                    reader.repeat_until_held(read, old_reply)
                assert not writer.is_answered(0)
            assert not is_error(writer.receive())
            for reader, read, old_reply in zip(readers, reads, old_replies, strict=True):
                assert reader.receive() in (old_reply, new_reply := writer(*read))
                assert new_reply != old_reply, (change, read)


def test_a_new_index_serves_no_scan_before_its_definition_is_on_disk(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    with node.native() as owner, node.native() as reader:
        table = Table(owner, "t", "id:int32:key").create().fill([(1,), (2,)])

        def held_scan():
            [scan] = reader.send_all([table.scan_request("by_id")])
            if not reader.is_answered(scan, 0.3):
                return scan
            assert reader.wait(scan).status == Status.NO_SUCH_INDEX
            return None

        with node.steered_by("slow-disk"):
            [creation] = owner.send_all([table.index_request("by_id", "id")])
            scan = wait_until(held_scan, "a scan to wait for the disk")
        assert owner.wait(creation).status == Status.OK
        assert reader.wait(scan).status in (Status.OK, Status.NO_SUCH_INDEX)
        assert table.scan("by_id") == [(1,), (2,)]


def test_a_table_scan_that_would_reveal_a_row_waits_for_its_sync(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    with node.native() as writer, node.native() as in_any_order, node.native() as in_order:
        table = Table(writer, "t", "id:int32:key").create(by_id=["id"])
        with node.steered_by("slow-disk"):
            writer.send_all([table.row_request((1,))])
            wait_until(lambda: node.stats()["rows"] == 1, "the write to run")
            readers = {in_any_order: table.scan_request(), in_order: table.scan_request("by_id")}
            scans = {reader: reader.send_all([request])[0] for reader, request in readers.items()}
            assert not any(reader.is_answered(scan, 0.2) for reader, scan in scans.items())
        assert {reader.wait(scan).status for reader, scan in scans.items()} == {Status.OK}
