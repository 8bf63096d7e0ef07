"""The exceptions. Their three kinds say what to do: give up, try again, or find out what happened."""

from __future__ import annotations


class Error(Exception):
    """`status` is the number that docs/reference/wire-protocol.md explains."""

    status: int = 0


class PermanentError(Error):
    """The operation changed nothing, and would fail again."""


class TemporaryError(Error):
    """The operation changed nothing, and may work later. In a transaction, run all of that again."""


class OutcomeUnknown(Error):
    """A write was sent, and no answer came. It may have happened, or may yet: check before you repeat it."""


class NoSuchRow(PermanentError, LookupError):
    """An update found no row."""

    status = 626


class NoSuchTable(PermanentError, LookupError):
    """No table has that name, or it was dropped or renamed."""

    status = 723


class NoSuchColumn(PermanentError, LookupError):
    """The table has no column of that name."""

    status = 7102


class NoSuchIndex(PermanentError, LookupError):
    """The table has no index of that name and kind."""

    status = 7103


class Duplicate(PermanentError):
    """Another row has these values in a unique index, or this primary key."""

    status = 893


class RowExists(Duplicate):
    """An insert found a row with its primary key."""

    status = 630


class TableExists(PermanentError):
    """The name of a table or an index is taken."""

    status = 721


class TableChanged(PermanentError):
    """The table was changed or dropped under a scan that had begun, or dropped under a transaction."""

    status = 241


class ChangesLost(PermanentError):
    """A watch has fallen so far behind that the node no longer has its changes."""

    status = 7110


class BadSchema(PermanentError, ValueError):
    """The definition of a table, a column or an index is not valid."""

    status = 7104


class BadExpression(PermanentError, ValueError):
    """A condition, its parameters, or a term of an aggregate is not valid."""

    status = 7112


class BadValue(PermanentError, ValueError):
    """A value does not fit its column."""

    status = 840


class WrongType(BadValue, TypeError):
    """A value is not of its column's type, or a key of kv holds no string."""

    status = 7004


class AccessDenied(PermanentError):
    """The login is wrong, or the user has no right to that."""

    status = 7002


class TlsError(PermanentError):
    """The node wants TLS, or the handshake failed."""

    status = 7013


class MemoryFull(PermanentError):
    """The node's DataMemory is full."""

    status = 827


class OtherGroup(PermanentError):
    """The cluster is sharded, and another node group has the key, or the tables.

    `address` is the HOST:PORT of that group's primary. It is None in a transaction, and if the node knows of none.
    """

    status = 7023
    address: str | None = None


class UsageError(PermanentError):
    """The call is not allowed now, as on a closed connection or in a transaction that has ended."""

    status = 7011


class LockTimeout(TemporaryError):
    """A wait for a lock was a deadlock, or took too long."""

    status = 266


class TransactionAborted(TemporaryError):
    """The node has rolled the transaction back."""

    status = 237


class ConnectionFailed(TemporaryError, ConnectionError):
    """The node can't be reached."""

    status = 4009


class ConnectionLost(ConnectionFailed):
    """The connection broke, and the call changed nothing."""

    status = 4008


class TimedOut(TemporaryError, TimeoutError):
    """The node did not answer in time, and the call changed nothing."""

    status = 4012


def _subclasses(kind: type[Error]) -> list[type[Error]]:
    return [each for child in kind.__subclasses__() for each in (child, *_subclasses(child))]


_BY_STATUS: dict[int, type[Error]] = {
    **{kind.status: kind for kind in _subclasses(Error) if kind.status},
    # These statuses have no class of their own.
    7001: BadValue,
    7012: AccessDenied,
    7014: TlsError,
    7100: WrongType,
    7101: BadValue,
    7106: BadSchema,
    7108: BadValue,
}
_TEMPORARY_CLASS = 2


def error_for(status: int, status_class: int, message: str) -> Error:
    """For the extension. Only the caller knows whether a lost request was a write: see after_write()."""
    kind = _BY_STATUS.get(status, TemporaryError if status_class == _TEMPORARY_CLASS else PermanentError)
    error = kind(message)
    error.status = status
    return error


def referral_to(address: str) -> Error:
    """For the extension."""
    error = OtherGroup(f"the cluster is sharded, and another group has that key, or the tables: ask {address}")
    error.address = address
    return error


def after_write(error: Error) -> Error:
    """What an error means if it is the answer to a write that nothing will roll back."""
    if not isinstance(error, (ConnectionLost, TimedOut)):
        return error
    unknown = OutcomeUnknown(f"the write may or may not have happened: {error}")
    unknown.status = error.status
    return unknown
