"""A table's committed changes, as an iterator."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Literal

from ._operations import Row
from ._pool import Pool
from .errors import ConnectionLost, UsageError

# A close from another thread is noticed between two waits.
_WAIT_SECONDS_MAX = 0.5


@dataclass(frozen=True)
class Change:
    """The `row` of a delete has only the key. After a change that `ends_epoch`, no transaction is half shown."""

    kind: Literal["put", "delete"]
    row: Row
    epoch: int
    ends_epoch: bool


class Watch:
    """One thread iterates, and any may close it. After an error or a timeout, iterating again goes on where it was."""

    def __init__(self, pool: Pool, table: str, from_epoch: int, resume: bytes | None, timeout: float | None) -> None:
        self._link = pool.lease()  # never released: the watch ends with its channel
        self._link.channel.open_watch(table, from_epoch, resume)
        self._timeout = float("inf") if timeout is None else timeout
        self._is_closed = False
        self._place = self._link.channel.watch_place()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Change:
        deadline = time.monotonic() + self._timeout
        try:
            while not self._is_closed:
                if change := self._wait(min(max(deadline - time.monotonic(), 0), _WAIT_SECONDS_MAX)):
                    return change
                if time.monotonic() >= deadline:
                    break
        except UsageError:
            if not self._is_closed:
                raise
        raise StopIteration

    @property
    def place(self) -> bytes:
        """Just after the last change given. A later watch can resume there."""
        return self._place

    def close(self) -> None:
        self._is_closed = True
        self._link.channel.close()

    def _wait(self, seconds: float) -> Change | None:
        channel, wait_ms = self._link.channel, math.ceil(seconds * 1000)
        try:
            change = channel.next_change(wait_ms)
        except ConnectionLost:
            change = channel.next_change(wait_ms)
        self._place = channel.watch_place()
        return Change(*change) if change else None
