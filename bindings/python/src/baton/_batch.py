"""Any mix of operations in one round trip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar, cast

from . import _native, _operations
from ._operations import Data, Key, Lock, Row
from ._session import Session, worst_of
from .errors import Error, UsageError

T = TypeVar("T")

_UNSENT = object()


class Result(Generic[T]):
    """The outcome of one operation, once its batch has been sent."""

    def __init__(self) -> None:
        self._outcome: Any = _UNSENT

    @property
    def error(self) -> Exception | None:
        if self._outcome is _UNSENT:
            raise UsageError("the batch has not been sent")
        return self._outcome if isinstance(self._outcome, Exception) else None

    @property
    def value(self) -> T:
        """Raises the operation's error, if it has one."""
        if self.error:
            raise self.error
        return cast(T, self._outcome)


class Batch:
    """It is sent at the end of its `with` block, unless that raises. It is not atomic. One thread at a time."""

    def __init__(self, session: Session, raise_errors: bool) -> None:
        self._session = session
        self._raises_errors = raise_errors
        self._queue: list[tuple[_native.Operation, Result[Any]]] = []

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.send()

    @property
    def kv(self) -> BatchKv:
        return BatchKv(self)

    def table(self, name: str) -> BatchTable:
        return BatchTable(self, name)

    def send(self) -> None:
        """Runs the operations that were added since the last send, and gives each its result."""
        queue, self._queue = self._queue, []
        try:
            outcomes, failures = self._session.try_all([operation for operation, _ in queue])
        except Error as error:
            for _, result in queue:
                result._outcome = error
            raise
        for place, (_, result) in enumerate(queue):
            result._outcome = outcomes[place]
        if failures and self._raises_errors:
            raise worst_of([outcomes[place] for place in failures])

    def _add(self, operation: _native.Operation) -> Result[Any]:
        result: Result[Any] = Result()
        self._queue.append((operation, result))
        return result


class BatchTable:
    """The calls of a table on one row, for a batch."""

    def __init__(self, batch: Batch, name: str) -> None:
        self._add = batch._add
        self.name = name

    def get(self, key: Key, *, columns: Iterable[str] | None = None, lock: Lock | None = None) -> Result[Row | None]:
        return self._add(_operations.reads(self.name, [key], columns, lock)[0])

    def get_by(self, index: str, key: Key, *, lock: Lock | None = None) -> Result[Row | None]:
        return self._add(_operations.unique_read(self.name, index, key, lock))

    def put(self, row: Mapping[str, Any]) -> Result[None]:
        return self._add(_operations.row_write(_native.WRITE, self.name, row))

    def insert(self, row: Mapping[str, Any]) -> Result[None]:
        return self._add(_operations.row_write(_native.INSERT, self.name, row))

    def update(self, key: Key, changes: Mapping[str, Any] | None = None, /, **more: Any) -> Result[None]:
        return self._add(_operations.update(self.name, key, changes, more))

    def delete(self, key: Key) -> Result[bool]:
        return self._add(_operations.delete(self.name, key))


class BatchKv:
    """The calls of `kv` on one key, for a batch."""

    def __init__(self, batch: Batch) -> None:
        self._add = batch._add

    def get(self, key: Data, *, lock: Lock | None = None) -> Result[bytes | None]:
        return self._add(_operations.reads(None, [key], None, lock)[0])

    def put(self, key: Data, value: Data) -> Result[None]:
        return self._add(_operations.kv_write(_native.WRITE, key, value))

    def insert(self, key: Data, value: Data) -> Result[None]:
        return self._add(_operations.kv_write(_native.INSERT, key, value))

    def update(self, key: Data, value: Data) -> Result[None]:
        return self._add(_operations.kv_write(_native.UPDATE, key, value))

    def delete(self, key: Data) -> Result[bool]:
        return self._add(_operations.delete(None, key))
