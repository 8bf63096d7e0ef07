"""Every example in every --help runs. Flags are added only to reach the test's own node, and to end sooner."""

import os
import pty
import re
import shlex
import subprocess

import pytest

from harness import BATON, BATOND, PATIENCE_SECONDS, READY_LINE, ROOT, baton, batond, run
from shards import Cluster

SUBCOMMANDS = re.findall(r"^  ([a-z]+)  ", baton("--help").stdout, re.MULTILINE)
SHORTER = {
    "bench": "--seconds 0.02 --warmup 0 -o 1 -p 2",
    "compare": "--seconds 0.01 --repeat 1 -t 1 -con 1 -p 4 -o 4",
    "doctor": "--seconds 0.1",
    "top": "--interval 0.01 --count 1",
}


def examples_in(help_text):
    section = help_text.partition("Examples:\n")[2].partition("\n\n")[0]
    examples = [re.split(r"  +", line.strip())[0] for line in section.splitlines()]
    assert examples
    return examples


def examples_of(*subcommand):
    return examples_in(baton(*subcommand, "--help").stdout)


def for_this_node(example, port):
    command, redirection = re.fullmatch(r"baton (.*?)((?: [<>|] .*)?)", example).groups()
    flags, dashes, arguments = command.partition(" -- ")
    subcommand = flags.split()[0]
    flags = re.sub(r"--keys \d{4,}", "--keys 1000", flags)
    if subcommand == "compare":
        # A search for a rate takes many trials, so one layout must do.
        flags += " single" if "--p99" in flags else ""
    if subcommand != "compare" or "--host" in flags:
        flags += f" --port {port}"
    return f"{shlex.quote(str(BATON))} {flags} {SHORTER.get(subcommand, '')}{dashes}{arguments}{redirection}"


def run_example(example, node):
    command = ["bash", "-o", "pipefail", "-c", for_this_node(example, node.port)]
    if example.startswith("baton top") and "--json" not in example:
        primary, secondary = pty.openpty()
        with open(primary, "rb"), open(secondary, "wb") as terminal:
            environment = {**os.environ, "TERM": "vt100"}
            subprocess.run(
                command, stdin=terminal, stdout=terminal, env=environment, timeout=PATIENCE_SECONDS, check=True
            )
        return
    # These answers are about this machine, and may be negative.
    is_a_question = example.startswith("baton doctor") or "--p99" in example
    result = run(*command, cwd=node.directory, status=None if is_a_question else 0)
    assert result.returncode in (0, 1), result.stderr


@pytest.fixture
def node(start_node):
    """With the files that the examples name."""
    node = start_node(Durability="commit")
    (node.directory / "logo.png").write_bytes(b"\x89PNG")
    (node.directory / "people.csv").write_text("id,name,born\n1,Ada,1815-12-10\n")
    (node.directory / "people.jsonl").write_text('{"id": 2, "name": "Grace"}\n')
    (node.directory / "node.conf").write_bytes((ROOT / "conf/two-stage.conf").read_bytes())
    return node


def test_the_examples_of_cluster_run(etcd, start_node):
    cluster = Cluster(etcd, start_node)
    nodes, (other,) = cluster.add("single", "single", "single"), cluster.add("single")
    ports = {str(7186 + place): str(node.port) for place, node in enumerate(nodes)}
    nodes[2].stop()
    for example in examples_of("cluster"):
        if "remove --group" in example:
            other.stop()
            cluster.await_agreement()
        words = re.sub(r"718\d", lambda match: ports[match[0]], example).split()[1:]
        run(BATON, *words, *([] if "--port" in words else ["--port", ports["7186"]]))


# The examples of copy name two servers, so test_copy.py runs them.
@pytest.mark.parametrize("subcommand", ["", *(name for name in SUBCOMMANDS if name not in ("copy", "cluster"))])
def test_batons_examples_run(subcommand, node):
    needs = {"put": ["table"], "scan": ["table"], "get": ["table", "put"], "del": ["table", "put"]}
    needs["export"] = ["table"]
    for earlier in needs.get(subcommand, []):
        for example in examples_of(earlier):
            run_example(example, node)
    for example in examples_of(*subcommand.split()):
        run_example(example, node)


@pytest.mark.parametrize("example", examples_in(batond("--help").stdout))
def test_batonds_examples_run(example, node):
    node.baton("backup", node.directory / "nightly.backup")
    command = [BATOND, *shlex.split(example)[1:], "--port", "0"]
    if "--check" in command or "--restore" in command:
        run(*command, cwd=node.directory)
        return
    with subprocess.Popen(command, cwd=node.directory, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert READY_LINE.fullmatch(process.stdout.readline())
        finally:
            process.terminate()
    assert process.returncode == 0
