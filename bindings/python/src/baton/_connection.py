"""connect(), and all that starts from a connection."""

from __future__ import annotations

import math
import os
import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from . import _native
from ._batch import Batch
from ._definitions import Column, Index, Ttl, encode_column, encode_index, encode_ttl
from ._kv import Kv
from ._pool import Link, Pool
from ._session import Autocommit, open_table
from ._table import Table
from ._transaction import Transaction
from .errors import NoSuchTable, TableExists, TemporaryError

T = TypeVar("T")

_FOREVER = -1
_FIRST_PAUSE_SECONDS = 0.01
_PAUSE_SECONDS_MAX = 1.0


class Connection:
    """Threads may share it. After a fork, the child opens a socket of its own."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._session = Autocommit(pool)
        self.kv = Kv(self._session)

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Rolls back the open transactions. A call that another thread is in runs to its end."""
        self._pool.close()

    def table(self, name: str) -> Table:
        """Raises NoSuchTable."""
        self._session.read(lambda link: open_table(link, name, afresh=True))
        return Table(self._session, name)

    def tables(self) -> list[str]:
        return self._session.read(lambda link: link.channel.list_tables())

    def create_table(
        self,
        name: str,
        columns: Iterable[Column],
        *,
        indexes: Iterable[Index] = (),
        ttl: Ttl | None = None,
        temporary: bool = False,
        exist_ok: bool = False,
    ) -> Table:
        """With `exist_ok`, a table that has the name stays as it is, whatever its columns."""
        parts = list(map(encode_column, columns)), list(map(encode_index, indexes)), *encode_ttl(ttl), temporary
        try:
            self._session.write(lambda link: link.channel.create_table(name, *parts))
        except TableExists:
            if not exist_ok:
                raise
        return self.table(name)

    def drop_table(self, name: str, *, missing_ok: bool = False) -> None:
        def drop(link: Link) -> None:
            link.forget(name)
            link.channel.drop_table(name)

        try:
            self._session.write(drop)
        except NoSuchTable:
            if not missing_ok:
                raise

    def batch(self, *, raise_errors: bool = True) -> Batch:
        """Without `raise_errors`, an operation's error is only in its Result."""
        return Batch(self._session, raise_errors)

    def transaction(self) -> Transaction:
        return Transaction(self._pool)

    def run_transaction(self, work: Callable[[Transaction], T], *, attempts: int = 10) -> T:
        """Calls `work` in a transaction, commits, and returns its result. After a TemporaryError it starts again.

        A commit whose outcome is unknown is never repeated.
        """
        if attempts < 1:
            raise ValueError("there must be at least one attempt")

        def attempt() -> T:
            with self.transaction() as transaction:
                return work(transaction)

        pause_seconds = _FIRST_PAUSE_SECONDS
        for _ in range(attempts - 1):
            try:
                return attempt()
            except TemporaryError:
                # By chance, so that two that met do not meet again. The program's own seed is left alone.
                time.sleep(random.SystemRandom().uniform(pause_seconds / 2, pause_seconds))
                pause_seconds = min(2 * pause_seconds, _PAUSE_SECONDS_MAX)
        return attempt()


def _milliseconds(seconds: float) -> int:
    return math.ceil(min(seconds * 1000, 2**31 - 1))


def _path(path: str | os.PathLike[str] | None) -> str | None:
    """Absolute, since it is read again for each new socket."""
    return None if path is None else os.path.abspath(path)


def connect(
    host: str | os.PathLike[str] | Sequence[str] = "127.0.0.1",
    port: int = 7186,
    *,
    user: str | None = None,
    password: str | None = None,
    timeout: float | None = 30,
    reconnect: bool = True,
    reconnect_wait: float = 0,
    tls: bool = False,
    tls_ca_file: str | os.PathLike[str] | None = None,
    tls_cert_file: str | os.PathLike[str] | None = None,
    tls_key_file: str | os.PathLike[str] | None = None,
    tls_server_name: str | None = None,
    for_tables: bool = True,
) -> Connection:
    """A host that starts with a slash is a Unix socket. Times are in seconds. Each `tls_` option implies `tls`.

    With the nodes of a group as `host`, such as ["a:7186", "b:7186"], the connection follows its primary.
    In a sharded cluster it goes from any node to the group that has the tables, unless `for_tables` is false.
    """
    if (timeout is not None and timeout <= 0) or reconnect_wait < 0:
        raise ValueError("timeout must be above 0 or None, and reconnect_wait at least 0")
    hosts = os.fspath(host) if isinstance(host, (str, os.PathLike)) else "".join(f"{node}," for node in host)
    timeout_ms = _FOREVER if timeout is None else _milliseconds(timeout)
    tls_options = tls, _path(tls_ca_file), _path(tls_cert_file), _path(tls_key_file), tls_server_name
    options = port, timeout_ms, user, password, *tls_options, reconnect, _milliseconds(reconnect_wait)

    def dial(referral: str | None) -> _native.Channel:
        return _native.connect(referral or hosts, *options, for_tables and not referral)

    return Connection(Pool(dial))
