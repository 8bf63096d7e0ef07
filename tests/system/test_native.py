"""The native protocol through real sockets, in every named layout."""

import random
import socket
import struct

import pytest

from harness import BUILD, LAYOUTS, SANITIZED, wait_until
from native import KEY_BYTES_MAX, VALUE_BYTES_MAX, NativeClient, Status

READ, INSERT, UPDATE, WRITE, DELETE = range(1, 6)


@pytest.fixture(scope="module", params=LAYOUTS)
def shared_node(request, start_module_node):
    node = start_module_node(request.param)
    yield node
    node.stop()


@pytest.fixture
def client(shared_node):
    with shared_node.native() as client:
        yield client


def statuses(replies):
    return [reply.status for reply in replies]


def test_each_operation_gives_ndbs_code(client):
    assert client.read(b"five").status == client.update(b"five", b"0") == client.delete(b"five") == 626
    assert client.insert(b"five", b"1") == 0
    assert client.insert(b"five", b"2") == 630
    assert client.get(b"five") == b"1"
    assert client.update(b"five", b"three") == 0
    assert (
        client.get(b"five") == client.get(b"five", client.SHARED) == client.get(b"five", client.EXCLUSIVE) == b"three"
    )
    assert client.write(b"five", b"") == 0
    assert client.get(b"five") == b""
    assert client.delete(b"five") == 0
    assert client.get(b"five") is None


def test_keys_are_any_bytes(client):
    keys = [b"", b"\0", b"\0\0", b"a\r\nb", bytes(range(256)), b"k" * (KEY_BYTES_MAX - 1), b"k" * KEY_BYTES_MAX]
    assert statuses(client.pipeline((INSERT, key, b"%d" % i) for i, key in enumerate(keys))) == [0] * len(keys)
    assert [client.get(key) for key in keys] == [b"%d" % i for i in range(len(keys))]


def test_operations_on_one_key_run_in_the_order_sent(client):
    generator = random.Random(1)
    model, requests, expected = {}, [], []
    for step in range(4000):
        opcode = generator.choice([READ, READ, INSERT, UPDATE, WRITE, DELETE])
        key = b"order%d" % generator.randrange(12)
        value = b"%d" % step * generator.randrange(40) if opcode in (INSERT, UPDATE, WRITE) else b""
        requests.append((opcode, key, value))
        if opcode == INSERT and key in model:
            expected.append((Status.ROW_EXISTS, b""))
        elif opcode in (READ, UPDATE, DELETE) and key not in model:
            expected.append((Status.NO_SUCH_ROW, b""))
        else:
            expected.append((Status.OK, model[key] if opcode == READ else b""))
            if opcode == DELETE:
                del model[key]
            elif opcode != READ:
                model[key] = value
    assert [(reply.status, reply.body) for reply in client.pipeline(requests)] == expected


def test_frames_may_be_split_at_any_byte(shared_node):
    frames = [(NativeClient.HELLO,), (WRITE, b"split", b"value"), (READ, b"split")]
    stream = NativeClient.PREAMBLE + b"".join(NativeClient.frame(*f, request_id=i + 1) for i, f in enumerate(frames))
    with shared_node.native(password=None) as client, shared_node.native() as pacer:
        for byte in stream:
            client.socket.sendall(bytes([byte]))
            pacer.read(b"gives the node time to read that byte alone")
        assert [client.wait(i)[1:] for i in (1, 2, 3)] == [(0, b""), (0, b""), (0, b"value")]


def test_values_of_every_size_come_back_whole(client):
    generator = random.Random(2)
    sizes = [2**power + step for power in range(1, 18 if SANITIZED else 21) for step in (-1, 0, 1)]
    values = [generator.randbytes(size) for size in sizes]
    requests = [request for value in values for request in ((WRITE, b"sizes", value), (READ, b"sizes"))]
    assert [reply.body for reply in client.pipeline(requests)[1::2]] == values


def test_deep_pipeline_written_before_any_read_is_answered_once_each(client):
    count, value = 6000 if SANITIZED else 60_000, b"v" * 200
    assert client.write(b"deep", value) == 0
    client.socket.sendall(b"".join(client.frame(READ, b"deep", request_id=i) for i in range(1, count + 1)))
    replies = struct.iter_unpack(f"<IIHH{len(value)}s", client.take(count * (12 + len(value))))
    assert sorted(replies) == [(12 + len(value), i, 0, 0, value) for i in range(1, count + 1)]


def test_bad_request_is_refused_and_the_connection_goes_on(client):
    refused = [
        (0, b"k"),
        (255, b"k"),
        (client.HELLO,),
        (client.COMMIT,),
        (READ, b"k", b"", {"flags": 0x80}),
        (READ, b"k", b"", {"flags": client.BEGIN}),
        (READ, b"k", b"", {"partition_key_length": 2}),
        (client.STATS, b"", b"", {"transaction": 9, "flags": client.BEGIN}),
    ]
    assert statuses(client.pipeline(refused)) == [Status.BAD_REQUEST] * len(refused)
    assert client.call(client.ROLLBACK, transaction=9).status == Status.OK
    assert client.call(READ, b"k", table=12345).status in (Status.TABLE_CHANGED, Status.NO_SUCH_TABLE)
    assert client.write(b"k" * (KEY_BYTES_MAX + 1), b"v") == Status.TOO_LARGE
    assert client.write(b"goes on", b"v") == Status.OK


