"""CLIENT LIST and CLIENT INFO, by which job queues find their workers."""

from contextlib import ExitStack

import pytest

from capped import MIB, assert_peak_below
from harness import SANITIZED, wait_until
from listeners import Clients
from resp_client import OK, QUEUED, RespClient, encode, error


@pytest.fixture(scope="module", params=["single", "wide"])
def connect(request, start_module_node):
    port = start_module_node(request.param).port
    return lambda: RespClient(port)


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
    with connect() as client, RespClient(peer_port) as peer:
        assert client.pipeline(wrong) == peer.pipeline(wrong)
        assert client("CLIENT", "LIST", "ID", *range(1100)) == error("ERR syntax error")
