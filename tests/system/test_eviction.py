"""A node with an EvictionPolicy makes room for new keys, and gives up the right ones."""

import contextlib
import re
import threading

import pytest
import redis

from capped import MIB
from harness import LAYOUTS, SANITIZED, wait_until

LIMIT = 4 * MIB
VALUE = "v" * 1000
# Of that value, about so many fit.
CAPACITY = 4000
ALL_KEYS = ["allkeys-lru", "allkeys-lfu", "allkeys-random"]
VOLATILE = ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"]
BOTH = pytest.mark.parametrize("layout", ["single", "wide"])


@pytest.fixture
def start_cache(start_node):
    def start(layout, policy="allkeys-lru", **settings):
        return start_node(layout, **{"DataMemory": LIMIT, "EvictionPolicy": policy, **settings})

    return start


def names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def in_pipelines(client, keys, command):
    """Short ones, since eviction runs between them."""
    replies = []
    for first in range(0, len(keys), 50):
        with client.pipeline(transaction=False) as pipeline:
            for key in keys[first : first + 50]:
                command(pipeline, key)
            replies += pipeline.execute()
    return replies


def write(client, keys, **options):
    in_pipelines(client, keys, lambda pipeline, key: pipeline.set(key, VALUE, **options))


def read(client, keys):
    in_pipelines(client, keys, lambda pipeline, key: pipeline.get(key))


def share_left(client, keys):
    return client.exists(*keys) / len(keys)


def settle(client):
    def fits():
        memory = client.info("memory")
        return memory["used_memory"] <= memory["maxmemory"] * 0.993

    wait_until(fits, "the eviction to end")


