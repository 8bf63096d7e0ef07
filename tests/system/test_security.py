"""The promises of "Security" in docs/reference/limits.md. Those about guessing are in test_connections.py."""

import signal

import pytest

from harness import FAULTY_NODE, PATIENCE_SECONDS
from native import Status
from resp_client import OK, RespClient, is_error

PASSWORD = b"open sesame"


def test_the_password_is_in_no_reply_log_or_trace(start_node, password_file):
    node = start_node("three-stage", program=FAULTY_NODE, prefix=["prlimit", "--core=0"], PasswordFile=password_file)
    with RespClient(node.port) as client, node.native(PASSWORD) as admin, node.connect() as scraper:
        assert is_error(client("AUTH", PASSWORD + b"!"), "WRONGPASS")
        assert client("AUTH", PASSWORD) == OK
        scraper.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        with scraper.makefile("rb") as metrics:
            shown = [
                metrics.read(),
                admin.stats(),
                client("CONFIG", "GET", "*"),
                client("INFO"),
                client("CLIENT", "LIST"),
            ]
        admin.send(admin.READ, b"fault:require")
        assert node.wait() == -signal.SIGABRT
    [trace] = node.directory.glob("*trace*")
    assert "sesame" not in repr(shown) + trace.read_text() + node.log()


@pytest.mark.parametrize("opcode", ["HELLO", "WRITE"])
def test_a_large_native_request_is_refused_at_its_header_before_the_password_is_given(
    start_node, password_file, opcode
):
    node = start_node(PasswordFile=password_file, LoginTimeout=PATIENCE_SECONDS * 2000)
    with node.native(password=None) as client:
        frame = client.frame(getattr(client, opcode), value=bytes(17 << 10))
        client.socket.sendall(client.PREAMBLE + frame[: client.REQUEST.size])
        [refusal] = client.replies_until_closed()
        assert refusal.status != Status.OK


def test_the_node_does_not_open_a_path_that_a_reshape_names(node, tmp_path):
    (tmp_path / "wide.conf").write_text('ThreadConfig = "wide";\n')
    with node.native() as client:
        assert client.reshape(str(tmp_path / "wide.conf")).status == Status.REFUSED
        assert client.stats()["reshapes"] == 0


def test_each_start_hashes_keys_with_another_secret(node):
    def order_of_keys():
        with RespClient(node.port) as client:
            assert set(client.pipeline(["SET", i, 1] for i in range(200))) == {OK}
            return client("KEYS", "*")

    first = order_of_keys()
    node.restart()
    second = order_of_keys()
    assert sorted(first) == sorted(second)
    assert first != second