def test_partition_key_length_cannot_give_a_kv_key_a_second_row(client):
    assert client.write(b"one row", b"v") == Status.OK
    for length in range(1, 7):
        assert client.call(INSERT, b"one row", b"w", partition_key_length=length).status == Status.ROW_EXISTS
    assert client.get(b"one row") == b"v"


@pytest.mark.parametrize(("length", "key_length"), [(23, 0), (24, 2**32 - 1)])
def test_malformed_frame_closes_only_its_own_connection(shared_node, client, length, key_length):
    with shared_node.native() as broken:
        earlier = broken.frame(WRITE, b"before the fault", b"v", request_id=5)
        broken.socket.sendall(earlier + broken.REQUEST.pack(length, 6, READ, 0, 0, key_length, 0, 0))
        assert sorted(reply[:2] for reply in broken.replies_until_closed()) == [(5, 0), (6, Status.BAD_REQUEST)]
    assert client.get(b"before the fault") == b"v"


def test_client_that_half_closes_still_gets_its_replies(client):
    ids = client.send_all((WRITE, b"half%d" % i, b"v") for i in range(500))
    client.socket.shutdown(socket.SHUT_WR)
    assert sorted(reply[:2] for reply in client.replies_until_closed()) == [(i, 0) for i in ids]


def test_clients_that_vanish_with_work_in_flight_leave_nothing_behind(shared_node, client):
    assert client.write(b"vanish", b"v" * 10_000) == Status.OK
    for _ in range(20):
        with shared_node.native() as vanishing:
            vanishing.socket.sendall(client.frame(READ, b"vanish") * 300 + client.frame(WRITE, b"vanish", b"cut")[:-1])
            vanishing.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until(lambda: client.stats()["connections"] == 1, "the connections to close")
    assert client.get(b"vanish") == b"v" * 10_000


@pytest.mark.skipif(BUILD.name == "tsan", reason="each copy of the value takes seconds")
@pytest.mark.parametrize("layout", ["single", "four-stage"])
def test_largest_value_is_stored_and_one_byte_more_is_refused_at_its_header(start_node, layout):
    value = random.Random(3).randbytes(1 << 16) * (VALUE_BYTES_MAX >> 16)
    with start_node(layout).native() as client:
        assert client.write(b"big", value) == Status.OK
        frame = client.frame(WRITE, b"big", value + b"!", request_id=77)
        client.socket.sendall(frame[:100])
        assert client.wait(77).status == Status.TOO_LARGE
        client.socket.sendall(frame[100:])
        assert client.get(b"big") == value


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_full_data_memory_refuses_growth_while_reads_and_deletes_go_on(start_node, layout):
    value = b"v" * 4000
    with start_node(layout, DataMemory="4M").native() as client:
        keys = [b"fill%d" % i for i in range(1500)]
        outcomes = dict(zip(keys, statuses(client.pipeline((INSERT, key, value) for key in keys)), strict=True))
        stored = [key for key in keys if outcomes[key] == Status.OK]
        assert set(outcomes.values()) == {Status.OK, Status.DATA_MEMORY_FULL}
        assert len(stored) * len(value) > 2 << 20
        assert client.stats()["memory_used"] <= 4 << 20

        assert client.update(stored[0], b"w" * (1 << 20)) == Status.DATA_MEMORY_FULL
        assert [reply.body for reply in client.pipeline((READ, key) for key in stored)] == [value] * len(stored)
        assert set(statuses(client.pipeline((DELETE, key) for key in stored))) == {Status.OK}
        wait_until(lambda: client.write(b"room again", b"w" * (1 << 20)) == Status.OK, "the memory to return")


@pytest.mark.parametrize(
    ("opening", "status"),
    [
        (b"\xbaBTN\r\n\x02\x00", Status.WRONG_VERSION),
        (b"\xbaBTX", Status.BAD_REQUEST),
        (NativeClient.PREAMBLE + NativeClient.frame(READ, b"no hello"), Status.BAD_REQUEST),
        (NativeClient.PREAMBLE + NativeClient.frame(NativeClient.HELLO, value=b"p" * 9999)[:24], Status.BAD_REQUEST),
    ],
    ids=["version", "magic", "no-hello", "huge-hello"],
)
def test_wrong_opening_is_told_why_and_closed(node, opening, status):
    with node.native(password=None) as client:
        client.socket.sendall(opening)
        assert statuses(client.replies_until_closed()) == [status]


def test_password_guards_every_request(start_node, password_file):
    node = start_node("wide", PasswordFile=password_file)
    for guess in (b"", b"open", b"open sesame\0", b"open sesame\n"):
        with node.native(password=None) as client:
            hello = client.frame(client.HELLO, value=guess)
            client.socket.sendall(client.PREAMBLE + hello + client.frame(WRITE, b"sneaked", b"in"))
            assert statuses(client.replies_until_closed()) == [Status.ACCESS_DENIED]
    with node.native(b"open sesame") as client:
        assert client.hello.status == Status.OK
        assert client.get(b"sneaked") is None
        assert b"sesame" not in client.call(client.STATS).body
    assert "sesame" not in node.log()
