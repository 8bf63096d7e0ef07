"""Keyspace events: the same as a real server's, in the order of the changes, and only of what is on disk."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pytest

from differential import SEED, check_agreement, version_of
from harness import FAULTY_NODE, SANITIZED, wait_until
from listeners import Clients, replies_to
from native import Status
from resp_client import NULL, OK, encode, is_error
from test_resp_differential import GENERATORS

PIPELINES, SEQUENCES = (10, 100) if SANITIZED else (40, 500)
KEYS = [b"k%d" % i for i in range(24)]

each_generator = pytest.mark.parametrize("make_generator", GENERATORS, ids=lambda generator: generator.__name__)


@pytest.fixture(scope="module", params=["single", "wide", "query"])
def shared_node(request, start_module_node):
    return start_module_node(request.param, Durability="commit" if request.param == "query" else "none")


@pytest.fixture
def peer(peer_port):
    with Clients(peer_port) as opened:
        yield opened


def listen(clients, letters="KA"):
    assert clients("FLUSHALL") == clients("CONFIG", "SET", "notify-keyspace-events", letters) == OK
    return clients.subscribe("__key*", command="PSUBSCRIBE")


def events_so_far(listener):
    return [(channel, payload) for _, _, channel, payload in replies_to(listener)]


def names_so_far(listener):
    return b" ".join(name for _, name in events_so_far(listener)).decode()


def without_past_deadlines(commands):
    """For a SET with one, Redis 7 makes the key and lets it expire. Later servers delete it, as baton does."""
    return [each[:3] if each[0] == "SET" and {"EXAT", "PxAt"} & set(each[3:]) else each for each in commands]


def without(name, events):
    return [event for event in events if event[1] != name and not event[0].endswith(b":" + name)]


def comparable_events(generator, listeners):
    """Redis 7.0's XCLAIM and XAUTOCLAIM make a consumer only if they claim something, so it may lack one to delete."""
    heard = [events_so_far(listener) for listener in listeners]
    if generator.peer_version >= (7, 2):
        return heard
    return [without(b"xgroup-createconsumer", without(b"xgroup-delconsumer", each)) for each in heard]


@each_generator
def test_a_pipeline_has_a_real_server_s_events(shared_node, clients, peer, make_generator):
    generator = make_generator(f"{SEED} events {shared_node.layout}", version_of(peer))
    listeners, count = [listen(each, "KAn") for each in (clients, peer)], 0
    for _ in range(PIPELINES):
        check_agreement(generator, clients.own, peer.own, without_past_deadlines(generator.pipeline()))
        ours, theirs = comparable_events(generator, listeners)
        # Several ldms may run a pipeline's commands on different keys in either order.
        if shared_node.layout == "wide":
            ours, theirs = (sorted(events, key=lambda event: event[0]) for events in (ours, theirs))
        assert ours == theirs
        count += len(ours)
    assert count > PIPELINES


def without_repeats(events):
    return [pair for pair, _ in groupby(zip(events[::2], events[1::2], strict=True))]


@each_generator
def test_commands_one_by_one_have_a_real_server_s_events_in_its_order(start_node, peer, make_generator):
    generator = make_generator(f"{SEED} one by one", version_of(peer))
    with Clients(start_node("wide").port) as clients:
        listeners = [listen(each, "KEAnm") for each in (clients, peer)]
        for _ in range(SEQUENCES):
            commands = without_past_deadlines(generator.sequence())
            replies = [clients(*command) for command in commands]
            peer.own.pipeline(commands)
            ours, theirs = comparable_events(generator, listeners)
            assert without(b"keymiss", ours) == without(b"keymiss", theirs), commands
            # A command that fails may or may not have looked for its key, and Redis looks for some twice.
            if len(commands) == 1 and not is_error(replies[0]) and commands[0][0] != "XREAD":
                assert without_repeats(ours) == without_repeats(theirs), commands


