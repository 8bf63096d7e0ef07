"""Clients that wait in a blocking command, or listen to channels."""

import re
import resource
import socket
from contextlib import ExitStack

from harness import SANITIZED, wait_until
from resp_client import RespClient, encode

CROWD = 500 if SANITIZED else 10_000


class Clients(ExitStack):
    """Opens connections to one server, and closes them all at its end. Calling it sends a command on its own one."""

    def __init__(self, port):
        super().__init__()
        self.port = port
        self.own = self.connect()

    def __call__(self, *arguments):
        return self.own(*arguments)

    def connect(self, version=2):
        client = self.enter_context(RespClient(self.port))
        if version != 2:
            client("HELLO", version)
        return client

    def blocked_count(self):
        return int(re.search(rb"blocked_clients:(\d+)", self("INFO", "clients"))[1])

    def await_blocked(self, count):
        wait_until(lambda: self.blocked_count() == count, f"{count} blocked clients")

    def block(self, *command, client=None, then=()):
        """Returns a client that has blocked in the command. `then` are pipelined behind it."""
        client, count = client or self.connect(), self.blocked_count()
        client.send(b"".join(encode(*each) for each in (command, *then)))
        self.await_blocked(count + 1)
        return client

    def subscribe(self, *names, command="SUBSCRIBE", version=2):
        client = self.connect(version)
        client.send(encode(command, *names))
        for _ in names:
            client.receive()
        return client

    def crowd(self, command):
        """Returns the sockets of CROWD clients, each of which has sent command(i)."""
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        sockets = [self.enter_context(socket.create_connection(("127.0.0.1", self.port))) for _ in range(CROWD)]
        for i, each in enumerate(sockets):
            each.sendall(encode(*command(i)))
        return sockets


def replies_to(client, command=()):
    """All that comes, up to the answer to a PING behind the command. That follows what has been published."""
    client.send((encode(*command) if command else b"") + encode("PING", "end"))
    replies = []
    while (reply := client.receive()) not in (b"end", [b"pong", b"end"]):
        replies.append(reply)
    return replies
