"""`baton bench` against a node over both protocols, and against a real Redis: what it checks, and what it leaves."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pytest
import redis

from harness import BATON, PATIENCE_SECONDS, ROOT, baton, free_port, frozen, wait_until
from native import NativeClient, Status
from tap import Tap

FIVE_PHASES = ["insert", "read", "update", "reread", "delete"]
BRIEF = "--seconds 0.02"
LONE_READ = f"-read {BRIEF} --warmup 0 -cooldown_time 0"
FIRST_KEY, SECOND_KEY = b"bench00000000000", b"bench00000000001"


class Server(NamedTuple):
    port: int
    protocol: str

    def bench(self, flags, **options):
        return bench(self.port, f"--protocol {self.protocol} {flags}", **options)

    def client(self):
        return redis.Redis("127.0.0.1", self.port, protocol=2, socket_timeout=PATIENCE_SECONDS)


def bench(port, flags, **options):
    """The phases of a run."""
    return json.loads(baton("bench", "--json", "--port", port, *flags.split(), **options).stdout)["phases"]


@contextmanager
def running_bench(port, flags):
    command = [BATON, "bench", "--json", "--port", str(port), *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as load:
        try:
            yield load
        finally:
            load.kill()


def interrupt(load):
    load.send_signal(signal.SIGINT)
    report = json.loads(load.communicate(timeout=PATIENCE_SECONDS)[0])
    assert (load.returncode, report["failure"]) == (3, "interrupted")
    return report["phases"]


def wait_for_reads(node, count=1):
    goal = node.stats()["ldm_reads"] + count
    wait_until(lambda: node.stats()["ldm_reads"] >= goal, "the load's reads")


def tables_of(node):
    return json.loads(node.baton("table", "list", "--json").stdout)["tables"]


@pytest.fixture(scope="module")
def shared_node(start_module_node):
    return start_module_node("wide", TransactionDeadlockDetectionTimeout=50)


@pytest.fixture(params=["native", "resp", "redis"])
def server(request, shared_node, peer_port):
    port = peer_port if request.param == "redis" else shared_node.port
    server = Server(port, "native" if request.param == "native" else "resp")
    server.client().flushall()
    return server


@pytest.mark.parametrize("operations", [1, 3])
def test_five_phases_each_cover_every_row_and_touch_no_other(server, operations):
    others = {b"mine": b"1", FIRST_KEY: b"2"}
    server.client().mset(others)
    phases = server.bench(f"--kv -t 3 -con 2 -p 5 -o 4 -c {operations}")
    assert [phase["name"] for phase in phases] == FIVE_PHASES
    for phase in phases:
        assert (phase["transactions"], phase["ops"], phase["errors"]) == (60, 60 * operations, 0)
        assert 0 < phase["p50_us"] <= phase["p90_us"] <= phase["p99_us"] <= phase["p999_us"] <= phase["max_us"]
        assert phase["ops_per_sec"] == pytest.approx(phase["ops"] / phase["seconds"], rel=1e-3)
    assert {key: server.client().get(key) for key in server.client().scan_iter()} == others


@pytest.mark.parametrize(
    ("workload", "flags"),
    [
        ("mixed", "--keys 300 --read-share 50 --distribution zipf"),
        ("mixed", "--keys 300 --read-share 50 -c 4 --value-size 1"),
        ("mixed", "--keys 3 --read-share 50 --value-size 1M -p 2"),
        ("transfer", "--keys 25 --read-share 30 -p 4"),
    ],
)
def test_a_workload_runs_clean_and_removes_its_rows(server, workload, flags):
    [phase] = server.bench(f"--workload {workload} {flags} -t 2 -con 2 {BRIEF}")
    assert (phase["name"], phase["errors"]) == (workload, 0)
    assert phase["ops"] > 0
    assert server.client().dbsize() == 0


def test_tables_transactions_and_scans_run_clean_in_every_layout(node_in_each_layout):
    port = node_in_each_layout.port
    phases = bench(port, "-t 2 -con 2 -p 4 -o 3 -c 2 -num_tables 2 -num_indexes 1 -locked_read")
    assert [(phase["name"], phase["ops"]) for phase in phases] == [(name, 48) for name in FIVE_PHASES]
    for rows in (7, 200):
        [phase] = bench(port, f"--workload scan --keys 200 --scan-rows {rows} -p 2 {BRIEF}")
        assert phase["ops"] == rows * phase["transactions"] > 0
    assert tables_of(node_in_each_layout) == []


DAMAGE = {
    "first byte": lambda value, _: bytes([value[0] ^ 1]) + value[1:],
    "last byte": lambda value, _: value[:-1] + bytes([value[-1] ^ 1]),
    "too short": lambda value, _: value[:-1],
    "another row's": lambda _, other: other,
    "missing": lambda *_: None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_wrong_value_is_caught_named_and_gives_status_1(server, damage):
    rows = "--kv -p 4 -o 1"
    server.bench(f"{rows} -insert")
    client = server.client()
    value = DAMAGE[damage](*client.mget(SECOND_KEY, FIRST_KEY))
    assert client.set(SECOND_KEY, value) if value else client.delete(SECOND_KEY)
    [phase] = server.bench(f"{rows} {LONE_READ}", status=1)
    assert phase["wrong_values"] == phase["errors"] == phase["ops"] // 3 > 0
    assert phase["first_error"].startswith("row 1 of bench000: ")


def test_an_update_that_was_acknowledged_and_lost_is_caught(peer_port):
    client = Server(peer_port, "resp").client()
    client.flushall()
    inserted = []

    def undo_updates(replies):
        if replies.startswith(b"+OK"):
            inserted.append(client.get(FIRST_KEY))
            client.set(FIRST_KEY, inserted[0])
        return replies

    with Tap(peer_port, undo_updates) as tap:
        phases = bench(tap.port, "--protocol resp -n -p 1 -o 1", status=1)
    assert [phase["name"] for phase in phases if phase["wrong_values"]] == ["reread"]


def test_a_total_that_does_not_add_up_is_caught(server):
    accounts = "--workload transfer --keys 10 -p 2"
    server.bench(f"{accounts} -insert")
    server.bench(f"{accounts} --reuse --read-share 0 {BRIEF}")
    balances = [int(value) for value in server.client().mget(server.client().keys())]
    assert sum(balances) == 10_000
    assert set(balances) != {1000}
    server.client().incr(FIRST_KEY)
    [phase] = server.bench(f"{accounts} --reuse --read-share 100 {BRIEF}", status=1)
    assert "hold 10001, not 10000" in phase["first_error"]


@pytest.mark.parametrize("server", ["resp", "redis"], indirect=True)
@pytest.mark.parametrize("keys", [1, 403])
def test_counters_grow_by_two_for_each_exec_and_a_whole_run_removes_them(server, keys):
    counters, client = f"--workload counters --keys {keys} -t 2 -con 2 -p 4", server.client()
    server.bench(f"{counters} -insert")
    phases = [phase for _ in range(2) for phase in server.bench(f"{counters} --reuse {BRIEF}")]
    assert [(phase["name"], phase["errors"]) for phase in phases] == [("counters", 0)] * 2
    assert sum(map(int, client.mget(client.keys()))) == 2 * sum(phase["ops"] for phase in phases) > 0
    server.bench(f"{counters} --warmup 0.01 {BRIEF}")
    assert client.dbsize() == keys


@pytest.mark.parametrize("change", [-1, 1], ids=["lost", "done twice"])
def test_an_increment_that_the_sum_does_not_match_is_caught(peer_port, change):
    client, changes = Server(peer_port, "resp").client(), [change]
    client.flushall()

    def change_a_counter_once(replies):
        if b"+QUEUED" in replies and changes:
            client.incrby(FIRST_KEY, changes.pop())
        return replies

    with Tap(peer_port, change_a_counter_once) as tap:
        counters, check = bench(tap.port, f"--protocol resp --workload counters --keys 5 -n {BRIEF}", status=1)
    answered = 2 * counters["ops"]
    assert (check["name"], check["wrong_values"]) == ("check", 1)
    assert f"grew by {answered + change}, but {answered} INCRs" in check["first_error"]
    assert client.dbsize() == 0


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(rb"\+QUEUED", b"+OK"), (rb"\*2\r\n:\d+", b"*1"), (rb"\*2\r\n:", b"*3\r\n:1\r\n:"), (rb":(\d+)", rb"+\1")],
    ids=["not queued", "too few", "too many", "no number"],
)
def test_a_reply_to_a_multi_that_has_the_wrong_shape_is_caught(peer_port, right, wrong):
    with Tap(peer_port, lambda replies: re.sub(right, wrong, replies)) as tap:
        phase = bench(tap.port, f"--protocol resp --workload counters --keys 5 -p 1 {BRIEF}", status=1)[0]
    assert (phase["ops"], phase["wrong_values"] > 0) == (0, True)
    assert "QUEUED and two numbers" in phase["first_error"]


@pytest.mark.parametrize("server", ["resp", "redis"], indirect=True)
def test_each_field_of_a_hash_is_checked(server):
    hashes = "--workload mixed --keys 1 --fields 6 --read-fields 4"
    server.bench(f"{hashes} -insert")
    server.bench(f"{hashes} --reuse --read-share 50 {BRIEF}")
    assert server.client().hlen(FIRST_KEY) == 6
    server.client().hset(FIRST_KEY, "00004", "not read")
    server.bench(f"{hashes} --reuse --read-share 100 {BRIEF}")
    server.client().hset(FIRST_KEY, "00003", "is wrong")
    server.bench(f"{hashes} --reuse --read-share 100 {BRIEF}", status=1)


@pytest.mark.parametrize("change", [("put", "--update", "key=2", "column_24=0"), ("del", "2")])
def test_a_wrong_row_in_a_table_is_caught_by_reads_and_both_kinds_of_scan(node, change):
    scan = "--workload scan --keys 5"
    bench(node.port, f"{scan} -create_table")
    bench(node.port, f"{scan} -insert")
    node.baton(*change, "--table", "bench000_0")
    for flags in (f"-p 5 -o 1 {LONE_READ}", f"{scan} --reuse {BRIEF}", f"{scan} --reuse --scan-rows 3 {BRIEF}"):
        assert bench(node.port, flags, status=1)[0]["wrong_values"] > 0


def test_rows_that_were_there_before_a_run_with_their_name_are_left_alone(server):
    server.client().set(SECOND_KEY, "mine")
    [phase] = server.bench("--kv -n -p 4 -o 1", status=3)
    assert (phase["name"], phase["errors"], phase["wrong_values"]) == ("insert", 1, 0)
    assert server.client().get(SECOND_KEY) == b"mine"


def test_a_lock_timeout_is_retried_and_is_no_error(start_node):
    node = start_node(TransactionDeadlockDetectionTimeout=50)
    accounts = "--workload transfer --keys 2 -p 1"
    bench(node.port, f"{accounts} -insert")
    with node.native() as client:
        assert client.begin().read(FIRST_KEY, NativeClient.EXCLUSIVE).status == Status.OK
        [phase] = bench(node.port, f"{accounts} --reuse --seconds 0.12")
    assert (phase["ops"], phase["errors"]) == (0, 0)
    assert phase["retries"] > 0


@pytest.mark.parametrize("flags", ["--workload mixed --keys 50", "-o 2", "--protocol resp -o 2"])
def test_an_interrupt_reports_what_was_done_and_leaves_nothing(node, flags):
    with running_bench(node.port, f"{flags} --seconds 600") as load:
        wait_for_reads(node, 100)
        assert interrupt(load)[-1]["ops"] > 0
    assert (node.stats()["rows"], tables_of(node)) == (0, [])


def test_interrupted_counters_still_add_up(node):
    with running_bench(node.port, "--protocol resp --workload counters --keys 1 -n --seconds 600") as load:
        wait_until(lambda: int(node.redis().get(FIRST_KEY) or 0) > 100, "the increments")
        assert [(phase["name"], phase["errors"]) for phase in interrupt(load)] == [("counters", 0)]
    assert node.redis().dbsize() == 0


@pytest.mark.parametrize("protocol", ["native", "resp"])
def test_a_full_node_is_a_failure_and_is_left_empty(start_node, protocol):
    node = start_node(DataMemory="8M")
    flags = f"--protocol {protocol} --workload mixed --value-size 100K --keys 200"
    assert "DataMemory" in node.baton("bench", *flags.split(), status=3).stderr
    assert node.stats()["rows"] == 0


@pytest.mark.parametrize("protocol", ["native", "resp"])
def test_a_node_that_dies_ends_the_run_with_the_cause(node, protocol):
    with running_bench(node.port, f"--protocol {protocol} --workload mixed --keys 10 --seconds 600") as load:
        wait_for_reads(node)
        node.kill()
        report, errors = load.communicate(timeout=PATIENCE_SECONDS)
    assert load.returncode == 3
    assert "connection" in errors
    assert "may be left behind" in json.loads(report)["failure"]


@pytest.mark.parametrize("protocol", ["native", "resp"])
def test_a_server_that_is_absent_silent_or_locked_is_refused_plainly(start_node, tmp_path, protocol):
    def refusal(port, *flags):
        return baton("bench", "--protocol", protocol, "--port", port, *flags, status=3).stderr.lower()

    assert "refused" in refusal(free_port())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert re.search("time|answer", refusal(silent.getsockname()[1], "--timeout", 0.05))
    password = tmp_path / "password"
    password.write_text("open sesame\n")
    node = start_node(PasswordFile=password)
    assert re.search("password|noauth", refusal(node.port))
    assert len(bench(node.port, f"--protocol {protocol} -o 1 --password-file {password}")) == 5


def test_a_server_that_falls_silent_is_given_up_on(peer_port):
    with Tap(peer_port, lambda replies: replies.replace(b"+OK\r\n", b"")) as tap:
        result = baton("bench", "--protocol", "resp", "--port", tap.port, "--timeout", 0.3, status=3)
    assert re.search("not answered for 0.3 s|no answer in time", result.stderr)


def test_replies_that_are_not_resp_end_the_run(peer_port):
    with Tap(peer_port, lambda replies: replies.replace(b"+OK", b"?OK")) as tap:
        assert "is not RESP" in baton("bench", "--protocol", "resp", "--port", tap.port, status=3).stderr


@pytest.mark.parametrize(("rate", "seconds", "due"), [(1, 1.05, 2), (1000, 0.1, 100)])
def test_an_open_loop_offers_its_rate_and_never_sends_early(shared_node, rate, seconds, due):
    rows = "--workload mixed --keys 10 --read-share 100 -table 7"
    bench(shared_node.port, f"{rows} -insert -write")
    with Tap(shared_node.port) as tap:
        started = time.monotonic()
        [phase] = bench(tap.port, f"{rows} --reuse -t 3 --protocol resp --rate {rate} --seconds {seconds}")
    assert (phase["offered_ops_per_sec"], phase["ops"] + phase["unsent"]) == (rate, due)
    assert phase["ops_per_sec"] <= rate * 1.0001
    assert not phase["client_bottleneck"]
    sent = [when for when, piece in tap.streams[0] for _ in range(piece.count(b"GET"))]
    assert len(sent) == phase["ops"]
    assert all(when >= started + turn / rate for turn, when in enumerate(sent))


def test_a_node_that_stops_for_a_second_shows_in_the_p99_of_an_open_loop(node):
    # More requests fall due than may be in flight, so most of them wait in the client.
    with running_bench(node.port, "--workload mixed --keys 10 -c 2 -p 4 --rate 1000 --seconds 600") as load:
        wait_for_reads(node)
        with frozen(node.process):
            time.sleep(1)
        wait_for_reads(node, 1000)
        [phase] = interrupt(load)
    assert phase["p99_us"] > 1e6 * (0.95 - phase["seconds"] / 100)


def test_a_rate_that_cannot_be_kept_is_reported_beside_the_one_achieved(shared_node):
    output = shared_node.baton("bench", "--workload", "mixed", "--keys", 10, "--rate", 1e9, *BRIEF.split()).stdout
    assert re.search(r"ops/s +offered", output)
    assert "the rate was not kept" in output


def test_text_has_a_row_for_each_phase_and_flexasynchs_averages(shared_node):
    result = shared_node.baton("bench", "-o", 2, "-l", 2)
    assert re.findall(r"^(\w+) +64 ", result.stdout, re.MULTILINE) == FIVE_PHASES * 2
    assert re.findall(r"(\w+) average: \d+/s min: \d+/s max: \d+/s stddev: \d+%", result.stdout) == FIVE_PHASES
    assert max(map(len, result.stdout.splitlines())) <= 100
    assert "\033" not in result.stdout
    assert result.stderr == ""


def test_a_terminal_gets_a_progress_bar(shared_node):
    ours, theirs = pty.openpty()
    command = [BATON, "bench", "--port", str(shared_node.port), "--workload=mixed", "--keys=1", "--seconds=600"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"}) as load:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while not re.search(rb"mixed \[[#.]+\] +\d+% .* ops/s", shown):
                shown += os.read(ours, 4096)
        load.terminate()
    os.close(ours)
    assert b"mixed [" in shown


def test_the_docs_name_every_flag():
    page = (ROOT / "docs/reference/bench.md").read_text()
    flags = re.findall(r"^  (--?[\w-]+)", baton("bench", "--help").stdout, re.MULTILINE)
    assert len(flags) > 40
    assert [flag for flag in flags if flag != "--help" and not re.search(rf"`{flag}[` ]", page)] == []
