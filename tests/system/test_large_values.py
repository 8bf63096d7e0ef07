"""A large value goes to the socket straight from its row, which may change before the client reads."""

import pytest

from resp_client import OK, RespClient, encode, is_error

VALUE_BYTES = 300_000


def value(letter):
    return letter.encode() * VALUE_BYTES


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_an_unread_reply_keeps_its_value_whatever_happens_to_the_row(start_node, layout):
    with RespClient(start_node(layout).port) as client:
        assert client("SET", "key", value("a")) == OK
        steps = [(("GET", "key"), value("a"))] * 40  # more than the socket holds
        steps += [
            (("SET", "key", value("b")), OK),
            (("GET", "key"), value("b")),
            (("APPEND", "key", "!"), VALUE_BYTES + 1),
            (("GETSET", "key", value("c")), value("b") + b"!"),
            (("GETEX", "key", "EX", 1000), value("c")),
            (("GETDEL", "key"), value("c")),
            (("SET", "other", value("d")), OK),
        ]
        replies = client.pipeline(command for command, _ in steps)
        assert [reply == expected for reply, (_, expected) in zip(replies, steps, strict=True)] == [True] * len(steps)


def test_a_refused_write_answers_only_its_error_and_leaves_the_value(start_node):
    with RespClient(start_node(DataMemory="8M").port) as client:
        assert client("SET", "key", value("a")) == OK
        assert is_error(client("GETSET", "key", b"b" * 9_000_000), "OOM")
        assert client("GET", "key") == value("a")


def test_a_client_may_leave_with_large_replies_unread(node):
    with RespClient(node.port) as stayer:
        assert stayer("SET", "key", value("a")) == OK
        with RespClient(node.port) as leaver:
            leaver.send(encode("GET", "key") * 100)
            assert leaver.receive() == value("a")
            assert stayer("SET", "key", value("b")) == OK
        assert stayer("GET", "key") == value("b")