def await_account(client, written):
    """An ldm may finish its slice of eviction between the two readings."""
    wait_until(
        lambda: client.info("stats")["evicted_keys"] + client.dbsize() == written,
        "every key to be there, or counted as evicted",
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_policy_takes_many_times_its_memory_and_stays_full(start_cache, layout):
    with start_cache(layout).redis() as client:
        for policy in ALL_KEYS + VOLATILE:
            client.flushall()
            client.config_resetstat()
            client.config_set("maxmemory-policy", policy)
            write(client, names("k", 2 * CAPACITY), ex=1000)
            settle(client)
            assert client.info("memory")["used_memory"] > 0.9 * LIMIT, policy
            await_account(client, 2 * CAPACITY)


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-lru"])
def test_lru_keeps_what_was_used_last_and_a_glance_is_no_use(start_cache, layout, policy):
    with start_cache(layout, policy).redis() as client:
        used, glanced_at, idle = (names(prefix, CAPACITY // 4) for prefix in "ugi")
        write(client, used + glanced_at + idle, ex=1000)
        read(client, used)
        in_pipelines(client, glanced_at, lambda pipeline, key: pipeline.ttl(key).type(key).memory_usage(key))
        new = names("n", CAPACITY // 2)
        write(client, new, ex=1000)
        assert min(share_left(client, used), share_left(client, new)) > 0.97
        assert share_left(client, glanced_at) < min(0.4, share_left(client, idle))


def test_reads_by_query_threads_count_as_use(start_cache):
    node = start_cache("query")
    with node.redis() as client, node.redis() as other:
        hot = names("hot", 200)
        write(client, hot)

        # A read goes to a query thread only while the ldm is busier.
        def is_read_by_query_threads():
            before = node.stats()["query_reads"]
            writer = threading.Thread(target=other.eval, args=("for i = 1, 300000 do end", 0))
            writer.start()
            read(client, hot)
            writer.join()
            return node.stats()["query_reads"] > before

        for turn in range(8):
            write(client, names(f"{turn}:", CAPACITY // 4))
            wait_until(is_read_by_query_threads)
        assert share_left(client, hot) == 1


@BOTH
@pytest.mark.parametrize("policy", ["allkeys-lfu", "volatile-lfu"])
def test_lfu_keeps_what_is_used_often_through_a_scan(start_cache, layout, policy):
    with start_cache(layout, policy).redis() as client:
        popular = names("p", CAPACITY // 4)
        write(client, popular, ex=1000)
        read(client, popular * 3)
        write(client, names("scan", 3 * CAPACITY), ex=1000)
        assert share_left(client, popular) > 0.97


@BOTH
def test_volatile_ttl_gives_up_what_would_expire_first(start_cache, layout):
    with start_cache(layout, "volatile-ttl").redis() as client:
        late, soon = names("late", CAPACITY // 3), names("soon", CAPACITY // 2)
        write(client, late, ex=9000)
        write(client, soon, ex=1000)
        write(client, names("between", CAPACITY // 2), ex=5000)
        assert share_left(client, late) > 0.97
        assert share_left(client, soon) < 0.5


@BOTH
@pytest.mark.parametrize("policy", VOLATILE)
def test_a_volatile_policy_spares_keys_without_a_deadline_and_then_refuses(start_cache, layout, policy):
    node = start_cache(layout, policy)
    with node.redis() as client:
        kept, persisted = names("kept", CAPACITY // 4), names("persisted", CAPACITY // 4)
        write(client, kept)
        write(client, persisted, ex=1000)
        in_pipelines(client, persisted, lambda pipeline, key: pipeline.persist(key))
        write(client, names("passing", CAPACITY), ex=1000)
        with pytest.raises(redis.OutOfMemoryError):
            write(client, names("lasting", CAPACITY))
        assert share_left(client, kept + persisted) == 1
        assert client.info("keyspace")["db0"]["expires"] == 0
    assert "finds no key to evict" in node.log()


def test_a_few_keys_with_a_deadline_are_found_among_very_many_without(start_cache):
    with start_cache("single", "volatile-lru", DataMemory="64M", PartitionsPerNode=1).redis() as client:
        client.eval("for i = 1, 100000 do redis.call('SET', i, i) end", 0)
        write(client, names("passing", 20), ex=1000)
        client.config_set("maxmemory", "1mb")
        wait_until(lambda: client.dbsize() == 100_000)


@BOTH
def test_with_a_few_large_values_the_order_is_exact(start_cache, layout):
    with start_cache(layout, DataMemory="16M").redis() as client:
        client.set("hot", "h" * MIB)
        for i in range(60):
            client.set(f"k{i}", "v" * MIB)
            settle(client)
            assert client.strlen("hot") == client.strlen(f"k{i}") == MIB


@BOTH
def test_the_oldest_go_whichever_database_or_partition_has_them(start_cache, layout):
    node = start_cache(layout)
    with node.redis(db=3) as old, node.redis() as new:
        write(old, names("{cold}", CAPACITY * 3 // 4))
        for tag in "ab":
            write(new, names(f"{{{tag}}}", CAPACITY * 2 // 5))
        assert new.dbsize() > 0.97 * CAPACITY * 4 / 5


BIG = "x" * (MIB // 2)
WAYS_TO_WRITE = {
    "a long value": lambda client, key: client.set(key, BIG * 4),
    "MSET": lambda client, key: client.mset({f"{key}:{i}": VALUE for i in range(500)}),
    "EXEC": lambda client, key: client.pipeline().set(key, BIG).copy(key, f"{key}:copy").execute(),
    "SETRANGE": lambda client, key: client.setrange(key, MIB, "end"),
    "a script": lambda client, key: client.eval(
        "for i = 1, 1000 do redis.call('SET', ARGV[1] .. i, ARGV[2]) end", 0, key, VALUE
    ),
    "a large hash": lambda client, key: client.hset(key, mapping=dict.fromkeys(range(500), VALUE)),
    "one list": lambda client, _: client.rpush("list", *[VALUE] * 500),
    "a stream": lambda client, key: client.xadd(key, {"field": BIG}),
}


@BOTH
@pytest.mark.parametrize("durability", ["none", "commit"])
def test_no_way_to_write_is_refused_while_there_is_something_to_evict(start_cache, layout, durability):
    node = start_cache(layout, Durability=durability)
    with node.redis() as client, node.native() as native:
        for name, way in WAYS_TO_WRITE.items():
            write(client, names("small", CAPACITY))
            for i in range(12):
                way(client, f"{name} {i}")
        for number in range(1, 12):
            writes = [
                native.send(
                    native.WRITE,
                    f"{number}:{i}".encode(),
                    VALUE.encode(),
                    transaction=number,
                    flags=native.BEGIN * (i == 0),
                )
                for i in range(500)
            ]
            assert {native.wait(each).status for each in writes} == {0}
            assert native.call(native.COMMIT, transaction=number).status == 0
        settle(client)


@BOTH
def test_a_pipeline_that_makes_far_more_than_it_brings_stays_near_the_limit(start_cache, layout):
    node = start_cache(layout, DataMemory="32M")
    with node.redis() as client:
        in_pipelines(client, names("k", 200), lambda pipeline, key: pipeline.setrange(key, 4 * MIB, "end"))
        settle(client)
        assert client.info("memory")["used_memory_peak"] < 80 * MIB


def test_what_could_never_fit_is_refused_and_evicts_nothing(start_cache):
    with start_cache("single").redis() as client:
        write(client, names("k", 100))
        with pytest.raises(redis.OutOfMemoryError):
            client.set("huge", "x" * (LIMIT + 1))
        assert client.dbsize() == 100


@BOTH
def test_tables_are_never_evicted_and_keys_give_way_to_them(start_cache, layout):
    node = start_cache(layout)
    node.baton("table", "create", "t", "id:int64:key", "text:text")
    with node.redis() as client:
        write(client, names("k", CAPACITY))
        for i in range(20):
            node.baton("put", "--table", "t", i, "t" * 50_000)
        write(client, names("later", 2 * CAPACITY))
        settle(client)
        assert node.stats()["rows"] - client.dbsize() == 20


@BOTH
def test_a_locked_key_stays_and_holds_up_no_writer(start_cache, layout):
    node = start_cache(layout)
    with node.redis() as client, node.native() as native:
        client.set("locked", "x" * (3 * MIB))
        native.call(native.READ, b"locked", transaction=1, flags=native.BEGIN | native.SHARED)
        write(client, names("k", CAPACITY))
        client.config_set("maxmemory", "2mb")
        wait_until(lambda: client.dbsize() == 1)

        def is_refused():
            with client.pipeline(transaction=False) as pipeline:
                return isinstance(pipeline.set("more", VALUE).execute(raise_on_error=False)[0], redis.OutOfMemoryError)

        wait_until(is_refused)
        assert client.exists("locked")
        native.call(native.COMMIT, transaction=1)
        wait_until(lambda: not client.exists("locked") and not is_refused())


@BOTH
def test_an_evicted_key_stays_gone_after_a_crash(start_cache, layout):
    node = start_cache(layout, Durability="commit")
    with node.redis() as client:
        write(client, names("before", CAPACITY))
        client.save()
        write(client, names("after", CAPACITY // 2))
        settle(client)
        left = set(client.keys())
    node.kill()
    with node.restart(EvictionPolicy="noeviction", DataMemory="64M").redis() as client:
        assert set(client.keys()) == left


@pytest.mark.parametrize("layout", ["single", "wide", "query"])
def test_a_key_that_was_seen_missing_stays_gone_after_a_crash_amid_checkpoints(start_cache, layout):
    node = start_cache(layout, "allkeys-random", Durability="commit", RedoLogSize="2M")
    keys = names("k", CAPACITY // 2)

    def write_until_killed():
        with node.redis() as writer, contextlib.suppress(redis.ConnectionError):
            write(writer, names("later", 100 * CAPACITY))

    def gone(client):
        return {key for key, value in zip(keys, client.mget(keys), strict=True) if value is None}

    with node.redis() as client:
        write(client, keys)
        thread = threading.Thread(target=write_until_killed)
        thread.start()
        seen_gone = wait_until(lambda: len(missing := gone(client)) > len(keys) / 4 and missing)
        node.kill()
    thread.join()
    with node.restart(EvictionPolicy="noeviction", DataMemory="64M").redis() as client:
        assert seen_gone <= gone(client)
        assert client.dbsize() > 0.9 * CAPACITY


@BOTH
def test_a_start_with_too_much_data_evicts_what_is_over(start_cache, layout):
    node = start_cache(layout, Durability="commit", DataMemory="16M")
    with node.redis() as client:
        write(client, names("k", 2 * CAPACITY))
    with node.restart(DataMemory=LIMIT).redis() as client:
        settle(client)
        assert client.dbsize() > 0.9 * CAPACITY


@BOTH
def test_lowering_the_limit_evicts_in_slices_while_requests_are_served(start_cache, layout):
    with start_cache(layout, DataMemory="256M").redis() as client:
        client.config_set("ScriptTimeLimit", 600_000)
        client.eval("for i = 1, 300000 do redis.call('SET', i, i) end", 0)
        with client.pipeline(transaction=False) as pipeline:
            _, _, meanwhile = pipeline.config_set("maxmemory", "1mb").set("new", "value").info("keyspace").execute()
        settle(client)
        assert meanwhile["db0"]["keys"] > client.dbsize() > 0


def test_a_lowered_limit_is_met_by_a_smaller_index_and_not_by_an_empty_cache(start_cache):
    with start_cache("single", DataMemory="256M", ScriptTimeLimit=600_000).redis() as client:
        client.eval("for i = 1, 300000 do redis.call('SET', i, i) end", 0)
        client.config_set("maxmemory", client.info("memory")["used_memory"] // 5)
        settle(client)
        assert client.dbsize() > 300_000 / 5 / 2


@pytest.mark.skipif(SANITIZED, reason="a sanitizer maps more than the limit")
def test_a_script_may_not_add_more_than_the_machine_can_spare(start_cache):
    node = start_cache("single", DataMemory="256M", ClientBufferMemory="600M", prefix=["prlimit", f"--as={1 << 30}"])
    with node.redis() as client:
        client.set("oldest", VALUE)
        with pytest.raises(redis.OutOfMemoryError):
            client.eval("for i = 1, 9000 do redis.call('SET', i, ARGV[1]) end", 0, "v" * 100_000)
        assert 256 * MIB < client.info("memory")["used_memory_peak"] < 360 * MIB


def test_eviction_goes_on_through_reshapes(start_cache):
    node = start_cache("single")
    with node.redis() as client:
        writer = threading.Thread(target=write, args=(client, names("k", 10 * CAPACITY)))
        writer.start()
        for layout in ["wide", "query", "single", "wide"]:
            node.baton("reshape", layout)
        writer.join()
        settle(client)
        await_account(client, 10 * CAPACITY)


@BOTH
def test_an_eviction_is_an_event_and_breaks_a_watch(start_cache, layout):
    node = start_cache(layout, KeyspaceEvents="Ke")
    with node.redis() as client, node.redis() as other, client.pubsub() as events, client.pipeline() as transaction:
        client.set("oldest", VALUE)
        events.subscribe("__keyspace@0__:oldest")
        assert events.get_message(timeout=60)["type"] == "subscribe"
        transaction.watch("oldest")
        write(other, names("k", 2 * CAPACITY))
        assert events.get_message(timeout=60)["data"] == b"evicted"
        transaction.multi()
        with pytest.raises(redis.WatchError):
            transaction.set("other", 1).execute()


def test_a_full_node_that_may_not_evict_says_so_once(start_cache):
    node = start_cache("wide", "noeviction")
    with node.redis() as client:
        for _ in range(2):
            with pytest.raises(redis.OutOfMemoryError):
                write(client, names("k", 2 * CAPACITY))
    assert len(re.findall(r"warning: DataMemory \(4.*\) is full.*set an EvictionPolicy", node.log())) == 1
