"""Scripts give a real server's replies, errors included."""

import hashlib
import random

import pytest

from differential import SEED, version_of
from resp_client import OK, RespClient, Typed, is_error

# One script on each line. They run in order, with the keys a and b, and three more arguments.
SCRIPTS = r"""
return
return {KEYS, ARGV, #KEYS, #ARGV}
return {1, 2.9, -2.9, 2^53, 'x\0y', true, false, {}, {{}}, function() end, 7, nil, 8}
return true
return false
return 1, 2
return {ok = 'fine\r\nindeed'}
return {err = 'MINE went\nwrong\r\n'}
return {{err = 'A b'}, {ok = 'c'}, {ok = 1, 5}}
return {{double = 1.5}, {double = 3}, {double = 1/0}, {double = 'x'}}
return {big_number = '123\n456'}
return {verbatim_string = {format = 'md', string = 'text'}}
return {verbatim_string = {format = 'md'}, 1}
return {map = {a = {map = {[1] = 2}}}}
return {set = {a = 1}}
return setmetatable({}, {__index = function() return 1 end})
redis.setresp(3) return {true, false, 1}
return {redis.call('set', KEYS[1], 10), redis.call('incrby', KEYS[1], 5), redis.call('get', KEYS[1])}
return {redis.call('get', 'none') == false, redis.call('mget', KEYS[1], 'none'), type(redis.call('ping'))}
redis.setresp(3) return {redis.call('get', 'none') == nil, redis.call('mget', KEYS[1], 'none', KEYS[1])}
redis.call('hset', KEYS[2], 'f', 'v') return redis.call('hgetall', KEYS[2])
redis.setresp(3) return redis.call('HGetAll', KEYS[2])
return {redis.call('echo', 7), redis.call('echo', -0.5), redis.call('echo', 2^40), redis.call('ping', 'x')}
return redis.call('ping', 1, 2)
return {redis.call('keys', 'a*'), redis.call('scan', 0, 'match', 'b')[2], redis.call('dbsize'), #redis.call('time')}
redis.call('select', 3) redis.call('set', 'a', 'other') return redis.call('dbsize')
return {redis.call('get', 'a'), redis.pcall('select', 16), redis.pcall('select', 'x')}
redis.call('mset', 'c', 1, 'd', 2) redis.call('rename', 'c', 'e') return redis.call('del', 'c', 'd', 'e')
return redis.call('publish', 'channel', 'news')
return redis.call('mset', 'a', 1, 'b')
return redis.call('incr', KEYS[2])
return redis.pcall('incr', KEYS[2])
return {redis.pcall('set', 'a', 'b', 'c').err, pcall(redis.call, 'incr', KEYS[2])}
return {xpcall(function() redis.call('incr', KEYS[2]) end, function(e) return e.err end)}
redis.call('set', 'kept', 1) error('after a write')
return redis.call('get', 'kept')
redis.call()
redis.call('get', {})
redis.call('get', nil)
redis.call('nothing')
redis.call('get')
redis.call('client', 'nothing')
redis.call('multi')
redis.call('subscribe', 'x')
redis.call('eval', 'return 1', 0)
redis.call('script', 'flush')
redis.call('script', 'load', 'return 1')
error('plain')
error('no place', 0)
error()
error(true)
error(42)
error({err = 'CODE text'})
error(redis.error_reply('CODE text'))
local t = nil; return t.x
return {pcall(error, 'x'), pcall(error, {err = 'y'}), pcall(function() return 1, 2 end)}
return {coroutine.wrap(function() coroutine.yield(redis.call('get', 'a')) end)()}
return {
return 1 +
return {redis.error_reply('one'), redis.error_reply('-TWO words'), redis.error_reply(''), redis.error_reply(1)}
return {redis.status_reply('FINE'), redis.status_reply()}
return {redis.sha1hex(''), redis.sha1hex('abc'), redis.sha1hex(1)}
redis.sha1hex()
return redis.log(redis.LOG_DEBUG, 'a', 1, {})
redis.log(1)
redis.setresp()
redis.setresp(4)
return {redis.replicate_commands(), redis.breakpoint(), redis.acl_check_cmd('get', 'a'), redis.debug()}
return {redis.REPL_NONE, redis.REPL_AOF, redis.REPL_SLAVE, redis.REPL_ALL, redis.LOG_WARNING, redis.set_repl(3)}
redis.set_repl(9)
redis.acl_check_cmd('nothing')
x = 1
return x
return {io, package}
return require
return debug
return dofile
redis = nil
redis.call = nil
string.rep = nil
cjson.encode = nil
getmetatable('').__index.len = nil
rawset(_G, 'x', 1)
setmetatable(_G, {})
table.insert(math, 1)
KEYS[1] = 'changed' return KEYS
local n = 0 for _ in pairs(table) do n = n + 1 end return {n, type(rawget(_G, 'redis')), type(rawget(_G, 'x'))}
return {loadstring('return 1 + 1')(), loadstring('x x')}
return type(loadstring(string.dump(function() end)))
local parts = {'return ', '3'} return load(function() return table.remove(parts, 1) end)()
return {unpack({1, 2, 3}, 2), table.getn({1, 2}), select('#', unpack({}, 1, 3)), _VERSION, tostring(1e15)}
return {string.find('a.b', '.', 1, true), ('a,b'):match('(.-),(.*)'), ('abc'):gsub('%w', '%0%0')}
string.gsub('x')
local t = {3, 1, 2} table.sort(t) table.insert(t, 1, 0) return table.concat(t, ',')
table.insert(nil, 1)
math.randomseed(7) return {math.random(1000000), math.random(-5, 5), tostring(math.random())}
math.random(0)
math.random(1, 2, 3)
return {bit.band(12, 10), bit.bxor(1, 3), bit.tohex(255), bit.tohex(255, -2), bit.lshift(1, 31), bit.bnot(0)}
return cjson.encode({1, 'a/b\n', {x = cjson.null}, {}, true, 0.1, 1e15, 1234567890123})
local t = cjson.decode('{"a":[1,2.5,null,"\\u00e9"]}') return {t.a[1], tostring(t.a[2]), t.a[3] == cjson.null, t.a[4]}
cjson.decode('{"a":')
cjson.encode(function() end)
cjson.encode({[1000] = 1})
cjson.encode(0/0)
local t = {} t[1] = t cjson.encode(t)
return cmsgpack.pack(0, 127, 128, -1, -33, 70000, 2^32, -2^40, 1.5, 0.1, 1/0, true, false, nil, '', ('x'):rep(40))
return cmsgpack.pack({}, {1, {2}}, {a = 1}, {[2] = 1}, {[1.5] = 1}, {[0] = 1}, pairs)
local t = {} t[1] = t return cmsgpack.pack(t)
return {cmsgpack.unpack(cmsgpack.pack({1, {a = 'b'}, 3}, 'x', -70000, 2^40))}
return {cmsgpack.unpack('\129\161k\146\192\1').k[2], tostring(cmsgpack.unpack('\202\63\192\0\0'))}
return {{cmsgpack.unpack_one('abc')}, {cmsgpack.unpack_one('abc', 2)}, {cmsgpack.unpack_limit('abc', 2)}}
return {{cmsgpack.unpack('')}, {cmsgpack.unpack_limit('abc', 0, 1)}, {cmsgpack.unpack_limit('abc', 0)}}
cmsgpack.pack()
cmsgpack.unpack('\146\1')
cmsgpack.unpack('\193')
cmsgpack.unpack('\196\1x')
cmsgpack.unpack('\129\192\1')
cmsgpack.unpack_one('a', 5)
""".strip().split("\n")
# Redis 7.0 refuses these commands in scripts.
BLOCKING_SCRIPTS = [
    "return {redis.call('blpop', 'list', 0), redis.call('rpush', 'list', 1, 2), redis.call('brpop', 'x', 'list', 0)}",
    "return {redis.call('blmove', 'x', 'y', 'left', 'left', 0), redis.call('bzpopmin', 'x', 0), 1}",
]
# And Redis 7.2 this option.
BLOCKING_READS = [f"return redis.call('xread', 'block', 0, 'streams', 'x', '{start}')" for start in "$0"]
# Other releases write these numbers and errors otherwise.
SCRIPTS_OF_7_2 = [
    "redis.log(9, 'x')",
    "return {redis.call('echo', 0.1), redis.call('echo', 1e19), redis.call('echo', 1e-7), {double = 0.1}}",
]

