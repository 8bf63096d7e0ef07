"""The connection commands, the protocol's edges, and passwords."""

import re
import subprocess
import time

import pytest
import redis

from harness import ROOT, run, wait_until
from resp_client import NULL, OK, PONG, QUEUED, RespClient, Typed, encode, error, is_error

WRONG_PASSWORD = error("WRONGPASS invalid username-password pair or user is disabled.")


@pytest.fixture(scope="module")
def node(start_module_node):
    return start_module_node()


@pytest.fixture(scope="module")
def guarded_node(start_module_node, tmp_path_factory):
    password_file = tmp_path_factory.mktemp("secret") / "password"
    password_file.write_text("open sesame\n")
    password_file.chmod(0o600)
    return start_module_node(PasswordFile=password_file)


@pytest.fixture
def client(node):
    with RespClient(node.port) as client:
        assert client("FLUSHALL") == OK
        yield client


@pytest.mark.parametrize("options", [{}, {"protocol": 2}, {"protocol": 3, "client_name": "me"}])
def test_redis_py_works_with_its_defaults(node, options):
    with node.redis(**options) as client:
        assert client.flushall()
        assert client.set("key", "value", ex=100)
        assert client.hset("hash", mapping={"a": 1, "b": 2}) == 2
        assert client.pipeline().get("key").hgetall("hash").execute() == [b"value", {b"a": b"1", b"b": b"2"}]
        assert sorted(client.scan_iter()) == [b"hash", b"key"]
        assert client.info()["db0"]["keys"] == client.dbsize() == 2
        assert client.command()["mset"]["step_count"] == 2
        assert abs(client.time()[0] - time.time()) < 60


def test_hello_describes_the_node_and_switches_the_protocol_in_mid_pipeline(client):
    before, hello, after, _, back = client.pipeline(
        [["GET", "x"], ["HELLO", 3], ["GET", "x"], ["HELLO", 2], ["GET", "x"]]
    )
    assert (before, after, back) == (NULL, Typed("_", b""), NULL)
    assert hello[b"id"] == client("CLIENT", "ID")
    assert (hello[b"proto"], hello[b"mode"], hello[b"role"]) == (3, b"standalone", b"master")
    assert client("HELLO", 4) == error("NOPROTO unsupported protocol version")
    assert client("HELLO", 3, "AUTH") == error("ERR Syntax error in HELLO option 'AUTH'")
    assert client("GET", "x") == NULL


def test_each_connection_has_its_own_id_and_name(node, client):
    assert client("CLIENT", "GETNAME") == NULL
    assert client("CLIENT", "SETNAME", "me") == OK
    assert is_error(client("CLIENT", "SETNAME", "a b"), "ERR Client names cannot contain spaces")
    assert client("client", "getname") == b"me"
    assert client("CLIENT", "SETINFO", "lib-ver", "1.0") == OK
    assert client("CLIENT", "SETINFO", "colour", "red") == error("ERR Unrecognized option 'colour'")
    assert client("CLIENT", "ID", "x") == error("ERR wrong number of arguments for 'client|id' command")
    with RespClient(node.port) as other:
        assert other("CLIENT", "GETNAME") == NULL
        assert other("CLIENT", "ID") != client("CLIENT", "ID")


def test_what_is_absent_is_refused_and_the_connection_stays_open(client):
    assert client("PFADD", "a\r\n", 1) == error("ERR unknown command 'PFADD', with args beginning with: 'a  ' '1' ")
    assert client("CONFIG", "REWRITE") == error("ERR unknown subcommand 'REWRITE'. Try CONFIG HELP.")
    assert is_error(client("CONFIG", "SET", "a", 1), "ERR Unknown option or number of arguments for CONFIG SET - 'a'")
    assert client("PING") == PONG


def test_config_get_shows_settings_by_pattern_in_any_case(client):
    assert client("CONFIG", "GET", "durab*", "DURABILITY") == [b"Durability", b"none"]
    assert client("CONFIG", "GET", "appendonly") == [b"appendonly", b"no"]
    assert client("CONFIG", "GET", "nothing") == []


