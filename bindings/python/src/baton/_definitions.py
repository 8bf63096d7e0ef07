"""What a table is like."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import _native
from ._operations import names_of
from .errors import BadSchema

_TYPES = _native.types()
_TYPE = re.compile(r"(\w+)(?:\((\d{1,9})(?:, ?(\d{1,2}))?\))?")
_SCALE_BITS = 8


@dataclass(frozen=True)
class Column:
    """`type` is a name such as "uint64", or one with a size: "text(16)", "binary(32)", "decimal(10,2)"."""

    name: str
    type: str
    key: bool = False
    nullable: bool = False
    default: Any = None
    partition: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.partition)


@dataclass(frozen=True)
class Index:
    name: str
    columns: Sequence[str]
    unique: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", names_of(self.columns))


@dataclass(frozen=True)
class Ttl:
    """A row expires that long after the time in its `column`, a timestamp or a date."""

    column: str
    after: timedelta = timedelta()


@dataclass(frozen=True)
class Definition:
    name: str
    columns: list[Column]
    indexes: list[Index]
    ttl: Ttl | None
    temporary: bool


def encode_column(column: Column) -> _native.ColumnDefinition:
    match = _TYPE.fullmatch(column.type.lower())
    if not match or match[1] not in _TYPES or (match[3] and match[1] != "decimal"):
        raise BadSchema(f"column {column.name}: {column.type!r} is no type; the types are {', '.join(_TYPES)}")
    size = int(match[2] or 0)
    if match[1] == "decimal":
        if not 1 <= size <= 18:
            raise BadSchema(f"column {column.name}: write decimal(DIGITS,SCALE), with from 1 to 18 digits")
        size = size << _SCALE_BITS | int(match[3] or 0)
    flags = (
        column.key * _native.COLUMN_KEY
        | column.nullable * _native.COLUMN_NULLABLE
        | column.partition * _native.COLUMN_PARTITION
    )
    return column.name, _TYPES[match[1]], size, flags, column.default


def encode_index(index: Index) -> _native.IndexDefinition:
    return index.name, tuple(index.columns), index.unique


def encode_ttl(ttl: Ttl | None) -> tuple[str | None, int]:
    if ttl is None:
        return None, 0
    seconds, rest = divmod(ttl.after, timedelta(seconds=1))
    if rest or not 0 <= seconds < 2**32:
        raise BadSchema("a time to live is a whole number of seconds, from 0 to 136 years")
    return ttl.column, seconds


def _decode_column(name: str, type_name: str, size: int, flags: int, default: Any) -> Column:
    if type_name == "decimal":
        type_name += "({},{})".format(*divmod(size, 1 << _SCALE_BITS))
    elif size:
        type_name += f"({size})"
    return Column(
        name,
        type_name,
        key=bool(flags & _native.COLUMN_KEY),
        nullable=bool(flags & _native.COLUMN_NULLABLE),
        default=default,
        partition=bool(flags & _native.COLUMN_PARTITION),
    )


def decode(schema: _native.Schema) -> Definition:
    name, columns, indexes, ttl_column, ttl_seconds, temporary = schema.describe()
    ttl = Ttl(ttl_column, timedelta(seconds=ttl_seconds)) if ttl_column else None
    return Definition(
        name, [_decode_column(*each) for each in columns], [Index(*each) for each in indexes], ttl, temporary
    )
