"""A table outside any transaction: its rows, and its definition."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from . import _native
from ._definitions import Column, Definition, Index, decode, encode_column, encode_index
from ._pool import Link
from ._rows import Rows
from ._session import REOPENINGS_MAX, Autocommit, open_table
from ._watch import Watch
from .errors import TableChanged


class Table(Rows):
    """It stands for whichever table has its name, and follows changes to that. Any thread."""

    _session: Autocommit

    def watch(
        self, *, from_epoch: int | None = None, resume: bytes | None = None, timeout: float | None = None
    ) -> Watch:
        """The changes from now on, from an epoch, or from a watch's `place`. It stops after `timeout` quiet seconds."""
        if from_epoch is not None and (resume is not None or not 0 < from_epoch < 2**64):
            raise ValueError("from_epoch is a number above 0, and does not go with resume")
        return Watch(self._session.pool, self.name, from_epoch or 0, resume, timeout)

    def describe(self) -> Definition:
        return decode(self._session.read(lambda link: open_table(link, self.name, afresh=True)))

    def add_column(self, column: Column) -> None:
        """The rows that exist get its default."""
        self._change(lambda channel, schema: channel.add_column(schema, encode_column(column)))

    def drop_column(self, name: str) -> None:
        self._change(lambda channel, schema: channel.drop_column(schema, name))

    def create_index(self, name: str, columns: Sequence[str], *, unique: bool = False) -> None:
        """Returns when it is built."""
        self._change(lambda channel, schema: channel.create_index(schema, encode_index(Index(name, columns, unique))))

    def drop_index(self, name: str) -> None:
        self._change(lambda channel, schema: channel.drop_index(schema, name))

    def rename(self, name: str) -> None:
        """This object follows the table. Others keep the old name."""
        self._change(lambda channel, schema: channel.rename_table(schema, name))
        self.name = name

    def _change(self, change: Callable[[_native.Channel, _native.Schema], None]) -> None:
        def attempt(link: Link) -> None:
            link.forget(self.name)
            change(link.channel, link.channel.open_table(self.name))

        for _ in range(REOPENINGS_MAX):
            try:
                return self._session.write(attempt)
            except TableChanged:
                continue
        return self._session.write(attempt)
