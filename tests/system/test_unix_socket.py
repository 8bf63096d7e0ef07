"""UnixSocket: a path on which the node listens as well."""

import socket
import stat
import tempfile
from pathlib import Path

import pytest
import redis

from certificates import Pki, RespOver, resp_at_path
from harness import baton, batond, run
from resp_client import OK, PONG, RespClient, is_error


@pytest.fixture
def path():
    """Short enough for a socket, which pytest's own folders may not be."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        yield Path(directory) / "baton.sock"


def failed_start(path):
    return batond("--port", 0, "--set", "Durability=none", "--set", f"UnixSocket={path}", status=3).stderr


@pytest.mark.parametrize("layout", ["single", "wide", "four-stage"])
def test_the_path_serves_each_protocol_beside_the_port(start_node, layout, path):
    node, value = start_node(layout, UnixSocket=path), bytes(3 << 20)
    with redis.Redis(unix_socket_path=str(path)) as client, RespClient(node.port) as by_port:
        assert client.set("large", value) and client.set("key", "value")
        assert client.get("large") == by_port("GET", "large") == value
    assert run("redis-cli", "-s", path, "GET", "key").stdout == "value\n"
    assert run("curl", "-fsS", "--noproxy", "*", "--unix-socket", path, "http://localhost/health").stdout == "ok\n"


def test_the_tools_take_the_path_as_a_host(start_node, path, tmp_path):
    assert f"can't connect to {path}: No such file" in baton("get", "key", "--host", path, status=3).stderr
    assert "File name too long" in baton("get", "key", "--host", "/" + "x" * 200, status=3).stderr
    pki = Pki(tmp_path)
    start_node("wide", UnixSocket=path, **pki.node.settings)
    baton("put", "key", "value", "--host", path)
    assert baton("get", "key", "--host", path, "--tls-ca", pki.ca).stdout == "value\n"
    for protocol in ("native", "resp"):
        baton("bench", "--host", path, "--protocol", protocol, "-o", 5)


def test_its_clients_and_the_path_live_through_a_reshape(start_node, path):
    node = start_node(UnixSocket=path)
    with resp_at_path(path) as before:
        assert before("SET", "key", "value") == OK
        node.baton("reshape", "wide")
        with resp_at_path(path) as after:
            assert before("GET", "key") == after("GET", "key") == b"value"


def test_client_list_gives_the_whole_path_as_the_address(start_node, path):
    longest = Path(str(path).ljust(107, "x"))
    start_node(UnixSocket=longest)
    with resp_at_path(longest) as client:
        assert f" addr={longest}:0 ".encode() in client("CLIENT", "LIST")


def test_it_needs_the_password_and_may_do_without_tls(start_node, path, password_file, tmp_path):
    pki = Pki(tmp_path)
    start_node(UnixSocket=path, PasswordFile=password_file, **pki.node.settings)
    sealed = RespOver(pki.context().wrap_socket(resp_at_path(path).socket, server_hostname="localhost"))
    with resp_at_path(path) as plain, sealed:
        for client in (plain, sealed):
            assert is_error(client("GET", "key"), "NOAUTH")
            assert client("AUTH", "open sesame") == OK


@pytest.mark.parametrize("umask", ["000", "077"])
def test_the_file_is_for_the_nodes_user_and_group_and_goes_at_a_stop(start_node, path, umask):
    node = start_node(UnixSocket=path, prefix=["sh", "-c", f'umask {umask}; exec "$@"', "-"])
    assert stat.filemode(path.stat().st_mode) == "srw-rw----"
    node.stop()
    assert not path.exists()


def test_the_file_that_a_killed_node_left_is_replaced(start_node, path):
    node = start_node(UnixSocket=path)
    node.kill()
    assert path.is_socket()
    node.restart()
    with resp_at_path(path) as client:
        assert client("PING") == PONG


def test_a_running_nodes_file_is_left_alone(start_node, path):
    start_node(UnixSocket=path)
    assert f"UnixSocket: another program listens on {path}" in failed_start(path)
    with resp_at_path(path) as client:
        assert client("PING") == PONG


def test_a_stop_leaves_the_file_of_a_node_that_has_taken_the_path(start_node, path):
    first = start_node(UnixSocket=path)
    path.unlink()
    start_node(UnixSocket=path)
    first.stop()
    with resp_at_path(path) as client:
        assert client("PING") == PONG


def test_a_file_that_is_no_socket_is_left_alone(path):
    path.write_text("precious")
    assert f"UnixSocket: {path} exists, and is no socket" in failed_start(path)
    assert path.read_text() == "precious"


def test_a_missing_folder_is_named(path):
    assert f"UnixSocket: can't listen on {path}/inside: No such file" in failed_start(path / "inside")


def test_a_start_that_fails_leaves_no_file(path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        batond("--port", other.getsockname()[1], "--set", "Durability=none", "--set", f"UnixSocket={path}", status=3)
    assert not path.exists()


def test_check_refuses_too_long_a_path():
    message = batond("--check", "--set", f"UnixSocket=/{'x' * 107}", status=2).stderr
    assert "UnixSocket: the path has 108 bytes, and a socket's may have 107 at most" in message
