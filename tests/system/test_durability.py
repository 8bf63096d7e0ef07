"""What survives a crash. programs/fickle_disk_node.c makes SIGKILL lose every write that wasn't synced."""

import itertools
import random
import re
import select
import time
from contextlib import ExitStack

import pytest

from figures import http_status
from harness import BATOND, LAYOUTS, PROMPT_SECONDS, SANITIZED, free_port, wait_until
from ledger import FICKLE_DISK_NODE, Ledger
from native import Status
from resp_client import NULL, OK, RespClient, encode, is_error
from tables import TABLE_CREATE, Table, list_tables


@pytest.fixture
def start_fickle(start_node):
    def start(layout="single", **settings):
        return start_node(layout, program=FICKLE_DISK_NODE, **{"Durability": "commit", **settings})

    return start


def crash_and_restart(node, *arguments, **settings):
    node.kill()
    return node.restart(*arguments, **settings)


@pytest.mark.parametrize("program", [BATOND, FICKLE_DISK_NODE], ids=["real disk", "forgetful disk"])
def test_every_acknowledged_write_survives_kill_after_kill_in_any_layout(start_node, program):
    node = start_node("wide", program=program, Durability="commit", RedoLogSize="2M")
    ledger, choices, checkpoints = Ledger(node), random.Random(1), 0
    for layout in [*(LAYOUTS[-3:] if SANITIZED else LAYOUTS * 2), "tc,ldm={count=2},log"]:
        with ledger.writing(node):
            ledger.await_steps(choices.choice([5, 50, 300]))
            checkpoints += node.stats()["durability"]["checkpoints"]
            ledger.crash(node)
        node.restart(layout, PartitionsPerNode=choices.choice([2, 3, 16]))
        ledger.check_and_go_on(node)
    assert checkpoints or SANITIZED


def test_durability_epoch_loses_only_the_latest_writes_and_none_in_part(start_fickle):
    node = start_fickle("wide", Durability="epoch", TimeBetweenGlobalCheckpoints=20, RedoLogSize="2M")
    ledger = Ledger(node)
    for _ in range(2 if SANITIZED else 5):
        with ledger.writing(node):
            ledger.await_steps(100)
            synced, epoch = ledger.acknowledged(), node.stats()["durability"]["epoch"]
            wait_until(lambda epoch=epoch: node.stats()["durability"]["durable_epoch"] >= epoch)
            ledger.await_steps(20)
            ledger.crash(node)
        ledger.check_and_go_on(node.restart(), synced)


def test_a_clean_stop_syncs_what_durability_epoch_still_held(start_fickle):
    node = start_fickle(Durability="epoch", TimeBetweenGlobalCheckpoints=32000)
    with node.native() as client:
        assert client.write(b"key", b"value") == Status.OK
    assert node.stats()["durability"]["durable_epoch"] == 0
    with node.restart().native() as client:
        assert client.get(b"key") == b"value"


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_no_reply_reveals_a_write_before_its_sync(start_fickle, layout):
    node = start_fickle(layout)
    with node.native() as writer, RespClient(node.port) as redis, ExitStack() as sockets:
        # One each, or the first reply that is held would hide those behind it.
        readers = [sockets.enter_context(node.native()) for _ in range(3)]
        assert writer.write(b"doomed", b"old") == Status.OK
        (node.directory / "hold-syncs").touch()
        sockets.callback((node.directory / "hold-syncs").unlink, missing_ok=True)
        operations = node.stats()["ops"]
        writes = writer.send_all([(writer.WRITE, b"new", b"value"), (writer.DELETE, b"doomed")])
        wait_until(lambda: node.stats()["ops"] == operations + 2 and (node.directory / "held").exists())
        requests = [(writer.READ, b"new"), (writer.READ, b"doomed"), (writer.INSERT, b"new")]
        reads = [(reader, reader.send(*request)) for reader, request in zip(readers, requests, strict=True)]
        redis.send(encode("MGET", "new", "doomed"))
        wait_until(lambda: node.stats()["ops"] == operations + 7)

        assert not any(map(writer.is_answered, writes))
        assert not any(reader.is_answered(read) for reader, read in reads)
        assert not select.select([redis.socket], [], [], 0)[0]
        (node.directory / "hold-syncs").unlink()
        assert [writer.wait(each).status for each in writes] == [Status.OK, Status.OK]
        statuses = [reader.wait(read).status for reader, read in reads]
        assert statuses == [Status.OK, Status.NO_SUCH_ROW, Status.ROW_EXISTS]
        assert redis.receive() == [b"value", NULL]


