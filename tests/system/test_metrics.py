"""The figures about requests and tables, and the dashboard and alert rules that rest on them."""

import json
import re

import pytest

from figures import metrics, scrape
from harness import ROOT, SANITIZED, run, wait_until
from native import Status
from resp_client import NULL_ARRAY, RespClient
from tables import Table, refusal

ALERTS = ROOT / "monitoring/alerts.yml"
DASHBOARD = ROOT / "monitoring/grafana-dashboard.json"

needs_no_build = pytest.mark.skipif(SANITIZED, reason="it runs no program of the build")


@pytest.fixture(params=["single", "wide"])
def layout(request):
    return request.param


def test_commits_aborts_lock_waits_and_errors_are_counted_for_both_protocols(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=60_000)
    with node.native() as native, RespClient(node.port) as client:
        holder, waiter, quitter = native.begin(), native.begin(), native.begin()
        assert holder.write(b"a", b"1") == quitter.write(b"b", b"1") == Status.OK
        waiting = waiter.send(native.WRITE, b"a", b"2")
        wait_until(lambda: node.stats()["lock_waits"], "the wait to be counted")
        assert [holder.commit(), native.wait(waiting).status, waiter.commit(), quitter.rollback()] == [Status.OK] * 4
        assert (native.insert(b"a", b"3"), native.read(b"no").status) == (Status.ROW_EXISTS, Status.NO_SUCH_ROW)
        client.pipeline([["MULTI"], ["LPUSH", "a", 1], ["EXEC"]])
        assert client.pipeline([["WATCH", "a"], ["SET", "a", 4], ["MULTI"], ["EXEC"]])[-1] == NULL_ARRAY

    stats, values = node.stats(), metrics(node.port)
    for name, count in {"commits": 3, "aborts": 2, "lock_waits": 1}.items():
        assert stats[name] == values[f"baton_{name}_total"] == count, name
    assert stats["errors"] == {"ROW_EXISTS": 1, "WRONGTYPE": 1}
    assert [values[f'baton_errors_total{{error="{name}"}}'] for name in ("ROW_EXISTS", "WRONGTYPE", "OOM")] == [1, 1, 0]
    assert 0.5 < stats["memory_resident"] / node.resident_bytes() < 2
    shown = node.baton("stats").stdout
    assert "3 committed, 2 aborted; 1 wait for a lock" in shown
    assert "1 WRONGTYPE, 1 ROW_EXISTS" in shown
    assert re.search(r"latency +requests p50 <= ", shown)


def test_request_latency_has_a_wait_for_a_lock_but_not_a_blocking_commands(start_node, layout):
    node = start_node(layout, TransactionDeadlockDetectionTimeout=100)

    def histogram():
        values = metrics(node.port)
        return [values[f"baton_request_duration_seconds_{part}"] for part in ("count", 'bucket{le="0.05"}', "sum")]

    with RespClient(node.port) as client:
        client("BLPOP", "nothing", 0.06)
        assert histogram() == [0, 0, 0]
        client.pipeline([["GET", "a"]] * 100)
        wait_until(lambda: client("PING") and histogram()[0] > 100, "the pipeline to be counted")
    with node.native() as holder, node.native() as waiter:
        assert holder.begin().write(b"a", b"1") == Status.OK
        count, quick, seconds = histogram()

        def has_counted_a_wait():
            assert waiter.write(b"a", b"2") == Status.LOCK_TIMEOUT
            now = histogram()
            return now[0] - now[1] > count - quick and now[2] - seconds > 0.09

        wait_until(has_counted_a_wait, "a slow request to be counted", 10)


def test_each_table_has_its_rows_and_bytes_also_after_a_restart(start_node, layout):
    node = start_node(layout, Durability="commit", RedoLogSize="16M")

    def tables():
        return {table["name"]: (table["rows"], table["bytes"]) for table in node.stats()["tables"]}

    with node.native() as native, RespClient(node.port) as client:
        people = Table(native, "people", "id:int64:key age:int64 bio:text:2000").create()
        people.fill((number, number, b"x" * 1000) for number in range(500))
        client.pipeline([["SET", "a", "v" * 100_000], ["SELECT", 9], ["SET", "b", 1]])
        plain = tables()
        assert (plain["kv"][0], plain["people"][0]) == (2, 500)
        assert 100_000 < plain["kv"][1] < 200_000 and 500_000 < plain["people"][1] < 800_000
        people.create_index("by_age", "age")
        indexed = tables()["people"][1]
        people.drop_index("by_age")
        assert indexed >= tables()["people"][1] + 500 * 8
        people.create_index("by_age", "age")
        for number in range(250):
            people.delete(number)
        people.fill((number, number, b"") for number in range(250, 500))
        wait_until(lambda: tables()["people"][1] < 150_000, "the rows to shrink")
    assert metrics(node.port)["baton_sync_duration_seconds_count"] > 0

    node.restart()
    assert tables()["people"][0] == metrics(node.port)['baton_table_rows{table="people"}'] == 250
    assert 0 < metrics(node.port)['baton_table_bytes{table="people"}'] < 150_000
    assert re.search(r"^people +250 ", node.baton("stats").stdout, re.MULTILINE)
    assert json.loads(node.baton("top", "--json", "--count", 1, "--interval", 0.05).stdout)["tables"][1]["rows"] == 250
    with node.native() as native:
        Table(native, "people", "id:int64:key").drop()
        assert list(tables()) == ["kv"]
        Table(native, "people", "id:int64:key").create()
        wait_until(lambda: tables()["people"][0] == 0, "the new table to be empty")


