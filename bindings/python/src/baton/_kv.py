"""The table `kv`, whose values are the strings that Redis clients see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from . import _native, _operations
from ._operations import Data, Lock
from ._session import Session


class Kv:
    """A str is stored as UTF-8. Values come back as bytes."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def get(self, key: Data, *, lock: Lock | None = None) -> bytes | None:
        return self.get_many([key], lock=lock)[0]

    def get_many(self, keys: Iterable[Data], *, lock: Lock | None = None) -> list[bytes | None]:
        return self._session.run(_operations.reads(None, keys, None, lock))

    def put(self, key: Data, value: Data) -> None:
        self._session.run([_operations.kv_write(_native.WRITE, key, value)])

    def put_many(self, values: Mapping[Any, Data]) -> None:
        self._session.run([_operations.kv_write(_native.WRITE, key, value) for key, value in values.items()])

    def insert(self, key: Data, value: Data) -> None:
        """Raises RowExists if the key is taken."""
        self._session.run([_operations.kv_write(_native.INSERT, key, value)])

    def update(self, key: Data, value: Data) -> None:
        """Raises NoSuchRow if the key is not there."""
        self._session.run([_operations.kv_write(_native.UPDATE, key, value)])

    def delete(self, key: Data) -> bool:
        """Whether the key was there."""
        return bool(self._session.run([_operations.delete(None, key)])[0])