def test_durability_epoch_replies_at_once_and_syncs_by_itself(start_fickle):
    node = start_fickle(Durability="epoch", TimeBetweenGlobalCheckpoints=100)
    with node.native() as client:
        with node.steered_by("hold-syncs"):
            assert client.write(b"key", b"value") == Status.OK
            wait_until((node.directory / "held").exists, "the sync", PROMPT_SECONDS)
            assert client.get(b"key") == b"value"
        wait_until(lambda: client.stats()["durability"]["durable_epoch"], "its end")
    assert crash_and_restart(node).baton("get", "key").stdout == "value\n"


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_all_writes_that_arrive_during_a_sync_share_the_next_and_an_epoch_takes_4_kib(start_fickle, layout):
    node = start_fickle(layout)
    with node.native() as client:
        with node.steered_by("hold-syncs"):
            writes = [client.send(client.WRITE, b"first", b"")]
            wait_until((node.directory / "held").exists, "the first sync")
            for count in range(2, 12):
                writes.append(client.send(client.WRITE, b"%d" % count, b""))
                wait_until(lambda count=count: node.stats()["rows"] == count, "the write to run")
        assert {client.wait(write).status for write in writes} == {Status.OK}
        figures = client.stats()["durability"]
        assert (figures["durable_epoch"], figures["redo_used"]) == (2, 2 * 4096)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("fail-sync", "can't sync it: Input/output error"), ("fail-write", "can't write it: No space left on device")],
    ids=["sync", "write"],
)
def test_one_failed_write_or_sync_stops_the_node_and_acknowledges_nothing(start_fickle, fault, cause):
    node = start_fickle()
    node.baton("put", "before", "kept")
    node.baton("checkpoint")
    with node.restart().native() as client:  # with no redo, so that the next write is no sync marker
        (node.directory / fault).touch()
        client.send(client.WRITE, b"after", b"unknown")
        assert client.replies_until_closed() == []
    assert node.wait() == 3
    assert not any(node.data_dir.glob("*trace*"))
    assert f"redo-000001: {cause}" in node.log()
    assert node.restart().baton("get", "before").stdout == "kept\n"


def test_a_reshape_during_a_checkpoint_loses_no_row(start_fickle):
    node = start_fickle()
    ledger, ballast = Ledger(node), {b"ballast%d" % n: b"%d" % n * 300 for n in range(3000)}
    with node.native() as client, ledger.writing(node):
        client.pipeline((client.WRITE, *pair) for pair in ballast.items())
        overlaps = 0
        for layout in itertools.cycle(["wide", "query", "single", "three-stage"]):
            checkpoint = client.send(client.CHECKPOINT)
            if client.reshape(layout).status == Status.OK:
                overlaps += 0 < client.stats()["durability"]["checkpoint_progress"] < 1
            assert client.wait(checkpoint).status == Status.OK
            if overlaps == 4:
                break
        ledger.crash(node)
    ledger.check(node.restart())
    with node.native() as client:
        assert [reply.body for reply in client.pipeline((client.READ, key) for key in ballast)] == [*ballast.values()]


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_tables_and_indexes_come_back_as_they_were_last_defined(start_fickle, has_checkpoint):
    node = start_fickle("wide")
    with node.native() as client:
        rows = [(n, -n, b"%d" % n) for n in range(200)]
        kept, dropped, replaced, temporary = (
            Table(client, name, "id:uint32:key rank:int32 name:text", name == "temporary")
            for name in ["kept", "dropped", "replaced", "temporary"]
        )
        for table in kept, dropped, replaced, temporary:
            table.create(by_name=["name"]).fill(rows)
        if has_checkpoint:
            node.baton("checkpoint")
        kept.create_index("by_rank", "rank")
        kept.drop_index("by_name")
        dropped.drop()
        replaced.drop()
        replaced.create().fill(rows[:1])
    with crash_and_restart(node, "single", PartitionsPerNode=5).native() as client:
        kept.client = replaced.client = temporary.client = client
        assert list_tables(client) == {"kept": ["by_rank"], "replaced": [], "temporary": ["by_name"]}
        assert (kept.scan("by_rank"), replaced.scan(), temporary.scan()) == (rows[::-1], rows[:1], [])
        assert Table(client, "new", "id:uint32:key").create().id > replaced.id