def test_info_gives_the_sections_asked_for(client):
    assert b"\r\nloading:0\r\n" in client("INFO")
    assert client("INFO", "keyspace") == b"# Keyspace\r\n"
    assert client("INFO", "nothing") == b""


def test_time_has_microseconds(client):
    before = time.time_ns() // 1000
    moments = [int(seconds) * 10**6 + int(rest) for seconds, rest in (client("TIME") for _ in range(20))]
    assert before <= moments[0] <= moments[-1] <= time.time_ns() // 1000
    assert any(moment % 1000 for moment in moments)


@pytest.mark.parametrize("command", ["SCAN +0", "SCAN +1", "SCAN +", "SCAN ++1", "READONLY 1", "READWRITE 1"])
def test_the_edges_of_what_tools_send_are_answered_as_by_redis(client, peer_port, command):
    with RespClient(peer_port) as peer:
        assert client(*command.split()) == peer(*command.split())


@pytest.mark.parametrize("command", ["READONLY", "READWRITE"])
def test_replica_reads_are_declined_in_the_words_that_valkey_cli_expects(client, command):
    assert client(command) == error("ERR This instance has cluster support disabled")


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_redis_cli_stat_shows_true_figures_even_after_a_reshape(start_node, layout):
    node = start_node(layout)
    with RespClient(node.port) as client, node.native() as admin:
        client.pipeline([["SET", i, i] for i in range(100)] + [["MGET", *range(50)]])
        assert admin.reshape("three-stage").status == 0
        assert b"total_commands_processed:103\r\n" in client("INFO", "stats")
        command = ["stdbuf", "-oL", "redis-cli", "-p", str(node.port), "--stat"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tool:
            row = [tool.stdout.readline() for _ in range(3)][-1]
            tool.kill()
    keys, _, clients, blocked, requests, _, connections = row.split()
    assert (keys, clients, blocked, connections) == ("100", "3", "0", "3")
    assert 104 <= int(requests) <= 108, "the tool may send a few commands before its INFO"


def test_command_follows_the_table(client):
    assert client("COMMAND", "COUNT") == len(client("COMMAND")) == len(client("COMMAND", "LIST"))
    get, absent = client("COMMAND", "INFO", "GET", "pfadd")
    assert (get[0], get[1], get[3:6], absent) == (b"get", 2, [1, 1, 1], NULL)
    assert client("COMMAND", "GETKEYS", "MSET", "a", 1, "b", 2) == [b"a", b"b"]


def test_the_manual_names_exactly_the_commands_that_are_there(client):
    section = (ROOT / "docs/reference/redis.md").read_text().split("## Commands")[1].split("##")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("| ")]
    named = {name.lower().encode() for cell in cells for name in re.findall(r"`([A-Z_]+)", cell)}
    assert named == set(client("COMMAND", "LIST"))


def test_quit_answers_all_before_it_and_runs_nothing_after(node, client):
    with RespClient(node.port) as leaver:
        leaver.send(encode("SET", "a", 1) + encode("QUIT") + encode("SET", "b", 1))
        assert [leaver.receive(), leaver.receive()] == [OK, OK]
        assert leaver.is_closed()
    assert client("MGET", "a", "b") == [b"1", NULL]


def test_inline_and_array_commands_may_arrive_a_byte_at_a_time(client):
    stream = b'set a "x\\x00 y"\r\n\r\n*0\r\n' + encode("APPEND", "a", "\r\n") + b"MULTI\nMGET a 'b'\nEXEC\n"
    for byte in stream:
        client.send(bytes([byte]))
        time.sleep(0.001)
    assert [client.receive() for _ in range(5)] == [OK, 6, OK, QUEUED, [[b"x\0 y\r\n", NULL]]]


def test_a_pipeline_of_inline_commands_keeps_each_ones_words(client):
    client.send(b"".join(b"SET k%d v%d\r\nGET k%d\r\n" % (i, i, i) for i in range(2000)))
    assert [client.receive() for _ in range(4000)][1::2] == [b"v%d" % i for i in range(2000)]


