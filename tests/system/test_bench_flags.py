"""Each flag of `baton bench`, by what it changes on the wire or in the node."""

import os
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness import PATIENCE_SECONDS, baton, free_port
from native import NativeClient as Wire
from tap import Tap
from test_bench import BRIEF, FIVE_PHASES, LONE_READ, bench, interrupt, running_bench, tables_of, wait_for_reads

ROW_OPCODES = (Wire.READ, Wire.INSERT, Wire.UPDATE, Wire.WRITE, Wire.DELETE)
LOCKS = Wire.SHARED | Wire.EXCLUSIVE


@pytest.fixture(scope="module")
def tapped(start_module_node):
    node = start_module_node()

    def run(flags):
        with Tap(node.port) as tap:
            tap.phases = bench(tap.port, flags)
        return tap

    return run


def rows_read(tap):
    return [int(request.key[-8:], 16) for request in tap.requests(Wire.READ)]


def test_threads_share_the_connections_that_are_asked_for(tapped):
    assert len(tapped("-t 5 -con 3 -o 1").streams) == 3


@pytest.mark.parametrize("sending", ["-adaptive", "-force", "-non_adaptive"])
def test_each_thread_keeps_p_transactions_in_flight_and_no_more(sending):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        flags = f"--protocol resp -t 3 -p 7 {sending} {LONE_READ} --seconds 600"
        with running_bench(listener.getsockname()[1], flags), listener.accept()[0] as connection:
            connection.recv(len(b"*1\r\n$4\r\nPING\r\n"), socket.MSG_WAITALL)
            connection.sendall(b"+PONG\r\n")
            connection.recv(1, socket.MSG_PEEK)
            connection.shutdown(socket.SHUT_WR)
            assert connection.makefile("rb").read().count(b"GET") == 21


def test_non_adaptive_sends_only_every_10_ms(tapped):
    assert all(phase["seconds"] >= 0.02 for phase in tapped("-non_adaptive -p 2 -o 3").phases)


def test_c_operations_make_one_transaction(tapped):
    tap = tapped("-p 2 -o 3 -c 4")
    sizes = Counter(request.transaction for request in tap.requests(*ROW_OPCODES))
    assert list(sizes.values()) == [4] * 6 * 5
    assert {request.transaction for request in tap.requests(Wire.COMMIT)} == set(sizes)


@pytest.mark.parametrize(
    ("flag", "lock", "is_held"),
    [
        ("", 0, True),
        ("-dirty", 0, True),
        ("-dirty_read", 0, True),
        ("-locked_read", Wire.SHARED, True),
        ("-exclusive_read", Wire.EXCLUSIVE, True),
        ("-simple", Wire.SHARED, False),
    ],
)
def test_a_lock_flag_sets_the_lock_of_every_read(tapped, flag, lock, is_held):
    for rows in ("", "--kv"):
        reads = tapped(f"{rows} -o 1 -c 2 {flag}").requests(Wire.READ)
        assert {(read.flags & LOCKS, read.transaction != 0) for read in reads} == {(lock, is_held)}


def test_write_takes_the_place_of_insert_and_update(tapped):
    opcodes = Counter(request.opcode for request in tapped("-o 1 -write").requests(*ROW_OPCODES))
    assert opcodes == {Wire.WRITE: 64, Wire.READ: 64, Wire.DELETE: 32}


def test_loops_and_extra_reads_repeat_their_phases(tapped):
    names = [phase["name"] for phase in tapped("-o 1 -l 2 -r 1").phases]
    assert names == ["insert", "read", "read", "update", "reread", "reread", "delete"] * 2


def test_seconds_repeat_the_reads_and_updates_but_not_the_inserts(tapped):
    phases = {phase["name"]: phase for phase in tapped(f"-o 1 {BRIEF}").phases}
    assert list(phases) == FIVE_PHASES
    assert phases["insert"]["ops"] == phases["delete"]["ops"] == 32
    assert min(phases[name]["seconds"] for name in ("read", "update", "reread")) >= 0.02


@pytest.mark.parametrize("flag", ["", "--warmup", "-warmup_time", "-cooldown_time"])
def test_a_warm_up_or_cool_down_runs_only_if_asked_and_is_not_counted(tapped, flag):
    tap = tapped(f"--workload mixed --keys 5 --read-share 100 -execution_time 0.02 {flag and f'{flag} 0.02'}")
    assert (len(rows_read(tap)) > tap.phases[0]["ops"]) == bool(flag)


@pytest.mark.parametrize(
    ("flags", "size", "tables"),
    [
        ("", 96, 1),
        ("-a 4 -s 5", 60, 1),
        ("-num_tables 3", 96, 3),
        ("--kv -a 3", 8, 0),
        ("--kv --value-size 2K", 2048, 0),
    ],
)
def test_the_size_and_table_flags_shape_the_rows(tapped, flags, size, tables):
    inserts = tapped(f"-o 1 {flags}").requests(Wire.INSERT)
    assert {len(insert.value) for insert in inserts} == {size}
    assert len({insert.table for insert in inserts} - {0}) == tables


