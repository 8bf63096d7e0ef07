"""Files that baton 1.1.0 wrote, which every later version must open. Never make the fixture anew, nor change what
write_everything() does.

`data` got write_everything() as "early", a checkpoint, the same as "late", and SIGKILL. `backup` was taken just before
that. `member` is the first group of a sharded cluster, which got shards.fill() and then gave the upper slots away.
"""

from groups import dump, run_all
from harness import batond, unpack_fixture
from shards import fill, halves

FAR = 4_000_000_000_000


def commands_on(prefix, size):
    """They leave each type in its small or its large form, and make each kind of record."""
    text, hash_, list_, set_, zset, stream = (f"{prefix}:{size}:{kind}" for kind in "thlszx")
    items = [f"item{i}" for i in range(size)]
    pairs = [word for i, item in enumerate(items) for word in (i, item)]
    yield from (["SET", text, "x" * size * 10], ["APPEND", text, "tail"], ["SETRANGE", text, 3, "mid"])
    yield from (["HSET", hash_, *pairs], ["HDEL", hash_, 1], ["HSET", hash_, 2, "new"], ["PEXPIREAT", hash_, FAR])
    yield from (["RPUSH", list_, *items], ["LPUSH", list_, "head"], ["RPUSH", list_, 7, 8], ["LSET", list_, 2, "new"])
    yield from (["LPOP", list_], ["RPOP", list_], ["LTRIM", list_, 0, size // 2])
    yield from (["SADD", set_, *items], ["SREM", set_, items[0]], ["SADD", f"{set_}:numbers", *range(size)])
    yield from (["ZADD", zset, *pairs], ["ZREM", zset, items[0]], ["ZREMRANGEBYRANK", zset, 1, 2])
    yield from (["XADD", stream, f"1-{i + 1}", "field", item] for i, item in enumerate(items))
    yield from (["XGROUP", "CREATE", stream, group, 0] for group in ("kept", "gone"))
    yield from (["XREADGROUP", "GROUP", "kept", who, "COUNT", 3, "STREAMS", stream, ">"] for who in ("stays", "goes"))
    yield from (["XACK", stream, "kept", "1-2"], ["XGROUP", "DELCONSUMER", stream, "kept", "goes"])
    yield from (["XGROUP", "DESTROY", stream, "gone"], ["XDEL", stream, "1-8"], ["XTRIM", stream, "MINID", "1-2"])
    yield from (["COPY", zset, "gone"], ["DEL", "gone"], ["COPY", hash_, hash_, "DB", 3])


def write_everything(node, name):
    databases = [["SWAPDB", 3, 5], ["SELECT", 7], ["FLUSHDB"], ["SET", name, "after a flush"]]
    run_all(node, [*commands_on(name, 10), *commands_on(name, 1200), *databases])
    columns = "id:int32:key code:text gone:bytes:null price:decimal(8,2):default=1.5 ok:bool day:date"
    for line in (
        f"table create new {columns} --unique by_code=code --index by_day=day --ttl day:3600",
        "put --table new id=1 code=one gone=0x00ff ok=true day=2999-01-01",
        "table add-column new city:text:default=Oslo",
        "table drop-column new gone",
        f"table rename new {name}",
        f"put --table {name} 2 two 19.95 false 2998-12-31 Lund",
    ):
        node.baton(*line.split())


def contents(node):
    queries = ["table list"]
    for table in "early", "late":
        queries += [f"scan {table} --index by_day", f"get --table {table} --index by_code one"]
    return dump(node), [node.baton(*query.split(), "--json").stdout for query in queries]


def test_a_directory_and_a_backup_of_format_2_hold_all_that_was_written(start_node, tmp_path):
    files, model = unpack_fixture("format-2", tmp_path), start_node()
    for name in "early", "late":
        write_everything(model, name)
    batond("--data-dir", files / "restored", "--restore", files / "backup")
    for folder in "data", "restored":
        node = start_node("wide", Durability="commit", DataDir=files / folder)
        assert contents(node) == contents(model)
        node.baton("checkpoint")
        assert contents(node.restart()) == contents(model)


def test_a_shards_directory_of_format_2_holds_the_keys_of_its_slots(start_node, tmp_path):
    files, model = unpack_fixture("format-2", tmp_path), start_node()
    fill(model)
    node = start_node(Durability="commit", DataDir=files / "member", arguments=["--leave-cluster"])
    assert dump(node) == halves(dump(model))[0] != {}