@pytest.mark.parametrize("letters", ["", "KE", "A", "K$", "Eg", "El", "KEn", "Km"])
def test_the_letters_choose_the_events_as_on_a_real_server(clients, peer, letters):
    heard = []
    for server in (clients, peer):
        listener = listen(server, letters)
        for command in ("SELECT 3", "SET a 1", "RPUSH b x", "GET c", "DEL a b"):
            server(*command.split())
        heard.append(events_so_far(listener))
    assert heard[0] == heard[1]


def test_a_key_that_expires_is_announced_once_whether_or_not_it_is_read(clients):
    listener = listen(clients, "Ex")
    clients.own.pipeline([["SET", key, 1, "PX", 1] for key in KEYS] + [["RPUSH", "list", 1], ["PEXPIRE", "list", 1]])
    wait_until(lambda: clients("MGET", *KEYS[:6]) == [NULL] * 6 and clients("GET", KEYS[6]) == NULL, "the deadlines")
    heard = [listener.receive()[2:] for _ in range(len(KEYS) + 1)]
    assert sorted(heard) == sorted([b"__keyevent@0__:expired", key] for key in (*KEYS, b"list"))
    assert events_so_far(listener) == []


def test_a_deadline_in_the_past_deletes(clients):
    listener = listen(clients)
    clients.own.pipeline([["SET", "a", 1, "EXAT", 1], ["SET", "a", 1], ["SET", "a", 2, "EXAT", 1]])
    assert names_so_far(listener) == "set del"


def test_a_woken_client_s_events_follow_those_of_the_command_that_woke_it(clients):
    listener = listen(clients)
    for key in KEYS[:12]:
        waiter = clients.block("BLPOP", key, 0)
        assert clients("RPUSH", key, "x") == 1
        assert waiter.receive() == [key, b"x"]
        assert names_so_far(listener) == "rpush lpop del"


def test_a_key_s_events_keep_the_order_of_its_changes_whoever_makes_them(clients):
    listener = listen(clients)
    commands = [["SETNX", "a", 1], ["SET", "b", 1], ["DEL", "a"], ["SETNX", "a", 1], ["DEL", "a", *KEYS[:3]]] * 20

    def change(client):
        for _ in range(10):
            client.pipeline(commands)

    with ThreadPoolExecutor() as pool:
        list(pool.map(change, [clients.connect() for _ in range(4)]))
    names = [name for channel, name in events_so_far(listener) if channel.endswith(b":a")]
    assert names == [b"set", b"del"] * max(len(names) // 2, 1)


def test_a_message_follows_the_events_of_its_connection_s_earlier_commands(clients):
    listener = listen(clients)
    for key in KEYS:
        clients.own.pipeline([["SET", key, 1], ["PUBLISH", "__key", "published"]])
        assert names_so_far(listener) == "set published"


def test_a_native_transaction_is_announced_at_its_commit_and_only_then(shared_node, clients):
    listener = listen(clients)
    with shared_node.native() as native:
        for number, (end, names) in enumerate([(native.ROLLBACK, ""), (native.COMMIT, "set set")], 1):
            assert native.call(native.WRITE, b"a", b"v", transaction=number, flags=native.BEGIN).status == Status.OK
            assert native.call(native.WRITE, b"b", b"v", transaction=number).status == Status.OK
            assert names_so_far(listener) == ""
            assert native.call(end, transaction=number).status == Status.OK
            assert names_so_far(listener) == names
        native.write(b"c", b"v")
        native.delete(b"c")
        assert names_so_far(listener) == "set del"


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_an_event_waits_for_its_change_to_reach_the_disk(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    with Clients(node.port) as clients:
        listener = listen(clients)
        with node.steered_by("slow-disk"):
            clients.own.send(encode("SET", "a", 1))
            wait_until(lambda: node.stats()["rows"] == 1, "the write to run")
            assert not listener.is_answered()
        assert clients.own.receive() == OK
        assert names_so_far(listener) == "set"


def test_events_go_on_across_a_reshape(node):
    with Clients(node.port) as clients, node.native() as admin:
        listener = listen(clients)
        for layout in ("wide", "query", "single"):
            clients.own.send(encode("INCR", "n") * 500)
            assert admin.reshape(layout).status == Status.OK
            for _ in range(500):
                clients.own.receive()
            assert names_so_far(listener).split() == ["incrby"] * 500
