"""One socket, and a logical connection on it for each call that runs at the same time. Any thread.

So a thread that waits for a lock holds up no other. It takes no lock of Python's, which a fork or a signal's handler
could find taken: each step that threads share is one operation on a list or a dict.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from weakref import WeakSet, WeakValueDictionary

from . import _native
from .errors import UsageError


class Link:
    """A logical connection, for one thread at a time."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self.channel = socket.take_channel()
        self.reconnections = 0

    def make_ready(self) -> None:
        """Dials again if that is needed. After an error here, nothing was sent."""
        self.reconnections = self.channel.reconnect()

    def schema(self, table: str) -> _native.Schema:
        # A node that has restarted may have given a table's number to another.
        reconnections, schema = self.socket.schemas.get(table, (None, None))
        return schema if schema and reconnections == self.reconnections else self.open(table)

    def open(self, table: str) -> _native.Schema:
        self.forget(table)
        schema = self.channel.open_table(table)
        self.socket.schemas[table] = self.reconnections, schema
        return schema

    def forget(self, table: str) -> None:
        self.socket.schemas.pop(table, None)

    def release(self) -> None:
        self.socket.idle.append(self.channel)


class Socket:
    def __init__(self, root: _native.Channel) -> None:
        self.root = root  # only ever shared, so that no thread is in it
        self.process = os.getpid()
        self.idle: list[_native.Channel] = []
        self.channels: WeakValueDictionary[int, _native.Channel] = WeakValueDictionary()
        self.schemas: dict[str, tuple[int, _native.Schema]] = {}
        _SOCKETS.add(self)

    def take_channel(self) -> _native.Channel:
        try:
            return self.idle.pop()
        except IndexError:
            channel = self.root.share()
            self.channels[id(channel)] = channel
            return channel

    def close(self) -> None:
        self.root.close()
        for reference in self.channels.valuerefs():
            if channel := reference():
                channel.close()


class Pool:
    """`dial` takes the address that a sharded node has named, or None for the one that the program gave."""

    def __init__(self, dial: Callable[[str | None], _native.Channel], address: str | None = None) -> None:
        self._dial = dial
        self._address = address
        self._socket = Socket(dial(address))
        self._others: dict[str, Pool] = {}
        self.is_closed = False

    def lease(self) -> Link:
        """It is ready for a call. Release it afterwards."""
        if self.is_closed:
            raise UsageError("the connection is closed")
        if self._socket.process != os.getpid():
            self._socket = Socket(self._dial(self._address))
        link = Link(self._socket)
        link.make_ready()
        return link

    def other(self, address: str) -> Pool:
        """The pool for another group's primary. It lasts as long as this one."""
        if address not in self._others:
            fresh = Pool(self._dial, address)
            if self._others.setdefault(address, fresh) is not fresh or self.is_closed:
                fresh.close()
        return self._others[address]

    def close(self) -> None:
        self.is_closed = True
        self._socket.close()
        for other in list(self._others.values()):
            other.close()


_SOCKETS: WeakSet[Socket] = WeakSet()


def _leave_sockets_to_parent() -> None:
    for socket in _SOCKETS:
        socket.root.close_inherited_descriptor()


os.register_at_fork(after_in_child=_leave_sockets_to_parent)
