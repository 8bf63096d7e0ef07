"""Operations on one row, in the form that the extension runs. Tables and batches both make them here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Union

from . import _native

Row = dict[str, Any]
Key = Any
"""A value; for several columns a tuple, or a dict with their names."""
Lock = Literal["shared", "exclusive"]
Data = Union[str, bytes, bytearray, memoryview]

READS = frozenset({_native.READ, _native.READ_COLUMNS, _native.READ_UNIQUE})
_LOCKS = {None: _native.COMMITTED, "shared": _native.SHARED, "exclusive": _native.EXCLUSIVE}


def names_of(names: Iterable[str]) -> tuple[str, ...]:
    """A str is one name, and not one for each letter."""
    return (names,) if isinstance(names, str) else tuple(names)


def many(keys: Iterable[Key]) -> Iterable[Key]:
    if isinstance(keys, (str, bytes)):
        raise TypeError("give a list of keys, not one key")
    return keys


def _lock_mode(lock: Lock | None) -> int:
    if lock not in _LOCKS:
        raise ValueError(f'a lock is "shared", "exclusive" or None, not {lock!r}')
    return _LOCKS[lock]


def reads(
    table: str | None, keys: Iterable[Key], columns: Iterable[str] | None, lock: Lock | None
) -> list[_native.Operation]:
    opcode, names = (_native.READ, None) if columns is None else (_native.READ_COLUMNS, names_of(columns))
    mode = _lock_mode(lock)
    return [(opcode, table, key, names, mode) for key in many(keys)]


def unique_read(table: str, index: str, key: Key, lock: Lock | None) -> _native.Operation:
    return _native.READ_UNIQUE, table, key, index, _lock_mode(lock)


def row_write(opcode: int, table: str, row: Mapping[str, Any]) -> _native.Operation:
    return opcode, table, None, {**row}, 0


def update(table: str, key: Key, changes: Mapping[str, Any] | None, more: Mapping[str, Any]) -> _native.Operation:
    merged = {**(changes or {}), **more}
    if not merged:
        raise ValueError("an update needs a column to change")
    return _native.UPDATE_COLUMNS, table, key, merged, 0


def delete(table: str | None, key: Key) -> _native.Operation:
    return _native.DELETE, table, key, None, 0


def kv_write(opcode: int, key: Data, value: Data) -> _native.Operation:
    return opcode, None, key, value, 0
