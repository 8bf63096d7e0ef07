"""A small RedoLogSize, a full DataMemory, a full disk, and no descriptors."""

import itertools
import os
import resource
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capped import MIB
from harness import FAULTY_NODE, PRIVATE_MOUNTS, SANITIZED, can_mount, wait_until
from ledger import FICKLE_DISK_NODE
from native import Status
from resp_client import NULL, OK, RespClient, encode, is_error
from tables import Table, list_tables


@pytest.fixture
def small_disk(tmp_path):
    """12 MiB of tmpfs. It is mounted only for a process of its own, and reached through that one's root."""
    if not can_mount(tmp_path):
        pytest.skip("this user can't mount a tmpfs in a namespace")
    script = 'mount -t tmpfs -o size=12m none "$0" && echo && exec cat'
    command = [*PRIVATE_MOUNTS, "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield Path(f"/proc/{holder.pid}/root{tmp_path}")


def value_of(key):
    return key.ljust(2000, b".")


def fill_until(client, refusal):
    """Returns the keys that were taken."""
    taken = []
    for start in range(0, 50_000, 50):
        keys = [b"key%d" % number for number in range(start, start + 50)]
        statuses = [reply.status for reply in client.pipeline((client.WRITE, key, value_of(key)) for key in keys)]
        assert set(statuses) <= {Status.OK, refusal}
        taken += [key for key, status in zip(keys, statuses, strict=True) if status == Status.OK]
        if Status.OK not in statuses:
            return taken
    raise AssertionError("nothing was refused")


def assert_holds_exactly(node, keys):
    with node.native() as client:
        assert [reply.body for reply in client.pipeline((client.READ, key) for key in keys)] == [*map(value_of, keys)]
        assert client.stats()["rows"] == len(keys)


def redo_bytes(node):
    return sum(path.stat().st_size for path in node.data_dir.glob("redo-*"))


@pytest.mark.parametrize(("layout", "mode", "share"), [("single", "commit", "auto"), ("wide", "epoch", 1)])
def test_inserts_at_full_speed_with_a_small_redo_log_never_fail(start_node, layout, mode, share):
    node = start_node(layout, Durability=mode, RedoLogSize="1M", BackgroundCpuShare=share)
    keys = [b"%d" % number for number in range(2000 if SANITIZED else 3000)]
    with node.native() as client:
        replies = client.pipeline((client.INSERT, key, value_of(key)) for key in keys)
    assert {reply.status for reply in replies} == {Status.OK}
    wait_until(lambda: node.stats()["durability"]["checkpoints"], "a checkpoint that nobody asked for")
    node.baton("checkpoint")
    assert redo_bytes(node) <= MIB
    node.kill()
    assert_holds_exactly(node.restart(), keys)


def test_a_change_past_a_quarter_of_the_redo_log_is_refused_whole_by_the_settings_name(start_node):
    node = start_node("wide", Durability="commit", RedoLogSize="1M")
    value = bytes(40_000)
    with node.native() as client, RespClient(node.port) as redis:
        assert client.write(b"large", bytes(300_000)) == Status.REDO_TOO_LARGE
        transaction = client.begin()
        assert {transaction.write(b"%d" % number, value) for number in range(8)} == {Status.OK}
        assert transaction.commit() == Status.REDO_TOO_LARGE
        refusal = redis("MSET", *(word for number in range(8) for word in (number, value)))
        assert is_error(refusal)
        assert b"RedoLogSize" in refusal.value
        assert redis("DBSIZE") == 0
        assert client.write(b"large", bytes(250_000)) == Status.OK


def execute(redis, commands):
    redis("MULTI")
    for command in commands:
        assert not is_error(redis(*command))
    return redis("EXEC")


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_renames_in_an_exec_stop_at_what_one_transaction_may_log(start_node, layout):
    node = start_node(layout, Durability="commit", RedoLogSize="1M")
    with RespClient(node.port) as redis:
        replies = execute(
            redis, [("APPEND", "a", bytes(1000))] * 50 + [("RENAME", "a", "b"), ("RENAME", "b", "a")] * 10
        )
        assert replies[50:54] == [OK] * 4
        assert b"RedoLogSize" in replies[54].value
        assert redis.pipeline([["KEYS", "*"], ["STRLEN", "a"]]) == [[b"a"], 50_000]

        swaps = [step for key in range(100) for step in (("HSET", "a", "f", bytes(200)), ("RENAME", "a", key))]
        assert execute(redis, [("DEL", "a"), *swaps]) == [1, *[1, OK] * 100]
    node.kill()
    with RespClient(node.restart().port) as redis:
        assert redis("DBSIZE") == 100


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_a_node_filled_to_data_memory_loads_its_own_files(start_node, has_checkpoint):
    node = start_node(Durability="commit", DataMemory="8M")
    with node.native() as client:
        keys = fill_until(client, Status.DATA_MEMORY_FULL)
    if has_checkpoint:
        node.baton("checkpoint")
    node.kill()
    assert_holds_exactly(node.restart("wide", PartitionsPerNode=32), keys)


def test_files_load_past_data_memory_and_only_writes_that_grow_are_refused(start_node):
    node = start_node(Durability="commit")
    keys = [b"%d" % number for number in range(6000)]
    with node.native() as client:
        client.pipeline((client.WRITE, key, value_of(key)) for key in keys)
    assert_holds_exactly(node.restart(DataMemory="8M"), keys)
    with node.native() as client:
        assert (client.write(b"more", b"data"), client.delete(keys[0])) == (Status.DATA_MEMORY_FULL, Status.OK)


def test_an_inline_write_that_a_full_disk_refuses_leaves_the_next_command_its_own_bytes(small_disk, start_node):
    node = start_node("wide", Durability="commit", DataDir=small_disk / "data")
    with node.native() as client, RespClient(node.port) as redis:
        assert redis("SET", "kept", "value") == OK
        fill_until(client, Status.REDO_FULL)
        for _ in range(200):
            redis.send(b"SET refused " + b"v" * 50_000 + b"\r\n" + encode("GET", "kept"))
            _, value = redis.receive(), redis.receive()
            assert value == b"value"


def test_a_full_disk_refuses_writes_but_not_reads_deletes_or_a_restart(small_disk, start_node):
    node = start_node(Durability="commit", DataDir=small_disk / "data")
    with node.native() as client, RespClient(node.port) as redis:
        keys = fill_until(client, Status.REDO_FULL)
        assert b"disk under DataDir is full" in redis("SET", "one more", bytes(100_000)).value
        assert client.stats()["durability"]["disk_full"]
        assert client.stats()["durability"]["redo_size"] < 6 * MIB
    node.baton("backup", node.directory / "backup")
    assert len(keys) * len(value_of(b"")) > 3 * MIB
    assert "is full" in node.log()
    assert_holds_exactly(node, keys)
    node.kill()
    assert_holds_exactly(node.restart(), keys)

    with node.native() as client:
        assert {client.delete(key) for key in keys[:400]} == {Status.OK}
        assert {reply.status for reply in client.pipeline((client.DELETE, key) for key in keys[400:])} == {Status.OK}
        wait_until(lambda: client.write(b"key", value_of(b"key")) == Status.OK, "the space to come back")
    node.kill()
    assert_holds_exactly(node.restart(), [b"key"])


def test_a_full_disk_lets_scripts_read_and_delete(small_disk, start_node):
    node = start_node(Durability="commit", DataDir=small_disk / "data")
    with node.native() as client, RespClient(node.port) as redis:
        first, *_ = fill_until(client, Status.REDO_FULL)
        filler = "for i = 1, 1000 do redis.call('set', i, ARGV[1]) end"
        assert b"is full" in redis("EVAL", filler, 0, bytes(100_000)).value
        script = "return {redis.call('get', KEYS[1]), redis.call('del', KEYS[1])}"
        assert redis("EVAL", script, 1, first) == [value_of(first), 1]


def small_fields(count=1000):
    return [word for number in range(count) for word in (number, "v")]


@pytest.mark.parametrize("key_bytes", [100, 1000])
def test_large_hashes_fit_on_a_disk_of_twice_the_data_plus_the_redo_log(small_disk, start_node, key_bytes):
    node = start_node(Durability="commit", DataDir=small_disk / "data", RedoLogSize="2M")
    empty, count = node.stats()["memory_used"], 0
    with RespClient(node.port) as redis:
        while node.stats()["memory_used"] - empty < 4 * MIB:
            assert redis("HSET", f"{count:0{key_bytes}}", *small_fields()) == 1000
            count += 1
        for _ in range(2):
            node.baton("checkpoint")
            assert redis("INCR", "n") in (1, 2)
    node.kill()
    with RespClient(node.restart().port) as redis:
        assert redis.pipeline(["HLEN", f"{number:0{key_bytes}}"] for number in range(count)) == [1000] * count


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_the_key_of_a_large_hash_is_not_written_for_each_field(start_node, layout):
    node = start_node(layout, Durability="commit")
    old, new = "o" * 1000, "n" * 1000
    changes = [
        ["HSET", old, *small_fields(2000)],
        ["HSET", old, *small_fields(1000)],
        ["RENAME", old, new],
        ["HDEL", new, *range(1000)],
    ]
    with RespClient(node.port) as redis:
        for change in changes:
            before = node.stats()["durability"]["redo_used"]
            assert not is_error(redis(*change))
            assert node.stats()["durability"]["redo_used"] - before < 200_000, change[0]
    node.baton("checkpoint")
    assert 0 < sum(path.stat().st_size for path in node.data_dir.glob("checkpoint-*")) < 500_000


def test_a_disk_that_somebody_else_fills_loses_nothing_and_needs_no_space_to_restart(small_disk, start_node):
    node = start_node(Durability="commit", DataDir=small_disk / "data")
    hog = small_disk / "hog"
    hog.write_bytes(bytes(shutil.disk_usage(small_disk).free))
    with node.native() as client:
        keys = fill_until(client, Status.REDO_FULL)
    assert "No space left" in node.baton("checkpoint", status=3).stderr
    node.kill()
    assert shutil.disk_usage(small_disk).free == 0
    assert_holds_exactly(node.restart(), keys)
    node.baton("backup", node.directory / "backup")

    hog.unlink()
    with node.native() as client:
        wait_until(lambda: client.write(b"key", value_of(b"key")) == Status.OK, "the space to be noticed")
    node.baton("checkpoint")
    assert_holds_exactly(node.restart(), [*keys, b"key"])


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_flushes_and_drops_go_on_when_deletes_have_used_up_their_reserve(small_disk, start_node, layout):
    node = start_node(layout, Durability="commit", DataDir=small_disk / "data")
    keys = [b"%d" % number for number in range(3000)]
    with node.native() as client, RespClient(node.port) as redis:
        columns = "id:int32:key " + " ".join(f"c{number}:int8" for number in range(500))
        tables = [Table(client, f"t{number}", columns).create(by_id=["id"]) for number in range(5)]
        assert {reply.status for reply in client.pipeline((client.WRITE, key, b"") for key in keys)} == {Status.OK}
        (small_disk / "hog").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert next(filter(None, map(client.delete, keys))) == Status.REDO_FULL
        assert is_error(execute(redis, [("FLUSHDB",), ("DEL", keys[-1])]))
        assert redis("FLUSHALL") == OK
        tables[0].drop()
    node.kill()
    with node.restart().native() as client:
        assert client.stats()["rows"] == 0
        assert list(list_tables(client)) == ["t1", "t2", "t3", "t4"]


def test_a_key_that_expires_when_no_delete_fits_is_hidden_now_and_removed_later(small_disk, start_node):
    node = start_node(Durability="commit", DataDir=small_disk / "data", program=FAULTY_NODE)
    keys = [b"%d" % number for number in range(3000)]
    with node.native() as client, RespClient(node.port) as redis:
        assert redis("SET", "passing", "value", "EX", 1000) == OK
        client.pipeline((client.WRITE, key, b"") for key in keys)
        (small_disk / "hog").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        assert next(filter(None, map(client.delete, keys))) == Status.REDO_FULL
        rows = client.stats()["rows"]
        redis("ECHO", "fault:next-year")
        wait_until(lambda: redis("GET", "passing") == NULL, "the key to be hidden")
        assert client.stats()["rows"] == rows
        (small_disk / "hog").unlink()
        wait_until(lambda: client.stats()["rows"] == rows - 1, "its removal")
    with RespClient(node.restart().port) as redis:
        assert redis("GET", "passing") == NULL


def test_a_write_waits_for_its_redo_to_be_allocated_and_reads_go_on(start_node):
    node = start_node(Durability="epoch", program=FICKLE_DISK_NODE)
    with node.native() as writer, node.native() as reader:
        with node.steered_by("hold-allocations"):
            write = writer.send(writer.WRITE, b"large", bytes(4 * MIB))
            wait_until((node.directory / "held").exists, "the allocation")
            assert reader.read(b"large").status == Status.NO_SUCH_ROW
            assert not writer.is_answered(write)
        assert writer.wait(write).status == Status.OK


def test_a_quota_acts_as_a_full_disk(start_node):
    node = start_node(Durability="commit", program=FICKLE_DISK_NODE)
    with node.native() as client:
        with node.steered_by("over-quota"):
            keys = fill_until(client, Status.REDO_FULL)
            assert "Disk quota exceeded" in node.log()
        wait_until(lambda: client.write(b"key", value_of(b"key")) == Status.OK, "the space to be noticed")
    node.kill()
    assert_holds_exactly(node.restart(), [*keys, b"key"])


def test_a_limit_on_file_sizes_acts_as_a_full_disk(start_node):
    node = start_node(Durability="commit", RedoLogSize="2M", prefix=["prlimit", f"--fsize={2 * MIB}"])
    with node.native() as client:
        keys = fill_until(client, Status.REDO_FULL)
    assert "File too large" in node.log()
    assert node.stats()["durability"]["disk_full"]
    node.kill()
    assert_holds_exactly(node.restart(), keys)


def test_with_no_descriptor_left_redo_and_checkpoints_go_on_and_only_a_backup_fails(start_node):
    node = start_node(Durability="commit", RedoLogSize="1M")
    keys = [b"%d" % number for number in range(600)]
    with node.native() as client:
        in_use = {int(name) for name in os.listdir(f"/proc/{node.pid}/fd")}
        limit = next(number for number in itertools.count() if number not in in_use)
        old_limits = resource.prlimit(node.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, (limit, old_limits[1]))
        replies = client.pipeline([*((client.WRITE, key, value_of(key)) for key in keys), (client.CHECKPOINT,)])
        assert {reply.status for reply in replies} == {Status.OK}
        assert b"Too many open files" in client.call(client.BACKUP).body
        resource.prlimit(node.pid, resource.RLIMIT_NOFILE, old_limits)
    assert_holds_exactly(node.restart(), keys)


def test_a_script_may_log_64_mib_and_past_that_is_not_told_that_an_empty_disk_is_full(start_node):
    node = start_node(Durability="commit", RedoLogSize="1G", DataMemory="256M", ScriptTimeLimit=60_000)
    script = "local value = string.rep('x', 1000000) for i = 1, ARGV[1] do redis.call('set', 'k', value) end return 1"
    with RespClient(node.port) as client:
        assert b"used up their reserve" in client("EVAL", script, 0, 200).value
        assert client("EVAL", script, 0, 66) == 1


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_scripts_small_writes_count_with_what_they_log(start_node, layout):
    node = start_node(layout, Durability="commit", RedoLogSize="4M", ScriptTimeLimit=60_000)
    script = "for i = 1, ARGV[1] do redis.call('set', 'key:' .. i, i) end return 1"
    with RespClient(node.port) as client:
        assert client("EVAL", script, 0, 40_000) == 1
        assert b"exceeds a quarter of RedoLogSize" in client("EVAL", script, 0, 100_000).value
        count = client("DBSIZE")
    with RespClient(node.restart().port) as client:
        assert client("DBSIZE") == count
        assert client("GET", "key:40000") == b"40000"


def test_other_writers_do_not_take_the_redo_that_a_running_script_counts_on(start_node):
    node = start_node("wide", Durability="commit", RedoLogSize="16M", DataMemory="256M", ScriptTimeLimit=60_000)
    script = """local value = string.rep('x', 100000)
                for i = 1, 35 do for _ = 1, 300000 do end redis.call('set', 'k', value) end return 1"""
    stop = threading.Event()

    def write(key):
        with RespClient(node.port) as client:
            while not stop.is_set():
                assert client("SET", key, bytes(3_500_000)) == OK

    with ThreadPoolExecutor() as pool, RespClient(node.port) as client:
        writers = [pool.submit(write, key) for key in range(4)]
        try:
            for _ in range(60):
                assert client("EVAL", script, 0) == 1
        finally:
            stop.set()
        for writer in writers:
            writer.result()
