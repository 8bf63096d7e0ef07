"""Users have the rights that UsersFile gives them, by whatever way they ask."""

import hashlib
import signal

import pytest

from harness import batond, wait_until
from native import NativeClient, Status
from resp_client import OK, PONG, QUEUED, RespClient, encode, error, is_error
from tables import DELETE_IF, Table, Unique, increment, list_tables, refusal

ADMIN = "user admin on >secret ~* &* +@all\n"
# These come before a login, so no rule holds them back.
FOR_ANYONE = {"auth", "hello", "quit", "reset"}
# A command's arguments are all 1, but for its keys and for these.
SAMPLES = {
    **dict.fromkeys(["eval", "eval_ro", "evalsha", "evalsha_ro"], "1 2 k1 k2"),
    **dict.fromkeys(["zunionstore", "zinterstore", "zdiffstore"], "k1 1 k2"),
    **dict.fromkeys(["zunion", "zinter", "zdiff", "zintercard", "sintercard"], "2 k1 k2"),
    **dict.fromkeys(["lmpop", "zmpop"], "2 k1 k2 MIN"),
    **dict.fromkeys(["blmpop", "bzmpop"], "1 2 k1 k2 MIN"),
    "xread": "COUNT 1 STREAMS k1 k2 0 0",
    "xreadgroup": "GROUP g c STREAMS k1 k2 0 0",
    "mset": "k1 1 k2 1",
    "del": "k1 k2",
    "sunionstore": "k1 k2 k3",
}
KEY_RULES = [
    "~k1",
    "~k2",
    "%R~*",
    "%W~*",
    "%R~k1 %W~k[23]",
    "%W~k1 %R~k[23]",
    "~k1 %R~*",
    "~k1 %W~*",
    "%R~* %W~*",
    "%R~* %W~k*",
]


def as_user(node, name, password="secret"):
    client = RespClient(node.port)
    assert client("AUTH", name, password) == OK
    return client


def native_as(node, name, password=b"secret"):
    client = node.native(None)
    client.socket.sendall(client.PREAMBLE)
    client.hello = client.call(client.HELLO, name.encode(), password)
    return client


@pytest.fixture
def users_file(tmp_path):
    return tmp_path / "users.acl"


@pytest.fixture(params=["single", "wide"])
def with_users(request, start_node, users_file):
    """with_users(NAME="RULES") starts a node that has those users, and admin."""

    def start(**rules):
        write_users(users_file, **rules)
        return start_node(request.param, UsersFile=users_file, Durability="commit")

    return start


def write_users(path, **rules):
    path.write_text(ADMIN + "".join(f"user {name} on >secret {each}\n" for name, each in rules.items()))


def every_command(client):
    """Each one's name and description, as COMMAND gives them. Subcommands stand in place of their command."""
    leaves = [leaf for command in client("COMMAND") for leaf in command[9] or [command]]
    assert len(leaves) > 200
    return {leaf[0].decode(): leaf for leaf in leaves}


def sample_of(name, description):
    if name in SAMPLES:
        return [name, *SAMPLES[name].split()]
    _, arity, _, first, last, step = description[:6]
    words = [*name.split("|"), *"1" * 9][: max(abs(arity), name.count("|") + 1)]
    for number, place in enumerate(range(first, last % len(words) + 1, step) if first else [], 1):
        words[place] = f"k{number}"
    return words


def categories_of(description):
    return {each.value.decode() for each in getattr(description[6], "value", description[6])}


def in_multi(client, command):
    return client.pipeline([["MULTI"], command, ["DISCARD"]])[1]


