"""The bound of docs/limits.md on all of a node's memory, when deletions leave a little of each size behind."""

import random

import pytest

from capped import MIB
from harness import SANITIZED
from resp_client import OK, RespClient, encode

DATA_MEMORY, BUFFER_MEMORY = 64 * MIB, 16 * MIB
BOUND = 1.3 * DATA_MEMORY + BUFFER_MEMORY

pytestmark = pytest.mark.skipif(SANITIZED, reason="it checks the node's memory")


def fill_with_hashes(client, name, fields, value):
    """Until the node is full. Returns their keys."""
    keys, pairs = [], [word for field in fields for word in (field, value)]
    head = b"*%d\r\n$4\r\nHSET\r\n" % (2 + len(pairs))
    tail = encode(*pairs).partition(b"\r\n")[2]
    while True:
        key = b"%s:%d" % (name, len(keys))
        client.send(head + b"$%d\r\n%s\r\n" % (len(key), key) + tail)
        if client.receive() != len(fields):
            return keys
        keys.append(key)


# Values of over 16 KiB lie in another heap, so they can't use the pages that the smaller ones have left.
@pytest.mark.parametrize(
    ("layout", "field_count", "sizes"), [("single", 1000, (400, 900, 2000)), ("query", 100, (3000, 9000, 20_000))]
)
def test_hashes_that_lose_nine_fields_in_ten_stay_within_the_bound(start_node, layout, field_count, sizes):
    node = start_node(layout, DataMemory=DATA_MEMORY, ClientBufferMemory=BUFFER_MEMORY)
    fields, kept = [b"%d" % i for i in range(field_count)], {}
    doomed = [field for field in fields if not field.endswith(b"0")]
    with RespClient(node.port) as client:
        for size in sizes:
            value = random.Random(size).randbytes(size)
            for key in fill_with_hashes(client, b"%d" % size, fields, value):
                assert client("HDEL", key, *doomed) == len(doomed)
                kept[key] = value
        assert node.resident_bytes(peak=True) < BOUND
        for key, value in kept.items():
            assert client("HMGET", key, *fields[::10]) == [value] * (field_count // 10)


def test_large_values_that_take_the_place_of_small_ones_at_once_stay_within_the_bound(start_node):
    node = start_node(DataMemory=DATA_MEMORY, ClientBufferMemory=BUFFER_MEMORY)
    with RespClient(node.port) as client:
        for size in (8000, 100_000, 8000):
            count = 0
            while client("SET", count, bytes(size)) == OK:
                count += 1
            assert client("DEL", *range(count)) == count
    assert node.resident_bytes(peak=True) < BOUND
