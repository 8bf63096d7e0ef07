"""RESP by hand, for tests that need exact replies or exact bytes."""

import select
import socket
from dataclasses import dataclass

from harness import PATIENCE_SECONDS, wait_until


@dataclass(frozen=True)
class Typed:
    """A reply whose type Python has no plain value for: `kind` is its first byte."""

    kind: str
    value: object


OK = Typed("+", b"OK")
PONG = Typed("+", b"PONG")
QUEUED = Typed("+", b"QUEUED")
NULL = Typed("$", None)
NULL_ARRAY = Typed("*", None)


def error(text):
    return Typed("-", text.encode())


def is_error(reply, opening=""):
    return isinstance(reply, Typed) and reply.kind == "-" and reply.value.startswith(opening.encode())


def as_dict(pairs):
    """Of a RESP3 map, or of RESP2's names and values in turn."""
    return pairs if isinstance(pairs, dict) else dict(zip(pairs[::2], pairs[1::2], strict=True))


def encode(*arguments):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in arguments]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class RespClient:
    """Bulk strings come back as bytes, integers as int, arrays as lists, maps as dicts, and the rest as Typed."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()

    def __call__(self, *arguments):
        self.send(encode(*arguments))
        return self.receive()

    def pipeline(self, commands):
        encoded = [encode(*command) for command in commands]
        self.send(b"".join(encoded))
        return [self.receive() for _ in encoded]

    def send(self, data):
        self.socket.sendall(data)

    def receive(self):
        line = self.replies.readline()
        assert line.endswith(b"\r\n"), f"the connection ended with {line!r}"
        kind, text = chr(line[0]), line[1:-2]
        if kind in "+-_,#(":
            return Typed(kind, text)
        number = int(text)
        if kind == ":":
            return number
        if number == -1:
            return Typed(kind, None)
        if kind == "%":
            return {self.receive(): self.receive() for _ in range(number)}
        if kind in "*~>":
            elements = [self.receive() for _ in range(number)]
            return elements if kind == "*" else Typed(kind, elements)
        body = self.replies.read(number)
        assert self.replies.read(2) == b"\r\n"
        return body if kind == "$" else Typed(kind, body)

    def is_answered(self, seconds=0.03):
        """Whether the reply to a lone command comes within a moment. A slow machine can only turn True into False."""
        return bool(select.select([self.socket], [], [], seconds)[0])

    def repeat_until_held(self, command, reply):
        """Sends the command until it gets no answer. Until then each answer must be `reply`."""

        def is_held():
            self.send(encode(*command))
            if not self.is_answered():
                return True
            assert self.receive() == reply, f"{command} was answered"
            return False

        wait_until(is_held, f"{command} to be held")

    def is_closed(self):
        """Waits for the next byte, or for the end."""
        try:
            return self.replies.read(1) == b""
        except ConnectionResetError:
            return True
