"""The wire format of include/baton/wire.h by hand, so that tests control every frame and don't rest on libbaton."""

import itertools
import json
import re
import select
import socket
import struct
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

STATUS_HEADER = Path(__file__).resolve().parents[2] / "include/baton/status.h"
Status = IntEnum(
    "Status", {name: int(code) for name, code in re.findall(r"X\((\w+), (\d+),", STATUS_HEADER.read_text())}
)

KEY_BYTES_MAX = 64 << 10
VALUE_BYTES_MAX = 64 << 20


class NativeReply(NamedTuple):
    id: int
    status: int
    body: bytes


class Operations:
    """The five operations, each waiting for its reply, on top of `call`."""

    READ, INSERT, UPDATE, WRITE, DELETE = range(1, 6)
    COMMIT, ROLLBACK = 16, 17
    HELLO, STATS, RESHAPE, CHECKPOINT, BACKUP = range(32, 37)
    BEGIN, SHARED, EXCLUSIVE = 1, 2, 4

    def read(self, key, lock=0):
        return self.call(self.READ, key, flags=lock)

    def get(self, key, lock=0):
        """The value, or None."""
        reply = self.read(key, lock)
        assert reply.status in (Status.OK, Status.NO_SUCH_ROW), reply
        return reply.body if reply.status == Status.OK else None

    def insert(self, key, value):
        return self.call(self.INSERT, key, value).status

    def update(self, key, value):
        return self.call(self.UPDATE, key, value).status

    def write(self, key, value):
        return self.call(self.WRITE, key, value).status

    def delete(self, key):
        return self.call(self.DELETE, key).status


class NativeClient(Operations):
    """One socket. `call` waits for its reply; `send` returns an id for `wait`; `receive` takes any reply.

    With `password=None` it sends nothing, not even the preamble.
    """

    PREAMBLE = b"\xbaBTN\r\n" + struct.pack("<H", 1)
    REQUEST = struct.Struct("<IIBBHIII")
    REPLY = struct.Struct("<IIHH")

    def __init__(self, node, password=b""):
        self.socket = node.connect()
        self.input = bytearray()
        self.early = {}
        self.ids = itertools.count(1)
        self.transaction_numbers = itertools.count(1)
        if password is not None:
            self.socket.sendall(self.PREAMBLE + self.frame(self.HELLO, value=password, request_id=next(self.ids)))
            self.hello = self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    @classmethod
    def frame(
        cls, opcode, key=b"", value=b"", *, request_id=0, flags=0, table=0, transaction=0, partition_key_length=0
    ):
        length = cls.REQUEST.size + len(key) + len(value)
        header = cls.REQUEST.pack(length, request_id, opcode, flags, partition_key_length, len(key), table, transaction)
        return header + key + value

    def take(self, count):
        while len(self.input) < count:
            data = self.socket.recv(256 << 10)
            assert data, "the node closed the connection"
            self.input += data
        taken = bytes(self.input[:count])
        del self.input[:count]
        return taken

    def receive(self):
        length, request_id, status, _ = self.REPLY.unpack(self.take(self.REPLY.size))
        return NativeReply(request_id, status, self.take(length - self.REPLY.size))

    def send(self, opcode, key=b"", value=b"", **header):
        request_id = header.setdefault("request_id", next(self.ids))
        self.socket.sendall(self.frame(opcode, key, value, **header))
        return request_id

    def wait(self, request_id):
        while request_id not in self.early:
            reply = self.receive()
            assert reply.id not in self.early, "a request was answered twice"
            self.early[reply.id] = reply
        return self.early.pop(request_id)

    def is_answered(self, request_id, seconds=0.02):
        """Whether the reply comes within a moment. A slow machine can only turn True into False."""
        while request_id not in self.early and (self.input or select.select([self.socket], [], [], seconds)[0]):
            reply = self.receive()
            self.early[reply.id] = reply
        return request_id in self.early

    def call(self, opcode, key=b"", value=b"", **header):
        return self.wait(self.send(opcode, key, value, **header))

    def send_all(self, requests):
        """Writes requests, each (opcode, key, value, header) or a prefix of that, in one piece. Returns their ids."""
        ids, frames = [], []
        for request in requests:
            ids.append(next(self.ids))
            frames.append(self.frame(*request[:3], request_id=ids[-1], **(request[3] if len(request) > 3 else {})))
        self.socket.sendall(b"".join(frames))
        return ids

    def pipeline(self, requests):
        """Writes all before it reads any, and returns the replies in the order of the requests."""
        return [self.wait(request_id) for request_id in self.send_all(requests)]

    def replies_until_closed(self):
        """What the node says before it closes the socket."""
        replies = []
        try:
            while self.input or self.socket.recv(1, socket.MSG_PEEK):
                replies.append(self.receive())
        except ConnectionResetError:
            pass
        return replies

    def begin(self):
        return NativeTransaction(self)

    def stats(self):
        return json.loads(self.call(self.STATS).body)

    def reshape(self, layout="", responsiveness=None):
        return self.call(self.RESHAPE, b"" if responsiveness is None else bytes([responsiveness]), layout.encode())


class NativeTransaction(Operations):
    def __init__(self, client):
        self.client = client
        self.number = next(client.transaction_numbers)
        self.has_begun = False

    def request(self, opcode, key=b"", value=b"", flags=0, **header):
        """For NativeClient.pipeline."""
        flags |= 0 if self.has_begun else self.BEGIN
        self.has_begun = True
        return opcode, key, value, {"flags": flags, "transaction": self.number, **header}

    def send(self, *arguments, **header):
        return self.client.send_all([self.request(*arguments, **header)])[0]

    def call(self, *arguments, **header):
        return self.client.wait(self.send(*arguments, **header))

    def commit(self):
        return self.call(self.COMMIT).status

    def rollback(self):
        return self.call(self.ROLLBACK).status