def test_single_steps_hand_their_tables_and_rows_from_run_to_run(node):
    shape = "-table 12 -num_tables 2 -num_indexes 2 -a 4 -s 3 -temp -p 5 -o 2"
    assert "-create_table makes it" in node.baton("bench", *shape.split(), "-insert", status=3).stderr
    assert bench(node.port, f"{shape} -create_table") == []
    assert [
        (table["name"], table["temporary"], [column["size"] for column in table["columns"][1:]], len(table["indexes"]))
        for table in tables_of(node)
    ] == [(f"bench012_{number}", True, [12, 12, 12], 2) for number in range(2)]
    assert "other columns" in node.baton("bench", *shape.split(), "-a", 5, "-insert", status=3).stderr

    assert len(bench(node.port, f"{shape} -no_table_create")) == 5
    for step, rows in (("insert", 10), ("read", 10), ("update", 10), ("read", 10), ("delete", 0)):
        [phase] = bench(node.port, f"{shape} {LONE_READ.replace('-read', f'-{step}')}")
        assert (phase["name"], node.stats()["rows"]) == (step, rows)
    bench(node.port, f"{shape} -drop_table")
    assert tables_of(node) == []


def test_mixed_has_100000_keys_unless_told_otherwise(node):
    bench(node.port, "--workload mixed -insert")
    assert node.stats()["rows"] == 100_000


@pytest.mark.parametrize("share", [0, 30, 100])
def test_read_share_sets_the_mix(tapped, share):
    requests = tapped(f"--workload mixed --keys 5 --read-share {share} -p 1000 {BRIEF}").requests(Wire.READ, Wire.WRITE)
    reads = sum(request.opcode == Wire.READ for request in requests[:1000])
    assert reads == pytest.approx(share * 10, rel=0.15)


def test_the_distribution_and_the_seed_pick_the_keys(tapped):
    def first_draws(flags):
        return rows_read(tapped(f"--workload mixed --keys 50 --read-share 100 -p 1000 {BRIEF} {flags}"))[:1000]

    uniform = first_draws("")
    assert set(uniform) == set(range(50))
    assert first_draws("--seed 1") == uniform != first_draws("--seed 2")
    assert uniform.count(0) < 50 < 150 < first_draws("--distribution zipf").count(0) < 300
    assert first_draws("--zipf 3").count(0) > 750


def test_a_transfer_and_an_audit_lock_their_accounts_in_key_order(tapped):
    locked = {}
    for read in tapped(f"--workload transfer --keys 20 --read-share 50 {BRIEF}").requests(Wire.READ):
        locked.setdefault((read.transaction, read.flags & LOCKS), []).append(read.key)
    assert {(lock, len(keys)) for (_, lock), keys in locked.items()} == {(Wire.EXCLUSIVE, 2), (Wire.SHARED, 10)}
    assert all(keys == sorted(keys) for keys in locked.values())


def test_executor_cpus_pin_the_load(node):
    cpu = max(os.sched_getaffinity(0))
    with running_bench(node.port, f"--workload mixed --keys 5 --seconds 600 -executor_cpus {cpu}") as load:
        wait_for_reads(node)
        threads = [int(task.name) for task in Path(f"/proc/{load.pid}/task").iterdir()]
        assert {cpu} in map(os.sched_getaffinity, threads)
        interrupt(load)


@pytest.mark.parametrize("rate", ["", "--rate 50000"])
def test_a_load_on_several_cpus_still_takes_each_row_once(tapped, rate):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    tap = tapped(f"--kv -t 5 -con 3 -p 4 -o 3 -executor_cpus {cpus} {rate}")
    assert [phase["ops"] for phase in tap.phases] == [60] * 5
    assert sorted(rows_read(tap)) == sorted(list(range(60)) * 2)


def test_flags_about_ndb_clusters_are_accepted_with_a_notice(node):
    flags = "-local 1 -d 2 -definer_cpus 0 -receive_cpus 0 -load_factor 3 -new -ndbrecord -no_hint -immediate"
    notices = node.baton("bench", "-o", 1, *flags.split()).stderr
    assert all(f"{word} has no effect" in notices for word in flags.split() if word.startswith("-"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-t 0", "-t"),
        ("-p many", "-p"),
        ("--rate 0", "--rate"),
        ("--workload mixd", "mixed"),
        ("--keys 5", "--keys is for"),
        ("-read -update", "only one of"),
        ("-dirty -locked_read", "only one of"),
        ("--protocol resp -locked_read", "no locked reads"),
        ("--protocol resp --workload scan", "need a table"),
        ("--value-size 10", "-a and -s"),
        ("--kv --value-size 65M", "1 to 64M"),
        ("--kv --value-size 64M -p 1000", "4 GiB"),
        ("-t 1000 -p 1000 -o 100000", "the most is"),
        ("--workload transfer --keys 1", "two accounts"),
        ("--workload counters", "add --protocol resp"),
        ("--workload counters --protocol resp -c 2", "-c is for"),
        ("--workload counters --protocol resp --value-size 8", "holds a number"),
        ("-executor_cpus 1023", "CPU 1023"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(flags, cause):
    assert cause in baton("bench", "--port", free_port(), *flags.split(), status=2).stderr