@pytest.mark.parametrize("share", ["auto", 7])
def test_a_running_checkpoint_shows_in_stats_and_does_not_hold_up_a_stop(start_fickle, share):
    node = start_fickle(BackgroundCpuShare=share)
    node.baton("put", "key", "value")
    node.baton("checkpoint")
    node.restart()  # with no redo, so that the next sync is a checkpoint's
    with node.native() as client:
        (node.directory / "hold-syncs").touch()
        client.send(client.CHECKPOINT)
        wait_until(lambda: client.stats()["durability"]["checkpoint_progress"] == 1)
        figures = client.stats()["durability"]
        assert (figures["checkpoint_running"], figures["checkpoints"]) == (True, 0)
        assert figures["background_share"] == 0.07 if share == 7 else 0.02 <= figures["background_share"] <= 1
        shown = node.baton("stats").stdout
        assert re.search(r"redo 0 B of .*\n.*0 done, one at 100%, background share \d+%", shown), shown
        node.process.terminate()
        (node.directory / "hold-syncs").unlink()
        assert node.wait() == 0
    assert node.restart().baton("get", "key").stdout == "value\n"


def test_a_table_made_while_a_checkpoint_begins_is_kept(start_fickle):
    node = start_fickle()
    with node.native() as client:
        table = Table(client, "late", "id:uint32:key")
        replies = client.pipeline([(client.CHECKPOINT,), (TABLE_CREATE, b"", table.schema())])
        assert [reply.status for reply in replies] == [Status.OK, Status.OK]
    with crash_and_restart(node).native() as client:
        assert list_tables(client) == {"late": []}


def test_flushall_stays_done_and_what_follows_it_stays_too(start_fickle):
    node = start_fickle("wide")
    for round_number in range(3):
        with RespClient(node.port) as redis:
            redis.pipeline(("SET", f"old{n}", n) for n in range(50))
            if round_number == 1:
                node.baton("checkpoint")
            assert redis.pipeline([("FLUSHALL",), ("SET", "new", round_number)]) == [OK, OK]
        with RespClient(crash_and_restart(node).port) as redis:
            assert redis.pipeline([("KEYS", "*"), ("GET", "new")]) == [[b"new"], b"%d" % round_number]


def test_deadlines_stay_absolute_while_the_node_is_down(start_fickle):
    node = start_fickle()
    with RespClient(node.port) as redis:
        commands = [("SET", key, 1, "PX", 200) for key in ["passing", "extended", "persisted"]]
        commands += [("EXPIREAT", "extended", 4 * 10**9), ("PERSIST", "persisted"), ("PEXPIRETIME", "passing")]
        deadline_ms = redis.pipeline([("MULTI",), *commands, ("EXEC",)])[-1][-1]
    node.kill()
    wait_until(lambda: time.time() * 1000 > deadline_ms + 1)
    with RespClient(node.restart().port) as redis:
        deadlines = redis.pipeline(("EXPIRETIME", key) for key in ["passing", "extended", "persisted"])
        assert deadlines == [-2, 4 * 10**9, -1]


def restart_and_hold_loading(node):
    (node.directory / "held").unlink(missing_ok=True)
    (node.directory / "hold-reads").touch()
    node.restart(Port=free_port(), wait=False)
    wait_until((node.directory / "held").exists, "the first read")


def test_a_loading_node_is_healthy_but_not_ready_and_says_so(start_fickle):
    node = start_fickle()
    node.baton("put", "key", "value")
    restart_and_hold_loading(node)
    with RespClient(node.port) as redis, node.native() as client:
        assert (http_status(node, "/health"), http_status(node, "/ready")) == (200, 503)
        assert is_error(redis("GET", "key"), "LOADING")
        assert is_error(redis("SET", "key", "other"), "LOADING")
        assert client.read(b"key").status == client.call(client.CHECKPOINT).status == Status.LOADING
        assert client.stats()["durability"]["recovery_progress"] == 0

        (node.directory / "hold-reads").unlink()
        node.wait_ready()
        assert http_status(node, "/ready") == 200
        assert redis("GET", "key") == b"value"
        assert client.stats()["durability"]["recovery_progress"] == 1


def test_a_recovery_that_takes_over_a_second_logs_its_progress(start_fickle):
    node = start_fickle()
    node.baton("put", "key", "value")
    restart_and_hold_loading(node)
    time.sleep(1.1)
    (node.directory / "hold-reads").unlink()
    node.wait_ready()
    assert re.search(r"recovery: \d+% loaded", node.log())


def test_a_stop_or_a_crash_while_loading_loses_nothing(start_fickle):
    node = start_fickle()
    node.baton("put", "key", "value")
    restart_and_hold_loading(node)
    node.kill()
    restart_and_hold_loading(node)
    node.process.terminate()
    (node.directory / "hold-reads").unlink()
    assert node.wait() == 0
    assert node.restart().baton("get", "key").stdout == "value\n"
