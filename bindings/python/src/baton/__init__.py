"""The client of a baton node. Start with connect(); docs/reference/python.md is the guide."""

from . import _native
from ._batch import Batch, BatchKv, BatchTable, Result
from ._connection import Connection, connect
from ._definitions import Column, Definition, Index, Ttl
from ._kv import Kv
from ._operations import Key, Lock, Row
from ._query import Selection
from ._rows import Rows
from ._table import Table
from ._transaction import Transaction
from ._watch import Change, Watch
from .errors import (
    AccessDenied,
    BadExpression,
    BadSchema,
    BadValue,
    ChangesLost,
    ConnectionFailed,
    ConnectionLost,
    Duplicate,
    Error,
    LockTimeout,
    MemoryFull,
    NoSuchColumn,
    NoSuchIndex,
    NoSuchRow,
    NoSuchTable,
    OtherGroup,
    OutcomeUnknown,
    PermanentError,
    RowExists,
    TableChanged,
    TableExists,
    TemporaryError,
    TimedOut,
    TlsError,
    TransactionAborted,
    UsageError,
    WrongType,
)

__version__ = _native.VERSION

__all__ = [
    "AccessDenied",
    "BadExpression",
    "BadSchema",
    "BadValue",
    "Batch",
    "BatchKv",
    "BatchTable",
    "Change",
    "ChangesLost",
    "Column",
    "Connection",
    "ConnectionFailed",
    "ConnectionLost",
    "Definition",
    "Duplicate",
    "Error",
    "Index",
    "Key",
    "Kv",
    "Lock",
    "LockTimeout",
    "MemoryFull",
    "NoSuchColumn",
    "NoSuchIndex",
    "NoSuchRow",
    "NoSuchTable",
    "OtherGroup",
    "OutcomeUnknown",
    "PermanentError",
    "Result",
    "Row",
    "RowExists",
    "Rows",
    "Selection",
    "Table",
    "TableChanged",
    "TableExists",
    "TemporaryError",
    "TimedOut",
    "TlsError",
    "Transaction",
    "TransactionAborted",
    "Ttl",
    "UsageError",
    "Watch",
    "WrongType",
    "connect",
]
