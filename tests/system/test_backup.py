"""baton backup, and batond --restore."""

import json
import signal
import struct
import subprocess

import pytest

from harness import BATON, batond, run, wait_until
from ledger import FICKLE_DISK_NODE, Ledger
from native import Status

PIECE = struct.Struct("<16sII")


@pytest.fixture(scope="module")
def filled_node(start_module_node):
    node = start_module_node(Durability="commit")
    with node.native() as client:
        client.pipeline((client.WRITE, b"%d" % number, bytes(1000)) for number in range(1000))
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
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("nightly", "older")]


def test_an_interrupted_backup_leaves_nothing(start_node, tmp_path):
    node = start_node(Durability="commit", program=FICKLE_DISK_NODE)
    node.baton("put", "key", "value")
    (node.directory / "hold-reads").touch()
    with subprocess.Popen([BATON, "backup", tmp_path / "nightly", "--port", str(node.port)]) as tool:
        wait_until((node.directory / "held").exists)
        tool.send_signal(signal.SIGTERM)
        (node.directory / "hold-reads").unlink()
    assert tool.returncode == 3
    assert not any(tmp_path.iterdir())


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
