"""The stats JSON, /metrics, /health and /ready."""

import contextlib
import json
import re
import socket
from pathlib import Path

import pytest

from figures import metrics
from harness import PATIENCE_SECONDS, ROOT, batond, run, wait_until


def exchange(node, request):
    """Sends the bytes, and returns all that comes back before the node closes the connection."""
    response = b""
    with node.connect() as connection, contextlib.suppress(ConnectionError):
        connection.sendall(request)
        while part := connection.recv(1 << 16):
            response += part
    return response


def http(node, path, method="GET"):
    head, body = exchange(node, f"{method} {path} HTTP/1.1\r\nHost: node\r\n\r\n".encode()).decode().split("\r\n\r\n")
    assert method == "HEAD" or f"Content-Length: {len(body)}\r\n" in head
    return int(head.split()[1]), body


def write_and_read(node, count):
    with node.native() as client:
        for opcode, value in [(client.WRITE, b"secret" * 100), (client.READ, b"")]:
            replies = client.pipeline((opcode, b"secret:%d" % number, value) for number in range(count))
            assert [reply.status for reply in replies] == [0] * count


def test_stats_count_the_work_and_show_the_threads_that_run(node_in_each_layout):
    node = node_in_each_layout
    before = node.stats()
    write_and_read(node, 200)
    after = node.stats()

    assert (after["ops"], after["rows"], after["ldm_reads"] + after["query_reads"]) == (400, 200, 200)
    assert after["memory_used"] - before["memory_used"] >= 200 * 600
    assert (after["layout"], after["state"], after["pid"]) == (node.layout, "ready", node.pid)
    assert after["syscalls"] > before["syscalls"]

    planned = json.loads(batond("--check", "--json", "--thread-config", node.layout).stdout)["threads"]
    for plan, old, new in zip(planned, before["threads"], after["threads"], strict=False):
        assert (new["name"], new["type"], new["cpus"]) == (plan["name"], plan["type"], plan["cpus"])
        assert Path(f"/proc/{node.pid}/task/{new['tid']}/comm").read_text() == new["name"] + "\n"
        assert {block["type"] for block in new["blocks"]} <= set(plan["blocks"])
        assert all(new[name] >= value for name, value in old.items() if isinstance(value, int))
        assert new["busy_ns"] > 0
    blocks = [block for thread in after["threads"] for block in thread["blocks"]]
    assert sum(block["signals"] for block in blocks if block["type"] == "tc") >= 400


def test_kernel_figures_agree_with_the_kernel(node):
    def kernels(tid):
        task = Path(f"/proc/{node.pid}/task/{tid}")
        switches = re.findall(r"ctxt_switches:\s+(\d+)", (task / "status").read_text())
        return sum(map(int, switches)), int((task / "schedstat").read_text().split()[1])

    tid = node.stats()["threads"][0]["tid"]
    before, [thread], after = kernels(tid), node.stats()["threads"], kernels(tid)
    assert before[0] <= thread["context_switches"] <= after[0]
    assert before[1] <= thread["run_delay_ns"] <= after[1]
    assert thread["page_faults"] > 0


def test_the_nodes_counters_survive_a_reshape(node):
    write_and_read(node, 100)
    before = node.stats()
    node.baton("reshape", "wide")
    after = node.stats()
    assert (after["ops"], after["rows"], after["reshapes"], len(after["threads"])) == (200, 100, 1, 6)
    assert after["syscalls"] > before["syscalls"]


def test_metrics_pass_promtool_agree_with_stats_and_show_no_data(start_node):
    node = start_node("main={count=0},\n tc,ldm={count=2}", Durability="commit", RedoLogSize="16M")
    write_and_read(node, 100)
    status, text = http(node, "/metrics")
    assert status == 200
    assert "secret" not in text
    run("promtool", "check", "metrics", input=text)

    values, stats = metrics(node.port), node.stats()
    assert (values["baton_operations_total"], values["baton_rows"], values["baton_ready"]) == (200, 100, 1)
    assert values["baton_memory_used_bytes"] == stats["memory_used"]
    assert 0 < values['baton_thread_cpu_seconds_total{thread="ldm-1"}'] <= stats["threads"][3]["cpu_ns"] / 1e9
    assert 0 < values["baton_redo_used_bytes"] < values["baton_redo_size_bytes"] == 16 << 20
    assert stats["io_thread"]["signals"] > 0


def test_the_docs_list_every_metric_and_no_other(start_group):
    node = start_group(Sharded="true").add()
    served = set(re.findall(r"# TYPE (\w+)", http(node, "/metrics")[1]))
    assert set(re.findall(r"`(baton_\w+)`", (ROOT / "docs/reference/metrics.md").read_text())) == served


def test_the_json_has_every_figure_that_the_docs_list(start_group):
    stats = start_group().add().stats()
    [thread] = stats["threads"]
    served = {*stats, *stats["durability"], *stats["group"], *stats["tables"][0], *thread, *thread["blocks"][0]}
    listed = re.findall(r"^\| `(\w+)` \| `baton_", (ROOT / "docs/reference/metrics.md").read_text(), re.MULTILINE)
    assert listed and set(listed) <= served


def test_probes_and_metrics_need_no_password(start_node, tmp_path):
    (tmp_path / "password").write_text("hunter2\n")
    node = start_node("main={count=0},tc={count=8},ldm={count=4}", PasswordFile=tmp_path / "password")
    assert http(node, "/health") == (200, "ok\n")
    assert http(node, "/ready") == (200, "ready\n")
    status, text = http(node, "/metrics")
    assert status == 200
    assert "hunter2" not in text


def test_systemd_hears_ready_only_when_recovery_has_ended(start_node, tmp_path):
    node = start_node(Durability="commit", RedoLogSize="64M")
    write_and_read(node, 10000)
    node.stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(PATIENCE_SECONDS)
        manager.bind("")  # the kernel picks an abstract name
        node.env["NOTIFY_SOCKET"] = "@" + manager.getsockname()[1:].decode()
        node.restart(wait=False, Port=node.port)
        assert manager.recv(100) == b"READY=1"
        values = metrics(node.port)
        assert (values["baton_ready"], values["baton_rows"]) == (1, 10000)
        node.stop()
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize(
    ("method", "path", "status"), [("HEAD", "/metrics", 200), ("GET", "/", 404), ("DELETE", "/metrics", 405)]
)
def test_other_requests_get_their_status(node, method, path, status):
    assert http(node, path, method)[0] == status


def test_a_request_sent_byte_by_byte_is_answered(node):
    with node.connect() as connection:
        for byte in b"GET /health HTTP/1.0\r\n\r\n":
            connection.sendall(bytes([byte]))
            node.stats()  # gives the node time to read the byte alone
        assert connection.makefile("rb").read().endswith(b"\r\n\r\nok\n")


@pytest.mark.parametrize("line", ["POST / HTTP/1.1", "GET /health HTTP/1.1", f"GET /{'a' * 9000} HTTP/1.1"], ids=len)
def test_a_web_page_that_posts_commands_runs_none(node, line):
    commands = "SET stolen 1\r\n*3\r\n$3\r\nSET\r\n$6\r\nstolen\r\n$1\r\n1\r\n"
    response = exchange(node, f"{line}\r\nContent-Length: {len(commands)}\r\n\r\n{commands}".encode())
    assert b"+OK" not in response
    wait_until(lambda: node.stats()["connections"] == 1, "the node to close the connection")
    assert node.stats()["ops"] == 0
