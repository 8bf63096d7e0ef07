"""SUBSCRIBE, PUBLISH and their kin."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from capped import MIB, assert_idle, assert_peak_below
from differential import SEED
from harness import FAULTY_NODE, PATIENCE_SECONDS, SANITIZED, wait_until
from listeners import CROWD, Clients, replies_to
from native import Status
from resp_client import NULL, NULL_ARRAY, OK, PONG, QUEUED, Typed, encode, error, is_error

RESET = Typed("+", b"RESET")
NAMES = [b"a", b"b", b"ab", b"", b"\x00\r\n", b"*", b"a*", b"?", b"[ab]", b"n" * 300]
KEYS = [b"k%d" % i for i in range(24)]
SUBSCRIBES = ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"]
UNSUBSCRIBES = ["UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE"]


@pytest.fixture(scope="module", params=["single", "wide", "query"])
def shared_node(request, start_module_node):
    return start_module_node(request.param, Durability="commit" if request.param == "wide" else "none")


def await_no_subscribers(clients):
    listings = [["PUBSUB", "CHANNELS"], ["PUBSUB", "SHARDCHANNELS"], ["PUBSUB", "NUMPAT"]]
    wait_until(lambda: clients.own.pipeline(listings) == [[], [], 0], "the subscribers to go")


@pytest.fixture
def clients(shared_node):
    with Clients(shared_node.port) as opened:
        await_no_subscribers(opened)
        yield opened


def elements(reply):
    return reply.value if isinstance(reply, Typed) and reply.kind == ">" else reply


def comparable(command, replies):
    """Takes out the orders that a server may choose: of patterns, of listed channels, and of ending all."""
    if command[:1] == ["HELLO"]:
        return [type(reply) for reply in replies]
    if command[:1] == ["PUBSUB"] and "CHANNELS" in "".join(command[1:2]) and isinstance(replies[0], list):
        return sorted(replies[0])
    if len(command) == 1 and command[0] in UNSUBSCRIBES:
        names = sorted(repr(elements(reply)[1]) for reply in replies)
        return names, [(type(reply), elements(reply)[::2]) for reply in replies]
    return replies if command else sorted(replies, key=repr)


def random_command(chooser):
    names = chooser.choices(NAMES, k=chooser.choice([0, 1, 1, 2, 4]))
    listing = chooser.choice(["CHANNELS", "SHARDCHANNELS", "NUMSUB", "SHARDNUMSUB", "NUMPAT", "nosuch"])
    others = [["PING"], ["PING", "x"], ["GET", "absent"], ["RESET"], ["HELLO", 2], ["HELLO", 3], ["HELLO", 3]]
    choices = [
        [chooser.choice(SUBSCRIBES), *names],
        [chooser.choice(UNSUBSCRIBES), *names],
        ["PUBSUB", listing, *names],
    ]
    return chooser.choice([*choices, choices[0], chooser.choice(others)])


def test_replies_and_messages_agree_with_a_real_server(clients, peer_port):
    chooser = random.Random(SEED)
    with Clients(peer_port) as peer:
        await_no_subscribers(peer)
        listeners = [(clients.connect(version), peer.connect(version)) for version in (2, 3, 2, 3)]
        for _ in range(150 if SANITIZED else 500):
            command = random_command(chooser)
            ours, theirs = (comparable(command, replies_to(client, command)) for client in chooser.choice(listeners))
            assert ours == theirs, command
            payload = chooser.randbytes(chooser.choice([0, 5, 5, 5000, 20_000]))
            publish = [chooser.choice(["PUBLISH", "PUBLISH", "SPUBLISH"]), chooser.choice(NAMES), payload]
            assert clients(*publish) == peer(*publish), publish
            for pair in listeners:
                ours, theirs = (comparable([], replies_to(client)) for client in pair)
                assert ours == theirs, publish


def test_reset_makes_a_connection_as_new(start_node, tmp_path):
    (tmp_path / "password").write_text("secret\n")
    (tmp_path / "password").chmod(0o600)
    with Clients(start_node("wide", PasswordFile=tmp_path / "password").port) as clients:
        client = clients.connect()
        assert clients("AUTH", "secret") == OK
        client("HELLO", 3, "AUTH", "default", "secret", "SETNAME", "old")
        client.pipeline([["SELECT", 3], ["SET", "k", 3], ["WATCH", "k"], ["SUBSCRIBE", "a"], ["PSUBSCRIBE", "*"]])
        assert client.pipeline([["SET", "k", 4], ["MULTI"], ["INCR", "k"], ["RESET"]]) == [OK, OK, QUEUED, RESET]
        assert clients("PUBLISH", "a", "x") == 0
        assert is_error(client("GET", "k"), "NOAUTH")
        commands = [["AUTH", "secret"], ["CLIENT", "GETNAME"], ["GET", "k"], ["MULTI"], ["EXEC"]]
        assert client.pipeline(commands) == [OK, NULL, NULL, OK, []]


@pytest.mark.parametrize("command", [["RESET"], ["HELLO", 2]], ids=lambda command: command[0])
def test_messages_keep_their_version_up_to_the_reply_that_changes_it(clients, command):
    for _ in range(10):
        listener = clients.subscribe("a", version=3)
        clients.own.send(encode("PUBLISH", "a", "x") * 300)
        listener.send(encode(*command))
        while (reply := listener.receive()) == Typed(">", [b"message", b"a", b"x"]):
            pass
        assert reply == RESET or reply[0] == b"server"
        for _ in range(300):
            clients.own.receive()
        assert all(push == [b"message", b"a", b"x"] for push in replies_to(listener))
        listener.__exit__()


def test_subscribing_is_refused_inside_multi(clients):
    for name in (*SUBSCRIBES, *UNSUBSCRIBES):
        replies = clients.own.pipeline([["MULTI"], [name, "a"], ["EXEC"]])
        assert replies[1] == error("ERR Command not allowed inside a transaction")
        assert is_error(replies[2], "EXECABORT")


def test_a_name_past_the_limit_is_refused(clients):
    for command in (["SUBSCRIBE", bytes(70_000)], ["PSUBSCRIBE", bytes(70_000)], ["PUBLISH", bytes(70_000), "x"]):
        assert clients(*command) == error("ERR channel or pattern is longer than 64 KiB")
    assert clients("PING") == PONG


def test_all_subscribers_see_one_order_which_keeps_each_publisher_s(clients):
    count, chooser = 200 if SANITIZED else 1000, random.Random(SEED)
    listeners = [clients.subscribe("a", "b", version=2 + i % 2) for i in range(4)]
    listeners.append(clients.subscribe("?", command="PSUBSCRIBE"))
    pipelines = [[] for _ in range(3)]
    for name, commands in enumerate(pipelines):
        for i in range(count):
            publish = [
                "PUBLISH",
                chooser.choice("aaab"),
                f"{name} {i} ".encode() + bytes(chooser.choice([1] * 50 + [9000])),
            ]
            write = ["SET", chooser.choice(KEYS), i]
            commands.extend(chooser.choice([[publish]] * 4 + [[write, publish], [["MULTI"], write, publish, ["EXEC"]]]))
    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(clients.connect().pipeline, commands) for commands in pipelines]:
            assert not any(map(is_error, future.result()))
    heard = [[elements(push)[-2:] for push in replies_to(listener)] for listener in listeners]
    assert all(each == heard[0] for each in heard)
    for name, commands in enumerate(pipelines):
        published = [[command[1].encode(), command[2]] for command in commands if command[0] == "PUBLISH"]
        assert [message for message in heard[0] if message[1].startswith(b"%d " % name)] == published


def test_whoever_gets_a_message_finds_its_publisher_s_earlier_writes(clients):
    listener, reader = clients.subscribe("a"), clients.connect()
    for i in range(30):
        commands = [*(["SET", key, i] for key in KEYS), ["PUBLISH", "a", i]]
        clients.own.send(b"".join(encode(*command) for command in commands))
        assert listener.receive() == [b"message", b"a", b"%d" % i]
        assert reader.pipeline([["GET", key] for key in KEYS]) == [b"%d" % i] * len(KEYS)
        assert [clients.own.receive() for _ in commands][-1] == 1


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_message_stays_behind_a_write_that_waits_for_a_lock(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with Clients(node.port) as clients:
        listener = clients.subscribe("a")
        for key in KEYS[:5]:
            with node.native() as native:
                assert native.call(native.WRITE, key, b"v", transaction=1, flags=native.BEGIN).status == Status.OK
                clients.own.send(encode("SET", key, 1) + encode("PUBLISH", "a", key))
                assert not listener.is_answered()
            assert listener.receive() == [b"message", b"a", key]
            assert [clients.own.receive(), clients.own.receive()] == [OK, 1]


def test_an_exec_that_does_not_run_publishes_nothing(clients):
    listener, publish = clients.subscribe("a"), ["PUBLISH", "a", "never"]
    assert clients.own.pipeline([["WATCH", "w"], ["SET", "w", 1], ["MULTI"], publish, ["EXEC"]])[-1] == NULL_ARRAY
    assert is_error(clients.own.pipeline([["MULTI"], publish, ["NOSUCH"], ["EXEC"]])[-1], "EXECABORT")
    assert clients.own.pipeline([["MULTI"], publish, ["DISCARD"]])[-1] == OK
    assert clients.own.pipeline([["MULTI"], ["PUBLISH", "a", "ran"], ["EXEC"]])[-1] == [1]
    assert replies_to(listener) == [[b"message", b"a", b"ran"]]


def test_a_script_s_messages_keep_their_order_even_if_it_then_fails(clients):
    listener = clients.subscribe("a")
    script = "for i = 1, 3 do redis.call('PUBLISH', 'a', i) end error('late')"
    assert is_error(clients.own.pipeline([["PUBLISH", "a", 0], ["EVAL", script, 0], ["PUBLISH", "a", 4]])[1])
    assert [int(push[2]) for push in replies_to(listener)] == [*range(5)]


def test_a_publisher_that_closes_at_once_is_still_heard(clients):
    listener, publisher = clients.subscribe("a"), clients.connect()
    publisher.send(b"PUBLISH a inline\r\n" * 100)
    publisher.socket.shutdown(socket.SHUT_WR)
    assert [listener.receive() for _ in range(100)] == [[b"message", b"a", b"inline"]] * 100


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_nobody_hears_of_a_write_that_a_crash_could_undo(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    with Clients(node.port) as clients:
        listeners = [clients.subscribe(i) for i in range(6)]
        bystander = clients.subscribe("free")
        with node.steered_by("slow-disk"):
            for i, key in enumerate(KEYS[:4]):
                clients.connect().send(encode("SET", key, 1) + encode("PUBLISH", i, "x"))
            clients.connect().send(b"MULTI\r\nPUBLISH 4 x\r\nSET k4 1\r\nEXEC\r\n")
            wait_until(lambda: node.stats()["rows"] == 5, "the writes to run")
            clients.connect().send(encode("GET", KEYS[0]) + encode("PUBLISH", 5, "x"))
            assert clients("PUBLISH", "free", "x") == 1
            assert bystander.receive() == [b"message", b"free", b"x"]
            assert not any(listener.is_answered() for listener in listeners)
        assert [listener.receive() for listener in listeners] == [[b"message", b"%d" % i, b"x"] for i in range(6)]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_slow_subscriber_meets_the_output_limit_and_harms_no_other(start_node, layout):
    node = start_node(layout, ClientOutputLimit=MIB)
    with Clients(node.port) as clients:
        slow, quick, payload = clients.subscribe("a"), clients.subscribe("a"), bytes(100_000)
        for _ in range(1000):
            receivers = clients("PUBLISH", "a", payload)
            assert quick.receive() == [b"message", b"a", payload]
            if receivers == 1:
                break
        assert receivers == 1
        assert "past ClientOutputLimit" in node.log()
        while not slow.is_closed():
            slow.replies.read1(MIB)


@pytest.mark.parametrize("count", [150, 250], ids=["at the end of a turn", "in a pause"])
def test_no_subscriber_is_closed_for_messages_that_its_socket_would_take(start_node, count):
    with Clients(start_node(ClientBufferMemory=4 * MIB).port) as clients:
        listeners, payload = [clients.subscribe("a") for _ in range(count)], bytes(9000 if count < 200 else 20_000)
        assert clients.own.pipeline([["MULTI"], *[["PUBLISH", "a", payload]] * 2, ["EXEC"]])[-1] == [count] * 2
        expected = encode("message", "a", payload) * 2
        assert all(listener.replies.read(len(expected)) == expected for listener in listeners)


def test_subscribers_share_a_large_message_even_after_a_larger_one(start_node):
    node = start_node(ClientOutputLimit=4 * MIB, ClientBufferMemory=512 * MIB)
    with Clients(node.port) as clients:
        overrun, listeners = clients.subscribe("a"), [clients.subscribe("b") for _ in range(100)]
        commands = [["MULTI"], ["PUBLISH", "a", bytes(5 * MIB)], ["PUBLISH", "b", bytes(MIB)], ["EXEC"]]
        assert clients.own.pipeline(commands)[-1] == [1, 100]
        assert overrun.is_closed()
        assert listeners[-1].receive() == [b"message", b"b", bytes(MIB)]
        assert_peak_below(node, 80)


def test_a_publisher_that_outruns_delivery_goes_on_when_that_has_caught_up(clients):
    listener, count = clients.subscribe("a"), 10_000
    flood = encode("PUBLISH", "a", "x") * count
    clients.own.send(encode("MULTI") + flood + encode("EXEC") + flood)
    replies = b"+OK\r\n" + b"+QUEUED\r\n" * count + b"*%d\r\n" % count + b":1\r\n" * 2 * count
    assert clients.own.replies.read(len(replies)) == replies
    messages = encode("message", "a", "x") * 2 * count
    assert listener.replies.read(len(messages)) == messages


def test_messages_that_gather_for_many_subscribers_leave_by_themselves_and_before_a_close(clients):
    listeners = [clients.subscribe("a") for _ in range(100)]
    for _ in range(5):
        sent = [b"%d" % i + bytes(40_000 * (i == 10)) for i in range(20)]
        assert [clients("PUBLISH", "a", payload) for payload in sent] == [len(listeners)] * len(sent)
        leaver = listeners.pop()
        leaver.socket.shutdown(socket.SHUT_WR)
        expected = b"".join(encode("message", "a", payload) for payload in sent)
        assert all(listener.replies.read(len(expected)) == expected for listener in listeners)
        assert leaver.replies.read() == expected


def test_a_reshape_carries_subscribers_and_loses_no_message(node):
    with Clients(node.port) as clients, node.native() as admin:
        listeners = [
            clients.subscribe("a", command=command, version=version) for command in SUBSCRIBES for version in (2, 3)
        ]
        layouts, count = ["wide", "query", "four-stage", "single"], 300
        for layout in layouts:
            clients.own.send(b"".join(encode(name, "a", i) for i in range(count) for name in ("PUBLISH", "SPUBLISH")))
            assert admin.reshape(layout).status == Status.OK
            assert [clients.own.receive() for _ in range(2 * count)] == [4, 2] * count
        for i, listener in enumerate(listeners):
            pushes = replies_to(listener)
            assert {type(push) for push in pushes} == {Typed if i % 2 else list}
            assert [int(elements(push)[-1]) for push in pushes] == [*range(count)] * len(layouts)
        node.stop()
        assert all(listener.is_closed() for listener in listeners)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_crowd_of_subscribers_costs_no_cpu_and_all_get_a_message(start_node, layout):
    node = start_node(layout, MaxClients=CROWD + 10)
    with Clients(node.port) as clients:
        crowd = clients.crowd(lambda _: ["SUBSCRIBE", "a"])
        assert all(each.recv(100).endswith(b":1\r\n") for each in crowd)
        assert_idle(node)
        assert clients("PUBLISH", "a", "x") == CROWD
        assert {each.recv(100) for each in crowd} == {encode("message", "a", "x")}
