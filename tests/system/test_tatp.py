"""The workloads `tatp` and `lookup`: their rows, their figures, and that their checks can fail."""

import json

import pytest

from harness import baton, wait_until

ONE_SUBSCRIBER = "--workload tatp --keys 1"
MIX = [0.35, 0.10, 0.35, 0.02, 0.14, 0.02, 0.02]


def bench(node, flags, **options):
    return node.baton("bench", *flags.split(), **options)


def phase_of(node, flags, **options):
    return json.loads(bench(node, f"--json {flags}", **options).stdout)["phases"][-1]


def counted(transactions):
    """An open loop, whose count of transactions follows from its flags."""
    return f"--rate {transactions * 5} --seconds 0.2 -p 1000"


def fill(node, flags):
    bench(node, f"{flags} -create_table")
    bench(node, f"{flags} -insert")


def rows_of(node, table):
    return json.loads(node.baton("scan", f"bench000_{table}", "--json").stdout)["rows"]


def tables_of(node):
    return json.loads(node.baton("table", "list", "--json").stdout)["tables"]


@pytest.mark.parametrize("layout", ["single", "wide"])
def test_tatp_runs_its_mix_and_leaves_nothing(start_node, layout):
    node = start_node(layout)
    phase = phase_of(node, f"--workload tatp --keys 1000 -t 2 -con 2 {counted(2000)}")
    kinds = phase["kinds"]
    assert sum(kind["count"] for kind in kinds) == phase["transactions"] > 0
    assert [kind["count"] / phase["transactions"] for kind in kinds] == pytest.approx(MIX, abs=0.05)
    assert not any(kind["far_from_expected"] for kind in kinds)
    assert phase["qualified_per_sec"] == pytest.approx(sum(kind["successes"] for kind in kinds) / phase["seconds"])
    assert not tables_of(node)


def test_population_follows_the_rules_and_can_be_deleted(start_node):
    node = start_node()
    fill(node, "--workload tatp --keys 1000")
    subscribers, facilities = rows_of(node, "subscriber"), rows_of(node, "special_facility")
    assert {row["s_id"]: row["sub_nbr"] for row in subscribers} == {i: f"{i:015}" for i in range(1, 1001)}
    assert len({row["s_id"] for row in facilities}) == 1000
    assert [len(rows_of(node, "access_info")), len(facilities)] == pytest.approx([2500, 2500], rel=0.05)
    assert sum(row["is_active"] for row in facilities) / len(facilities) == pytest.approx(0.85, abs=0.03)
    forwardings = rows_of(node, "call_forwarding")
    assert len(forwardings) / len(facilities) == pytest.approx(1.5, abs=0.1)
    assert {row["start_time"] for row in forwardings} == {0, 8, 16}
    assert {row["end_time"] - row["start_time"] for row in forwardings} == set(range(1, 9))
    bench(node, "--workload tatp --keys 1000 -delete")
    assert node.stats()["rows"] == 0


@pytest.mark.parametrize(
    ("table", "key", "damage"),
    [
        ("subscriber", ["s_id"], "hex_3=99"),
        ("subscriber", ["s_id"], None),
        ("access_info", ["s_id", "ai_type"], "data3=abc"),
        ("access_info", ["s_id", "ai_type"], None),
        ("special_facility", ["s_id", "sf_type"], "data_b=abc"),
    ],
)
def test_damaged_or_missing_row_gives_status_1(start_node, table, key, damage):
    node = start_node()
    fill(node, ONE_SUBSCRIBER)
    row = rows_of(node, table)[0]
    target = ["--table", f"bench000_{table}", *(row[column] for column in key)]
    node.baton(*(["put", "--update", *target, damage] if damage else ["del", *target]))
    phase = phase_of(node, f"{ONE_SUBSCRIBER} --reuse {counted(300)}", status=1)
    assert phase["wrong_values"] > 0


def test_stray_share_of_successes_is_reported(start_node):
    """A run with the same seed deletes the forwardings that the first has deleted already."""
    node = start_node()
    flags = "--workload tatp --keys 3000 --distribution uniform"
    fill(node, flags)
    load = f"{flags} --reuse --rate 10000 --seconds 0.6 -p 1024"
    assert "qualified throughput" in bench(node, load).stdout
    notice = "DELETE_CALL_FORWARDING succeeded, which is far from"
    wait_until(lambda: notice in bench(node, load).stderr, "a run with enough deletes to tell")


def test_users_table_of_the_same_name_is_left_alone(start_node):
    node = start_node()
    node.baton("table", "create", "bench000_access_info", "id:uint32:key")
    before = tables_of(node)
    assert "can't create" in bench(node, f"{ONE_SUBSCRIBER} -n", status=3).stderr
    assert tables_of(node) == before


@pytest.mark.parametrize(("flag", "first_error"), [("", "no such row"), ("--by-key", "wrong value")])
def test_lookup_goes_through_the_index_unless_by_key(start_node, flag, first_error):
    node = start_node("wide")
    fill(node, "--workload lookup --keys 1")
    load = f"--workload lookup --keys 1 --reuse --seconds 0.05 {flag}"
    assert phase_of(node, load)["ops"] > 0
    node.baton("put", "--table", "bench000_0", "--update", 0, "column_9=1")
    assert "wrong value" in phase_of(node, load, status=1)["first_error"]
    node.baton("put", "--table", "bench000_0", "--update", 0, "column_1=1")
    assert first_error in phase_of(node, load, status=1)["first_error"]


def test_compare_runs_tatp_on_new_and_running_nodes(start_node):
    node = start_node()
    flags = ["single", "--workload", "tatp", "--keys", 200, "-p", 8, "--seconds", 0.05, "--repeat", 1, "--json"]
    for result in (baton("compare", *flags), node.baton("compare", "--host", node.host, *flags)):
        (run,) = json.loads(result.stdout)["runs"]
        assert 0 < run["qualified_per_sec"] < run["ops_per_sec"]
    assert not tables_of(node)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--workload tatp --protocol resp", "needs tables"),
        ("--workload tatp -a 5", "tables are fixed"),
        ("--workload mixed --distribution nurand", "needs --workload tatp"),
        ("--workload lookup -a 2", "-a 3 or more"),
        ("--by-key", "needs --workload lookup"),
    ],
)
def test_flags_that_do_not_fit_are_refused(flags, reason):
    assert reason in baton("bench", *flags.split(), status=2).stderr