def test_every_command_is_refused_to_a_user_who_may_run_all_others(with_users, users_file):
    node = with_users()
    with as_user(node, "admin") as admin:
        commands = {name: each for name, each in every_command(admin).items() if name not in FOR_ANYONE}
    write_users(users_file, **{name: f"~* &* +@all -{name}" for name in commands})
    node.reload()
    for name, description in commands.items():
        sample, cause = sample_of(name, description), f"User {name} has no permissions to run the '{name}' command"
        with as_user(node, name) as client:
            assert cause.encode() in client(*sample).value
            assert client("ECHO" if name == "ping" else "PING", "alive") == b"alive"
            if name not in ("multi", "exec", "discard"):
                _, queued, executed = client.pipeline([["MULTI"], sample, ["EXEC"]])
                assert queued == error(f"NOPERM {cause}")
                assert is_error(executed, "EXECABORT")
            if name != "eval":
                reply = client("EVAL", "return redis.call(unpack(ARGV))", 0, *sample)
                assert cause.encode() in reply.value or b"not allowed from script" in reply.value, (name, reply)
    with as_user(node, "admin") as admin:
        assert admin("DBSIZE") == 0


def test_the_categories_are_those_of_redis(node, peer_port):
    with RespClient(node.port) as client, RespClient(peer_port) as peer:
        ours, theirs = every_command(client), every_command(peer)
        shared = ours.keys() & theirs.keys()
        differences = {name: categories_of(ours[name]) ^ categories_of(theirs[name]) for name in shared}
        assert {name: each for name, each in differences.items() if each and name != "pubsub|help"} == {}
        for category in client("ACL", "CAT"):
            members = {name for name in ours if f"@{category.decode()}" in categories_of(ours[name])}
            assert {name.decode() for name in client("ACL", "CAT", category)} & ours.keys() == members


def test_each_command_needs_the_rights_to_its_keys_that_it_needs_in_redis(with_users, peer_port):
    node = with_users(**{f"u{i}": f"+@all &* {rules}" for i, rules in enumerate(KEY_RULES)})
    differences = []
    with as_user(node, "admin") as admin, RespClient(peer_port) as peer:
        # A shard channel stands where a key would, for cluster clients.
        samples = [sample_of(*each) for each in every_command(admin).items() if "@pubsub" not in categories_of(each[1])]
        samples = [each for each in [*samples, ["set", "k1", "1", "GET"]] if "k1" in each and each[0] != "watch"]
        assert len(samples) > 140
        for i, rules in enumerate(KEY_RULES):
            assert peer("ACL", "SETUSER", "u", "reset", "on", "+@all", "&*", *rules.split()) == OK
            with as_user(node, f"u{i}") as client:
                for sample in samples:
                    ours = in_multi(client, sample)
                    assert ours in (QUEUED, error("NOPERM No permissions to access a key")), sample
                    if (ours == QUEUED) != (peer("ACL", "DRYRUN", "u", *sample) == OK):
                        differences.append((sample[0], ours))
    # Redis lets a reader change a group, and a writer read what it claims.
    assert {(name, reply.value[:6]) for name, reply in differences} <= {
        (name, b"NOPERM") for name in ("xreadgroup", "xclaim", "xautoclaim")
    }


def test_keys_are_guarded_in_plain_commands_watches_and_scripts(with_users):
    node = with_users(app="~app:* %R~shared:* +@all")
    with as_user(node, "admin") as admin, as_user(node, "app") as client:
        admin("MSET", "other", "hidden", "shared:1", "shown")
        assert client.pipeline([["SET", "app:1", 1], ["GET", "shared:1"]]) == [OK, b"shown"]
        for command in (["GET", "other"], ["MGET", "app:1", "other"], ["DEL", "shared:1"], ["WATCH", "other"]):
            assert client(*command) == error("NOPERM No permissions to access a key")
        assert is_error(client("SET", "other", "v" * (1 << 20)), "NOPERM")
        client.send(b"GET other\r\n")
        assert is_error(client.receive(), "NOPERM")
        for call in ("'GET', 'other'", "'SET', 'shared:1', 1", "'COPY', 'other', 'app:2'"):
            assert b"No permissions to access a key" in client("EVAL", f"return redis.call({call})", 0).value
        check = "return {redis.acl_check_cmd('GET', 'shared:1'), redis.acl_check_cmd('DEL', 'shared:1') or 0}"
        assert client("EVAL", check, 0) == [1, 0]
        assert admin("MGET", "other", "shared:1", "app:2")[:2] == [b"hidden", b"shown"]


