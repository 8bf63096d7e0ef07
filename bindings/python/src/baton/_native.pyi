from typing import Any, final

from typing_extensions import TypeAlias

VERSION: str
READ: int
READ_COLUMNS: int
READ_UNIQUE: int
INSERT: int
UPDATE: int
UPDATE_COLUMNS: int
WRITE: int
DELETE: int
COMMITTED: int
SHARED: int
EXCLUSIVE: int
COLUMN_NULLABLE: int
COLUMN_KEY: int
COLUMN_PARTITION: int

# Opcode, table or None for kv, key, detail, lock. The detail is a row, changes, columns, an index or a value of kv.
Operation: TypeAlias = tuple[int, str | None, Any, Any, int]
# Name, type, size, flags, default.
ColumnDefinition: TypeAlias = tuple[str, int, int, int, Any]
# Name, columns, whether it is unique.
IndexDefinition: TypeAlias = tuple[str, tuple[str, ...], bool]

@final
class Schema:
    def describe(
        self,
    ) -> tuple[str, list[tuple[str, str, int, int, Any]], list[IndexDefinition], str | None, int, bool]: ...

@final
class Scan:
    def fetch(self) -> list[dict[str, Any]] | None: ...
    def delete(self) -> int: ...
    def close(self) -> None: ...

@final
class Channel:
    def share(self) -> Channel: ...
    def close(self) -> None: ...
    def close_inherited_descriptor(self) -> None: ...
    def reconnect(self) -> int: ...
    def begin(self) -> None: ...
    def commit(self) -> None: ...
    def rollback(self) -> None: ...
    def run(self, schemas: dict[str, Schema], operations: list[Operation], /) -> tuple[list[Any], list[int]]: ...
    def scan(self, schema: Schema, query: tuple[Any, ...], /) -> Scan: ...
    def open_table(self, name: str, /) -> Schema: ...
    def list_tables(self) -> list[str]: ...
    def create_table(
        self,
        name: str,
        columns: list[ColumnDefinition],
        indexes: list[IndexDefinition],
        ttl_column: str | None,
        ttl_seconds: int,
        is_temporary: bool,
        /,
    ) -> None: ...
    def drop_table(self, name: str, /) -> None: ...
    def rename_table(self, spent: Schema, name: str, /) -> None: ...
    def add_column(self, spent: Schema, column: ColumnDefinition, /) -> None: ...
    def drop_column(self, spent: Schema, name: str, /) -> None: ...
    def create_index(self, spent: Schema, index: IndexDefinition, /) -> None: ...
    def drop_index(self, spent: Schema, name: str, /) -> None: ...

def types() -> dict[str, int]: ...
def connect(
    host: str,
    port: int,
    timeout_ms: int,
    user: str | None,
    password: str | None,
    tls: bool,
    tls_ca_file: str | None,
    tls_cert_file: str | None,
    tls_key_file: str | None,
    tls_server_name: str | None,
    reconnect: bool,
    reconnect_wait_ms: int,
    /,
) -> Channel: ...
