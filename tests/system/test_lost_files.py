"""DataDir or its files are removed, moved or replaced under a running node."""

import shutil

import pytest

from figures import http_status
from harness import PRIVATE_MOUNTS, batond, can_mount, frozen, run, wait_until
from ledger import FICKLE_DISK_NODE
from native import Status
from resp_client import OK, RespClient, is_error
from tables import Table

ROWS = {b"key%d" % number: b"%d" % number * 200 for number in range(300)}
TABLE_ROWS = [(number,) for number in range(20)]
ANEW = "has been written anew"


@pytest.fixture
def start_filled(start_node):
    """Half of the rows are in a checkpoint, and half in redo."""

    def start(layout="single", **settings):
        node = start_node(layout, **{"Durability": "commit", "RedoLogSize": "1M", **settings})
        with node.native() as client:
            Table(client, "numbers", "id:uint32:key").create().fill(TABLE_ROWS)
            writes = [(client.WRITE, *row) for row in ROWS.items()]
            client.pipeline(writes[:150])
            client.call(client.CHECKPOINT)
            client.pipeline(writes[150:])
        return node

    return start


def assert_holds(node, **others):
    rows = ROWS | {key.encode(): value for key, value in others.items()}
    with RespClient(node.port) as redis:
        assert redis("MGET", *rows) == [*rows.values()]
    assert node.stats()["rows"] == len(rows) + len(TABLE_ROWS)


def put(node, key, value):
    with node.native() as client:
        return client.write(key, value)


def await_log(node, phrase, count=1):
    wait_until(lambda: node.log().count(phrase) >= count, f"'{phrase}' in the log")


def remove_all(pattern):
    return lambda data_dir: [path.unlink() for path in data_dir.glob(pattern)]


def replace_redo_with_copies(data_dir):
    for path in [*data_dir.glob("redo-*")]:
        shutil.copy(path, data_dir.parent / "copy").replace(path)


def remove_directory(data_dir):
    """In one step for the node, which would otherwise make new files in a half-removed directory."""
    shutil.rmtree(data_dir.rename(data_dir.with_name("doomed")))


def replace_with_an_empty_directory(data_dir):
    data_dir.rename(data_dir.with_name("doomed"))
    data_dir.mkdir()
    shutil.rmtree(data_dir.with_name("doomed"))


LOSSES = {
    "the directory": remove_directory,
    "the directory, for an empty one": replace_with_an_empty_directory,
    "all files": remove_all("*"),
    "the manifest": remove_all("manifest"),
    "the checkpoint": remove_all("checkpoint-*"),
    "redo": remove_all("redo-*"),
    "redo, for copies": replace_redo_with_copies,
    "the checkpoint's bytes": lambda data_dir: next(data_dir.glob("checkpoint-*")).write_bytes(b""),
}


def lose(node, loss):
    with frozen(node.process):
        loss(node.data_dir)


@pytest.mark.parametrize("loss", LOSSES)
def test_an_idle_node_notices_a_loss_and_writes_its_files_anew(start_filled, loss):
    node = start_filled()
    lose(node, LOSSES[loss])
    await_log(node, ANEW)
    assert f"error: {node.data_dir}/" in node.log()
    assert put(node, b"later", b"kept") == Status.OK
    assert "is locked" in batond("--data-dir", node.data_dir, "--verify", status=3).stderr
    node.kill()
    assert_holds(node.restart(), later=b"kept")


@pytest.mark.parametrize(("layout", "mode"), [("single", "commit"), ("wide", "epoch"), ("query", "commit")])
def test_losses_under_load_lose_no_acknowledged_write(start_filled, layout, mode):
    node, acknowledged, number = start_filled(layout, Durability=mode), {}, 0
    with node.native() as client:
        for count, loss in enumerate([remove_directory, remove_all("redo-*"), remove_all("*")], start=1):
            lose(node, loss)
            while node.log().count(ANEW) < count:
                rows = {f"busy{(number := number + 1) % 100}": b"%d" % number * 1000 for _ in range(20)}
                replies = client.pipeline((client.WRITE, key.encode(), value) for key, value in rows.items())
                assert {reply.status for reply in replies} <= {Status.OK, Status.FILES_LOST}
                acknowledged |= {key: rows[key] for key, reply in zip(rows, replies, strict=True) if not reply.status}
    assert_holds(node.restart(), **acknowledged)


@pytest.mark.parametrize("layout", ["single", "query"])
def test_a_stop_right_after_a_loss_writes_the_files_first(start_filled, layout):
    node = start_filled(layout, Durability="epoch")
    assert put(node, b"last", b"kept") == Status.OK
    remove_directory(node.data_dir)
    assert_holds(node.restart(), last=b"kept")