def test_channels_are_guarded_and_a_pattern_must_be_the_users_own(with_users):
    refused = error("NOPERM No permissions to access a channel")
    with as_user(with_users(app="&news.* +@all"), "app") as client:
        assert client.pipeline([["PUBLISH", "news.1", 1], ["SPUBLISH", "news.1", 1]]) == [0, 0]
        for command in ("PUBLISH x 1", "SPUBLISH x 1", "SUBSCRIBE news.1 x", "SSUBSCRIBE x", "PSUBSCRIBE news.?"):
            assert client(*command.split()) == refused
        assert in_multi(client, ["PUBLISH", "x", 1]) == refused
        assert b"a channel" in client("EVAL", "return redis.call('PUBLISH', 'x', 1)", 0).value
        assert client("PSUBSCRIBE", "news.*") == [b"psubscribe", b"news.*", 1]


def native_requests(client, table, directory):
    """For each command or category that a native request counts as, such requests."""

    def on_key(opcode):
        return lambda: client.call(opcode, b"k", b"v" * (opcode not in (client.READ, client.DELETE))).status

    def on_table(call, *arguments, **options):
        return lambda: refusal(call, *arguments, **options)

    program, scan = on_table(table.run, (1,), increment(1)), on_table(table.scan)
    writes = [*map(on_key, [client.INSERT, client.UPDATE, client.WRITE]), on_table(table.write, (1, 1)), program]
    delete_if = on_table(table.call, table.request(DELETE_IF, (2,), table.scan_request()[2]))
    reads = [on_table(table.read, 1), on_table(table.read_columns, (1,), ["n"]), on_table(table.find, "unique_n", 1)]
    return {
        "get": [on_key(client.READ), *reads, program, scan, delete_if],
        "set": [*writes, on_table(table.update, 1, n=2), lambda: client.begin().write(b"held", b"v")],
        "scan": [scan],
        "del": [on_key(client.DELETE), on_table(table.delete, 1), delete_if],
        "info": [lambda: client.call(client.STATS).status],
        "@admin": [
            lambda: client.reshape("single").status,
            lambda: client.call(client.CHECKPOINT).status,
            lambda: client.call(client.BACKUP, value=bytes(directory / "backup")).status,
            on_table(Table(client, "new", "id:int64:key").create),
            on_table(table.create_index, "by_n", "n"),
            on_table(table.drop_index, "by_n"),
            on_table(table.add_column, "extra:int64:null"),
            on_table(table.drop_column, "extra"),
            on_table(table.rename, "renamed"),
            on_table(table.drop),
        ],
    }


@pytest.mark.parametrize("right", ["get", "set", "scan", "del", "info", "@admin"])
def test_each_native_request_needs_the_right_to_its_command(with_users, right, tmp_path):
    node = with_users(app=f"~* +@all -{right}")
    with native_as(node, "admin") as admin, native_as(node, "app") as client:
        Table(admin, "t", "id:int64:key n:int64").create(unique_n=Unique(["n"])).write((1, 1))
        requests = native_requests(client, Table(client, "t", "id:int64:key n:int64").open(), tmp_path)
        assert {request() for request in requests[right]} == {Status.NO_PERMISSION}
        others = [request for each in requests.values() for request in each if request not in requests[right]]
        assert Status.NO_PERMISSION not in {request() for request in others}


def test_a_table_is_the_key_of_its_name(with_users):
    node = with_users(app="~table:own* %W~table:other %R~table:shared ~app:* +@all")
    columns = "id:int64:key n:int64"
    with native_as(node, "admin") as admin, native_as(node, "app") as client:
        own, shared, other = (
            Table(admin, name, columns).create().fill([(1, 1)]) for name in ("own", "shared", "other")
        )
        own.write((1, 2), on=client)
        assert [table.read(1, on=client) for table in (own, shared)] == [(1, 2), (1, 1)]
        refusals = [
            refusal(shared.write, (1, 2), on=client),
            refusal(shared.read, 1, on=client.begin(), lock=NativeClient.EXCLUSIVE),
            refusal(other.read, 1, on=client),
            refusal(other.scan, on=client),
            client.write(b"key", b"v"),
        ]
        assert set(refusals) == {Status.NO_PERMISSION}
        assert client.write(b"app:key", b"v") == Status.OK
        Table(admin, "unseen", columns).create()
        assert list_tables(admin).keys() - list_tables(client).keys() == {"unseen"}
        renames = [(own, "free"), (shared, "own2"), (other, "own2")]
        refusals = [refusal(table.open(client).rename, name) for table, name in renames]
        assert refusals == [Status.NO_PERMISSION] * 3
        own.rename("own2")


