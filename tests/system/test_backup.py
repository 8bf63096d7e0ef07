"""baton backup, and batond --restore."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BATON, BATOND, DEFAULT_SIGNALS, FAULTY_NODE, WITHOUT_CALL, batond, frozen, run, wait_until
from ledger import FICKLE_DISK_NODE, Ledger
from native import Status
from resp_client import OK, PONG, RespClient, is_error

PIECE = struct.Struct("<16sII")


@pytest.fixture(scope="module")
def filled_node(start_module_node):
    node = start_module_node(Durability="commit")
    with node.native() as client:
        client.pipeline((client.WRITE, b"%d" % number, bytes(3000)) for number in range(1000))
    return node


@pytest.fixture(scope="module")
def backup(filled_node):
    path = filled_node.directory / "good.backup"
    filled_node.baton("backup", path)
    return path


def restore(path, data_dir, **options):
    return batond("--data-dir", data_dir, "--restore", path, **options)


@pytest.mark.parametrize("mode", ["commit", "epoch"])
def test_a_backup_under_load_holds_one_moment_no_older_than_its_start(start_node, tmp_path, mode):
    node = start_node("wide", Durability=mode, RedoLogSize="2M")
    ledger, starts = Ledger(node), []
    with ledger.writing(node):
        for number in range(2):
            ledger.await_steps(200)
            starts.append(ledger.acknowledged())
            report = json.loads(node.baton("backup", tmp_path / f"{number}.backup", "--json").stdout)
            assert report["bytes"] == (tmp_path / f"{number}.backup").stat().st_size
    for number, start in enumerate(starts):
        restore(f"{number}.backup", tmp_path / f"data{number}", cwd=tmp_path)
        assert "is sound" in batond("--data-dir", tmp_path / f"data{number}", "--verify").stdout
        ledger.check(start_node(Durability="commit", DataDir=tmp_path / f"data{number}"), start)


def test_a_slow_backup_is_not_disturbed_when_checkpoints_release_its_files(start_node, tmp_path):
    node = start_node(Durability="commit", RedoLogSize="4M")
    keys = [b"%d" % number for number in range(1000)]
    with node.native() as client:
        client.pipeline((client.WRITE, key, b"old" * 300) for key in keys)
        place, is_last, pieces = b"", False, []
        while not is_last:
            reply = client.call(client.BACKUP, place)
            assert reply.status == Status.OK, reply
            place, _, is_last = PIECE.unpack_from(reply.body)
            pieces.append(reply.body[PIECE.size :])
            client.pipeline([*((client.WRITE, key, b"new" * 300) for key in keys), (client.CHECKPOINT,)])
        assert len(pieces) > 3
        assert client.call(client.BACKUP, place).status == Status.REFUSED
    (tmp_path / "backup").write_bytes(b"".join(pieces))
    restore(tmp_path / "backup", tmp_path / "data")
    with start_node(Durability="commit", DataDir=tmp_path / "data").native() as client:
        assert {reply.body for reply in client.pipeline((client.READ, key) for key in keys)} == {b"old" * 300}


def test_a_backup_is_private_and_can_go_to_standard_output(filled_node, backup):
    assert backup.stat().st_mode & 0o077 == 0
    assert len(filled_node.baton("backup", "-", text=False).stdout) == backup.stat().st_size


def test_a_backup_that_fails_leaves_the_older_one_and_nothing_else(filled_node, node, tmp_path):
    path = tmp_path / "nightly"
    path.write_text("older")
    assert "Durability=none" in node.baton("backup", path, status=2).stderr
    assert "can't write" in filled_node.baton("backup", tmp_path / "absent/nightly", status=3).stderr
    cramped = run("prlimit", "--fsize=100000", BATON, "backup", path, "--port", filled_node.port, status=3)
    assert "File too large" in cramped.stderr
    unsynced = run(WITHOUT_CALL, "fsync", BATON, "backup", path, "--port", filled_node.port, status=3)
    assert "can't write" in unsynced.stderr
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("nightly", "older")]


INTERRUPTIONS = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU]


def test_an_interrupted_backup_ends_at_once_and_leaves_nothing(start_node, tmp_path):
    node = start_node(Durability="commit", program=FICKLE_DISK_NODE)
    node.baton("put", "key", "value")
    for number in [*INTERRUPTIONS, signal.SIGQUIT]:
        node.restart()
        command = [*DEFAULT_SIGNALS, BATON, "backup", tmp_path / "nightly", "--port", str(node.port)]
        with node.steered_by("hold-reads"), subprocess.Popen([*command, "--timeout", "50"]) as tool:
            wait_until(lambda: any(tmp_path.iterdir()), "the draft")
            tool.send_signal(number)
            tool.send_signal(number)
            assert tool.wait(30) == 3
        assert not any(tmp_path.iterdir())


def interrupt_a_restore(backup, data_dir, number):
    """Returns its status and its message."""
    command = [*DEFAULT_SIGNALS, BATOND, "--data-dir", data_dir, "--restore", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as restorer:
        restorer.stdin.write(backup.read_bytes()[:-4096])
        restorer.stdin.flush()
        wait_until(lambda: any(data_dir.glob("checkpoint-*")), "the first file")
        restorer.send_signal(number)
        message = restorer.stderr.read().decode()
    return restorer.returncode, message


@pytest.mark.parametrize("number", INTERRUPTIONS, ids=lambda number: number.name)
def test_an_interrupted_restore_leaves_the_directory_empty(backup, tmp_path, number):
    status, message = interrupt_a_restore(backup, tmp_path, number)
    assert f"interrupted by {number.name}" in message
    assert (status, [*tmp_path.iterdir()]) == (3, [])


def test_no_start_takes_what_a_killed_restore_left_for_the_data(backup, tmp_path):
    interrupt_a_restore(backup, tmp_path, signal.SIGKILL)
    assert "manifest" in batond("--data-dir", tmp_path, "--port", 0, status=3).stderr


@pytest.mark.parametrize(("sink", "source"), [("-", "-"), ("/dev/stdout", "/dev/stdin")])
def test_a_backup_and_a_restore_go_through_a_pipe(start_node, tmp_path, sink, source):
    node = start_node(Durability="commit")
    rows = {b"%d" % number: b"%d" % number * 100_000 for number in range(40)}
    with node.native() as client:
        client.pipeline((client.WRITE, *row) for row in rows.items())
    piped = node.baton("backup", sink, text=False).stdout
    assert b"cut short" in restore(source, tmp_path, input=piped[:-5000], text=False, status=3).stderr
    restore(source, tmp_path, input=piped, text=False)
    with start_node(Durability="commit", DataDir=tmp_path).native() as client:
        assert {key: client.get(key) for key in rows} == rows


@pytest.mark.parametrize("has_target", [False, True])
def test_a_backup_to_a_symbolic_link_goes_where_that_leads(filled_node, backup, tmp_path, has_target):
    (tmp_path / "store").mkdir()
    (tmp_path / "latest").symlink_to("store/middle")
    (tmp_path / "store/middle").symlink_to("monday")
    if has_target:
        (tmp_path / "store/monday").write_text("older")
    filled_node.baton("backup", tmp_path / "latest")
    assert (tmp_path / "latest").readlink() == Path("store/middle")
    assert (tmp_path / "store/monday").stat().st_size == backup.stat().st_size
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in filled_node.baton("backup", tmp_path / "loop", status=3).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make files for another user")
@pytest.mark.parametrize("below", ["", "new/data"])
def test_what_root_makes_in_a_services_folder_belongs_to_the_service(start_node, backup, tmp_path, below):
    def owners():
        return {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.rglob("*")}

    os.chown(tmp_path, 12345, 23456)
    restore(backup, tmp_path / below)
    assert owners() == {(12345, 23456)}
    start_node(Durability="commit", DataDir=tmp_path / below).baton("checkpoint")
    assert owners() == {(12345, 23456)}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"REDIS0011\xfa\x09redis-ver", "an RDB file"),
        (b"VALKEY080\xfa", "an RDB file"),
        (b"*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n", "--pipe"),
        (gzip.compress(b"backup"), "gzip -dc"),
        (lzma.compress(b"backup"), "xz -dc"),
        (bz2.compress(b"backup"), "bzip2 -dc"),
        (bytes(257) + b"ustar", "a tar archive"),
        (b"id,name\n", "`baton backup` makes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_restore_says_what_a_foreign_file_is_and_the_way_in(tmp_path, content, advice):
    (tmp_path / "file").write_bytes(content)
    message = restore(tmp_path / "file", tmp_path / "data", status=3).stderr
    assert advice in message
    assert "damaged at" not in message


def test_a_restore_says_what_to_do_with_a_data_directory(filled_node, tmp_path):
    assert "start batond on it" in restore(filled_node.data_dir, tmp_path, status=3).stderr
    assert "one file of a DataDir" in restore(filled_node.data_dir / "manifest", tmp_path, status=3).stderr


def test_the_way_in_that_a_restore_gives_for_an_rdb_file_works(peer_port, node):
    with RespClient(peer_port) as peer, RespClient(node.port) as redis:
        peer.pipeline([["SET", "text", "v", "EXAT", 4 * 10**9], ["HSET", "hash", "f", "v"], ["SAVE"]])
        folder = Path(peer("CONFIG", "GET", "dir")[1].decode())
        message = restore(folder / "dump.rdb", folder / "data", status=3).stderr
        assert peer(*message.split("`")[1].split()) == OK
        [commands] = wait_until(lambda: [*folder.glob("appendonlydir/*.base.aof")], "the append-only file")
        redis.send(commands.read_bytes() + b"PING\r\n")
        while (reply := redis.receive()) != PONG:
            assert not is_error(reply)
        assert redis.pipeline([["EXPIRETIME", "text"], ["HGET", "hash", "f"]]) == [4 * 10**9, b"v"]


def test_a_backup_holds_what_durability_epoch_has_not_written_yet(start_node, tmp_path):
    node = start_node(Durability="epoch", TimeBetweenGlobalCheckpoints=32000)
    node.baton("put", "key", "value")
    node.baton("backup", tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "data")
    assert start_node(Durability="commit", DataDir=tmp_path / "data").baton("get", "key").stdout == "value\n"


def holds_removed_files(node):
    return "(deleted)" in run("ls", "-l", f"/proc/{node.pid}/fd", status=None).stdout


def test_a_backup_keeps_its_files_until_it_is_left_unread_for_a_minute(start_node):
    node = start_node(Durability="commit", program=FAULTY_NODE, TimeBetweenWatchDogCheck=3_600_000)
    node.baton("checkpoint")
    with node.native() as client, RespClient(node.port) as redis:
        client.pipeline((client.WRITE, b"%d" % number, bytes(3000)) for number in range(500))
        place = client.call(client.BACKUP).body[:16]
        for seconds in 35, 35, 61:
            redis("ECHO", "fault:skip:" + "+" * seconds)
            assert client.call(client.CHECKPOINT).status == Status.OK
            assert holds_removed_files(node) == (seconds < 60)
            reply = client.call(client.BACKUP, place)
            assert reply.status == (Status.OK if seconds < 60 else Status.REFUSED)
            place = reply.body[:16]


def test_a_checkpoint_makes_a_backup_smaller(start_node):
    node = start_node(Durability="commit")
    with node.native() as client:
        client.pipeline([(client.WRITE, b"key", bytes(10_000))] * 50)
    before = len(node.baton("backup", "-", text=False).stdout)
    node.baton("checkpoint")
    assert len(node.baton("backup", "-", text=False).stdout) < before / 10


def test_a_backup_finds_bytes_that_were_overwritten(start_node, tmp_path):
    node = start_node(Durability="commit")
    node.baton("put", "key", "value")
    node.baton("checkpoint")
    [checkpoint] = node.data_dir.glob("checkpoint-*")
    with checkpoint.open("r+b") as file:
        file.seek(checkpoint.read_bytes().index(b"value"))
        file.write(b"other")
    assert f"{checkpoint}: damaged at offset" in node.baton("backup", tmp_path / "backup", status=None).stderr
    assert not any(tmp_path.iterdir())


def test_a_snapshot_of_a_running_nodes_directory_holds_every_acknowledged_write(start_node, tmp_path):
    node = start_node("wide", Durability="commit", RedoLogSize="2M")
    ledger = Ledger(node)
    with ledger.writing(node):
        ledger.await_steps(200)
        acknowledged = ledger.acknowledged()
        with frozen(node.process):
            shutil.copytree(node.data_dir, tmp_path / "snapshot")
    ledger.check(start_node(Durability="commit", DataDir=tmp_path / "snapshot"), acknowledged)


def test_a_restore_never_overwrites_data(start_node, backup):
    node = start_node(Durability="commit")
    node.baton("put", "key", "value")
    assert "locked" in restore(backup, node.data_dir, status=3).stderr
    node.stop()
    assert "never overwrites" in restore(backup, node.data_dir, status=3).stderr
    assert node.restart().stats()["rows"] == 1


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda data: data[:500_000] + b"\xff" + data[500_001:], "the checksum is wrong"),
        (lambda data: data[:-4096], "cut short"),
        (lambda data: data + b"\0", "bytes follow its end"),
        (lambda data: b"", "not one of baton's files"),
        (lambda data: data[:6] + b"\3" + data[7:], "newer than this batond's"),
    ],
)
def test_a_damaged_backup_is_refused_and_leaves_the_directory_empty(backup, tmp_path, spoil, complaint):
    (tmp_path / "spoilt").write_bytes(spoil(backup.read_bytes()))
    message = restore(tmp_path / "spoilt", tmp_path / "data", status=3).stderr
    assert f"{tmp_path}/spoilt" in message
    assert complaint in message
    assert not any((tmp_path / "data").iterdir())
