"""Where a call runs: on its own, or in a transaction. Here too is all that may be tried again, and when."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from . import _native
from ._operations import READS, Row
from ._pool import Link, Pool
from ._query import Query
from .errors import (
    BadExpression,
    BadValue,
    ConnectionLost,
    Error,
    NoSuchColumn,
    NoSuchIndex,
    NoSuchTable,
    OtherGroup,
    OutcomeUnknown,
    TableChanged,
    after_write,
)

T = TypeVar("T")

# Only a table that never stops changing uses these up.
REOPENINGS_MAX = 20
# A key needs more than one only while its slot moves.
REFERRALS_MAX = 4
# What a schema that is out of date can cause before anything is sent.
_MISFITS = (BadExpression, BadValue, NoSuchColumn, NoSuchIndex)


def open_table(link: Link, table: str, *, afresh: bool = False) -> _native.Schema:
    try:
        return link.open(table) if afresh else link.schema(table)
    except NoSuchTable:
        raise NoSuchTable(f"there is no table {table!r}") from None


def with_schema(link: Link, table: str, work: Callable[[_native.Schema], T]) -> T:
    """Does `work`, and again if it failed, with nothing done, because the table has changed."""
    for attempt in range(REOPENINGS_MAX):
        try:
            return work(open_table(link, table, afresh=attempt > 0))
        except TableChanged:
            continue
        except _MISFITS:
            if attempt > 0:
                raise
    return work(open_table(link, table, afresh=True))


def _send(link: Link, operations: list[_native.Operation], *, afresh: bool) -> tuple[list[Any], list[int]]:
    tables = {operation[1] for operation in operations}
    schemas = {table: open_table(link, table, afresh=afresh) for table in tables if table is not None}
    try:
        return link.channel.run(schemas, operations)
    except _MISFITS:
        if afresh or not schemas:
            raise
    return _send(link, operations, afresh=True)


def run_on(link: Link, operations: list[_native.Operation]) -> tuple[list[Any], list[int]]:
    """The result or exception of each, and the places of the exceptions. If it raises an Error, nothing was done."""
    results, failures = _send(link, operations, afresh=False)
    for _ in range(REOPENINGS_MAX):
        stale = [place for place in failures if isinstance(results[place], TableChanged)]
        if not stale:
            break
        try:
            later, _ = _send(link, [operations[place] for place in stale], afresh=True)
        except Error as error:
            later = [error] * len(stale)
        for number, place in enumerate(stale):
            results[place] = later[number]
        failures = [place for place in failures if isinstance(results[place], Exception)]
    return results, failures


def start_scan(link: Link, table: str, query: Query) -> tuple[_native.Scan, list[Row] | None]:
    """With its first rows."""

    def start(schema: _native.Schema) -> tuple[_native.Scan, list[Row] | None]:
        scan = link.channel.scan(schema, query)
        try:
            return scan, scan.fetch()
        except BaseException:
            scan.close()
            raise

    return with_schema(link, table, start)


def delete_on(link: Link, table: str, query: Query) -> int:
    """It is not tried again on TableChanged, as some rows may be gone by then."""
    scan = link.channel.scan(open_table(link, table, afresh=True), query)
    try:
        return scan.delete()
    finally:
        scan.close()


def worst_of(errors: list[Error]) -> Error:
    """An unknown outcome must not hide behind an error that says that nothing happened."""
    return next((error for error in errors if isinstance(error, OutcomeUnknown)), errors[0])


class Session(ABC):
    @abstractmethod
    def try_all(self, operations: list[_native.Operation]) -> tuple[list[Any], list[int]]:
        """As run_on()."""

    @abstractmethod
    def scan(self, table: str, query: Query) -> Generator[Row, None, None]: ...

    @abstractmethod
    def delete_where(self, table: str, query: Query) -> int: ...

    def run(self, operations: list[_native.Operation]) -> list[Any]:
        results, failures = self.try_all(operations)
        if failures:
            raise worst_of([results[place] for place in failures])
        return results


class Autocommit(Session):
    """Each operation is a transaction of its own. Any thread."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def read(self, work: Callable[[Link], T]) -> T:
        """`work` changes nothing, so it may run again on a new socket."""
        link = self.pool.lease()
        try:
            return self._read_on(link, work)
        finally:
            link.release()

    @staticmethod
    def _read_on(link: Link, work: Callable[[Link], T]) -> T:
        try:
            return work(link)
        except ConnectionLost:
            link.make_ready()
        return work(link)

    def write(self, work: Callable[[Link], T]) -> T:
        link = self.pool.lease()
        try:
            return work(link)
        except Error as error:
            raise after_write(error) from None
        finally:
            link.release()

    def try_all(self, operations: list[_native.Operation]) -> tuple[list[Any], list[int]]:
        """An operation on kv that was referred to another group has not run, so it is sent there."""
        results, failures = self._try_here(operations)
        for _ in range(REFERRALS_MAX):
            referred: dict[str, list[int]] = {}
            for place in failures:
                if isinstance(results[place], OtherGroup) and results[place].address and operations[place][1] is None:
                    referred.setdefault(results[place].address, []).append(place)
            if not referred:
                break
            for address, places in referred.items():
                later = self._try_at(address, [operations[place] for place in places])
                for number, place in enumerate(places):
                    results[place] = later[number]
            failures = [place for place in failures if isinstance(results[place], Exception)]
        return results, failures

    def _try_at(self, address: str, operations: list[_native.Operation]) -> list[Any]:
        try:
            return Autocommit(self.pool.other(address))._try_here(operations)[0]
        except Error as error:
            return [error] * len(operations)

    def _try_here(self, operations: list[_native.Operation]) -> tuple[list[Any], list[int]]:
        def attempt(link: Link) -> tuple[list[Any], list[int]]:
            results, failures = run_on(link, operations)
            for place in failures:
                if operations[place][0] not in READS:
                    results[place] = after_write(results[place])
                elif isinstance(results[place], ConnectionLost) and all(each[0] in READS for each in operations):
                    raise results[place]
            return results, failures

        return self.read(attempt)

    def scan(self, table: str, query: Query) -> Generator[Row, None, None]:
        link = self.pool.lease()
        scan = None
        try:
            scan, rows = self._read_on(link, lambda link: start_scan(link, table, query))
            while rows is not None:
                yield from rows
                rows = scan.fetch()
        finally:
            if scan:
                scan.close()
            link.release()

    def delete_where(self, table: str, query: Query) -> int:
        return self.write(lambda link: delete_on(link, table, query))