def test_a_refused_write_is_not_committed_in_part(with_users):
    node = with_users(app="~app:* +@all")
    with native_as(node, "app") as client:
        transaction = client.begin()
        assert [transaction.write(key, b"v") for key in (b"app:1", b"other")] == [Status.OK, Status.NO_PERMISSION]
        assert transaction.commit() != Status.OK
        assert client.get(b"app:1") is None


def test_logins(with_users, tmp_path):
    digest = hashlib.sha256(b"hashed").hexdigest()
    node = with_users(two=f"#{digest} +@all", gone="off +@all", changed="<secret >new +@all")
    with RespClient(node.port) as client:
        assert is_error(client("PING"), "NOAUTH")
        for words in (["secret"], ["gone", "secret"], ["changed", "secret"], ["nobody", "secret"]):
            assert is_error(client("AUTH", *words), "WRONGPASS")
        assert client.pipeline([["AUTH", "two", "hashed"], ["ACL", "WHOAMI"]]) == [OK, b"two"]
        assert client("HELLO", 3, "AUTH", "changed", "new")[b"proto"] == 3
        assert b" user=changed " in client("CLIENT", "INFO").value
        assert client("ACL", "USERS") == [b"admin", b"two", b"gone", b"changed"]
        assert client("ACL", "LIST")[1].endswith(f"#{digest} resetchannels +@all".encode())
        assert "secret" not in repr(client("ACL", "LIST"))
        client("RESET")
        assert is_error(client("PING"), "NOAUTH")
    with native_as(node, "gone") as client:
        assert client.hello.status == Status.ACCESS_DENIED
    (tmp_path / "password").write_text("secret\n")
    login = ["--password-file", tmp_path / "password", "--user"]
    node.baton("put", "key", "value", *login, "admin")
    assert "no right" in node.baton("get", "key", *login, "two", status=2).stderr


def test_the_default_user_needs_no_login_if_it_has_no_password(start_node, users_file):
    users_file.write_text(ADMIN + "user default on nopass ~* +@read\n")
    node = start_node(UsersFile=users_file)
    with RespClient(node.port) as client, node.native() as native:
        assert client("EXISTS", "key") == 0
        assert is_error(client("SET", "key", 1), "NOPERM")
        assert (native.get(b"key"), native.write(b"key", b"v")) == (None, Status.NO_PERMISSION)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("user app on >hunter2 +@all -flushal", '"-flushal": there is no such command'),
        ("user app on >hunter2 +@all -@dangerus", "no such category"),
        ("user app on >hunter2 +@all -config|sett", "no such command"),
        ("user app on >hunter2 +@all - flushall", "no such command"),
        ("user app on >hunter2 +@all \N{EN DASH}flushall", "word 6: that is no rule"),
        ("user app on >hunter2 +@all ~*\N{NO-BREAK SPACE}-flushall", "no-break space"),
        ("user app on hunter2", "word 4: that is no rule"),
        ("user app on > hunter2", "the password is empty"),
        ("user app on >hunter2 # a comment", "a comment needs a line of its own"),
        ("user app on >hunter2 (+get ~a)", "no selectors"),
        ("user app on >hunter2 %X~key", "write %R~PATTERN"),
        ("  -flushall", 'starts with "user NAME"'),
        ("user admin on >hunter2", "has a line already"),
        (f"user {'n' * 129}", "longer than 128 bytes"),
    ],
)
def test_a_line_that_is_not_understood_is_an_error_that_shows_no_password(users_file, line, cause):
    users_file.write_text(f"{ADMIN}{line}\n")
    message = batond("--check", "--set", f"UsersFile={users_file}", status=2).stderr
    assert f"{users_file}:2: " in message
    assert cause in message
    assert "hunter2" not in message