WRITE = "return redis.call('del', 'a')"
SHEBANGS = [
    "#!lua",
    "#!lua\nreturn 1",
    "#!js\nreturn 1",
    "#!lua name=x\nreturn 1",
    "#!lua flags=\nreturn 1",
    "#!lua flags=fast\nreturn 1",
    "#!lua  flags=allow-oom,allow-stale,no-cluster,allow-cross-slot-keys\n\nerror('on line 3')",
    f"#!lua flags=no-writes\n{WRITE}",
    WRITE,
    "return redis.call('publish', 'channel', 'news')",
]


def name_of(script):
    return hashlib.sha1(script.encode()).hexdigest()


@pytest.fixture(params=[("single", 2), ("wide", 3)], ids=str)
def compare(request, start_node, peer_port):
    layout, version = request.param
    with RespClient(start_node(layout).port) as baton, RespClient(peer_port) as peer:
        assert peer.pipeline([["FLUSHALL"], ["SCRIPT", "FLUSH"]]) == [OK, OK]
        for client in (baton, peer):
            client("HELLO", version)

        is_valkey = "valkey_version" in str(peer("INFO", "server"))

        def agree(ours, theirs):
            """Valkey has its own texts for the errors of scripts."""
            if is_valkey and is_error(ours) and is_error(theirs):
                return ours.value.split()[0] == theirs.value.split()[0]
            if isinstance(ours, list) and isinstance(theirs, list):
                return len(ours) == len(theirs) and all(map(agree, ours, theirs))
            return ours == theirs

        def compare_replies(commands):
            replies = zip(commands, baton.pipeline(commands), peer.pipeline(commands), strict=True)
            differences = [
                f"{command}\n  {ours}\n  {theirs}" for command, ours, theirs in replies if not agree(ours, theirs)
            ]
            assert not differences, "\n".join(differences)

        compare_replies.peer_version = version_of(peer)
        yield compare_replies


