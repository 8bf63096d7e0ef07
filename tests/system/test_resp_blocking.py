"""Commands that wait for an element. The differential test has their replies when they need not wait."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from capped import assert_idle
from harness import FAULTY_NODE, PATIENCE_SECONDS, SANITIZED
from listeners import CROWD, Clients
from native import Status
from resp_client import NULL, NULL_ARRAY, OK, PONG, QUEUED, Typed, encode, is_error

# Keys are placed by a random secret. Several ldms own some of these each, all but certainly.
SPREAD = [b"q%d" % i for i in range(24)]


@pytest.fixture(scope="module", params=["single", "wide", "query"])
def shared_node(request, start_module_node):
    return start_module_node(request.param, Durability="commit" if request.param == "wide" else "none")


@pytest.fixture
def clients(shared_node):
    with Clients(shared_node.port) as opened:
        opened.await_blocked(0)
        assert opened("FLUSHALL") == OK
        yield opened


@pytest.mark.parametrize("others", [[], SPREAD], ids=["one key", "many keys"])
def test_clients_are_served_in_the_order_of_their_coming(clients, others):
    waiters = [clients.block("BLPOP", *others[: i % 2 * len(others)], "q", 0) for i in range(6)]
    assert clients("RPUSH", "q", 0) == 1
    assert waiters[0].receive() == [b"q", b"0"]
    clients.await_blocked(5)
    clients.block("BLPOP", "q", 0, client=waiters[0])
    assert clients("RPUSH", "q", *range(1, 8)) == 7
    assert [waiter.receive()[1] for waiter in [*waiters[1:], waiters[0]]] == [b"%d" % i for i in range(1, 7)]
    assert clients("LRANGE", "q", 0, -1) == [b"7"]


def test_a_newcomer_does_not_pass_a_client_that_has_been_woken(clients):
    for key in SPREAD[:6]:
        waiter = clients.block("BLPOP", *SPREAD, 0)
        assert clients.own.pipeline([["RPUSH", key, "x"], ["BLPOP", key, 0.001]]) == [1, NULL_ARRAY]
        assert waiter.receive() == [key, b"x"]


def test_a_newcomer_stays_behind_all_woken_clients_whichever_ldms_they_need(start_node):
    with Clients(start_node("main={count=0},ldm={count=4}").port) as clients:
        for extra in [0, 1] * 4:
            waiters = [clients.block("BLPOP", "q", key, 0) for key in SPREAD[:8]]
            clients.own.send(encode("RPUSH", "q", *range(8 + extra)) + encode("BLPOP", "q", 0))
            assert [int(waiter.receive()[1]) for waiter in waiters] == [*range(8)]
            if not extra:
                clients.connect()("RPUSH", "q", 8)
            assert [clients.own.receive(), clients.own.receive()] == [8 + extra, [b"q", b"8"]]

        # This one's wait is over before it has begun, but there is an element for it.
        waiters, leaver = [clients.block("BLPOP", "q", key, 0) for key in SPREAD], clients.connect()
        leaver.send(encode("RPUSH", "q", *SPREAD, "x") + encode("BLPOP", "q", 0.001))
        leaver.socket.shutdown(socket.SHUT_WR)
        assert [leaver.receive(), leaver.receive()[0]] == [len(SPREAD) + 1, b"q"]


def test_a_client_on_one_partition_is_served_before_the_next_command(clients):
    waiter = clients.block("BLMOVE", "{t}a", "{t}b", "LEFT", "LEFT", 0)
    commands = [["RPUSH", "{t}a", "x"], ["LLEN", "{t}a"], ["LPOP", "{t}a"], ["LPOP", "{t}b"]]
    assert clients.own.pipeline(commands) == [1, 0, NULL, b"x"]
    assert waiter.receive() == b"x"


def test_a_timeout_comes_never_early_and_each_at_its_own_time(clients):
    patient = clients.block("BLPOP", "q", 10 * PATIENCE_SECONDS)
    commands = [
        (0.12, ["BLPOP", *SPREAD, 0.12]),
        (0.0005, ["BRPOP", "q", "0.0005"]),
        (0.09, ["BLMOVE", "q", "r", "LEFT", "LEFT", 0.09]),
        (0.03, ["XREAD", "BLOCK", 30, "STREAMS", "s", "$"]),
        (0.06, ["BLMPOP", 0.06, 1, "q", "LEFT"]),
    ]

    def wait(client, seconds, command):
        started = time.monotonic()
        assert client(*command) == NULL_ARRAY
        assert time.monotonic() - started >= seconds, command

    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(wait, clients.connect(), *each) for each in commands]:
            future.result()
    assert clients.connect(3)("BLPOP", "q", 0.001) == Typed("_", b"")
    assert clients("RPUSH", "q", "x") == 1
    assert patient.receive() == [b"q", b"x"]


def test_the_timeout_of_a_command_that_was_served_does_not_end_the_next(clients):
    clients("RPUSH", "q", "x")
    waiter = clients.connect()
    assert waiter("BLPOP", "q", 0.05) == [b"q", b"x"]
    clients.block("BLPOP", "q", 0, client=waiter)
    assert clients("BLPOP", "other", 0.1) == NULL_ARRAY
    clients("RPUSH", "q", "y")
    assert waiter.receive() == [b"q", b"y"]


def test_a_client_sees_its_key_only_after_the_whole_command_or_exec(clients):
    waiter = clients.block("BLPOP", "q", 0)
    assert clients("LPUSH", "q", "a", "b", "c") == 3
    assert waiter.receive() == [b"q", b"c"]
    clients("DEL", "q")

    clients.block("BLPOP", "q", *SPREAD, 0, client=waiter)
    undone = [["RPUSH", "q", "a"], ["LLEN", "q"], ["DEL", "q"], ["RPUSH", "q", "b"], ["SET", "q", "text"], ["DEL", "q"]]
    assert clients.own.pipeline([["MULTI"], *undone, ["EXEC"]])[-1] == [1, 1, 1, 1, OK, 1]
    fed = [["RPUSH", SPREAD[0], "later key"], ["RPUSH", "q", "a"], ["LPUSH", "q", "b"], ["LLEN", "q"]]
    assert clients.own.pipeline([["MULTI"], *fed, ["EXEC"]])[-1] == [1, 1, 2, 2]
    assert waiter.receive() == [b"q", b"b"]


def test_a_script_wakes_clients_at_its_end_and_never_blocks_itself(clients):
    waiter = clients.block("BLPOP", *SPREAD, "q", 0)
    script = """
        local nothing = redis.call('BLPOP', 'q', 0)
        redis.call('RPUSH', 'q', 'a')
        return {nothing == false, redis.call('LPUSH', 'q', 'b')}
    """
    assert clients("EVAL", script, 0) == [1, 2]
    assert waiter.receive() == [b"q", b"b"]

    clients.block("BLPOP", "r", 0, client=waiter)
    assert is_error(clients("EVAL", "redis.call('RPUSH', 'r', 'kept') error('late')", 0))
    assert waiter.receive() == [b"r", b"kept"]


def test_clients_that_await_another_type_are_passed_over_and_keep_waiting(clients):
    commands = [["BZPOPMIN", "k", 0], ["BLPOP", "k", 0], ["BZMPOP", 0, 2, "other", "k", "MAX"]]
    lowest, popper, highest = (clients.block(*command) for command in commands)
    assert clients("RPUSH", "k", "x") == 1
    assert popper.receive() == [b"k", b"x"]
    assert clients("ZADD", "k", 1, "a", 2, "b") == 2
    assert (lowest.receive(), highest.receive()) == ([b"k", b"a", b"1"], [b"k", [[b"b", b"2"]]])


def test_nothing_blocks_inside_multi(clients):
    commands = [
        ["BLPOP", "q", 0],
        ["BLMOVE", "q", "r", "LEFT", "LEFT", 0],
        ["BLMPOP", 0, 1, "q", "LEFT"],
        ["XREAD", "BLOCK", 0, "STREAMS", "s", "$"],
        ["RPUSH", "q", "x"],
        ["BRPOP", "q", 0],
    ]
    replies = clients.own.pipeline([["MULTI"], *commands, ["EXEC"]])
    assert replies == [OK, *[QUEUED] * 6, [NULL_ARRAY, NULL, NULL_ARRAY, NULL_ARRAY, 1, [b"q", b"x"]]]


def test_a_client_on_many_keys_takes_exactly_one_element(clients):
    pushers = [clients.connect() for _ in SPREAD]
    for _ in range(5):
        waiter = clients.block("BLPOP", *SPREAD, *SPREAD, 0)
        for pusher, key in zip(pushers, SPREAD, strict=True):
            pusher.send(encode("RPUSH", key, key))
        assert [pusher.receive() for pusher in pushers] == [1] * len(SPREAD)
        key, element = waiter.receive()
        left = clients.own.pipeline([["LPOP", each] for each in SPREAD])
        assert (element, left) == (key, [NULL if each == key else each for each in SPREAD])


def test_no_job_is_lost_or_taken_twice_while_timeouts_race_with_pushes(clients):
    queues, count = SPREAD[:6], 150 if SANITIZED else 600

    def produce(client, name):
        for i in range(count):
            assert client("RPUSH", queues[i % len(queues)], f"{name}{i}") > 0

    def consume(client, command):
        taken = []
        while not all(producer.done() for producer in producers) or client("EXISTS", *queues):
            if (reply := client(*command)) != NULL_ARRAY:
                taken.append(reply[1] if isinstance(reply, list) else None)
        return taken

    commands = [["BLPOP", *queues, 0.001], ["BRPOP", *queues[::-1], 0.002], ["BLPOP", queues[0], 0.001]]
    commands += [["BLMOVE", queues[i], queues[i + 1], "LEFT", "RIGHT", 0.001] for i in (1, 3)]
    with ThreadPoolExecutor(8) as pool:
        producers = [pool.submit(produce, clients.connect(), name) for name in "ab"]
        consumers = [pool.submit(consume, clients.connect(), command) for command in commands]
        taken = [job for future in consumers for job in future.result() if job]
    assert sorted(taken) == sorted(f"{name}{i}".encode() for name in "ab" for i in range(count))


@pytest.mark.parametrize("keys", [["q"], ["q", *SPREAD]], ids=["one key", "many keys"])
def test_a_client_that_has_gone_takes_nothing(clients, keys):
    closed, reset, half_closed, staying = (clients.block("BLPOP", *keys, 0) for _ in range(4))
    reset.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    for client in (closed, reset):
        client.__exit__()
    half_closed.socket.shutdown(socket.SHUT_WR)
    assert half_closed.receive() == NULL_ARRAY
    clients.await_blocked(1)
    assert clients("RPUSH", "q", "a", "b") == 2
    assert staying.receive() == [b"q", b"a"]
    assert clients("LRANGE", "q", 0, -1) == [b"b"]


def test_a_client_that_hangs_up_while_blocked_takes_nothing_with_its_later_blocking_commands(clients):
    clients("RPUSH", "full", "a", "b")
    leaver = clients.block("BLPOP", "q", 0, then=[["BLPOP", "full", 0], ["INCR", "n"], ["BRPOP", "full", 0]])
    leaver.socket.shutdown(socket.SHUT_WR)
    assert [leaver.receive() for _ in range(4)] == [NULL_ARRAY, NULL_ARRAY, 1, NULL_ARRAY]
    assert leaver.is_closed()

    # This one never has to wait, like `printf ... | nc`.
    writer = clients.connect()
    writer.send(encode("BLPOP", "full", 0) * 2)
    writer.socket.shutdown(socket.SHUT_WR)
    assert [writer.receive(), writer.receive()] == [[b"full", b"a"], [b"full", b"b"]]


def test_an_earlier_timeout_does_not_count_as_hanging_up_while_blocked(clients):
    clients("RPUSH", "full", "a")
    writer = clients.connect()
    assert writer("BLPOP", "q", 0.001) == NULL_ARRAY
    # The command and the end arrive together.
    writer.socket.send(encode("BLPOP", "full", 0), socket.MSG_MORE)
    writer.socket.shutdown(socket.SHUT_WR)
    assert writer.receive() == [b"full", b"a"]


def test_an_element_runs_through_a_chain_of_moves(clients):
    links = list(zip(SPREAD, [*SPREAD[1:], SPREAD[0]], strict=True))
    movers = [clients.block("BLMOVE", source, target, "LEFT", "RIGHT", 0) for source, target in reversed(links)]
    rotator = clients.block("BRPOPLPUSH", SPREAD[0], SPREAD[0], 0)
    last = clients.block("BLPOP", SPREAD[0], 0)
    assert clients("RPUSH", SPREAD[0], "x") == 1
    assert [client.receive() for client in (*movers, rotator, last)] == [*[b"x"] * 25, [SPREAD[0], b"x"]]
    assert clients("DBSIZE") == 0


def test_a_move_to_a_key_of_another_type_fails_and_leaves_the_element_to_the_next(clients):
    mover, popper = clients.block("BLMOVE", "q", "text", "LEFT", "LEFT", 0), clients.block("BLPOP", "q", 0)
    assert (clients("SET", "text", 1), clients("RPUSH", "q", "x")) == (OK, 1)
    assert is_error(mover.receive(), "WRONGTYPE")
    assert popper.receive() == [b"q", b"x"]


# The key `q` of database 0 is awaited, and `source` of database 0 and `q` of database 1 each hold a list.
FEEDS = [
    [["RENAME", "source", "q"]],
    [["COPY", "source", "q"]],
    [["LMOVE", "source", "q", "LEFT", "LEFT"]],
    [["SET", "q", "text"], ["RENAME", "source", "q"]],
    [["SELECT", 1], ["MOVE", "q", 0]],
    [["SELECT", 1], ["COPY", "q", "q", "DB", 0]],
    [["SWAPDB", 1, 0]],
    [["FLUSHDB"], ["RPUSH", "q", "x"]],
    [["FLUSHALL"], ["RPUSH", "q", "x"]],
]


def test_every_way_of_filling_a_key_wakes_its_clients_and_no_others(clients):
    elsewhere = clients.connect()
    elsewhere("SELECT", 2)
    clients.block("BLPOP", "q", 0, client=elsewhere)
    for feed in FEEDS:
        waiter = clients.block("BLPOP", "q", 0)
        setup = [["RPUSH", "source", "x"], ["SELECT", 1], ["RPUSH", "q", "x"], ["SELECT", 0]]
        assert not any(map(is_error, clients.own.pipeline([*setup, *feed])))
        assert waiter.receive() == [b"q", b"x"], feed
        clients.own.pipeline([["FLUSHALL"], ["SELECT", 0]])
    assert clients.blocked_count() == 1


def test_all_readers_of_a_stream_get_an_entry_but_only_one_of_a_group(clients):
    clients.own.pipeline([["XADD", "s", 1, "f", "old"], ["XGROUP", "CREATE", "s", "g", "$"]])
    readers = [clients.block("XREAD", "BLOCK", 0, "STREAMS", "s", key, "$", "$") for key in SPREAD[:5]]
    members = [clients.block("XREADGROUP", "GROUP", "g", name, "BLOCK", 0, "STREAMS", "s", ">") for name in "ab"]
    for number, served in ((2, [*readers, members[0]]), (3, members[1:])):
        entry_id = clients("XADD", "s", number, "f", "new")
        assert [client.receive() for client in served] == [[[b"s", [[entry_id, [b"f", b"new"]]]]]] * len(served)


def test_a_member_of_a_group_hears_that_its_group_has_gone(clients):
    endings = ["DEL s", "DEL s x y", "XGROUP DESTROY s g", "FLUSHALL", "SWAPDB 0 1", "PEXPIRE s 1", "RENAME s t"]
    openings = {**dict.fromkeys(endings, "NOGROUP"), "SET s 1": "WRONGTYPE", "MSET s 1 x 2": "WRONGTYPE"}
    for ending, opening in openings.items():
        assert clients("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM") == OK
        member = clients.block("XREADGROUP", "GROUP", "g", "a", "BLOCK", 0, "STREAMS", "s", ">")
        clients(*ending.split())
        assert is_error(member.receive(), opening), ending
        clients("FLUSHALL")


def test_commands_behind_a_blocked_one_wait_for_it_and_those_before_it_are_answered(clients):
    waiter = clients.connect()
    waiter.send(encode("SET", "before", 1))
    clients.block("BLPOP", "q", 0, client=waiter, then=[["INCR", "n"], ["BLPOP", "q", 0], *[["PING"]] * 5000])
    assert waiter.receive() == OK
    assert clients("GET", "n") == NULL
    clients("RPUSH", "q", "a")
    assert [waiter.receive(), waiter.receive()] == [[b"q", b"a"], 1]
    clients("RPUSH", "q", "b")
    assert [waiter.receive() for _ in range(5001)] == [[b"q", b"b"], *[PONG] * 5000]


def test_a_blocking_command_with_wrong_arguments_is_refused_at_once(clients):
    long_key = bytes(70_000)
    for command in (["BLPOP", "q", long_key, 0], ["BLMOVE", long_key, "q", "LEFT", "LEFT", 0], ["BLPOP", "q", "1e30"]):
        assert is_error(clients(*command), "ERR")
    waiter = clients.connect()
    waiter.send(b"BLPOP q 0\r\n")
    clients.await_blocked(1)
    clients("RPUSH", "q", "inline")
    assert waiter.receive() == [b"q", b"inline"]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_woken_client_waits_for_a_native_lock_and_keeps_its_turn(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with Clients(node.port) as clients, node.native() as native:
        mover, popper = clients.block("BLMOVE", "q", "locked", "LEFT", "LEFT", 0), clients.block("BLPOP", "q", 0)
        assert native.call(native.WRITE, b"locked", b"v", transaction=1, flags=native.BEGIN).status == Status.OK
        assert clients("RPUSH", "q", "a", "b") == 2
        assert not mover.is_answered()
        assert not popper.is_answered(0)
        native.socket.shutdown(socket.SHUT_RDWR)
        assert (mover.receive(), popper.receive()) == (b"a", [b"q", b"b"])


def test_a_reshape_carries_blocked_clients_with_their_order_and_timeouts(node):
    with Clients(node.port) as clients, node.native() as admin:
        waiters = [clients.block("BLPOP", *SPREAD, 0) for _ in range(4)]
        for i, layout in enumerate(["wide", "query", "wide", "single"]):
            timed, started = clients.connect(), time.monotonic()
            timed.send(encode("BLPOP", "other", 0.2) + encode("PING"))
            assert admin.reshape(layout).status == Status.OK
            assert [timed.receive(), timed.receive()] == [NULL_ARRAY, PONG]
            assert time.monotonic() - started >= 0.2
            clients("RPUSH", SPREAD[i], i)
            assert waiters[i].receive() == [SPREAD[i], b"%d" % i]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_stop_closes_blocked_clients_without_feigning_a_timeout(start_node, layout):
    node = start_node(layout, Durability="commit")
    with Clients(node.port) as clients:
        commands = [["BLPOP", "q", 0], ["BLPOP", *SPREAD, 1000], ["XREAD", "BLOCK", 0, "STREAMS", "s", "$"]]
        waiters = [clients.block(*command, then=[["SET", "behind", 1]]) for command in commands]
        node.stop()
        assert all(waiter.is_closed() for waiter in waiters)
    with Clients(node.restart().port) as clients:
        assert clients("DBSIZE") == 0


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_a_woken_client_is_answered_only_when_its_element_is_on_disk(start_node, layout):
    node = start_node(layout, program=FAULTY_NODE, Durability="commit")
    with Clients(node.port) as clients:
        commands = [["BLPOP", "q", 0], ["BLMOVE", "q", "r", "LEFT", "LEFT", 0], ["BLPOP", *SPREAD, "q", 0]]
        waiters = [clients.block(*command) for command in (*commands, ["XREAD", "BLOCK", 0, "STREAMS", "s", "$"])]
        with node.steered_by("slow-disk"):
            clients.connect().send(encode("RPUSH", "q", "a", "b", "c", "d") + encode("XADD", "s", 1, "f", "v"))
            clients.await_blocked(0)
            assert not any(waiter.is_answered() for waiter in waiters)
        assert [waiter.receive() for waiter in waiters][:3] == [[b"q", b"a"], b"b", [b"q", b"c"]]
        node.kill()
    with Clients(node.restart().port) as clients:
        assert (clients("LRANGE", "q", 0, -1), clients("LRANGE", "r", 0, -1)) == ([b"d"], [b"b"])


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_crowd_of_blocked_clients_costs_no_cpu_and_holds_up_nobody(start_node, layout):
    node = start_node(layout, MaxClients=CROWD + 10)
    with Clients(node.port) as clients:
        crowd = clients.crowd(lambda i: ["BLPOP", "q", f"own{i}", i % 2 * 1000])
        clients.await_blocked(CROWD)
        assert_idle(node)
        assert clients("RPUSH", "q", *["x"] * CROWD) == CROWD
        assert {each.recv(100) for each in crowd} == {encode("q", "x")}
        assert clients("DBSIZE") == 0
