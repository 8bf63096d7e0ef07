"""redis-py's RedisCluster, with its defaults. test_applications.py says what `commands` and `load` do."""

import collections
import json
import os
import sys
import threading
import time

import redis

TAGS = ["{a}", "{b}", "{c}", "{d}"]
client = redis.RedisCluster(
    "127.0.0.1", int(os.environ["BATON_PORT"]), password=os.environ["BATON_PASSWORD"] or None, decode_responses=True
)


def hear(get_message, kind):
    while (message := get_message(timeout=1)) is None or message["type"] != kind:
        pass
    return message["data"]


def use_each_type(tag):
    assert client.set(f"{tag}string", 1, ex=100) and client.mget(f"{tag}string", f"{tag}none") == ["1", None]
    assert client.hset(f"{tag}hash", "f", 1) and client.hgetall(f"{tag}hash") == {"f": "1"}
    assert client.rpush(f"{tag}list", 1, 2) and client.lrange(f"{tag}list", 0, -1) == ["1", "2"]
    assert client.sadd(f"{tag}set", 1) and client.smembers(f"{tag}set") == {"1"}
    assert client.zadd(f"{tag}zset", {"m": 1}) and client.zscore(f"{tag}zset", "m") == 1
    assert client.xadd(f"{tag}stream", {"f": 1}) and client.xgroup_create(f"{tag}stream", "group", 0)


def use_movable_keys(tag):
    assert client.zunionstore(f"{tag}union", [f"{tag}zset"]) == client.sintercard(1, [f"{tag}set"]) == 1
    assert client.zunion([f"{tag}zset"]) == ["m"]
    assert client.lmpop(1, f"{tag}list", direction="LEFT") == [f"{tag}list", ["1"]]
    assert client.xread({f"{tag}stream": 0}) and client.xreadgroup("group", "me", {f"{tag}stream": ">"})
    assert client.xinfo_stream(f"{tag}stream")["length"] == 1 and client.memory_usage(f"{tag}hash")


def run_commands():
    script = client.script_load("return redis.call('get', KEYS[1])")
    for tag in TAGS:
        use_each_type(tag)
        use_movable_keys(tag)
        assert client.evalsha(script, 1, f"{tag}string") == "1"
        assert client.pipeline(transaction=True).incr(f"{tag}string").get(f"{tag}string").execute() == [2, "2"]
        threading.Timer(0.05, client.rpush, [f"{tag}queue", "job"]).start()
        assert client.blpop([f"{tag}queue"], 30)[1] == "job"

        with client.pubsub() as listener:
            listener.subscribe(tag)
            hear(listener.get_message, "subscribe")
            for node in client.get_nodes():
                client.publish(tag, node.name, target_nodes=node)
                assert hear(listener.get_message, "message") == node.name
        with client.pubsub() as listener:
            listener.ssubscribe(tag)
            hear(listener.get_sharded_message, "ssubscribe")
            client.spublish(tag, "news")
            assert hear(listener.get_sharded_message, "smessage") == "news"

    keys = [f"key:{number}" for number in range(200)]
    pipeline = client.pipeline()
    for key in keys:
        pipeline.set(key, key).get(key)
    assert pipeline.execute()[1::2] == keys
    assert sorted(client.scan_iter("key:*")) == sorted(keys)
    assert client.delete(*keys) == len(keys) and client.flushall()


def pop(tag):
    threading.Timer(0.02, client.rpush, [f"{tag}queue", "job"]).start()
    return client.blpop([f"{tag}queue"], 1)


def heard_by(listener, tag):
    client.spublish(tag, "news")
    return listener.get_sharded_message(ignore_subscribe_messages=True, timeout=0.05)


def run_load():
    stop_at = None
    report = collections.defaultdict(lambda: {"errors": collections.Counter(), "longest_gap_ms": 0, "stuck": 0})

    def repeat(kind, step, tag):
        succeeded_at, seen = time.monotonic(), report[kind]
        while not stop_at or (succeeded_at < stop_at and time.monotonic() < stop_at + float(sys.argv[2])):
            try:
                if step(tag):
                    gap_ms, succeeded_at = int(1000 * (time.monotonic() - succeeded_at)), time.monotonic()
                    seen["longest_gap_ms"] = max(seen["longest_gap_ms"], gap_ms)
            except Exception as error:
                seen["errors"][repr(error)] += 1
            time.sleep(0.02)
        seen["stuck"] += succeeded_at < stop_at

    # A subscription follows its slot only once a command of the same client has been redirected.
    listeners = {tag: client.pubsub() for tag in TAGS}
    for tag, listener in listeners.items():
        listener.ssubscribe(tag)
    steps = {
        "command": lambda tag: client.incr(f"{tag}command"),
        "pipeline": lambda tag: client.pipeline().incr(f"{tag}pipeline").get("a").get("b").execute(),
        "multi": lambda tag: client.pipeline(transaction=True).incr(f"{tag}multi").get(f"{tag}multi").execute(),
        "script": lambda tag: client.eval("return redis.call('incr', KEYS[1])", 1, f"{tag}script"),
        "pop": pop,
        "shard channel": lambda tag: heard_by(listeners[tag], tag),
    }
    threads = [threading.Thread(target=repeat, args=(*each, tag)) for each in steps.items() for tag in TAGS]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    sys.stdin.read()
    stop_at = time.monotonic()
    for thread in threads:
        thread.join()
    print(json.dumps(report))


{"commands": run_commands, "load": run_load}[sys.argv[1]]()
