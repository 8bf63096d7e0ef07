"""What the manual promises of all of a node's memory. The hard case is a little of each size left behind."""

import itertools
import random
import re
import threading
from pathlib import Path

import pytest

from capped import MIB, allowance
from harness import BUILD, FAULTY_NODE, SANITIZED, wait_until
from native import Status
from resp_client import OK, RespClient, encode, is_error
from tables import Table

DATA_MEMORY, BUFFER_MEMORY = 64 * MIB, 8 * MIB
SMALL = {"DataMemory": DATA_MEMORY, "ClientBufferMemory": BUFFER_MEMORY}
BOUND = allowance(DATA_MEMORY, BUFFER_MEMORY)
OTHER_PAGES_NODE = BUILD / "tests/system/programs/other_pages_node"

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
    node = start_node(layout, **SMALL)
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
    node = start_node(**SMALL)
    with RespClient(node.port) as client:
        for size in (8000, 100_000, 8000):
            count = 0
            while client("SET", count, bytes(size)) == OK:
                count += 1
            assert client("DEL", *range(count)) == count
    assert node.resident_bytes(peak=True) < BOUND


# How to add the `i`th value of a size, and how to remove it.
KINDS = {
    "strings": lambda size, i, value: (["SET", f"{size}:{i}", value], ["DEL", f"{size}:{i}"]),
    "sets": lambda size, i, value: (["SADD", size, value], ["SREM", size, value]),
    "sorted sets": lambda size, i, value: (["ZADD", size, i, value], ["ZREM", size, value]),
    "lists": lambda size, i, value: (["RPUSH", f"{size}:{i // 50}", value], ["LREM", f"{size}:{i // 50}", 1, value]),
    "streams": lambda size, i, value: (["XADD", size, i + 1, "field", value], ["XDEL", size, i + 1]),
}


def fill_and_thin_out(client, size, kind="strings"):
    """Fills the node, and removes nine values in ten. Returns the commands that would remove the rest."""
    removals = []
    for first in itertools.count(step=200):
        pairs = [KINDS[kind](size, i, b"%*d" % (size, i)) for i in range(first, first + 200)]
        replies = client.pipeline(addition for addition, _ in pairs)
        removals += [removal for (_, removal), reply in zip(pairs, replies, strict=True) if not is_error(reply, "OOM ")]
        if len(removals) < first + 200:
            break
    kept = removals[::10]
    del removals[::10]
    remove(client, removals)
    return kept


def remove(client, removals):
    for first in range(0, len(removals), 200):
        assert set(client.pipeline(removals[first : first + 200])) == {1}


@pytest.mark.parametrize("kind", KINDS)
def test_the_bound_holds_for_each_type_and_for_a_start_that_replays_its_holes(start_node, kind):
    node = start_node(Durability="epoch", RedoLogSize="4G", **SMALL)
    with RespClient(node.port) as client:
        kept = [removal for size in (1800, 3500, 7000) for removal in fill_and_thin_out(client, size, kind)]
    assert node.resident_bytes(peak=True) < BOUND
    with RespClient(node.restart().port) as client:
        assert node.resident_bytes(peak=True) < BOUND
        remove(client, kept)


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_a_start_keeps_the_bound_though_all_keys_were_replaced_while_a_checkpoint_ran(start_node, layout):
    node = start_node(layout, Durability="epoch", RedoLogSize="4G", **SMALL)
    count, step, value = 30_000, 200, bytes(2000)
    with RespClient(node.port) as client, node.native() as admin:
        done = None
        for first in itertools.count(step=step):
            keys = range(first, first + step)
            client.pipeline(["DEL", key - count] for key in keys)
            assert set(client.pipeline(["SET", key, value] for key in keys)) == {OK}
            if first % (10 * step) == 0 and first >= 6 * count:
                completed = admin.stats()["durability"]["checkpoints"]
                if done is not None and completed > done:
                    break
                done = completed
    with RespClient(node.restart().port) as client:
        assert node.resident_bytes(peak=True) < BOUND
        assert client("DBSIZE") == count


def test_values_that_grow_leave_no_pages_behind(start_node):
    node = start_node(**SMALL)
    with RespClient(node.port) as client:
        while not any(map(is_error, client.pipeline(["APPEND", key, bytes(100_000)] for key in range(16)))):
            pass
    assert node.resident_bytes(peak=True) < BOUND


