"""MSET, RENAME, MULTI and WATCH beside other clients."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PATIENCE_SECONDS, SANITIZED, wait_until
from native import Status
from resp_client import NULL, NULL_ARRAY, OK, RespClient, encode, error


def run_together(port, *jobs):
    """Runs each job on its own connection and thread, and raises what any of them raised."""
    with ThreadPoolExecutor(len(jobs)) as pool:

        def run_job(job):
            with RespClient(port) as client:
                job(client)

        list(pool.map(run_job, jobs))


def test_no_client_sees_half_of_an_atomic_command(start_node, layout):
    keys = [f"k{i}" for i in range(8)]
    node = start_node(layout)
    with RespClient(node.port) as client:
        assert client("SET", "here", 1) == OK

    def write(client, order):
        for i in range(15 if SANITIZED else 40):
            client.pipeline(
                [
                    ["MSET", *(word for key in order for word in (key, i))],
                    ["MULTI"],
                    *(["INCR", key] for key in order),
                    ["EXEC"],
                    ["RENAME", "here", "there"],
                    ["DEL", *order],
                    ["RENAME", "there", "here"],
                ]
            )

    def read(client):
        for _ in range(45 if SANITIZED else 120):
            values, present, places = client.pipeline([["MGET", *keys], ["EXISTS", *keys], ["EXISTS", "here", "there"]])
            assert len(set(values)) == 1
            assert (present in (0, len(keys)), places) == (True, 1)

    run_together(node.port, lambda client: write(client, keys), lambda client: write(client, keys[::-1]), read, read)


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_commands_too_long_for_one_slice_are_atomic_too(start_node, layout):
    keys = range(3000)

    def write(client):
        for i in range(6):
            assert client("MSET", *(word for key in keys for word in (key, i))) == OK
            assert client(*(["DEL", *keys] if i % 2 else ["FLUSHALL"])) in (len(keys), OK)

    def read_all(client):
        for _ in range(8):
            values, count, listed = client.pipeline([["MGET", *keys], ["DBSIZE"], ["KEYS", "1?"]])
            assert len(set(values)) == 1
            assert count in (0, len(keys))
            assert len(listed) in (0, 10)

    run_together(start_node(layout).port, write, read_all, read_all)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_keys_lists_each_key_once_while_others_rename_them(start_node, layout):
    node = start_node(layout)
    moving = range(200)
    with RespClient(node.port) as client:
        assert client("MSET", *(word for i in range(5000 if SANITIZED else 20_000) for word in (i, 1))) == OK
        assert client("MSET", *(word for i in moving for word in (f"a:{i}", 1))) == OK
    has_listed = threading.Event()

    def rename(client):
        while not has_listed.is_set():
            for old, new in ("ab", "bc", "ca"):
                assert set(client.pipeline(["RENAME", f"{old}:{i}", f"{new}:{i}"] for i in moving)) == {OK}

    def list_keys(client):
        try:
            for _ in range(4 if SANITIZED else 12):
                assert sorted(int(key[2:]) for key in client("KEYS", "*:*")) == list(moving)
        finally:
            has_listed.set()

    run_together(node.port, rename, list_keys)


def random_pipeline(choices, keys, length):
    def some_keys():
        return choices.choices(keys, k=choices.randint(2, 4))

    def command():
        key, value = choices.choice(keys), choices.randrange(10**9)
        mset = ["MSET", *(word for each in some_keys() for word in (each, value))]
        on_one = [["GET", key], ["SET", key, value], ["INCR", key], ["DEL", key]]
        on_many = [["MGET", *some_keys()], mset, ["DEL", *some_keys()], ["RENAME", key, choices.choice(keys)]]
        return choices.choice(on_one * 2 + on_many)

    commands = []
    while len(commands) < length:
        commands += [["MULTI"], command(), command(), ["EXEC"]] if choices.random() < 0.1 else [command()]
    return commands


@pytest.mark.parametrize("locker_count", [0, 2], ids=["alone", "beside locks"])
@pytest.mark.parametrize("layout", ["wide", "query", "main={count=0},tc,ldm={count=4}"])
def test_a_deep_pipeline_on_a_few_keys_gets_the_replies_of_one_by_one(start_node, peer_port, layout, locker_count):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    keys, has_ended = [b"a", b"b", b"c", b"d", b"e", b"{a}1", b"{a}2"], threading.Event()

    def lock_and_release(seed):
        """One key at a time, so that there is no deadlock, and with no change that lasts."""
        choices = random.Random(seed)
        with node.native() as client:
            while not has_ended.is_set():
                transaction, key = client.begin(), choices.choice(keys)
                if choices.random() < 0.5:
                    assert transaction.write(key, b"never committed") == transaction.rollback() == Status.OK
                else:
                    transaction.get(key, choices.choice([client.SHARED, client.EXCLUSIVE]))
                    assert transaction.commit() == Status.OK

    with ThreadPoolExecutor() as pool, RespClient(node.port) as client, RespClient(peer_port) as peer:
        assert peer("FLUSHALL") == OK
        lockers = [pool.submit(lock_and_release, seed) for seed in range(locker_count)]
        try:
            for seed in range(2 if SANITIZED else 8):
                commands = random_pipeline(random.Random(seed), keys, 1000)
                for step in zip(commands, client.pipeline(commands), peer.pipeline(commands), strict=True):
                    assert step[1] == step[2], step
        finally:
            has_ended.set()
        for locker in lockers:
            locker.result()


def test_query_threads_see_all_or_none_of_the_fields_of_one_hset(start_node):
    node = start_node("query")
    changed = range(8)
    with RespClient(node.port) as client:
        assert client("HSET", "hash", *(word for name in range(200) for word in (name, 0))) == 200

    def write(client):
        for _ in range(2 if SANITIZED else 10):
            client.pipeline(["HSET", "hash", *(word for name in changed for word in (name, i))] for i in range(500))

    def read(client):
        for _ in range(10 if SANITIZED else 50):
            assert all(len(set(values)) == 1 for values in client.pipeline([["HMGET", "hash", *changed]] * 50))

    run_together(node.port, write, read, read)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_client_that_never_reads_its_replies_holds_no_lock(start_node, layout):
    node = start_node(layout)
    with RespClient(node.port) as deaf, RespClient(node.port) as client:
        assert client("MSET", "large", "x" * 1_000_000, "n", 0) == OK
        deaf.send((encode("MULTI") + encode("GET", "large") + encode("INCR", "n") + encode("EXEC")) * 30)
        wait_until(lambda: client("GET", "n") == b"30")
        assert client("DEL", "large", "n") == 2


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_watch_loses_no_update(start_node, layout):
    node = start_node(layout)

    def add_fifty(client):
        added = 0
        while added < 50:
            _, count = client.pipeline([["WATCH", "count"], ["GET", "count"]])
            update = ["SET", "count", 1 if count == NULL else int(count) + 1]
            added += client.pipeline([["MULTI"], update, ["EXEC"]])[-1] == [OK]

    run_together(node.port, *[add_fifty] * 4)
    with RespClient(node.port) as client:
        assert client("GET", "count") == b"200"


def test_a_watched_key_that_expires_aborts_the_transaction(client):
    assert client.pipeline([["SET", "key", 1, "EX", 100], ["WATCH", "key"], ["MULTI"], ["EXEC"]])[-1] == []
    *_, lifetime = client.pipeline([["PEXPIRE", "key", 100], ["WATCH", "key"], ["PTTL", "key"]])
    wait_until(lambda: client("PTTL", "key") == -2)
    assert client.pipeline([["MULTI"], ["EXEC"]])[-1] == NULL_ARRAY or lifetime == -2


def test_a_set_with_a_deadline_in_the_past_only_deletes(client):
    transaction = [["WATCH", "key"], ["SET", "key", 1, "PXAT", 1], ["MULTI"], ["EXISTS", "key"], ["EXEC"]]
    assert client.pipeline(transaction)[-1] == [0]
    assert client.pipeline([["SET", "key", 1], *transaction])[-1] == NULL_ARRAY
    assert client("EXISTS", "key") == 0


def test_a_transaction_that_is_never_executed_changes_nothing(node, client):
    with RespClient(node.port) as leaver:
        assert leaver.pipeline([["WATCH", "key"], ["MULTI"], ["SET", "key", 1], ["MULTI"], ["WATCH", "key"]])[3:] == [
            error("ERR MULTI calls can not be nested"),
            error("ERR WATCH inside MULTI is not allowed"),
        ]
    assert client("INCR", "key") == 1


def test_pipelined_mgets_on_several_ldms_may_fill_most_of_the_output_buffers(start_node):
    keys, value = "abcdefgh", bytes(350_000)
    with RespClient(start_node("wide", ClientBufferMemory="128M").port) as client:
        client.pipeline(["SET", key, value] for key in keys)
        client.pipeline([["GET", "none"]] * 2000)
        assert client.pipeline([["MGET", *keys]] * 16) == [[value] * len(keys)] * 16