def test_no_name_of_a_users_can_add_a_line_or_a_label(node):
    with node.native() as native, RespClient(node.port) as client:
        for name in ['a"} 1\nforged{x="', "a\\", "a\x1b[2J"]:
            assert refusal(Table(native, name, "id:int64:key").create) != Status.OK
        client.pipeline([["CLIENT", "SETNAME", "a\nforged"], ['forged"\n'], ["EVAL", "return {err='forged\"} x'}", 0]])
    assert "forged" not in scrape(node.port) + node.baton("stats").stdout + node.log()
    run("promtool", "check", "metrics", input=scrape(node.port))


def dashboard_expressions():
    dashboard = json.loads(DASHBOARD.read_text())
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def test_the_dashboard_and_the_rules_name_only_what_the_node_serves(start_group):
    served = metrics(start_group().add().port)
    text = ALERTS.read_text() + DASHBOARD.read_text()
    assert set(re.findall(r"baton_\w+", text)) <= {name.partition("{")[0] for name in served}
    errors = "|".join(re.findall(r'error=~"([^"]+)"', text)).split("|")
    assert {f'baton_errors_total{{error="{name}"}}' for name in errors} <= set(served)


@needs_no_build
def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [
        {"record": f"q{i}", "expr": expr.replace("$__rate_interval", "1m")}
        for i, expr in enumerate(dashboard_expressions())
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    run("promtool", "check", "rules", tmp_path / "rules.yml")


# For each alert, series that are in order and series that are not, in promtool's notation: a sample a minute.
ALERT_CASES = {
    "BatonDown": {'up{job="baton"}': ("1x30", "0x30")},
    "BatonFilesLost": {"baton_files_lost": ("0x30", "1x30")},
    "BatonDiskFull": {"baton_disk_full": ("0x30", "1x30")},
    "BatonRefusesWritesForMemory": {'baton_errors_total{error="OOM"}': ("7x30", "0+1x30")},
    "BatonMemoryNearlyFull": {
        "baton_memory_used_bytes": ("95x30", "95x30"),
        "baton_memory_limit_bytes": ("100x30", "100x30"),
        "baton_evicts": ("1x30", "0x30"),
    },
    "BatonNodeOutOfSync": {"baton_group_in_sync": ("2x30", "1x30"), "baton_group_members": ("2x30", "2x30")},
    "BatonArbiterDown": {"baton_group_arbiter_up": ("1x30", "0x30")},
    "BatonStillLoading": {"baton_ready": ("0x10 1x20", "0x30")},
    "BatonRedoNearlyFull": {"baton_redo_used_bytes": ("0x30", "90x30"), "baton_redo_size_bytes": ("0x30", "100x30")},
    "BatonConnectionsNearlyFull": {
        "baton_connections": ("50x30", "95x30"),
        "baton_connections_limit": ("100x30", "100x30"),
    },
    "BatonSlowRequests": {
        'baton_request_duration_seconds_bucket{le="0.1"}': ("0+100x30", "0+90x30"),
        'baton_request_duration_seconds_bucket{le="1"}': ("0+100x30", "0+100x30"),
        'baton_request_duration_seconds_bucket{le="+Inf"}': ("0+100x30", "0+100x30"),
    },
    "BatonLockTimeouts": {'baton_errors_total{error="TRYAGAIN"}': ("0+1x30", "0+600x30")},
    "BatonThreadSaturated": {'baton_thread_busy_seconds_total{thread="ldm-0"}': ("0+30x30", "0+59x30")},
}


@needs_no_build
def test_each_alert_fires_for_its_trouble_and_only_then(tmp_path):
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(ALERT_CASES)
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values[fires]} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "25m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] * fires,
                }
            ],
        }
        for alert, series in ALERT_CASES.items()
        for fires in (False, True)
    ]
    (tmp_path / "tests.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": tests}))
    run("promtool", "check", "rules", ALERTS)
    run("promtool", "test", "rules", tmp_path / "tests.yml")
