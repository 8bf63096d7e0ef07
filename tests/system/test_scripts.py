"""Scripts beside other clients, at their limits, and across crashes."""

import hashlib
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from capped import MIB
from harness import BUILD, PATIENCE_SECONDS, SANITIZED, wait_until
from native import Status
from resp_client import NULL, OK, RespClient, encode, is_error

KEYS = [f"k{i}" for i in range(8)]
ADD_TO_ALL = "for _, key in ipairs(KEYS) do redis.call('incr', key) end return redis.call('get', KEYS[1])"
ADD_TO_UNDECLARED = "for i = 0, 7 do redis.call('incr', 'k' .. i) end return redis.call('get', 'k0')"
ADDITIONS = {"any": ["EVAL", ADD_TO_UNDECLARED, 0], "declared": ["EVAL", ADD_TO_ALL, len(KEYS), *KEYS]}


def name_of(script):
    return hashlib.sha1(script.encode()).hexdigest().encode()


def says(reply, text):
    return is_error(reply) and text.encode() in reply.value


@pytest.mark.parametrize("keys", ADDITIONS)
def test_no_client_sees_half_of_a_script(start_node, layout, keys):
    node, rounds = start_node(layout, ScriptKeys=keys), 5 if SANITIZED else 20

    def write():
        with RespClient(node.port) as client:
            for _ in range(rounds):
                *counts, _, _, (last,) = client.pipeline([*[ADDITIONS[keys]] * 9, ["MULTI"], ADDITIONS[keys], ["EXEC"]])
                counts = [int(count) for count in (*counts, last)]
                assert counts == sorted(set(counts))

    with ThreadPoolExecutor(2) as pool, RespClient(node.port) as client:
        writers = [pool.submit(write) for _ in range(2)]
        while not all(writer.done() for writer in writers):
            assert len(set(client("MGET", *KEYS))) == 1
            first, last = (int(client("GET", key)) if client("EXISTS", key) else 0 for key in (KEYS[0], KEYS[-1]))
            assert first <= last
        for writer in writers:
            writer.result()
        assert client("MGET", *KEYS) == [b"%d" % (rounds * 20)] * len(KEYS)


@pytest.mark.parametrize("keys", ADDITIONS)
def test_a_pipeline_sees_the_cache_change_in_order(start_node, layout, keys):
    with RespClient(start_node(layout, ScriptKeys=keys).port) as client:
        for i in range(30):
            script = f"return {i}"
            runs = [["EVALSHA", name_of(script), 1, key] for key in KEYS]
            add = ["SCRIPT", "LOAD", script] if i % 2 else ["EVAL", script, 1, i]
            replies = client.pipeline([*runs, add, *runs, ["SCRIPT", "FLUSH"], *runs])
            assert replies[9:17] == [i] * 8
            assert all(is_error(reply, "NOSCRIPT") for reply in replies[:8] + replies[18:])


@pytest.mark.parametrize(("layout", "keys"), [("single", "any"), ("wide", "any"), ("wide", "declared")])
def test_a_crash_keeps_all_of_a_script_or_none(start_node, layout, keys):
    node, acknowledged = start_node(layout, Durability="commit", ScriptKeys=keys), 0
    for _ in range(3):
        with RespClient(node.port) as client:
            client.send(encode(*ADDITIONS[keys]) * 600)
            acknowledged = max(int(client.receive()) for _ in range(100))
            node.kill()
        with RespClient(node.restart().port) as client:
            (count,) = set(client("MGET", *KEYS))
            assert int(count) >= acknowledged


def test_the_cache_outlasts_a_reshape(node):
    with RespClient(node.port) as client, node.native() as operator:
        name = client("SCRIPT", "LOAD", "return redis.call('incr', 'n')")
        for count, layout in enumerate(["wide", "query", "single"], start=1):
            assert operator.reshape(layout).status == Status.OK
            assert client("EVALSHA", name, 0) == count


