"""The frames of docs/reference/wire-tables.md by hand, so that tests control every byte and don't rest on libbaton."""

import struct
from decimal import Decimal
from typing import NamedTuple

from native import NativeClient, Status

PROGRAM, READ_COLUMNS, UPDATE_COLUMNS, READ_UNIQUE, DELETE_IF = range(6, 11)
SCAN_OPEN, SCAN_NEXT, SCAN_CLOSE = 24, 25, 26
TABLE_CREATE, TABLE_DROP, TABLE_LIST, INDEX_CREATE, INDEX_DROP, COLUMN_ADD, COLUMN_DROP, RENAME = range(40, 48)
IGNORE_ERROR, KNOWS_EXTRAS = 16, b"\2"

# In the order of their codes, each with its struct format.
TYPES = {
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B", "uint16": "H", "uint32": "I"},
    **{"uint64": "Q", "float32": "f", "float64": "d", "timestamp": "q", "text": None, "bytes": None, "binary": "s"},
    **{"bool": "B", "date": "q", "decimal": "q"},  # a decimal's value is its digits, but for a tagged one
}
NULLABLE, KEY, PARTITION = 1, 2, 4
HEADER = struct.Struct("<64sIHBBQ")
COLUMN = struct.Struct("<64sIBBH")
INDEX = struct.Struct("<64sIHH16H")
SCAN = struct.Struct("<64sQIIIIIIQ")


class Refused(Exception):
    def __init__(self, reply):
        super().__init__(reply)
        self.status, self.cause = reply.status, reply.body.decode()


def body_of(reply):
    if reply.status != Status.OK:
        raise Refused(reply)
    return reply.body


def refusal(call, *arguments, **options):
    """The status with which the node refuses a call; OK if it doesn't."""
    try:
        call(*arguments, **options)
    except Refused as refused:
        return refused.status
    return Status.OK


def tag(value):
    if value is None:
        return b"\0"
    if isinstance(value, bytes):
        return struct.pack("<BI", 4, len(value)) + value
    if isinstance(value, Decimal):
        scale = -value.as_tuple().exponent
        return struct.pack("<BqB", 5, int(value.scaleb(scale)), scale)
    if isinstance(value, float):
        return struct.pack("<Bd", 3, value)
    return struct.pack("<Bq", 1, value) if value < 1 << 63 else struct.pack("<BQ", 2, value)


def untag(data):
    values, at = [], 0
    while at < len(data):
        kind = data[at]
        field = struct.Struct("<" + ["0s", "q", "Q", "d", "I", "q"][kind])
        [value] = field.unpack_from(data, at + 1)
        at += 1 + field.size
        if kind == 4:
            value, at = data[at : at + value], at + value
        if kind == 5:
            value, at = Decimal(value).scaleb(-data[at]), at + 1
        values.append(value if kind else None)
    return tuple(values)


class Column(NamedTuple):
    name: str
    type: str
    size: int
    flags: int

    @classmethod
    def parse(cls, text):
        """As `baton table create` takes it."""
        name, type_name, *words = text.split(":")
        flags = sum({"null": NULLABLE, "key": KEY, "partition": PARTITION}.get(word, 0) for word in words)
        size = 0
        for word in filter(str.isdigit, words):  # a decimal has two
            size = size << 8 | int(word)
        return cls(name, type_name, size, flags)

    def pack(self):
        return COLUMN.pack(self.name.encode(), self.size, list(TYPES).index(self.type) + 1, self.flags, 0)

    @property
    def part(self):
        return 0 if self.flags & PARTITION else 1 if self.flags & KEY else 2

    @property
    def slot(self):
        return struct.Struct(f"<{self.size}s" if self.type == "binary" else f"<{TYPES[self.type] or 'I'}")


