"""The calls on a table's rows, which are the same in a transaction and outside one."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, cast

from . import _native, _operations
from ._operations import Key, Lock, Row, names_of
from ._query import Parameters, Selection, query_of
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _row_limit(limit: int | None) -> int:
    if limit is not None and not 0 <= limit < 2**64:
        raise ValueError(f"{limit} is no number of rows")
    return limit or 0


class Rows:
    """A row is a dict. A key is a value, or for several columns a tuple or a dict."""

    def __init__(self, session: Session, name: str) -> None:
        self._session = session
        self.name = name

    def __repr__(self) -> str:
        return f"<baton.{type(self).__name__} {self.name}>"

    def get(self, key: Key, *, columns: Iterable[str] | None = None, lock: Lock | None = None) -> Row | None:
        return self.get_many([key], columns=columns, lock=lock)[0]

    def get_many(
        self, keys: Iterable[Key], *, columns: Iterable[str] | None = None, lock: Lock | None = None
    ) -> list[Row | None]:
        """A row or None for each key, in one round trip."""
        return self._session.run(_operations.reads(self.name, keys, columns, lock))

    def get_by(self, index: str, key: Key, *, lock: Lock | None = None) -> Row | None:
        """The row that has these values in a unique index."""
        return cast("Row | None", self._session.run([_operations.unique_read(self.name, index, key, lock)])[0])

    def put(self, row: Mapping[str, Any]) -> None:
        """Inserts the row, or replaces all of it. A column that is left out gets its default, or None."""
        self.put_many([row])

    def put_many(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """In one round trip. Outside a transaction, some may be written though others fail."""
        self._session.run([_operations.row_write(_native.WRITE, self.name, row) for row in rows])

    def insert(self, row: Mapping[str, Any]) -> None:
        """Raises RowExists if the key is taken."""
        self._session.run([_operations.row_write(_native.INSERT, self.name, row)])

    def update(self, key: Key, changes: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Changes these columns, and leaves the others. Raises NoSuchRow."""
        self._session.run([_operations.update(self.name, key, changes, more)])

    def delete(self, key: Key) -> bool:
        """Whether the row was there."""
        return self.delete_many([key]) == 1

    def delete_many(self, keys: Iterable[Key]) -> int:
        """How many of the rows were there."""
        return sum(self._session.run([_operations.delete(self.name, key) for key in _operations.many(keys)]))

    def scan(
        self,
        where: str | None = None,
        params: Parameters | None = None,
        *,
        columns: Iterable[str] | None = None,
        limit: int | None = None,
        **selection: Unpack[Selection],
    ) -> Generator[Row, None, None]:
        """The rows that meet the condition, fetched a batch at a time. `params` stand for its `?` or `:name`."""
        names = None if columns is None else names_of(columns)
        query = query_of(where, params, selection)._replace(columns=names, limit=_row_limit(limit))
        rows = self._session.scan(self.name, query)
        if limit == 0:
            rows.close()
        return rows

    def aggregate(
        self,
        *terms: str,
        group_by: Iterable[str] = (),
        where: str | None = None,
        params: Parameters | None = None,
        limit: int | None = None,
        **selection: Unpack[Selection],
    ) -> list[Row]:
        """A dict for each group, with its columns and terms such as "count(*)" and "sum(price)"."""
        query = query_of(where, params, selection)._replace(terms=names_of(group_by) + terms, limit=_row_limit(limit))
        return [] if limit == 0 else list(self._session.scan(self.name, query))

    def count(self, where: str | None = None, params: Parameters | None = None, **selection: Unpack[Selection]) -> int:
        return int(self.aggregate("count(*)", where=where, params=params, **selection)[0]["count(*)"])

    def delete_where(self, where: str | None, params: Parameters | None = None, **selection: Unpack[Selection]) -> int:
        """Deletes the rows that scan() would give, and returns their number."""
        return self._session.delete_where(self.name, query_of(where, params, selection))
