"""`baton compare --host`, which borrows a running node, and must give it back as it was."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness import BATON, DEFAULT_SIGNALS, LAYOUTS, NO_LEAK_CHECK, PATIENCE_SECONDS, frozen, run, wait_until
from native import Status
from tables import Table, list_tables

SMALL = ["-t", 2, "-con", 2, "-p", 20, "-o", 10, "--repeat", 1]
BRIEF = [*SMALL, "--seconds", 0.02]
OWN_LAYOUT = "main={count=0},tc,ldm={count=3}"


@pytest.fixture
def node(start_node):
    """With a layout and rows of its own, which it must still have afterwards."""
    node = start_node(OWN_LAYOUT, SchedulerResponsiveness=7, Durability="commit")
    with node.native() as client:
        assert client.write(b"bench", b"mine") == Status.OK
        Table(client, "people", "id:uint32:key").create()
    yield node
    with node.native() as client:
        stats = client.stats()
        assert (stats["layout"], stats["responsiveness"], stats["rows"]) == (OWN_LAYOUT, 7, 1)
        assert (list(list_tables(client)), client.get(b"bench")) == (["people"], b"mine")


def compare(node, *arguments, **options):
    return node.baton("compare", "--host", node.host, *arguments, **options)


def compare_json(node, *arguments, **options):
    return json.loads(compare(node, *arguments, "--json", **options).stdout)


@contextmanager
def comparing(node, *arguments):
    """The block begins once the load has rows in the node."""
    command = [
        *DEFAULT_SIGNALS,
        *NO_LEAK_CHECK,
        BATON,
        "compare",
        "--host",
        node.host,
        "--port",
        node.port,
        *SMALL,
        *arguments,
    ]
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: node.stats()["rows"] > 100, "the load")
            yield process
        finally:
            process.kill()


def test_every_named_layout_runs_at_the_nodes_responsiveness(node):
    report = compare_json(node, *SMALL)
    runs = [entry for entry in report["runs"] if not entry["generated"]]
    assert [entry["layout"] for entry in runs] == [*LAYOUTS, "automatic"]
    assert [len(entry["time_by_thread"]) for entry in runs[:-1]] == [1, 2, 3, 4, 6, 5, 1]
    assert {(entry["responsiveness"], entry["errors"]) for entry in runs} == {(7, 0)}
    assert runs[LAYOUTS.index("unbatched")]["avg_batch"] == 1 < runs[0]["avg_batch"]
    assert node.stats()["reshapes"] == len(report["runs"]) + 1
    assert (report["host"], report["port"]) == (node.host, node.port)


@pytest.mark.parametrize("load", [[], ["--workload", "mixed", "--protocol", "resp", "--keys", 500]])
def test_the_search_and_the_report_work_as_for_new_nodes(node, tmp_path, load):
    html = tmp_path / "report.html"
    [entry] = compare_json(node, "wide", "--p99", 60e6, "--html", html, *load, *BRIEF, status=None)["runs"]
    assert entry["probes"]
    assert len(entry["curve"]) == 5
    assert f"port {node.port}" in html.read_text()


def test_a_file_gives_its_layout_and_responsiveness_and_nothing_else(node, tmp_path):
    file = tmp_path / "other.conf"
    file.write_text('ThreadConfig = "two-stage";\nSchedulerResponsiveness = 2;\nPasswordFile = "/nonexistent";\n')
    [entry] = compare_json(node, file, *SMALL)["runs"]
    assert (entry["threads"], entry["responsiveness"]) == (2, 2)


def test_a_dry_run_and_a_wrong_call_leave_the_node_alone(node):
    assert "three-stage" in compare(node, "--dry-run").stdout
    assert "PartitionsPerNode is" in compare(node, "single", "ldm={count=1000}", status=2).stderr
    assert "keeps its settings" in compare(node, "--set", "DataMemory=1G", status=2).stderr
    assert node.stats()["reshapes"] == 0


def test_the_nodes_own_settings_decide_what_a_name_means(start_node):
    node = start_node(NumCPUs=9, PartitionsPerNode=1)
    runs = {entry["layout"]: entry for entry in compare_json(node, *SMALL)["runs"]}
    assert "wide" not in runs
    threads = [thread["type"] for thread in runs["automatic"]["time_by_thread"]]
    assert threads == ["recv", "recv", "recv", "tc", "ldm", "main"]


def test_threads_that_were_not_pinned_come_back_so(start_node):
    node = start_node(None, NumCPUs=1)
    before = node.stats()["thread_config"]
    compare(node, "two-stage", *SMALL)
    assert node.stats()["thread_config"] == before


def test_rows_that_bench_keeps_under_its_fixed_name_are_left_alone(start_node):
    node = start_node()
    load = ["--protocol", "resp", "--workload", "counters", "--keys", 50, "-n", "-t", 1, "-con", 1]
    node.baton("bench", *load, "-insert")
    compare(node, "single", *load, "--repeat", 1, "--seconds", 0.02)
    assert node.stats()["rows"] == 50


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("workload", ["flexasynch", "mixed"])
def test_a_signal_however_often_it_comes_ends_it_only_after_the_clean_up(node, name, workload):
    keys = ["--keys", 500] if workload == "mixed" else []
    with comparing(node, "single", "--workload", workload, *keys, "--seconds", 50, "--rate", 1000) as process:
        assert node.stats()["layout"] == "single"
        wait_until(lambda: process.send_signal(signal.Signals[name]) or process.poll() is not None, "its end")
        assert process.returncode == -signal.Signals[name]


def test_a_reshape_by_someone_else_spoils_the_comparison(node):
    with comparing(node, "single", "--workload", "mixed", "--keys", 500, "--seconds", 3, "--rate", 1000) as process:
        with frozen(process):
            node.baton("reshape", "two-stage")
        assert process.wait(PATIENCE_SECONDS) == 3
        assert "someone else reshaped" in process.stderr.read()


def test_a_node_that_goes_away_gets_the_command_that_puts_its_layout_back(start_node):
    node = start_node("two-stage")
    with comparing(node, "single", "--seconds", 50, "--rate", 1000) as process:
        node.kill()
        assert process.wait(PATIENCE_SECONDS) == 3
        assert "baton reshape 'two-stage' --responsiveness 5" in process.stderr.read()


def test_the_load_reaches_a_node_in_another_network_namespace(start_node, in_own_network, password_file):
    prefix = in_own_network("PATH=$PATH:/usr/sbin ip link set lo up")
    node = start_node("two-stage", prefix=prefix, BindAddress="0.0.0.0", PasswordFile=password_file)
    beside_node = ["nsenter", "--target", node.pid, "--user", "--net", "--preserve-credentials"]
    wiring = f"""PATH=$PATH:/usr/sbin
        ip link add client type veth peer name node netns {node.pid}
        ip address add 192.0.2.2/24 dev client
        ip link set client up
        nsenter --target {node.pid} --net sh -ec 'ip address add 192.0.2.1/24 dev node; ip link set node up'
        exec "$@"
    """
    elsewhere = [*beside_node, "unshare", "--net", "sh", "-ec", wiring, "-"]
    access = ["--port", node.port, "--password-file", password_file, "--json"]
    result = run(*elsewhere, BATON, "compare", "single", "wide", "--host", "192.0.2.1", "--curve", *access, *BRIEF)
    assert [(entry["threads"], entry["errors"]) for entry in json.loads(result.stdout)["runs"]] == [(1, 0), (6, 0)]
    stats = json.loads(run(*beside_node, BATON, "stats", *access).stdout)
    assert (stats["layout"], stats["reshapes"], stats["rows"]) == ("two-stage", 3, 0)
