"""Change events come in commit order, can be resumed, and never skip in silence."""

import json
import random
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness import BATON, PATIENCE_SECONDS, batond, wait_until
from native import NativeClient, Status
from tables import Refused, Table, body_of, refusal

WATCH, WATCHES_MAX = 48, 32
REQUEST, REPLY, CHANGE = struct.Struct("<48sQIHH"), struct.Struct("<48sQII"), struct.Struct("<48sIIII")
COLUMNS = "id:int64:key n:int64 pad:text"


class Subscriber:
    """The requests of docs/reference/change-events.md by hand, so that a test decides when it reads."""

    def __init__(self, table, epoch=0):
        self.table, self.place, self.watch, self.changes = table, struct.pack("<Q40x", epoch), 0, []
        self.fetch()

    def request(self, wait_ms=0, flags=0):
        return REQUEST.pack(self.place, self.watch, self.table.id, wait_ms, flags)

    def fetch(self):
        body = body_of(self.table.client.call(WATCH, value=self.request(), table=self.table.id))
        self.place, self.watch, schema_length, is_caught_up = REPLY.unpack_from(body)
        at = REPLY.size + schema_length
        while at < len(body):
            _, kind, _, key_length, value_length = CHANGE.unpack_from(body, at)
            data = body[at + CHANGE.size : (at := at + CHANGE.size + key_length + value_length)]
            self.changes.append(self.table.unpack_row(data) if kind == 1 else struct.unpack("<q", data))
        return is_caught_up

    def catch_up(self):
        while not self.fetch():
            pass
        return self.changes


def durable(start_node, layout="single", **settings):
    node = start_node(layout, **{"Durability": "commit", **settings})
    return node, Table(node.native(), "t", COLUMNS).create()


def history(node, *flags):
    """The changes, and the flags that go on after them."""
    result = node.baton("watch", "t", "--catch-up", *flags)
    return [json.loads(line) for line in result.stdout.splitlines()], re.search("--resume .*", result.stderr)[0].split()


@contextmanager
def watching(node, *flags):
    command = ["timeout", PATIENCE_SECONDS, BATON, "watch", "t", "--port", node.port, *flags]
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "watching t from epoch" in process.stderr.readline()
            yield process
        finally:
            process.terminate()


def next_change(process):
    change = json.loads(process.stdout.readline())
    return change["change"], change["row"]


def megabyte(first_id):
    return [(first_id + i, 0, b"x" * 16000) for i in range(64)]


@pytest.mark.parametrize("durability", ["commit", "epoch"])
def test_a_watch_shows_what_follows_its_start_also_across_a_reshape(start_node, layout, durability):
    node, table = durable(start_node, layout, Durability=durability, TimeBetweenGlobalCheckpoints=20)
    table.write((1, 1, b"before"))
    with watching(node, "--limit", 2) as watch:
        table.write((2, 2, b"after"))
        assert next_change(watch) == ("put", {"id": 2, "n": 2, "pad": "after"})
        node.baton("reshape", "two-stage")
        table.delete(1)
        assert next_change(watch) == ("delete", {"id": 1})
        assert watch.wait() == 0


def test_concurrent_transactions_come_whole_and_rebuild_the_table(start_node):
    node, table = durable(start_node, "wide", Durability="epoch", TimeBetweenGlobalCheckpoints=20)
    table.fill((i, 0, b"") for i in range(16))

    def transfer(seed):
        chance = random.Random(seed)
        with node.native() as client:
            for number in range(100):
                transaction = client.begin()
                for key, amount in zip(sorted(chance.sample(range(16), 3)), (seed + 1, 1, -seed - 2), strict=True):
                    balance = table.read(key, on=transaction, lock=4)[1]
                    table.write((key, balance + amount, f"{seed} {number}".encode()), on=transaction)
                assert transaction.commit() == Status.OK

    with ThreadPoolExecutor() as pool:
        list(pool.map(transfer, range(4)))
    rows = [change["row"] for change in history(node, "--from", 1)[0]]
    assert len(rows) == 16 + 4 * 100 * 3
    replica = {row["id"]: row for row in rows[:16]}
    for at in range(16, len(rows), 3):
        assert len({row["pad"] for row in rows[at : at + 3]}) == 1
        replica.update((row["id"], row) for row in rows[at : at + 3])
        assert sum(row["n"] for row in replica.values()) == 0
    assert sorted((row["id"], row["n"], row["pad"].encode()) for row in replica.values()) == sorted(table.scan())


def test_a_watch_resumes_within_a_large_epoch_after_a_crash(start_node, layout):
    node, table = durable(start_node, layout)
    node.baton("checkpoint")
    start = history(node)[1]
    transaction = table.client.begin()
    for row in megabyte(0) + megabyte(64) + megabyte(128):
        table.write(row, on=transaction)
    assert transaction.commit() == Status.OK
    first, middle = history(node, *start, "--limit", 70)
    node.kill()
    node.restart("four-stage")
    rest, _ = history(node, *middle)
    assert sorted(change["row"]["id"] for change in first + rest) == list(range(192))
    assert history(node, "--from", first[0]["epoch"])[0] == first + rest


def test_from_finds_its_epoch_among_many_segments(start_node):
    node, table = durable(start_node)
    for i in range(5):
        table.fill(megabyte(64 * i))
    changes, _ = history(node, "--from", 1)
    epoch = changes[-70]["epoch"]
    assert history(node, "--from", epoch)[0] == [change for change in changes if change["epoch"] >= epoch]


