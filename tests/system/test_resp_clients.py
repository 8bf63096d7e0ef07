"""CLIENT LIST, INFO, KILL and UNBLOCK."""

from contextlib import ExitStack

import pytest

from capped import MIB, assert_peak_below
from harness import SANITIZED, wait_until
from listeners import Clients
from native import Status
from resp_client import NULL, NULL_ARRAY, OK, PONG, QUEUED, RespClient, encode, error
from tables import Table


@pytest.fixture
def connect(shared_node):
    return lambda: RespClient(shared_node.port)


def address_of(client):
    return f"127.0.0.1:{client.socket.getsockname()[1]}"


def listing(client, *arguments):
    lines = client("CLIENT", "LIST", *arguments).decode().splitlines()
    described = [dict(field.split("=", 1) for field in line.split(" ")) for line in lines]
    return {int(fields["id"]): fields for fields in described}


def test_every_connection_is_listed_with_what_it_is_doing(connect):
    with ExitStack() as stack:
        asker, named, subscriber, blocked, in_multi = clients = [stack.enter_context(connect()) for _ in range(5)]
        ids = [client("CLIENT", "ID") for client in clients]
        greeting = [["CLIENT", "SETNAME", "worker:1"], ["CLIENT", "SETINFO", "lib-name", "rq"], ["SELECT", 4]]
        assert named.pipeline(greeting) == [OK] * 3
        subscriber.pipeline([["SUBSCRIBE", "a"], ["PSUBSCRIBE", "b*"]])
        blocked.send(encode("BLPOP", "queue", 0))
        assert in_multi.pipeline([["MULTI"], ["GET", "a"]]) == [OK, QUEUED]
        wait_until(lambda: listing(asker)[ids[3]]["flags"] == "b", "the client to block")

        listed = listing(asker)
        expected = [
            {"flags": "N", "name": "", "addr": f"127.0.0.1:{asker.socket.getsockname()[1]}"},
            {"flags": "N", "name": "worker:1", "lib-name": "rq", "db": "4", "cmd": "select"},
            {"flags": "P", "sub": "1", "psub": "1"},
            {"flags": "b", "cmd": "blpop"},
            {"flags": "x", "multi": "1"},
        ]
        assert [
            {name: listed[id_][name] for name in fields} for id_, fields in zip(ids, expected, strict=True)
        ] == expected
        assert b"blocked_clients:1\r\n" in asker("INFO", "clients")
        assert set(listing(asker, "TYPE", "pubsub")) == {ids[2]}
        assert set(listing(asker, "TYPE", "normal")) >= set(ids) - {ids[2]}
        assert set(listing(asker, "ID", ids[1], ids[4], 10**9)) == {ids[1], ids[4]}
    with connect() as client:
        wait_until(lambda: not set(listing(client)) & set(ids), "closed connections to go")


def test_info_describes_the_asker_and_both_keep_their_place_in_a_pipeline(connect):
    with connect() as client:
        id_, _, info, listed, pong = client.pipeline(
            [["CLIENT", "ID"], ["CLIENT", "SETNAME", "me"], ["CLIENT", "INFO"], ["CLIENT", "LIST"], ["ECHO", "last"]]
        )
        assert info.startswith(b"id=%d " % id_) and b" name=me " in info and b" cmd=client|info " in info
        assert (b" name=me " in listed, pong) == (True, b"last")


def test_listings_do_not_pile_up_between_recv_threads(start_node):
    node = start_node("main={count=0},recv={count=8}", ClientBufferMemory=4 * MIB)
    fields = [["SETNAME"], ["SETINFO", "lib-name"], ["SETINFO", "lib-ver"]]
    with Clients(node.port) as clients:
        askers = [clients.connect() for _ in range(100 if SANITIZED else 350)]
        for asker in askers:
            assert asker.pipeline([["CLIENT", *field, "n" * 1024] for field in fields]) == [OK] * 3
        for asker in askers:
            asker.send(encode("CLIENT", "LIST"))
        assert {asker.socket.recv(1) for asker in askers} <= {b"$", b""}
        assert_peak_below(node, 80)
    wait_until(lambda: node.stats()["output_memory"] == 0, "the listings' memory to be given back")


def test_wrong_arguments_get_the_errors_of_redis(connect, peer_port):
    wrong = [["CLIENT", "LIST", *words] for words in (["x"], ["TYPE"], ["TYPE", "x"], ["ID", "x"], ["x", "y"])]
    kills = ["", "x", "ID 0", "ID 0 x", "ID 5 x", "TYPE x", "USER x", "SKIPME x", "x y", "TYPE master", "ID 999999"]
    wrong += [["CLIENT", "KILL", *words.split()] for words in kills]
    wrong += [["CLIENT", "UNBLOCK", *words.split()] for words in ("", "x", "0", "x x", "1 x", "1 ERROR x")]
    with connect() as client, RespClient(peer_port) as peer:
        assert client.pipeline(wrong) == peer.pipeline(wrong)
        assert client("CLIENT", "LIST", "ID", *range(1100)) == error("ERR syntax error")