def test_scripts_agree_with_a_real_server(compare):
    scripts = SCRIPTS + (SCRIPTS_OF_7_2 if compare.peer_version == (7, 2) else [])
    scripts += BLOCKING_SCRIPTS if compare.peer_version >= (7, 2) else []
    scripts += BLOCKING_READS if compare.peer_version >= (8, 0) else []
    compare([["EVAL", script, 2, "a", "b", "x", "", b"\0\xff"] for script in scripts])


def test_shebangs_and_read_only_commands_agree(compare):
    compare([[command, script, 0] for script in SHEBANGS for command in ("EVAL", "EVAL_RO")])


def test_the_cache_and_bad_arguments_agree(compare):
    script = "return ARGV[1]"
    name = name_of(script)
    run = [["EVALSHA", name, 0, "x"], ["EVALSHA_RO", name.upper(), 1, "k", "y"], ["SCRIPT", "EXISTS", name, "x"]]
    compare([*run, ["SCRIPT", "LOAD", script], *run, ["SCRIPT", "FLUSH", "async"], *run, ["EVAL", script, 0], *run])
    compare([["MULTI"], ["SCRIPT", "FLUSH"], *run, ["SCRIPT", "LOAD", script], *run, ["EVAL", "x()", 0], ["EXEC"]])
    compare([[*start, count] for start in (["EVAL", script], ["EVALSHA", name]) for count in (-1, 1, "x", "")])
    compare([["EVALSHA", "short", "x"], ["EVAL", script], ["EVAL", "", 0], ["SCRIPT"], ["SCRIPT", "NOTHING"]])
    compare([["SCRIPT", "LOAD", "("], ["SCRIPT", "EXISTS", name_of("(")], ["SCRIPT", "FLUSH", "x"], ["SCRIPT", "KILL"]])
    compare([["SCRIPT", "LOAD"], ["SCRIPT", "EXISTS"], ["COMMAND", "GETKEYS", "EVAL", script, 2, "a", "b", "c"]])


def random_value(chance, depth=0):
    """As Lua source. A map has one key, since two servers may order keys differently."""
    kind = chance.randrange(10 if depth < 4 else 5)
    if kind < 2:
        return str(chance.choice([1, -1]) * chance.getrandbits(chance.randrange(1, 53)) / chance.choice([1, 1, 4]))
    if kind < 4:
        return "'" + "".join(f"\\{chance.randrange(256):03}" for _ in range(chance.choice([0, 3, 31, 32, 300]))) + "'"
    if kind == 4:
        return chance.choice(["true", "false", "nil"])
    if kind < 8:
        return "{" + ", ".join(random_value(chance, depth + 1) for _ in range(chance.choice([0, 1, 3, 5]))) + "}"
    inner = f"{{key = {random_value(chance, depth + 1)}}}"
    return chance.choice([inner, f"{{map = {inner}}}", f"{{set = {inner}}}", "{ok = 'yes'}", "{double = 0.25}"])


def test_random_values_are_converted_and_packed_alike(compare):
    chance = random.Random(SEED)
    forms = ["return {}", "redis.setresp(3) return {}", "return {{cmsgpack.unpack(cmsgpack.pack({}))}}"]
    values = [random_value(chance) for _ in range(300)]
    compare([["EVAL", form.format(value), 0] for value in values for form in forms])
    compare([["EVAL", f"return cmsgpack.pack({value})", 0] for value in values if "nil" not in value])


def test_an_error_without_a_text_is_still_an_error(node):
    """Redis 7.2 crashes on it."""
    with RespClient(node.port) as client:
        assert is_error(client("EVAL", "error({})", 0), "ERR unknown error")
        assert all(isinstance(line, Typed) for line in client("SCRIPT", "HELP"))
