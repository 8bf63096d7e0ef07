"""The dictionary, operations on rows, and programs, through the native protocol."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUILD, ROOT, SANITIZED, run, wait_until
from native import KEY_BYTES_MAX, VALUE_BYTES_MAX, NativeClient, Status
from tables import (
    PROGRAM,
    TABLE_CREATE,
    TABLE_DROP,
    TABLE_LIST,
    Op,
    Refused,
    Table,
    increment,
    list_tables,
    program,
    refusal,
)

USERS = "id:int64:key name:text:8 age:int16:null"
ADA = (1, b"Ada", 36)


@pytest.fixture(scope="module", params=["wide", "query"] if SANITIZED else ["single", "wide", "query"])
def shared_node(request, start_module_node):
    return start_module_node(request.param)


@pytest.fixture
def client(shared_node):
    with shared_node.native() as client:
        yield client
        for name in list_tables(client):
            Table(client, name, "").drop()


@pytest.fixture
def users(client):
    return Table(client, "users", USERS).create(by_age=["age"]).fill([ADA])


def test_tables_are_listed_by_name_until_they_are_dropped(client):
    tables = [Table(client, name, USERS).create(by_name=["name"]) for name in ("b", "C", "a")]
    assert list(list_tables(client).items()) == [("a", ["by_name"]), ("b", ["by_name"]), ("C", ["by_name"])]
    assert refusal(Table(client, "c", USERS).create) == refusal(Table(client, "KV", USERS).create)
    assert refusal(Table(client, "kv", USERS).create) == Status.TABLE_EXISTS
    tables[0].drop()
    assert list(list_tables(client)) == ["a", "C"]
    assert refusal(tables[0].drop) == client.call(TABLE_LIST, b"b").status == Status.NO_SUCH_TABLE


def test_every_type_keeps_its_extremes_and_null(client):
    types = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 timestamp text bytes binary:3"
    columns = [f"c{i}:{name}:null" for i, name in enumerate(types.split())]
    table = Table(client, "t", " ".join(["region:text:partition id:uint8:key tail:bytes:key", *columns])).create()
    lows = (-(2**7), -(2**15), -(2**31), -(2**63), 0, 0, 0, 0, -1.5, float("-inf"), -1, b"", b"", b"\0\0\0")
    highs = (2**7 - 1, 2**15 - 1, 2**31 - 1, 2**63 - 1, 2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1)
    highs += (2.0**127, 1e308, 2**63 - 1, "żółw".encode(), b"\xff" * 70000, b"abc")
    rows = [(b"", 0, b"", *lows), (b"", 255, b"\0", *highs), (b"eu", 0, b"", *[None] * 14)]
    table.fill(rows)
    assert [table.read(*row[:3]) for row in rows] == rows
    assert [table.read_columns(row[:3], range(17)) for row in rows] == rows


def test_the_row_in_the_protocols_manual_is_what_the_node_takes(client):
    manual = (ROOT / "docs/reference/wire-tables.md").read_text()
    columns, _, key, value = re.findall("`(.*?)`", manual.split("So with ")[1])[:4]
    table = Table(client, "t", columns).create()
    assert client.call(client.INSERT, bytes.fromhex(key), bytes.fromhex(value), table=table.id).status == Status.OK
    assert table.read_columns([7], range(3)) == (7, None, b"Ada")


def test_libbaton_copes_with_wrong_calls_and_early_closes(node):
    run(BUILD / "tests/system/programs/table_client", node.port)


def test_insert_update_and_delete_heed_whether_the_row_exists(users):
    assert refusal(users.write, (1, b"Bob", 1), NativeClient.INSERT) == Status.ROW_EXISTS
    assert refusal(users.write, (2, b"Bob", 1), NativeClient.UPDATE) == Status.NO_SUCH_ROW
    assert refusal(users.update, 2, age=3) == refusal(users.delete, 2) == refusal(users.read, 2) == Status.NO_SUCH_ROW
    users.write((2, b"Bob", 1), NativeClient.INSERT)
    users.write((2, b"Bobby", None), NativeClient.UPDATE)
    assert users.scan("by_age") == [(2, b"Bobby", None), ADA]
    users.delete(1)
    assert users.scan("by_age") == [(2, b"Bobby", None)]


def test_tables_and_kv_do_not_see_each_others_keys(client, users):
    other = Table(client, "other", USERS).create()
    assert refusal(other.read, 1) == Status.NO_SUCH_ROW
    assert client.get(users.request(client.READ, ADA)[1]) is None


def test_chosen_columns_are_read_and_updated_and_the_others_stay(users):
    users.update(1, name=b"Lovelace")
    assert users.read_columns([1], ["age", "id", "name", "age"]) == (36, 1, b"Lovelace", 36)
    users.update(1, age=None, name=b"")
    assert users.read(1) == (1, b"", None)
    assert refusal(users.read_columns, [1], [3]) == Status.NO_SUCH_COLUMN


def test_a_wrong_value_is_refused_and_changes_nothing(users):
    assert refusal(users.update, 1, name=b"Bob", age=2**15) == Status.OUT_OF_RANGE
    assert refusal(users.update, 1, age=1, name=b"123456789") == Status.OUT_OF_RANGE
    assert refusal(users.update, 1, age=1, name=None) == Status.NULL_NOT_ALLOWED
    assert refusal(users.update, 1, age=b"1") == refusal(users.update, 1, age=1.5) == Status.TYPE_MISMATCH
    assert refusal(users.update, 1, id=2) == Status.KEY_COLUMN
    assert refusal(users.write, (1, b"\xff", 1)) == Status.TYPE_MISMATCH
    opcode, key, value, header = users.row_request((1, b"Bob", 1))
    for bad_key, bad_value in [(key + b"x", value), (key[:-1], value), (key, value + b"x"), (key, value[:-1])]:
        assert refusal(users.call, (opcode, bad_key, bad_value, header)) == Status.BAD_REQUEST
    assert users.scan() == [ADA]


def test_requests_on_a_dropped_or_replaced_table_get_a_schema_error(client, users):
    calls = [
        lambda: users.read(1),
        lambda: users.write(ADA),
        lambda: users.update(1, age=1),
        lambda: users.run([1], increment(2)),
        lambda: users.read(1, on=client.begin(), lock=client.SHARED),
        lambda: users.scan("by_age"),
        lambda: users.create_index("by_name", "name"),
        lambda: users.drop_index("by_age"),
    ]
    users.drop()
    assert {refusal(call) for call in calls} == {Status.TABLE_CHANGED}
    successor = Table(client, "users", USERS).create(by_age=["age"])
    assert {refusal(call) for call in calls} == {Status.TABLE_CHANGED}
    assert successor.scan() == []


def test_a_transaction_sees_its_own_changes_and_others_see_them_after_its_commit(client, users):
    transaction = client.begin()
    users.update(1, age=37, on=transaction)
    assert users.run([1], increment(2), on=transaction) == (38,)
    for key in range(2, 10):
        users.write((key, b"new", key), on=transaction)
    users.delete(9, on=transaction)
    assert users.read_columns([1], ["age"], on=transaction) == (38,)
    assert users.scan("by_age") == [users.read(1)] == [ADA]
    users.create_index("by_name", "name")
    assert transaction.commit() == Status.OK
    newcomers = [(key, b"new", key) for key in range(2, 9)]
    assert users.scan("by_age") == [*newcomers, (1, b"Ada", 38)]
    assert users.scan("by_name") == [(1, b"Ada", 38), *newcomers]


def test_a_program_that_aborts_rolls_its_transaction_back(client, users):
    transaction = client.begin()
    users.write((2, b"Bob", 1), on=transaction)
    assert transaction.write(b"beside", b"it") == Status.OK
    assert refusal(users.run, [1], program(Op.abort(6001)), on=transaction) == 6001
    assert transaction.commit() == 6001
    assert (users.scan("by_age"), client.get(b"beside")) == ([ADA], None)


def test_a_table_can_be_dropped_under_a_transaction_and_those_that_wait_for_it(client, users):
    transaction = client.begin()
    for key in range(1, 9):
        users.write((key, b"new", key), on=transaction)
    assert transaction.write(b"beside", b"it") == Status.OK
    [waiting] = client.send_all([users.row_request(ADA)])
    users.drop()
    assert transaction.commit() == Status.TABLE_CHANGED
    assert client.wait(waiting).status in (Status.TABLE_CHANGED, Status.LOCK_TIMEOUT)
    assert client.get(b"beside") is None


def test_compare_and_set_changes_only_the_expected_value(users):
    def swap(old, new):
        check = [Op.read(0, 1), Op.constant(1, old), Op.jump_if(0, Op.EQUAL, 1, 4), Op.abort(6000)]
        return program(*check, Op.constant(1, new), Op.write(1, 1), Op.output(0))

    assert users.run([1], swap(b"Ada", b"Augusta")) == (b"Ada",)
    assert refusal(users.run, [1], swap(b"Ada", b"Bob")) == 6000
    assert refusal(users.run, [2], swap(b"Ada", b"Bob")) == Status.NO_SUCH_ROW
    assert users.read(1) == (1, b"Augusta", 36)


def test_a_program_that_fails_changes_nothing(users):
    endings = {
        Status.STEP_LIMIT: [Op.jump(2)],
        Status.DIVISION_BY_ZERO: [Op.compute(1, 0, "/", 0)],
        Status.NULL_ARITHMETIC: [Op.compute(1, 0, "+", 5)],
        Status.OUT_OF_RANGE: [Op.constant(1, 2**15), Op.write(2, 1)],
        Status.TYPE_MISMATCH: [Op.write(1, 0)],
        Status.NO_SUCH_ROW: [Op.reject],
        Status.BAD_PROGRAM: [Op.jump(4)],
        Status.KEY_COLUMN: [Op.write(0, 0)],
        6999: [Op.output(0), Op.abort(6999)],
    }
    for status, ending in endings.items():
        assert refusal(users.run, [1], program(Op.constant(0, 0), Op.write(2, 0), *ending)) == status
    assert users.scan("by_age", low=[36]) == [ADA]


def test_a_program_has_at_most_4096_instructions(users):
    assert users.run([1], program(*[Op.accept] * 4096)) == ()
    assert refusal(users.run, [1], program(*[Op.accept] * 4097)) == Status.BAD_PROGRAM


def test_increments_from_many_clients_are_all_counted(shared_node, users):
    def count(_):
        with shared_node.native() as other:
            return [reply.body for reply in other.pipeline([users.request(PROGRAM, [1], increment(2))] * 200)]

    with ThreadPoolExecutor(4) as pool:
        outputs = [output for each in pool.map(count, range(4)) for output in each]
    assert len(set(outputs)) == 800
    assert users.scan("by_age") == [(1, b"Ada", 836)]


def test_an_index_built_under_writes_and_reshapes_holds_every_row(start_node):
    node, chance = start_node("wide"), random.Random(1)
    client, count = node.native(), 4000 if SANITIZED else 20000
    rows = {key: (key, b"n", chance.randrange(-99, 99)) for key in range(count)}
    table = Table(client, "users", USERS).create().fill(rows.values())
    builder = node.native()
    builds = builder.send_all([table.index_request(f"by_age_{i}", "age") for i in range(8)])
    while not builder.is_answered(builds[-1], 0):
        changed = [(key, b"m", chance.choice([None, -5, key % 99])) for key in chance.sample(range(count + 500), 50)]
        rows.update({row[0]: row for row in changed})
        table.fill(changed[1:] + changed[:1]).delete(rows.pop(changed[0][0])[0])
        assert client.reshape(chance.choice(["single", "wide", "query"])).status == Status.OK
    assert {builder.wait(build).status for build in builds} == {Status.OK}
    expected = sorted(rows.values(), key=lambda row: (row[2] is not None, row[2], row[0]))
    for i in (0, 3, 7):
        assert table.scan(f"by_age_{i}", columns=["id"]) == [row[:1] for row in expected]


def test_reads_beside_writes_and_drops_see_only_whole_rows(start_node):
    node = start_node("query")
    writer, reader = node.native(), node.native()
    for _ in range(10):
        table = Table(writer, "t", "id:int8:key a:bytes b:bytes").create().fill([(1, b"", b"")])
        writes = writer.send_all(
            [*(table.row_request((1, bytes([i]) * i, bytes([i]) * i)) for i in range(100)), (TABLE_DROP, b"t")]
        )
        for reply in reader.pipeline([table.request(reader.READ, [1])] * 500):
            assert reply.status in (Status.OK, Status.TABLE_CHANGED)
            if reply.status == Status.OK:
                _, a, b = table.unpack_row(b"\1" + reply.body)
                assert a == b == bytes([len(a)]) * len(a)
        assert writer.wait(writes[-1]).status == Status.OK


def test_a_wrong_definition_is_refused_with_its_cause(node):
    client = node.native()
    many = " ".join(f"c{i}:int8:key" for i in range(513))
    for name, columns, indexes, cause in [
        ("t", "a:int8", {}, "needs a primary key"),
        ("t", many[: many.index(" c17")], {}, "primary key of 1 to 16"),
        ("t", "a:int8:key A:int8", {}, "two columns are named A"),
        ("t", "a:int8:key:null", {}, "can't be nullable"),
        ("t", "a:float32:key", {}, "can't be a float"),
        ("t", "a:int8:key b:binary", {}, "column b has a wrong size"),
        ("t", "a:int8:key:4", {}, "column a has a wrong size"),
        ("t", "a:binary:65536:key", {}, "under 65536 bytes"),
        ("t", many, {}, "at most 512 columns"),
        ("t\x1b", "a:int8:key", {}, "the name of a table"),
        ("t" * 64, "a:int8:key", {}, "the name of a table"),
        ("t", "1a:int8:key", {}, "the name of a column"),
        ("t", "a:int8:key", {"i": [1]}, "which the table lacks"),
        ("t", "a:int8:key", {"i": [0, 0]}, "column a twice"),
        ("t", "a:int8:key", {"i": []}, "needs 1 to 16 columns"),
        ("t", "a:int8:key", {f"i{i}": [0] for i in range(17)}, "16 indexes"),
    ]:
        with pytest.raises(Refused) as refused:
            Table(client, name, columns).create(**indexes)
        assert (refused.value.status, cause in refused.value.cause) == (Status.BAD_SCHEMA, True), refused.value
    assert list_tables(client) == {}


def test_tables_and_indexes_are_refused_past_their_limits_until_one_is_dropped(node):
    client = node.native()
    table = Table(client, "first", USERS).create(**{f"i{i}": ["age"] for i in range(16)})
    assert refusal(table.create_index, "I0", "age") == Status.TABLE_EXISTS
    assert refusal(table.create_index, "more", "age") == Status.TOO_MANY_TABLES
    table.drop_index("i3")
    assert refusal(table.drop_index, "i3") == Status.NO_SUCH_INDEX
    table.create_index("more", "age")
    creations = [(TABLE_CREATE, b"", Table(client, f"t{i}", USERS).schema()) for i in range(256)]
    assert [reply.status for reply in client.pipeline(creations)] == [Status.OK] * 255 + [Status.TOO_MANY_TABLES]
    for _ in range(300):  # so that the ids go round the partitions' slots
        table.drop()
        assert table.create().fill([ADA]).read(1) == ADA


def test_changes_to_definitions_are_refused_while_256_wait_their_turn(node):
    client = node.native()
    table = Table(client, "users", USERS).create().fill((i, b"", i % 100) for i in range(30_000))
    drops = [(TABLE_DROP, b"absent")] * 300

    def is_refused_behind_a_build():
        replies = client.pipeline([table.index_request("by_age", "age"), *drops])
        table.drop_index("by_age")
        return [reply.status for reply in replies] == [Status.OK] + [Status.NO_SUCH_TABLE] * 255 + [Status.BUSY] * 45

    wait_until(is_refused_behind_a_build, "all requests to arrive during the build")


def test_the_largest_row_can_be_scanned_and_cannot_grow(node):
    table = Table(node.native(), "t", "id:bytes:key a:bytes b:bytes").create(by_id=["id"])
    key, size = bytes(KEY_BYTES_MAX - 4), VALUE_BYTES_MAX - 8
    table.write((key, bytes(size), b""))
    assert refusal(table.update, key, b=b"x") == refusal(table.write, (key + b"x", b"", b"")) == Status.TOO_LARGE
    assert refusal(table.read_columns, [key], ["a", "a"]) == Status.TOO_LARGE
    assert [tuple(map(len, row)) for row in table.scan("by_id")] == [(len(key), size, 0)]


def test_rows_and_indexes_count_against_data_memory_and_a_drop_gives_it_back(start_node):
    client = start_node(DataMemory="1M").native()
    empty = client.stats()["memory_used"]
    table = Table(client, "users", USERS).create(by_age=["age"])
    statuses = [reply.status for reply in client.pipeline(table.row_request((i, b"n", i)) for i in range(20000))]
    assert set(statuses) == {Status.OK, Status.DATA_MEMORY_FULL}
    stats = client.stats()
    assert stats["rows"] == statuses.count(Status.OK) == len(table.scan("by_age", columns=["id"]))
    assert 0.8 * 2**20 < stats["memory_used"] < 1.1 * 2**20
    assert refusal(table.create_index, "by_name", "name") == Status.DATA_MEMORY_FULL
    assert list_tables(client) == {"users": ["by_age"]}
    table.update(0, age=-1)
    table.delete(1)
    table.drop()
    wait_until(lambda: client.stats()["memory_used"] == empty, "the table's memory to be freed")
    assert client.stats()["rows"] == 0


def test_a_table_from_before_a_restart_without_files_is_not_taken_for_a_new_one(node):
    old = Table(node.native(), "users", USERS).create()
    client = node.restart().native()
    Table(client, "others", USERS).create().fill([ADA])
    assert refusal(old.read, 1, on=client) == Status.TABLE_CHANGED


def test_a_restart_replays_indexes_that_came_and_went_and_builds_the_last_past_data_memory(start_node):
    node = start_node(Durability="epoch")
    rows = [(number, b"name", number % 100) for number in range(20_000)]
    with node.native() as client:
        users = Table(client, "users", USERS).create().fill(rows[:60])
        for _ in range(150):
            users.create_index("by_age", "age")
            users.drop_index("by_age")
        users.fill(rows[60:]).create_index("by_age", "age")
    assert len(users.scan("by_age", on=node.restart(DataMemory="1M").native())) == len(rows)


@pytest.mark.parametrize("with_checkpoint", [False, True])
def test_tables_indexes_and_drops_survive_a_crash_and_another_number_of_partitions(start_node, with_checkpoint):
    node = start_node("wide", Durability="commit", PartitionsPerNode=4)
    client = node.native()
    rows = [(b"user%d" % (i % 7), i, -i) for i in range(300)]
    columns = "user:text:partition at:timestamp:key score:int32"
    events = Table(client, "events", columns).create(dropped=["at"]).fill(rows)
    gone, replaced = (Table(client, name, USERS).create().fill([ADA]) for name in ("gone", "users"))
    scratch = Table(client, "scratch", USERS, temporary=True).create(by_age=["age"]).fill([ADA])
    if with_checkpoint:
        assert client.call(client.CHECKPOINT).status == Status.OK
    events.create_index("by_score", "score")
    events.drop_index("dropped")
    gone.drop()
    replaced.drop()
    users = Table(client, "users", "name:text:key").create().fill([(b"Bob",)])
    transaction = client.begin()
    events.delete(*rows.pop()[:2], on=transaction)
    events.run(rows[0][:2], increment(2, 5), on=transaction)
    assert transaction.commit() == Status.OK
    rows[0] = (b"user0", 0, 5)

    for partitions in (7, 2):
        node.kill()
        client = node.restart(PartitionsPerNode=partitions).native()
        assert list_tables(client) == {"events": ["by_score"], "scratch": ["by_age"], "users": []}
        assert events.scan("by_score", descending=True, on=client) == rows
        assert events.scan("by_score", partition=[b"user3"], descending=True, on=client) == rows[3::7]
        assert events.read(b"user1", 1, on=client) == rows[1]
        assert (users.scan(on=client), scratch.scan("by_age", on=client)) == ([(b"Bob",)], [])
        assert refusal(gone.read, 1, on=client) == refusal(replaced.read, 1, on=client) == Status.TABLE_CHANGED
        assert client.call(client.CHECKPOINT).status == Status.OK