def test_info_has_only_fields_of_redis_and_all_that_libraries_need(clients):
    names = {field.split("=")[0] for field in clients("CLIENT", "INFO").decode().split()}
    numbers = "id age idle db sub psub multi qbuf qbuf-free obl argv-mem oll omem tot-mem"
    assert names == set(f"{numbers} addr fd name flags ssub multi-mem cmd user resp lib-name lib-ver".split())


def test_omem_finds_the_client_that_does_not_read(clients):
    slow = clients.connect()
    id_ = slow("CLIENT", "ID")
    clients("SET", "large", "v" * MIB)
    slow.send(encode("GET", "large") * 24)
    wait_until(lambda: 4 * MIB < int(listing(clients)[id_]["omem"]) < 25 * MIB, "its replies to show")
    assert all(len(slow.receive()) == MIB for _ in range(24))
    assert listing(clients)[id_]["omem"] == "0"


def test_a_native_client_shows_its_work_and_loses_it_when_killed(shared_node, clients):
    def work():
        [fields] = listing(clients, "TYPE", "native").values()
        assert (fields["addr"], fields["protocol"]) == (address_of(native), "native")
        return [int(fields[name]) for name in ("transactions", "locks", "scans")]

    with shared_node.native() as native:
        table = Table(native, "numbers", "n:int64:key").create().fill((number,) for number in range(50))
        ended, kept = native.begin(), native.begin()
        assert [ended.write(b"a", b"1"), *(kept.write(key, b"1") for key in (b"b", b"c", b"c"))] == [Status.OK] * 4
        table.open_scan(batch_rows=1)
        wait_until(lambda: work() == [2, 3, 1], "all of its work to show")
        assert ended.commit() == Status.OK
        wait_until(lambda: work() == [1, 2, 1], "the transaction to go")

        assert clients("CLIENT", "KILL", "TYPE", "native") == 1
        assert native.replies_until_closed() == []
        wait_until(lambda: b"open_transactions:0\r\nopen_scans:0" in clients("INFO", "clients"), "its work to end")
        assert clients.own.pipeline([["GET", "c"], ["SET", "b", 2], ["DEL", "a", "b"]]) == [NULL, OK, 2]


def test_kill_closes_those_that_meet_every_condition(clients):
    by_id, by_address, in_the_old_form, spared = (clients.connect() for _ in range(4))
    subscriber, id_ = clients.subscribe("news"), by_id("CLIENT", "ID")
    assert by_address("PING") == in_the_old_form("PING") == spared("PING") == PONG
    for conditions in (["TYPE", "pubsub"], ["ADDR", address_of(spared)], ["MAXAGE", 1000]):
        assert clients("CLIENT", "KILL", "ID", id_, *conditions) == 0
    assert clients("CLIENT", "KILL", "ID", id_, "USER", "default", "TYPE", "normal") == 1
    assert clients("CLIENT", "KILL", "ADDR", address_of(by_address)) == clients("CLIENT", "KILL", "TYPE", "pubsub") == 1
    assert clients("CLIENT", "KILL", address_of(in_the_old_form)) == OK
    assert all(client.is_closed() for client in (by_id, by_address, in_the_old_form, subscriber))
    assert clients("CLIENT", "KILL", "ID", id_) == 0
    assert spared("PING") == PONG


def test_a_client_kills_itself_only_if_it_says_so_and_gets_the_answer(clients):
    id_ = clients("CLIENT", "ID")
    assert clients("CLIENT", "KILL", "ID", id_) == 0
    clients.own.send(encode("CLIENT", "KILL", "ID", id_, "SKIPME", "no") + encode("SET", "after", 1))
    assert clients.own.receive() == 1 and clients.own.is_closed()
    assert clients.connect()("EXISTS", "after") == 0


def test_a_killed_client_that_was_blocked_takes_nothing(clients):
    clients.await_blocked(0)
    blocked = clients.block("BLPOP", "jobs", 0, then=[["SET", "behind", 1]])
    assert clients.own.pipeline([["CLIENT", "KILL", address_of(blocked)], ["RPUSH", "jobs", "x"]]) == [OK, 1]
    assert blocked.is_closed()
    clients.await_blocked(0)
    assert clients.own.pipeline([["LPOP", "jobs"], ["EXISTS", "behind"]]) == [b"x", 0]


@pytest.mark.parametrize(
    ("way", "reply"),
    [([], NULL_ARRAY), (["TIMEOUT"], NULL_ARRAY), (["ERROR"], error("UNBLOCKED client unblocked via CLIENT UNBLOCK"))],
)
def test_unblock_ends_the_wait_and_keeps_the_connection(clients, way, reply):
    clients.await_blocked(0)
    waiter = clients.connect()
    id_ = waiter("CLIENT", "ID")
    assert clients("CLIENT", "UNBLOCK", id_, *way) == 0
    clients.block("BLPOP", "nothing", "none", 0, client=waiter, then=[["PING"]])
    assert clients.own.pipeline([["CLIENT", "UNBLOCK", id_, *way]] * 2) == [1, 0]
    assert [waiter.receive(), waiter.receive()] == [reply, PONG]