def assert_refuses_writes_and_serves_reads(node):
    with RespClient(node.port) as redis:
        for write in ["SET", "new", "row"], ["DEL", "key1"], ["MSET", "a", 1, "b", 2], ["RENAME", "key1", "a"]:
            assert is_error(refusal := redis(*write))
            assert b"moved or removed" in refusal.value
        assert is_error(redis("FLUSHALL"))
    assert put(node, b"new", b"row") == Status.FILES_LOST
    assert_holds(node)
    figures = node.stats()["durability"]
    assert (http_status(node, "/ready"), figures["files_lost"], figures["disk_full"]) == (503, True, False)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_moved_directory_refuses_writes_until_it_is_back(start_filled, is_replaced):
    node = start_filled("wide")
    elsewhere = node.data_dir.rename(node.directory / "elsewhere")
    if is_replaced:
        node.data_dir.mkdir()
    await_log(node, f"which are in {elsewhere.resolve()}")
    assert_refuses_writes_and_serves_reads(node)
    elsewhere.rename(node.data_dir)
    await_log(node, "is back")
    with RespClient(node.port) as redis:
        assert (redis("SET", "later", "kept"), http_status(node, "/ready")) == (OK, 200)
    node.kill()
    assert_holds(node.restart(), later=b"kept")


def test_a_mount_over_the_directory_refuses_writes_until_it_is_gone(start_filled, tmp_path):
    if not can_mount(tmp_path):
        pytest.skip("this user can't mount in a namespace")
    node = start_filled(prefix=PRIVATE_MOUNTS)
    beside_the_node = ["nsenter", "--target", node.pid, "--user", "--mount", "--preserve-credentials"]
    run(*beside_the_node, "mount", "-t", "tmpfs", "none", node.data_dir)
    await_log(node, "no longer leads to the node's files")
    assert_refuses_writes_and_serves_reads(node)
    run(*beside_the_node, "umount", "--lazy", node.data_dir)
    await_log(node, "is back")
    assert put(node, b"later", b"kept") == Status.OK
    assert_holds(node.restart(), later=b"kept")


def test_a_stop_with_the_directory_moved_fails_and_leaves_the_data_there(start_filled):
    node = start_filled()
    elsewhere = node.data_dir.rename(node.directory / "elsewhere")
    node.process.terminate()
    assert node.wait() == 3
    assert "put them back before the next start" in node.log()
    assert_holds(node.restart(DataDir=elsewhere))


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != "batond.lock"}


@pytest.mark.parametrize("clear", [remove_directory, remove_all("*")], ids=["a directory", "files"])
def test_other_data_in_the_place_of_the_nodes_is_never_overwritten(start_filled, start_node, clear):
    node, other = start_filled(), start_node(Durability="commit")
    other.stop()
    lose(node, lambda data_dir: (clear(data_dir), shutil.copytree(other.data_dir, data_dir, dirs_exist_ok=True)))
    await_log(node, "move that away")
    assert_refuses_writes_and_serves_reads(node)
    assert "write its files anew" in node.baton("backup", node.directory / "backup", status=None).stderr
    assert contents(node.data_dir) == contents(other.data_dir)
    lose(node, clear)
    await_log(node, ANEW)
    node.kill()
    assert_holds(node.restart())


def test_a_stop_that_cannot_write_the_files_anew_says_that_the_data_is_lost(start_filled):
    node = start_filled()
    lose(node, lambda data_dir: (remove_directory(data_dir), data_dir.touch()))
    node.process.terminate()
    assert node.wait() == 3
    assert "Not a directory" in node.log()
    assert "the node's data is lost" in node.log()


def test_no_start_takes_half_written_files_for_the_data(start_filled):
    node = start_filled(program=FICKLE_DISK_NODE)
    node.baton("checkpoint")
    node.restart()  # with no redo, so that the next sync is a checkpoint's
    with node.steered_by("hold-syncs"):
        remove_directory(node.data_dir)
        wait_until((node.directory / "held").exists)
        node.kill()
    assert "manifest" in batond("--data-dir", node.data_dir, "--port", 0, status=3).stderr


@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_loss_of_an_unfinished_checkpoint_does_not_cost_the_last_one(start_filled, is_replaced):
    node = start_filled(program=FICKLE_DISK_NODE)
    node.baton("checkpoint")
    [last] = node.restart().data_dir.glob("checkpoint-*")
    with node.native() as client:
        with node.steered_by("hold-syncs"):
            client.send(client.CHECKPOINT)
            wait_until((node.directory / "held").exists)
            [unfinished] = set(node.data_dir.glob("checkpoint-*")) - {last}
            unfinished.unlink()
            if is_replaced:
                unfinished.touch()
        assert client.receive().status == Status.FILES_LOST
    await_log(node, ANEW)
    node.kill()
    assert_holds(node.restart())
