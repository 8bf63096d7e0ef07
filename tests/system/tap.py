"""A relay in front of a server, which keeps what clients send and can change what they get back."""

import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from native import NativeClient


class Request(NamedTuple):
    opcode: int
    flags: int
    table: int
    transaction: int
    key: bytes
    value: bytes


class Tap:
    def __init__(self, server_port, alter=lambda replies: replies):
        self.server_port = server_port
        self.alter = alter
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.streams = []  # for each connection, its pieces as (when, bytes)
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.streams.append([])
                threading.Thread(target=self._relay, args=(client, self.streams[-1]), daemon=True).start()

    def _relay(self, client, stream):
        def keep(data):
            stream.append((time.monotonic(), data))
            return data

        with client, suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.server_port)) as server:
            back = threading.Thread(target=self._pump, args=(server, client, self.alter), daemon=True)
            back.start()
            self._pump(client, server, keep)
            back.join()

    @staticmethod
    def _pump(source, sink, change):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                sink.sendall(change(data))
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def requests(self, *opcodes):
        """The native requests with one of these opcodes, connection by connection."""
        found = []
        for stream in self.streams:
            data = b"".join(piece for _, piece in stream)
            at = len(NativeClient.PREAMBLE)
            while at < len(data):
                length, _, opcode, flags, _, key_length, table, transaction = NativeClient.REQUEST.unpack_from(data, at)
                body = data[at + NativeClient.REQUEST.size : at + length]
                found.append(Request(opcode, flags, table, transaction, body[:key_length], body[key_length:]))
                at += length
        return [request for request in found if request.opcode in opcodes]