def test_a_full_cache_drops_what_eval_brought_first(start_node):
    with RespClient(start_node(ScriptMemoryLimit="16M").port) as client:
        loaded = client("SCRIPT", "LOAD", "return 'loaded'")
        scripts = [f"return {i} --" + "." * (MIB // 2) for i in range(9)]
        assert [client("EVAL", script, 0) for script in scripts] == list(range(9))
        assert client("SCRIPT", "EXISTS", loaded, name_of(scripts[0]), name_of(scripts[-1])) == [1, 0, 1]
        assert is_error(client("EVALSHA", name_of(scripts[0]), 0), "NOSCRIPT")
        assert client("SCRIPT", "EXISTS", client("SCRIPT", "LOAD", " " * (5 * MIB)), loaded) == [1, 0]
        assert says(client("EVAL", " " * (16 * MIB + 1), 0), "longer than 16 MiB")


def test_with_declared_keys_a_script_gets_no_other(start_node):
    calls = ["'get', 'other'", "'mset', 'a', 1, 'other', 2", "'copy', 'a', 'other'", "'memory', 'usage', 'other'"]
    with RespClient(start_node("wide", ScriptKeys="declared").port) as client:
        for call in [*calls, "'keys', '*'", "'flushall'", "'swapdb', 0, 1", "'xread', 'streams', 'other', 0"]:
            assert says(client("EVAL", f"return redis.call({call})", 2, "b", "a"), "ScriptKeys=declared")
        assert client("DBSIZE") == 0


@pytest.mark.parametrize("layout", ["single", "wide"])
@pytest.mark.parametrize("keys", ADDITIONS)
def test_a_script_waits_for_a_native_transaction(start_node, layout, keys):
    node = start_node(layout, ScriptKeys=keys, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with node.native() as native, RespClient(node.port) as client:
        transaction = native.begin()
        assert transaction.write(b"k0", b"10") == Status.OK
        assert client("EVAL_RO", "return redis.call('get', 'k0')", 1, "k0") == NULL
        client.send(encode(*ADDITIONS[keys]) + encode("GET", "k7"))
        assert not client.is_answered()
        assert transaction.commit() == Status.OK
        assert [client.receive(), client.receive()] == [b"11", b"1"]


@pytest.mark.parametrize("keys", ADDITIONS)
@pytest.mark.parametrize("write", ["redis.call('move', 'k', 0)", "redis.call('select', 0) redis.call('set', 'k', 1)"])
def test_a_script_in_another_database_waits_for_a_native_transaction(start_node, keys, write):
    node = start_node("wide", ScriptKeys=keys, TransactionDeadlockDetectionTimeout=PATIENCE_SECONDS * 1000)
    with node.native() as native, RespClient(node.port) as client:
        assert client.pipeline([["SELECT", 1], ["SET", "k", 1]]) == [OK, OK]
        transaction = native.begin()
        assert transaction.write(b"k", b"10") == Status.OK
        client.send(encode("EVAL", write, 1, "k"))
        assert not client.is_answered()
        assert transaction.commit() == Status.OK
        assert client.receive() == NULL
        assert client.pipeline([["SELECT", 0], ["GET", "k"]]) == [OK, b"10" if "move" in write else b"1"]


def await_blocked(client):
    wait_until(lambda: b"blocked_clients:1" in client("INFO", "clients"), "a client to block")


# The script adds two elements and takes the first back, so the client gets the second.
FEEDS = [
    (["BLPOP", "jobs", 0], ["'rpush', 'jobs', 1, 2", "'blpop', 'jobs', 0"], [b"jobs", b"2"]),
    (["BZPOPMIN", "jobs", 0], ["'zadd', 'jobs', 1, 'a', 2, 'b'", "'bzpopmin', 'jobs', 0"], [b"jobs", b"b", b"2"]),
    (
        ["XREAD", "BLOCK", 0, "STREAMS", "jobs", "$"],
        ["'xadd', 'jobs', 1, 'f', 1", "'xadd', 'jobs', 2, 'f', 2", "'xdel', 'jobs', 1"],
        [[b"jobs", [[b"2-0", [b"f", b"2"]]]]],
    ),
    (
        ["BLMOVE", "jobs", "taken", "LEFT", "LEFT", 0],
        ["'select', 1", "'rpush', 'jobs', 1, 2", "'move', 'jobs', 0", "'select', 0", "'lpop', 'jobs'"],
        b"2",
    ),
]


@pytest.mark.parametrize("keys", ADDITIONS)
def test_blocked_clients_are_served_after_the_whole_script(start_node, layout, keys):
    port = start_node(layout, ScriptKeys=keys).port
    with RespClient(port) as client, RespClient(port) as worker:
        for waits, calls, served in FEEDS:
            worker.send(encode(*waits))
            await_blocked(client)
            assert client("EVAL", "".join(f"redis.call({call})" for call in calls), 1, "jobs") == NULL
            assert worker.receive() == served
            assert client("FLUSHALL") == OK


@pytest.mark.parametrize("ending", ["", "error('failed')", "while true do end"])
def test_messages_and_events_of_a_script_go_out_however_it_ends(start_node, layout, ending):
    port = start_node(layout, ScriptTimeLimit=500 if "while" in ending else PATIENCE_SECONDS * 1000).port
    script = "redis.call('set', 'a', 1) redis.call('publish', 'news', 'x') redis.call('select', 2) "
    script += "redis.call('sadd', 'b', 1) redis.call('del', 'b') "
    with RespClient(port) as client, RespClient(port) as listener:
        assert client("CONFIG", "SET", "notify-keyspace-events", "KA") == OK
        listener("PSUBSCRIBE", "*")
        assert is_error(client("EVAL", script + ending, 0)) == bool(ending)
        heard = [b" ".join(listener.receive()[2:]) for _ in range(4)]
        heard.remove(b"news x")
        assert heard == [b"__keyspace@0__:a set", b"__keyspace@2__:b sadd", b"__keyspace@2__:b del"]


def fill(client):
    """All in one partition, so that the others keep the bytes that they have drawn ahead."""
    for size in (10_000, 100):
        while all(
            reply == OK
            for reply in client.pipeline([["SET", "{ballast}" + uuid.uuid4().hex, bytes(size)] for _ in range(50)])
        ):
            pass


@pytest.mark.parametrize(("layout", "keys"), [("single", "any"), ("wide", "any"), ("wide", "declared")])
def test_a_full_node_does_not_stop_a_small_script_halfway(start_node, layout, keys):
    store = "redis.call('set', 'job', ('x'):rep(20000))"
    take = "redis.call('lpop', 'waiting') "
    with RespClient(start_node(layout, DataMemory="4M", ScriptKeys=keys).port) as client:

        def run(script):
            return client("EVAL", script, 2, "waiting", "job")

        assert client("RPUSH", "waiting", 1, 2, 3) == 3
        fill(client)
        assert is_error(run(store + take), "OOM")
        assert run(take + store) == NULL
        assert is_error(client("SET", "other", bytes(20000)), "OOM")
        assert is_error(run(f"#!lua\n{take}"), "OOM")
        assert run("#!lua flags=no-writes\nreturn redis.call('llen', 'waiting')") == 2
        assert run(f"#!lua flags=allow-oom\n{store}") == NULL
        assert is_error(run("#!lua flags=allow-oom\nredis.call('set', 'job', ('x'):rep(200000))"), "OOM")
        assert client("STRLEN", "job") == 20000


def test_a_full_node_lets_scripts_read_and_delete(start_node):
    with RespClient(start_node("wide", DataMemory="4M").port) as client:
        assert is_error(client("EVAL", "for i = 1, 1e6 do redis.call('set', i, ('x'):rep(1000)) end", 0), "OOM")
        assert 2000 < client("DBSIZE") < 4200
        assert client("EVAL", "return #redis.call('get', 1)", 0) == 1000
        assert client("EVAL", "for i = 1, 1000 do redis.call('del', i) end return redis.call('set', 1, 1)", 0) == OK


def test_a_script_logs_no_more_than_a_transaction_may(start_node):
    node = start_node(Durability="commit", RedoLogSize="4M")
    with RespClient(node.port) as client:
        for _ in range(12):
            reply = client("EVAL", "for i = 1, 1e6 do redis.call('set', i, ('x'):rep(10000)) end", 0)
            assert says(reply, "RedoLogSize")
        count = client("DBSIZE")
    node.kill()
    with RespClient(node.restart().port) as client:
        assert 90 < client("DBSIZE") == count < 105


ENDLESS = [
    "while true do end",
    "while true do pcall(function() while true do end end) end",
    "xpcall(error, function() while true do end end)",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "while true do redis.pcall('get', 'k') end",
    "while true do cjson.decode(cjson.encode({cmsgpack.pack({1})})) end",
    "local a = ('x'):rep(1e6) local b = a .. 'y' while a < b do end",
]
# ThreadSanitizer delivers no signal to code that never calls the C library.
ENDLESS_IN_ONE_CALL = [
    "string.find(('a'):rep(100), ('.-'):rep(30) .. 'b')",
    "for _ = 1, 100 do (''):rep(2^31 - 1) end",
    "local t = {} for i = 1, 5 do t[i] = i end table.insert(t, -2^31 + 1, 1)",
]
BOMBS = [
    "local t = {} for i = 1, 1e9 do t[i] = {} end",
    "local s = 'x' while true do pcall(function() s = s .. s end) end",
    "coroutine.resume(coroutine.create(function() string.rep('x', 2^30) end))",
    "local t = {('x'):rep(1000)} for _ = 1, 40 do t = {t, t} end pcall(cjson.encode, t)",
    "cjson.encode_sparse_array(false, 0) cjson.encode({[2^30] = 1})",
    "cjson.decode('[' .. ('[],'):rep(3e5) .. '1]')",
    "local t = {('x'):rep(1000)} for _ = 1, 14 do t = {t, t, t, t} end pcall(cmsgpack.pack, t)",
    "cmsgpack.unpack('\\221\\255\\255\\255\\255' .. ('\\144'):rep(1e6))",
    "local t = {('x'):rep(1000)} for _ = 1, 40 do t = {t, t} end return t",
    "local s, t = ('x'):rep(1e6), {} for i = 1, 1000 do t[i] = s end redis.pcall('del', unpack(t))",
    "redis.call('set', 's', ('x'):rep(1e6)) local t = {} for i = 1, 1000 do t[i] = 's' end "
    "redis.pcall('mget', unpack(t))",
]
NESTED_CALLS = (
    "local function f(n) return (('x'):gsub('x', function() if n > 0 then return f(n - 1) end %s end)) end f(%d)"
)
TOO_DEEP = {
    "local function f() return 1 + f() end f()": "stack overflow",
    "local function f() coroutine.wrap(f)() end f()": "stack overflow",
    NESTED_CALLS % ("", 1000): "stack overflow",
    NESTED_CALLS % ("cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e5))", 190): "too many nested",
    NESTED_CALLS % ("local t = {} t[1] = t cjson.encode_max_depth(1e9) cjson.encode(t)", 190): "excessive nesting",
    "assert(loadstring(('('):rep(1e5)))": "too many syntax levels",
    "local t = {} t[1] = t return t": "nested more than",
    "local t = {} t.map = {[t] = t} return t": "nested more than",
    "cmsgpack.unpack(('\\145'):rep(1e5))": "nested more than",
    "string.find(('a'):rep(3e5), ('a?'):rep(3e5))": "pattern too complex",
    "unpack({}, 0, 2^31 - 1)": "too many results",
    "bit.tohex(1, -2^31)": "too many digits",
    "redis.call('set', 'k', ('x'):rep(2^10):rep(2^16) .. 'x')": "a value 64 MiB",
}


def assert_each_ends_alone(client, errors):
    for count, (script, text) in enumerate(errors.items(), start=1):
        reply = client("EVAL", f"redis.call('incr', 'before') do {script} end redis.call('incr', 'after')", 0)
        assert says(reply, text), f"{script}: {reply!r:.200}"
        assert client("EVAL", "return redis.call('mget', 'before', 'after')", 0) == [b"%d" % count, NULL]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_an_endless_script_ends_alone(start_node, layout):
    scripts = ENDLESS + ([] if BUILD.name == "tsan" else ENDLESS_IN_ONE_CALL)
    with RespClient(start_node(layout, ScriptTimeLimit=200).port) as client:
        assert_each_ends_alone(client, dict.fromkeys(scripts, "ScriptTimeLimit"))


def test_a_memory_bomb_ends_alone(start_node):
    node = start_node(ScriptMemoryLimit="8M", ScriptTimeLimit=PATIENCE_SECONDS * 1000)
    before = node.resident_bytes()
    with RespClient(node.port) as client:
        assert_each_ends_alone(client, dict.fromkeys(BOMBS, "ScriptMemoryLimit"))
    assert SANITIZED or node.resident_bytes(peak=True) < before + 100 * MIB


def test_deep_recursion_and_wild_arguments_end_only_their_script(start_node):
    with RespClient(start_node(ScriptTimeLimit=PATIENCE_SECONDS * 1000, ScriptMemoryLimit="1G").port) as client:
        assert_each_ends_alone(client, TOO_DEEP)


def test_garbage_does_not_add_up_to_the_memory_limit(start_node):
    with RespClient(start_node(ScriptMemoryLimit="8M", ScriptTimeLimit=PATIENCE_SECONDS * 1000).port) as client:
        assert client("SET", "large", bytes(MIB)) == OK
        script = "local n = 0 for i = 1, 100 do n = n + #(redis.call('get', 'large') .. i) end return n"
        assert client("EVAL", script, 0) == 100 * MIB + 192


def test_a_long_script_does_not_trip_the_watchdog(start_node):
    node = start_node(ScriptTimeLimit=3000, TimeBetweenWatchDogCheck=70)
    with RespClient(node.port) as client:
        stopped, _, left = client.pipeline([["EVAL", ENDLESS[0], 0], ["SET", "k", 1, "EX", 100], ["TIME"]])
        assert says(stopped, "ScriptTimeLimit (3000 ms)")
        assert client("EXPIRETIME", "k") >= int(left[0]) + 99
    assert "is stuck" not in node.log()


def test_time_stands_still_in_a_script_but_not_in_a_pipeline_of_short_ones(node):
    spin = "local function now() local t = redis.call('time') return t[1] * 1000 + t[2] / 1000 end "
    spin += "redis.call('set', 'k', 1, 'px', 1) local start = now() repeat until now() > start + 5 "
    spin += "return redis.call('pexpiretime', 'k')"
    with RespClient(node.port) as client:
        name = client("SCRIPT", "LOAD", spin)
        replies = client.pipeline([["EVALSHA", name, 0]] * 40)
    assert min(replies) > 0
    assert len(set(replies)) >= 10


def test_a_reshape_waits_for_a_running_script(start_node):
    node = start_node("wide", ScriptTimeLimit=500)
    with RespClient(node.port) as client, node.native() as operator:
        client.send(encode("EVAL", f"redis.call('incr', 'n') {ENDLESS[0]}", 0))
        time.sleep(0.1)
        assert operator.reshape("single").status == Status.OK
        assert says(client.receive(), "ScriptTimeLimit")
        assert says(client("EVAL", ENDLESS[0], 0), "ScriptTimeLimit")
        assert client("GET", "n") == b"1"


def test_no_script_changes_a_setting_for_the_next(node):
    probe = "return {cjson.encode(1/3), cjson.encode_max_depth(), collectgarbage('setpause', 200), ('x'):len()}"
    with RespClient(node.port) as client:
        expected = client("EVAL", probe, 0)
        assert client("EVAL", "cjson.encode_number_precision(2) return cjson.encode(1/3)", 0) == b"0.33"
        assert client("EVAL", probe, 0) == expected
        for script in ["cjson.encode_max_depth(1)", "collectgarbage('setpause', 9)", "getmetatable('').__index = {}"]:
            client("EVAL", script, 0)
            assert client("EVAL", probe, 0) == expected


def test_script_kill_ends_only_a_script_that_has_not_written(start_node):
    node = start_node("three-stage", ScriptTimeLimit=PATIENCE_SECONDS * 1000)
    with RespClient(node.port) as client, RespClient(node.port) as killer:
        client.send(encode("EVAL", ENDLESS[1], 0))
        wait_until(lambda: killer("SCRIPT", "KILL") == OK, "the script to be killed")
        assert says(client.receive(), "killed by user")

        script = "redis.call('incr', 'n') local stop = redis.call('time')[1] + 2 "
        script += "repeat until redis.call('time')[1] + 0 >= stop"

        def is_found_unkillable():
            """On a slow machine the script can be killed before its write, or end unseen."""
            client.send(encode("EVAL", script, 0))
            while not client.is_answered():
                if is_error(killer("SCRIPT", "KILL"), "UNKILLABLE"):
                    return True
            client.receive()
            return False

        wait_until(is_found_unkillable, "the script to be busy")
        assert client.receive() == NULL


def test_a_script_writes_to_the_log_and_a_lock_of_redis_py_works(node):
    client = node.redis()
    client.eval("redis.log(redis.LOG_WARNING, 'two\\nlines', 3) redis.log(redis.LOG_DEBUG, 'unseen')", 0)
    assert "warning: script: two\\x0alines 3" in node.log()
    assert "unseen" not in node.log()
    with client.lock("lock", timeout=PATIENCE_SECONDS) as lock:
        assert lock.extend(10)
        assert not client.lock("lock").acquire(blocking=False)
    assert not client.exists("lock")
