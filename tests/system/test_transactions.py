"""Native transactions through real sockets: atomicity, locks, fairness and timeouts."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness import LAYOUTS, PATIENCE_SECONDS, SANITIZED, wait_until
from native import KEY_BYTES_MAX, NativeClient, Status

READ, INSERT, UPDATE, WRITE, DELETE = range(1, 6)
COMMIT, SHARED, EXCLUSIVE = NativeClient.COMMIT, NativeClient.SHARED, NativeClient.EXCLUSIVE

# One ldm on the client's own thread, several ldms, and an ldm with query threads.
DISTINCT_LAYOUTS = ["single", "wide", "query"]


@pytest.fixture(scope="module", params=DISTINCT_LAYOUTS if SANITIZED else LAYOUTS)
def shared_node(request, start_module_node):
    node = start_module_node(request.param, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    yield node
    node.stop()


@pytest.fixture
def one(shared_node):
    with shared_node.native() as client:
        yield client


@pytest.fixture
def other(shared_node):
    with shared_node.native() as client:
        yield client


def spread(name, count=16):
    """Enough keys to reach every partition."""
    return [b"%s%d" % (name, i) for i in range(count)]


def values(client, keys):
    return [reply.body if reply.status == 0 else None for reply in client.pipeline((READ, key) for key in keys)]


def queue_up(transaction, opcode, key, value=b"", flags=0):
    """Sends an operation that must wait for a lock, and returns once the node has seen it."""
    waiting = transaction.send(opcode, key, value, flags=flags)
    assert not transaction.client.is_answered(waiting)
    return waiting


def test_writes_are_private_until_the_commit_and_then_all_there(one, other):
    keys = spread(b"private")
    transaction = one.begin()
    assert [transaction.insert(key, b"new") for key in keys] == [0] * len(keys)
    assert transaction.get(keys[0], SHARED) == transaction.get(keys[1]) == b"new"
    assert values(other, keys) == [None] * len(keys)
    assert transaction.commit() == Status.OK
    assert values(other, keys) == [b"new"] * len(keys)


def test_rollback_undoes_inserts_updates_and_deletes(one):
    inserted, updated, deleted = spread(b"undo", 3)
    one.pipeline([(WRITE, updated, b"old"), (WRITE, deleted, b"old")])
    transaction = one.begin()
    assert transaction.insert(inserted, b"new") == transaction.update(updated, b"new") == Status.OK
    assert transaction.delete(deleted) == transaction.rollback() == Status.OK
    assert values(one, [inserted, updated, deleted]) == [None, b"old", b"old"]


def test_operations_on_one_key_build_on_each_other_in_one_round_trip(one):
    transaction = one.begin()
    steps = [(INSERT, b"1"), (UPDATE, b"22"), (READ, b""), (DELETE, b""), (READ, b""), (INSERT, b"333")]
    requests = [transaction.request(opcode, b"steps", value) for opcode, value in steps]
    replies = one.pipeline([*requests, transaction.request(COMMIT)])
    assert [reply.status for reply in replies] == [0, 0, 0, 0, Status.NO_SUCH_ROW, 0, 0]
    assert replies[2].body == b"22"
    assert one.get(b"steps") == b"333"


@pytest.mark.parametrize(
    ("opcode", "key", "status"),
    [(INSERT, b"taken", 630), (UPDATE, b"absent", 626), (WRITE, b"k" * (KEY_BYTES_MAX + 1), 7001), (255, b"k", 7000)],
    ids=["exists", "absent", "too-large", "malformed"],
)
def test_failed_operation_rolls_back_and_the_commit_gives_its_error(one, opcode, key, status):
    keys = spread(b"failed")
    one.write(b"taken", b"v")
    transaction = one.begin()
    requests = [transaction.request(WRITE, each, b"v") for each in keys]
    replies = one.pipeline([*requests, transaction.request(opcode, key, b"v"), transaction.request(COMMIT)])
    assert replies[-2].status == replies[-1].status == status
    assert values(one, keys) == [None] * len(keys)


def test_empty_transaction_commits_and_an_unknown_one_does_not(one):
    assert one.begin().commit() == one.begin().rollback() == Status.OK
    assert one.call(WRITE, b"unknown", b"v", transaction=999).status == Status.TRANSACTION_ABORTED
    assert one.call(COMMIT, transaction=999).status == Status.TRANSACTION_ABORTED
    assert one.get(b"unknown") is None


def test_shared_locks_share_and_keep_a_writer_out_even_of_an_absent_key(one, other):
    first, second, writer = one.begin(), one.begin(), other.begin()
    assert first.get(b"shared", SHARED) is second.get(b"shared", SHARED) is None
    waiting = queue_up(writer, INSERT, b"shared", b"v")
    assert first.commit() == Status.OK
    assert second.get(b"shared", SHARED) is None
    assert second.commit() == other.wait(waiting).status == writer.commit() == Status.OK


def test_locked_read_waits_for_a_writer_and_a_committed_read_does_not(one, other):
    one.write(b"locked", b"old")
    writer, reader = one.begin(), other.begin()
    assert writer.write(b"locked", b"new") == Status.OK
    assert other.get(b"locked") == b"old"
    waiting = queue_up(reader, READ, b"locked", flags=SHARED)
    assert writer.commit() == Status.OK
    assert other.wait(waiting).body == b"new"


def test_later_reader_does_not_pass_a_waiting_writer(one):
    one.write(b"fair", b"old")
    holder, writer, reader = one.begin(), one.begin(), one.begin()
    assert holder.get(b"fair", SHARED) == b"old"
    write = writer.send(WRITE, b"fair", b"new")
    read = queue_up(reader, READ, b"fair", flags=SHARED)
    assert holder.commit() == one.wait(write).status == writer.commit() == Status.OK
    assert one.wait(read).body == b"new"


def test_holder_upgrades_its_lock_ahead_of_those_who_wait_for_it(one, other):
    holder, writer = one.begin(), other.begin()
    holder.get(b"upgrade", SHARED)
    waiting = queue_up(writer, WRITE, b"upgrade", b"second")
    assert holder.write(b"upgrade", b"first") == holder.commit() == Status.OK
    assert other.wait(waiting).status == writer.commit() == Status.OK
    assert one.get(b"upgrade") == b"second"


def test_waiting_operations_keep_their_order_and_hold_up_no_other_key(one, other):
    holder = one.begin()
    assert holder.write(b"awaited", b"holder") == Status.OK
    ids = other.send_all(
        request for i in range(200) for request in ((WRITE, b"awaited", b"%d" % i), (READ, b"awaited"))
    )
    assert other.write(b"free", b"v") == Status.OK
    assert holder.commit() == Status.OK
    assert [other.wait(i).body for i in ids[1::2]] == [b"%d" % i for i in range(200)]


def test_commit_gets_through_behind_more_waiting_operations_than_the_node_has_credits(one):
    holder = one.begin()
    assert holder.write(b"crowd", b"v") == Status.OK
    replies = one.pipeline([*[(WRITE, b"crowd", b"w")] * 12_000, holder.request(COMMIT)])
    assert replies[-1].status == Status.OK
    assert {reply.status for reply in replies} <= {Status.OK, Status.TOO_MANY_OPERATIONS}


def test_vanished_client_is_rolled_back_whether_it_held_or_waited(shared_node, one):
    keys = spread(b"vanished")
    holder = one.begin()
    assert holder.write(b"vanished while waiting", b"holder") == Status.OK
    with shared_node.native() as vanishing:
        transaction = vanishing.begin()
        assert [transaction.write(key, b"v") for key in keys] == [0] * len(keys)
        transaction.send(WRITE, b"vanished while waiting", b"v")
    assert [one.get(key, EXCLUSIVE) for key in keys] == [None] * len(keys)
    assert holder.commit() == Status.OK
    assert one.get(b"vanished while waiting", EXCLUSIVE) == b"holder"
    wait_until(lambda: one.stats()["open_transactions"] == 0, "the transactions to end")


def test_committed_reads_never_see_half_of_a_transaction(shared_node, one):
    keys = spread(b"whole", 6)

    def commit_versions(versions):
        for version in versions:
            transaction = one.begin()
            requests = [transaction.request(WRITE, key, b"%d" % version) for key in keys]
            assert one.pipeline([*requests, transaction.request(COMMIT)])[-1].status == Status.OK

    commit_versions([0])
    generator, newest = random.Random(1), 0
    with ThreadPoolExecutor() as pool, shared_node.native() as reader:
        writing = pool.submit(commit_versions, range(1, 200))
        while not writing.done():
            version = int(reader.get(generator.choice(keys)))
            assert version >= newest
            newest = version
        writing.result()


def test_concurrent_transfers_keep_the_total(shared_node, one):
    accounts = spread(b"account", 5)
    one.pipeline((WRITE, account, b"100") for account in accounts)

    def transfer_and_audit(seed):
        generator = random.Random(seed)
        with shared_node.native() as client:
            for _ in range(25):
                transaction = client.begin()
                pair = sorted(generator.sample(accounts, 2))
                balances = [int(transaction.get(account, EXCLUSIVE)) for account in pair]
                for account, balance in zip(pair, (balances[0] - 7, balances[1] + 7), strict=True):
                    transaction.send(UPDATE, account, b"%d" % balance)
                assert transaction.commit() == Status.OK
                audit = client.begin()
                assert sum(int(audit.get(account, SHARED)) for account in accounts) == 500
                assert audit.commit() == Status.OK

    with ThreadPoolExecutor() as pool:
        list(pool.map(transfer_and_audit, range(4)))
    assert sum(map(int, values(one, accounts))) == 500


@pytest.mark.parametrize("layout", DISTINCT_LAYOUTS)
def test_deadlock_ends_in_a_temporary_error_and_frees_every_lock(start_node, layout):
    with start_node(layout, TransactionDeadlockDetectionTimeout=50).native() as client:
        first, second = client.begin(), client.begin()
        assert first.write(b"a", b"first") == second.write(b"b", b"second") == Status.OK
        crossing = [first.request(WRITE, b"b", b"first"), second.request(WRITE, b"a", b"second")]
        outcomes = [reply.status for reply in client.pipeline(crossing)]
        assert sorted(outcomes) in ([0, Status.LOCK_TIMEOUT], [Status.LOCK_TIMEOUT] * 2)
        assert [first.commit(), second.commit()] == outcomes
        winner = (b"first", b"second")[outcomes.index(0)] if 0 in outcomes else None
        assert client.get(b"a", EXCLUSIVE) == client.get(b"b", EXCLUSIVE) == winner


@pytest.mark.parametrize("layout", DISTINCT_LAYOUTS)
def test_silent_transaction_is_rolled_back_after_the_inactivity_timeout(start_node, layout):
    node = start_node(
        layout, TransactionInactiveTimeout=50, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000
    )
    with node.native() as client:
        silent = client.begin()
        assert silent.write(b"idle", b"v") == Status.OK
        assert client.get(b"idle", EXCLUSIVE) is None
        assert silent.write(b"idle", b"v") == silent.commit() == Status.TRANSACTION_ABORTED


@pytest.mark.parametrize("layout", DISTINCT_LAYOUTS)
def test_transaction_that_does_not_fit_in_data_memory_leaves_nothing(start_node, layout):
    keys = spread(b"huge", 80)
    with start_node(layout, DataMemory="4M").native() as client:
        transaction = client.begin()
        requests = [transaction.request(WRITE, key, b"v" * 100_000) for key in keys]
        assert client.pipeline([*requests, transaction.request(COMMIT)])[-1].status == Status.DATA_MEMORY_FULL
        assert values(client, keys) == [None] * len(keys)
        assert client.write(b"room again", b"v" * (2 << 20)) == Status.OK


def test_thousands_of_readers_and_writers_of_one_key_all_get_their_turn(start_node):
    count = 500 if SANITIZED else 4000
    with start_node(TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000).native() as client:
        early, late = ([client.begin() for _ in range(count)] for _ in range(2))
        requests = [reader.request(READ, b"hot", flags=SHARED) for reader in early]
        requests += [(WRITE, b"hot", b"v")]
        requests += [reader.request(READ, b"hot", flags=SHARED) for reader in late]
        requests += [reader.request(COMMIT) for reader in early + late]
        statuses = [reply.status for reply in client.pipeline(requests)]
        assert statuses == [Status.NO_SUCH_ROW] * count + [Status.OK] * (1 + 3 * count)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_node_stops_cleanly_during_a_deadlock_of_transactions_that_asked_to_commit(start_node, layout):
    node = start_node(layout, Durability="commit", TransactionDeadlockDetectionTimeout=4_000_000)
    with node.native() as client:
        first, second = client.begin(), client.begin()
        assert first.write(b"a", b"first") == second.write(b"b", b"second") == Status.OK
        crossing = [first.request(WRITE, b"b", b"first"), second.request(WRITE, b"a", b"second")]
        client.send_all([*crossing, first.request(COMMIT), second.request(COMMIT)])
        assert client.begin().rollback() == Status.OK
        node.restart()
    with node.native() as client:
        assert client.get(b"a") == client.get(b"b")


@pytest.mark.parametrize("layout", DISTINCT_LAYOUTS)
def test_bench_transfers_keep_the_total_and_every_lock_mode_reads_what_was_written(start_node, layout):
    node = start_node(layout)
    loads = [["--workload", "transfer", "--keys", 20, "--seconds", 0.2, "-t", 2, "-con", 2, "-p", 4]]
    loads += [["-c", 4, "-o", 2, mode] for mode in ("-dirty", "-locked_read", "-exclusive_read", "-simple")]

    def does_work(load):
        phases = json.loads(node.baton("bench", *load, "--json").stdout)["phases"]
        assert {phase["errors"] for phase in phases} == {0}
        return all(phase["ops"] for phase in phases)

    for load in loads:
        wait_until(partial(does_work, load), "a run that got its turn")
    assert node.stats()["open_transactions"] == 0


def test_transaction_that_a_flushall_kept_out_runs_in_order_when_it_is_let_in(start_node):
    node, value = start_node(TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000), b"v" * 20_000
    with node.native() as holder, node.native() as client, node.connect() as flusher:
        holding = holder.begin()
        assert holding.write(b"held", b"v") == Status.OK
        flusher.sendall(b"FLUSHALL\r\n")

        def begin_behind_the_flushall():
            transaction = client.begin()
            first = transaction.send(WRITE, b"k", b"first")
            # With one thread, two round trips later its reply is here, unless it was kept out.
            assert client.begin().rollback() == client.begin().rollback() == Status.OK
            if not client.is_answered(first, seconds=0):
                return transaction
            transaction.rollback()
            return None

        transaction = wait_until(begin_behind_the_flushall)
        # Enough for several turns of the ldm.
        client.send_all([transaction.request(WRITE, b"k", value) for _ in range(1000)])
        assert client.begin().rollback() == Status.OK
        holding.send(COMMIT)
        assert flusher.recv(5) == b"+OK\r\n"
        assert transaction.write(b"k", b"last") == transaction.commit() == Status.OK
        assert client.get(b"k") == b"last"
