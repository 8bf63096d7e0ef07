"""Transactions. The node lets every operation fail alone, and this file decides which failures end the transaction."""

from __future__ import annotations

import copy
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

from . import _native
from ._batch import Batch
from ._kv import Kv
from ._operations import READS, Row
from ._pool import Link, Pool
from ._query import Query
from ._rows import Rows
from ._session import Session, delete_on, run_on, start_scan
from .errors import ConnectionLost, Error, PermanentError, TransactionAborted, UsageError, after_write


class _Steps(Session):
    """The state of one transaction. Threads take turns."""

    def __init__(self, pool: Pool) -> None:
        self._link = pool.lease()
        self._link.channel.begin()
        self._reconnections = self._link.reconnections
        self._turn = RLock()
        self._failure: Error | None = None
        self._has_written = False
        # A generator may be collected on any thread, so it only marks its scan, and the next step closes that.
        self._scans: set[_native.Scan] = set()
        self._finished_scans: list[_native.Scan] = []
        self.ignores_errors = False
        self.has_ended = False

    def _fail(self, error: BaseException) -> None:
        if self._failure or (self.ignores_errors and isinstance(error, PermanentError)):
            return
        if isinstance(error, Error):
            self._failure = copy.copy(error)  # without the traceback, which would keep the callers' frames alive
        else:
            self._failure = UsageError(f"the transaction was rolled back by {error!r}")
        self._link.channel.rollback()

    @contextmanager
    def _step(self) -> Iterator[Link]:
        with self._turn:
            if self.has_ended:
                raise UsageError("the transaction has ended")
            if self._failure:
                raise copy.copy(self._failure)
            try:
                self._link.make_ready()
                if self._link.reconnections != self._reconnections:
                    raise ConnectionLost("the connection was lost, and the transaction was rolled back")
                while self._finished_scans:
                    scan = self._finished_scans.pop()
                    scan.close()
                    self._scans.discard(scan)
                yield self._link
            except BaseException as error:
                self._fail(error)
                raise

    def try_all(self, operations: list[_native.Operation]) -> tuple[list[Any], list[int]]:
        with self._step() as link:
            self._has_written = self._has_written or any(each[0] not in READS for each in operations)
            results, failures = run_on(link, operations)
            # Those that only found the transaction rolled back say least about why.
            failures.sort(key=lambda place: isinstance(results[place], TransactionAborted))
            for place in failures:
                self._fail(results[place])
            return results, failures

    def scan(self, table: str, query: Query) -> Generator[Row, None, None]:
        with self._step() as link:
            scan, rows = start_scan(link, table, query)
            self._scans.add(scan)
        try:
            while rows is not None:
                yield from rows
                with self._step():
                    rows = scan.fetch()
        finally:
            self._finished_scans.append(scan)

    def delete_where(self, table: str, query: Query) -> int:
        with self._step() as link:
            self._has_written = True
            return delete_on(link, table, query)

    def commit(self) -> None:
        with self._turn:
            try:
                with self._step() as link:
                    for scan in self._scans:
                        scan.close()
                    try:
                        link.channel.commit()
                    except Error as error:
                        raise (after_write(error) if self._has_written else error) from None
            finally:
                self.end()

    def end(self) -> None:
        """Rolls back whatever was not committed."""
        with self._turn:
            if not self.has_ended:
                self.has_ended = True
                self._link.channel.rollback()
                self._link.release()


class Transaction:
    """Its `with` block commits at the end, and rolls back on an exception.

    An operation that fails rolls it back, even if the exception is caught: each later call raises that again.
    """

    def __init__(self, pool: Pool) -> None:
        self._steps = _Steps(pool)
        self.kv = Kv(self._steps)

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and not self._steps.has_ended:
            self.commit()
        self.rollback()

    def table(self, name: str) -> Rows:
        return Rows(self._steps, name)

    def batch(self, *, raise_errors: bool = True) -> Batch:
        return Batch(self._steps, raise_errors)

    @contextmanager
    def ignoring_errors(self) -> Iterator[None]:
        """In this block, an operation that raises a PermanentError changes nothing, and the transaction goes on."""
        before, self._steps.ignores_errors = self._steps.ignores_errors, True
        try:
            yield
        finally:
            self._steps.ignores_errors = before

    def commit(self) -> None:
        self._steps.commit()

    def rollback(self) -> None:
        """Does nothing if the transaction has ended."""
        self._steps.end()