def test_a_file_reads_the_same_however_it_was_saved(start_node, users_file):
    clean = "user app on >secret ~App:* +@all -flushall -client|no-evict -debug\n"
    spellings = [
        clean.encode("utf-8-sig"),
        f"# who\r\n\r\n{clean.strip()}  \r\n".encode(),
        f"# who\r{clean.strip()}".encode(),
        b"\tUSER  app\tON >secret ~App:* +@ALL -FlushAll -CLIENT|NO-EVICT -DEBUG",
    ]
    users_file.write_text(clean)
    node = start_node(UsersFile=users_file)
    for spelling in spellings:
        users_file.write_bytes(spelling)
        assert "read again" in node.reload()
        with as_user(node, "app") as client:
            assert client("SET", "App:1", 1) == OK
            assert all(is_error(reply, "NOPERM") for reply in client.pipeline([["FLUSHALL"], ["GET", "app:1"]]))


def test_there_are_users_or_one_password(users_file, password_file):
    users_file.write_text(ADMIN)
    both = ["--set", f"UsersFile={users_file}", "--set", f"PasswordFile={password_file}"]
    assert "UsersFile" in batond("--check", *both, status=2).stderr
    batond("--check", *both[:2], "--set", "BindAddress=0.0.0.0")


def test_a_reload_changes_rights_at_once_and_an_error_changes_nothing(with_users, users_file):
    node = with_users(app="~* +@all")
    with as_user(node, "app") as client, native_as(node, "app") as native:
        write_users(users_file, app="~* +@all -set -nosuch")
        assert "changes nothing" in node.reload()
        assert client("SET", "key", 1) == OK
        write_users(users_file, app="~* +@all -set")
        node.reload()
        assert is_error(client("SET", "key", 2), "NOPERM")
        assert (native.write(b"key", b"2"), native.get(b"key")) == (Status.NO_PERMISSION, b"1")


def test_a_reload_closes_those_who_would_keep_a_right_that_is_gone(with_users, users_file):
    names = ["removed", "off", "subscriber", "blocked", "queued", "kept"]
    node = with_users(**dict.fromkeys(names, "~* &* +@all"))
    clients = {name: as_user(node, name) for name in names}
    clients["subscriber"]("SUBSCRIBE", "news")
    clients["blocked"].send(encode("BLPOP", "list", 0))
    assert clients["queued"].pipeline([["MULTI"], ["SET", "key", 1]]) == [OK, QUEUED]
    assert clients["kept"]("MULTI") == OK
    wait_until(lambda: b"blocked_clients:1" in clients["off"]("INFO"))
    write_users(users_file, off="off", subscriber="~* +@all", blocked="+@all", queued="+@all", kept="~* &* +@all")
    node.reload()
    with clients.pop("kept") as kept:
        assert kept.pipeline([["PING"], ["EXEC"]]) == [QUEUED, [PONG]]
    for name, client in clients.items():
        with client:
            assert client.is_closed(), name


def test_a_request_that_was_on_its_way_at_a_reload_keeps_no_right(start_node, users_file):
    write_users(users_file, app="~* +@all")
    node = start_node("wide", UsersFile=users_file, ScriptTimeLimit=3_600_000)
    with as_user(node, "admin") as looper, as_user(node, "admin") as admin, as_user(node, "app") as client:
        looper.send(encode("EVAL", "redis.log(redis.LOG_WARNING, 'looping') while true do end", 0))
        wait_until(lambda: "looping" in node.log())
        client.send(encode("BLPOP", "secret", 0))
        wait_until(lambda: b"cmd=blpop" in admin("CLIENT", "LIST"))
        write_users(users_file, app="~own +@all")
        node.process.send_signal(signal.SIGHUP)
        assert not client.is_answered(0.2)
        wait_until(lambda: admin("SCRIPT", "KILL") == OK)
        assert client.is_closed()