@pytest.mark.parametrize(
    ("request_bytes", "cause"),
    [
        (b"*x\r\n", "invalid multibulk length"),
        (b"*2000000\r\n", "invalid multibulk length"),
        (b"*1\r\n:1\r\n", "expected '$', got ':'"),
        (b"*1\r\n$100000000\r\n", "invalid bulk length"),
        (b'GET "a\r\n', "unbalanced quotes in request"),
    ],
)
def test_a_malformed_request_gets_its_error_after_earlier_replies_and_a_close(node, client, request_bytes, cause):
    with RespClient(node.port) as sender:
        sender.send(encode("INCR", "n") + request_bytes + encode("INCR", "n"))
        assert [sender.receive(), sender.receive()] == [1, error(f"ERR Protocol error: {cause}")]
        assert sender.is_closed()
    assert client("GET", "n") == b"1"


@pytest.mark.parametrize("method", [b"POST", b"PUT", b"SET", b"DEL", b"GET"])
@pytest.mark.parametrize("opening", [b"", b"\r\n", b"PING\r\n"])
def test_no_byte_of_an_http_request_runs_as_a_command(node, client, method, opening):
    assert client("SET", "/", "kept") == OK
    with RespClient(node.port) as browser:
        browser.send(opening + method + b" / HTTP/1.1\r\nConnection: close\r\n\r\nSET planted 1\r\n")
        assert b"kept" not in browser.replies.read()
    assert client("MGET", "/", "planted") == [b"kept", NULL]


def test_nothing_runs_before_the_password_is_given(guarded_node):
    with RespClient(guarded_node.port) as client:
        for command in (["PING"], ["SET", "a", 1], ["MULTI"], ["INFO"], ["CONFIG", "GET", "*"]):
            assert client(*command) == error("NOAUTH Authentication required.")
        assert is_error(client("HELLO", 3), "NOAUTH HELLO must be called")
        for guess in (["open"], ["open sesame\0"], [""], ["admin", "open sesame"]):
            assert client("AUTH", *guess) == WRONG_PASSWORD
        assert client("HELLO", 3, "AUTH", "default", "open") == WRONG_PASSWORD
        assert client.pipeline([["AUTH", "open sesame"], ["ECHO", "x" * 50_000]]) == [OK, b"x" * 50_000]
        assert client("GET", "a") == NULL
        assert b"sesame" not in client("INFO", "all") + b"".join(client("CONFIG", "GET", "*"))
    assert "sesame" not in guarded_node.log()


def test_clients_log_in_with_their_defaults(guarded_node):
    with guarded_node.redis(password="open sesame") as client:
        assert client.ping()
    with guarded_node.redis(password="wrong") as client, pytest.raises(redis.AuthenticationError):
        client.ping()
    assert run("redis-cli", "-p", guarded_node.port, "-a", "open sesame", "PING").stdout == "PONG\n"


@pytest.mark.parametrize(("claim", "cause"), [(b"*11\r\n", "multibulk"), (b"*2\r\n$16385\r\n", "bulk")])
def test_a_large_request_is_refused_before_the_password_is_given(guarded_node, claim, cause):
    with RespClient(guarded_node.port) as client:
        client.send(claim)
        assert client.receive() == error(f"ERR Protocol error: unauthenticated {cause} length")
        assert client.is_closed()


def test_redis_cli_pipes_and_scans(node, client):
    stream = b"".join(encode("SET", f"key:{i}", i) for i in range(5000))
    assert b"errors: 0, replies: 5000" in run("redis-cli", "-p", node.port, "--pipe", input=stream, text=False).stdout
    listed = run("redis-cli", "-p", node.port, "--scan", "--pattern", "key:1?").stdout.split()
    assert set(listed) == {f"key:{i}" for i in range(10, 20)}


def test_redis_benchmark_runs_without_a_warning(node, client):
    result = run(
        "redis-benchmark", "-p", node.port, "-n", 1000, "-c", 5, "-P", 4, "--csv", "-t", "ping,set,get,incr,hset,mset"
    )
    assert (len(result.stdout.splitlines()), result.stderr) == (8, "")
    wait_until(lambda: int(client("GET", "counter:__rand_int__")) >= 1000)