def test_checkpoints_spare_a_subscriber_a_little_behind_and_tell_a_stalled_one(start_node):
    node, table = durable(start_node, RedoLogSize="8M")
    quiet = Subscriber(Table(table.client, "quiet", COLUMNS).create())
    stalled, slow = Subscriber(table), Subscriber(table)
    for i in range(12):
        table.fill(megabyte(64 * i))
        node.baton("checkpoint")
        assert len(slow.catch_up()) == 64 * (i + 1)
        assert quiet.catch_up() == []
    with pytest.raises(Refused, match="fell behind"):
        stalled.catch_up()
    assert "its oldest is" in node.baton("watch", "t", "--from", 1, status=3).stderr


def test_epochs_of_the_future_or_of_another_directory_are_refused(start_node, tmp_path):
    node, table = durable(start_node)
    node.baton("backup", tmp_path / "backup")
    table.write((1, 1, b""))
    [change], place = history(node, "--from", 1)
    assert "yet to come" in node.baton("watch", "t", "--from", change["epoch"] + 100, status=3).stderr
    batond("--data-dir", tmp_path / "restored", "--restore", tmp_path / "backup")
    node.restart(DataDir=tmp_path / "restored")
    table = Table(node.native(), "t", COLUMNS).open()
    start = history(node)[1]
    for i in range(10):
        table.write((i, 2, b""))
    assert "7110" in node.baton("watch", "t", "--from", change["epoch"], status=3).stderr
    assert "7110" in node.baton("watch", "t", *place, status=3).stderr
    assert len(history(node, *start)[0]) == 10


def test_a_watch_follows_its_table_through_changes_to_its_drop(start_node, layout):
    node, table = durable(start_node, layout)
    with watching(node) as watch:
        node.baton("table", "add-column", "t", "city:text:default=Oslo")
        node.baton("put", "--table", "t", 1, 1, "a", "Rome")
        assert next_change(watch) == ("put", {"id": 1, "n": 1, "pad": "a", "city": "Rome"})
        node.baton("table", "drop-column", "t", "pad")
        node.baton("table", "rename", "t", "u")
        Table(table.client, "t", COLUMNS).create().write((9, 9, b"of another table"))
        node.baton("put", "--table", "u", 2, 2, "Bern")
        Table(table.client, "u", COLUMNS).drop()
        assert next_change(watch) == ("put", {"id": 2, "n": 2, "city": "Bern"})
        assert (watch.stdout.read(), watch.wait()) == ("", 3)
        assert "dropped" in watch.stderr.read()


def test_old_rows_have_todays_columns(start_node):
    node, table = durable(start_node)
    table.write((1, 1, b"a"))
    node.baton("table", "add-column", "t", "city:text:default=Oslo")
    node.baton("table", "drop-column", "t", "n")
    assert [change["row"] for change in history(node, "--from", 1)[0]] == [{"id": 1, "pad": "a", "city": "Oslo"}]


def test_expiry_is_a_delete_and_index_entries_are_no_events(start_node):
    node = start_node(Durability="commit")
    node.baton("table", "create", "t", "id:int64:key", "at:timestamp", "--unique", "by_time=at", "--ttl", "at:1")
    with watching(node) as watch:
        node.baton("put", "--table", "t", 1, "2001-01-01T00:00:00Z")
        assert next_change(watch)[0] == "put"
        assert next_change(watch) == ("delete", {"id": 1})


def test_a_watch_needs_the_right_to_read_its_table_by_its_present_name(start_node, tmp_path):
    users, password = tmp_path / "users.acl", tmp_path / "password"
    users.write_text("user default on nopass ~* &* +@all\nuser ada on >secret ~table:t* +@all\n")
    password.write_text("secret")
    ada = ["--user", "ada", "--password-file", password]
    node, table = durable(start_node, UsersFile=users)
    Table(table.client, "t_other", COLUMNS).create()
    place = history(node, *ada)[1]
    table.write((1, 1, b""))
    node.baton("table", "rename", "t", "t2")
    assert len(history(node, *place, *ada)[0]) == 1
    node.baton("table", "rename", "t2", "hidden")
    refused = node.baton("watch", *place, *ada, status=None)
    assert (refused.stdout, str(Status.NO_PERMISSION.value) in refused.stderr) == ("", True)


def test_what_has_no_redo_is_refused(start_node):
    node = start_node()
    Table(node.native(), "t", COLUMNS).create()
    assert "Durability=none" in node.baton("watch", "t", status=2).stderr
    node.restart(Durability="commit")
    table = Table(node.native(), "t", COLUMNS, temporary=True).create()
    assert "temporary" in node.baton("watch", "t", status=2).stderr
    assert "kv has no change events" in node.baton("watch", "kv", status=2).stderr
    assert table.client.call(WATCH, value=bytes(REQUEST.size)).status == Status.REFUSED
    assert table.client.call(WATCH, value=b"short", table=table.id).status == Status.BAD_REQUEST


def test_watches_are_limited_and_waiting_ones_hold_up_no_stop(start_node):
    node, table = durable(start_node)
    subscribers = [Subscriber(table) for _ in range(WATCHES_MAX)]

    def is_refused_while_all_wait():
        for subscriber in subscribers:
            table.client.send(WATCH, value=subscriber.request(wait_ms=1000), table=table.id)
        return refusal(Subscriber, table) == Status.BUSY

    wait_until(is_refused_while_all_wait)
    assert table.client.call(NativeClient.STATS).status == Status.OK
    node.stop()


def test_rows_that_grow_by_their_defaults_come_in_small_replies(start_node):
    node, table = durable(start_node, ClientBufferMemory="16M")
    table.fill([(i, i, b"") for i in range(2000)])
    table.add_column("note:text", b"x" * 16000)
    assert len(history(node, "--from", 1)[0]) == 2000
