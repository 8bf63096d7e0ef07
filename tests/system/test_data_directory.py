"""DataDir: its lock and its mode, torn tails and damage, --verify, and the files of earlier versions."""

import fcntl
import os
import shutil
import struct
import time

import pytest

from harness import BATOND, BOUND_BY_MODES, PRIVATE_MOUNTS, batond, can_mount, files_in, run, wait_until
from ledger import FICKLE_DISK_NODE
from resp_client import RespClient

BLOCK = 4096
FRAME = struct.Struct("<6sHQII9Q")
END = 3
KEYS = [b"key%d" % number for number in range(6)]


def frames_of(path):
    """The offset and type of each frame up to the first gap."""
    data, offset, frames = path.read_bytes(), 0, []
    while data[offset : offset + 6] == b"\xbaBATON":
        _, _, _, kind, length, *_ = FRAME.unpack_from(data, offset)
        frames.append((offset, kind))
        offset += -(-(FRAME.size + length) // BLOCK) * BLOCK
    return frames


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.fixture(scope="module")
def original(start_module_node):
    """After a clean stop: three keys in a checkpoint, and three in an epoch each, the last of them two blocks long."""
    node = start_module_node(Durability="commit", RedoLogSize="4M")
    with node.native() as client:
        for key in KEYS:
            client.write(key, key * (1500 if key == KEYS[-1] else 1))
            if key == KEYS[2]:
                client.call(client.CHECKPOINT)
    node.stop()
    return node.data_dir


@pytest.fixture
def data_dir(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data")


def only(data_dir, pattern):
    return min(data_dir.glob(pattern))


def assert_refused(data_dir, *phrases):
    """By a start and by --verify alike, and with no change to the files."""
    before = files_in(data_dir)
    for action in ["--port", 0], ["--verify"]:
        result = batond("--data-dir", data_dir, *action, status=3)
        assert "ready" not in result.stdout
        assert all(str(phrase) in result.stderr for phrase in phrases), result.stderr
    assert files_in(data_dir) == before


def test_verify_passes_sound_files_and_changes_nothing(data_dir):
    before = files_in(data_dir)
    assert batond("--data-dir", data_dir, "--verify").stdout.count("\n") == 1
    assert files_in(data_dir) == before


def test_verify_fails_where_there_is_no_data(tmp_path):
    assert "none of baton's files" in batond("--data-dir", tmp_path, "--verify", status=3).stderr
    assert "absent" in batond("--data-dir", tmp_path / "absent", "--verify", status=3).stderr
    assert not any(tmp_path.iterdir())


def test_a_torn_tail_is_dropped_and_the_log_goes_on_from_there(start_node, data_dir):
    redo = only(data_dir, "redo-*")
    (last_epoch, _), (marker, kind) = frames_of(redo)[-2:]
    assert kind == END
    overwrite(redo, last_epoch + BLOCK, bytes(marker - last_epoch))
    assert "torn tail" in batond("--data-dir", data_dir, "--verify").stdout

    node = start_node(Durability="commit", DataDir=data_dir)
    assert "torn tail" in node.log()
    node.baton("put", "later", "value")
    node.kill()
    with RespClient(node.restart().port) as redis:
        assert sorted(redis("KEYS", "*")) == [*KEYS[:-1], b"later"]


@pytest.mark.parametrize("spoilt_bytes", [b"\xff", bytes(BLOCK)], ids=["a byte", "a block"])
@pytest.mark.parametrize(
    ("pattern", "frame"), [("manifest", 0), ("checkpoint-*", 1), ("checkpoint-*", -1), ("redo-*", 3), ("redo-*", -2)]
)
def test_damage_stops_the_start_and_names_the_file_and_offset(data_dir, pattern, frame, spoilt_bytes):
    path = only(data_dir, pattern)
    offset, _ = frames_of(path)[frame]
    overwrite(path, offset + (100 if len(spoilt_bytes) == 1 else 0), spoilt_bytes)
    assert_refused(data_dir, f"{path}: damaged at offset {offset}:")


def test_the_last_epoch_before_a_crash_gets_its_sync_marker_after_the_restart(start_node, data_dir):
    redo = only(data_dir, "redo-*")
    (last_epoch, _), (marker, _) = frames_of(redo)[-2:]
    overwrite(redo, marker, bytes(BLOCK))
    node = start_node(Durability="commit", DataDir=data_dir)
    wait_until(lambda: frames_of(redo)[-1] == (marker, END), "the sync marker")
    node.kill()
    overwrite(redo, last_epoch + 100, b"\xff")
    assert_refused(data_dir, f"damaged at offset {last_epoch}")


def test_the_last_epoch_of_an_idle_node_gets_its_sync_marker(start_node):
    node = start_node(Durability="commit")
    node.baton("put", "key", "value")
    redo = only(node.data_dir, "redo-*")
    wait_until(lambda: frames_of(redo)[-1][1] == END, "the sync marker")
    node.kill()
    overwrite(redo, 100, b"\xff")
    assert "damaged at offset 0" in batond("--data-dir", node.data_dir, "--verify", status=3).stderr


@pytest.mark.parametrize("pattern", ["manifest", "checkpoint-*", "redo-*"])
def test_a_file_that_is_cut_short_or_missing_stops_the_start(data_dir, pattern):
    path = only(data_dir, pattern)
    path.write_bytes(path.read_bytes()[: frames_of(path)[-1][0] - BLOCK])
    assert_refused(data_dir, path, "cut short")
    path.unlink()
    assert_refused(data_dir, path, "No such file")


def test_a_newer_format_is_refused(data_dir):
    overwrite(data_dir / "manifest", 6, struct.pack("<H", 3))
    assert_refused(data_dir, "format version at offset 6 is 3, which is newer")


def test_a_frame_does_not_pass_for_one_of_another_format(data_dir):
    overwrite(data_dir / "manifest", 6, struct.pack("<H", 1))
    assert_refused(data_dir, "the checksum is wrong")


def test_each_epoch_bears_the_time_at_which_it_was_closed(start_node):
    node = start_node(Durability="commit")
    before = time.time_ns() // 10**6
    node.baton("put", "key", "value")
    after = time.time_ns() // 10**6
    *_, term, unix_ms, cuts = FRAME.unpack_from(only(node.data_dir, "redo-*").read_bytes())
    assert (term, cuts) == (0, 0)
    assert before <= unix_ms <= after


def test_a_second_node_is_locked_out_until_the_first_is_gone(start_node):
    node = start_node(Durability="commit")
    for action in ["--port", 0], ["--verify"]:
        assert f"{node.data_dir} is locked" in batond("--data-dir", node.data_dir, *action, status=3).stderr
    node.kill()
    node.restart()


def test_data_dir_and_its_files_are_private_whatever_the_umask(start_node, tmp_path):
    (tmp_path / "open").mkdir(0o755)
    for data_dir in tmp_path / "made/with/parents", tmp_path / "open":
        node = start_node(Durability="commit", DataDir=data_dir, prefix=["sh", "-c", 'umask 0 && exec "$@"', "sh"])
        node.baton("checkpoint")
        assert {path.stat().st_mode & 0o077 for path in [data_dir, *data_dir.iterdir()]} == {0}


def test_a_directory_with_other_files_keeps_them_and_its_mode(start_node, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "redo-notes").write_text("mine")
    node = start_node(Durability="commit", DataDir=tmp_path)
    node.baton("checkpoint")
    assert "open to other users" in node.log()
    assert (tmp_path.stat().st_mode & 0o777, (tmp_path / "redo-notes").read_text()) == (0o755, "mine")


def test_durability_none_makes_no_files(node):
    node.baton("put", "key", "value")
    node.stop()
    assert not node.data_dir.exists()


def test_durability_none_says_that_it_passes_over_data_and_leaves_it_alone(start_node, node, data_dir):
    before = files_in(data_dir)
    passing = start_node(DataDir=data_dir)
    assert f"notice: DataDir {data_dir} holds data, but with Durability=none" in passing.log()
    assert (passing.stats()["rows"], files_in(data_dir)) == (0, before)
    assert "DataDir" not in node.log()


def test_a_first_start_beside_the_files_of_redis_says_that_it_does_not_load_them(start_node, tmp_path):
    (tmp_path / "dump.rdb").write_bytes(b"REDIS0011")
    assert f"{tmp_path}/dump.rdb is Redis's" in start_node(Durability="commit", DataDir=tmp_path).log()


def is_locked(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def test_a_node_locks_a_file_for_other_machines_and_the_directory_for_release_1(start_node):
    node = start_node(Durability="commit")
    lock_file = node.data_dir / "batond.lock"
    assert (is_locked(node.data_dir), is_locked(lock_file)) == (True, True)
    lock_file.unlink()
    wait_until(lambda: lock_file.exists() and is_locked(lock_file), "a new lock file")
    assert "error" not in node.log()


@pytest.mark.parametrize("name", ["batond.lock", "."])
def test_either_lock_keeps_a_node_out(data_dir, name):
    (data_dir / "batond.lock").touch()
    descriptor = os.open(data_dir / name, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert_refused(data_dir, "is locked")
    os.close(descriptor)


def test_where_only_files_can_be_locked_a_node_runs_and_keeps_a_second_out(start_node):
    node = start_node(Durability="commit", program=FICKLE_DISK_NODE, env={"FICKLE_LOCKS": "files"})
    second = run(FICKLE_DISK_NODE, "--data-dir", node.data_dir, "--port", 0, env=node.env, status=3)
    assert "is locked" in second.stderr


def test_where_nothing_can_be_locked_a_node_does_not_start(data_dir):
    result = run("env", "FICKLE_LOCKS=none", FICKLE_DISK_NODE, "--data-dir", data_dir, "--port", 0, status=3)
    assert f"can't lock DataDir {data_dir} with its file batond.lock: No locks available" in result.stderr


def test_a_read_only_file_system_stops_the_start_with_the_cause_and_can_be_verified(data_dir):
    if not can_mount(data_dir):
        pytest.skip("this user can't mount in a namespace")
    command = [*PRIVATE_MOUNTS, "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', data_dir, BATOND]
    assert "Read-only file system" in run(*command, "--data-dir", data_dir, "--port", 0, status=3).stderr
    assert "is sound" in run(*command, "--data-dir", data_dir, "--verify").stdout


@pytest.mark.parametrize(("pattern", "mode"), [("", 0o500), ("", 0o000), ("manifest", 0o000), ("redo-*", 0o400)])
def test_a_mode_that_forbids_its_work_stops_the_start_with_the_cause(data_dir, pattern, mode):
    before, path = files_in(data_dir), only(data_dir, pattern) if pattern else data_dir
    path.chmod(mode)
    result = run(*BOUND_BY_MODES, BATOND, "--data-dir", data_dir, "--port", 0, status=3, cwd=data_dir.parent)
    path.chmod(0o700)
    assert result.stderr.endswith(": Permission denied\n")
    assert str(path) in result.stderr
    assert (result.stdout, files_in(data_dir)) == ("", before)


def test_a_directory_that_turns_read_only_stops_the_node_with_the_cause_and_no_trace(start_node):
    node = start_node(Durability="commit", prefix=BOUND_BY_MODES)
    node.baton("put", "key", "value")
    node.data_dir.chmod(0o500)
    node.baton("checkpoint", status=3)
    assert node.wait() == 3
    node.data_dir.chmod(0o700)
    assert "Permission denied" in node.log()
    assert "trace" not in node.log()
    assert node.restart().baton("get", "key").stdout == "value\n"


def test_a_disk_with_sectors_of_16_kib_works(start_node, data_dir, tmp_path):
    sectors = {"FICKLE_SECTOR_BYTES": "16384"}
    node = start_node(Durability="commit", DataDir=data_dir, program=FICKLE_DISK_NODE, env=sectors)
    node.baton("checkpoint")
    node.baton("put", "later", "value")
    node.baton("backup", tmp_path / "backup")
    node.kill()
    with RespClient(node.restart().port) as redis:
        assert sorted(redis("KEYS", "*")) == [*KEYS, b"later"]