def test_a_durable_node_needs_at_most_three_of_its_largest_values_more(start_node):
    node, size = start_node(Durability="commit", **SMALL), 15 * MIB
    with RespClient(node.port) as client, node.native() as admin:
        for key in range(3):
            for _ in range(size // MIB):
                assert not is_error(client("APPEND", key, bytes(MIB)))
            assert client("RENAME", key, f"renamed:{key}") == OK
        assert admin.call(admin.CHECKPOINT).status == Status.OK
    assert node.resident_bytes(peak=True) < BOUND + 3 * size
    assert node.restart().resident_bytes(peak=True) < BOUND + 3 * size


def test_a_checkpoint_holds_few_large_values_however_many_ldms_copy_them(start_node):
    node, size = start_node("recv={count=1},ldm={count=8}", Durability="epoch", PartitionsPerNode=8, **SMALL), 3 * MIB
    with RespClient(node.port) as client, node.native() as admin:
        assert set(client.pipeline(["SETRANGE", key, size - 1, "x"] for key in range(16))) == {size}
        before = node.resident_bytes(peak=True)
        assert admin.call(admin.CHECKPOINT).status == Status.OK
    assert node.resident_bytes(peak=True) - before < 3 * size


def test_a_quarter_of_the_widest_tables_take_a_quarter_of_what_the_manual_adds(start_node):
    node = start_node("wide", Durability="epoch", **SMALL)
    columns, indexes = " ".join(f"c{i}:int8" for i in range(511)), {f"i{i}": [f"c{i}"] for i in range(16)}
    with node.native() as client:
        for number in range(256 // 4):
            Table(client, f"t{number}", f"id:int64:key {columns}").create(**indexes)
    # The peak has pages in it that are on their way back to the system, and those go by time, not by tables.
    assert node.resident_bytes(peak=True) < allowance(0, 0) + 160 * MIB / 2
    wait_until(lambda: node.resident_bytes() < allowance(0, 0) + 160 * MIB / 4, "freed pages to be returned")


@pytest.mark.parametrize(("layout", "partitions"), [("single", 1), ("wide", 64), ("query", 1024)])
def test_the_bound_holds_with_any_number_of_partitions(start_node, layout, partitions):
    node = start_node(layout, PartitionsPerNode=partitions, **SMALL)
    with RespClient(node.port) as client:
        remove(client, [removal for size in (1200, 2500, 5000, 11_000) for removal in fill_and_thin_out(client, size)])
    # With 1,024 partitions, even a node that never compacted would stay within their full share.
    assert node.resident_bytes(peak=True) < allowance(DATA_MEMORY, BUFFER_MEMORY, partitions / 2)


def test_the_bound_holds_with_other_pages(start_node):
    node = start_node("wide", program=OTHER_PAGES_NODE, PartitionsPerNode=64, **SMALL)
    with RespClient(node.port) as client:
        for size in (1200, 2500, 5000, 20_000):
            fill_and_thin_out(client, size)
    assert node.resident_bytes(peak=True) < allowance(DATA_MEMORY, BUFFER_MEMORY, 64)


@pytest.mark.parametrize("partitions", [4, 64, 1024])
def test_a_node_with_next_to_no_rows_takes_little_even_if_huge_pages_are_always_on(start_node, partitions):
    node = start_node("wide", program=OTHER_PAGES_NODE, PartitionsPerNode=partitions, DataMemory="1T")
    with RespClient(node.port) as client:
        for database in range(16):
            assert client("SELECT", database) == client("MSET", *range(4 * partitions)) == OK
    other_databases = 15 * partitions * (13 << 10)
    # A huge page for each of the heaps, of which there are at most 256, would be eight times their share here.
    heaps = min(partitions, 256) * MIB / 4
    assert node.resident_bytes(peak=True) < allowance(0, 0, partitions) + other_databases + heaps


def huge_page_bytes_asked_for(node):
    mappings = re.findall(
        r"^Size: +(\d+) kB.*?^VmFlags:(.*?)$", Path(f"/proc/{node.pid}/smaps").read_text(), re.M | re.S
    )
    return sum(int(size) << 10 for size, flags in mappings if "hg" in flags.split())


def test_an_idle_node_returns_the_pages_of_deleted_rows_and_takes_huge_ones_only_when_it_is_full_again(start_node):
    node = start_node(PartitionsPerNode=1, **SMALL)
    empty = node.resident_bytes()
    with RespClient(node.port) as client:
        fill_and_thin_out(client, 1100)
        wait_until(lambda: node.resident_bytes() < empty + DATA_MEMORY / 4, "the pages to be returned")
        assert huge_page_bytes_asked_for(node) == 0
        for first in itertools.count(step=100):
            if set(client.pipeline(["SET", first + i, bytes(4000)] for i in range(100))) != {OK}:
                break
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        wait_until(lambda: huge_page_bytes_asked_for(node) > DATA_MEMORY / 2, "huge pages")


def test_the_kernel_may_not_refill_returned_pages_that_needed_no_compaction(start_node):
    node = start_node(PartitionsPerNode=1, DataMemory="64G")
    with RespClient(node.port) as client:
        assert set(client.pipeline(["SET", key, bytes(4000)] for key in range(16_000))) == {OK}
        if Path("/sys/kernel/mm/transparent_hugepage").exists():
            wait_until(lambda: huge_page_bytes_asked_for(node) > 32 * MIB, "huge pages")
        assert client("DEL", *(key for key in range(16_000) if key // 200 % 2)) == 8000
    wait_until(lambda: huge_page_bytes_asked_for(node) == 0, "the end of huge pages")


def test_rows_that_query_threads_may_still_read_stay_within_the_bound(start_node):
    node = start_node("query", **SMALL)
    value = bytes(250_000)
    with RespClient(node.port) as client:
        for key in range(200):
            assert client("SET", key, value) == OK
        # Each of these small requests replaces a large row.
        assert set(client.pipeline(["EXPIRE", i % 200, 1000 + i] for i in range(4000))) == {1}
    assert node.resident_bytes(peak=True) < BOUND


def test_redo_that_waits_for_a_slow_disk_stays_within_the_bound(start_node):
    node = start_node(program=FAULTY_NODE, Durability="commit", **SMALL)
    writes = [["SET", i, bytes(10_000)] for i in range(6000)]
    with RespClient(node.port) as client:
        assert set(client.pipeline(writes)) == {OK}
        with node.steered_by("slow-disk"):
            flood = threading.Thread(target=client.pipeline, args=[writes])
            flood.start()
            flood.join(1)
            assert node.resident_bytes(peak=True) < BOUND
        flood.join()
