"""Each timeout lasts as long as its setting or the manual says. programs/faulty_node.c lets the time pass at once.

The layout is `single`, whose one thread wakes for the request that moves its clock.
"""

from contextlib import suppress
from functools import partial

import pytest

from harness import FAULTY_NODE, wait_until
from native import Status
from resp_client import OK, PONG, RespClient, encode, is_error

LONG_SECONDS = 1000


@pytest.fixture
def start(start_node):
    return partial(start_node, program=FAULTY_NODE)


def skipping(seconds):
    return b"fault:skip:" + b"+" * seconds


def skip(admin, seconds):
    """The second request lets the node's timers run."""
    admin.read(skipping(seconds))
    admin.stats()


def test_a_wait_for_a_lock_lasts_as_long_as_it_is_set_to(start):
    node = start(TransactionDeadlockDetectionTimeout=LONG_SECONDS * 1000)
    with node.native() as admin, node.native() as native, RespClient(node.port) as client:
        assert admin.begin().write(b"key", b"held") == Status.OK
        write = native.send(native.WRITE, b"key", b"waited")
        client.send(encode("SET", "key", "waited"))
        assert native.get(b"other") is None
        skip(admin, LONG_SECONDS - 100)
        assert not native.is_answered(write)
        assert not client.is_answered()
        # Enough for the SET as well, even if the node read it after the first skip.
        skip(admin, LONG_SECONDS)
        assert native.wait(write).status == Status.LOCK_TIMEOUT
        assert is_error(client.receive(), "TRYAGAIN")
        assert client("SET", "other", 1) == OK


@pytest.mark.parametrize(("seconds", "is_kept"), [(LONG_SECONDS - 100, True), (LONG_SECONDS + 100, False)])
def test_a_transaction_may_idle_as_long_as_it_is_set_to(start, seconds, is_kept):
    node = start(TransactionInactiveTimeout=LONG_SECONDS * 1000)
    with node.native() as admin, node.native() as client:
        transaction = client.begin()
        assert transaction.write(b"key", b"value") == Status.OK
        skip(admin, seconds)
        wait_until(lambda: admin.stats()["open_transactions"] == is_kept, "the rollback")
        assert (transaction.commit() == Status.OK) == is_kept


def test_a_login_may_take_as_long_as_it_is_set_to_and_idling_after_it_any_time(start, password_file):
    node = start(PasswordFile=password_file, LoginTimeout=LONG_SECONDS * 1000)
    with node.native(b"open sesame") as admin, RespClient(node.port) as late, RespClient(node.port) as stranger:
        assert is_error(late("PING"), "NOAUTH")
        assert is_error(stranger("PING"), "NOAUTH")
        skip(admin, LONG_SECONDS - 100)
        assert late("AUTH", "open sesame") == OK
        skip(admin, 100)
        assert stranger.is_closed()
        skip(admin, 2 * LONG_SECONDS)
        assert late("PING") == PONG


def test_durability_epoch_syncs_as_seldom_as_it_is_set_to(start):
    with start(Durability="epoch", RedoLogSize="4M", TimeBetweenGlobalCheckpoints=32000).native() as admin:
        assert admin.write(b"key", b"value") == Status.OK
        epoch = admin.stats()["durability"]["epoch"]
        skip(admin, 5)
        assert admin.stats()["durability"]["epoch"] == epoch
        skip(admin, 27)
        wait_until(lambda: admin.stats()["durability"]["durable_epoch"] >= epoch, "the sync", seconds=20)


def test_a_backup_that_has_been_idle_for_two_seconds_gives_way_to_a_fifth(start):
    with start(Durability="commit", RedoLogSize="64M").native() as admin:
        for i in range(4):
            assert admin.write(b"key%d" % i, bytes(1 << 20)) == Status.OK
        places = [admin.call(admin.BACKUP).body[:16] for _ in range(4)]
        skip(admin, 2)
        assert admin.call(admin.BACKUP).status == Status.OK
        assert [admin.call(admin.BACKUP, place).status for place in places] == [Status.REFUSED] + [Status.OK] * 3


def test_a_client_that_is_silent_after_the_end_is_closed_after_five_seconds(start):
    node = start()
    with node.native() as admin, RespClient(node.port) as client:
        assert client("QUIT") == OK
        assert client.is_closed()
        skip(admin, 5)
        wait_until(lambda: admin.stats()["connections"] == 1, "the close", seconds=20)


def test_a_client_that_writes_on_after_the_end_is_closed_after_30_seconds(start):
    node = start()
    with node.native() as admin, RespClient(node.port) as client:
        began_ns = admin.stats()["uptime_ns"]
        assert client("QUIT") == OK

        def is_gone():
            with suppress(ConnectionError):
                client.send(skipping(1))
            return admin.stats()["connections"] == 1

        wait_until(is_gone, "the close", seconds=20)
        assert 30 <= (admin.stats()["uptime_ns"] - began_ns) / 1e9 < 60


def test_the_log_tells_of_one_kind_of_refusal_once_in_ten_seconds(start):
    node = start(MaxClients=1)
    with node.native() as admin:
        for round_number in (1, 2):
            for _ in range(5):
                with RespClient(node.port) as client:
                    assert is_error(client("PING"), "ERR max number of clients")
            assert node.log().count("refusing connections") == round_number
            skip(admin, 10)