def pack_tuple(columns, values):
    nulls = [value is None for column, value in zip(columns, values, strict=True) if column.flags & NULLABLE]
    head = sum(is_null << bit for bit, is_null in enumerate(nulls)).to_bytes((len(nulls) + 7) // 8, "little")
    fixed_length, tail = len(head) + sum(column.slot.size for column in columns), b""
    for column, value in zip(columns, values, strict=True):
        if TYPES[column.type]:
            head += bytes(column.slot.size) if value is None else column.slot.pack(value)
        else:
            tail += value.encode() if isinstance(value, str) else value or b""
            head += column.slot.pack(fixed_length + len(tail))
    return head + tail


def unpack_tuple(columns, data):
    """The values, and the bytes after the tuple."""
    at = (sum(column.flags & NULLABLE for column in columns) + 7) // 8
    nulls, end, values = int.from_bytes(data[:at], "little"), at + sum(column.slot.size for column in columns), []
    for column in columns:
        [value] = column.slot.unpack_from(data, at)
        at += column.slot.size
        if not TYPES[column.type]:
            value, end = data[end:value], value
        if column.flags & NULLABLE:
            value, nulls = None if nulls & 1 else value, nulls >> 1
        values.append(value)
    return values, data[end:]


class Unique(tuple):
    """The columns of a unique index."""


class Table:
    """Rows and keys are tuples, and text is bytes. The columns are listed with the key's first, partition key leading.

    The calls on rows take `on=`, a transaction or another client, and raise Refused.
    """

    def __init__(self, client, name, columns, temporary=False):
        self.client, self.name, self.temporary, self.id = client, name, temporary, None
        self.take_columns([Column.parse(text) for text in columns.split()])

    def take_columns(self, columns):
        self.columns = columns
        self.parts = [[column for column in self.columns if column.part == part] for part in range(3)]
        self.key_count = len(self.parts[0]) + len(self.parts[1])

    def number(self, name):
        return name if isinstance(name, int) else [column.name for column in self.columns].index(name)

    def numbers(self, names):
        return b"".join(struct.pack("<H", self.number(name)) for name in names)

    def index_bytes(self, name, columns):
        numbers = [self.number(column) for column in columns]
        return INDEX.pack(name.encode(), 0, len(numbers), isinstance(columns, Unique), *(numbers + [0] * 16)[:16])

    def schema(self, ttl=None, defaults=None, **indexes):
        """`ttl` is a column and seconds."""
        extras = b""
        if ttl or defaults:
            extras = struct.pack("<IHH", *((ttl[1], self.number(ttl[0]), 1) if ttl else (0, 0, 0)))
            extras += b"".join(tag((defaults or {}).get(column.name)) for column in self.columns)
        header = HEADER.pack(self.name.encode(), 0, len(self.columns), len(indexes), self.temporary, len(extras))
        parts = [*map(Column.pack, self.columns), *(self.index_bytes(*index) for index in indexes.items())]
        return b"".join([header, *parts, extras])

    def take_schema(self, data):
        """Notes the ids."""
        _, self.id, column_count, index_count, _, _ = HEADER.unpack_from(data)
        start = HEADER.size + column_count * COLUMN.size
        indexes = INDEX.iter_unpack(data[start : start + index_count * INDEX.size])
        self.indexes = {name.rstrip(b"\0").decode(): (id, rest[:count]) for name, id, count, _, *rest in indexes}
        return self

    def create(self, **options):
        return self.take_schema(body_of(self.client.call(TABLE_CREATE, value=self.schema(**options))))

    def open(self, client=None):
        self.client = client or self.client
        return self.take_schema(body_of(self.client.call(TABLE_LIST, self.name.encode(), KNOWS_EXTRAS)))

    def change(self, opcode, key=b"", value=b""):
        return self.take_schema(self.call((opcode, key, value, {"table": self.id})))

    def add_column(self, text, default=None):
        self.change(COLUMN_ADD, value=Column.parse(text).pack() + tag(default))
        self.take_columns([*self.columns, Column.parse(text)])

    def drop_column(self, name):
        self.change(COLUMN_DROP, name.encode())
        self.take_columns([column for column in self.columns if column.name != name])

    def rename(self, name):
        self.change(RENAME, name.encode()).name = name

    def create_unique(self, name, *columns):
        self.change(INDEX_CREATE, KNOWS_EXTRAS, value=self.index_bytes(name, Unique(columns)))

    def lookup_request(self, index, *values, **header):
        index_id, numbers = self.indexes[index]
        key = pack_tuple([self.columns[number]._replace(flags=KEY) for number in numbers], values)
        return READ_UNIQUE, key, struct.pack("<I", index_id), {"table": self.id, **header}

    def find(self, index, *values, on=None, lock=0):
        """The row with those values in a unique index, or None."""
        request = self.lookup_request(index, *values, flags=lock)
        return self.found((on or self.client).call(*request[:3], **request[3]))

    def found(self, reply):
        return None if reply.status == Status.NO_SUCH_ROW else self.unpack_row(body_of(reply)[8:])

    def drop(self):
        body_of(self.client.call(TABLE_DROP, self.name.encode()))

    def index_request(self, name, *columns):
        return INDEX_CREATE, b"", self.index_bytes(name, columns), {"table": self.id}

    def create_index(self, name, *columns):
        self.call(self.index_request(name, *columns))

    def drop_index(self, name):
        body_of(self.client.call(INDEX_DROP, name.encode(), table=self.id))

    def request(self, opcode, key, value=b"", **header):
        """For NativeClient.pipeline."""
        first = pack_tuple(self.parts[0], key[: len(self.parts[0])])
        packed = first + pack_tuple(self.parts[1], key[len(self.parts[0]) : self.key_count])
        return opcode, packed, value, {"table": self.id, "partition_key_length": len(first), **header}

    def row_request(self, row, opcode=NativeClient.WRITE):
        return self.request(opcode, row, pack_tuple(self.parts[2], row[self.key_count :]))

    def call(self, request, on=None):
        return body_of((on or self.client).call(*request[:3], **request[3]))

    def write(self, row, opcode=NativeClient.WRITE, on=None):
        self.call(self.row_request(row, opcode), on)

    def fill(self, rows):
        for reply in self.client.pipeline(map(self.row_request, rows)):
            body_of(reply)
        return self

    def read(self, *key, on=None, lock=0):
        return (*key, *unpack_tuple(self.parts[2], self.call(self.request(NativeClient.READ, key, flags=lock), on))[0])

    def read_columns(self, key, names, on=None):
        return untag(self.call(self.request(READ_COLUMNS, key, self.numbers(names)), on))

    def update(self, *key, on=None, **changes):
        value = b"".join(self.numbers([name]) + tag(value) for name, value in changes.items())
        self.call(self.request(UPDATE_COLUMNS, key, value), on)

    def delete(self, *key, on=None):
        self.call(self.request(NativeClient.DELETE, key), on)

    def run(self, key, code, on=None):
        return untag(self.call(self.request(PROGRAM, key, code), on))

    def unpack_row(self, data):
        row = []
        for columns in self.parts:
            values, data = unpack_tuple(columns, data)
            row += values
        return tuple(row)

    def scan_request(self, index="", *, low=(), high=(), partition=(), columns=(), where=b"", **options):
        """Options: descending, above_low, below_high, limit, batch_rows, and terms, each a Term and a column."""
        parts = [b"".join(map(tag, low)), b"".join(map(tag, high)), self.numbers(columns), where]
        flags = sum(options.get(name, 0) << bit for bit, name in enumerate(["descending", "above_low", "below_high"]))
        sizes = [options.get("limit", 0), flags, options.get("batch_rows", 0), *map(len, parts)]
        terms = b"".join(struct.pack("<HH", term, self.number(name)) for term, name in options.get("terms", []))
        key = pack_tuple(self.parts[0], partition) if partition else b""
        return (
            SCAN_OPEN,
            key,
            SCAN.pack(index.encode(), *sizes, len(terms)) + b"".join(parts) + terms,
            {"table": self.id},
        )

    def open_scan(self, *arguments, on=None, **options):
        return Scan(self, on or self.client, self.call(self.scan_request(*arguments, **options), on))

    def scan(self, *arguments, **options):
        return self.open_scan(*arguments, **options).finish()


class Scan:
    """`rows` has all that has come so far; `number` is 0 once it has ended."""

    def __init__(self, table, client, batch):
        self.table, self.client, self.rows, self.batch_sizes = table, client, [], []
        self.take(batch)

    def take(self, batch):
        self.number, count = struct.unpack_from("<II", batch)
        self.batch_sizes.append(count)
        at = 8
        for _ in range(count):
            key_length, value_length = struct.unpack_from("<II", batch, at)
            data = batch[at + 8 : (at := at + 8 + key_length + value_length)]
            self.rows.append(self.table.unpack_row(data) if key_length else untag(data))
        assert at == len(batch)

    def fetch(self):
        self.take(body_of(self.client.call(SCAN_NEXT, value=struct.pack("<I", self.number))))

    def finish(self):
        while self.number:
            self.fetch()
        return self.rows

    def close(self):
        body_of(self.client.call(SCAN_CLOSE, value=struct.pack("<I", self.number)))


def attempt(on, request, flags=0):
    """The status of a request, made by a transaction or a client."""
    opcode, key, value, header = request
    return on.call(opcode, key, value, **{**header, "flags": header.get("flags", 0) | flags}).status


def list_tables(client):
    """Each table's name, with the names of its indexes."""
    data, tables = body_of(client.call(TABLE_LIST)), {}
    while data:
        name, _, column_count, index_count, _, _ = HEADER.unpack_from(data)
        start = HEADER.size + column_count * COLUMN.size
        end = start + index_count * INDEX.size
        indexes = [index[0].rstrip(b"\0").decode() for index in INDEX.iter_unpack(data[start:end])]
        tables[name.rstrip(b"\0").decode()], data = indexes, data[end:]
    return tables


def program(*instructions):
    """Each is (operation, target, left, right, operand). A CONSTANT's operand is its value."""
    code, constants = struct.pack("<II", len(instructions), 0), b""
    for *fields, operand in instructions:
        code += struct.pack("<BBBBI", *fields, len(constants) if fields[0] == 1 else operand)
        constants += tag(operand) if fields[0] == 1 else b""
    return code + constants


class Term:
    GROUP_BY, COUNT_ROWS, COUNT, SUM, MIN, MAX = range(6)


class Op:
    LESS, EQUAL, GREATER = 1, 2, 4
    accept, reject = (48, 0, 0, 0, 0), (49, 0, 0, 0, 0)
    constant = staticmethod(lambda target, value: (1, target, 0, 0, value))
    read = staticmethod(lambda target, column: (3, target, 0, 0, column))
    write = staticmethod(lambda column, source: (4, 0, source, 0, column))
    output = staticmethod(lambda source: (5, 0, source, 0, 0))
    compute = staticmethod(lambda target, left, sign, right: (16 + "+-*/%".index(sign), target, left, right, 0))
    jump = staticmethod(lambda to: (32, 0, 0, 0, to))
    jump_if = staticmethod(lambda left, outcomes, right, to: (33, outcomes, left, right, to))
    abort = staticmethod(lambda status: (50, 0, 0, 0, status))


def increment(column, amount=1):
    """It outputs the new value."""
    return program(
        Op.read(0, column), Op.constant(1, amount), Op.compute(0, 0, "+", 1), Op.write(column, 0), Op.output(0)
    )


def where(column, outcomes, value):
    return program(Op.read(0, column), Op.constant(1, value), Op.jump_if(0, outcomes, 1, 4), Op.reject)
